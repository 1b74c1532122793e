"""Runs cgit, klaus and Gitea on loopback, on the unmodified repository."""

import getpass
import json
import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from harness import Server, wait_until_idle

_CGIT = "/usr/lib/cgit/cgit.cgi"


@contextmanager
def run_cgit(repository: Path) -> Iterator[Server]:
    """Run Debian's cgit behind lighttpd, with no cache and Revtrail's log page size. Pages are under `/cgit/repo/`."""
    with _allocate_directory_and_port() as (directory, port):
        (directory / "cgitrc").write_text(
            f"cache-size=0\nenable-blame=1\nmax-commit-count=100\nrepo.url=repo\nrepo.path={repository}\n"
        )
        (directory / "lighttpd.conf").write_text(f"""
            server.modules = ("mod_alias", "mod_setenv", "mod_cgi")
            server.bind = "127.0.0.1"
            server.port = {port}
            server.document-root = "{directory}"
            alias.url = ("/cgit" => "{_CGIT}")
            cgi.assign = (".cgi" => "")
            setenv.add-environment = ("CGIT_CONFIG" => "{directory}/cgitrc")
        """)
        with _run_server(["lighttpd", "-D", "-f", directory / "lighttpd.conf"], port) as server:
            yield server


@contextmanager
def run_klaus(repository: Path, program: Path) -> Iterator[Server]:
    """Run klaus under the gunicorn next to `program`, with one worker per core. Pages are under `/repo/`."""
    with _allocate_directory_and_port() as (directory, port):
        (directory / "repo").symlink_to(repository)
        command = [program.with_name("gunicorn"), f"--bind=127.0.0.1:{port}", f"--workers={os.cpu_count()}"]
        env = {"KLAUS_REPOS": str(directory / "repo"), "KLAUS_SITE_NAME": "klaus"}
        with _run_server([*command, "--timeout=300", "klaus.contrib.wsgi"], port, env) as server:
            yield server


@contextmanager
def run_gitea(repository: Path, program: Path) -> Iterator[Server]:
    """Run Gitea in offline mode, on SQLite. Pages are under `/owner/repo/`."""
    with _allocate_directory_and_port() as (directory, port):
        (directory / "app.ini").write_text(
            f"WORK_PATH = {directory}\nRUN_USER = {getpass.getuser()}\nI_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n"
            f"[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nOFFLINE_MODE = true\nDISABLE_SSH = true\n"
            f"[database]\nDB_TYPE = sqlite3\n[repository]\nROOT = {directory}/repositories\n"
            "[security]\nINSTALL_LOCK = true\n[log]\nLEVEL = Error\n[cron.update_checker]\nENABLED = false\n"
        )
        command, password = [program, "--config", directory / "app.ini"], secrets.token_hex(12)
        owner = ["--username=owner", f"--password={password}", "--email=owner@example.org", "--admin"]
        for step in (["migrate"], ["admin", "user", "create", *owner, "--must-change-password=false"]):
            subprocess.run([*command, *step], check=True, stdout=subprocess.DEVNULL)
        # Gitea writes hooks into a repository, so it gets a copy, with the same packs and commit-graph.
        copy = directory / "repositories/owner/repo.git"
        copy.parent.mkdir(parents=True)
        subprocess.run(["cp", "--archive", repository, copy], check=True)
        with _run_server([*command, "web"], port) as server:
            headers = {"Authorization": "Basic " + b64encode(f"owner:{password}".encode()).decode()}
            for method, path, body in (
                ("POST", "admin/unadopted/owner/repo", {}),
                ("PATCH", "repos/owner/repo", {"private": False}),
            ):
                request = Request(f"{server.url}/api/v1/{path}", json.dumps(body).encode(), headers, method=method)
                request.add_header("Content-Type", "application/json")
                build_opener(ProxyHandler({})).open(request).close()
            wait_until_idle(server.pid)
            yield server


@contextmanager
def _allocate_directory_and_port() -> Iterator[tuple[Path, int]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="revtrail-peer-") as directory:
        yield Path(directory), port


@contextmanager
def _run_server(command: list[str | Path], port: int, env: dict[str, str] | None = None) -> Iterator[Server]:
    redirects = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | (env or {}), **redirects) as process:
        try:
            while not _is_listening(port):
                if process.poll() is not None:
                    raise SystemExit(f"{command[0]} did not start")
                time.sleep(0.05)
            wait_until_idle(process.pid)
            yield Server(f"http://127.0.0.1:{port}", process.pid)
        finally:
            process.send_signal(signal.SIGTERM)


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
