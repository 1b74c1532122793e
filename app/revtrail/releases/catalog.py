"""All releases of a repository, and the lookups on them. It is built once for each generation."""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from revtrail.history.commits import get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.reverts import Revert, exclude_partial_reverts, load_reverts
from revtrail.releases.bumps import is_bot_bump
from revtrail.releases.commit_numbers import build_interval_set
from revtrail.releases.contents import ContentsLoader
from revtrail.releases.merges import load_added_numbers
from revtrail.releases.models import Release
from revtrail.releases.sequence import build_releases
from revtrail.releases.tags import list_release_tags


class ReleaseCatalog:
    """`revert_numbers` maps the number of each revert target to the numbers of its complete reverts.

    `partial_revert_numbers` does the same for partial reverts, which leave their target in effect.
    """

    def __init__(
        self,
        releases: list[Release],
        merged: IntervalSet,
        revert_numbers: dict[int, list[int]],
        partial_revert_numbers: dict[int, list[int]],
        bot_bump_numbers: IntervalSet,
    ) -> None:
        # Oldest first.
        self.releases = releases
        self.final_releases = [release for release in releases if not release.is_prerelease]
        self.by_tag = {release.tag: release for release in releases}
        self.by_sha = {release.sha: release for release in releases}
        self.merged_numbers = merged
        self.bot_bump_numbers = bot_bump_numbers
        self._revert_numbers = revert_numbers
        self._partial_revert_numbers = partial_revert_numbers
        self._first_releases_of_reverted: dict[int, Release | None] = {}

    @cached_property
    def released_numbers(self) -> IntervalSet:
        """The commits that a final release contains, with or without a revert."""
        return IntervalSet.from_union(release.contents.numbers for release in self.final_releases)

    @cached_property
    def unreleased_numbers(self) -> IntervalSet:
        return self.merged_numbers - self.released_numbers

    @cached_property
    def latest_release(self) -> Release | None:
        """The final release with the newest base, which a later maintenance release does not replace."""
        known_releases = (release for release in reversed(self.final_releases) if release.base)
        return max(known_releases, key=lambda release: release.contents.base_number, default=None)

    @cached_property
    def _partition(self) -> list[tuple[int, int, int]]:
        """Sorted, disjoint intervals as (start, stop, index of the first final release that contains them)."""
        intervals, assigned = [], IntervalSet()
        for index, release in enumerate(self.final_releases):
            intervals += [(*interval, index) for interval in (release.contents.numbers - assigned).iter_intervals()]
            assigned |= release.contents.numbers
        return sorted(intervals)

    @cached_property
    def _partition_starts(self) -> list[int]:
        return [start for start, _, _ in self._partition]

    def find_first_containing_release(self, number: int) -> Release | None:
        """Return the first final release that contains the commit `number`, with or without a revert."""
        position = bisect_right(self._partition_starts, number) - 1
        if position < 0 or number >= self._partition[position][1]:
            return None
        return self.final_releases[self._partition[position][2]]

    def find_first_release(self, number: int) -> Release | None:
        """Return the first final release in which the commit `number` is in effect."""
        release = self.find_first_containing_release(number)
        if release is None or not self.is_reverted(release, number):
            return release
        if number not in self._first_releases_of_reverted:
            releases = (release for release in self.final_releases if self.is_in_effect(release, number))
            self._first_releases_of_reverted[number] = next(releases, None)
        return self._first_releases_of_reverted[number]

    def get_revert_numbers(self, number: int) -> list[int]:
        return self._revert_numbers.get(number, [])

    def is_in_effect(self, release: Release, number: int) -> bool:
        return number in release.contents.numbers and not self.is_reverted(release, number)

    def is_reverted(self, release: Release, number: int) -> bool:
        """Return whether `release` has a revert of the commit `number`, or of its backport, that is in effect."""
        if number not in self._revert_numbers:
            return False
        related, pending = set[int](), [number]
        while pending:
            related.add(current := pending.pop())
            reverts = self._revert_numbers.get(current, ())
            pending += (revert for revert in reverts if revert not in related and revert in release.contents.numbers)
        reverted = set[int]()
        # The reverts of a revert have higher numbers than it. `number` itself may be newer than a reverted backport.
        for current in (*sorted(related - {number}, reverse=True), number):
            reverts = self._revert_numbers.get(current, ())
            if any(revert in related and revert not in reverted for revert in reverts):
                reverted.add(current)
        return number in reverted

    def is_partly_reverted(self, release: Release, number: int) -> bool:
        return any(self.is_in_effect(release, revert) for revert in self._partial_revert_numbers.get(number, ()))

    def explain_membership(self, release: Release, number: int) -> str:
        """Return the evidence that the commit `number` is in effect in `release`."""
        caveat = f" {release.tag} also has a partial revert of it." if self.is_partly_reverted(release, number) else ""
        return release.explain_membership(number) + caveat

    def compute_first_released_numbers(self, release: Release) -> IntervalSet:
        """Return the commits whose first release is `release`; for a pre-release, those in no earlier tag."""
        if release.is_prerelease:
            earlier = self.releases[: self.releases.index(release)]
            numbers = release.contents.numbers - IntervalSet.from_union(other.contents.numbers for other in earlier)
            return numbers - build_interval_set(filter(lambda n: self.is_reverted(release, n), self._revert_numbers))
        index = self.final_releases.index(release)
        numbers = IntervalSet.from_union(IntervalSet(entry[:2]) for entry in self._partition if entry[2] == index)
        in_effect = (number for number in self._revert_numbers if self.find_first_release(number) is release)
        return (numbers - build_interval_set(self._revert_numbers)) | build_interval_set(in_effect)


