import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.messages.references import MAX_REFERENCES, CommitReference, parse_references

SHA = "a281025b89"
CHANGE_ID = "I" + "3c" * 20


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("Handle zero\n\nFixes: {}\nSigned-off-by: A <a@example.org>", "fix"),
        ("Handle zero\r\n\r\nResolves: ABC-1\r\nFixes: {}\r\n", "fix"),
        ("Handle zero\nFixes: {}", "fix"),
        ("Handle zero\n\nFixes: https://example.org/o/r/commit/{}", "fix"),
        ("Handle zero\n\nThis patch fixes commit {}, which was too eager.", "fix"),
        ("Handle zero\n\nRegressed-by: {}", "fix"),
        ("Restore the speed after the regression from {}", "fix"),
        ("Handle zero\n\nThe bug was introduced\nin commit {}.", "fix"),
        ("Handle zero\n\n{} broke the build.", "fix"),
        ("fix: Handle zero\n{} replaced the final else.", "implied-fix"),
        ("fix(cpu): Handle zero\n\nCommit {} moved the header.", "implied-fix"),
        ("ABC-12: Fix the mismatch\n\nThe approach used in {} was not correct.", "implied-fix"),
        ("net: fix a leak\n\nIt leaks since {}.", "implied-fix"),
        ("fix: Handle zero\n\nThe check introduced in {} rejects it.", "implied-fix"),
        ("feat: Add a kernel\n\nIt uses the helper introduced in {}.", "mention"),
        ("docs: Describe the kernel\n\nCommit {} added it.", "mention"),
        ("Fixture for kernels\n\nCommit {} added it.", "mention"),
        ("fix: Handle zero\n\nSee {} for the background.", "mention"),
        ("fix: Handle zero\n\nSimilar to {}, the size was wrong.", "mention"),
        ("fix: Handle zero\n\nCommit {} fixed the CPU kernel.", "mention"),
        ("fix: Handle zero\n\nThis is the same fix as {}.", "mention"),
        ("fix: Handle zero\n\nDepends-On: {}", "mention"),
        ("fix: Handle zero\n\nIt was not broken by {}.", "mention"),
    ],
)
def test_parse_references_classifies_name(template, expected):
    assert parse_references(template.format(SHA)) == [CommitReference(expected, SHA, None, None)]


@pytest.mark.parametrize(
    "body",
    [
        f"Change-Id: {CHANGE_ID}",
        f"> Fixes: {SHA}",
        f'Revert "Fix the regression from {SHA}"',
        "It takes 26434847 cycles, or 0.123456789012 s.",
        "The mask is 0xdeadbeef00, and the colour is #aabbccdd.",
        "The id is 123e4567-e89b-12d3-a456-426614174abc.",
        "Signed-off-by: A <abcdef123@example.org>",
    ],
)
def test_parse_references_ignores_other_hexadecimal_text(body):
    assert parse_references(f"Subject\n\n{body}\n") == []


def test_parse_references_reads_change_id_and_quoted_subject():
    text = f'Subject\n\nSee {CHANGE_ID}.\n\nFixes: {SHA} ("Undo bbbbbbb1"), ccccccc2 and 1234567\n'
    assert parse_references(text) == [
        CommitReference("mention", None, CHANGE_ID, None),
        CommitReference("fix", SHA, None, "Undo bbbbbbb1"),
        CommitReference("fix", "ccccccc2", None, None),
        CommitReference("fix", "1234567", None, None),
    ]


def test_parse_references_keeps_strongest_kind_of_repeated_name():
    assert parse_references(f"Subject\n\nSee {SHA[:8]}.\n\nFixes: {SHA}") == [CommitReference("fix", SHA, None, None)]


def test_parse_references_omits_excluded_names():
    assert parse_references(f"Subject\n\nSee {SHA[:8]}.", [SHA, None]) == []


def test_parse_references_limits_count_and_keeps_trailer():
    crash_dump = " ".join(f"a{index:06d}ffff" for index in range(1000))
    references = parse_references(f"Subject\n\n{crash_dump}\n\nFixes: {SHA}")
    assert (len(references), references[-1]) == (MAX_REFERENCES, CommitReference("fix", SHA, None, None))


@given(st.lists(st.sampled_from([SHA, CHANGE_ID, "Fixes: ", "fix: ", "\n", ". ", " ", '("', '")']) | st.text()))
def test_parse_references_returns_only_names_in_text(parts):
    text = "".join(parts)
    for reference in parse_references(text):
        assert (reference.sha or reference.change_id).lower() in text.lower()
