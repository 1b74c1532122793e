import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.git.log import read_log
from revtrail.git.repository import open_local_repository
from revtrail.messages.identities import normalize_email
from revtrail.messages.parser import parse_message
from tests.support.repositories import MIRA, TOBIAS, run_git

CHANGE_ID = "I" + "3c" * 20
SHA = "5e" * 20
FRAGMENTS = [
    "\n",
    "\n\n",
    " ",
    "Key: ",
    "Reviewed-by: ",
    MIRA,
    "<",
    "Resolves ",
    "POOL-123",
    'Revert "',
    '"',
    SHA,
]


def parse_trailer_keys(text):
    return [key for key, _ in parse_message(text).trailers]


def test_parser_reads_gerrit_trailers():
    message = parse_message(
        f"Clamp\n\nChange-Id: I{'0' * 40}\n\nchange-id: {CHANGE_ID}\n"
        "Signed-off-by: Mira Okonkwo\n<mira@example.org>\n"
        f"Reviewed-by: {TOBIAS}\nReviewed-by: Toby <TOBIAS@example.org>\nReviewed-by: Priya Venkat\n"
        "Benchmark: 12% faster\nTested-by: <ci@example.org>\n"
    )
    assert (message.subject, message.change_id) == ("Clamp", CHANGE_ID)
    assert [str(person) for person in message.signoffs] == [MIRA]
    assert [str(person) for person in message.reviewers] == [TOBIAS, "Priya Venkat"]
    assert (message.testers, message.benchmarks) == ([("", "ci@example.org")], [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pooling: Clamp the window", []),
        (f"Signed-off-by: {MIRA}", []),
        (f"Clamp\nSigned-off-by: {MIRA}\n\nKey: value", ["Signed-off-by", "Key"]),
        (f"Clamp\n\nProse\nAcked-by: {MIRA}\nPartly fixes: it\nKey: value", ["Acked-by", "Key"]),
        (f"Clamp\n\nKey: value\n(cherry picked from commit {SHA})", ["Key"]),
        ("Clamp\n\nResolves: POOL-1, POOL-2\n\nKey: value", ["Resolves", "Key"]),
        ("Clamp\n\nNote: it is slow.\n\nKey: value", ["Key"]),
        ("Clamp\n\nNote: it is slow,\nand wrong.", []),
        (f"Clamp\n\nNote: it is slow,\nand wrong.\nChange-Id: {CHANGE_ID}", ["Change-Id"]),
        ("Clamp\n\nhttps://example.org\nstd::vector\nPOOL-12: Clamp", []),
        (f"Squash\n\n    Reviewed-by: {MIRA}\n> Reviewed-by: {MIRA}", []),
        (f"Clamp\n\nReviewed-by: Priya Venkat\n\nChange-Id: {CHANGE_ID}", ["Reviewed-by", "Change-Id"]),
    ],
)
def test_parser_distinguishes_trailers_from_prose(text, expected):
    assert parse_trailer_keys(text) == expected


def test_indented_trailer_is_not_a_continuation_line():
    message = parse_message(f"Clamp\n\nNote: one\n two\nSigned-off-by: {MIRA}\n Reviewed-by: {TOBIAS}")
    assert message.trailers == [("Note", "one two"), ("Signed-off-by", MIRA), ("Reviewed-by", TOBIAS)]


