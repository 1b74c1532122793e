"""Creates a merged change from the trailers of each commit on a branch, unless another source has one for it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, TableClause, column, select, table

from revtrail.db.bulk import insert_rows, reserve_ids, split_into_batches
from revtrail.history.columns import COMMIT, REVIEW_LINK
from revtrail.history.queries import join_review_links, select_commits
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.reviews.accounts import upsert_accounts
from revtrail.reviews.importers.merge_detection import BranchAssignments
from revtrail.reviews.importers.storage import mark_ids_for_relink, update_changes
from revtrail.reviews.models import (
    FIRST_RESERVED_NUMBER,
    Source,
    Status,
    build_commit_key,
    build_email_account,
    build_link_key,
)
from revtrail.reviews.tables import change_commits, changes

_VALUE_COLUMNS = ("status", "subject", "branch", "owner", "created", "updated", "sha", "change_id", "submitted", "url")
# Only the columns that trailers provide: the others would slow down inserting millions of rows.
_INSERT_TABLE: TableClause = table(
    "changes", *map(column, ("id", "repo_id", "key", "number", "visible", "source", *_VALUE_COLUMNS))
)
_SELECT_CHANGES = select(
    *changes.c["id", "key", "number", "visible", "source", "status", "sha", "change_id", "locally_updated"]
)


class _BranchCommit(NamedTuple):
    rank: int
    number: int
    branch: str
    link: Sequence[Any] | None
    sha: str
    change_id: str | None
    subject: str
    author_name: str
    author_email: str
    author_time: int
    committer_time: int

    @property
    def key(self) -> str:
        return build_link_key(self.link[1], self.link[2]) if self.link else build_commit_key(self.change_id, self.sha)

    @property
    def link_number(self) -> int | None:
        return self.link[2] if self.link and 0 < self.link[2] < FIRST_RESERVED_NUMBER else None

    def build_column_values(self, owner: str) -> tuple[Any, ...]:
        merged_at, url = self.committer_time, self.link[3] if self.link else None
        created = min(self.author_time, merged_at)
        return "merged", self.subject, self.branch, owner, created, merged_at, self.sha, self.change_id, merged_at, url


def rebuild_trailer_changes(
    connection: Connection,
    repo: Repository,
    assignments: BranchAssignments,
    commit_filter: ColumnElement[bool],
    orphaned_ids: Collection[int] = (),
) -> None:
    """Rebuild the trailer changes of the commits that match `commit_filter` or share a Change-Id with one.

    `orphaned_ids` are the changes whose commit is no longer on a branch.
    """
    branch_commits = _load_branch_commits(connection, repo, assignments, commit_filter)
    stored, sources_by_sha = _load_related_changes(connection, repo, branch_commits, orphaned_ids)
    commits_by_key = _select_change_commits(branch_commits, stored, sources_by_sha)
    by_key = {row.key: row for row in stored}
    affected_shas = {commit.sha for commit in branch_commits}
    change_ids = {commit.change_id for commit in branch_commits} - {None}

    def is_affected(row: Row[Any]) -> bool:
        return row.sha in affected_shas or row.change_id in change_ids or row.id in orphaned_ids

    owners = {(commit.author_name, commit.author_email) for commit in commits_by_key.values()}
    accounts = {author: build_email_account(*author) for author in sorted(owners)}
    upsert_accounts(connection, repo.id, ((account, None) for account in accounts.values()))
    new_changes, changed = [], {}
    for key, commit in commits_by_key.items():
        values = commit.build_column_values(accounts[commit.author_name, commit.author_email].key)
        if not (row := by_key.get(key)):
            new_changes.append((key, commit.link_number, values))
        elif is_affected(row) or not row.visible:
            changed[row.id] = {**dict(zip(_VALUE_COLUMNS, values, strict=True)), "visible": True}
    update_changes(connection, changed)
    moved_rows = (row for row in stored if row.id in changed and row.sha != changed[row.id]["sha"])
    mark_ids_for_relink(connection, (row.id for row in moved_rows if row.locally_updated))
    _insert_changes(connection, repo, new_changes, used_numbers={row.number for row in stored})
    obsolete_rows = [
        row for row in stored if row.source == Source.TRAILERS and row.key not in commits_by_key and is_affected(row)
    ]
    _hide_obsolete_changes(connection, obsolete_rows, orphaned_ids)


def _load_branch_commits(
    connection: Connection, repo: Repository, assignments: BranchAssignments, commit_filter: ColumnElement[bool]
) -> list[_BranchCommit]:
    """Load the matches of `commit_filter` and commits with their Change-Ids, sorted by branch rank, then number."""
    selected_ids = select_commits([repo], COMMIT.id, by_key=True).where(commit_filter)
    change_ids = selected_ids.with_only_columns(COMMIT.change_id)
    commit_query = select_commits([repo], COMMIT.id, COMMIT.number, *COMMIT[_BranchCommit._fields[4:]], by_key=True)
    link_query = join_review_links(
        select_commits([repo], COMMIT.id, *REVIEW_LINK["host", "number", "url"], by_key=True)
    )
    branch_commits = []
    for condition in (commit_filter, COMMIT.change_id.in_(change_ids) & COMMIT.id.not_in(selected_ids)):
        rows = connection.execute(commit_query.where(condition)).all()
        links = connection.execute(link_query.where(condition).order_by(REVIEW_LINK.position)).all() if rows else []
        primary_links = {link[0]: link for link in links}
        for commit_id, number, *rest in rows:
            if assignment := assignments.find_branch(number):
                rank, branch = assignment
                branch_commits.append(_BranchCommit(rank, number, branch, primary_links.get(commit_id), *rest))
    return sorted(branch_commits)


def _load_related_changes(
    connection: Connection, repo: Repository, branch_commits: Sequence[_BranchCommit], orphaned_ids: Collection[int]
) -> tuple[list[Row[Any]], dict[str, set[str]]]:
    """Return the stored changes related to `branch_commits`, and by sha the sources whose changes contain it."""
    if connection.scalar(select(changes.c.id).filter_by(repo_id=repo.id).limit(1)) is None:
        return [], {}
    in_repo = disable_index(changes.c.repo_id) == repo.id
    shas = {commit.sha for commit in branch_commits}
    lookups: list[tuple[ColumnElement[bool], ColumnElement[Any], Iterable[object]]] = [
        (changes.c.repo_id == repo.id, changes.c.key, {commit.key for commit in branch_commits if commit.link}),
        (in_repo, changes.c.number, {commit.link_number for commit in branch_commits} - {None}),
        (in_repo, changes.c.change_id, {commit.change_id for commit in branch_commits} - {None}),
        (in_repo, changes.c.sha, shas),
        (in_repo, changes.c.id, orphaned_ids),
    ]
    stored = {
        row.id: row
        for condition, indexed_column, values in lookups
        for batch in split_into_batches(values)
        for row in connection.execute(_SELECT_CHANGES.where(condition, indexed_column.in_(batch)))
    }
    source_query = (
        select(change_commits.c.sha, changes.c.source)
        .join(changes)
        .where(in_repo, changes.c.visible, changes.c.source != Source.TRAILERS.value)
    )
    sources_by_sha: dict[str, set[str]] = {}
    for batch in split_into_batches(shas):
        for sha, source in connection.execute(source_query.where(change_commits.c.sha.in_(batch))):
            sources_by_sha.setdefault(sha, set()).add(source)
    return list(stored.values()), sources_by_sha


def _select_change_commits(
    branch_commits: Sequence[_BranchCommit], stored: Iterable[Row[Any]], sources_by_sha: Mapping[str, set[str]]
) -> dict[str, _BranchCommit]:
    """Return the commit that represents each trailer change, by key."""
    imported = [row for row in stored if row.visible and row.source != Source.TRAILERS]
    in_gerrit = {(row.number, row.change_id) for row in imported if row.source == Source.GERRIT}
    reviewed_change_ids = {row.change_id for row in imported if row.status == Status.MERGED}
    reviewed_change_ids |= {commit.change_id for commit in branch_commits if commit.link}
    reviewed_change_ids.discard(None)
    commits_by_key: dict[str, _BranchCommit] = {}
    for commit in branch_commits:
        if commit.link:
            # A pull request does not replace a Gerrit review that the commit also had.
            has_gerrit_change = Source.GERRIT in sources_by_sha.get(commit.sha, ())
            is_imported = has_gerrit_change or (commit.link[2], commit.change_id) in in_gerrit
        else:
            is_imported = commit.sha in sources_by_sha or commit.change_id in reviewed_change_ids
        if not is_imported:
            commits_by_key.setdefault(commit.key, commit)
    return commits_by_key


def _insert_changes(
    connection: Connection,
    repo: Repository,
    new_changes: Sequence[tuple[str, int | None, tuple[Any, ...]]],
    used_numbers: set[int],
) -> None:
    if not new_changes:
        return
    ids, rows = reserve_ids(connection, "changes", len(new_changes)), []
    for change, (key, number, values) in zip(ids, new_changes, strict=True):
        if number is None or number in used_numbers:
            number = FIRST_RESERVED_NUMBER + change
        used_numbers.add(number)
        rows.append((change, repo.id, key, number, True, "trailers", *values))
    insert_rows(connection, _INSERT_TABLE, rows)


def _hide_obsolete_changes(
    connection: Connection, obsolete_rows: Sequence[Row[Any]], orphaned_ids: Collection[int]
) -> None:
    """Hide `obsolete_rows`, except changes with local activity, which no other page shows."""
    for batch in split_into_batches(row.id for row in obsolete_rows if row.locally_updated is None):
        connection.execute(changes.update().where(changes.c.id.in_(batch)), {"visible": False})
    for batch in split_into_batches(row.id for row in obsolete_rows if row.id in orphaned_ids):
        unmerged = {"status": Status.UNKNOWN.value, "submitted": None}
        connection.execute(changes.update().where(changes.c.id.in_(batch)), unmerged)
