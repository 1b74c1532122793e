"""Finds the commit that applies a reverted change again, without reverting the revert."""

from sqlalchemy import Connection

from revtrail.history.commits import Commit
from revtrail.history.intervals import IntervalSet
from revtrail.history.repositories import Repository
from revtrail.matching.matcher import match_commits
from revtrail.matching.models import CommitSet
from revtrail.releases.catalog import load_catalog
from revtrail.releases.models import Release


def find_reapplication(connection: Connection, repo: Repository, commit: Commit, release: Release) -> Commit | None:
    """Return a later copy of `commit` that is in effect in `release`, if `release` has `commit` and its revert."""
    catalog, numbers = load_catalog(connection, repo), release.contents.numbers
    if commit.number not in numbers or not catalog.is_reverted(release, commit.number):
        return None
    # Only a commit after a revert applies the change again.
    later_numbers = numbers - IntervalSet.from_range(0, min(catalog.get_revert_numbers(commit.number)))
    matches = match_commits(connection, repo, [commit], CommitSet(repo, later_numbers), exhaustive=True)
    copies = (match.commit for match in matches.ranked.get(commit.id, ()) if match.is_certain)
    return next((copy for copy in copies if catalog.is_in_effect(release, copy.number)), None)
