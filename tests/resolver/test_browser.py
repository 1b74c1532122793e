"""The search boxes in a browser."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.search_helpers import ODD_SUBJECTS, PULL_CHANGE_ID


@pytest.fixture(scope="module")
def site_url(site):
    with site.run_server() as url:
        yield url


@pytest.fixture
def box(page, site_url):
    page.goto(f"{site_url}/demo/+refs")
    combobox = page.get_by_role("combobox", name="Search commits")
    combobox.focus()
    return combobox


def test_keyboard_completes_operator_and_value_then_searches(page, box):
    box.press_sequentially("autho")
    expect(page.get_by_role("option")).to_have_count(3)
    page.wait_for_load_state("networkidle")
    box.press("ArrowDown")
    expect(box).to_have_attribute(
        "aria-activedescendant", page.get_by_role("option", selected=True).get_attribute("id")
    )
    box.press("Enter")
    expect(page.get_by_role("option").first).to_contain_text("Tobias Lindqvist")
    box.press("ArrowDown")
    box.press("Tab")
    expect(box).to_have_value("author:tobias@example.org ")
    expect(box).to_have_attribute("aria-expanded", "false")
    box.press("Enter")
    expect(page.get_by_role("main")).to_contain_text("Matching author:tobias@example.org")


def test_enter_without_active_option_submits_typed_text(page, box):
    box.fill("tag")
    expect(page.get_by_role("listbox")).to_be_visible()
    box.press("Enter")
    page.wait_for_url("**/-/search?q=tag&repo=demo")


def test_escape_closes_list_and_keeps_text(page, box):
    box.fill("branch:")
    expect(page.get_by_role("listbox")).to_be_visible()
    box.press("Escape")
    expect(page.get_by_role("listbox")).to_be_hidden()
    expect(box).to_have_value("branch:")


def test_click_completes_term_at_caret(page, box):
    box.fill("dco: is:merged")
    box.evaluate("input => input.setSelectionRange(4, 4)")
    box.press("f")
    page.get_by_role("option", name="dco:fail").click()
    expect(box).to_have_value("dco:fail is:merged")
    expect(box).to_be_focused()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_open_list_has_no_accessibility_violation(page, box, scheme):
    page.emulate_media(color_scheme=scheme)
    box.press("ArrowDown")
    expect(page.get_by_role("option", selected=True)).to_contain_text("repo:")
    results = Axe().run(page, context=".site-header")
    assert results.violations_count == 0, results.generate_report()


def test_box_of_changes_suggests_their_operators_and_offers_both_numbers(page, site_url):
    page.goto(f"{site_url}/demo/+changes")
    combobox = page.get_by_role("combobox", name="Search changes")
    combobox.fill("status:ab")
    expect(page.get_by_role("option")).to_contain_text(["status:abandoned"])
    combobox.fill("1329")
    combobox.press("Enter")
    page.get_by_role("listitem").filter(has_text="Pull request #1329").get_by_role("link").click()
    page.wait_for_url("**/demo/+pull/1329")


def test_plain_form_works_without_javascript(browser, site_url):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        for text, heading in (
            ("#1330", "feat: Add softmax"),
            (PULL_CHANGE_ID, "fix: Improve"),
            (ODD_SUBJECTS[0], "1 commit"),
        ):
            page.goto(f"{site_url}/demo/+refs")
            page.get_by_role("searchbox", name="Search commits").fill(text)
            page.keyboard.press("Enter")
            expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
