"""Measures what matching pull requests adds to the first sync, and to a sync with no change.

usage: python benchmarks/pulls.py REPOSITORY

REPOSITORY is a mirror, with `refs/pull/`. The functions that match are timed inside a real sync, because the difference
between two complete syncs is mostly noise. CPU time includes that of git.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from revtrail.db.migrate import open_database
from revtrail.reviews.importers import linking, pipeline
from revtrail.sync.pipeline import sync_repository
from revtrail.sync.services import SettingsUpdate, register_repository

FIRST_SYNC_TARGET_SECONDS = 2
# Below the variation between two syncs with no change.
IDLE_SYNC_TARGET_SECONDS = 0.01
IDLE_SYNC_COUNT = 10
TIMED_FUNCTIONS = (
    (linking, "resolve_pull_links"),
    (linking, "store_pull_links"),
    (pipeline, "record_merge_refs"),
    (pipeline, "mark_expired_pulls"),
    (pipeline, "mark_matchable_pulls"),
)


def get_cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


@contextmanager
def measure_matching() -> Iterator[Counter]:
    """Yield the wall and CPU seconds that `TIMED_FUNCTIONS` take, which are complete on exit."""
    seconds = Counter()

    def wrap_with_timer(function: Callable) -> Callable:
        def call_function(*args: object) -> object:
            wall, cpu = time.perf_counter(), get_cpu_seconds()
            result = function(*args)
            seconds.update(wall=time.perf_counter() - wall, cpu=get_cpu_seconds() - cpu)
            return result

        return call_function

    with ExitStack() as stack:
        for module, name in TIMED_FUNCTIONS:
            stack.enter_context(patch.object(module, name, wrap_with_timer(getattr(module, name))))
        yield seconds


def main(repository: Path) -> None:
    os.environ["REVTRAIL_GITHUB_API_URL"] = "off"
    with tempfile.TemporaryDirectory() as directory, closing(open_database(Path(directory))) as database:
        repo, _ = register_repository(database, str(repository), "bench", SettingsUpdate({}, {}))
        for title, count, target in (
            ("First sync", 1, FIRST_SYNC_TARGET_SECONDS),
            ("Sync with no change", IDLE_SYNC_COUNT, IDLE_SYNC_TARGET_SECONDS),
        ):
            start = time.perf_counter()
            with measure_matching() as seconds:
                for _ in range(count):
                    sync_repository(database, repo.id)
            total, wall, cpu = (
                value / count for value in (time.perf_counter() - start, seconds["wall"], seconds["cpu"])
            )
            verdict = "met" if wall <= target else "MISSED"
            print(f"{title}: {total:.3f} s, of which matching {wall:.3f} s ({cpu:.3f} s of CPU): {verdict}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))
