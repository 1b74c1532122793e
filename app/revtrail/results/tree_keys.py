"""Decides which runs count for which commits.

Runs with the same tree key count as runs of one commit. A public commit's key is its tree id. The key of a restricted,
private or unsynced commit is its own sha, so its runs count for no other commit. A commit has the runs under its sha
if there are any, and otherwise those under its tree id.
"""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection, select

from revtrail.db.bulk import split_into_batches
from revtrail.history.columns import COMMIT
from revtrail.history.queries import select_commits
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_sha_filter
from revtrail.results.tables import pull_merges, runs


def resolve_tree_keys(connection: Connection, repo: Repository, shas: Collection[str]) -> dict[str, str]:
    """Return the tree key of each of `shas`. A test merge is public if the head of its pull request is."""
    public_repo = replace(repo, is_maintainer_view=False)
    public = select_commits([public_repo], COMMIT.sha, COMMIT.tree, by_key=True)
    public = public.where(build_sha_filter(public_repo, COMMIT.sha))
    merges = public.with_only_columns(pull_merges.c.sha, pull_merges.c.tree).join(
        pull_merges, (pull_merges.c.head_sha == COMMIT.sha) & (pull_merges.c.repo_id == repo.id)
    )
    keys = {sha: sha for sha in shas}
    for batch in split_into_batches(shas):
        for query in (public.where(COMMIT.sha.in_(batch)), merges.where(pull_merges.c.sha.in_(batch))):
            keys |= dict(connection.execute(query).all())
    return keys


def find_outdated_run_shas(connection: Connection, repo: Repository) -> set[str]:
    """Return the shas whose runs need another key, because their commit was synced or its visibility has changed."""
    stored = connection.execute(select(*runs.c["sha", "tree_key"]).filter_by(repo_id=repo.id).distinct()).all()
    keys = resolve_tree_keys(connection, repo, {sha for sha, _ in stored})
    return {sha for sha, tree_key in stored if keys[sha] != tree_key}
