"""Queries for stored runs."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, exists, func, select

from revtrail.accounts.tables import users
from revtrail.db.bulk import split_into_batches
from revtrail.db.database import Database
from revtrail.errors import NotFoundError
from revtrail.formatting import to_datetime
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_sha_filter
from revtrail.pagination import Page, limit_total_count
from revtrail.results.models import Counts, RunStatus
from revtrail.results.summary import Overview
from revtrail.results.tables import pull_merges, run_overviews, runs
from revtrail.results.tree_check import TREE_PROBLEMS, TreeCheck

MAX_ID = 2**31 - 1
COUNT_COLUMNS = [runs.c[field.name] for field in fields(Counts)]


@dataclass(frozen=True, slots=True)
class Series:
    """The runs of one configuration and filter, which are compared along a branch."""

    key: str
    config: str
    mode: str
    filter: str
    environment: str

    @classmethod
    def from_settings(cls, config: str, mode: str, selection: str, environment: str) -> Series:
        parts = [config, mode, selection, *([environment] if environment else [])]
        key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
        return cls(key, config, mode, selection, environment)

    @property
    def configuration(self) -> tuple[str, str, str]:
        """A run can close an earlier run's failures only if this is equal."""
        return self.config, self.mode, self.environment

    @property
    def selection(self) -> str:
        return " · ".join(part for part in (self.mode, self.filter) if part)

    @property
    def label(self) -> str:
        return f"{self.config} · {self.selection}" if self.selection else self.config


@dataclass(frozen=True, slots=True)
class Resolution:
    """The part of a run that other runs on its commit have not resolved. See `resolution.py`."""

    # None if nothing is open.
    status: RunStatus | None = None
    failure_count: int = 0
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Run:
    id: int
    repo_id: int
    # The commit that it ran on. It counts for every commit of `tree_key`.
    sha: str
    tree_key: str
    # Set if `sha` is a test merge of this pull request.
    pull_number: int | None
    series: Series
    status: RunStatus
    counts: Counts
    retried_tests: int
    is_complete: bool
    comparable: bool
    problems: list[str]
    warnings: list[str]
    build_url: str | None
    uploader: str
    uploaded_at: datetime
    tree_check: TreeCheck
    has_id_gap: bool
    missing_test_count: int
    hides_skips: bool
    resolution: Resolution

    @property
    def is_truncated(self) -> bool:
        """Whether `counts` may omit tests, including failures."""
        return not self.is_complete and self.counts.total > 0


def derive_status(counts: Counts, problems: list[str]) -> RunStatus:
    if counts.failing_count:
        return RunStatus.FAILED
    return RunStatus.INCOMPLETE if problems else RunStatus.PASSED


def lock_runs(database: Database, repo_id: int) -> AbstractContextManager[None]:
    return database.acquire_lock(f"runs-{repo_id}")


IS_MERGE_RUN = (pull_merges.c.sha == runs.c.sha) & (pull_merges.c.repo_id == runs.c.repo_id)
_RUNS = (
    select(runs, users.c.name.label("uploader"), pull_merges.c.pull_number)
    .select_from(runs)
    .join(users)
    .outerjoin(pull_merges, IS_MERGE_RUN)
)


def build_run_filter(repo: Repository) -> ColumnElement[bool]:
    """Return the condition that a row of `runs` belongs to `repo` and that its reader may see it."""
    has_hidden_head = exists().where(IS_MERGE_RUN, ~build_sha_filter(repo, pull_merges.c.head_sha)).correlate(runs)
    return and_(runs.c.repo_id == repo.id, build_sha_filter(repo, runs.c.sha), ~has_hidden_head)


def find_runs_unfiltered(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Run]:
    """Return matching runs, newest first, those of hidden commits included. Readers use `find_runs`."""
    rows = connection.execute(_RUNS.where(*conditions).order_by(runs.c.id.desc()).limit(limit))
    return [_build_run(row) for row in rows]


