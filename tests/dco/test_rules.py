import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from revtrail.dco.models import REASONS, CommitContext, CommitInput, Policy
from revtrail.dco.rules import evaluate_commit, read_person_lines, read_remediations
from revtrail.messages.identities import Mailmap, parse_identity
from tests.support.repositories import MIRA, PRIYA, TOBIAS, build_signed_message

SHA = "ab" * 20
PEOPLE = [MIRA, TOBIAS, PRIYA, "mokonk01 <mira@example.org>", "Mira Okonkwo <mira@box>", "Mira", "<@>"]
OTHER_LINES = [
    "",
    "",
    "Prose here",
    "Key: value",
    "  indented",
    "(note)",
    "---",
    "<a@b.c>",
    "> quoted",
    " \r",
]
message_lines_strategy = st.lists(
    st.sampled_from(OTHER_LINES)
    | st.builds(
        "{}: {}".format,
        st.sampled_from(["Signed-off-by", " signed-off-by", "Co-authored-by"]),
        st.sampled_from(PEOPLE),
    ),
    max_size=8,
)


def build_commit(message, author=MIRA):
    return CommitInput(SHA, parse_identity(author).identity, parse_identity(TOBIAS).identity, message)


def evaluate_message(message, author=MIRA, mailmap="", remediations=(), **policy):
    return evaluate_commit(
        build_commit(message, author), CommitContext(), Policy(**policy), Mailmap(mailmap), remediations
    )


@pytest.mark.parametrize(
    ("author", "signer", "expected"),
    [
        (MIRA, f"{MIRA} for the team", ("signoff-format",)),
        (MIRA, "Mira Okonkwo <mira@example.org", ("signoff-format",)),
        (MIRA, "Mira Okonkwo <mira @example.org>", ("malformed-signoff",)),
        (MIRA, "<mira@example.org>", ("malformed-signoff",)),
        (MIRA, "MiraOkonkwo (she/her) <mira@example.org>", ("signed-by-author",)),
        (MIRA, "123 <mira@example.org>", ("name-placeholder",)),
        ("John Doe <john.doe@example.org>", "John Doe <john.doe@example.org>", ("name-placeholder",)),
        ("Mira Okonkwo <mira@notexample.org>", MIRA, ("address-differs",)),
        (MIRA, "priya <priya@box.local>", ("signed-by-other", "name-is-login", "address-unreachable")),
    ],
)
def test_signer_identity_determines_reasons(author, signer, expected):
    assert evaluate_message(build_signed_message("Change", by=signer), author).reasons == expected


TWO_SIGNOFFS = build_signed_message("Change", f"SIGNED-OFF-BY :{MIRA}", by=TOBIAS)


def test_deciding_line_is_best_signoff():
    assert evaluate_message(TWO_SIGNOFFS).line == f"SIGNED-OFF-BY :{MIRA}"


def test_deciding_line_is_unsigned_coauthor():
    assert evaluate_message(f"{TWO_SIGNOFFS}Co-authored-by: {PRIYA}").line == f"Co-authored-by: {PRIYA}"


def test_bot_coauthor_needs_no_signoff():
    assert evaluate_message(f"{TWO_SIGNOFFS}Co-authored-by: {PRIYA}", bots=("priya@example.org",)).verdict == "pass"


def test_signoff_parser_splits_only_on_line_feed():
    for separator in "\r\x0b\x0c\x85\u2028":
        assert evaluate_message(f"Change\n\nProse{separator}Signed-off-by: {MIRA}").reasons == ("no-signoff",)


@pytest.mark.parametrize(
    ("author", "claimant", "signer", "expected"),
    [
        (MIRA, MIRA, MIRA, "remediated"),
        (TOBIAS, MIRA, MIRA, "no-signoff"),
        (MIRA, MIRA, TOBIAS, "no-signoff"),
        (TOBIAS, TOBIAS, TOBIAS, "no-signoff"),
    ],
)
def test_remediation_requires_target_author_as_author_and_signer(author, claimant, signer, expected):
    claim = f"i, {claimant}, HEREBY add my Signed-off-by to this commit: {SHA.upper()}\r"
    remediations = read_remediations(
        build_commit(build_signed_message(f"Certify\n\n{claim}", by=signer), author), Mailmap()
    )
    assert evaluate_message("Unsigned", remediations=remediations).reasons == (expected,)


@given(message_lines_strategy, st.sampled_from(PEOPLE))
def test_result_is_well_formed(message_lines, author):
    result = evaluate_message("\n".join(message_lines), author)
    assert list(result.reasons) == sorted(result.reasons, key=REASONS.index)
    assert result.verdict == "warn" or len(result.reasons) == 1


@given(message_lines_strategy, st.sampled_from(PEOPLE))
def test_result_is_unchanged_by_crlf(message_lines, author):
    assert evaluate_message("\r\n".join(message_lines), author) == evaluate_message("\n".join(message_lines), author)


@given(message_lines_strategy)
def test_author_signoff_on_last_line_always_passes(message_lines):
    message = build_signed_message("\n".join(["Change", *message_lines]))
    assert evaluate_message(message, coauthors="ignore").reasons == ("signed-by-author",)


@given(message_lines_strategy, st.sampled_from(PEOPLE[:5]), st.sampled_from(PEOPLE[:5]))
def test_mailmap_never_worsens_verdict(message_lines, canonical, alias):
    message, order = "\n".join(message_lines), ["fail", "warn", "pass"]
    mapped = evaluate_message(message, mailmap=f"{canonical} {alias}")
    assert order.index(mapped.verdict) >= order.index(evaluate_message(message).verdict)


@settings(max_examples=300)
@given(message_lines_strategy)
def test_footer_detection_matches_reference_implementation(message_lines):
    text = [line.rstrip() for line in "\n".join(message_lines).rstrip().split("\n")]
    last_paragraph = max((number + 1 for number, line in enumerate(text) if not line), default=0)

    def is_in_footer(number):
        in_footer = number >= last_paragraph and re.match(r"[\w-]+:", text[last_paragraph])
        prose_follows = any(line.startswith(("Prose", ">")) for line in text[number + 1 :])
        return number > 0 and text[number][0] != " " and bool(in_footer or not prose_follows)

    expected = [is_in_footer(number) for number, line in enumerate(text) if "-off-" in line]
    assert [
        line.is_in_footer for line in read_person_lines(build_commit("\n".join(message_lines))).signoffs
    ] == expected
