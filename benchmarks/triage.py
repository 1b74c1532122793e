"""Times the analysis of the unmerged changes, in full and with no change, and the Changes tab.

usage: python benchmarks/triage.py DATA_DIRECTORY

DATA_DIRECTORY is a synced index of one repository. Its analyses are deleted and recomputed.
"""

import sys
import time
from pathlib import Path

from harness import Installation, measure_requests

from revtrail.db.migrate import open_database
from revtrail.history.locks import acquire_sync_lock
from revtrail.history.repositories import resolve_repository
from revtrail.triage.services import update_change_analyses
from revtrail.triage.tables import change_analyses

REQUEST_COUNT = 100


def main(data_directory: Path) -> None:
    database = open_database(data_directory)
    repo = resolve_repository(database, None)
    with acquire_sync_lock(database, repo.id):
        with database.open_transaction() as connection:
            connection.execute(change_analyses.delete())
        for title in ("Full analysis", "No change"):
            start_time, start_cpu_time = time.perf_counter(), time.process_time()
            update_change_analyses(database, repo)
            seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
            print(f"{title:14} {seconds * 1000:.0f} ms, with {cpu_seconds * 1000:.0f} ms of CPU outside git")
    database.close()
    with Installation(data_directory).run_server() as url:
        print(f"{'Changes tab':14} {measure_requests(url, [(f'/{repo.name}/+changes', 'changes')] * REQUEST_COUNT)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