# A Repository represents one generation, so an entry is valid for the lifetime of its key.
_catalog_cache: WeakKeyDictionary[Repository, ReleaseCatalog] = WeakKeyDictionary()


def load_catalog(connection: Connection, repo: Repository) -> ReleaseCatalog:
    if (catalog := _catalog_cache.get(repo)) is None:
        releases: list[Release] = []
        if tags := list_release_tags(connection, repo):
            loader = ContentsLoader(connection, repo, tags)
            releases += build_releases((tag, loader.build_contents(tag)) for tag in tags)
        reverts = load_reverts(connection, repo) if releases else set()
        complete_reverts = exclude_partial_reverts(connection, reverts)
        revert_numbers = _load_revert_numbers(connection, repo, releases, complete_reverts)
        partial_revert_numbers = _load_revert_numbers(connection, repo, releases, reverts - complete_reverts)
        merged = load_ref_set(connection, repo).merged_numbers
        bots = repo.settings.release_bots
        bot_bumps = build_interval_set(tag.commit.number for tag in tags if is_bot_bump(tag.commit, bots))
        catalog = _catalog_cache[repo] = ReleaseCatalog(
            releases, merged, revert_numbers, partial_revert_numbers, bot_bumps
        )
    return catalog


def _load_revert_numbers(
    connection: Connection, repo: Repository, releases: list[Release], reverts: set[Revert]
) -> dict[int, list[int]]:
    if not reverts:
        return {}
    targets = load_added_numbers(connection, repo, {revert.target_sha for revert in reverts})
    originals_by_copy = defaultdict(set)
    for release in releases:
        for number, backport in release.contents.backports.items():
            originals_by_copy[backport.copy].add(number)
    # A reverted merge may have added a copy.
    copies = get_commit_locations(connection, repo, filter(None, originals_by_copy))
    originals = {location.number: originals_by_copy[sha] for sha, location in copies.items()}
    revert_numbers = defaultdict(list)
    for revert in reverts:
        for target in targets.get(revert.target_sha, ()):
            for number in (target, *originals.get(target, ())):
                revert_numbers[number].append(revert.number)
    return dict(revert_numbers)
