"""The filters that decide which commits a reader may see. Knowing a sha does not grant access.

The index holds public commits, which a ref or a public patch set reaches, and restricted commits, which only a pin
reaches and only maintainers may see. It also holds the unpublished rows of a running sync, which nobody may see.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Integer,
    and_,
    bindparam,
    exists,
    false,
    literal_column,
    or_,
    select,
)

from revtrail.db.bulk import build_upsert, insert_rows, split_into_batches, upsert_rows
from revtrail.history.repositories import Repository
from revtrail.history.tables import commits, hidden_shas, restricted_commits


def disable_index(column: ColumnElement[int]) -> ColumnElement[int]:
    """Prevent the planner from using an index on `column`, for queries that another index serves better."""
    return column + literal_column("0")


def is_unrestricted(commit_id: ColumnElement[int]) -> ColumnElement[bool]:
    return ~exists().where(restricted_commits.c.commit_id == commit_id).correlate_except(restricted_commits)


@lru_cache(maxsize=256)  # Building it takes 10% of a search's time.
def _build_published_filter(
    table: FromClause, repo_id: Any, first: Any, last: Any, *, by_key: bool, hides_restricted: bool = False
) -> ColumnElement[bool]:
    repo_id_column = disable_index(table.c.repo_id) if by_key else table.c.repo_id
    condition = and_(repo_id_column == repo_id, disable_index(table.c.number).between(first, last))
    return and_(condition, is_unrestricted(table.c.id)) if hides_restricted else condition


def build_visibility_filter(
    repos: Iterable[Repository], table: FromClause = commits, *, by_key: bool = False
) -> ColumnElement[bool]:
    """Return the condition that a row of `table` is a visible commit of `repos`. See `select_commits`."""
    repos = list(repos)
    # For several repositories, only a scan of the primary key returns rows in order.
    by_key = by_key or len(repos) > 1
    conditions = (
        _build_published_filter(
            table, repo.id, repo.first_number, repo.last_number, by_key=by_key, hides_restricted=repo.hides_restricted
        )
        for repo in repos
    )
    return or_(false(), *conditions)


def build_parameterized_visibility_filter(table: FromClause = commits) -> ColumnElement[bool]:
    """Return the visibility condition for a prepared lookup by key. Bind it with `build_visibility_params`."""
    published_range: tuple[Any, Any, Any] = bindparam("repo_id"), bindparam("first_number"), bindparam("last_number")
    shows_restricted = bindparam("hides_restricted", type_=Integer) == literal_column("0")
    is_published = _build_published_filter(table, *published_range, by_key=True)
    return and_(is_published, or_(shows_restricted, is_unrestricted(table.c.id)))


def build_visibility_params(repo: Repository, **extra_params: Any) -> dict[str, Any]:
    return {
        "repo_id": repo.id,
        "first_number": repo.first_number,
        "last_number": repo.last_number,
        "hides_restricted": int(repo.hides_restricted),
        **extra_params,
    }


def build_sha_filter(repo: Repository, sha: ColumnElement[str]) -> ColumnElement[bool]:
    """Return the condition that a record, such as a test run, that names `sha` may be shown to the reader of `repo`.

    A sha that was never indexed passes, because a run may arrive before its commit.
    """
    hidden = select(hidden_shas.c.sha).where(hidden_shas.c.repo_id == repo.id).correlate(None)
    return sha.not_in(hidden.where(hidden_shas.c.is_private) if repo.is_maintainer_view else hidden)


def is_restricted_sha(repo_id: ColumnElement[int], sha: ColumnElement[str]) -> ColumnElement[bool]:
    """Return the condition that only maintainers may see the records that name `sha`."""
    conditions = hidden_shas.c.repo_id == repo_id, hidden_shas.c.sha == sha, ~hidden_shas.c.is_private
    return exists().where(*conditions).correlate_except(hidden_shas)


def find_nonpublic_shas(
    connection: Connection, repo_id: int, shas: Collection[str], *conditions: ColumnElement[bool]
) -> set[str]:
    """Return the members of `shas` that are restricted or private, and that satisfy `conditions`."""
    if not shas:  # Saves building the statement on the page of a commit without runs.
        return set()
    query = select(hidden_shas.c.sha).filter_by(repo_id=repo_id).where(*conditions)
    batch_queries = (query.where(hidden_shas.c.sha.in_(batch)) for batch in split_into_batches(shas))
    return {sha for batch_query in batch_queries for sha in connection.scalars(batch_query)}


def find_hidden_shas(connection: Connection, repo: Repository, shas: Collection[str]) -> set[str]:
    """Return the members of `shas` that `build_sha_filter` rejects."""
    return find_nonpublic_shas(connection, repo.id, shas, ~build_sha_filter(repo, hidden_shas.c.sha))


def hide_private_shas(connection: Connection, repo_id: int, shas: Iterable[str]) -> None:
    """Hide the records that name `shas` from every reader."""
    upsert_rows(connection, hidden_shas, [{"repo_id": repo_id, "sha": sha, "is_private": True} for sha in shas])


def hide_shas(connection: Connection, repo_id: int, shas: Iterable[str]) -> None:
    """Hide the records that name `shas` from all readers but maintainers."""
    rows = [{"repo_id": repo_id, "sha": sha, "is_private": False} for sha in shas]
    connection.execute(build_upsert(connection, hidden_shas).on_conflict_do_nothing(), rows)


def replace_restricted_commits(connection: Connection, repo: Repository, commit_ids: Collection[int]) -> None:
    """Make `commit_ids` the restricted commits of `repo`, and every other indexed commit public.

    A sha stays in `hidden_shas` after its commit has left the index, until that commit is public again.
    """
    connection.execute(restricted_commits.delete().filter_by(repo_id=repo.id))
    insert_rows(connection, restricted_commits, [(commit_id, repo.id) for commit_id in commit_ids])
    is_visible = build_visibility_filter([repo.maintainer_view], by_key=True)
    is_indexed = exists().where(commits.c.sha == hidden_shas.c.sha, is_visible)
    connection.execute(hidden_shas.delete().where(hidden_shas.c.repo_id == repo.id, is_indexed))
    restricted = select(restricted_commits.c.repo_id, commits.c.sha, false()).join_from(restricted_commits, commits)
    restricted = restricted.where(restricted_commits.c.repo_id == repo.id)
    connection.execute(hidden_shas.insert().from_select(hidden_shas.c.keys(), restricted))
