import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.matching.pull_numbers import parse_merged_number


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Fix the parser (#12)\n\nBody\n", 12),
        ("Fix the parser (#12)\r\n\r\nBody\r\n", 12),
        ("Merge pull request #12 from mira/fix\n", 12),
        ("Merge #12: Fix the parser\n", 12),
        ("Merge example/parser#12: Fix it, see (#3)\n", 12),
        ("Auto merge of #12 - mira:fix, r=tobias\n", 12),
        ('Revert "Fix the parser (#12)" (#14)\n', 14),
        ("Fix the parser\n\nPR-URL: https://github.com/example/parser/pull/12\nReviewed-By: Tobias\n", 12),
        ("Fix the parser\n\nCloses #12 from mira/fix.\n", 12),
        ('Revert "Fix the parser (#12)"\n', None),
        ("Fix the regression from #12\n", None),
        ("Fix the parser\n\n* An earlier fix (#12)\n\nCloses #13\n", None),
        ("Fix the parser (#0)\n", None),
        ("Fix the parser (#12345678901)\n", None),
        ("", None),
    ],
)
def test_parse_merged_number_reads_github_messages(message, expected):
    assert parse_merged_number(message, is_gitlab=False) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [("Merge branch 'fix' into 'main'\n\nSee merge request group/parser!12\n", 12), ("Fix the parser (#12)\n", None)],
)
def test_parse_merged_number_ignores_issue_numbers_on_gitlab(message, expected):
    assert parse_merged_number(message, is_gitlab=True) == expected


@given(st.text(st.characters(exclude_characters="\n#")), st.integers(1, 999_999_999), st.text())
def test_parse_merged_number_finds_suffix_of_any_subject(subject, number, body):
    assert parse_merged_number(f"{subject} (#{number})\n\n{body}", is_gitlab=False) == number
