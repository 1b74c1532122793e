import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.messages.conventional import STANDARD_TYPES, parse_conventional_commit
from revtrail.messages.parser import parse_message

FIRST_SHA, SECOND_SHA = "a1" * 20, "b2" * 20


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        ("fix: Clamp", ("fix", (), False, "Clamp")),
        ("\ufeffFIX: Clamp \r", ("fix", (), False, "Clamp")),
        ("fix(NEON, SVE)!: Clamp", ("fix", ("NEON", "SVE"), True, "Clamp")),
        ("fix: feat: Clamp", ("fix", (), False, "feat: Clamp")),
        ("deps: Update", ("deps", (), False, "Update")),
        ("Security(tls): Update", ("security", ("tls",), False, "Update")),
    ],
)
def test_subject_gives_type_scopes_flag_and_description(subject, expected):
    assert parse_conventional_commit(f"{subject}\n\nBody\n")[:4] == expected


@pytest.mark.parametrize(
    "subject", ["", "Clamp", "fix:Clamp", "feat : Clamp", "fix: ", "fix(): Clamp", "GEMM: Clamp", "POOL-404: Clamp"]
)
def test_subject_without_valid_prefix_is_not_conventional(subject):
    assert parse_conventional_commit(f"{subject}\n") is None


@pytest.mark.parametrize("token", ["BREAKING CHANGE", "BREAKING-CHANGE"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_breaking_footer_ends_at_next_footer(token, newline):
    message = f"feat: Pad\n\n{token}: pad() takes\na value.\nSigned-off-by: A <a@example.org>\n".replace("\n", newline)
    commit = parse_conventional_commit(message)
    assert (commit.is_breaking, commit.breaking_description) == (True, "pad() takes\na value.")


@pytest.mark.parametrize("line", ["breaking change: no", "This is a BREAKING CHANGE: no", "> BREAKING CHANGE: quoted"])
def test_breaking_token_must_start_line_in_upper_case(line):
    assert not parse_conventional_commit(f"feat: Pad\n\n{line}\n").is_breaking


@given(
    st.sampled_from(STANDARD_TYPES),
    st.lists(st.text("abcXYZ/_-", min_size=1, max_size=9), unique=True, max_size=4),
    st.booleans(),
    st.text("ab :(!)é", min_size=1).map(str.strip).filter(bool),
)
def test_formatted_subject_round_trips(commit_type, scopes, is_breaking, description):
    prefix = commit_type + (f"({','.join(scopes)})" if scopes else "") + "!" * is_breaking
    assert parse_conventional_commit(f"{prefix}: {description}")[:4] == (
        commit_type,
        tuple(scopes),
        is_breaking,
        description,
    )


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('revert: "fix: Clamp"', [(None, "fix: Clamp")]),
        ('Revert(cpu)!: "fix: Clamp" (#12)', [(None, "fix: Clamp")]),
        ("revert: fix: Clamp", [(None, "fix: Clamp")]),
        (f'revert: "fix: Clamp"\n\nThis reverts commit {FIRST_SHA}.', [(FIRST_SHA, "fix: Clamp")]),
        (f'revert: "A"\n\nRevert "A"\nThis reverts commit {FIRST_SHA}.', [(FIRST_SHA, "A")]),
        ('revert: "A", "B" and "C"', [(None, "A"), (None, "B"), (None, "C")]),
        (
            f'revert: "A" and "B"\n\nThis reverts commit {FIRST_SHA}.\nThis reverts commit {SECOND_SHA}.',
            [(FIRST_SHA, "A"), (SECOND_SHA, "B")],
        ),
        ("revert: undo two commits\n\nRefs: 676104e, a215868", [("676104e", None), ("a215868", None)]),
        ("fix: Clamp\n\nRefs: 676104e", []),
    ],
)
def test_revert_type_names_reverted_commits(message, expected):
    assert [revert[:2] for revert in parse_message(message).reverts] == expected
