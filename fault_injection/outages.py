"""Outage scenarios: a full disk, and a database restart."""

import random
import re
import time
from contextlib import closing, suppress
from pathlib import Path

from fault_injection.deployment import Deployment, wait_until
from fault_injection.invariants import wait_for_sync
from fault_injection.postgres import Cluster
from fault_injection.traffic import WRITERS, RequestLog, generate_traffic
from revtrail.db.database import Database

_EXPECTED_ERROR = re.compile(r"disk is full|No space left on device|database is not available")
_OUTAGE_SECONDS = 3


def run_disk_scenario(
    deployment: Deployment, request_log: RequestLog, volume: Path, cluster: Cluster | None, rounds: int
) -> list[str]:
    faults, filler_file = [], volume / "ballast"
    for _ in range(rounds):
        with generate_traffic(deployment, request_log, WRITERS, max_pause_seconds=0.1):
            _wait_for_writes(request_log)
            rejection_count = len(request_log.rejections)

            def is_rejecting(before: int = rejection_count) -> bool:
                _fill_disk(filler_file)
                return len(request_log.rejections) > before + 10

            wait_until(is_rejecting, "writes to be rejected")
            faults += _check_command_error(deployment, "backup", volume / "backup")
            filler_file.unlink()
            # PostgreSQL exits if it cannot write its WAL. Restart it, as a service manager would.
            wait_until(lambda: _has_recovered(request_log, cluster), "writes to be accepted again")
        _wait_for_sync(deployment)
    return faults + _check_rejections(request_log)


def run_restart_scenario(
    deployment: Deployment, request_log: RequestLog, cluster: Cluster, rounds: int, seed: int
) -> list[str]:
    faults, rng = [], random.Random(seed)
    for round_index in range(rounds):
        with generate_traffic(deployment, request_log, WRITERS, max_pause_seconds=0.1):
            _wait_for_writes(request_log)
            time.sleep(rng.uniform(0, 2))
            wait_until(deployment.is_syncing, "a sync")
            cluster.stop_server("fast" if round_index % 2 else "immediate")
            # A short outage is the harder case: a sync can miss it, and continue without its advisory lock.
            if round_index % 4 in (0, 3):
                time.sleep(_OUTAGE_SECONDS)
                faults += _check_command_error(deployment, "sync")
            cluster.start_server()
            _wait_for_writes(request_log)
        _wait_for_sync(deployment)
    return faults + _check_rejections(request_log)


def _fill_disk(filler_file: Path) -> None:
    with suppress(OSError), filler_file.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))


def _has_recovered(request_log: RequestLog, cluster: Cluster | None) -> bool:
    before = len(request_log.runs), len(request_log.comments)
    if cluster and not cluster.is_running:
        cluster.start_server()
    time.sleep(2)
    return len(request_log.runs) > before[0] and len(request_log.comments) > before[1]


def _wait_for_writes(request_log: RequestLog) -> None:
    runs, comments = len(request_log.runs), len(request_log.comments)
    wait_until(lambda: len(request_log.runs) > runs and len(request_log.comments) > comments, "an upload and a comment")


def _wait_for_sync(deployment: Deployment) -> None:
    with closing(Database(deployment.data_directory, deployment.database_url)) as database:
        wait_for_sync(deployment, database)


def _check_command_error(deployment: Deployment, *command: str | Path) -> list[str]:
    result = deployment.run_command(*command)
    is_clear = result.returncode == 1 and _EXPECTED_ERROR.search(result.stderr) and "Traceback" not in result.stderr
    return (
        [] if is_clear else [f"revtrail {command[0]} exited {result.returncode}, with stderr: {result.stderr[-500:]}"]
    )


def _check_rejections(request_log: RequestLog) -> list[str]:
    counts = request_log.count_rejections()
    unclear = [reason for reason in counts if not (": 503 " in reason and _EXPECTED_ERROR.search(reason))]
    return [f"Rejected without a clear cause: {reason}" for reason in unclear] + request_log.broken_connections
