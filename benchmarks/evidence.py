"""Measures the CPU time that pull-request and test evidence adds to a commit page, a log and a sync with no change.

Usage: python benchmarks/evidence.py DATA_DIRECTORY

The directory must have one synced repository. Its newest 100 commits should be merged through pull requests.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import bindparam

from revtrail.db.migrate import open_database
from revtrail.db.prepared import PreparedQuery
from revtrail.history.columns import COMMIT
from revtrail.history.commits import fetch_rows_by_id, load_commit
from revtrail.history.queries import prepare_commit_select
from revtrail.history.repositories import resolve_repository
from revtrail.results.series import load_pre_merge_series
from revtrail.results.status import CONFIG_STATUSES, TEST_STATUS
from revtrail.reviews.evidence.merges import MERGE_DIFFERS, MERGED_BY, PULL_NUMBER, load_merge_evidence
from revtrail.search.commits import CommitSearch
from revtrail.summaries.commits import ROW_PROJECTION
from revtrail.summaries.merges import load_merge_detail
from revtrail.sync.evidence_updates import update_pull_evidence, update_test_evidence

REPETITION_COUNT = 200


def print_cpu_time(label: str, function: Callable[[], object]) -> None:
    function()
    started = time.process_time()
    for _ in range(REPETITION_COUNT):
        function()
    print(f"{label:<52} {(time.process_time() - started) * 1000 / REPETITION_COUNT:6.2f} ms")


def main(data_directory: Path) -> None:
    database = open_database(data_directory)
    repo = resolve_repository(database, None)
    with database.open_reader() as connection:
        ids = [row.id for row in CommitSearch(connection, [repo], "is:merged").fetch_first(ROW_PROJECTION, 100)]
        commit = load_commit(connection, repo, ids[0])

        def load_commit_evidence() -> None:
            if merge := load_merge_evidence(connection, repo, [commit.id]).get(commit.id):
                load_merge_detail(connection, repo, merge)
            load_pre_merge_series(connection, repo, commit, merge.head_sha if merge else commit.sha)

        print_cpu_time("Commit page: pull request and pre-merge results", load_commit_evidence)
        for label, columns in {
            "ids only": (),
            "with test status": (TEST_STATUS, CONFIG_STATUSES),
            "with pull request": (PULL_NUMBER, MERGED_BY, MERGE_DIFFERS),
        }.items():
            rows = prepare_commit_select(COMMIT.id, *columns).where(COMMIT.id.in_(bindparam("ids", expanding=True)))
            query = PreparedQuery(rows)
            print_cpu_time(f"Log of 100: {label}", lambda query=query: fetch_rows_by_id(connection, [repo], query, ids))
    for update in (update_test_evidence, update_pull_evidence):
        print_cpu_time(f"Sync with no change: {update.__name__}", lambda update=update: update(database, repo))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
