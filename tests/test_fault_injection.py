"""A short run of each fault-injection scenario. docs/reliability.md describes the full runs."""

import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from fault_injection.deployment import Deployment
from fault_injection.invariants import check_invariants
from fault_injection.traffic import Client, RequestLog
from fault_injection.upstream import Upstream
from revtrail.db.database import Database

pytestmark = pytest.mark.fault_injection


def run_scenario(*args):
    database = ["--postgres"] if os.environ.get("REVTRAIL_TEST_POSTGRES") else []
    command = [sys.executable, "-m", "fault_injection", *args, *database, "--commits=400"]
    result = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_invariants_hold_after_process_kills():
    output = run_scenario("kills", "--kills=4")
    assert "everything 1" in output
    assert re.search(r"Events: ([1-9]\d*); delivered: \1;", output)
    assert re.search(r"By kind: commit \d+, release \d+, review \d+, tests-failed \d+, tests-fixed \d+", output)


def test_invariants_hold_after_full_disk():
    if subprocess.run(["unshare", "--mount", "mount", "-t", "tmpfs", "tmpfs", "/tmp"], capture_output=True).returncode:
        pytest.skip("This user cannot mount a small disk")
    assert f"{Client.upload_run.__name__}: 503" in run_scenario("disk", "--rounds=1")


def test_invariants_hold_after_database_restart():
    # The suite runs once per database. The PostgreSQL run covers `revtrail worker`, the other the built-in sync.
    worker = ["--worker"] if os.environ.get("REVTRAIL_TEST_POSTGRES") else []
    assert "503 The database is not available" in run_scenario("restart", "--rounds=2", *worker)


def test_invariants_hold_under_load():
    assert "rejected: 0" in run_scenario("load", "--seconds=8")


def test_invariant_check_detects_deleted_rows(tmp_path):
    deployment, request_log = (
        Deployment(tmp_path / "data", tmp_path / "log", Upstream(tmp_path / "up.git", 200, 1), None),
        RequestLog(),
    )
    deployment.initialize_database()
    deployment.start_processes()
    try:
        with closing(Client(deployment, request_log, 1)) as client:
            assert client.run_action(Client.upload_run)
            assert client.run_action(Client.post_comment)
        with closing(Database(deployment.data_directory)) as database, database.open_transaction() as connection:
            for table in ("runs", "change_comments", "commit_paths"):
                connection.exec_driver_sql(f"DELETE FROM {table}")
        faults = " ".join(check_invariants(deployment, request_log, tmp_path))
    finally:
        deployment.stop_processes()
    for expected in ("run 1 is lost", "0 times", "without its comment", "other rows in commit_paths"):
        assert expected in faults
