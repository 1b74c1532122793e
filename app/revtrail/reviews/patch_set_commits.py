"""Loads the commits of many patch sets, with their parents and diff bases, in two statements."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.git.diff import EMPTY_TREE
from revtrail.history.commits import find_commits
from revtrail.history.repositories import Repository
from revtrail.reviews.locations import get_diff_base_sha
from revtrail.reviews.models import PatchSet


class TreePair(NamedTuple):
    base_tree: str
    tree: str


class PatchSetCommits:
    def __init__(self, connection: Connection, repo: Repository, patch_sets: Collection[PatchSet]) -> None:
        commits = find_commits(connection, repo, {patch_set.sha for patch_set in patch_sets})
        related_shas = {patch_set.base for patch_set in patch_sets if patch_set.base}
        related_shas.update(sha for commit in commits.values() for sha in commit.parent_shas)
        # Only visible commits.
        self.by_sha = commits | find_commits(connection, repo, related_shas - commits.keys())

    def find_diff_trees(self, patch_set: PatchSet) -> TreePair | None:
        """Return the trees of the default diff of `patch_set`, or None if its commit is missing."""
        if not (commit := self.by_sha.get(patch_set.sha)):
            return None
        base = self.by_sha.get(get_diff_base_sha(patch_set, commit))
        return TreePair(base.tree if base else EMPTY_TREE, commit.tree)

    def map_diff_trees(self, patch_sets: Mapping[int, PatchSet]) -> dict[int, TreePair]:
        """Apply `find_diff_trees` to the values of `patch_sets`, and omit those whose commit is missing."""
        return {key: trees for key, patch_set in patch_sets.items() if (trees := self.find_diff_trees(patch_set))}
