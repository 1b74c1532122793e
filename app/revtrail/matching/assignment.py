"""Decides which of several pull requests a commit was merged through. No I/O."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from revtrail.history.commits import Commit
from revtrail.matching.matcher import has_same_authorship
from revtrail.matching.models import SeriesMatch, Strength
from revtrail.matching.series import is_committed_before

_DIFFERENCE_RANKS = {False: 0, None: 1, True: 2}


class Claim(NamedTuple):
    """The matches of one pull request."""

    number: int
    # None if the clone lacks it.
    head: Commit | None
    matches: Sequence[SeriesMatch]
    # False if it is known to be closed without a merge, so that it can only be superseded.
    may_be_merged: bool = True
    # The time of its test merge, if that is recent.
    merge_ref_time: int | None = None

    def was_open_after(self, commit: Commit) -> bool:
        return commit != self.head and (self.merge_ref_time or 0) > commit.committer_time


class Supersession(NamedTuple):
    match: SeriesMatch
    # The number of the request that the commit was merged through.
    superseded_by: int


@dataclass
class Assignment:
    # By request number.
    merged: dict[int, SeriesMatch] = field(default_factory=dict)
    superseded: dict[int, Supersession] = field(default_factory=dict)
    # The request that each merged commit is attributed to, by sha.
    numbers_by_sha: dict[str, int] = field(default_factory=dict)


def assign_commits(claims: Iterable[Claim], reverted_shas: Container[str] = ()) -> Assignment:
    """Give each commit to the request that matches it best. The result does not depend on the order of `claims`."""
    claims = sorted((_drop_relands(claim, reverted_shas) for claim in claims), key=lambda claim: claim.number)
    assignment, numbers_by_tip = Assignment(), dict[str, int]()
    strengths: dict[str, Strength] = {}
    options = sorted(_list_options(claims), key=lambda option: _build_rank(option[0], option[1], reverted_shas))
    for claim, match in options:
        # A request whose copy is among the commits of a better match was not merged by itself.
        is_outranked = strengths.get(match.tip.sha, match.strength) < match.strength
        is_included = match.strength >= Strength.COMPLETE and is_outranked
        if claim.number not in assignment.merged and match.tip.sha not in numbers_by_tip and not is_included:
            assignment.merged[claim.number], numbers_by_tip[match.tip.sha] = match, claim.number
            for merged in match.commits:
                strengths.setdefault(merged.commit.sha, match.strength)
    # Of stacked requests, the shortest has each commit.
    for number, match in sorted(assignment.merged.items(), key=lambda item: (len(item[1].commits), item[0])):
        for merged in match.commits:
            assignment.numbers_by_sha.setdefault(merged.commit.sha, numbers_by_tip.get(merged.commit.sha, number))
    for claim in claims:
        lost = [
            match
            for match in _rank_matches(claim)
            if _is_complete_copy(match) and match.tip.sha in assignment.numbers_by_sha
        ]
        if lost and claim.number not in assignment.merged:
            assignment.superseded[claim.number] = Supersession(lost[0], assignment.numbers_by_sha[lost[0].tip.sha])
    return assignment


def _drop_relands(claim: Claim, reverted_shas: Container[str]) -> Claim:
    """Drop the reverted copies after which `claim` was pushed or still open: it proposes their patch again."""

    def is_reland(match: SeriesMatch) -> bool:
        is_pushed_later = claim.head is not None and claim.head.committer_time > match.tip.committer_time
        is_later = is_pushed_later or claim.was_open_after(match.tip)
        return match.strength >= Strength.COMPLETE and match.tip.sha in reverted_shas and is_later

    return claim._replace(matches=[match for match in claim.matches if not is_reland(match)])


def _is_complete_copy(match: SeriesMatch) -> bool:
    is_only_named = match.strength is Strength.COMPLETE and match.commits[0].evidence == "pull-number"
    return match.strength is not Strength.PARTIAL and not is_only_named


def _build_rank(claim: Claim, match: SeriesMatch, reverted_shas: Container[str] = ()) -> tuple[int, ...]:
    """Prefer the strongest evidence, the same patch, the same author date, the first copy and the latest request.

    Of equal requests for a reverted commit the earliest is preferred, as a later one proposes it again.
    """
    is_named = match.commits[0].evidence == "pull-number"
    rank = match.strength, _DIFFERENCE_RANKS[match.differs], not is_named, claim.was_open_after(match.tip)
    number_rank = claim.number if match.tip.sha in reverted_shas else -claim.number
    if not claim.head:
        return *rank, number_rank
    delay = match.tip.committer_time - claim.head.committer_time
    return *rank, not has_same_authorship(claim.head, match.tip), delay < 0, abs(delay), number_rank, match.tip.number


def _rank_matches(claim: Claim) -> list[SeriesMatch]:
    return sorted(claim.matches, key=lambda match: _build_rank(claim, match))


def _is_possible(claim: Claim, match: SeriesMatch) -> bool:
    is_inferred = match.strength is Strength.NAMED or match.strength >= Strength.COMPLETE
    is_copy = claim.head is not None and all(merged.commit != claim.head for merged in match.commits)
    return not (is_inferred and is_copy and claim.head and is_committed_before(match.tip, claim.head))


def _list_options(claims: Sequence[Claim]) -> list[tuple[Claim, SeriesMatch]]:
    """Return the matches with which each of `claims`, sorted by number, may be merged.

    A request that loses its best match does not get a later commit, which is the same patch applied again. Requests
    with one head are the exception: one was opened for each time that the patch was applied.
    """
    claims_by_head = defaultdict(list)
    for claim in claims:
        if claim.may_be_merged:
            claims_by_head[claim.head or claim.number].append(claim)
    options = []
    for same_head in claims_by_head.values():
        for index, claim in enumerate(same_head):
            if not (matches := [match for match in _rank_matches(claim) if _is_possible(claim, match)]):
                continue
            equal = [
                match
                for match in matches
                if (match.strength, match.differs) == (matches[0].strength, matches[0].differs)
            ]
            surplus_count = max(len(same_head) - len(equal), 0)
            best = equal[max(index - surplus_count, 0)]
            earlier = [match for match in matches if match.tip.number < best.tip.number and match not in equal]
            options += [(claim, match) for match in (best, *earlier)]
    return options
