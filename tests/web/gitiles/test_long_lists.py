import pytest

from revtrail.web.gitiles import log
from tests.support.gitiles_helpers import get_href, get_html, get_texts
from tests.support.repositories import Repository
from tests.support.service import create_service

NAMES = [f"{number:04}.html" for number in range(1200)]


@pytest.fixture(scope="module")
def generated_site(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("long-lists") / "source")
    source.create_commit(files={f"docs/{name}": "generated\n" for name in NAMES})
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield service


def test_long_directory_is_listed_completely_over_two_pages(generated_site):
    first = get_html(generated_site, "/demo/+/main/docs")
    second = get_html(generated_site, "/demo/+/main/docs" + get_href(first, "Next"))
    assert get_texts(first, "//ol/li") + get_texts(second, "//ol/li") == NAMES
    assert get_texts(second, "//nav[@aria-label='More entries']/*") == ["Previous", "1,001 to 1,200 of 1,200 entries"]


def test_directory_offset_past_end_is_not_found(generated_site):
    assert "must be below 1,200" in generated_site.get_response("/demo/+/main/docs", 404, entry=1200).text


def test_commit_page_links_to_diff_for_remaining_files(generated_site):
    page = get_html(generated_site, "/demo/+/main")
    assert "1,200 files changed" in get_texts(page, "//h2")
    assert len(page.xpath("//ul[@class='files']/li")) == 301
    diff = get_html(generated_site, get_href(page, "900 more files"))
    assert diff.xpath("//section/@data-path")[0] == "docs/0300.html"


def test_fuller_log_over_file_budget_links_to_next_file_in_diff(generated_site, monkeypatch):
    monkeypatch.setattr(log, "_MAX_LISTED_FILES", 20)
    page = get_html(generated_site, "/demo/+log/main?pretty=fuller")
    assert get_texts(page, "//ul[@class='files']/li/a[1]") == [*(f"docs/{n}" for n in NAMES[:20]), "1,180 more files"]
    url, _, anchor = get_href(page, "1,180 more files").partition("#")
    assert get_html(generated_site, url).xpath("//section[@id=$id]/@data-path", id=anchor) == ["docs/0020.html"]
