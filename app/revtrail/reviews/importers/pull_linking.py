"""Decides the status, the commits and the merged commits of pull requests. It only reads."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, select, union

from revtrail.db.bulk import split_into_batches
from revtrail.history.commits import Commit, find_commits
from revtrail.history.refs import RefSet, has_refs, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.reverts import find_effective_reverts, load_revert_chains
from revtrail.history.visibility import disable_index
from revtrail.matching.assignment import Claim, Supersession, assign_commits
from revtrail.matching.models import CommitSet, MergedCommit, Series, SeriesMatch, Strength
from revtrail.matching.series import match_series
from revtrail.reviews.importers.merge_detection import MergeDetector, PullLocation
from revtrail.reviews.importers.merge_refs import find_test_merge_base, load_merge_times, load_recent_merge_times
from revtrail.reviews.importers.storage import IS_PULL
from revtrail.reviews.models import Source, Status, parse_pull_number
from revtrail.reviews.tables import change_commits, changes, github_pulls, patch_sets, pull_matches

_SELECT_PULLS = (
    select(*changes.c["id", "key", "sha", "source", "status", "branch", "patch_set", "created"], patch_sets.c.base)
    .add_columns(github_pulls.c.merge_sha, github_pulls.c.commits.label("github_commits"))
    .outerjoin(patch_sets, (patch_sets.c.change == changes.c.id) & (patch_sets.c.number == changes.c.patch_set))
    .outerjoin(github_pulls, github_pulls.c.change == changes.c.id)
    .where(IS_PULL)
)


@dataclass
class PullLink:
    """A pull request's stored row, and what was inferred about it."""

    row: Row[Any]
    number: int
    location: PullLocation
    # None if the clone lacks the head.
    series: Series | None
    member_shas: Sequence[str]
    # The time of its test merge, if that is recent.
    merge_ref_time: int | None
    # It has a test merge of any age.
    has_merge_ref: bool
    # Git failed or timed out while it was matched.
    has_read_error: bool = False
    candidates: list[SeriesMatch] = field(default_factory=list)
    # At most one of these two is set.
    match: SeriesMatch | None = None
    supersession: Supersession | None = None
    # The commits of `match` that are attributed to this request, and not to a shorter one in a stack.
    own_commits: Sequence[MergedCommit] = ()
    # Its commits, in any patch set, that merged commits replace.
    copy_ids: Collection[int] = ()

    @property
    def stated_status(self) -> Status | None:
        """The status from GitHub's API, which outranks inference."""
        return Status(self.row.status) if self.row.source == Source.GITHUB else None

    @property
    def claim(self) -> Claim:
        head, may_be_merged = self.series.head if self.series else None, self.stated_status is not Status.ABANDONED
        return Claim(self.number, head, self.candidates, may_be_merged, self.merge_ref_time)

    @property
    def status(self) -> Status:
        if self.stated_status:
            return self.stated_status
        if self.match or self.supersession:
            return Status.MERGED if self.match else Status.ABANDONED
        return Status.OPEN if self.merge_ref_time else Status.UNKNOWN


def is_gitlab_repository(connection: Connection, repo: Repository) -> bool:
    return has_refs(connection, repo, "refs/merge-requests/")


def resolve_pull_links(connection: Connection, repo: Repository, ids: Collection[int]) -> list[PullLink]:
    """Resolve the pull requests among the changes `ids`, and all others that compete with them for a commit."""
    links: list[PullLink] = []
    visited_ids, pending_ids = set[int](), set(ids)
    while pending_ids:
        visited_ids |= pending_ids
        queries = (_SELECT_PULLS.where(changes.c.id.in_(batch)) for batch in split_into_batches(pending_ids))
        if not (rows := [row for query in queries for row in connection.execute(query)]):
            break
        added = _PullResolver(connection, repo, rows).build_links()
        links += added
        pending_ids = _find_competing_ids(connection, repo, added) - visited_ids
    _assign_commits(connection, repo, links)
    _mark_copies(connection, repo, links)
    return links