@pytest.mark.parametrize(
    ("path", "number"),
    [
        ("/c/ml/42/+/7/3", 7),
        ("/c/7", 7),
        ("/7/", 7),
        ("/#/c/7/2", 7),
        ("/o/9/pull/7", 7),
        ("/D7", None),
        ("/" + "9" * 30, None),
    ],
)
def test_review_link_has_host_and_number(path, number):
    url = f"https://Review.Example.org:8443{path}"
    message = parse_message(f"Clamp\n\nReviewed-on: javascript:alert(1)\nReviewed-on: {url}")
    assert message.reviews == [(url, "review.example.org", number)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f'Revert "Clamp"\n\nThis reverts commit {SHA}.', [(SHA, "Clamp", None)]),
        (
            f'Revert "Revert "Clamp""\n\nThis reverts commit\n{SHA}, reversing',
            [(SHA, 'Revert "Clamp"', None)],
        ),
        ('Revert "Clamp" (#12)', [(None, "Clamp", None)]),
        (f'Fix\n\n* Revert "Clamp"\n  This reverts commit {SHA}.', [(SHA, "Clamp", None)]),
        ('Fix\n\nThis reverts commit 5e5e5e5 ("Clamp").', [("5e5e5e5", "Clamp", None)]),
        (
            "Fix\n\nThis reverts commits 5e5e5e5 and 6f6f6f6.",
            [("5e5e5e5", None, None), ("6f6f6f6", None, None)],
        ),
        (f"Fix\n\nThis reverts change {CHANGE_ID}.", [(None, None, CHANGE_ID)]),
        (
            f'Revert "Clamp"\n\n> This reverts commit {SHA}.\n> Change-Id: {CHANGE_ID}',
            [(None, "Clamp", CHANGE_ID)],
        ),
        ('Partially Revert "Clamp"', []),
        (f"Fix\n\nWe may have to revert commit {SHA}.", []),
        (f"Fix\n\nWe may have to\nrevert commit {SHA}.", []),
    ],
)
def test_parser_detects_revert_formats(text, expected):
    assert parse_message(text).reverts == expected


def test_parser_detects_cherry_pick_formats():
    text = f"Clamp\n\ncherry-picked from 6f6f6f6\n(cherry picked from commit {SHA})\n"
    assert parse_message(text).cherry_picks == ["6f6f6f6", SHA]


@given(
    st.lists(
        st.sampled_from(FRAGMENTS) | st.text(st.characters(exclude_characters="\r\ufeff"), max_size=3),
        max_size=30,
    )
)
def test_parser_ignores_crlf_and_bom(fragments):
    text = "".join(fragments)
    assert parse_message("\ufeff" + text.replace("\n", "\r\n")) == parse_message(text)


@given(
    st.lists(st.tuples(st.from_regex(r"[A-Z][a-z-]{0,8}", fullmatch=True), st.from_regex(r"[a-z<@:]+", fullmatch=True)))
)
def test_well_formed_trailers_match_git_interpret_trailers(tmp_path_factory, trailers):
    text = "Clamp\n\nProse.\n\n" + "".join(f"{key}: {value}\n" for key, value in trailers)
    expected = run_git(tmp_path_factory.getbasetemp(), "interpret-trailers", "--parse", stdin=text).splitlines()
    assert [f"{key}: {value}" for key, value in parse_message(text).trailers] == expected


def test_parser_counts_on_computelibrary(computelibrary):
    commits = read_log(open_local_repository(computelibrary), ["main"])
    messages = [parse_message(commit.message) for commit in commits]
    reviewers = [{normalize_email(person.email) for person in message.reviewers} for message in messages]
    assert sum("COMPMID-4003" in dict(message.tickets) for message in messages) == 4
    assert reviewers.count(set()) == 105
    assert sum("sheri.zhang@arm.com" in people for people in reviewers) == 67
    authors = [{normalize_email(commit.author_email)} for commit in commits]
    assert sum(people == author for people, author in zip(reviewers, authors, strict=True)) == 17
    assert sum(bool(message.reverts) for message in messages) == 29
    for commit, message in zip(commits, messages, strict=True):
        assert bool(message.change_id) == ("change-id:" in commit.message.lower()), commit.sha
        assert bool(message.signoffs) == ("\nsigned-off-by:" in commit.message.lower()), commit.sha


def test_parser_finds_only_linked_issues_in_gerrit_history(gerrit_notedb):
    commits = read_log(open_local_repository(gerrit_notedb), ["master"])
    assert len(commits) > 1000
    keys = {ticket.key for commit in commits for ticket in parse_message(commit.message).tickets}
    assert "google/gitiles#235" in keys
    assert [key for key in keys if "#" not in key] == []
