"""How a log differs from git's, when an end of its range is a snapshot or has backports."""

from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.history.commits import find_commit
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.repositories import Repository
from revtrail.history.revisions import Range, find_revision
from revtrail.releases.catalog import load_catalog
from revtrail.releases.commit_numbers import load_shas
from revtrail.releases.models import Release
from revtrail.releases.ranges import compute_numbers


class LogDifference(NamedTuple):
    git_count: int
    # The commits of the range by the releases' contents.
    numbers: IntervalSet
    # The range's ends that are releases, newer end first.
    releases: list[Release]
    # A range whose walk visits all of `numbers`. None for a single revision, or if they have several tips.
    walk_range: Range | None


def find_log_difference(connection: Connection, repo: Repository, ends: Range) -> LogDifference | None:
    """Return how `ends` differs from its meaning in git, or None if it does not."""
    catalog = load_catalog(connection, repo)
    commits = [end.commit for end in (ends.new, ends.old) if end]
    releases = [catalog.by_sha[commit.sha] for commit in commits if commit.sha in catalog.by_sha]
    has_backports = any(release.contents.backports for release in releases)
    if not has_backports and all(commit.number in catalog.merged_numbers for commit in commits):
        return None
    git_numbers, numbers = ends.get_commit_numbers(connection), compute_numbers(connection, repo, ends)
    if numbers == git_numbers:
        return None
    walk_range = None
    if ends.old:
        walk_range = _find_covering_range(connection, repo, numbers) or (None if numbers - git_numbers else ends)
    return LogDifference(len(git_numbers), numbers, releases, walk_range)


def _find_covering_range(connection: Connection, repo: Repository, numbers: IntervalSet) -> Range | None:
    """Return a short range in git that includes `numbers`, if one tip reaches them all."""
    if not numbers:
        return None
    lowest, highest = numbers.bounds[0], numbers.bounds[-1] - 1
    shas = load_shas(connection, repo, [lowest, highest])
    oldest = find_commit(connection, repo, shas[lowest])
    old = find_revision(connection, repo, oldest.first_parent) if oldest and oldest.first_parent else None
    for name in (shas[highest], "HEAD"):
        new = find_revision(connection, repo, name)
        if new and not numbers - get_reachable_numbers(connection, new.commit.id):
            return Range(old, new)
    return None
