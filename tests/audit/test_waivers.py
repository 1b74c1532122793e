"""Waivers in the API, the page and the command."""

import lxml.html
import pytest

from revtrail.audit.waivers import MAX_REASON_LENGTH
from tests.support.account_helpers import SessionClient, add_user, sign_in, sign_in_browser
from tests.support.audit_factories import (
    assert_audit_matches_searches,
    create_api_client,
    get_audit,
    get_open_findings,
    make_release,
)
from tests.support.repositories import Repository
from tests.support.service import create_service

pytestmark = pytest.mark.slow

WAIVER_FORM_URL = "/demo/+waive?target=v1..main"


@pytest.fixture
def maintainer(service):
    return create_api_client(service, "tobias", "maintainer")


def get_waivers(service):
    return service.get_response("/api/v1/waivers").json["items"]


def test_waiver_closes_finding_without_changing_verdict(service, release, maintainer):
    before = get_open_findings(get_audit(service, "main"))
    waiver = maintainer("POST", "waivers", 201, {"target": release.unsigned, "reason": "Certified\r\nby mail"})
    assert (waiver["waived_by"], waiver["reason"], waiver["kinds"]) == ("tobias", "Certified by mail", ["dco-fail"])
    report = get_audit(service, "main")
    assert get_open_findings(report) == before - {(release.unsigned, "dco-fail")}
    assert report["waivers"] == [waiver]
    assert service.get_commit(release.unsigned)["dco"]["verdict"] == "fail"
    assert_audit_matches_searches(service, report)


def test_withdrawn_waiver_reopens_finding(service, release, maintainer):
    before = get_open_findings(get_audit(service, "main"))
    waiver = maintainer("POST", "waivers", 201, {"target": release.unsigned, "reason": "Certified by mail"})
    assert maintainer("DELETE", f"waivers/{waiver['id']}", 200)["withdrawn_by"] == "tobias"
    assert get_open_findings(get_audit(service, "main")) == before
    assert [item["withdrawn_by"] for item in get_waivers(service)] == ["tobias"]


def test_withdrawal_of_unknown_waiver_returns_404(service_and_maintainer):
    _, maintainer = service_and_maintainer
    maintainer("DELETE", f"waivers/{10**30}", 404)


def test_range_waiver_passes_audit_and_excludes_later_commits(service, source, release):
    service.run_command("waiver", "add", "v1..main", "--reason", "Imported")
    assert "Passed with waivers on 6 of 8 commits." in service.run_command("audit", "v1..main").stdout
    later = source.create_commit("Later\n")
    service.run_command("sync")
    assert {sha for sha, _ in get_open_findings(get_audit(service, "main"))} == {release.base, later}


def test_waiver_leaves_other_finding_kinds_open(service, release):
    service.run_command("waiver", "add", release.untested, "--reason", "Documentation only")
    service.run_command("waiver", "add", "v1", "--require", "dco", "--reason", "Before the rule")
    release.ci.upload_run(release.untested, "-A/One")
    findings = {
        finding
        for finding in get_open_findings(get_audit(service, "main"))
        if finding[0] in (release.untested, release.base)
    }
    assert findings == {(release.untested, "tests-failed"), (release.base, "no-review"), (release.base, "no-tests")}


def test_waiver_persists_after_force_push_and_reindex(service, source, release):
    service.run_command("waiver", "add", "v1..main", "--reason", "Imported")
    source.run_git("reset", "--quiet", "--hard", "v1")
    source.prune_unreachable_objects()
    service.run_command("repo", "reindex", "demo")
    assert "Passed with waivers" in service.run_command("audit", f"v1..{release.passed}").stdout


@pytest.fixture(scope="module")
def service_and_maintainer(tmp_path_factory):
    """A service with a release, and a maintainer's API client, shared by tests that store nothing."""
    with create_service(tmp_path_factory) as service:
        make_release(service, Repository(tmp_path_factory.mktemp("release") / "source"))
        yield service, create_api_client(service, "tobias", "maintainer")


