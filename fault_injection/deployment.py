"""A Revtrail deployment whose processes are started and restarted as a service manager would."""

import http.client
import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.harness import REVTRAIL, list_process_tree
from fault_injection.upstream import Upstream
from revtrail.accounts.services import Role, add_user, create_token
from revtrail.db.database import Database
from revtrail.db.migrate import open_database
from revtrail.history.locks import is_being_synced
from revtrail.history.repositories import Repository, load_repositories
from revtrail.sync.pipeline import sync_repository
from revtrail.sync.services import SettingsUpdate, register_repository

# Name to URL scheme: the same upstream, once as a local repository and once as a mirror.
REPOSITORIES = {"local": "", "mirror": "file://"}
USERS = ("ada", "ben")
TIMEOUT_SECONDS = 180


class ScenarioError(Exception):
    pass


def wait_until(condition: Callable[[], Any], description: str) -> Any:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise ScenarioError(f"Timed out after {TIMEOUT_SECONDS} s waiting for {description}.")
        time.sleep(0.05)
    return result


def index_repository(database: Database, name: str, source: str) -> Repository:
    repo, _ = register_repository(database, source, name, SettingsUpdate())
    return sync_repository(database, repo.id).repo


class Response(NamedTuple):
    status: int
    text: str

    def parse_json(self) -> Any:
        return json.loads(self.text.removeprefix(")]}'"))


class Deployment:
    def __init__(
        self,
        data_directory: Path,
        log_path: Path,
        upstream: Upstream,
        database_url: str | None,
        *,
        worker: bool = False,
    ):
        self.data_directory, self.log_path, self.upstream, self.database_url = (
            data_directory,
            log_path,
            upstream,
            database_url,
        )
        self.has_worker = worker
        self.sources = {name: f"{scheme}{upstream.path}" for name, scheme in REPOSITORIES.items()}
        # When a process that sends notifications was killed, on the monotonic clock.
        self.sender_kill_times: list[float] = []
        self.port = 0
        self.tokens: dict[str, str] = {}
        self.server: psutil.Popen | None = None
        self.worker: psutil.Popen | None = None
        # Temporary files are on the same volume as the data, so a full disk affects both.
        (data_directory / "tmp").mkdir(parents=True)
        inherited_env = {name: value for name, value in os.environ.items() if not name.startswith("REVTRAIL_")}
        deployment_env = {
            "REVTRAIL_DATA": str(data_directory),
            "REVTRAIL_DATABASE_URL": database_url or "",
            "TMPDIR": str(data_directory / "tmp"),
        }
        self._env = inherited_env | deployment_env

    def run_command(self, *args: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run([REVTRAIL, *args], env=self._env, text=True, capture_output=True)

    def initialize_database(self) -> None:
        with closing(open_database(self.data_directory, self.database_url)) as database:
            for name, source in self.sources.items():
                index_repository(database, name, source)
            self._repo_ids = [repo.id for repo in load_repositories(database).values()]
            with database.open_transaction() as connection:
                for name in USERS:
                    user = add_user(connection, name, f"{name}@example.org", Role.MAINTAINER)
                    self.tokens[name] = create_token(connection, user)

    def add_repository(self, name: str, path: Path) -> Repository:
        self.sources[name] = str(path)
        with closing(Database(self.data_directory, self.database_url)) as database:
            return index_repository(database, name, str(path))

    def start_processes(self) -> None:
        """Start the server and the worker, unless they are running."""
        if self.has_worker and not _is_running(self.worker):
            self.worker = self._launch_process("worker", "--poll=3600")
        if not _is_running(self.server):
            # With a poll interval of one hour, only webhooks trigger syncs.
            options = ("--port=0", "--workers=2", "--poll=3600", "--no-sync" if self.has_worker else "--sync")
            self.server = self._launch_process("serve", *options)
            if not (match := re.search(r"http://[^/]+:(\d+)", self.server.stdout.readline())):
                raise ScenarioError(f"The server did not start: {self.log_path.read_text()[-1000:]}")
            self.port = int(match[1])

    def _launch_process(self, *args: str) -> psutil.Popen:
        with self.log_path.open("a") as log:
            return psutil.Popen(
                [REVTRAIL, *args], env=self._env, stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True
            )

    def stop_processes(self) -> None:
        for process in filter(_is_running, (self.server, self.worker)):
            process.terminate()
            process.communicate()

    def get_processes(self) -> dict[str, list[psutil.Process]]:
        """Return the processes by role: `master`, `web`, `sync` and `git`."""
        by_role: dict[str, list[psutil.Process]] = {"master": [], "web": [], "sync": [], "git": []}
        for root in filter(_is_running, (self.server, self.worker)):
            by_role["master" if root is self.server else "sync"].append(root)
            # psutil scans all of /proc, which takes longer than many git processes live.
            for pid in list_process_tree(root.pid)[1:]:
                with suppress(psutil.NoSuchProcess):
                    child = psutil.Process(pid)
                    if child.name().startswith("git"):
                        by_role["git"].append(child)
                    elif root is self.server and child.ppid() == root.pid and (arguments := child.cmdline()):
                        by_role["sync" if "sync" in arguments else "web"].append(child)
        return by_role

    def is_syncing(self) -> bool:
        with closing(Database(self.data_directory, self.database_url)) as database:
            return any(is_being_synced(database, repo_id) for repo_id in self._repo_ids)

    def open_connection(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)

    def get_response(self, path: str) -> Response:
        connection = self.open_connection()
        try:
            return send_request(connection, "GET", path)
        finally:
            connection.close()


def send_request(
    connection: http.client.HTTPConnection, method: str, path: str, body: str | None = None, **headers: str
) -> Response:
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    return Response(response.status, response.read().decode())


def _is_running(process: psutil.Popen | None) -> bool:
    return process is not None and process.poll() is None
