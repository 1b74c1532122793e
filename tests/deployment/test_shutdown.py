import os
import re
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx2
import pytest

from revtrail.git import pool
from tests.support.processes import find_processes_using
from tests.support.service import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def slow_git(service, tmp_path):
    """Return a function that delays one git subcommand, and returns a file that gains a line at each start."""

    def patch_git_command(command, seconds):
        started, wrapper = tmp_path / "started", tmp_path / "bin/git"
        started.touch()
        wrapper.parent.mkdir()
        wait = f"echo >>{started}; sleep {seconds}"
        wrapper.write_text(
            f'#!/bin/sh\ncase " $* " in *" {command} "*) {wait};; esac\nexec {shutil.which("git")} "$@"\n'
        )
        wrapper.chmod(0o755)
        service.env["PATH"] = f"{wrapper.parent}:{os.environ['PATH']}"
        return started

    return patch_git_command


@contextmanager
def run_server(service, *args, **options):
    pool.close_idle_processes()  # Otherwise the git processes of `service.add` would be counted as the server's.
    with service.start_command("serve", "--port=0", "--workers=1", *args, stdout=subprocess.PIPE, **options) as server:
        try:
            yield server, re.search(r"http://[^/]+", server.stdout.readline())[0]
        finally:
            server.terminate()


def assert_stops_cleanly(service, server, signal_number):
    server.send_signal(signal_number)
    assert server.wait(20) == 0
    wait_until(lambda: not find_processes_using(service.data_directory), 3)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_kills_git_processes_of_pending_requests(service, source, slow_git, signal_number):
    source.create_commit(files={f"{number}.c": "int a;\n" for number in range(8)})
    service.add_repository(source)
    started = slow_git("blame", 60)
    with run_server(service) as (server, url), ThreadPoolExecutor(8) as threads:
        httpx2.get(f"{url}/demo/+/main/0.c", timeout=60).raise_for_status()
        for number in range(8):
            threads.submit(httpx2.get, f"{url}/demo/+blame/main/{number}.c?format=JSON", timeout=60)
        wait_until(lambda: len(started.read_text()) >= 4)
        assert_stops_cleanly(service, server, signal_number)


def test_shutdown_lets_running_request_finish(service, source, slow_git):
    source.create_commit(files={"a.c": "int a;\n"})
    service.add_repository(source)
    started = slow_git("blame", 1)
    with run_server(service) as (server, url), ThreadPoolExecutor(1) as threads:
        future = threads.submit(httpx2.get, f"{url}/demo/+blame/main/a.c?format=JSON", timeout=60)
        wait_until(started.read_text)
        assert_stops_cleanly(service, server, signal.SIGTERM)
        assert future.result().status_code == 200


def test_shutdown_kills_running_fetch(service, source, slow_git):
    source.create_commit()
    service.add_repository(f"file://{source.path}")
    source.create_commit()
    started = slow_git("fetch", 60)
    with run_server(service) as (server, _):
        wait_until(started.read_text)
        assert_stops_cleanly(service, server, signal.SIGTERM)


def test_malformed_request_is_logged_without_secret(service):
    with run_server(service, stderr=subprocess.PIPE) as (server, url):
        for request in (b"GET /?code=invented\r\n\r\n", b"GET / HTTP/1.1\r\nBearer rvt_invented\r\n\r\n"):
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as client:
                client.sendall(request)
                assert b" 400 " in client.recv(100)
        server.terminate()
        log = server.communicate()[1]
    assert log.count("Invalid request") == 2
    assert "invented" not in log
