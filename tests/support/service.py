"""Runs Revtrail's CLI and web application on one temporary database."""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from click.testing import CliRunner
from jinja2 import BytecodeCache
from sqlalchemy import create_engine, make_url

from revtrail.cli import main
from revtrail.db.database import SQLITE_FILE
from revtrail.db.migrate import open_database
from revtrail.git import pool
from revtrail.http.context import SiteSettings
from revtrail.web.app import create_app


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` and return its first truthy result. Fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def reserve_unreachable_url():
    """Yield a loopback URL whose port is reserved and refuses connections."""
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved_socket.getsockname()[1]}"


class _MemoryBytecodeCache(BytecodeCache):
    """Shares compiled templates among the applications of one test process."""

    def __init__(self):
        self._bytecode = {}

    def load_bytecode(self, bucket):
        if bucket.key in self._bytecode:
            bucket.bytecode_from_string(self._bytecode[bucket.key])

    def dump_bytecode(self, bucket):
        self._bytecode[bucket.key] = bucket.bytecode_to_string()


_TEMPLATE_CACHE = _MemoryBytecodeCache()


class Service:
    def __init__(self, data_directory, database_url=None):
        self.data_directory = Path(data_directory)
        self.env = {"REVTRAIL_DATA": str(data_directory), "REVTRAIL_DATABASE_URL": database_url or ""}
        self.database = open_database(self.data_directory, database_url)
        self.configure_app()

    def configure_app(self, **settings):
        self.app = create_app(self.database, SiteSettings(**settings))
        self.app.testing = True
        self.app.jinja_env.bytecode_cache = _TEMPLATE_CACHE
        self.client = self.app.test_client()

    def run_command(self, *args, exit_code=0, stdin=None, env=None):
        """Run a command in this process, and assert its `exit_code`."""
        result = CliRunner().invoke(
            main, [str(arg) for arg in args], input=stdin, env=self.env | (env or {}), catch_exceptions=False
        )
        assert result.exit_code == exit_code, result.output
        return result

    def add_repository(self, source, *options, name="demo"):
        return self.run_command("add", getattr(source, "path", source), "--name", name, *options)

    def create_user_token(self, name, role):
        """Add a user without a password, and return a new token for them."""
        self.run_command("user", "add", name, "--email", f"{name}@example.org", "--role", role, "--no-password")
        return self.run_command("token", "create", name).stdout.strip()

    def start_command(self, *args, **options):
        """Start a command in a subprocess."""
        command = [sys.executable, "-m", "revtrail", *map(str, args)]
        return subprocess.Popen(command, env=os.environ | self.env, text=True, **options)

    def get_response(self, url, status=200, **query):
        # The test client would replace the bytes of a path that are not UTF-8; a real server passes them on.
        environ = {"PATH_INFO": unquote(urlsplit(url).path.encode(), "latin-1")}
        response = self.client.get(url, query_string=query or None, environ_overrides=environ, buffered=True)
        assert response.status_code == status, response.text[:2000]
        return response

    def get_commit(self, revision, status=200, **query):
        return self.get_response(f"/api/v1/commits/{revision}", status, **query).json

    def search_commits(self, query, **params):
        """Return the shas of all commits that match `query`, following the API's pagination."""
        shas, cursor = [], {}
        while True:
            page = self.get_response("/api/v1/commits", q=query, **{"limit": 1000, **params, **cursor}).json
            shas += [item["sha"] for item in page["items"]]
            if page["next"] is None:
                return shas
            cursor = {"cursor": page["next"]}

    @contextmanager
    def run_server(self, *args, stderr=None):
        """Run `revtrail serve` on a free port, and yield its URL without a trailing slash."""
        options = ("--port=0", "--workers=1", *args)
        with self.start_command(
            "serve", *options, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True
        ) as server:
            try:
                url = re.search(r"http://[^/]+", server.stdout.readline())[0]
                urllib.request.urlopen(f"{url}/robots.txt", timeout=60).close()
                yield url
            finally:
                server.send_signal(signal.SIGINT)
                server.wait(30)

    def close(self):
        self.database.close()


@contextmanager
def create_temporary_database(server=None):
    """Yield the URL of a new PostgreSQL database on `server` or REVTRAIL_TEST_POSTGRES, or None for SQLite."""
    if not (server := server or os.environ.get("REVTRAIL_TEST_POSTGRES")):
        yield None
        return
    url, name = make_url(server), f"revtrail_test_{secrets.token_hex(6)}"
    engine = create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@cache
def create_empty_sqlite_file(base_directory):
    """Migrate one database for each test process; copying it is faster than migrating again."""
    directory = base_directory / "empty-database"
    open_database(directory).close()
    return directory / SQLITE_FILE


@contextmanager
def create_service(tmp_path_factory, server=None):
    data_directory = tmp_path_factory.mktemp("data")
    with create_temporary_database(server) as url:
        if not url:
            shutil.copy(create_empty_sqlite_file(tmp_path_factory.getbasetemp()), data_directory)
        with closing(Service(data_directory, url)) as service:
            yield service
    pool.close_idle_processes()
