"""Option injection, path traversal, timeouts and concurrency limits of the Gitiles pages."""

import http.client
import os
import random
import select
import shutil
import socket
import time
import urllib.request
from contextlib import ExitStack, closing, suppress
from urllib.parse import quote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from revtrail.browse import archives, commits, grep
from revtrail.browse.log import queries
from revtrail.concurrency import DOWNLOAD_LIMITER, SLOW_REQUEST_LIMITER
from revtrail.errors import UnavailableError
from revtrail.git import blame, objects
from tests.support.gitiles_helpers import get_bytes, get_html, get_json, get_log_shas, get_text
from tests.support.repositories import Repository
from tests.support.service import create_service, wait_until

pytestmark = pytest.mark.slow

COMMANDS = ["", "show", "log", "diff", "blame", "doc", "raw", "find", "grep", "archive", "patch", "refs", "hunks"]
REVISIONS = ["main", "v1.0", "root^!", "merge^!", "root..main", "side...rename", "main~2", "-h", "main..", "\udcff"]
SEGMENTS = ["", ".", "..", ".git", "src", "core.c", "link", "escape", "module", "empty", "*", ":/", "-p", "\udcff.tgz"]
NAMES = ["n", "s", "q", "grep", "regex", "after", "author", "follow", "recursive", "long", "file", "page", "from"]
VALUES = ["", "0", "1", "-1", "9" * 30, "--all", "(", "\\", "²", "\udcff", "0001-01-01T00:00+23:59"]


@settings(max_examples=500)
@given(
    st.sampled_from(COMMANDS),
    st.sampled_from(REVISIONS),
    st.lists(st.sampled_from(SEGMENTS), max_size=3),
    st.dictionaries(st.sampled_from(NAMES), st.sampled_from(VALUES), max_size=3),
    st.sampled_from(["", "JSON", "TEXT", "ATOM"]),
)
def test_generated_urls_never_cause_server_error(site, command, revision, segments, parameters, response_format):
    path = "/".join([f"/ml/demo/+{command}", revision, *segments]).encode(errors="surrogateescape")
    query = "&".join(f"{name}={quote(value, errors='surrogateescape')}" for name, value in parameters.items())
    environ = {"PATH_INFO": path.decode("latin-1"), "QUERY_STRING": f"{query}&format={response_format}"}
    assert site.client.get(environ_overrides=environ, buffered=True).status_code in (200, 302, 400, 404)


def test_url_values_are_not_passed_as_git_options(service, source, tmp_path):
    output_file = tmp_path / "written"
    option = f"--output={output_file}"
    source.create_commit(files={option: "text\n"})
    source.run_git("switch", "--quiet", "--create", "side")
    source.create_commit()
    source.run_git("switch", "--quiet", "main")
    source.merge_branch("side")
    source.run_git("update-ref", f"refs/heads/{option}", "HEAD")
    service.add_repository(source)
    for revision, path in ((option, option), ("main", option)):
        for command in ("+", "+blame", "+raw", "+diff"):
            assert "text" in service.get_response(f"/demo/{command}/{revision}/{path}").text
        assert get_log_shas(service, f"/demo/+log/{revision}/{path}?follow=0") == [source.get_sha("main^")]
        assert b"+text" in get_bytes(service, f"/demo/+diff/{revision}/{path}")
        for url in (f"+archive/{revision}.tgz", f"+patch/{revision}", f"+log/{revision}?grep={option}"):
            service.get_response(f"/demo/{url}")
    for pattern in (f"--open-files-in-pager=touch {output_file}", "--no-index", "-f/dev/zero"):
        assert '"matches": []' in service.get_response("/demo/+grep/main", s=pattern, format="JSON").text
    assert not output_file.exists()


@pytest.mark.parametrize("path", ["../source/README.md", "src/../README.md", "/etc/passwd", "escape/x", ".git/HEAD"])
def test_path_traversal_is_rejected(site, path):
    for command in ("+", "+raw", "+blame", "+doc", "+find", "+grep", "+diff"):
        site.get_response(f"/ml/demo/{command}/main/{path}", 404)
    site.get_response(f"/ml/demo/+archive/main/{path}.tgz", 400)
    assert get_log_shas(site, f"/ml/demo/+log/main/{path}") == []
    assert get_bytes(site, f"/ml/demo/+diff/main/{path}") == b""


def test_catastrophic_backtracking_pattern_terminates(service, source):
    source.create_commit("a" * 5000 + "!\n", {"file": "a" * 5000 + "!\n"})
    service.add_repository(source)
    assert get_log_shas(service, "/demo/+log?grep=^(a%2B)%2B$") == []
    assert "cannot be searched for" in get_text(get_html(service, "/demo/+grep/main?regex&s=^(a%2B)%2B$", 400))


def test_tree_over_file_limit_is_rejected(service, source, monkeypatch):
    monkeypatch.setattr(objects, "MAX_TREE_ENTRIES", 3)
    source.create_commit(files={f"inner/{name}": "" for name in "abc"} | {"outer": ""})
    service.add_repository(source)
    for url_template in ("+/main{}/?format=JSON&recursive", "+find/main{}", "+archive/main{}.tgz"):
        service.get_response(f"/demo/{url_template.format('/inner')}")
        assert "more than 3 files" in get_text(get_html(service, f"/demo/{url_template.format('')}", 413))


def test_log_over_file_limit_suggests_valid_page_size(site, monkeypatch):
    monkeypatch.setattr(commits, "MAX_CHANGED_FILES", 2)
    assert "n=1 or fewer" in site.get_response("/ml/demo/+log/merge?format=JSON&name-status=1", 413).text
    site.get_response("/ml/demo/+log/merge?format=JSON&name-status=1&n=1")


