import time

import pytest
from playwright.sync_api import expect

from tests.support.account_helpers import add_user, sign_in_browser
from tests.support.gerrit_mirror import GerritChange, build_note_comment
from tests.support.repositories import Repository
from tests.support.service import create_service

LINES = [f"line {number}\n" for number in range(1, 2001)]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Changes 7 to 9 have threads on lines 2 and 40 of a.txt, and on the entire change. A test writes to its own."""
    source = Repository(tmp_path_factory.mktemp("keyboard") / "source")
    source.clock = int(time.time()) - 86_400
    source.create_commit(files={"a.txt": "".join(LINES)})
    files = {"a.txt": "".join([LINES[0], "two\n", *LINES[2:]]), "0.txt": "zero\n", "icon@2": "icon\n"}
    for number in (7, 8, 9):
        GerritChange(source, number, f"Rework {number}", files=files).write_comments(
            build_note_comment("first", "Spell it out", line=2),
            build_note_comment("second", "And here", line=40),
            build_note_comment("summary", "Overall", path="/PATCHSET_LEVEL", line=0),
        )
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        add_user(service, "priya", "maintainer")
        with service.run_server() as server_url:
            yield server_url


@pytest.fixture(scope="module")
def cookies(browser, url):
    with browser.new_context() as context:
        sign_in_browser(context.new_page(), url, "priya")
        return context.cookies()


@pytest.fixture
def signed_in_page(page, cookies):
    page.context.add_cookies(cookies)
    return page


@pytest.fixture
def phone(browser, cookies):
    with browser.new_context(viewport={"width": 375, "height": 700}, is_mobile=True, has_touch=True) as context:
        context.add_cookies(cookies)
        yield context.new_page()


def get_thread(page, comment_id):
    return page.locator(f".thread:has(#c-{comment_id})")


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_thread_keys_move_focus_inside_and_outside_diff(page, url):
    page.goto(f"{url}/c/demo/+/7")
    for key, comment_id in (("N", "first"), ("N", "second"), ("N", "summary"), ("P", "second")):
        page.keyboard.press(key)
        expect(get_thread(page, comment_id)).to_be_focused()
        expect(get_thread(page, comment_id)).to_be_in_viewport()


def test_link_to_comment_focuses_its_thread(page, url):
    page.goto(f"{url}/c/demo/+/7/comment/second")
    expect(get_thread(page, "second")).to_be_focused()


def test_reply_is_written_published_edited_and_deleted_by_keyboard(signed_in_page, url):
    page = signed_in_page
    page.goto(f"{url}/c/demo/+/8")
    thread = get_thread(page, "second")
    press_keys(page, "N", "N", "r")
    page.keyboard.type("Agreed")
    page.keyboard.press("Control+Enter")
    expect(thread).to_be_focused()
    page.keyboard.press("a")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")

    page.goto(f"{url}/c/demo/+/8/comment/second")
    expect(thread).to_be_focused()
    press_keys(page, "e", "Control+a")
    page.keyboard.type("Not agreed")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    expect(thread.locator(".prose")).to_have_text(["And here", "Not agreed"])

    thread.get_by_text("Delete", exact=True).press("Enter")
    with page.expect_navigation():
        press_keys(page, "Tab", "Enter")
    expect(thread).to_contain_text("Deleted by its author")


def test_diff_line_numbers_are_reachable_by_tab_and_arrows(signed_in_page, url):
    page = signed_in_page
    page.goto(f"{url}/c/demo/+/7?view=unified")
    page.locator("#F1").get_by_role("button", name="Comment", exact=True).focus()
    press_keys(page, "Tab", "Tab")
    expect(page.locator("#F1L1")).to_be_focused()
    press_keys(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowLeft", "Enter")
    expect(page.locator("#F1L3")).to_be_focused()
    assert page.url.endswith("#F1L3")
    page.keyboard.press("c")
    expect(page.locator("tr:has(#F1L3) + tr textarea")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#F1L3")).to_be_focused()


def test_file_line_numbers_are_reachable_by_tab_and_arrows(page, url):
    page.goto(f"{url}/demo/+/main/a.txt")
    page.get_by_role("region", name="Content").focus()
    press_keys(page, "Tab", "ArrowDown", "Enter", "ArrowDown", "ArrowDown", "Shift+Enter")
    assert page.url.endswith("#2-4")


@pytest.mark.parametrize(
    ("link", "line_id"),
    [
        ("/c/demo/+/7/1/a.txt@1532", "R1532"),
        ("/c/demo/+/7/1/a.txt#1532", "R1532"),
        ("/c/demo/+/7/1/a.txt#b2", "L2"),
        ("/#/c/7/1/a.txt@a1532", "L1532"),
        ("/c/demo/+/7/1/icon@2@1", "R1"),
    ],
)
def test_gerrit_line_link_goes_to_line(page, url, link, line_id):
    page.goto(url + link)
    expect(page.locator(f".num.current[id$={line_id}]")).to_be_in_viewport()


def test_file_name_that_ends_like_line_link_shows_file(page, url):
    page.goto(f"{url}/c/demo/+/7/1/icon@2")
    expect(page.locator(".diff-file")).to_have_attribute("data-path", "icon@2")


def test_one_tap_on_line_number_opens_comment_on_phone(phone, url):
    phone.goto(f"{url}/c/demo/+/9")
    cell = phone.locator("#F1R3")
    box = cell.bounding_box()
    assert (box["width"] >= 44, box["height"] >= 24) == (True, True)
    assert "+" in cell.evaluate("cell => getComputedStyle(cell, '::after').content")
    cell.tap()
    expect(phone.locator("tr:has(#F1R3) + tr textarea")).to_be_focused()


def test_vote_options_form_one_column_on_phone(phone, url):
    phone.goto(f"{url}/c/demo/+/9")
    boxes = [label.bounding_box() for label in phone.locator("#review fieldset label").all()]
    assert len(boxes) == 8
    assert len({(box["x"], box["width"]) for box in boxes}) == 1
    assert min(box["height"] for box in boxes) >= 44
