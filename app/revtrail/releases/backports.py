"""Matches the commits of release branches with the commits of the tracked branch that they are copies of."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select

from revtrail.db.bulk import split_into_batches, upsert_rows
from revtrail.db.database import Database
from revtrail.history.columns import COMMIT
from revtrail.history.commits import find_commits, get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits_by_number
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.repositories import Repository, update_repository
from revtrail.matching.matcher import match_commits
from revtrail.matching.models import CommitSet, Match
from revtrail.releases.merges import iter_merged_branches
from revtrail.releases.tables import release_branch_commits
from revtrail.releases.tags import ReleaseTag

# Within the matcher's limits for one call.
_BATCH_SIZE = 1000
# The `searched_tip` of a commit that the tracked branch has merged. Its search is final.
_MERGED = "merged"

type _Row = dict[str, Any]


def update_backports(
    database: Database, repo: Repository, tags: Sequence[ReleaseTag], tip: str, merged: IntervalSet
) -> None:
    """Search `merged`, the history of `tip`, for the originals of the commits on the release branches of `tags`."""
    tagged_numbers = IntervalSet.from_union(tag.reachable for tag in tags)
    with database.open_reader() as connection:
        stored = {row.sha: row for row in connection.execute(select(release_branch_commits).filter_by(repo_id=repo.id))}
        locations = get_commit_locations(connection, repo, stored)
        obsolete_shas = {sha for sha in stored if sha not in locations or locations[sha].number not in tagged_numbers}
        branch_rows = list(_search_unmerged_commits(connection, repo, tagged_numbers - merged, stored, tip, merged))
        merged_rows = _search_merged_tags(connection, repo, tags, stored, tip, merged)
    if not (obsolete_shas or branch_rows or merged_rows):
        return
    rows = [{"repo_id": repo.id, **row} for row in (*branch_rows, *merged_rows)]
    with database.open_transaction() as connection:
        for batch in split_into_batches(obsolete_shas):
            is_obsolete = release_branch_commits.c.sha.in_(batch)
            connection.execute(release_branch_commits.delete().filter_by(repo_id=repo.id).where(is_obsolete))
        upsert_rows(connection, release_branch_commits, rows)
        if any(row["sha"] not in stored for row in branch_rows) or any(row["original"] for row in rows):
            update_repository(connection, repo.id)


def _search_unmerged_commits(
    connection: Connection,
    repo: Repository,
    numbers: IntervalSet,
    stored: Mapping[str, Any],
    tip: str,
    merged: IntervalSet,
) -> Iterator[_Row]:
    """A commit without an original is searched for again only among new commits, since a fix may be ported forward."""
    originals = get_commit_locations(connection, repo, {row.original for row in stored.values() if row.original})
    shas_by_searched_tip: dict[str | None, list[str]] = defaultdict(list)
    for sha in sorted(connection.scalars(select_commits_by_number(repo, numbers, COMMIT.sha))):
        row = stored.get(sha)
        if row and not row.original and row.searched_tip != _MERGED:
            shas_by_searched_tip[row.searched_tip].append(sha)
        elif not row or row.original not in originals or originals[row.original].number not in merged:
            shas_by_searched_tip[None].append(sha)
    shas_by_searched_tip.pop(tip, None)
    for searched_tip, shas in shas_by_searched_tip.items():
        for row in _match_shas(connection, repo, shas, merged - _load_history(connection, repo, searched_tip)):
            yield {**row, "searched_tip": tip}


def _search_merged_tags(
    connection: Connection,
    repo: Repository,
    tags: Sequence[ReleaseTag],
    stored: Mapping[str, Any],
    tip: str,
    merged: IntervalSet,
) -> list[_Row]:
    """Search once for the backports of each release branch that was merged back. The tag's row records the search."""
    searched_shas = {sha for sha, row in stored.items() if row.searched_tip == _MERGED}
    pending = [tag for tag in tags if tag.commit.number in merged and tag.commit.sha not in searched_shas]
    rows = {tag.commit.sha: _build_row(tag.commit.sha) for tag in pending}
    for branch_numbers, mainline_numbers in iter_merged_branches(connection, repo, pending, tip, merged):
        if mainline_numbers:
            shas = list(connection.scalars(select_commits_by_number(repo, branch_numbers, COMMIT.sha)))
            rows |= {
                row["sha"]: row for row in _match_shas(connection, repo, shas, mainline_numbers) if row["original"]
            }
    return [{**row, "searched_tip": _MERGED} for row in rows.values()]


def _build_row(sha: str, match: Match | None = None) -> _Row:
    return {"sha": sha, "original": match and match.commit.sha, "matched_by": match and match.matched_by}


def _load_history(connection: Connection, repo: Repository, sha: str | None) -> IntervalSet:
    locations = get_commit_locations(connection, repo, [sha] if sha else [])
    return get_reachable_numbers(connection, *(location.id for location in locations.values()))


def _match_shas(
    connection: Connection, repo: Repository, shas: list[str], target_numbers: IntervalSet
) -> Iterator[_Row]:
    for batch in split_into_batches(shas, _BATCH_SIZE):
        commits = find_commits(connection, repo, batch).values()
        matches = match_commits(connection, repo, commits, CommitSet(repo, target_numbers))
        for commit in commits:
            match = matches.get_best(commit)
            # A subject alone is too weak: "Update the changelog" recurs on every branch.
            yield _build_row(commit.sha, match if match and match.is_certain else None)
