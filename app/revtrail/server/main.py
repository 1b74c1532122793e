"""Runs the application under gunicorn, with a separate sync process."""

import gc
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from typing import BinaryIO

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.workers.base import Worker
from gunicorn.workers.gthread import ThreadWorker

from revtrail.db.database import Database, enable_mmap
from revtrail.errors import InvalidInputError
from revtrail.git.command import kill_all_processes
from revtrail.git.launchers import preload_gitpython
from revtrail.http.context import SiteSettings
from revtrail.search.grammar import get_parser
from revtrail.server.access_log import create_logger_class
from revtrail.server.admission import AdmissionMiddleware
from revtrail.server.memory import limit_malloc_arenas, trim_heap_in_background
from revtrail.server.metrics_directory import create_metrics_directory
from revtrail.web.app import create_app, warm_caches_in_background

# Threads start on demand. `concurrency.py` reserves some of them for fast requests.
_THREAD_COUNT = 32
_GRACEFUL_TIMEOUT_SECONDS = 5
_CLEANUP_SECONDS = 3
_SYNC_RESTART_DELAY_SECONDS = 5
# Lower than the CLI's threshold, because a request's garbage references the text of its page.
_GC_THRESHOLD = 10_000


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    url: str
    is_loopback: bool

    def build_client_url(self, host_names: Collection[str]) -> str:
        """Return the URL for links from outside a request, without a trailing slash. It prefers one of `host_names`."""
        ip, port = self.socket.getsockname()[:2]
        if host_names and not self.is_loopback:
            return f"http://{min(host_names)}:{port}"
        return f"http://{socket.gethostname()}:{port}" if ip_address(ip).is_unspecified else self.url.rstrip("/")


def create_listener(host: str, port: int) -> Listener:
    """Bind `host` and `port` before startup, so that a port in use fails early and early requests are queued."""
    try:
        family, _, _, _, socket_address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        server_socket = socket.create_server(socket_address, family=family, backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InvalidInputError(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from None
    ip, port = server_socket.getsockname()[:2]
    return Listener(server_socket, f"http://{f'[{host}]' if ':' in host else host}:{port}/", ip_address(ip).is_loopback)


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, load: Callable[[], object], options: Mapping[str, object]) -> None:
        self.load = load
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)


class _InterruptibleWorker(ThreadWorker):  # type: ignore[misc]
    def handle_quit(self, sig: int, frame: object) -> None:
        """Exit on Ctrl-C without shutting down the thread pool, which deadlocks if the signal interrupted `submit`."""
        Worker.handle_quit(self, sig, frame)


class _ArbiterWithSync(Arbiter):  # type: ignore[misc]
    """Arbiter that also supervises a sync process, which keeps syncing from competing with requests for the GIL."""

    def __init__(self, application: BaseApplication, command: list[str], env: Mapping[str, str]) -> None:
        super().__init__(application)
        self._start_sync: Callable[[], subprocess.Popen[bytes]] = lambda: subprocess.Popen(
            command, env={**os.environ, **env}, stdin=subprocess.DEVNULL
        )
        self._sync: subprocess.Popen[bytes] | None = None
        self._sync_started = -float("inf")

    def manage_workers(self) -> None:
        super().manage_workers()
        has_ended = self._sync is None or self._sync.poll() is not None
        if has_ended and time.monotonic() - self._sync_started > _SYNC_RESTART_DELAY_SECONDS:
            self._sync, self._sync_started = self._start_sync(), time.monotonic()

    def stop(self, graceful: bool = True) -> None:
        if self._sync:
            self._sync.terminate()
        super().stop(graceful)
        if self._sync:
            self._sync.wait()


def _set_graceful_timeout(_arbiter: Arbiter, worker: Worker) -> None:
    """Shorten the worker's graceful timeout, so that it can clean up before the arbiter kills it."""
    worker.cfg.set("graceful_timeout", _GRACEFUL_TIMEOUT_SECONDS)


def _kill_git_and_exit(_arbiter: Arbiter, worker: Worker) -> None:
    # The arbiter also calls this hook, for a worker that has already died.
    if worker.pid == os.getpid() and worker.booted:
        kill_all_processes()
        os._exit(0)  # A normal exit would join the threads of requests that exceeded the graceful timeout.


def run_server(
    database: Database,
    listener: Listener,
    settings: SiteSettings,
    *,
    worker_count: int,
    poll_seconds: float | None,
    request_log: BinaryIO | None,
) -> None:
    metrics_directory = create_metrics_directory()
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(metrics_directory)
    app = create_app(database, settings)
    get_parser()
    preload_gitpython()
    database.close()  # Connections must not be shared across a fork.
    enable_mmap(database.engine, cache_kibibytes=500)
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    limit_malloc_arenas()

    def start_background_threads(_worker: Worker) -> None:
        warm_caches_in_background(app)
        trim_heap_in_background()

    options = {
        "bind": f"fd://{listener.socket.detach()}",
        "worker_class": _InterruptibleWorker,
        "workers": worker_count,
        "threads": _THREAD_COUNT,
        "graceful_timeout": _GRACEFUL_TIMEOUT_SECONDS + _CLEANUP_SECONDS,
        "post_fork": _set_graceful_timeout,
        "post_worker_init": start_background_threads,
        "worker_exit": _kill_git_and_exit,
        "on_exit": lambda _: shutil.rmtree(metrics_directory, ignore_errors=True),
        "logger_class": create_logger_class(request_log),
        "forwarder_headers": "",  # Otherwise a client could set the URL prefix with a SCRIPT_NAME header.
        "loglevel": "warning",
        "limit_request_line": 8190,
        "control_socket_disable": True,
    }
    command = [sys.executable, "-P", "-m", "revtrail", "sync", f"--every={poll_seconds}", f"--parent={os.getpid()}"]
    url = database.engine.url.render_as_string(hide_password=False)
    env = {"REVTRAIL_DATA": str(database.data_directory), "REVTRAIL_DATABASE_URL": url}
    application = _Application(lambda: AdmissionMiddleware(app), options)
    (_ArbiterWithSync(application, command, env) if poll_seconds else Arbiter(application)).run()
