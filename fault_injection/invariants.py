"""Invariants that must hold after every fault-injection run."""

import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import func, select

from fault_injection.deployment import REPOSITORIES, Deployment, ScenarioError, index_repository, wait_until
from fault_injection.traffic import TESTS_PER_RUN, Client, RequestLog
from revtrail.db.database import Database
from revtrail.db.migrate import open_database
from revtrail.dco.tables import verdicts
from revtrail.history import tables as history
from revtrail.history.repositories import load_repositories
from revtrail.results.tables import runs
from revtrail.reviews.tables import changes, comments, messages
from revtrail.sync.queue import list_due_repositories
from revtrail.web.app import create_app

_DERIVED_TABLES = (history.commits, history.commit_paths, history.commit_people, history.commit_words.table, verdicts)


def check_invariants(deployment: Deployment, request_log: RequestLog, temporary_directory: Path) -> list[str]:
    """Return the invariant violations after one more push and webhook, as in production, with no manual repair."""
    with closing(Database(deployment.data_directory, deployment.database_url)) as database:
        deployment.upstream.push_final_commit()
        wait_for_sync(deployment, database)
        faults = [
            *request_log.invalid_responses,
            *_find_lost_writes(deployment, request_log),
            *_find_partial_writes(database),
        ]
        faults += [*_compare_with_fresh_index(deployment, database, temporary_directory), *_find_corruption(database)]
    log = deployment.log_path.read_text()
    return faults + [f"The log has “{pattern}”." for pattern in ("Traceback", "database is locked") if pattern in log]


def wait_for_sync(deployment: Deployment, database: Database) -> None:
    with closing(Client(deployment, RequestLog(), 0)) as client:
        wait_until(lambda: client.run_action(Client.send_webhook), "the webhook to be accepted")

    def is_idle() -> bool:
        with database.open_reader() as connection:
            return not list_due_repositories(connection, float("inf"))

    wait_until(is_idle, "the syncs to end")
    for repo in deployment.get_response("/api/v1/repos").parse_json()["items"]:
        tip = deployment.get_response(f"/api/v1/commits/main?repo={repo['name']}").parse_json()["sha"]
        if repo["name"] in REPOSITORIES and (repo["sync"]["state"] != "ready" or tip != deployment.upstream.tip):
            raise ScenarioError(f"{repo['name']} did not catch up: {repo['sync']}")


def _find_lost_writes(deployment: Deployment, request_log: RequestLog) -> Iterator[str]:
    for marker, run in request_log.runs.items():
        if marker not in deployment.get_response(f"/api/v1/runs/{run}/results?status=failed").text:
            yield f"The acknowledged run {run} is lost."
    comments_by_change = {
        change: deployment.get_response(f"{change}/comments").text for change in set(request_log.comments.values())
    }
    for marker, change in request_log.comments.items():
        if comments_by_change[change].count(marker) != 1:
            yield f"The acknowledged comment {marker} is on {change} {comments_by_change[change].count(marker)} times."


def _find_partial_writes(database: Database) -> Iterator[str]:
    """Yield an error for each partial write. An unacknowledged write must be either complete or absent."""
    client = create_app(database).test_client()
    with database.open_reader() as connection:
        for run, marker in connection.execute(select(runs.c.id, runs.c.idempotency_key)):
            results = client.get(f"/api/v1/runs/{run}/results?limit=1000").json
            if results.get("total") != TESTS_PER_RUN or marker not in str(results):
                yield f"Run {run} is incomplete."
        comment_counts = Counter(connection.scalars(select(comments.c.text)))
        if comment_counts != Counter(text.split()[-1] for text in connection.scalars(select(messages.c.text))):
            yield "A review has its message without its comment, or the reverse."
        if connection.scalar(select(func.sum(changes.c.comment_count))) != comment_counts.total():
            yield "The counts of comments are wrong."


def _compare_with_fresh_index(deployment: Deployment, database: Database, temporary_directory: Path) -> Iterator[str]:
    with closing(open_database(temporary_directory / "fresh")) as fresh:
        for name, source in deployment.sources.items():
            index_repository(fresh, name, source)
        actual, expected = _dump_index(database), _dump_index(fresh)
    yield from (f"A fresh index has other {part}." for part in actual if actual[part] != expected[part])


def _dump_index(database: Database) -> dict[str, Any]:
    client, snapshot = create_app(database).test_client(), {}
    for name, repo in load_repositories(database).items():
        commits, cursor = {}, ""
        while cursor is not None:
            page = client.get(f"/api/v1/commits?repo={name}&limit=1000{cursor and f'&cursor={cursor}'}").json
            commits |= {commit["sha"]: commit | {"tests": None} for commit in page["items"]}
            cursor = page["next"]
        snapshot[f"commits in {name}"] = commits
        snapshot[f"refs in {name}"] = client.get(f"/{name}/+refs?format=JSON").text
        with database.open_reader() as connection:
            query = select(*changes.c["key", "sha", "status", "branch"]).filter_by(repo_id=repo.id, visible=True)
            snapshot[f"changes in {name}"] = sorted(connection.execute(query))
    with database.open_reader() as connection:
        return snapshot | {
            f"rows in {table.name}": connection.scalar(select(func.count()).select_from(table))
            for table in _DERIVED_TABLES
        }


def _find_corruption(database: Database) -> Iterator[str]:
    for name, repo in load_repositories(database).items():
        result = subprocess.run(["git", "-C", repo.git.git_dir, "fsck", "--no-dangling"], capture_output=True)
        if result.returncode:
            yield f"git fsck fails on {name}: {result.stderr[-500:]!r}"
    if database.is_sqlite:
        with database.open_reader() as connection:
            if (state := connection.exec_driver_sql("PRAGMA integrity_check").scalar()) != "ok":
                yield f"SQLite is corrupt: {state}"