class _PullResolver:
    def __init__(self, connection: Connection, repo: Repository, rows: Sequence[Row[Any]]) -> None:
        self._connection, self._repo, self._rows = connection, repo, rows
        self._heads = find_commits(connection, repo, {row.sha for row in rows})
        self._merge_ref_times = load_recent_merge_times(connection, repo)
        self._merge_ref_numbers = load_merge_times(connection, repo).keys()
        self._is_gitlab = is_gitlab_repository(connection, repo)
        lowest_head = min((head.number for head in self._heads.values()), default=repo.last_number)
        self._graph = MergeDetector(connection, repo, lowest_head, is_gitlab=self._is_gitlab)

    def build_links(self) -> list[PullLink]:
        links = [self._build_link(row) for row in self._rows]
        unmatched_by_branch = defaultdict(list)
        for link in links:
            if link.series and link.stated_status is not Status.OPEN:
                if not link.stated_status and self._graph.is_reset_to_branch(link.series):
                    continue
                if match := self._graph.match_by_sha(link.series, link.location):
                    link.candidates = [match]
                else:
                    unmatched_by_branch[self._list_target_branches(link, link.series)].append(link)
        for branches, unmatched in unmatched_by_branch.items():
            if branches:
                self._add_copies(unmatched, branches)
        for link in links:
            if link.stated_status is Status.MERGED:
                link.candidates = self._apply_stated_merge(link)
        return links

    def _build_link(self, row: Row[Any]) -> PullLink:
        number, head = parse_pull_number(row.key) or 0, self._heads.get(row.sha)
        listed_shas = [sha for sha, _, _ in row.github_commits or ()]
        merge_ref_time = self._merge_ref_times.get(number) if row.source == Source.REFS else None
        has_merge_ref = row.source == Source.REFS and number in self._merge_ref_numbers
        if not head:
            location = PullLocation(row.base, row.branch)
            return PullLink(row, number, location, None, listed_shas or [row.sha], merge_ref_time, has_merge_ref)
        location = self._graph.locate_pull(number, head, row.base)
        if row.source == Source.GITHUB:
            base = self._graph.find_base_from_members(head, listed_shas) or location.base
            location = location._replace(base=base, branch=row.branch)
        elif merge_ref_time and not location.merge and self._graph.is_on_tracked_branch(head):
            # It may propose the tracked branch for another branch.
            target = find_test_merge_base(self._connection, self._repo, number, head.sha)
            location = (target and self._graph.locate_by_test_merge(head, target)) or location
        series = self._graph.load_series(number, head, location.base)
        member_shas = [commit.sha for commit in series.commits]
        return PullLink(row, number, location, series, member_shas, merge_ref_time, has_merge_ref)

    def _list_target_branches(self, link: PullLink, series: Series) -> tuple[str, ...]:
        """Return the branches to search. A request that is not open may have moved to the tracked branch."""
        branches = {link.location.branch}
        if not link.merge_ref_time and self._graph.has_tracked_ancestor(series.head):
            branches.add(self._repo.tracked or "")
        return tuple(sorted(branches - {""}))

    def _add_copies(self, links: Sequence[PullLink], branches: Iterable[str]) -> None:
        target = CommitSet(self._repo, self._graph.get_branch_numbers(*branches))
        all_series = [link.series for link in links if link.series]
        matches = match_series(self._connection, all_series, target, is_gitlab=self._is_gitlab)
        has_read_error = matches.has_read_error
        if stacked := self._graph.load_stacked_series(all_series):
            stacked_matches = match_series(self._connection, stacked, target, is_gitlab=self._is_gitlab)
            has_read_error |= stacked_matches.has_read_error
            for series in stacked:
                _add_stacked_matches(matches.by_number[series.number], stacked_matches.by_number[series.number], series)
        for link in links:
            link.candidates = [match for match in matches.by_number[link.number] if not _is_refuted(link, match)]
            link.has_read_error = has_read_error

    def _apply_stated_merge(self, link: PullLink) -> list[SeriesMatch]:
        """Return the match that has GitHub's merge commit, or the inferred matches if the clone lacks that commit."""
        row = link.row
        for match in sorted(link.candidates, key=lambda match: match.strength):
            has_merge_sha = any(merged.commit.sha == row.merge_sha for merged in match.commits)
            # GitHub also reports a merge when another push contains the head, and then names that push's commit.
            if match.commits[0].evidence == "sha" or (has_merge_sha and match.strength is not Strength.PARTIAL):
                return [SeriesMatch(Strength.STATED, [merged._replace(evidence="github") for merged in match.commits])]
        commits = [
            MergedCommit(commit, commit.sha, "github", False)
            if commit.sha in link.member_shas
            else MergedCommit(commit, row.sha, "github", None)
            for commit in self._graph.list_stated_commits(row.sha, row.github_commits or (), row.merge_sha)
        ]
        return [SeriesMatch(Strength.STATED, commits)] if commits else link.candidates


def _add_stacked_matches(matches: list[SeriesMatch], added: Iterable[SeriesMatch], upper_series: Series) -> None:
    """Add to the `matches` of an entire series those of its upper part, which is merged alone after the lower one."""
    exact_tips = {match.tip for match in matches if match.differs is False}
    matches += [match._replace(stacked_commits=upper_series.commits) for match in added if match.tip not in exact_tips]