def test_log_filter_stops_at_timeout(site, monkeypatch):
    monkeypatch.setattr(queries, "FILTER_TIMEOUT_SECONDS", -1)
    assert "Narrow the log" in get_text(get_html(site, "/ml/demo/+log?author=nobody", 503))


def test_archive_timeout_aborts_stream(service, source, monkeypatch):
    source.create_commit(files={"large": bytes(4 * 1024 * 1024)})
    service.add_repository(source)
    monkeypatch.setattr(archives, "DOWNLOAD_TIMEOUT_SECONDS", 1)
    with closing(service.client.get("/demo/+archive/main.tar")) as response:
        chunks = filter(None, response.response)
        next(chunks)
        time.sleep(1.5)
        with pytest.raises(UnavailableError):
            list(chunks)


class HangingGit:
    """A `git` wrapper for PATH that hangs on `blame` and on a grep for "forever"."""

    def __init__(self, directory):
        self.pid_directory = directory / "started"
        self.pid_directory.mkdir()
        script = directory / "git"
        script.write_text(
            f'#!/bin/sh\ncase "$*" in blame*|grep*forever*) : > {self.pid_directory}/$$; exec sleep 600; esac\n'
            f'exec {shutil.which("git")} "$@"\n'
        )
        script.chmod(0o755)
        self.search_path = f"{directory}{os.pathsep}{os.environ['PATH']}"

    def count_processes(self):
        count = 0
        for file in self.pid_directory.iterdir():
            with suppress(ProcessLookupError):
                os.kill(int(file.name), 0)
                count += 1
        return count


@pytest.fixture(scope="module")
def hanging_git(tmp_path_factory):
    return HangingGit(tmp_path_factory.mktemp("stalling"))


def test_blame_and_grep_stop_at_timeout(service, source, hanging_git, monkeypatch):
    source.create_commit(files={"file": "text\n"})
    service.add_repository(source)
    monkeypatch.setenv("PATH", hanging_git.search_path)
    monkeypatch.setattr(blame, "BLAME_TIMEOUT_SECONDS", 0.2)
    assert "was stopped after" in get_text(get_html(service, "/demo/+blame/main/file", 503))
    monkeypatch.setattr(grep, "GREP_TIMEOUT_SECONDS", 0.2)
    assert get_json(service, "/demo/+grep/main?s=forever")["incomplete"] == "too slow"
    assert hanging_git.count_processes() == 0


class Server:
    def __init__(self, url, log):
        self.url, self.log = url, log

    def send_request(self, path):
        """Send a request without reading the response, on a socket with a small receive buffer."""
        client = socket.socket()
        client.settimeout(60)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", urlsplit(self.url).port))
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return client

    def get_status(self, path):
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=10)) as connection:
            connection.request("HEAD", path)
            return connection.getresponse().status


@pytest.fixture(scope="module")
def server(hanging_git, tmp_path_factory):
    """One real server process, on a repository with a file larger than a connection's buffers."""
    source = Repository(tmp_path_factory.mktemp("large") / "source")
    source.create_commit(files={"large": random.Random(0).randbytes(12 * 1024 * 1024), "file": "text\n"})
    log = source.path.with_name("log")
    with create_service(tmp_path_factory) as service, log.open("w") as errors:
        service.add_repository(source)
        service.env["PATH"] = hanging_git.search_path
        with service.run_server(stderr=errors) as url:
            yield Server(url, log)


def has_response(client):
    return bool(select.select([client], [], [], 0)[0])


def test_slow_requests_do_not_block_other_pages_and_stop_on_disconnect(server, hanging_git):
    extra = 12
    with ExitStack() as stack:
        downloads = [
            stack.enter_context(server.send_request("/demo/+raw/main/large"))
            for _ in range(DOWNLOAD_LIMITER.max_admitted)
        ]
        blames = [
            stack.enter_context(server.send_request("/demo/+blame/main/file"))
            for _ in range(SLOW_REQUEST_LIMITER.max_admitted + extra)
        ]
        wait_until(lambda: hanging_git.count_processes() == SLOW_REQUEST_LIMITER.max_running)
        wait_until(lambda: sum(map(has_response, downloads)) >= DOWNLOAD_LIMITER.max_running)
        wait_until(lambda: sum(map(has_response, blames)) >= extra)
        for client in filter(has_response, blames):
            head = client.recv(4096)
            assert head.startswith(b"HTTP/1.1 503")
            assert b"Retry-After" in head
        for path in ("/", "/demo/+/main", "/demo/+log", "/demo/+/main/file", "/demo/+raw/main/file"):
            assert server.get_status(path) == 200
    wait_until(lambda: hanging_git.count_processes() == 0, timeout_seconds=10)
    wait_until(lambda: server.get_status("/demo/+grep/main?s=text") == 200)
    assert "Traceback" not in server.log.read_text()


@pytest.mark.parametrize("path", ["+archive/main.tar.gz", "+raw/main/large", "+/main/large?format=TEXT"])
def test_download_releases_slot_on_disconnect(server, path):
    for _ in range(DOWNLOAD_LIMITER.max_admitted + 1):
        with server.send_request(f"/demo/{path}") as client:
            assert client.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
    with urllib.request.urlopen(f"{server.url}/demo/{path}", timeout=60) as response:
        assert len(response.read()) >= 12 * 1024 * 1024
    assert "Traceback" not in server.log.read_text()
