"""Checks that a test binary was built from the tree of the commit that its run is attached to."""

from collections.abc import Sequence
from enum import StrEnum

from sqlalchemy import Connection, select

from revtrail.history.commits import load_tree_ids
from revtrail.results.tables import pull_merges, runs


class TreeCheck(StrEnum):
    """SAME and DIFFERENT are final. Every sync retries PENDING."""

    SAME = "same"
    DIFFERENT = "different"
    PENDING = "pending"


def check_trees(connection: Connection, repo_id: int, sha: str, header_commits: Sequence[str]) -> TreeCheck:
    """Compare the tree of `sha` with those of `header_commits`, the other commits in the run's headers."""
    if not header_commits:
        return TreeCheck.SAME
    shas = {sha, *header_commits}
    merges = select(*pull_merges.c["sha", "tree"]).filter_by(repo_id=repo_id).where(pull_merges.c.sha.in_(shas))
    trees = load_tree_ids(connection, repo_id, shas) | dict(connection.execute(merges).all())
    if len(set(trees.values())) > 1:
        return TreeCheck.DIFFERENT
    return TreeCheck.SAME if len(trees) == len(shas) else TreeCheck.PENDING


def has_pending_tree_checks(connection: Connection, repo_id: int) -> bool:
    query = select(runs.c.id).filter_by(tree_check=TreeCheck.PENDING, repo_id=repo_id).limit(1)
    return connection.scalar(query) is not None


TREE_PROBLEMS = {
    TreeCheck.DIFFERENT: "The file's header names a commit with another tree, so the run did not test this commit.",
    TreeCheck.PENDING: (
        "The file's header names another commit, and the two trees cannot be compared until both commits are synced."
    ),
}