def load_run_unfiltered(connection: Connection, run_id: int) -> Run:
    """Return the run `run_id`, even if its commit is hidden. Readers use `load_run`."""
    if 0 < run_id <= MAX_ID and (matches := find_runs_unfiltered(connection, runs.c.id == run_id)):
        return matches[0]
    raise build_missing_run_error(run_id)


def find_runs(
    connection: Connection, repo: Repository, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Run]:
    """Return the matching runs that the reader of `repo` may see, newest first."""
    return find_runs_unfiltered(connection, build_run_filter(repo), *conditions, limit=limit)


def list_runs(
    connection: Connection, repo: Repository, limit: int, before: int | None, **column_values: str | None
) -> Page[Run]:
    """Return a page of visible runs with an id below `before`, newest first. A value of None matches any run."""
    conditions = [runs.c[name] == value for name, value in column_values.items() if value is not None]
    older = [] if before is None else [runs.c.id < before]
    items = find_runs(connection, repo, *conditions, *older, limit=limit + 1)
    count_query = select(func.count()).select_from(runs).where(build_run_filter(repo), *conditions)
    total = connection.execute(count_query).scalar_one()
    return Page(items[:limit], limit_total_count(total), str(items[limit - 1].id) if len(items) > limit else None)


def locate_run(
    connection: Connection, repos: Iterable[Repository], run_id: int, uploader: str | None = None
) -> tuple[Repository, Run]:
    """Return the run `run_id` and its repository. A hidden run raises the same error as a missing one.

    The run of a restricted commit is also visible to its `uploader`.
    """
    run = load_run_unfiltered(connection, run_id)
    for repo in repos:
        view = repo.maintainer_view if run.uploader == uploader else repo
        if repo.id == run.repo_id and connection.scalar(
            select(runs.c.id).filter_by(id=run.id).where(build_run_filter(view))
        ):
            return repo, run
    raise build_missing_run_error(run_id)


def load_run(connection: Connection, repo: Repository, run_id: int) -> Run:
    """Return the run `run_id` of `repo`, if its reader may see it."""
    return locate_run(connection, [repo], run_id)[1]


def build_missing_run_error(run_id: int) -> NotFoundError:
    return NotFoundError(f"There is no test run {run_id}. It may have been deleted.")


def load_overview(connection: Connection, run: Run) -> Overview:
    return load_overviews(connection, [run.id])[run.id]


def load_overviews(connection: Connection, run_ids: Iterable[int]) -> dict[int, Overview]:
    query = select(*run_overviews.c["run_id", "overview"])
    return {
        run_id: Overview.from_bytes(packed)
        for batch in split_into_batches(run_ids)
        for run_id, packed in connection.execute(query.where(run_overviews.c.run_id.in_(batch)))
    }


def _build_run(row: Row[Any]) -> Run:
    tree_check = TreeCheck(row.tree_check)
    return Run(
        id=row.id,
        repo_id=row.repo_id,
        sha=row.sha,
        tree_key=row.tree_key,
        pull_number=row.pull_number,
        series=Series(row.series, row.config, row.mode, row.filter, row.environment or ""),
        status=RunStatus(row.status),
        counts=Counts(*(getattr(row, column.name) for column in COUNT_COLUMNS)),
        retried_tests=row.retried_tests,
        is_complete=row.is_complete,
        comparable=row.comparable,
        problems=row.problems if tree_check is TreeCheck.SAME else [*row.problems, TREE_PROBLEMS[tree_check]],
        warnings=row.warnings,
        build_url=row.build_url,
        uploader=row.uploader,
        uploaded_at=to_datetime(row.uploaded_at),
        tree_check=tree_check,
        has_id_gap=row.has_id_gap,
        missing_test_count=row.missing_test_count,
        hides_skips=row.hides_skips,
        resolution=Resolution(row.open_status and RunStatus(row.open_status), row.open_failure_count, row.open_reason),
    )
