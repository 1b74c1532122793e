"""The audit form and the waiver forms, submitted as a browser without JavaScript does."""

import lxml.html
import pytest

from tests.support.account_helpers import add_user, sign_in, sign_in_browser
from tests.support.audit_factories import create_api_client, get_audit, get_open_findings

pytestmark = pytest.mark.slow


@pytest.fixture
def session(service):
    return sign_in(service, "zoe", "maintainer")


@pytest.fixture
def scriptless_page(browser):
    with browser.new_context(java_script_enabled=False) as context:
        yield context.new_page()


def open_waiver_form(session, **query):
    """Follow "Waive the range" from the audit page for `query`, and return the form."""
    report = lxml.html.fromstring(session.get("/demo/+audit", **query).text)
    [url] = report.xpath("//a[starts-with(., 'Waive the range')]/@href")
    [form] = lxml.html.fromstring(session.get(url).text).xpath("//main//form[@method='post']")
    return form


def submit_waiver_form(session, form, status=303):
    fields = {name: [value for key, value in form.form_values() if key == name] for name in ("scope", "waive")}
    return session.post(form.action, status, reason="Accepted", **fields)


def test_audit_form_rejects_empty_requirement_selection(service, release, page):
    with service.run_server() as url:
        page.goto(f"{url}/demo/+audit")
        for checkbox in page.get_by_role("checkbox").all():
            checkbox.uncheck()
        page.get_by_role("button", name="Audit", exact=True).click()
        assert "No requirement is selected" in page.get_by_role("alert").inner_text()
        assert page.locator("[name=require]:checked").count() == 0
        page.get_by_role("checkbox", name="Signed off").check()
        page.get_by_role("button", name="Audit", exact=True).click()
        page.get_by_text("Failed: open findings on 1 of 8 commits.").wait_for()


def test_empty_require_is_rejected_by_api_and_commands(service, release):
    assert "No requirement" in get_audit(service, "main", 400, require="")["detail"]
    assert "No requirement" in service.run_command("audit", "main", "--require=", exit_code=2).stderr
    assert (
        "No requirement" in service.run_command("waiver", "add", "v1", "--require=", "--reason=x", exit_code=2).stderr
    )


@pytest.mark.parametrize("require", ["dco,review,tests", "review,tests"])
def test_range_waiver_covers_only_findings_after_start_points(service, release, session, require):
    query = {"require": require, "review_since": release.unreviewed, "tests_since": release.failed}
    all_findings = get_open_findings(get_audit(service, "main"))
    visible_findings = get_open_findings(get_audit(service, "v1..main", **query))
    form = open_waiver_form(session, range="v1..main", **query)
    assert set(form.xpath(".//li/a/text()")) == {sha[:8] for sha, _ in visible_findings}
    submit_waiver_form(session, form)
    assert get_audit(service, "v1..main", **query)["result"] == "waived"
    assert get_open_findings(get_audit(service, "main")) == all_findings - visible_findings


def test_range_waiver_leaves_sign_off_failure_before_start_open(service, source, release, session):
    source.create_commit("Unsigned, after the start\n")
    service.run_command("sync")
    submit_waiver_form(session, open_waiver_form(session, range="v1..main", require="dco", dco_since=release.passed))
    assert get_open_findings(get_audit(service, "v1..main", require="dco")) == {(release.unsigned, "dco-fail")}


def test_waiver_command_accepts_start_points(service, release):
    service.run_command("waiver", "add", "v1..main", "--reason=Accepted", f"--tests-since={release.failed}")
    assert {kind for _, kind in get_open_findings(get_audit(service, "v1..main"))} == {"no-tests", "tests-failed"}


def test_waiver_api_accepts_start_point(service, release):
    body = {"target": "v1..main", "reason": "Accepted", "since": release.failed}
    assert create_api_client(service, "tobias", "maintainer")("POST", "waivers", 201, body)["kinds"] == [
        "tests-incomplete"
    ]


def test_waiver_form_rejects_new_finding_of_a_visible_kind(service, release, session):
    form = open_waiver_form(session, range="v1..main")
    release.ci.upload_run(release.warned, "-A/One")
    assert release.warned[:8] in submit_waiver_form(session, form, 409).text
    assert service.get_response("/api/v1/waivers").json["items"] == []


def test_waiver_form_rejects_moved_start_point(service, source, release, session):
    source.run_git("branch", "stable", release.failed)
    service.run_command("sync")
    form = open_waiver_form(session, range="v1..main", tests_since="stable")
    source.run_git("branch", "--force", "stable", "v1")
    service.run_command("sync")
    submit_waiver_form(session, form, 409)
    assert service.get_response("/api/v1/waivers").json["items"] == []


def test_withdrawal_needs_confirmation_without_javascript(service, release, scriptless_page):
    page = scriptless_page
    add_user(service, "zoe", "maintainer")
    service.run_command("waiver", "add", release.unsigned, "--reason", "Certified by mail")
    with service.run_server() as url:
        sign_in_browser(page, url, "zoe")
        page.goto(f"{url}/demo/+waivers")
        page.get_by_role("button", name="Withdraw waiver 1").click()
        page.get_by_role("link", name="Cancel").click()
        assert service.get_response("/api/v1/waivers").json["items"][0]["withdrawn_by"] is None
        page.get_by_role("button", name="Withdraw waiver 1").click()
        page.get_by_role("button", name="Withdraw", exact=True).click()
        page.get_by_text("withdrawn by zoe").wait_for()
