"""Records unfinished review imports in the database, so that the record survives a crash."""

from collections.abc import Iterator
from functools import lru_cache

from sqlalchemy import Connection, bindparam, select

from revtrail.db.database import Database
from revtrail.db.prepared import PreparedQuery
from revtrail.history.refs import RefSet, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.reviews.importers.merge_detection import BranchAssignments
from revtrail.reviews.importers.storage import (
    delete_checkpoints,
    read_checkpoints,
    select_unlinked_changes,
    write_checkpoints,
)

BRANCH_CHECKPOINTS = "branch"
INDEX_CHECKPOINTS = "index"
# The name of an unfinished import is this constant, or the "owner/name" of a GitHub repository.
GERRIT_IMPORT = "gerrit"
_UNFINISHED_CHECKPOINTS = "unfinished"
_HAS_UNLINKED_CHANGES = PreparedQuery(select(select_unlinked_changes(bindparam("repo_id")).exists()))


def build_index_checkpoints(repo: Repository) -> dict[str, str]:
    """Return checkpoints that identify the index on which approvals were recorded. A reindex changes them."""
    return {"first number": str(repo.first_number)}


def set_import_finished(database: Database, repo: Repository, import_name: str, *, is_finished: bool) -> None:
    """Store the import's state only if it changed, so that a sync without new data writes nothing."""
    with database.open_reader() as connection:
        was_finished = import_name not in read_checkpoints(connection, repo.id, _UNFINISHED_CHECKPOINTS)
    if was_finished == is_finished:
        return
    with database.open_transaction() as connection:
        if is_finished:
            delete_checkpoints(connection, repo.id, _UNFINISHED_CHECKPOINTS, [import_name])
        else:
            write_checkpoints(connection, repo.id, _UNFINISHED_CHECKPOINTS, {import_name: ""})


def list_unfinished_imports(connection: Connection, repo: Repository) -> Iterator[str]:
    """Yield a description of each unfinished import, worded to follow "the import of"."""
    for import_name in sorted(read_checkpoints(connection, repo.id, _UNFINISHED_CHECKPOINTS)):
        if import_name == GERRIT_IMPORT:
            yield "Gerrit changes"
        elif _is_github_repository(repo, import_name):
            yield f"pull requests from GitHub's {import_name}"
    if _has_pending_approvals(connection, repo):
        yield "approvals into the commit index"


def _is_github_repository(repo: Repository, github_name: str) -> bool:
    """Return False once `--github` or the source names another repository, as this import can then never finish."""
    if repo.settings.github:
        return repo.settings.github == github_name
    return repo.is_mirror and repo.public_source.rstrip("/").removesuffix(".git").endswith(github_name)


def _has_pending_approvals(connection: Connection, repo: Repository) -> bool:
    """Return whether a vote, a branch update or a reindex has yet to be applied to the commit index."""
    return (
        _HAS_UNLINKED_CHANGES.fetch_rows(connection, {"repo_id": repo.id})[0][0]
        or read_checkpoints(connection, repo.id, INDEX_CHECKPOINTS) != build_index_checkpoints(repo)
        or read_checkpoints(connection, repo.id, BRANCH_CHECKPOINTS)
        != _build_branch_checkpoints(load_ref_set(connection, repo))
    )


@lru_cache(maxsize=16)  # A `RefSet` is immutable, and there is one for each generation of a repository.
def _build_branch_checkpoints(refs: RefSet) -> dict[str, str]:
    return BranchAssignments.from_refs(refs).to_checkpoints()
