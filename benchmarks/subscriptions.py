"""Times a one-commit sync without subscriptions, and with 1,000 that all have different queries and destinations.

usage: python benchmarks/subscriptions.py REPOSITORY

Each sync runs in this process, as in a server's sync process. The notifications are stored, and not sent.
"""

import random
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from harness import create_installation, run_git
from receivers import run_webhook_receiver
from sqlalchemy import func, select

from revtrail.db.database import Database
from revtrail.db.migrate import open_database
from revtrail.history.repositories import resolve_repository
from revtrail.notifications.subscriptions import add_subscription
from revtrail.outbox.models import Event
from revtrail.outbox.tables import notifications, subscriptions
from revtrail.search.grammar import quote_value
from revtrail.sync.pipeline import sync_repository

SUBSCRIPTION_COUNT = 1000
SYNC_COUNT = 5
TARGET_SECONDS = 1
FILTERS = ("dco:fail", "is:breaking", "-has:review", "type:fix", "is:revert", "-is:merge")


def generate_queries(repository: Path) -> list[str]:
    """Return distinct queries for directories, files, people and words of the history, half of them with a filter."""
    rng, paths = random.Random(1), run_git(repository, "ls-tree", "-r", "--name-only", "HEAD")
    subjects = run_git(repository, "log", "--format=%s", "-2000")
    emails = run_git(repository, "log", "--format=%ae", "-5000")
    values = {
        "dir": [path.rpartition("/")[0] for path in paths if "/" in path],
        "path": paths,
        "file": [path.rpartition("/")[2] for path in paths],
        "author": emails,
        "reviewer": emails,
        "message": [word for subject in subjects for word in subject.split() if word.isalpha()],
    }
    queries: dict[str, None] = {}
    while len(queries) < SUBSCRIPTION_COUNT:
        operator = rng.choice(list(values))
        term = f"{operator}:{quote_value(rng.choice(values[operator]))}"
        queries[f"{term} {rng.choice(FILTERS)}" if rng.random() < 0.5 else term] = None
    return list(queries)


def measure_syncs(database: Database, clone: Path, shas: list[str]) -> tuple[float, float]:
    """Push and sync each of `shas`. Return the median wall and CPU seconds."""
    timings = []
    for sha in shas:
        run_git(clone, "update-ref", "refs/heads/main", sha)
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        sync_repository(database, resolve_repository(database, None).id)
        timings.append((time.perf_counter() - wall_start, time.process_time() - cpu_start))
    wall_seconds, cpu_seconds = map(statistics.median, zip(*timings, strict=True))
    return wall_seconds, cpu_seconds


def main(repository: Path) -> None:
    shas = run_git(repository, "rev-list", "--first-parent", "--reverse", f"-{2 * SYNC_COUNT + 1}", "HEAD")
    with (
        create_installation() as revtrail,
        closing(open_database(revtrail.data_directory)) as database,
        run_webhook_receiver() as webhook,
    ):
        clone = revtrail.data_directory / "clone.git"
        run_git(repository, "init", "--quiet", "--bare", "--initial-branch=main", str(clone))
        [objects] = run_git(repository, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (clone / "objects/info/alternates").write_text(objects)
        run_git(clone, "update-ref", "refs/heads/main", shas[0])
        revtrail.measure_command("add", clone)
        before = measure_syncs(database, clone, shas[1 : SYNC_COUNT + 1])
        for index, query in enumerate(generate_queries(repository)):
            add_subscription(database, Event.COMMIT, f"{webhook.url}{index}", None, query)
        for event in (Event.TESTS_FAILED, Event.RELEASE, Event.SYNC_FAILED):
            add_subscription(database, event, webhook.url, None)
        after = measure_syncs(database, clone, shas[SYNC_COUNT + 1 :])
        with database.open_reader() as connection:
            notification_count = connection.scalar(select(func.count()).select_from(notifications))
            error_count = connection.scalar(select(func.count(subscriptions.c.query_error)))
    if error_count or not notification_count:
        raise SystemExit(f"{error_count} queries failed, and {notification_count} notifications were stored.")
    print(f"Without subscriptions: {before[0]:.3f} s, {before[1]:.3f} s of CPU")
    print(f"With {SUBSCRIPTION_COUNT:,}: {after[0]:.3f} s, {after[1]:.3f} s of CPU; {notification_count} notifications")
    print(f"Added: {after[0] - before[0]:.3f} s: {'met' if after[0] - before[0] < TARGET_SECONDS else 'MISSED'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
