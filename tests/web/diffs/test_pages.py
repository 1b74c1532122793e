import base64
import html
import re

import pytest

from tests.support.diff_history import NOTES
from tests.support.gitiles_helpers import get_html, get_texts
from tests.support.repositories import Repository, run_git


def find_panel(page, path):
    [section] = page.xpath("//section[@data-path=$path]", path=path)
    return section


def get_side_lines(file, side_code):
    """Return the text of each visible line on the side `side_code` (L or R), by line number."""
    cells = file.xpath(f".//td[contains(@id, '{side_code}')]")
    code = "following-sibling::td[contains(@class, 'code')]"
    return {int(cell.text): cell.xpath(code)[0].text_content() for cell in cells}


def test_commit_diff_has_header_counts_and_anchors(diff_service, history):
    page = get_html(diff_service, "/demo/+/basic^!/")
    assert get_texts(page, "//pre[@class='message']") == ["Show basic"]
    assert get_texts(page, "//div[@class='diff-bar']/h2") == ["3 files changed +2,002 −1"]
    assert get_texts(page, "//details[contains(@class, 'diff-list')]//li") == [
        "Mcode.c+2 −1",
        "Alarge.txt+2,000",
        "Mlogo.pngbinary",
    ]
    assert page.xpath("//section[@class='diff-file']/@id") == ["F0", "F1", "F2"]
    assert get_texts(page, "//mark") == ["50", "5000"]
    names = {f"/demo/+/{history.get_sha(tag)}/code.c" for tag in ("root", "basic")}
    assert names <= set(find_panel(page, "code.c").xpath("header//a/@href"))


def test_range_diff_has_no_commit_header(diff_service):
    page = get_html(diff_service, "/demo/+diff/root..many/code.c")
    assert not page.xpath("//pre[@class='message']")
    assert page.xpath("//section/@data-path") == ["code.c"]


def test_root_commit_is_compared_with_the_empty_tree(diff_service):
    page = get_html(diff_service, "/demo/+/root^!/")
    assert get_texts(page, "//pre[@class='message']") == ["Show root"]
    assert get_texts(page, "//section/header/abbr") == ["A", "A", "A"]


@pytest.mark.parametrize("view", ["unified", "split"])
def test_full_file_link_shows_both_versions(diff_service, history, view):
    url = "/demo/+/basic^!/"
    [link] = get_html(diff_service, f"{url}?view={view}").xpath("//a[@data-full-file]/@href")
    file = find_panel(get_html(diff_service, url + link), "code.c")
    assert file.xpath(".//table/@class") == [view]
    for side_code, tag in (("L", "root"), ("R", "basic")):
        assert get_side_lines(file, side_code) == dict(
            enumerate(history.run_git("show", f"{tag}:code.c").split("\n"), 1)
        )


def test_large_file_loads_only_through_its_link(diff_service):
    file = find_panel(get_html(diff_service, "/demo/+/basic^!/"), "large.txt")
    assert get_side_lines(file, "R") == {}
    [link] = file.xpath(".//a[@data-load]/@href")
    assert len(get_side_lines(find_panel(get_html(diff_service, f"/demo/+/basic^!/{link}"), "large.txt"), "R")) == 2000


def test_file_indexes_continue_across_pages(diff_service):
    page = get_html(diff_service, "/demo/+/many^!/?page=2")
    assert page.xpath("//section[@class='diff-file']/@id") == [f"F{n}" for n in range(300, 305)]


def test_panel_describes_each_change_type(diff_service):
    page = get_html(diff_service, "/demo/+/special^!/")

    def get_panel_text(path):
        return " ".join(find_panel(page, path).text_content().split())

    assert "file → symbolic link" in get_panel_text("special/link")
    assert "file → executable (100644 → 100755)" in get_panel_text("special/run")
    assert "The file is empty." in get_panel_text("special/empty")
    assert f"Subproject commit {'1' * 40}" in get_panel_text("special/module")
    assert re.search(r"code\.c → special/moved\.c 9\d% similar", get_panel_text("special/moved.c"))
    assert get_side_lines(find_panel(page, "special/space"), "R") == {1: "a  bCR"}
    text = find_panel(page, "special/text")
    assert (get_side_lines(text, "L")[1], get_side_lines(text, "R")[1]) == ("caf\\xe9", "caf\\xe8")
    assert len(text.xpath(".//td[@class='code ins']/span[@class='no-newline']")) == 1
    assert get_side_lines(find_panel(page, 'special/<b>"caf\\xe9 ?#%\n.c'), "R") == {1: "int a; /* U+202E */"}


