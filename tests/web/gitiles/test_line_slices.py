import pytest
from playwright.sync_api import expect

from tests.support.gitiles_helpers import get_href, get_html, get_texts
from tests.support.repositories import Repository
from tests.support.service import create_service

LINES = [f"int value_{number} = {number}; // {'<' * 100}" for number in range(1, 2401)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A file whose HTML is over 1 MB. Its second commit inserts the first line."""
    source = Repository(tmp_path_factory.mktemp("line-slices") / "source")
    source.create_commit(files={"long.c": "\n".join(LINES[1:]) + "\n"})
    source.create_commit(files={"long.c": "\n".join(LINES) + "\n"})
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield service


@pytest.mark.parametrize("url", ["/demo/+/main/long.c", "/demo/+blame/main/long.c"])
def test_long_file_is_shown_completely_over_two_pages_under_1_mb(site, url):
    first = get_html(site, url)
    second = get_html(site, url + get_href(first, "Next"))
    assert get_texts(first, "//code[@class='line-text']") + get_texts(second, "//code[@class='line-text']") == LINES
    line_ids = [int(line_id) for page in (first, second) for line_id in page.xpath("//div[@class='lines']/div/@id")]
    assert line_ids == list(range(1, 2401))
    assert len(site.get_response(url).data) < 1_000_000
    assert get_html(site, url + get_href(second, "Previous")).xpath("//div[@class='lines']/div/@id")[0] == "1"


def test_line_past_end_selects_last_slice(site):
    page = get_html(site, "/demo/+/main/long.c?line=99999")
    assert page.xpath("//div[@class='lines']/div/@id")[-1] == "2400"


def test_blame_slice_that_starts_inside_run_repeats_its_origin(site):
    origins = "//div[@class='origin']/a/@href"
    first, second = (get_html(site, f"/demo/+blame/main/long.c?line={line}").xpath(origins) for line in (1, 2400))
    assert (len(first), second) == (2, first[1:])


def test_link_to_line_in_other_slice_opens_and_highlights_it(site, page):
    with site.run_server() as url:
        page.goto(f"{url}/demo/+/main/long.c#2300")
        line = page.locator(".lines > .selected")
        expect(line).to_be_in_viewport()
        expect(line.locator("code")).to_have_text(LINES[2299])
        expect(line.locator("code span").first).to_have_text("int")