def _is_refuted(link: PullLink, match: SeriesMatch) -> bool:
    """Return whether a test merge shows that the request stayed open after a commit that only resembles it."""
    if not link.merge_ref_time or match.strength is Strength.NAMED:
        return False
    is_later = link.merge_ref_time > match.tip.committer_time
    return match.strength is Strength.PARTIAL or (is_later and match.differs is not False)


def _find_competing_ids(connection: Connection, repo: Repository, links: Sequence[PullLink]) -> set[int]:
    """Return the ids of the requests whose stored match has a commit that one of `links` matches or matched."""
    shas = {merged.commit.sha for link in links for match in link.candidates for merged in match.commits}
    for ids in split_into_batches(link.row.id for link in links):
        shas.update(connection.scalars(select(pull_matches.c.merged_sha).where(pull_matches.c.change.in_(ids))))
    competing_ids = set[int]()
    for batch in split_into_batches(shas):
        matched_ids = union(
            select(pull_matches.c.change).where(pull_matches.c.merged_sha.in_(batch)),
            select(change_commits.c.change).where(change_commits.c.sha.in_(batch), change_commits.c.is_merged),
        )
        in_repo = disable_index(changes.c.repo_id) == repo.id
        competing_ids.update(connection.scalars(select(changes.c.id).where(changes.c.id.in_(matched_ids), in_repo)))
    return competing_ids


def _assign_commits(connection: Connection, repo: Repository, links: Sequence[PullLink]) -> None:
    refs = load_ref_set(connection, repo)
    reverts = load_revert_chains(connection, repo, {match.tip.id for link in links for match in link.candidates})
    reverted_shas = find_effective_reverts(reverts, refs.merged_numbers)
    assignment = assign_commits((link.claim for link in links), reverted_shas)
    for link in links:
        link.match, lost = assignment.merged.get(link.number), assignment.superseded.get(link.number)
        if lost and link.stated_status is Status.MERGED:
            link.match = lost.match
        elif lost and _is_superseded(link, lost, refs, is_reverted=lost.match.tip.sha in reverted_shas):
            link.supersession = lost
        if link.match:
            owners = assignment.numbers_by_sha
            link.own_commits = [merged for merged in link.match.commits if owners.get(merged.commit.sha) == link.number]


def _is_superseded(link: PullLink, lost: Supersession, refs: RefSet, *, is_reverted: bool) -> bool:
    """Return whether `link`, whose match belongs to another request, has nothing left to propose."""
    tip, is_later = lost.match.tip, link.number > lost.superseded_by
    is_reland = is_reverted and (link.merge_ref_time or is_later)
    is_backport = tip.number not in refs.get_reachable_numbers(refs.by_name.get(link.location.branch))
    is_variant = is_later and link.has_merge_ref and lost.match.differs
    return not (is_reland or is_backport or is_variant or link.claim.was_open_after(tip))


def _mark_copies(connection: Connection, repo: Repository, links: Sequence[PullLink]) -> None:
    graph = MergeDetector(connection, repo, repo.last_number, is_gitlab=False)
    earlier_heads = _load_earlier_heads(connection, repo, links)
    for link in links:
        replaced = _iter_replaced_commits(graph, link, earlier_heads[link.row.id])
        link.copy_ids = {commit.id for commit in replaced if not graph.is_published(commit)}


def _load_earlier_heads(
    connection: Connection, repo: Repository, links: Iterable[PullLink]
) -> dict[int, list[tuple[Commit, str | None]]]:
    """Return by change id the head and the base of each patch set but the current one."""
    query = select(*patch_sets.c["change", "sha", "base"]).join(changes).where(patch_sets.c.sha != changes.c.sha)
    batches = split_into_batches(link.row.id for link in links if link.match or link.supersession)
    rows = [row for ids in batches for row in connection.execute(query.where(patch_sets.c.change.in_(ids)))]
    commits, heads = find_commits(connection, repo, {row.sha for row in rows}), defaultdict(list)
    for change, sha, base in rows:
        if sha in commits:
            heads[change].append((commits[sha], base))
    return heads


def _iter_replaced_commits(
    graph: MergeDetector, link: PullLink, earlier_heads: Iterable[tuple[Commit, str | None]]
) -> Iterator[Commit]:
    match = link.supersession.match if link.supersession else link.match
    if match and link.series:
        source_shas = {merged.source_sha for merged in match.commits}
        is_complete = match.strength is not Strength.PARTIAL
        commits = match.stacked_commits or link.series.commits
        yield from (commit for commit in commits if is_complete or commit.sha in source_shas)
    for head, base in earlier_heads:
        yield from graph.load_series(link.number, head, base).commits if base else [head]
