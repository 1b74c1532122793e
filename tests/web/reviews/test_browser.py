import re
import time

import pytest
from playwright.sync_api import expect

from tests.support.account_helpers import add_user, sign_in_browser
from tests.support.gerrit_mirror import GerritChange
from tests.support.pull_requests import create_merge_ref
from tests.support.repositories import build_signed_message


@pytest.fixture
def url(service):
    with service.run_server() as server_url:
        yield server_url


def publish_review(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Publish").click()


def switch_user(page, url, name):
    page.context.clear_cookies()
    sign_in_browser(page, url, name)


def test_change_becomes_ready_after_reply_vote_and_test_run(page, service, source, url, tmp_path):
    source.clock = int(time.time()) - 3600
    start = source.create_commit(files={"a.txt": "one\ntwo\n"})
    head = source.create_commit(build_signed_message("Count in capitals"), {"a.txt": "one\nTWO\n"})
    source.run_git("update-ref", "refs/pull/3/head", head)
    source.run_git("reset", "--hard", start)
    create_merge_ref(source, 3)
    service.add_repository(source)
    for name, role in (("noor", "member"), ("priya", "maintainer"), ("ci", "bot")):
        add_user(service, name, role)
    readiness = page.get_by_label("Readiness").locator("h2")

    switch_user(page, url, "noor")
    page.get_by_role("link", name="Code Review").click()
    with page.expect_navigation():
        page.get_by_role("link", name="Count in capitals").click()
    page.locator("#F0R2").click()
    page.keyboard.press("c")
    page.keyboard.type("Why shout?")
    expect(page.get_by_text("Draft saved")).to_be_visible()
    page.reload()
    expect(page.locator("tr:has(#F0R2) + tr textarea")).to_have_value("Why shout?")
    page.get_by_label("Add reviewers").fill("priya")
    publish_review(page)
    expect(readiness).to_have_text("Not ready needs Approval, Tests, Comments")

    switch_user(page, url, "priya")
    page.goto(f"{url}/dashboard/self")
    with page.expect_navigation():
        page.get_by_label("Waiting for me").get_by_role("link", name="Count in capitals").click()
    page.get_by_text("Reply", exact=True).click()
    page.keyboard.type("Done\nIt is the house style.")
    page.get_by_label("+2 Approved").check()
    publish_review(page)
    expect(page.locator(".thread .status")).to_have_text("Resolved")
    expect(readiness).to_have_text("Not ready needs Tests")

    results = tmp_path / "junit.xml"
    results.write_text('<testsuite tests="1"><testcase classname="count" name="test_two"/></testsuite>')
    token = {"REVTRAIL_TOKEN": service.run_command("token", "create", "ci").stdout.strip()}
    service.run_command("upload", results, "--url", url, "--commit", head, "--config", "unit", env=token)
    page.reload()
    expect(readiness).to_have_text("Ready to merge")


def test_drafts_keep_their_side_file_or_message_location(page, service, change, url):
    add_user(service, "noor")
    switch_user(page, url, "noor")
    for patch_sets, target, text in (("2", "#F0L2", "base"), ("1..2", "#F0L2", "first"), ("1..2", "#F0R1", "dropped")):
        page.goto(f"{url}/c/demo/+/7/{patch_sets}")
        page.locator(target).click()
        page.keyboard.press("c")
        page.keyboard.type(text)
        form = page.locator(f"tr:has({target}) + tr form.draft:not(.reply *)")
        expect(form.locator("output")).to_have_text("Draft saved")
    form.get_by_role("button", name="Discard").click()
    expect(page.locator(".draft-count")).to_have_text("2 drafts to publish")
    for container, text in (("#F0 > header", "file"), (".change-message", "message")):
        page.locator(container).get_by_role("button", name="Comment").click()
        page.keyboard.type(text)
    page.get_by_text("Reply", exact=True).click()
    page.get_by_role("button", name="Done").click()
    publish_review(page)
    threads = service.get_response("/api/v1/changes/7").json["threads"]
    assert {
        thread["comments"][-1]["text"]: (
            thread["comments"][0]["patch_set"],
            thread["path"],
            thread["line"],
            thread["on_old_side"],
        )
        for thread in threads
    } == {
        "Done": (1, "a.txt", 2, False),
        "base": (2, "a.txt", 2, True),
        "first": (1, "a.txt", 2, False),
        "file": (2, "a.txt", None, False),
        "message": (2, "/COMMIT_MSG", None, False),
    }


def test_review_form_shows_errors_and_keeps_input(page, service, change, url):
    add_user(service, "noor")
    switch_user(page, url, "noor")
    page.goto(f"{url}/7")
    page.route(re.compile("/draft$"), lambda route: route.abort(), times=1)
    page.keyboard.press("a")
    page.keyboard.type("x")
    expect(page.locator("#review output")).to_contain_text("cannot be reached")
    page.get_by_label("Add reviewers").fill("nobody")
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#review output")).to_contain_text("No user matches")
    page.reload()
    expect(page.get_by_label("Comment on the entire change")).to_have_value("x")


def test_change_pages_support_gerrit_shortcuts_and_fragment_urls(page, service, source, change, url):
    GerritChange(source, 8)
    service.run_command("sync")
    page.goto(f"{url}/#/q/status:open")
    page.wait_for_url("**/q/status:open")
    for key in "jjkj?":
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("Next or previous change")
    page.keyboard.press("Escape")
    page.keyboard.press("o")
    page.wait_for_url("**/c/demo/+/7")
    page.keyboard.press("n")
    expect(page.locator("#F0L2.current")).to_be_visible()
    page.keyboard.press("u")
    page.wait_for_url("**/demo/+changes")
    page.keyboard.press("/")
    expect(page.get_by_label("Search changes")).to_be_focused()
