"""Directories, files, Markdown and blame."""

import pytest

from revtrail.browse.files import MAX_BUFFERED_DOWNLOAD_BYTES, MAX_TEXT_BYTES, MAX_TEXT_LINES
from revtrail.browse.markdown import MAX_MARKDOWN_BYTES
from revtrail.browse.trees import to_display_path
from revtrail.web.gitiles.urls import quote_path
from tests.support.gitiles_helpers import get_bytes, get_href, get_html, get_json, get_log_shas, get_text, get_texts
from tests.support.gitiles_history import CHANGE_ID, MODULE_ID, PNG, SPECIAL_FILE_NAMES, generate_source_code
from tests.support.repositories import TOBIAS, run_git


def get_rendered_lines(page):
    return {row.get("id"): row[1].text_content() for row in page.xpath("//*[@class='lines']/div")}


def test_tree_json_has_gitiles_fields(site, history, repo_url):
    tree = get_json(site, f"{repo_url}/+/main/")
    entries = {entry["name"]: entry for entry in tree["entries"]}
    assert tree["id"] == history.get_sha("main^{tree}")
    assert entries["module"] == {"mode": 57344, "type": "commit", "id": MODULE_ID, "name": "module"}
    assert [entries[name]["mode"] for name in ("empty", "run.sh", "src", "link")] == [33188, 33261, 16384, 40960]
    assert all(list(entry) == ["mode", "type", "id", "name"] for entry in tree["entries"])


@pytest.mark.parametrize("query", ["long", "long=yes&recursive=1"])
def test_tree_json_with_long_adds_sizes_and_targets(site, query):
    entries = {entry["name"]: entry for entry in get_json(site, f"/ml/demo/+/main/?{query}")["entries"]}
    assert (entries["empty"]["size"], entries["logo.png"]["size"]) == (0, len(PNG))
    assert entries["link"]["target"] == "src/core.c"
    assert "size" not in entries["link"] | entries["module"]


def test_recursive_tree_json_has_files_and_root_tree_id(site, history):
    tree = get_json(site, "/ml/demo/+/main/lone?recursive")
    assert (tree["id"], [entry["name"] for entry in tree["entries"]]) == (
        history.get_sha("main^{tree}"),
        ["er/est/file"],
    )
    assert get_json(site, "/ml/demo/+/main/lone?recursive&paths_only=1")["paths"] == ["er/est/file"]


@pytest.mark.parametrize(
    ("path", "kind", "mode", "content"),
    [
        ("run.sh", "blob", "100755", b"#!/bin/sh\n"),
        ("logo.png/", "blob", "100644", PNG),
        ("README.md", "blob", "100644", b"# Second title\n"),
        ("empty", "blob", "100644", b""),
        ("escape", "blob", "120000", b"/etc/passwd"),
        ("module", "commit", "160000", MODULE_ID.encode()),
    ],
)
def test_path_text_has_content_type_and_mode(site, repo_url, path, kind, mode, content):
    assert get_bytes(site, f"{repo_url}/+/main/{path}") == content
    headers = site.get_response(f"{repo_url}/+show/main/{path}?format=text").headers
    assert (headers["X-Gitiles-Object-Type"], headers["X-Gitiles-Path-Mode"]) == (kind, mode)


@pytest.mark.parametrize("path", ["", "odd"])
def test_tree_text_matches_ls_tree(site, history, path):
    assert get_bytes(site, f"/ml/demo/+/main/{path}").decode() == history.run_git("ls-tree", f"main:{path}") + "\n"
    assert site.get_response(f"/ml/demo/+/main/{path}?format=TEXT").headers["X-Gitiles-Path-Mode"] == "040000"


def test_path_json_describes_file(site, history):
    file = {"id": history.get_sha("main:README.md"), "repo": "ml/demo", "revision": "HEAD", "path": "README.md"}
    assert get_json(site, "/ml/demo/+/HEAD/README.md") == file


def test_path_json_describes_submodule(site):
    module = {"repo": "ml/demo", "url": "https://example.org/module.git", "revision": MODULE_ID, "path": "module"}
    assert get_json(site, "/ml/demo/+/main/module") == module


def test_tree_page_shows_entries_readme_and_links(site, history, repo_url):
    page = get_html(site, f"{repo_url}/+/main/")
    assert f"tree: {history.get_sha('main^{tree}')}" in get_text(page)
    assert {"link → src/core.c", "src/", f"module @ {MODULE_ID[:8]}"} <= set(get_texts(page, "//ol/li"))
    assert "Second title" in get_text(page)
    inner = get_html(site, f"{repo_url}/+/topic/side/src/")
    assert get_href(inner, "[path history]") == f"{repo_url}/+log/topic/side/src"
    assert get_href(inner, "[tgz]") == f"{repo_url}/+archive/topic/side/src.tar.gz"


