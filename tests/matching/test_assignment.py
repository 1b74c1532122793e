from hypothesis import given
from hypothesis import strategies as st

from revtrail.history.commits import Commit
from revtrail.matching.assignment import Claim, assign_commits
from revtrail.matching.models import MergedCommit, SeriesMatch, Strength

MERGED_NUMBERS = st.integers(100, 104)


def build_commit(number):
    """Build a commit whose time increases with `number`."""
    fields = {"id": number, "number": number, "sha": f"{number:040}", "author_time": 0, "committer_time": number}
    return Commit(**dict.fromkeys(Commit._fields, "") | fields)


def build_match(strength, numbers, differs):
    return SeriesMatch(strength, [MergedCommit(build_commit(number), "", "patch-id", differs) for number in numbers])


matches = st.builds(
    build_match,
    st.sampled_from(Strength),
    st.lists(MERGED_NUMBERS, min_size=1, max_size=3, unique=True),
    st.sampled_from([False, None, True]),
)
claims = st.builds(
    Claim, st.integers(1, 9), st.builds(build_commit, st.integers(1, 3)), st.lists(matches, max_size=3), st.booleans()
)
claim_lists = st.lists(claims, max_size=6, unique_by=lambda claim: claim.number)


@given(claim_lists)
def test_assign_commits_gives_each_tip_to_one_request(all_claims):
    assignment = assign_commits(all_claims)
    assert all(assignment.numbers_by_sha[match.tip.sha] == number for number, match in assignment.merged.items())
    assert all(claim.may_be_merged for claim in all_claims if claim.number in assignment.merged)


@given(claim_lists)
def test_assign_commits_supersedes_only_by_merged_requests(all_claims):
    assignment = assign_commits(all_claims)
    assert not assignment.merged.keys() & assignment.superseded.keys()
    assert {lost.superseded_by for lost in assignment.superseded.values()} <= assignment.merged.keys()


@given(claim_lists)
def test_assign_commits_ignores_order_of_claims(all_claims):
    assert assign_commits(all_claims) == assign_commits(reversed(all_claims))
