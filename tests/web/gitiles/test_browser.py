import pytest

FILE_URL = "/ml/demo/+/main/src/core.c"


def get_selected_lines(page):
    return page.locator(".lines > .selected").evaluate_all("rows => rows.map(row => row.id)")


def test_line_selection_is_preserved_in_blame_link(page, site_url):
    page.goto(site_url + FILE_URL)
    page.locator(".lines .hl-type").first.wait_for()
    page.get_by_role("link", name="5", exact=True).click()
    page.get_by_role("link", name="3", exact=True).click(modifiers=["Shift"])
    assert (page.url, get_selected_lines(page)) == (f"{site_url}{FILE_URL}#3-5", ["3", "4", "5"])
    page.get_by_role("link", name="[blame]").click()
    page.locator(".blame .selected").first.wait_for()
    assert get_selected_lines(page) == ["3", "4", "5"]


def test_file_search_works_with_keyboard(page, site_url):
    page.goto(f"{site_url}/ml/demo/+find/main/")
    page.get_by_label("File name").press_sequentially("core")
    page.get_by_role("heading", name="1 file", exact=True).wait_for()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url(site_url + FILE_URL)


def test_log_form_filters_by_author(page, site_url):
    page.goto(f"{site_url}/ml/demo/+log/main")
    page.get_by_text("Filter and format").click()
    page.get_by_label("Author").fill("Tobias")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url("**/main?author=Tobias*")
    assert page.locator("td.subject > a:first-child").all_inner_texts() == ["Edit <one> line"]


@pytest.mark.parametrize("name", ["page.html", "image.svg"])
def test_raw_file_is_displayed_as_text(page, site_url, name):
    page.goto(f"{site_url}/ml/demo/+raw/main/{name}")
    assert "alert(1)" in page.locator("pre").inner_text()


@pytest.mark.parametrize(
    "path",
    [
        "+refs",
        "+/v1.0",
        "+/main/odd",
        "+/main/src/core.c",
        "+/main/docs/guide.md",
        "+blame/main/src/core.c",
        "+log/main?pretty=fuller&reverse",
        "+grep/main?s=value",
    ],
)
def test_page_fits_mobile_viewport(page, site_url, path):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.goto(f"{site_url}/ml/demo/{path}").status == 200
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
