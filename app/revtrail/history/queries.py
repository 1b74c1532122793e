"""Builders of statements over the visible commits. Other packages start every read of the index here."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Select, select

from revtrail.history.columns import COMMIT
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import build_number_filter
from revtrail.history.repositories import Repository
from revtrail.history.tables import (
    commit_attributes,
    commit_links,
    commit_paths,
    commit_reviews,
    commit_tickets,
    commits,
    paths,
)
from revtrail.history.visibility import build_parameterized_visibility_filter, build_visibility_filter

type Statement = Select[*tuple[Any, ...]]

# A selected column of `commits` is replaced with the table's own, so that rows and subqueries have its name.
_TABLE_COLUMNS = dict(zip(COMMIT, commits.c, strict=True))


def _select_from_commits(columns: Iterable[ColumnElement[Any]]) -> Statement:
    # Without correlation, a subquery keeps its own FROM clause inside another statement over `commits`.
    return select(*(_TABLE_COLUMNS.get(column, column) for column in columns)).select_from(commits).correlate(None)


def select_commits(repos: Iterable[Repository], *columns: ColumnElement[Any], by_key: bool = False) -> Statement:
    """Select `columns` of the visible commits of `repos`, as a statement or a subquery.

    Set `by_key` if the query finds its rows by another column, and must not scan the repository's index.
    """
    return _select_from_commits(columns).where(build_visibility_filter(repos, by_key=by_key))


def select_commits_by_number(repo: Repository, numbers: IntervalSet, *columns: ColumnElement[Any]) -> Statement:
    """Select `columns` of the visible commits of `repo` that have one of `numbers`."""
    return select_commits([repo], *columns, by_key=True).where(build_number_filter(repo, numbers))


def prepare_commit_select(*columns: ColumnElement[Any]) -> Statement:
    """Build a reusable `select_commits` with `by_key`, for one repository. Bind it with `build_visibility_params`."""
    return _select_from_commits(columns).where(build_parameterized_visibility_filter())


def join_paths(query: Statement) -> Statement:
    """Make `COMMIT_PATH` and `PATH` available in `query`."""
    changes = query.join(commit_paths, commit_paths.c.commit_id == commits.c.id)
    return changes.join(paths, paths.c.id == commit_paths.c.path_id)


def join_tickets(query: Statement) -> Statement:
    """Make `TICKET` available in `query`."""
    return query.join(commit_tickets)


def join_attributes(query: Statement) -> Statement:
    """Make `ATTRIBUTE` available in `query`."""
    return query.join(commit_attributes)


def join_links(query: Statement) -> Statement:
    """Make `LINK`, the reverts and cherry-picks that a message names, available in `query`."""
    return query.join(commit_links)


def join_review_links(query: Statement) -> Statement:
    """Make `REVIEW_LINK`, the Reviewed-on links that have a number, available in `query`."""
    return query.join(commit_reviews).where(commit_reviews.c.number.is_not(None))
