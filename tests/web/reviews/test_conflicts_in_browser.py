"""Stale pages, second tabs and expired sessions in a browser. Tests that use `tab` also run without JavaScript."""

import re
from threading import Thread

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from tests.support.account_helpers import PASSWORD, add_user, sign_in
from tests.support.page_helpers import get_change, get_votes, list_local_comments

PAGE, DRAFT, PUBLISH = "/c/demo/+/7", "/demo/+change/7/draft", "/demo/+change/7/publish"
SUMMARY = "Comment on the entire change"
VETO = "−2 Must not be merged"


@pytest.fixture
def url(service):
    """Serves the current `service.app` in this process, which starts much faster than `revtrail serve`."""
    with make_server("127.0.0.1", 0, lambda *arguments: service.app(*arguments), threaded=True) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.port}"
        server.shutdown()


def open_change(page, service, url):
    name = service.app.config["SESSION_COOKIE_NAME"]
    cookie = sign_in(service, "priya", "maintainer").client.get_cookie(name)
    page.context.add_cookies([{"name": name, "value": cookie.value, "url": url}])
    page.goto(url + PAGE)
    return page


@pytest.fixture
def first_tab(page, service, change, url):
    return open_change(page, service, url)


@pytest.fixture(params=[True, False], ids=["script", "no-script"])
def tab(request, browser, page, service, change, url):
    if request.param:
        yield open_change(page, service, url)
        return
    with browser.new_context(java_script_enabled=False) as context:
        yield open_change(context.new_page(), service, url)


def open_second_tab(page):
    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    return second_tab


