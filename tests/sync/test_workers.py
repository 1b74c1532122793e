"""Two servers and two workers that share one PostgreSQL database and one data directory."""

import json
import subprocess
import time
import urllib.request
from contextlib import ExitStack

import pytest

from revtrail.errors import UnavailableError
from revtrail.history.locks import is_being_synced
from revtrail.history.repositories import load_repositories
from revtrail.sync.pipeline import sync_repository
from tests.support.service import Service, wait_until

# A fake ssh: it logs the worker that fetches, and blocks while the `.block` file exists.
TRANSPORT = """#!/bin/sh
echo "$WORKER" >> "$0.log"
while [ -e "$0.block" ]; do sleep 0.05; done
exec sh -c "git ${2#git-}"
"""


class Deployment:
    def __init__(self, service, directory, stack):
        self.service, self.stack = service, stack
        transport = directory / "transport"
        transport.write_text(TRANSPORT)
        transport.chmod(0o755)
        self.block_file, self.log = directory / "transport.block", directory / "transport.log"
        service.env |= {"GIT_SSH": str(transport), "GIT_SSH_VARIANT": "simple"}
        self.token = service.create_user_token("ci", "bot")

    def start_worker(self, name, *options):
        self.service.env["WORKER"] = name
        worker = self.stack.enter_context(self.service.start_command("worker", *options, stdout=subprocess.PIPE))
        self.stack.callback(worker.terminate)
        del self.service.env["WORKER"]
        assert "running" in worker.stdout.readline()
        return worker

    def request_json(self, url, body=None):
        request = urllib.request.Request(url, body, {"Authorization": f"Bearer {self.token}"})
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    def list_shas(self, url):
        return [commit["sha"] for commit in self.request_json(f"{url}/api/v1/commits")["items"]]

    def read_fetch_log(self):
        return self.log.read_text().split()


@pytest.fixture
def deployment(make_service, postgres, source, tmp_path):
    with ExitStack() as stack:
        deployment = Deployment(make_service(postgres), tmp_path, stack)
        source.create_commit()
        deployment.service.add_repository(f"localhost:{source.path}")
        yield deployment
        deployment.block_file.unlink(missing_ok=True)


def test_workers_sync_exclusively_and_retry_job_of_killed_worker(deployment, source):
    workers = {name: deployment.start_worker(name, "--poll=3600") for name in ("north", "south")}
    servers = [
        deployment.stack.enter_context(deployment.service.run_server("--no-sync", "--poll=0.1")) for _ in range(2)
    ]
    pushed = source.create_commit()
    deployment.block_file.touch()
    deployment.request_json(f"{servers[0]}/api/v1/sync", b"")
    [first] = wait_until(deployment.read_fetch_log)

    deployment.request_json(f"{servers[1]}/api/v1/sync", b"")
    time.sleep(4)  # Longer than the timeout for abandoned jobs.
    assert deployment.read_fetch_log() == [first]

    workers.pop(first).kill()
    [(second, survivor)] = workers.items()
    wait_until(lambda: deployment.read_fetch_log() == [first, second])
    assert pushed not in deployment.list_shas(servers[0])
    deployment.block_file.unlink()
    wait_until(lambda: all(pushed in deployment.list_shas(url) for url in servers))

    junit = b'<testsuite tests="1"><testcase name="adds"/></testsuite>'
    run = deployment.request_json(f"{servers[0]}/api/v1/runs?commit={pushed}", junit)
    assert deployment.request_json(f"{servers[1]}/api/v1/runs/{run['id']}").items() >= run.items()
    survivor.terminate()
    assert survivor.wait() == 0


def test_worker_keeps_polling_unreachable_source(deployment, source):
    deployment.start_worker("north", "--poll=0.2")
    moved = source.path.rename(source.path.with_name("moved"))
    wait_until(lambda: deployment.service.get_response("/api/v1/repos").json["items"][0]["sync"]["state"] == "failed")
    moved.rename(source.path)
    pushed = source.create_commit()
    wait_until(lambda: pushed in deployment.service.search_commits(""))


def test_sync_stops_writing_after_lock_is_lost(deployment, source, monkeypatch):
    for name, value in deployment.service.env.items():
        monkeypatch.setenv(name, value)
    database, pushed = deployment.service.database, source.create_commit()
    repo = load_repositories(database)["demo"]

    def terminate_session(_name, stage, *_):
        if stage == "indexing" and is_being_synced(database, repo.id):
            with database.open_reader() as connection:
                connection.exec_driver_sql(
                    "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks JOIN pg_database ON oid = database "
                    "WHERE locktype = 'advisory' AND datname = current_database()"
                )

    with pytest.raises(UnavailableError, match="database is not available"):
        sync_repository(database, repo.id, terminate_session)
    assert pushed not in deployment.service.search_commits("")
    assert sync_repository(database, repo.id).added_count == 1


def test_worker_rejects_unshared_data_directory(deployment, tmp_path):
    assert (
        "all machines share"
        in deployment.service.run_command("worker", "--data", tmp_path / "other", exit_code=2).stderr
    )


def test_worker_rejects_sqlite(tmp_path):
    sqlite_service = Service(tmp_path / "data")
    assert "need PostgreSQL" in sqlite_service.run_command("worker", exit_code=2).stderr
    sqlite_service.close()
