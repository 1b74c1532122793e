"""An audit on outdated or partial evidence is `incomplete` in the API, the page, the exports and the command."""

import csv
import io
import subprocess
import time
from functools import partial

import lxml.html
import pytest

from revtrail.history.repositories import resolve_repository
from revtrail.reviews.importers import gerrit
from revtrail.reviews.importers import pipeline as importers_pipeline
from revtrail.reviews.notedb import reader
from revtrail.sync import pipeline
from tests.support.audit_factories import build_compliant_message, get_audit
from tests.support.doc_helpers import get_examples
from tests.support.gerrit_mirror import GerritChange
from tests.support.github_server import REPOSITORY, GitHubServer, build_error_response, run_with_github

pytestmark = pytest.mark.slow

EXIT_CODES = {"passed": 0, "failed": 1, "incomplete": 2}


class SimulatedKill(BaseException):
    """Like SIGKILL, it is not recorded as the sync's error."""


def assert_result(service, range_text, expected_result, expected_reason="", **query):
    query = {"range": range_text, **query}
    report = service.get_response("/api/v1/audit", **query).json
    assert report["result"] == expected_result, report["incomplete_reasons"]
    assert bool(report["incomplete_reasons"]) == bool(expected_reason)
    assert expected_reason in " ".join(report["incomplete_reasons"])
    assert service.get_response("/api/v1/audit", export="true", **query).json == report
    rows = csv.DictReader(io.StringIO(service.get_response("/api/v1/audit", format="csv", **query).text))
    assert {(row["result"], expected_reason in row["incomplete_reasons"]) for row in rows} == {(expected_result, True)}

    page = lxml.html.fromstring(service.get_response("/demo/+audit", **query).text)
    html_export = lxml.html.fromstring(service.get_response("/api/v1/audit", format="html", **query).text)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in query.items() if name != "range"]
    output = service.run_command("audit", range_text, *options, exit_code=EXIT_CODES[expected_result]).stdout
    for headline in (
        page.find_class("audit-result")[0].findtext(".//h2/span"),
        html_export.find_class("result")[0].text,
        output.splitlines()[-1],
    ):
        assert headline.startswith(f"{expected_result.capitalize()}:")
        assert expected_reason in headline
    if expected_result == "incomplete":
        assert not page.xpath("//section/h2/span[@class='status success']")


def kill_command(service, monkeypatch, module, function_name, *command):
    """Run `command` (default: `sync`), and abort it when it calls `function_name` of `module`."""

    def raise_kill(*_args, **_kwargs):
        raise SimulatedKill

    with monkeypatch.context() as patch:
        patch.setattr(module, function_name, raise_kill)
        with pytest.raises(SimulatedKill):
            service.run_command(*(command or ["sync"]))


@pytest.fixture
def shas(source):
    """Four commits without findings. The first is tagged v1 and the last v2."""
    shas = [source.create_commit(build_compliant_message(f"Commit {index}")) for index in range(4)]
    source.run_git("tag", "v1", shas[0])
    source.run_git("tag", "v2")
    source.run_git("branch", "stable", shas[0])
    source.run_git("update-ref", "refs/pull/1/head", shas[-1])
    return shas


@pytest.fixture
def offline_path(service, source, shas):
    """The new path of the moved source, which has an unsigned commit that was never fetched."""
    service.add_repository(source.path.as_uri())
    source.create_commit("Unsigned\n")
    path = source.path.rename(source.path.with_name("offline"))
    service.run_command("sync", exit_code=1)
    return path


@pytest.fixture
def github():
    with GitHubServer() as server:
        yield server


@pytest.fixture
def sync_github(service, source, shas, github):
    service.add_repository(source, "--github", REPOSITORY)
    github.open_pull(2)
    return partial(run_with_github, service, github)


def test_failed_sync_makes_branch_audit_incomplete(service, offline_path):
    for range_text in ("v1..main", "main", "HEAD", "v1..HEAD", "main~3", "v1..refs/heads/main^", "stable..v2"):
        assert_result(service, range_text, "incomplete", "The last sync failed")
    assert_result(service, "v1..refs/pull/1/head", "incomplete", "refs/pull/1/head may be outdated")
    assert_result(service, "v2", "incomplete", "stable may be outdated", dco_since="stable")


def test_failed_sync_makes_default_range_incomplete(service, offline_path):
    assert service.get_response("/api/v1/audit").json["result"] == "incomplete"


def test_failed_sync_does_not_affect_tags_and_shas(service, shas, offline_path):
    for range_text in ("v1..v2", "v2~1", f"{shas[0][:10]}..{shas[-1]}"):
        assert_result(service, range_text, "passed")


def test_allow_empty_does_not_override_failed_sync(service, offline_path):
    assert get_audit(service, "v2..main")["result"] == "incomplete"
    service.run_command("audit", "v2..main", "--allow-empty", exit_code=2)


def test_successful_sync_after_failure_reveals_unsigned_commit(service, source, offline_path):
    offline_path.rename(source.path)
    service.run_command("sync")
    assert_result(service, "v1..main", "failed")


def test_killed_first_sync_makes_every_audit_incomplete(service, source, shas, monkeypatch):
    kill_command(service, monkeypatch, pipeline, "sync_github_pulls", "add", source.path, "--name=demo")
    assert_result(service, "v1..v2", "incomplete", "The first sync has not finished")
    service.run_command("sync")
    assert_result(service, "v1..v2", "passed")


