"""Updates stored runs when something other than an upload changes their meaning: a sync, or an upgrade."""

import re
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from revtrail.db.bulk import split_into_batches
from revtrail.db.database import Database
from revtrail.history.repositories import Repository
from revtrail.results.checks import CheckResult, replace_check_results
from revtrail.results.invocation import Invocation, build_environment, find_shard_gap
from revtrail.results.queries import Series, load_overview, load_run_unfiltered, lock_runs
from revtrail.results.series import assign_tree_key, list_tested_keys, refresh_tree_status
from revtrail.results.tables import runs
from revtrail.results.tree_check import TreeCheck, check_trees
from revtrail.results.tree_keys import resolve_tree_keys

# Schema 0008 stored a partial JUnit rerun under a generated filter, with this warning.
_SUBSET_SUFFIX = re.compile(r" ?\bsubset [0-9a-f]{8}$")
_SUBSET_WARNING = "This run lacks tests that went wrong in an earlier run"
# Small enough that uploads and comments can acquire the write lock between batches.
_BATCH_SIZE = 200


def update_tree_keys(database: Database, repo: Repository, shas: Collection[str]) -> None:
    """Give the runs of `shas` their current tree key."""
    for batch in split_into_batches(shas, _BATCH_SIZE):
        with lock_runs(database, repo.id), database.open_transaction() as connection:
            for sha, tree_key in resolve_tree_keys(connection, repo, batch).items():
                assign_tree_key(connection, repo.id, sha, tree_key)


def update_check_results(database: Database, repo_id: int, results: Mapping[str, list[CheckResult]]) -> None:
    """Replace the check results of each tree key in `results`."""
    for tree_keys in split_into_batches(results, _BATCH_SIZE):
        with lock_runs(database, repo_id), database.open_transaction() as connection:
            for tree_key in tree_keys:
                replace_check_results(connection, repo_id, tree_key, results[tree_key])
                refresh_tree_status(connection, repo_id, tree_key, is_append=True)


def recompute_test_statuses(database: Database, repo_id: int) -> None:
    with database.open_reader() as connection:
        tested_keys = list_tested_keys(connection, repo_id)
    for tree_keys in split_into_batches(tested_keys, _BATCH_SIZE):
        with lock_runs(database, repo_id), database.open_transaction() as connection:
            for tree_key in tree_keys:
                refresh_tree_status(connection, repo_id, tree_key)


def update_pending_tree_checks(database: Database, repo_id: int) -> None:
    """Update the tree check of each run whose commits have been synced since its upload."""
    query = select(*runs.c["id", "sha", "tree_key", "header_commits"]).filter_by(
        repo_id=repo_id, tree_check=TreeCheck.PENDING
    )
    with database.open_reader() as connection:
        pending = connection.execute(query).all()
        checks = [(row, check_trees(connection, repo_id, row.sha, row.header_commits)) for row in pending]
    for row, check in checks:
        if check is not TreeCheck.PENDING:
            with lock_runs(database, repo_id), database.open_transaction() as connection:
                connection.execute(runs.update().filter_by(id=row.id), {"tree_check": check})
                refresh_tree_status(connection, repo_id, row.tree_key)


def backfill_runs(connection: Connection) -> None:
    """Derive the header columns of runs stored without them, and recompute their commits' statuses."""
    rows = connection.execute(select(*runs.c["id", "repo_id", "tree_key"]).where(runs.c.environment.is_(None))).all()
    for row in rows:
        _backfill_run(connection, row.id)
    for repo_id, tree_key in {(row.repo_id, row.tree_key) for row in rows}:
        refresh_tree_status(connection, repo_id, tree_key)


def _backfill_run(connection: Connection, run_id: int) -> None:
    run = load_run_unfiltered(connection, run_id)
    origins = [source.origin for source in load_overview(connection, run).sources]
    invocations = [Invocation.from_origin(origin) for origin in origins if origin.header]
    header_commits = sorted({invocation.commit_sha or run.sha for invocation in invocations} - {run.sha})
    warnings = [warning for warning in run.warnings if not warning.startswith(_SUBSET_WARNING)]
    selection = run.series.filter if warnings == run.warnings else _SUBSET_SUFFIX.sub("", run.series.filter)
    series = Series.from_settings(run.series.config, run.series.mode, selection, build_environment(invocations))
    gap = find_shard_gap(invocations)
    values = {
        "series": series.key,
        "filter": series.filter,
        "environment": series.environment,
        "header_commits": header_commits,
        "tree_check": check_trees(connection, run.repo_id, run.sha, header_commits),
        "has_id_gap": bool(gap),
        "hides_skips": any(invocation.hides_skips for invocation in invocations),
        "problems": [*run.problems, gap] if gap else run.problems,
        "warnings": warnings,
    }
    connection.execute(runs.update().filter_by(id=run_id), values)
