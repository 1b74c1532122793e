"""Commit queries on the index."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, literal_column, select

from revtrail.db.bulk import split_into_batches
from revtrail.db.prepared import PreparedQuery
from revtrail.db.schema import build_range_filter
from revtrail.formatting import to_datetime
from revtrail.history.columns import COMMIT
from revtrail.history.path_chunks import load_chunked_paths, load_chunked_statuses
from revtrail.history.queries import prepare_commit_select, select_commits
from revtrail.history.repositories import Repository
from revtrail.history.tables import commit_paths, commits, paths
from revtrail.history.visibility import build_visibility_params, disable_index
from revtrail.messages.identities import Identity
from revtrail.messages.parser import Message, parse_message
from revtrail.shas import SHA_PREFIX


def normalize_change_id(text: str) -> str:
    return "I" + text[1:].lower()


class Commit(NamedTuple):
    id: int
    repo_id: int
    number: int
    sha: str
    tree: str
    parents: str
    subject: str
    message: str
    change_id: str | None
    review_state: str
    author_name: str
    author_email: str
    author_time: int
    author_offset: int
    committer_name: str
    committer_email: str
    committer_time: int
    committer_offset: int

    @property
    def parent_shas(self) -> list[str]:
        return self.parents.split()

    @property
    def first_parent(self) -> str | None:
        return self.parents.partition(" ")[0] or None

    @property
    def is_merge(self) -> bool:
        return " " in self.parents

    @property
    def author(self) -> Identity:
        return Identity(self.author_name, self.author_email)

    @property
    def committer(self) -> Identity:
        return Identity(self.committer_name, self.committer_email)

    @property
    def authored(self) -> datetime:
        return to_datetime(self.author_time, self.author_offset)

    @property
    def committed_at(self) -> datetime:
        return to_datetime(self.committer_time, self.committer_offset)


COMMIT_COLUMNS = list(COMMIT[Commit._fields])


def parse_commit_message(repo: Repository, commit: Commit) -> Message:
    return parse_message(commit.message, frozenset(repo.settings.ticket_projects), repo.issue_project)


def build_hex_prefix_filter(column: ColumnElement[str], prefix: str | ColumnElement[str]) -> ColumnElement[bool]:
    """Return the condition that the hexadecimal `column` starts with `prefix`."""
    return build_range_filter(column, prefix, prefix + "g")


_VISIBLE = prepare_commit_select(*COMMIT_COLUMNS)
_HAS_PREFIX = build_hex_prefix_filter(commits.c.sha, bindparam("prefix", type_=commits.c.sha.type))
_IS_IN_SHAS = commits.c.sha.in_(bindparam("shas", expanding=True))
_BY_PREFIX = PreparedQuery(_VISIBLE.where(_HAS_PREFIX).limit(literal_column("2")))
_BY_SHAS = PreparedQuery(_VISIBLE.where(_IS_IN_SHAS))
_BY_IDS = PreparedQuery(_VISIBLE.where(commits.c.id.in_(bindparam("ids", expanding=True))))


def find_commit(connection: Connection, repo: Repository, sha: str) -> Commit | None:
    """Return the visible commit with the full or abbreviated `sha`, if there is exactly one."""
    if not SHA_PREFIX.fullmatch(sha):
        return None
    rows = _BY_PREFIX.fetch_rows(connection, build_visibility_params(repo, prefix=sha.lower()))
    return Commit._make(rows[0]) if len(rows) == 1 else None


def find_commits(connection: Connection, repo: Repository, shas: Collection[str]) -> dict[str, Commit]:
    """Return the visible commits among the full `shas`, by sha."""
    rows = (
        row
        for batch in split_into_batches(shas)
        for row in _BY_SHAS.fetch_rows(connection, build_visibility_params(repo, shas=batch))
    )
    return {commit.sha: commit for commit in map(Commit._make, rows)}


def load_commit(connection: Connection, repo: Repository, commit_id: int) -> Commit:
    [commit] = load_commits(connection, [repo], [commit_id])
    return commit


_MAX_PATH_COUNT = 2**31 - 1
_PATHS = PreparedQuery(
    select(paths.c.path, commit_paths.c.status)
    .join_from(commit_paths, paths, paths.c.id == commit_paths.c.path_id)
    .where(commit_paths.c.commit_id == bindparam("id"))
)


def load_changed_paths(connection: Connection, commit: Commit) -> dict[str, str]:
    """Return the status letter of each changed path, in git's order and without rename detection."""
    return load_first_changed_paths(connection, commit, _MAX_PATH_COUNT)[0]


def load_first_changed_paths(connection: Connection, commit: Commit, limit: int) -> tuple[dict[str, str], str]:
    """Return at least the first `limit` items of `load_changed_paths`, and the status letters of all of them."""
    if rows := _PATHS.fetch_rows(connection, {"id": commit.id}):
        return dict(sorted(map(tuple, rows))), "".join(status for _, status in rows)
    return load_chunked_paths(connection, commit.id, limit), load_chunked_statuses(connection, commit.id)


class CommitLocation(NamedTuple):
    id: int
    number: int


_LOCATIONS = prepare_commit_select(*COMMIT["sha", "id", "number"]).where(_IS_IN_SHAS)


def get_commit_locations(connection: Connection, repo: Repository, shas: Iterable[str]) -> dict[str, CommitLocation]:
    """Return the id and number of each visible commit in `shas`."""
    return {
        sha: CommitLocation(commit_id, number)
        for batch in split_into_batches(shas)
        for sha, commit_id, number in connection.execute(_LOCATIONS, build_visibility_params(repo, shas=batch))
    }


def fetch_rows_by_id(
    connection: Connection, repos: Iterable[Repository], query: PreparedQuery, ids: Collection[int]
) -> list[Sequence[Any]]:
    """Return rows of visible commits in the order of `ids`. `query` takes `ids` and selects the id first."""
    rows = {
        row[0]: row
        for repo in repos
        for batch in split_into_batches(ids)
        for row in query.fetch_rows(connection, build_visibility_params(repo, ids=batch))
    }
    return [rows[commit_id] for commit_id in ids if commit_id in rows]


def load_commits(connection: Connection, repos: Iterable[Repository], ids: Collection[int]) -> list[Commit]:
    return list(map(Commit._make, fetch_rows_by_id(connection, repos, _BY_IDS, ids)))


def list_commits(
    connection: Connection, repo: Repository, condition: ColumnElement[bool], limit: int | None = None
) -> list[Commit]:
    """Return the visible commits that satisfy `condition`, newest first. It must be able to use an index."""
    query = select_commits([repo], *COMMIT_COLUMNS, by_key=True).where(condition).order_by(COMMIT.id.desc())
    return list(map(Commit._make, connection.execute(query.limit(limit))))


def load_tree_ids(connection: Connection, repo_id: int, shas: Collection[str]) -> dict[str, str]:
    """Map each indexed commit in `shas`, visible or not, to its tree. The result is for comparison, not for display."""
    query = select(commits.c.sha, commits.c.tree)
    query = query.where(disable_index(commits.c.repo_id) == repo_id, commits.c.sha.in_(shas))
    return dict(connection.execute(query).all())
