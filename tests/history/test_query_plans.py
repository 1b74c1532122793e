"""SQLite has no statistics here, so its plans are the same for an empty database as for a large one."""

from contextlib import closing

import pytest
from sqlalchemy import select

from revtrail.db.migrate import open_database
from revtrail.history.commits import load_tree_ids
from revtrail.history.tables import commits
from revtrail.results.status import has_runs
from revtrail.results.tables import commit_tests


@pytest.fixture
def connection(tmp_path):
    with closing(open_database(tmp_path)) as database, database.open_reader() as connection:
        yield connection


def explain_last_statement(connection, run_statement):
    driver, statements = connection.connection.driver_connection, []
    driver.set_trace_callback(statements.append)
    run_statement()
    driver.set_trace_callback(None)
    return [row[3] for row in driver.execute(f"EXPLAIN QUERY PLAN {statements[-1]}")]


def test_commits_with_runs_are_found_from_their_results(connection):
    query = select(commits.c.id).where(has_runs(commit_tests.c.repo_id == 1))
    plan = explain_last_statement(connection, lambda: connection.execute(query).all())
    assert not [step for step in plan if step.startswith("SCAN commits")]


@pytest.mark.parametrize("sha_count", [0, 100])
def test_tree_lookup_does_not_scan_repository(connection, sha_count):
    shas = [f"{number:040x}" for number in range(sha_count)]
    plan = explain_last_statement(connection, lambda: load_tree_ids(connection, 1, shas))
    assert not [step for step in plan if step.startswith("SCAN commits") or "(repo_id=?)" in step]
