"""Shared benchmark helpers: a temporary Revtrail installation, and timing of requests and commands."""

import http.client
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import urlopen

REVTRAIL = str(Path(sys.executable).with_name("revtrail"))


class ResourceUsage(NamedTuple):
    seconds: float
    # Peak resident set size of the largest process, among the command and its children.
    peak_megabytes: float


class Server(NamedTuple):
    url: str
    pid: int


def measure_process(*command: str | Path, env: dict[str, str] | None = None) -> ResourceUsage:
    """Run `command` as a subprocess, discard its output, and return its time and memory usage."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{command} failed:\n{errors.read().decode()}")
    return ResourceUsage(seconds, usage.ru_maxrss / 1024)


def run_git(repository: Path, *args: str) -> list[str]:
    return subprocess.check_output(["git", "-C", repository, *args], text=True, errors="replace").splitlines()


@dataclass
class Installation:
    """Revtrail with default settings and a temporary data directory."""

    data_directory: Path
    server_pid: int = 0

    @property
    def env(self) -> dict[str, str]:
        return {**os.environ, "REVTRAIL_DATA": str(self.data_directory)}

    def measure_command(self, *args: str | Path) -> ResourceUsage:
        return measure_process(REVTRAIL, *args, env=self.env)

    def run_command(self, *args: str | Path) -> str:
        return subprocess.check_output([REVTRAIL, *args], env=self.env, text=True).strip()

    @contextmanager
    def run_server(self, *options: str, wait_for_idle: bool = True) -> Iterator[str]:
        """Start a server and yield its URL, without a trailing slash."""
        command = [REVTRAIL, "serve", "--port=0", *options]
        with subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True) as server:
            try:
                self.server_pid = server.pid
                url = re.search(r"http://[^/]+", server.stdout.readline())[0]
                if wait_for_idle:
                    wait_until_idle(server.pid)
                yield url
            finally:
                server.send_signal(signal.SIGINT)


@contextmanager
def create_installation() -> Iterator[Installation]:
    with tempfile.TemporaryDirectory(prefix="revtrail-benchmark-") as directory:
        yield Installation(Path(directory))


def list_process_tree(pid: int) -> list[int]:
    children = []
    for children_file in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            children += map(int, children_file.read_text().split())
        except OSError:  # The process has exited.
            continue
    return [pid, *(descendant for child in children for descendant in list_process_tree(child))]


def read_memory_megabytes(pid: int, field: str) -> float:
    """Return `field` of the smaps_rollup of process `pid`, or 0 if the process has exited."""
    with suppress(OSError):
        return (
            sum(map(int, re.findall(rf"^{field}: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M))) / 1024
        )
    return 0


def get_memory_megabytes(pid: int) -> float:
    """Return the proportional set size of process `pid` and its descendants, which counts shared pages once."""
    return sum(read_memory_megabytes(process_id, "Pss") for process_id in list_process_tree(pid))


def wait_until_idle(pid: int) -> None:
    """Wait until process `pid` and its descendants are idle, so that the first sync does not skew measurements."""

    def get_cpu_ticks() -> int:
        total = 0
        for process_id in list_process_tree(pid):
            try:
                total += sum(map(int, Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[11:15]))
            except OSError:
                continue
        return total

    previous_ticks = -100
    while abs((current_ticks := get_cpu_ticks()) - previous_ticks) > 2:
        previous_ticks = current_ticks
        time.sleep(0.5)


@dataclass
class Timings:
    milliseconds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.milliseconds)

    @property
    def p95(self) -> float:
        return sorted(self.milliseconds)[int(len(self.milliseconds) * 0.95)]

    def __str__(self) -> str:
        return f"median {self.median:6.2f} ms, 95th percentile {self.p95:6.2f} ms"


def measure_requests(url: str, pages: Iterable[tuple[str, str]], pause_seconds: float = 0) -> Timings:
    """Request each (path, expected text) of `pages` once, on one connection, and check the response."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    milliseconds = []
    for path, expected in pages:
        time.sleep(pause_seconds)
        started = time.perf_counter()
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read()
        milliseconds.append((time.perf_counter() - started) * 1000)
        if response.status != 200 or expected.encode() not in body:
            raise SystemExit(f"{url}{path} returned {response.status}, without {expected!r}")
    connection.close()
    return Timings(milliseconds)


def get_json(url: str) -> Any:
    with urlopen(url) as response:
        return json.load(response)


def measure_indexing(repository: Path, options: Sequence[str], run_count: int) -> tuple[float, ResourceUsage]:
    """Return the median seconds of `git log` over the data that is indexed, and the usage of `revtrail add`."""
    log_seconds, add_usages = [], []
    for _ in range(run_count):
        log_seconds.append(
            measure_process("git", "-C", repository, "log", "--all", "--name-status", "--no-renames").seconds
        )
        with create_installation() as revtrail:
            add_usages.append(revtrail.measure_command("add", repository, *options))
    add_usage = ResourceUsage(
        statistics.median(usage.seconds for usage in add_usages), max(usage.peak_megabytes for usage in add_usages)
    )
    return statistics.median(log_seconds), add_usage