def click_button(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def click_and_navigate(page, name="Publish"):
    with page.expect_navigation():
        click_button(page, name)


def open_line_draft(page):
    page.locator("#F0R2").hover()
    click_button(page, "Comment on this line")
    return page.locator("tr:has(#F0R2) + tr form.draft")


def save_line_draft(page, text):
    form = open_line_draft(page)
    form.locator("textarea").fill(text)
    expect(form.locator("output")).to_have_text("Draft saved")
    return form


def push_patch_set(service, change):
    change.upload_patch_set()
    service.run_command("sync")


def publish_other_user_reply(service, text, **fields):
    session = sign_in(service, "noor")
    session.post(DRAFT, text=text, parent="first", **fields)
    session.post(PUBLISH)


def restore_session(page, name="priya"):
    with page.context.expect_page() as new_page:
        page.get_by_role("link", name="Sign in, in a new tab").first.click()
    new_page.value.get_by_label("User name").fill(name)
    new_page.value.get_by_label("Password").fill(PASSWORD)
    click_and_navigate(new_page.value, "Sign in")
    new_page.value.close()


def test_vote_after_new_head_asks_and_applies_to_the_new_patch_set(tab, service, change):
    tab.get_by_label(SUMMARY).fill("Unsafe")
    tab.get_by_label(VETO).check()
    tab.get_by_label("Add reviewers").fill("priya")
    push_patch_set(service, change)
    click_button(tab, "Publish")
    expect(tab.locator(".conflict")).to_contain_text(f"Patch set 3: {change.shas[2][:8]}")
    expect(tab.get_by_role("link", name="See what changed")).to_have_attribute("href", f"{PAGE}/2..3#files")
    expect(tab.get_by_label("Add reviewers")).to_have_value("priya")
    assert list_local_comments(service) == []
    click_and_navigate(tab, "Vote on patch set 3")
    expect(tab.get_by_label("Readiness")).to_contain_text("Blocked by a −2 from priya")
    assert list_local_comments(service) == ["Unsafe"]


def test_vote_restored_on_a_new_head_still_asks(first_tab, service, change):
    first_tab.get_by_label("+2 Approved").check()
    first_tab.get_by_label(SUMMARY).fill("Fine")
    expect(first_tab.locator("#review output")).to_have_text("Draft saved")
    push_patch_set(service, change)
    with first_tab.expect_navigation():
        first_tab.get_by_role("link", name="Side by side").click()
    click_button(first_tab, "Publish")
    expect(first_tab.locator("#review output")).to_contain_text("for patch set 2, but patch set 3")
    click_and_navigate(first_tab, "Publish without a vote")
    assert (get_votes(service, "priya"), list_local_comments(service)) == ({}, ["Fine"])


def test_empty_editor_in_second_tab_does_not_delete_the_draft(first_tab, service):
    second_tab = open_second_tab(first_tab)
    save_line_draft(first_tab, "Keep me")
    form = open_line_draft(second_tab)
    second_tab.keyboard.press("Escape")
    expect(form).to_have_count(0)
    click_and_navigate(first_tab)
    assert list_local_comments(service) == ["Keep me"]


@pytest.mark.parametrize(
    ("choice", "expected"), [("Overwrite the saved draft", "Second"), ("Use the saved draft", "First")]
)
def test_draft_edited_in_two_tabs_shows_both_texts(first_tab, service, choice, expected):
    second_tab = open_second_tab(first_tab)
    save_line_draft(first_tab, "First")
    form = open_line_draft(second_tab)
    form.locator("textarea").fill("Second")
    expect(form.locator(".conflict blockquote")).to_have_text("First")
    expect(form.locator("textarea")).to_have_value("Second")
    click_button(form, choice)
    expect(form.locator("output")).to_have_text("Draft saved")
    expect(form.locator("textarea")).to_have_value(expected)
    click_and_navigate(second_tab)
    assert list_local_comments(service) == [expected]


def test_discard_of_a_draft_edited_in_another_tab_asks(first_tab, service):
    form = save_line_draft(first_tab, "Old")
    open_second_tab(first_tab).locator("tr:has(#F0R2) + tr textarea").fill("New")
    expect(first_tab.context.pages[1].locator("tr:has(#F0R2) + tr output")).to_have_text("Draft saved")
    click_button(form, "Discard")
    expect(form.locator(".conflict blockquote")).to_have_text("New")
    click_button(form, "Use the saved draft")
    expect(form.locator("textarea")).to_have_value("New")
    click_and_navigate(first_tab)
    assert list_local_comments(service) == ["New"]


def test_publish_asks_about_a_displayed_draft_that_another_tab_discarded(first_tab, service):
    form = save_line_draft(first_tab, "Displayed")
    second_tab = open_second_tab(first_tab)
    click_button(second_tab.locator("tr:has(#F0R2) + tr"), "Discard")
    expect(second_tab.locator(".draft-count")).to_be_hidden()
    click_button(first_tab, "Publish")
    click_button(form, "Keep my text")
    expect(form.locator("output")).to_have_text("Draft saved")
    click_and_navigate(first_tab)
    assert list_local_comments(service) == ["Displayed"]


def test_summary_open_in_two_tabs_is_published_once(tab, service):
    sign_in(service, "priya").post(DRAFT, text="Once")
    tab.reload()
    second_tab = open_second_tab(tab)
    click_and_navigate(tab)
    second_tab.get_by_label(VETO).check()
    click_and_navigate(second_tab)
    assert (list_local_comments(service), get_votes(service, "priya")) == (["Once"], {"Code-Review": -2})


def test_publish_retried_after_a_lost_response_publishes_the_summary_once(first_tab, service):
    def drop_response(route):
        route.fetch()
        route.abort()

    first_tab.route(re.compile("/publish$"), drop_response, times=1)
    first_tab.get_by_label(SUMMARY).fill("Once")
    click_button(first_tab, "Publish")
    expect(first_tab.locator("#review output")).to_contain_text("cannot be reached")
    click_and_navigate(first_tab)
    assert list_local_comments(service) == ["Once"]


@pytest.mark.parametrize(
    ("choice", "unresolved_count"), [("Publish and leave it unresolved", 1), ("Publish and resolve it", 0)]
)
def test_stale_reply_to_a_reopened_thread_asks(tab, service, choice, unresolved_count):
    publish_other_user_reply(service, "Done")
    tab.reload()
    publish_other_user_reply(service, "Still broken", unresolved="on")
    tab.get_by_text("Reply", exact=True).click()
    tab.get_by_role("textbox", name="Reply").fill("Thanks")
    click_button(tab, "Save draft")
    expect(tab.locator(".reply output")).to_have_text("Draft saved")
    click_button(tab, "Publish")
    expect(tab.locator(".conflict blockquote")).to_have_text("Still broken")
    click_and_navigate(tab, choice)
    assert list_local_comments(service) == ["Done", "Still broken", "Thanks"]
    assert get_change(service)["unresolved_count"] == unresolved_count


def test_vote_and_reviewers_survive_diff_options_until_published(first_tab, service):
    add_user(service, "noor")
    first_tab.get_by_label(VETO).check()
    first_tab.get_by_label("Add reviewers").fill("noor")
    for name in ("Side by side", "Ignore whitespace", "Unified"):
        with first_tab.expect_navigation():
            first_tab.get_by_role("link", name=name).click()
    first_tab.get_by_label("Compare with").select_option("1")
    click_and_navigate(first_tab, "Compare")
    expect(first_tab.get_by_label(VETO)).to_be_checked()
    click_and_navigate(first_tab)
    assert get_votes(service, "priya") == {"Code-Review": -2}
    expect(first_tab.get_by_label("Reviewers", exact=True)).to_contain_text("noor")
    expect(first_tab.get_by_label("Add reviewers")).to_have_value("")


@pytest.mark.parametrize("is_private", [False, True])
def test_expired_session_keeps_input_and_resumes_after_sign_in(first_tab, service, is_private):
    service.configure_app(is_private=is_private)
    first_tab.context.clear_cookies()
    first_tab.get_by_label(VETO).check()
    first_tab.get_by_label(SUMMARY).fill("Typed late")
    restore_session(first_tab)
    click_and_navigate(first_tab)
    service.configure_app(is_private=False)
    assert (list_local_comments(service), get_votes(service, "priya")) == (["Typed late"], {"Code-Review": -2})


def test_expired_session_keeps_input_without_javascript(browser, service, change, url):
    with browser.new_context(java_script_enabled=False) as context:
        page = open_change(context.new_page(), service, url)
        context.clear_cookies()
        page.get_by_label(VETO).check()
        page.get_by_label(SUMMARY).fill("Typed late")
        click_and_navigate(page)
        expect(page.get_by_label("Comment")).to_have_value("Typed late")
        restore_session(page)
        click_and_navigate(page, "Submit again")
        click_and_navigate(page, "Submit again as priya")
    assert (list_local_comments(service), get_votes(service, "priya")) == (["Typed late"], {"Code-Review": -2})


def test_unsaved_drafts_survive_signing_in_again_in_the_same_tab(first_tab, service, url):
    first_tab.on("dialog", lambda dialog: dialog.accept())
    first_tab.context.clear_cookies()
    form = open_line_draft(first_tab)
    form.locator("textarea").fill("On a line")
    first_tab.get_by_text("Reply", exact=True).click()
    first_tab.get_by_role("textbox", name="Reply").fill("In a thread")
    first_tab.get_by_label(SUMMARY).fill("Overall")
    expect(first_tab.locator("#review output")).to_contain_text("session has expired")
    open_change(first_tab, service, url)
    expect(first_tab.locator(".draft-count")).to_have_text("3 drafts to publish")
    click_and_navigate(first_tab)
    assert sorted(list_local_comments(service)) == ["In a thread", "On a line", "Overall"]
    expect(first_tab.locator("tr:has(#F0R2) + tr .prose")).to_have_text("On a line")


def test_draft_is_not_saved_for_another_user_who_signed_in(first_tab, service):
    add_user(service, "noor")
    first_tab.context.clear_cookies()
    first_tab.get_by_label(SUMMARY).fill("From priya")
    restore_session(first_tab, "noor")
    click_button(first_tab, "Publish")
    expect(first_tab.locator("#review output")).to_contain_text("signed in as noor, not priya")
    assert "From priya" not in sign_in(service, "noor").get(PAGE).text


def test_enter_in_a_field_neither_publishes_nor_discards(tab, service):
    sign_in(service, "priya").post(DRAFT, text="Unfinished", path="a.txt", line=2)
    tab.reload()
    requests = []
    tab.on("request", lambda request: request.method == "POST" and requests.append(request.url))
    tab.get_by_label("Add reviewers").fill("priya")
    for control in (tab.get_by_label("Add reviewers"), tab.get_by_label(VETO), tab.locator("#F0 [name=unresolved]")):
        control.press("Enter")
    tab.reload()
    expect(tab.locator("#F0 textarea")).to_have_value("Unfinished")
    assert (requests, list_local_comments(service)) == ([], [])
