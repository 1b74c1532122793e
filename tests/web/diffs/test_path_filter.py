import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.web.diffs.directories import count_files_by_subdirectory
from tests.support.gitiles_helpers import get_href, get_html, get_texts
from tests.support.repositories import Repository
from tests.support.service import create_service

HEADING = "//div[@class='diff-bar']/h2/text()[1]"
DIRECTORY_LINKS = "//nav[@class='diff-directories']//a"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """From v1 to v2, six files change, and src/old is deleted. src/temporary exists only between them."""
    source = Repository(tmp_path_factory.mktemp("path-filter") / "source")
    files = {"src/old/a.c": "a\n", "src/old/b.c": "b\n", "src/cpu/kernels/add.c": "add\n", "same.txt": "same\n"}
    source.create_commit(files=files)
    source.run_git("tag", "v1")
    source.create_commit(files={"src/temporary": "temporary\n", "src/old/a.c": None, "src/old/b.c": None})
    edits = {
        "src/cpu/kernels/add.c": "sum\n",
        "src/cpu/kernels/mul.c": "mul\n",
        "docs/<b>.md": "text\n",
        "top": "top\n",
    }
    source.create_commit(files={"src/temporary": None} | edits)
    source.run_git("tag", "v2")
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield service


def get_heading(page):
    return page.xpath(HEADING)[0].strip()


def get_tab_urls(page):
    return page.xpath("//nav[@class='tabs']/a[. = 'Log' or . = 'Files']/@href")


def test_diff_links_to_each_changed_directory(site):
    page = get_html(site, "/demo/+/v1..v2/")
    assert get_texts(page, DIRECTORY_LINKS) == ["docs/ 1", "src/ 4"]
    assert page.xpath(f"{DIRECTORY_LINKS}/@href") == ["/demo/+/v1..v2/docs", "/demo/+/v1..v2/src"]


def test_filtered_diff_links_to_subdirectories_and_to_all_files(site):
    page = get_html(site, "/demo/+/v1..v2/src")
    assert get_heading(page) == "4 files changed at this path"
    assert get_texts(page, DIRECTORY_LINKS) == ["All paths", "cpu/kernels/ 2", "old/ 2"]
    assert get_heading(get_html(site, get_href(page, "All paths"))) == "6 files changed"


def test_directory_links_keep_display_options(site):
    page = get_html(site, "/demo/+/v1..v2/src/cpu?view=split&w=1&file=1")
    assert get_href(page, "All paths") == "/demo/+/v1..v2/?view=split&w=1"


def test_diff_of_deleted_directory_lists_its_files(site):
    page = get_html(site, "/demo/+/v1..v2/src/old")
    assert page.xpath("//section/@data-path") == ["src/old/a.c", "src/old/b.c"]


def test_diff_of_unknown_path_names_both_revisions(site):
    assert "There is no “typo” in v1 or v2." in site.get_response("/demo/+/v1..v2/typo", 404).text


def test_diff_of_unchanged_path_links_to_all_files(site):
    page = get_html(site, "/demo/+/v1..v2/same.txt")
    assert get_texts(page, "//p[@class='notice']") == ["No files differ at this path."]
    assert get_href(page, "All paths") == "/demo/+/v1..v2/"


def test_diff_from_blame_counts_other_files_of_commit(site):
    page = get_html(site, get_href(get_html(site, "/demo/+blame/v2/src/cpu/kernels/add.c"), "[diff]"))
    assert get_heading(page) == "1 file changed at this path"


def test_range_buttons_keep_path(site):
    page = get_html(site, "/demo/+/v1..v2/src/old")
    assert get_href(page, "Swap sides") == "/demo/+/v2..v1/src/old"
    assert get_href(get_html(site, get_href(page, "Commits")), "View diff") == "/demo/+/v1..v2/src/old"


def test_log_of_path_on_neither_side_links_to_complete_diff(site):
    assert get_href(get_html(site, "/demo/+log/v1..v2/src/temporary"), "View diff") == "/demo/+/v1..v2/"


@pytest.mark.parametrize("url", ["+/v1/src", "+blame/v1/same.txt", "+log/v1/src", "+/v1", "+/v2..v1/"])
def test_log_and_files_tabs_keep_ref(site, url):
    assert get_tab_urls(get_html(site, f"/demo/{url}")) == ["/demo/+log/v1", "/demo/+/v1/"]


def test_tabs_of_commit_id_open_tracked_branch(site):
    page = get_html(site, f"/demo/+/{site.get_commit('v1')['sha']}")
    assert get_tab_urls(page) == ["/demo/+log/refs/heads/main", "/demo/+/refs/heads/main/"]


@given(st.sets(st.lists(st.sampled_from(["a", "ab", "b"]), max_size=4).map(lambda names: "/".join([*names, "file"]))))
def test_subdirectory_counts_match_path_filter(paths):
    counts = count_files_by_subdirectory(paths)
    for directory, file_count in counts:
        assert 0 < file_count == sum(path.startswith(f"{directory}/") for path in paths) < len(paths)
    remaining = {path for path in paths if not path.startswith(tuple(f"{directory}/" for directory, _ in counts))}
    assert len({posixpath.dirname(path) for path in remaining}) <= 1