@pytest.mark.parametrize(
    ("body", "status", "expected_message"),
    [
        ({"target": "v1", "reason": " "}, 400, "needs a reason"),
        ({"target": "v1", "reason": "x" * (MAX_REASON_LENGTH + 1)}, 400, "at most"),
        ({"target": "v1", "reason": "a\0b"}, 400, "control characters"),
        ({"target": "v1", "reason": "Why", "requires": ["dco"]}, 400, "requires"),
        ({"target": "v\0/1", "reason": "Why"}, 400, "target"),
        ({"target": "v9", "reason": "Why"}, 404, "v9"),
        ({"target": "main", "reason": "Why"}, 409, "no open finding"),
        (None, 400, "must be JSON"),
    ],
)
def test_invalid_waiver_request_stores_nothing(service_and_maintainer, body, status, expected_message):
    service, maintainer = service_and_maintainer
    assert expected_message in maintainer("POST", "waivers", status, body)["detail"]
    assert get_waivers(service) == []


def test_waiver_accepts_reason_of_max_length(release, maintainer):
    maintainer("POST", "waivers", 201, {"target": "v1", "reason": "x" * MAX_REASON_LENGTH})


def test_waiver_changes_require_maintainer(service, release):
    service.run_command("waiver", "add", release.failed, "--reason", "A known fault of the board")
    body, before = {"target": "v1", "reason": "Why not"}, get_waivers(service)
    assert before[0]["waived_by"].endswith(" (command line)")
    assert service.client.post("/api/v1/waivers", json=body).status_code == 401
    for role in ("member", "bot"):
        call = create_api_client(service, role, role)
        call("POST", "waivers", 403, body)
        call("DELETE", "waivers/1", 403)
        service.run_command("waiver", "add", "v1", "--reason", "Why not", "--as", role, exit_code=1)
        service.run_command("waiver", "withdraw", "1", "--as", role, exit_code=1)
    for session, status in ((SessionClient(service), 401), (sign_in(service, "priya"), 403)):
        assert "[waive]" not in session.get("/demo/+audit").text
        session.post("/demo/+waive?target=v1", status, waive="dco", reason="Why not")
        session.post("/demo/+waivers/1/withdraw", status)
    assert sign_in(service, "zoe", "maintainer").client.post("/demo/+waivers/1/withdraw").status_code == 400
    assert get_waivers(service) == before
    service.run_command("waiver", "withdraw", "1", "--as", "zoe")
    assert "zoe, 20" in service.run_command("waiver", "list").stdout


def get_form_scope(session):
    return lxml.html.fromstring(session.get(WAIVER_FORM_URL).text).xpath("//input[@name='scope']/@value")


def test_waiver_form_rejects_empty_selection(service_and_maintainer):
    service, _ = service_and_maintainer
    session = sign_in(service, "zoe", "maintainer")
    session.post(WAIVER_FORM_URL, 400, scope=get_form_scope(session), reason="Nothing selected")
    assert get_waivers(service) == []


def test_waiver_form_rejects_changed_range(service, source, release):
    session = sign_in(service, "zoe", "maintainer")
    scope = get_form_scope(session)
    source.create_commit("Slipped in\n")
    service.run_command("sync")
    response_text = session.post(WAIVER_FORM_URL, 409, scope=scope, waive="dco", reason="A long story").text
    assert "has changed since you looked" in response_text
    assert ">A long story</textarea>" in response_text
    assert get_waivers(service) == []


def test_waiver_is_added_and_withdrawn_in_browser(service, release, page):
    add_user(service, "zoe", "maintainer")
    with service.run_server() as url:
        sign_in_browser(page, url, "zoe")
        page.goto(f"{url}/demo/+audit?range=v1..main&require=dco")
        page.get_by_role("link", name=f"Waive {release.unsigned[:8]}").click()
        page.get_by_label("Reason").fill("Certified by mail")
        page.get_by_role("button", name="Waive", exact=True).click()
        page.get_by_text("Passed with waivers on 1 of 8 commits.").wait_for()
        assert page.get_by_role("link", name="Waived by zoe on").is_visible()
        page.get_by_role("button", name="Withdraw waiver 1").click()
        page.get_by_role("button", name="Withdraw", exact=True).click()
        page.get_by_text("withdrawn by zoe").wait_for()
