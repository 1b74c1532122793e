import pytest

from revtrail.messages.issues import build_issue_url, parse_project
from revtrail.messages.parser import parse_message


def parse_ticket_relations(text):
    return dict(parse_message(text, issue_project="acme/kernels").tickets)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Fixes: #1303", {"#1303": "resolves"}),
        ("Closes #1, #2 and #3.", {"#1": "resolves", "#2": "resolves", "#3": "resolves"}),
        ("Refs #133", {"#133": "mentions"}),
        ("Does not fix #4", {"#4": "mentions"}),
        ("Fixes Acme/Kernels#5", {"#5": "resolves"}),
        ("As in Other/Lib#5", {"other/lib#5": "mentions"}),
        ("Issue: https://github.com/Acme/Kernels/issues/1253", {"#1253": "mentions"}),
        ("https://github.com/acme/kernels/issues/1154#issuecomment-2643484789", {"#1154": "mentions"}),
        ("Partially fixes: https://github.com/other/lib/issues/180447", {"other/lib#180447": "partial"}),
        ("This will fix https://gitlab.com/a/b/c/-/issues/7.", {"gitlab.com/a/b/c#7": "resolves"}),
        ("Fixes #9\nSee https://github.com/acme/kernels/issues/9", {"#9": "resolves"}),
    ],
)
def test_issue_reference_is_ticket(line, expected):
    assert parse_ticket_relations(f"Subject\n\n{line}\n") == expected


@pytest.mark.parametrize(
    "text",
    [
        "Update the fix (#454)",
        "Merge pull request #11 from a/patch-1",
        "Fixes Failures Nightly #818",
        "[Nightly #1129] Mismatch",
        "Fix #123abc as the colour",
        "See https://example.org/docs/page#12",
        "See https://github.com/acme/kernels/pull/12",
        "See https://github.com/../../issues/12",
    ],
)
def test_other_number_is_not_ticket(text):
    assert parse_ticket_relations(text) == {}


@pytest.mark.parametrize("prefix", ["Revert", "revert:"])
def test_quoted_subject_of_revert_resolves_nothing(prefix):
    assert parse_ticket_relations(f'{prefix} "Fix #12, fix POOL-404"') == {"#12": "mentions", "POOL-404": "mentions"}


@pytest.mark.parametrize(
    ("clone_url", "expected"),
    [
        ("https://github.com/Acme/Kernels.git", "https://github.com/acme/kernels/issues/7"),
        ("git@github.com:Acme/Kernels", "https://github.com/acme/kernels/issues/7"),
        ("ssh://git@gitlab.com:22/a/b/c.git", "https://gitlab.com/a/b/c/-/issues/7"),
        ("https://review.example.org/ml/kernels", None),
    ],
)
def test_unqualified_issue_links_to_project_of_clone_url(clone_url, expected):
    assert build_issue_url("#7", parse_project(clone_url)) == expected