def test_whitespace_is_ignored_on_request(diff_service):
    page = get_html(diff_service, "/demo/+/special^!/special/space?w=1")
    assert get_texts(page, "//div[@class='diff-body']") == ["Only whitespace changed."]


@pytest.mark.parametrize("mount", ["", "/plugins/gitiles"])
def test_fragment_urls_of_diff_page_resolve(diff_service, mount):
    page = get_html(diff_service, f"{mount}/demo/+/special^!/special")
    urls = [url for url in page.xpath("//@data-old-highlight-url | //@data-new-highlight-url") if url]
    assert len(urls) == 2
    for url in urls:
        assert url.startswith(f"{mount}/demo/")
        assert 'class="hl-type"' in diff_service.get_response(url).json[0]
    [hunks] = page.xpath("//@data-hunks")
    for index, path in enumerate(page.xpath("//section/@data-path")):
        assert get_html(diff_service, f"{hunks}&file={index}").get("data-path") == path


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("+/basic^!/?view=sideways", 400),
        ("+/basic^!/?file=-1", 400),
        ("+/basic^!/?page=²", 400),
        ("+/basic^!/?file=3", 404),
        ("+/basic^!/?page=2", 404),
        ("+/special^!/absent.c", 404),
        ("+patch/--output=x", 404),
        ("+patch/topic/%C4", 404),
        ("+hunks/basic/?file=0", 404),
        ("+hunks/{basic}/", 404),
        ("+highlight/{special}/special", 404),
        ("+highlight/{special}/special/module", 404),
        ("+lines/{basic}/code.c?part=end", 400),
    ],
)
def test_invalid_diff_requests_are_rejected(diff_service, history, url, status):
    diff_service.get_response(
        "/demo/" + url.format(basic=history.get_sha("basic"), special=history.get_sha("special")), status
    )


def test_diff_endpoints_return_404_for_unreachable_commit(service, source):
    kept = source.create_commit(files={"a.c": "int a;\n"})
    hidden = source.create_commit(files={"a.c": "int secret;\n"})
    source.run_git("reset", "--hard", kept)
    service.add_repository(source)
    for url in ("patch/{0}", "highlight/{0}/a.c", "lines/{0}/a.c?part=all", "hunks/{0}..{1}/?file=0"):
        service.get_response("/demo/+" + url.format(hidden, kept), 404)


def test_text_format_is_git_diff_in_base64(diff_service, history):
    body = diff_service.get_response("/demo/+/root..special/?format=TEXT").data
    expected = history.run_git("diff", "-M60%", "root", "special", "--") + "\n"
    assert len(body) > 65_536
    assert base64.b64decode(body, validate=True) == expected.encode(errors="surrogateescape")


def test_downloaded_patches_rebuild_the_history(diff_service, history, tmp_path):
    copy = Repository(tmp_path / "copy")
    for tag in ("root", "basic", "many", "plain", "special"):
        copy.run_git("am", stdin=diff_service.get_response(f"/demo/+patch/{tag}").data)
        assert copy.get_sha("HEAD^{tree}") == history.get_sha(f"{tag}^{{tree}}")


def test_patch_error_for_date_before_1970_links_to_text_diff(service, source):
    (source.path / "a.c").write_text("old\n")
    source.run_git("add", "a.c")
    source.run_git("commit", "--quiet", "--message=Import", "--date=@0 -0500")
    service.add_repository(source)
    page = html.unescape(service.get_response("/demo/+patch/main", 400).text)
    [diff] = re.findall(r"dated before 1970.* at (\S+TEXT)", page)
    assert b"+old" in base64.b64decode(service.get_response(f"/demo/{diff}").data)


@pytest.mark.parametrize("view", ["unified", "split"])
def test_notes_go_under_their_lines_and_none_is_dropped(diff_service, view):
    page = get_html(diff_service, f"/review?view={view}")
    assert sorted(get_texts(page, "//q")) == sorted(" ".join(map(str, location)) for location in NOTES)
    for anchor, note in (("F0R50", "code.c new 50"), ("F0L80", "code.c old 80"), ("F1R7", "large.txt new 7")):
        assert note in get_texts(page, f"//td[@id='{anchor}']/../following-sibling::tr[1]//q")


def test_blobless_diff_lists_files_as_unavailable(tracked_computelibrary, computelibrary):
    text = tracked_computelibrary.get_response("/ml/ComputeLibrary/+/0094c023^!/").text
    paths = run_git(computelibrary, "diff-tree", "-r", "--name-only", "0094c023^", "0094c023").split()
    assert re.findall(r'data-path="(.*?)"', html.unescape(text)) == paths
    assert text.count("The content is not available") == 13
    assert "not available" in tracked_computelibrary.get_response("/ml/ComputeLibrary/+patch/0094c023", 404).text
