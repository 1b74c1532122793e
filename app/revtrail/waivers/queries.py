"""The stored waivers, and the commits that they cover."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from sqlalchemy import Connection, bindparam, select

from revtrail.history.columns import COMMIT
from revtrail.history.commits import CommitLocation, get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits_by_number
from revtrail.history.repositories import Repository
from revtrail.history.visibility import find_hidden_shas
from revtrail.releases.selections import Selection
from revtrail.waivers.tables import waivers

FindingKind = Literal["dco-fail", "no-review", "self-review", "tests-failed", "tests-incomplete", "no-tests"]
FINDING_KINDS: tuple[FindingKind, ...] = get_args(FindingKind)


class Waiver(NamedTuple):
    id: int
    target: str
    tips: list[str]
    excluded: list[str] | None
    kinds: list[FindingKind]
    reason: str
    waived_by: str
    waived_at: int
    withdrawn_by: str | None
    withdrawn_at: int | None
    shas_by_kind: dict[str, list[str]]
    added: list[str]
    removed: list[str]

    @property
    def shas(self) -> list[str]:
        return [*self.tips, *(self.excluded or ()), *self.added, *self.removed]

    @property
    def query(self) -> str:
        """The search query for the covered commits."""
        if self.excluded is None:
            return f"commit:{self.tips[0]}"
        selection = Selection(self.tips, self.excluded, self.added, self.removed)
        return selection.query if selection.is_compact else f"range:{self.excluded[0]}..{self.tips[0]}"


class WaiverCoverage(NamedTuple):
    waiver: Waiver
    numbers: IntervalSet
    # For each of the waiver's kinds, the subset of `numbers` on which that kind is waived.
    numbers_by_kind: dict[str, IntervalSet]


_WAIVERS = select(*waivers.c[Waiver._fields]).where(waivers.c.repo_id == bindparam("repo_id")).order_by(waivers.c.id)


def list_waivers(connection: Connection, repo: Repository) -> list[Waiver]:
    """Return the waivers that the reader of `repo` may see, oldest first, withdrawn ones included.

    A waiver that names a hidden commit is omitted, unless it also covers a commit that the reader can see.
    """
    stored = [Waiver._make(row) for row in connection.execute(_WAIVERS, {"repo_id": repo.id})]
    hidden_shas = find_hidden_shas(connection, repo, {sha for waiver in stored for sha in waiver.shas})
    return [
        waiver
        for waiver in stored
        if hidden_shas.isdisjoint(waiver.shas) or _has_visible_commit(connection, repo, waiver)
    ]


def _has_visible_commit(connection: Connection, repo: Repository, waiver: Waiver) -> bool:
    locations = get_commit_locations(connection, repo.maintainer_view, waiver.shas)
    numbers = _compute_covered_numbers(connection, waiver, locations)
    return connection.scalar(select_commits_by_number(repo, numbers, COMMIT.id).limit(1)) is not None


def load_active_coverages(connection: Connection, repo: Repository) -> list[WaiverCoverage]:
    active = [waiver for waiver in list_waivers(connection, repo) if waiver.withdrawn_at is None]
    if not active:
        return []
    shas = {sha for waiver in active for sha in waiver.shas}
    # A range stays waived for every reader after a force-push has restricted one of its ends.
    locations = get_commit_locations(connection, repo.maintainer_view, shas)
    return [
        _build_coverage(connection, repo, waiver, _compute_covered_numbers(connection, waiver, locations))
        for waiver in active
    ]


def _build_coverage(connection: Connection, repo: Repository, waiver: Waiver, numbers: IntervalSet) -> WaiverCoverage:
    numbers_by_kind: dict[str, IntervalSet] = dict.fromkeys(waiver.kinds, numbers)
    for kind, shas in waiver.shas_by_kind.items():
        locations = get_commit_locations(connection, repo, shas).values()
        numbers_by_kind[kind] &= IntervalSet.from_union(
            IntervalSet.from_range(number, number) for _, number in locations
        )
    return WaiverCoverage(waiver, numbers, numbers_by_kind)


def _compute_covered_numbers(
    connection: Connection, waiver: Waiver, locations: Mapping[str, CommitLocation]
) -> IntervalSet:
    # If an end of the range is missing, cover nothing rather than all history.
    if not all(sha in locations for sha in waiver.shas):
        return IntervalSet()
    if waiver.excluded is None:
        number = locations[waiver.tips[0]].number
        return IntervalSet.from_range(number, number)
    return Selection(waiver.tips, waiver.excluded, waiver.added, waiver.removed).compute_numbers(connection, locations)


def get_waived_numbers(coverages: list[WaiverCoverage], kind: str) -> IntervalSet:
    return IntervalSet.from_union(
        coverage.numbers_by_kind[kind] for coverage in coverages if kind in coverage.numbers_by_kind
    )
