import http.client
import json
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from revtrail.history.locks import acquire_sync_lock
from revtrail.history.repositories import load_repositories
from revtrail.sync.services import SettingsUpdate, register_repository
from tests.support.processes import find_processes_using
from tests.support.service import wait_until


def fetch_response(url, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    status_and_body = response.status, response.read().decode()
    connection.close()
    return status_and_body


@pytest.mark.slow
def test_serve_responds_during_first_sync_and_keeps_syncing(service, source):
    first = source.create_commit()
    repo, _ = register_repository(service.database, str(source.path), "ml/demo", SettingsUpdate())
    lock = acquire_sync_lock(service.database, repo.id)
    lock.__enter__()
    with service.run_server(source.path, "--poll=0.1") as url:
        assert "Reading the history" in fetch_response(url, "/ml/demo/")[1]
        assert fetch_response(url, f"/ml/demo/+/{first}")[0] == 503
        assert json.loads(fetch_response(url, "/api/v1/repos")[1])["items"][0]["sync"]["state"] == "waiting"
        lock.__exit__(None, None, None)
        wait_until(lambda: fetch_response(url, f"/ml/demo/+/{first}")[0] == 200)
        second = source.create_commit()
        wait_until(lambda: fetch_response(url, f"/ml/demo/+/{second}")[0] == 200)
        assert list(load_repositories(service.database)) == ["ml/demo"]
        assert find_processes_using(service.data_directory) or not Path("/proc").exists()
    wait_until(lambda: not find_processes_using(service.data_directory), 10)


def test_serve_on_loopback_accepts_only_allowed_hosts(service):
    with service.run_server("--allow-host=review.example.org") as url:
        for host in ("localhost:1", "127.0.0.1", "[::1]:8000", "Review.Example.org"):
            assert fetch_response(url, "/", Host=host)[0] == 200
        for host in ("evil.example.org", "localhost.evil.example.org:80"):
            assert fetch_response(url, "/", Host=host)[0] == fetch_response(url, "/api/v1/repos", Host=host)[0] == 400


def test_serve_reports_port_in_use(service):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = service.start_command("serve", f"--port={listener.getsockname()[1]}", stderr=subprocess.PIPE)
        assert "Address already in use" in server.communicate()[1]
    assert server.returncode == 2


def test_sample_has_every_verdict(sample_url):
    commits = json.loads(fetch_response(sample_url, "/api/v1/commits")[1])["items"]
    assert {commit["dco"]["verdict"] for commit in commits} == {"pass", "warn", "fail", "exempt"}


@pytest.mark.slow
def test_serve_script_without_source_says_how_to_serve_own_repositories(service, source):
    source.create_commit()
    service.add_repository(source)
    with service.start_command("serve", "--or-sample", "--port=0", "--workers=1", stdout=subprocess.PIPE) as server:
        first_line = server.stdout.readline()
        fetch_response(first_line.split()[-1], "/robots.txt")
        server.terminate()
        assert "To serve your own repositories instead" in server.stdout.read()


def test_sample_is_labelled_invented(sample_url):
    assert "invented" in fetch_response(sample_url, "/-/search")[1]