def test_autodive_applies_only_to_html(site):
    assert site.get_response("/ml/demo/+/main/lone", 302).location == "/ml/demo/+/main/lone/er/est"
    assert get_texts(get_html(site, "/ml/demo/+/main/lone?autodive=0"), "//ol/li") == ["er/"]
    assert [entry["name"] for entry in get_json(site, "/ml/demo/+/main/lone")["entries"]] == ["er"]


def test_file_page_shows_lines_and_links(site, history, repo_url):
    page = get_html(site, f"{repo_url}/+/main/src/core.c")
    assert get_rendered_lines(page) == {
        str(n): line for n, line in enumerate(generate_source_code(30, [3, 20]).splitlines(), 1)
    }
    assert history.get_sha("main:src/core.c") in get_text(page)
    for label, command in (("[file]", "+"), ("[log]", "+log"), ("[blame]", "+blame"), ("[raw]", "+raw")):
        assert get_href(page, label) == f"{repo_url}/{command}/main/src/core.c"
    assert get_href(page, "[permalink]") == f"{repo_url}/+/{history.get_sha()}/src/core.c"


@pytest.mark.parametrize(
    ("path", "expected_text"),
    [
        ("data.bin", "3-byte binary file"),
        ("empty", "This file is empty."),
        ("link", "Symbolic link to src/core.c"),
        ("escape", "Symbolic link to /etc/passwd"),
        ("module", f"Submodule link to {MODULE_ID} of https://example.org/module.git"),
        ("page.html", "<script>alert(1)</script>"),
    ],
)
def test_file_page_describes_each_file_type(site, path, expected_text):
    assert expected_text in get_text(get_html(site, f"/ml/demo/+/main/{path}"))


@pytest.mark.parametrize("command", ["+", "+blame"])
def test_invisible_characters_are_shown_by_name(site, command):
    page = get_html(site, f"/ml/demo/{command}/main/hidden.c")
    assert get_rendered_lines(page) == {"1": "a /* U+202E */ bCRc", "2": "end"}


def test_file_page_embeds_image(site):
    [source] = get_html(site, "/ml/demo/+/main/logo.png").xpath("//main//img/@src")
    response = site.get_response(source)
    assert (response.mimetype, response.data) == ("image/png", PNG)


def test_markdown_is_rendered_with_links_and_images(site, repo_url):
    [document] = get_html(site, f"{repo_url}/+/main/docs/guide.md").find_class("markdown")
    assert get_href(document, "code") == f"{repo_url}/+/main/src/core.c#3"
    assert document.xpath(".//img/@src")[0].startswith("data:image/png;base64,iVBOR")


def test_show_command_displays_markdown_source(site, repo_url):
    assert get_rendered_lines(get_html(site, f"{repo_url}/+show/main/docs/guide.md"))["1"] == "# Guide"


def test_doc_command_renders_directory_index(site, repo_url):
    assert get_html(site, f"{repo_url}/+doc/main/docs/").findtext(".//title").startswith("Index")


@pytest.mark.parametrize(("number", "name"), list(enumerate(SPECIAL_FILE_NAMES)))
def test_special_file_name_works_in_every_view(site, history, number, name):
    path, content = f"odd/{quote_path(name)}", f"number {number}"
    assert f"/ml/demo/+/main/{path}" in get_html(site, "/ml/demo/+/main/odd").xpath("//ol/li/a/@href")
    for command in ("+", "+blame"):
        assert get_rendered_lines(get_html(site, f"/ml/demo/{command}/main/{path}")) == {"1": content}
    assert site.get_response(f"/ml/demo/+raw/main/{path}").text == f"{content}\n"
    assert get_log_shas(site, f"/ml/demo/+log/main/{path}") == [history.get_sha()]
    assert get_log_shas(site, f"/ml/demo/+log/main/{path}?follow=0") == [history.get_sha()]
    assert get_json(site, f"/ml/demo/+blame/main/{path}")["regions"][0]["path"] == to_display_path(f"odd/{name}")
    assert get_bytes(site, f"/ml/demo/+/main^!/{path}").count(b"+number") == 1
    matches = get_json(site, f"/ml/demo/+grep/main/{path}?s=number")["matches"]
    assert matches == [{"path": to_display_path(f"odd/{name}"), "line_number": 1, "line": content}]


