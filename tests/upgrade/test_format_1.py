"""A data directory and a backup in format 1 open with every record. Only HTTP and the CLI read the data."""

import base64
import json
import secrets
import sqlite3
from contextlib import closing

import lxml.html
import psycopg
import pytest
from sqlalchemy import make_url

from benchmarks.receivers import run_mail_server, run_webhook_receiver
from tests.support.account_helpers import SessionClient
from tests.support.format_1 import EXPECTED, FIXTURE_DIRECTORY, attach_source, import_history
from tests.support.notification_helpers import add_subscription
from tests.support.repositories import build_signed_message
from tests.support.service import Service

pytestmark = pytest.mark.slow

SHAS, SECRETS = EXPECTED["shas"], EXPECTED["secrets"]


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """An empty PostgreSQL database, or None for SQLite."""
    if request.param == "sqlite":
        yield None
        return
    server_url, name = make_url(request.getfixturevalue("postgres")), f"revtrail_test_{secrets.token_hex(6)}"
    server_url = server_url.set(drivername="postgresql")
    with psycopg.connect(server_url.render_as_string(hide_password=False), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield server_url.set(database=name).render_as_string(hide_password=False)
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["data_directory", "backup"])
def service(request, database_url, tmp_path):
    """The current Revtrail on data in format 1. The repository's source is unreachable."""
    data_directory = tmp_path / "data"
    if request.param == "data_directory":
        import_history(data_directory / "repositories" / EXPECTED["store"])
        if database_url:
            with psycopg.connect(database_url) as connection:
                connection.execute((FIXTURE_DIRECTORY / "postgresql.sql").read_text())
        else:
            with closing(sqlite3.connect(data_directory / "revtrail.db")) as connection:
                connection.executescript("PRAGMA journal_mode=WAL;" + (FIXTURE_DIRECTORY / "sqlite.sql").read_text())
    with closing(Service(data_directory, database_url)) as service:
        if request.param == "backup":
            service.run_command("restore", FIXTURE_DIRECTORY / "backup.zip")
        yield service


def select_expected_keys(actual, expected):
    """`actual` without the keys that `expected` lacks, as later versions may add fields."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_expected_keys(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_expected_keys, actual, expected, strict=True))
    return actual


def build_headers(token_name):
    return {"Authorization": f"Bearer {SECRETS[token_name]}"}


def sign_in_admin(service):
    session = SessionClient(service)
    session.sign_in("noor", SECRETS["password"])
    return session


def assert_records_unchanged(service):
    session = sign_in_admin(service)
    responses = {}
    for path in EXPECTED["responses"]:
        response = session.client.get(path, headers=build_headers("token"), buffered=True)
        assert response.status_code == 200, path
        responses[path] = json.loads(response.text.removeprefix(")]}'"))
    assert select_expected_keys(responses, EXPECTED["responses"]) == EXPECTED["responses"]
    pinned_file = session.get(f"/demo/+/{SHAS['rewritten']}/README.md", format="TEXT")
    assert base64.b64decode(pinned_file.text) == b"Pinned text\n"
    assert "A summary draft" in session.get("/c/demo/+/7").text

    users = service.run_command("user", "list").stdout.splitlines()
    for words in (("noor@example.org", "admin"), ("hal@example.org", "member", "disabled"), ("ci@example.org", "bot")):
        assert any(all(word in line for word in words) for line in users), users
    assert "laptop" in service.run_command("token", "list").stdout
    assert "Certified by mail" in service.run_command("waiver", "list", env={"COLUMNS": "300"}).stdout
    assert "public-1" in service.run_command("snapshot", "list").stdout
    assert service.run_command("repo", "webhook").stdout.strip() == SECRETS["webhook_secret"]
    SessionClient(service).sign_in("hal", SECRETS["password"], status=403)
    assert service.client.post("/api/v1/sync", headers=build_headers("revoked_token")).status_code == 401


def test_format_1_records_are_unchanged_after_open_sync_and_reindex(service, tmp_path):
    assert_records_unchanged(service)
    attach_source(service, tmp_path / "source.git")
    assert_records_unchanged(service)
    service.run_command("repo", "reindex")
    assert_records_unchanged(service)
    assert "Passed with waivers on 1 of 2" in service.run_command("audit", "v1..main", "--require=dco,review").stdout


def test_format_1_accepts_new_commits_and_writes(service, source, tmp_path):
    attach_source(service, tmp_path / "source.git")
    source.run_git("pull", "--quiet", tmp_path / "source.git", "main")
    new_sha = source.create_commit(build_signed_message("After the upgrade"))
    source.run_git("push", "--quiet", tmp_path / "source.git", "main")
    service.run_command("sync")
    assert service.get_commit("main")["sha"] == new_sha

    report = '<testsuite><testcase classname="suite" name="adds"/></testsuite>'
    url = f"/api/v1/runs?commit={new_sha}&config=python"
    response = service.client.post(url, data=report, headers=build_headers("bot_token"), buffered=True)
    assert (response.status_code, response.json["id"]) == (201, 5)
    body = {"target": new_sha, "reason": "New"}
    response = service.client.post("/api/v1/waivers", json=body, headers=build_headers("token"), buffered=True)
    assert (response.status_code, response.json["id"]) == (201, 4)
    service.run_command("user", "add", "zoe", "--email=zoe@example.org", "--no-password")


def test_format_1_first_sync_announces_nothing_and_next_announces_new_events(service, source, tmp_path):
    with run_webhook_receiver() as webhook, run_mail_server() as mail_server:
        service.run_command("mail", "set", mail_server.url)
        for event in ("commit", "tests-failed", "tests-fixed", "release"):
            add_subscription(service, event, webhook.url)
        attach_source(service, tmp_path / "source.git")
        service.run_command("sync")
        assert "v1" in service.get_response("/demo/+releases").text
        assert (webhook.titles, mail_server.deliveries) == ([], [])
        source.run_git("pull", "--quiet", tmp_path / "source.git", "main")
        source.create_commit(build_signed_message("After the upgrade"))
        source.run_git("tag", "v2")
        source.run_git("push", "--quiet", tmp_path / "source.git", "main", "v2")
        service.run_command("sync")
        assert webhook.titles == ["[demo] 1 new commit on main", "[demo] New release v2"]


def test_format_1_drafts_can_be_published(service, tmp_path):
    attach_source(service, tmp_path / "source.git")
    session = sign_in_admin(service)
    [form] = lxml.html.fromstring(session.get("/c/demo/+/7").text).xpath("//form[contains(@action, '/publish')]")
    assert session.client.post(form.action, data=dict(form.form_values()), buffered=True).status_code == 303
    comments = json.loads(service.get_response("/changes/7/comments").text.removeprefix(")]}'"))
    [line_comment] = [comment for comment in comments["a.txt"] if comment["message"] == "A line draft"]
    assert (line_comment["line"], line_comment["unresolved"], line_comment["author"]["username"]) == (1, True, "noor")
    assert "A summary draft" in service.get_response("/c/demo/+/7").text