def test_audit_before_first_index_names_the_cause(service, source, shas, monkeypatch):
    kill_command(service, monkeypatch, pipeline, "update_index", "add", source.path, "--name=demo")
    assert "first sync" in get_audit(service, "main", 404)["detail"]
    assert "first sync" in service.run_command("audit", "main", exit_code=2).stderr


def test_killed_sync_makes_branch_audit_incomplete(service, source, shas, monkeypatch):
    service.add_repository(source)
    source.create_commit("Unsigned\n")
    monkeypatch.setattr("revtrail.sync.progress._RECORD_INTERVAL_SECONDS", 0)
    kill_command(service, monkeypatch, pipeline, "update_index")
    assert_result(service, "v1..main", "incomplete", "The last sync was interrupted")
    assert_result(service, "v1..v2", "passed")
    # The same state with the lock held is a running sync, which must not make the audit incomplete.
    with pipeline.acquire_sync_lock(service.database, resolve_repository(service.database, None).id):
        assert_result(service, "v1..main", "passed")


def test_unapplied_policy_makes_dco_audit_incomplete(service, source, shas, monkeypatch):
    service.add_repository(source)
    kill_command(service, monkeypatch, pipeline, "update_index", "repo", "set", "--dco-merges=check")
    assert_result(service, "v1..v2", "incomplete", "current policy")
    assert_result(service, "v1..v2", "passed", require="review")


def test_rate_limited_github_import_makes_review_audit_incomplete(service, github, sync_github, monkeypatch):
    reset_time = int(time.time()) + 900
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset_time)}
    github.response_hook = lambda request, response: (
        build_error_response(403, "API rate limit exceeded", headers) if "/pulls/2/" in request.path else response
    )
    sync_github()
    assert_result(service, "v1..v2", "incomplete", "pull requests from GitHub")
    assert_result(service, "v1..main", "passed", require="dco,tests")

    github.response_hook = lambda request, response: response
    monkeypatch.setattr(time, "time", lambda: reset_time + 60)
    sync_github()
    assert_result(service, "v1..v2", "passed")


def test_failed_github_import_stays_unfinished_after_sync_without_token(service, github, sync_github):
    sync_github()
    github.response_hook = lambda request, response: build_error_response(401, "Bad credentials")
    sync_github(exit_code=1)
    service.run_command("sync")
    assert_result(service, "v1..v2", "incomplete", "pull requests from GitHub")
    service.run_command("repo", "set", "--github=")
    assert_result(service, "v1..v2", "passed")


def test_running_github_import_makes_review_audit_incomplete(service, github, sync_github):
    results = []

    def record_result(request, response):
        if "/pulls/2/reviews" in request.path:
            results.append(get_audit(service, "v1..v2")["result"])
        return response

    github.response_hook = record_result
    sync_github()
    assert results == ["incomplete"]
    assert_result(service, "v1..v2", "passed")


@pytest.mark.parametrize(
    ("module", "function_name", "expected_reason"),
    [
        (reader, "read_changes", "Gerrit changes"),
        (gerrit, "_store_changes", "Gerrit changes"),
        (pipeline, "update_index", "approvals"),
    ],
)
def test_killed_gerrit_import_makes_review_audit_incomplete(
    service, source, shas, monkeypatch, module, function_name, expected_reason
):
    service.add_repository(source)
    GerritChange(source, 7).add_vote("Code-Review=+2")
    kill_command(service, monkeypatch, module, function_name)
    assert_result(service, "v1..v2", "incomplete", expected_reason)
    service.run_command("sync")
    assert_result(service, "v1..v2", "passed")


def test_killed_reindex_does_not_report_lost_approval_as_failure(service, source, shas, monkeypatch):
    change = GerritChange(source, 7)
    change.add_vote("Code-Review=+2")
    change.merge_change()
    source.run_git("tag", "v3")
    service.add_repository(source)
    assert_result(service, "v2..v3", "passed", require="review")
    kill_command(service, monkeypatch, importers_pipeline, "import_pull_refs", "repo", "reindex")
    assert_result(service, "v2..v3", "incomplete", "approvals", require="review")


def test_documented_gate_succeeds_only_on_passed(service, source, shas):
    [gate] = [example for example in get_examples("docs/api.md", "sh") if "/api/v1/audit" in example]
    source.create_commit("Unsigned, and waived\n")
    source.run_git("tag", "v3")
    source.create_commit("Unsigned\n")
    source.run_git("tag", "v4")
    service.add_repository(source)
    service.run_command("waiver", "add", "v3", "--reason", "Certified by mail")
    source.path.rename(source.path.with_name("offline"))
    service.run_command("sync", exit_code=1)
    exit_codes = {}
    with service.run_server() as url:
        for range_text in ("v1..v2", "v2..v3", "v3..v4", "v2..v2", "v1..main~2", "v1..unknown"):
            script = gate.replace("http://127.0.0.1:8000", url).replace("v24.06..main", range_text)
            process = subprocess.run(["sh", "-c", script], capture_output=True, check=False)
            report = service.client.get("/api/v1/audit", query_string={"range": range_text, "require": "dco"}).json
            exit_codes[report.get("result", "error")] = process.returncode
    assert exit_codes == {"passed": 0, "waived": 1, "failed": 1, "empty": 1, "incomplete": 1, "error": 1}
