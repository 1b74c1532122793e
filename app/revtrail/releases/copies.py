"""Expands each stored copy on a release branch into the commits of the tracked branch that it backports."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from revtrail.history.commits import find_commits
from revtrail.history.intervals import IntervalSet
from revtrail.history.relations import load_picked_shas
from revtrail.history.repositories import Repository
from revtrail.releases.commit_numbers import load_shas
from revtrail.releases.merges import load_added_numbers
from revtrail.releases.models import Backport


def load_backports_by_copy(
    connection: Connection, repo: Repository, rows: Sequence[Any], merged: IntervalSet
) -> dict[int, dict[int, Backport]]:
    """Return the backports in `merged` by their number, for the number of each copy in `rows`.

    `rows` are from `release_branch_commits`. A copy backports several commits if it squashes cherry-picks, or if its
    original is a merge.
    """
    matches = [Backport(row.original, row.matched_by, row.sha) for row in rows if row.original]
    copies = find_commits(connection, repo, {match.copy for match in matches if match.copy})
    shas_by_id = {copy.id: sha for sha, copy in copies.items()}
    picks = [
        Backport(sha, "cherry-pick", shas_by_id[key]) for key, sha in load_picked_shas(connection, repo, shas_by_id)
    ]
    added = load_added_numbers(connection, repo, {match.sha for match in (*picks, *matches)})
    shas = load_shas(connection, repo, IntervalSet.from_union(added.values()) & merged)
    backports: dict[int, dict[int, Backport]] = defaultdict(dict)
    for match in (*picks, *matches):
        for number in added.get(match.sha, ()):
            if match.copy in copies and number in shas:
                backports[copies[match.copy].number][number] = match._replace(sha=shas[number])
    return backports