def test_file_views_enforce_size_limits(service, source):
    files = {
        "most-lines": b"\n" * (MAX_TEXT_LINES - 1),
        "too-many-lines": b"\n" * MAX_TEXT_LINES,
        "too-many-bytes": b"x" * MAX_TEXT_BYTES,
        "streamed": bytes(range(256)) * (MAX_BUFFERED_DOWNLOAD_BYTES // 256) + b"!",
        "README.md": b"word " * (MAX_MARKDOWN_BYTES // 5 + 1),
    }
    source.create_commit(files=files)
    service.add_repository(source)
    assert f'id="{MAX_TEXT_LINES - 1}"' in service.get_response("/demo/+/main/most-lines", line=MAX_TEXT_LINES - 1).text
    for name in ("too-many-lines", "too-many-bytes"):
        for command in ("+", "+blame"):
            page = get_html(service, f"/demo/{command}/main/{name}")
            assert f"{len(files[name])}-byte file, too large to show" in get_text(page)
    for name in ("streamed", "too-many-bytes"):
        assert get_bytes(service, f"/demo/+/main/{name}") == files[name]
        assert service.get_response(f"/demo/+raw/main/{name}").data == files[name]
    assert service.get_response("/demo/+/main/README.md", 302).location == "/demo/+show/main/README.md"
    assert not get_html(service, "/demo/+/main").find_class("markdown")


def test_missing_blobs_are_reported_as_unavailable(tracked_computelibrary):
    site, repo = tracked_computelibrary, "/ml/ComputeLibrary"
    for url in ("+/main", "+/main/", "+/main/README.md", "+/main/SConstruct", "+blame/main/SConstruct"):
        page = get_html(site, f"{repo}/{url}")
        assert "not available in this clone" in get_text(page), url
        assert "[raw]" not in get_texts(page, "//a"), url
    for url in ("+raw/main/SConstruct", "+/main/SConstruct?format=TEXT", "+archive/main.tgz", "+patch/main"):
        assert "not available" in get_text(get_html(site, f"{repo}/{url}", 404)), url
    assert get_json(site, f"{repo}/+grep/main/docs?s=Arm") == {"matches": [], "incomplete": "content missing"}
    assert get_json(site, f"{repo}/+find/main/?q=SConstruct")["paths"] == ["SConstruct"]
    assert not any("size" in entry for entry in get_json(site, f"{repo}/+/main/docs?long&recursive")["entries"])
    assert len(get_log_shas(site, f"{repo}/+log/main/SConstruct?n=5&name-status")) == 5


def test_blame_shows_review_and_previous_blame_link(site, history, repo_url):
    runs = get_html(site, f"{repo_url}/+blame/main/src/core.c").find_class("run")
    assert [run.xpath(".//div/@id")[0] for run in runs] == ["1", "3", "4", "20", "21"]
    edit, run_text = history.get_sha("edit"), get_text(runs[1])
    for expected in (edit[:8], "Tobias Lindqvist", "2023-11-14 23:15:20 +0100", "Reviewed by Priya", CHANGE_ID[:9]):
        assert expected in run_text
    assert "No review on record" in get_text(runs[0])
    assert get_href(runs[1], "[diff]") == f"{repo_url}/+/{edit}%5E%21/src/old.c"
    assert get_href(runs[1], "[blame]") == f"{repo_url}/+blame/{history.get_sha('root')}/src/old.c#3"


def test_blame_json_has_regions(site, history):
    author = {"name": "Tobias Lindqvist", "email": "tobias@example.org", "time": "2023-11-14 23:15:20 +0100"}
    region = {"start": 3, "count": 1, "path": "src/old.c", "commit": history.get_sha("edit"), "author": author}
    assert get_json(site, "/ml/demo/+blame/main/src/core.c")["regions"][1] == region


def test_blame_skips_ignored_revisions(service, source):
    original = source.create_commit(files={"code.c": "int  a;\n"})
    reformatted = source.create_commit(files={"code.c": "int a;\n"}, author=TOBIAS)
    ignore_file = f"\ufeff{reformatted.upper()} # Spaces\r\nnot an id\r\n{'f' * 40}\r\n"
    source.create_commit(files={".git-blame-ignore-revs": ignore_file})
    # A common setting in clones. It must not make git look for the file in the server's working directory.
    source.run_git("config", "blame.ignoreRevsFile", ".git-blame-ignore-revs")
    service.add_repository(source)
    for query, expected in (("", original), ("?ignore-revs=0", reformatted)):
        assert [region["commit"] for region in get_json(service, f"/demo/+blame/main/code.c{query}")["regions"]] == [
            expected
        ]
    for query, expected in [("", "Ignoring the 2 commits"), ("?ignore-revs=0", "Including the 2 commits")] * 2:
        assert expected in get_text(get_html(service, f"/demo/+blame/main/code.c{query}"))


def test_blame_reports_missing_earlier_blob(service, source):
    source.create_commit(files={"code.c": "old\n"})
    source.create_commit(files={"code.c": "old\nnew\n"})
    service.add_repository(source)
    blob_id = run_git(source.path, "rev-parse", "HEAD^:code.c")
    (source.path / ".git/objects" / blob_id[:2] / blob_id[2:]).unlink()
    assert "Blame needs the earlier versions" in get_text(get_html(service, "/demo/+blame/main/code.c"))
    service.get_response("/demo/+blame/main/code.c?format=JSON", 404)
