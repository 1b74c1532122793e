"""Merges in the contents of releases. Cherry-picking or reverting a merge affects every commit that it added."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import Connection

from revtrail.history.columns import COMMIT
from revtrail.history.commits import find_commits, get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits_by_number
from revtrail.history.reachability import get_reachable_numbers, load_reachabilities
from revtrail.history.repositories import Repository
from revtrail.releases.tags import ReleaseTag


def load_added_numbers(connection: Connection, repo: Repository, shas: Collection[str]) -> dict[str, IntervalSet]:
    """Return by sha what each visible commit adds to its first parent: itself and, for a merge, the merged commits."""
    commits = find_commits(connection, repo, shas)
    added = {sha: IntervalSet.from_range(commit.number, commit.number) for sha, commit in commits.items()}
    merges = [commit for commit in commits.values() if commit.is_merge]
    parents = get_commit_locations(connection, repo, {merge.parent_shas[0] for merge in merges})
    commit_ids = {merge.id for merge in merges} | {parent.id for parent in parents.values()}
    reachabilities = load_reachabilities(connection, commit_ids)
    for merge in merges:
        if parent := parents.get(merge.parent_shas[0]):
            added[merge.sha] = reachabilities[merge.id].to_interval_set() - reachabilities[parent.id].to_interval_set()
    return added


def iter_merged_branches(
    connection: Connection, repo: Repository, tags: Sequence[ReleaseTag], tip: str, merged: IntervalSet
) -> Iterator[tuple[IntervalSet, IntervalSet]]:
    """For each of `tags` that `tip` reaches through a merge, yield the commits that only one side had: the tag's, then
    those of the merge's first parent. `merged` is the history of `tip`.
    """
    if not tags:
        return
    chain = _list_first_parents(connection, repo, tip, merged, min(tag.commit.number for tag in tags))
    chain_numbers = [number for _, number, _ in chain]
    for tag in tags:
        number = tag.commit.number
        if chain_numbers[start := bisect_left(chain_numbers, number)] == number:
            continue
        index = bisect_left(chain, True, start, key=lambda link: number in get_reachable_numbers(connection, link[0]))
        parents = get_commit_locations(connection, repo, [chain[index][2]]).values()
        mainline = get_reachable_numbers(connection, *(parent.id for parent in parents))
        yield tag.reachable - mainline, mainline - tag.reachable


def _list_first_parents(
    connection: Connection, repo: Repository, tip: str, merged: IntervalSet, min_number: int
) -> list[tuple[int, int, str]]:
    """Return the id, number and first parent of each commit on the first-parent chain of `tip`, oldest first."""
    numbers = merged & IntervalSet.from_range(min_number, merged.bounds[-1])
    query = select_commits_by_number(repo, numbers, *COMMIT["id", "number", "sha", "parents"])
    chain, next_sha = [], tip
    for commit_id, number, sha, parents in connection.execute(
        query.order_by(COMMIT.number.desc()).execution_options(yield_per=1000)
    ):
        if sha == next_sha:
            next_sha = parents.partition(" ")[0]
            chain.append((commit_id, number, next_sha))
    return chain[::-1]
