import re

import pytest
from playwright.sync_api import expect


@pytest.fixture
def open_page(page, diff_service_url):
    return lambda path: page.goto(diff_service_url + path)


def move_cursor(page, keys):
    for key in keys:
        page.keyboard.press(key)
    return page.locator(".current").get_attribute("id")


def test_highlighting_preserves_changed_word_marks(page, open_page):
    open_page("/demo/+/basic^!/")
    expect(page.locator("#F0 .ins mark .hl-number")).to_have_text("5000")
    expect(page.locator("#F0 .del mark .hl-number")).to_have_text("50")
    expect(page.locator("#F0R50 + .code")).to_have_text("int value_50 = 5000;")
    expect(page.locator("#F0R150 + .code .hl-comment")).to_have_text("/* <script>alert(1)</script> */")


@pytest.mark.parametrize("view", ["unified", "split"])
def test_gap_expands_from_start_end_and_completely(page, open_page, view):
    open_page(f"/demo/+/basic^!/?view={view}")
    page.locator('.gap[data-new="54"] [data-show="start"]').click()
    page.locator('.gap[data-new="74"] [data-show="end"]').click()
    expect(page.locator('.gap[data-new="74"] [data-show="all"]')).to_have_text("53 hidden lines")
    expect(page.locator("#F0R127 + .code .hl-number")).to_have_text("127")
    page.locator("#F0 [data-full-file]").click()
    expect(page.locator("#F0 .gap")).to_have_count(0)
    for side_code, line_count in (("L", 200), ("R", 201)):
        numbers = page.locator(f'[id^="F0{side_code}"]').all_text_contents()
        assert numbers == [str(n) for n in range(1, line_count + 1)]


def test_large_file_load_can_be_retried_after_failure(page, open_page):
    open_page("/demo/+/basic^!/")
    page.route(re.compile(r"\+hunks"), lambda route: route.fulfill(status=503), times=1)
    page.get_by_text("Load diff").click()
    expect(page.get_by_role("alert")).to_contain_text("status 503")
    page.get_by_text("Load diff").click()
    expect(page.locator("#F1R2000 + .code")).to_have_text("row 2000")


def test_deferred_files_load_near_the_viewport(page, open_page):
    open_page("/demo/+/many^!/")
    expect(page.locator("#F200")).to_have_attribute("data-state", "deferred")
    page.locator("#F200").scroll_into_view_if_needed()
    expect(page.locator("#F200R1 + .code .hl-number")).to_have_text("200")


@pytest.mark.parametrize(
    ("tag", "anchor"), [("basic", "F0L190"), ("basic", "F1R1500"), ("many", "F150R1"), ("many", "F303")]
)
def test_anchor_navigation_reaches_hidden_targets(page, open_page, tag, anchor):
    open_page(f"/demo/+/{tag}^!/#{anchor}")
    expect(page.locator(f"#{anchor}.current")).to_be_in_viewport()


def test_keyboard_navigates_changes_lines_and_files(page, open_page):
    open_page("/demo/+/basic^!/")
    steps = ["n", "j", "j", "k", "n", "p", "]", "]", "[["]
    expected = ["F0L50", "F0R50", "F0R51", "F0R50", "F0R150", "F0L50", "F1", "F2", "F0"]
    assert [move_cursor(page, keys) for keys in steps] == expected


def test_view_switch_keeps_the_cursor_and_persists(page, open_page):
    open_page("/demo/+/basic^!/")
    page.locator("#F0R50").click()
    page.keyboard.press("m")
    expect(page.locator(".split #F0R50.current")).to_be_visible()
    open_page("/demo/+/root^!/")
    expect(page.locator("#F0 table")).to_have_class("split")


@pytest.mark.parametrize("view", ["unified", "split"])
def test_comment_event_reports_location_to_embedding_page(page, open_page, history, view):
    open_page(f"/review?view={view}")
    page.evaluate("""document.addEventListener("diff:comment", ({detail: {path, side, line, commit, slot}}) => {
        const form = Object.assign(document.createElement("input"), {value: [path, side, line, commit].join()});
        slot.append(form);
    })""")
    old, new = history.get_sha("root"), history.get_sha("basic")

    page.locator("#F0R150 + .code").hover()
    page.get_by_label("Comment on this line").click()
    expect(page.locator("tr:has(#F0R150) + tr input")).to_have_value(f"code.c,new,150,{new}")

    page.locator("#F0L50").click()
    page.keyboard.press("c")
    field = page.locator("tr:has(#F0L50) + tr [data-side=old] q + input")
    expect(field).to_have_value(f"code.c,old,50,{old}")
    field.focus()
    assert move_cursor(page, "jn]") == "F0L50"
    field.blur()
    assert move_cursor(page, "NN") == "F0R50"

    page.locator("#F2").get_by_role("button", name="Comment").click()
    expect(page.locator("#F2 > .diff-slot input")).to_have_value(f"logo.png,new,0,{new}")
