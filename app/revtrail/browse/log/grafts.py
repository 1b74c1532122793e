"""Finds the commits that `git blame` can skip, because the index shows that they do not change the file."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.browse.log.models import WalkOptions
from revtrail.browse.log.walker import Walker
from revtrail.history.commits import load_commits
from revtrail.history.repositories import Repository
from revtrail.history.revisions import Range, Revision


class FileGrafts(NamedTuple):
    # Maps the sha of a commit that does not change the file to that of the next older commit that does.
    parents: Mapping[str, str]
    # The path of the file in each commit that changes it, by sha. `parents` holds only if git follows these paths.
    paths: Mapping[str, str]


def find_file_grafts(connection: Connection, repo: Repository, tip: Revision, path: str) -> FileGrafts | None:
    """Return the grafts for `path` at `tip`, or None unless the history is linear back to the file's creation."""
    walk = WalkOptions(Range(None, tip), path)
    ancestors = walk.range.get_commit_numbers(connection)
    walker = Walker(connection, repo, walk, ancestors)
    numbers = walker.list_linear_file_history()
    if not numbers:
        return None
    commits = load_commits(connection, [repo], list(map(walker.graph.get_commit_id, numbers)))
    # A commit that changes the file keeps its parent, in which git looks for the source of a rename.
    starts = [tip.commit.sha, *(commit.parents for commit in commits)]
    parents = {start: commit.sha for start, commit in zip(starts, commits, strict=False) if start != commit.sha}
    paths = {}
    for commit in commits:
        paths[commit.sha] = path
        if move := walker.moves.get(commit.number):
            path = move.old_path
    return FileGrafts(parents, paths)
