from revtrail.web.diffs.components import FILES_PER_PAGE
from tests.support.gitiles_helpers import get_bytes, get_href, get_html, get_json, get_text, get_texts
from tests.support.gitiles_history import CHANGE_ID, generate_source_code

NULL_SHA = "0" * 40


def test_commit_json_has_gitiles_fields(site, history, repo_url):
    person = {"name": "Tobias Lindqvist", "email": "tobias@example.org", "time": "Tue Nov 14 23:15:20 2023 +0100"}
    payload = get_json(site, f"{repo_url}/+/edit")
    assert list(payload) == ["commit", "tree", "parents", "author", "committer", "message", "notes", "tree_diff"]
    assert payload | {"tree_diff": len(payload["tree_diff"])} == {
        "commit": history.get_sha("edit"),
        "tree": history.get_sha("edit^{tree}"),
        "parents": [history.get_sha("root")],
        "author": person,
        "committer": person,
        "message": history.run_git("log", "-1", "--format=%B", "edit"),
        "notes": "A later thought\n",
        "tree_diff": 2,
    }
    assert "Edit \\u003cone\\u003e line" in site.get_response(f"{repo_url}/+/edit?format=JSON").text


def test_commit_json_lists_each_change_type(site, history):
    def build_side(name, revision=None, path="/dev/null"):
        oid, mode = (history.get_sha(f"{revision}:{path}"), 33188) if revision else (NULL_SHA, 0)
        return {f"{name}_id": oid, f"{name}_mode": mode, f"{name}_path": path}

    payload = get_json(site, "/ml/demo/+/rename")
    score = int(history.run_git("diff", "--name-status", "edit", "rename", "--", "src")[1:4])
    assert "notes" not in payload
    assert payload["tree_diff"] == [
        {"type": "delete", **build_side("old", "edit", "gone.txt"), **build_side("new")},
        {"type": "add", **build_side("old"), **build_side("new", "rename", "lone/er/est/file")},
        {
            "type": "rename",
            **build_side("old", "edit", "src/old.c"),
            **build_side("new", "rename", "src/core.c"),
            "score": score,
        },
    ]


def test_commit_json_of_merge_has_empty_tree_diff(site):
    assert get_json(site, "/ml/demo/+/merge")["tree_diff"] == []


def test_commit_json_of_root_commit_lists_additions(site):
    assert [change["type"] for change in get_json(site, "/ml/demo/+/root")["tree_diff"]] == ["add"] * 6


def test_commit_date_keeps_offset_and_pads_day(service, source):
    source.run_git("commit", "--allow-empty", "--message=Early", "--date=2019-11-01T02:26:48-03:30")
    service.add_repository(source)
    assert get_json(service, "/demo/+/main")["author"]["time"] == "Fri Nov 01 02:26:48 2019 -0330"


def test_commit_text_is_raw_object(site, history, repo_url):
    assert get_bytes(site, f"{repo_url}/+/edit").decode() == history.run_git("cat-file", "commit", "edit") + "\n"
    assert site.get_response(f"{repo_url}/+/edit?format=TEXT").headers["X-Gitiles-Object-Type"] == "commit"


def test_commit_page_shows_metadata_tree_and_readme(site, history, repo_url):
    page, sha, parent = get_html(site, f"{repo_url}/+/edit"), history.get_sha("edit"), history.get_sha("root")
    rows = {get_text(row[0]): row[1] for row in page.xpath("//table[@class='metadata']//tr")}
    assert get_text(rows["author"]) == "Tobias Lindqvist <tobias@example.org> Tue Nov 14 23:15:20 2023 +0100"
    assert get_href(rows["commit"], "[log]") == f"{repo_url}/+log/{sha}"
    assert get_href(rows["commit"], "[tgz]") == f"{repo_url}/+archive/{sha}.tar.gz"
    assert get_href(rows["tree"], history.get_sha("edit^{tree}")) == f"{repo_url}/+/{sha}/"
    assert get_href(rows["parent"], parent) == f"{repo_url}/+/{parent}"
    assert get_href(rows["parent"], "[diff]") == f"{repo_url}/+/{sha}%5E%21/"
    message, note = page.xpath("//pre[@class='message']")
    assert message.text_content() == history.run_git("log", "-1", "--format=%B", "edit")
    assert get_texts(message, "a") == ["https://example.org/why", CHANGE_ID]
    assert get_text(note) == "A later thought"
    assert get_texts(page, "//ol[@class='tree']/li") == ["README.md", "docs/", "gone.txt", "logo.png", "src/"]
    assert get_texts(page, "//*[contains(@class, 'readme')]//*[self::h1 or self::h2]") == ["README.md", "Second title"]
    assert get_texts(page, "//*[@class='breadcrumbs']") == ["localhost / ml / demo / edit"]
    assert {"Code Review", "Sign In"} <= set(get_texts(page, "//header//a"))


def test_change_id_links_to_review(site):
    message = get_html(site, "/ml/demo/+/edit").find_class("message")[0]
    assert site.get_response(get_href(message, CHANGE_ID), 302).location == f"/ml/demo/+change/{CHANGE_ID}"


def test_commit_page_shows_readme_at_that_commit(site):
    assert get_texts(get_html(site, "/ml/demo/+/root"), "//*[contains(@class, 'markdown')]/h1") == ["First title"]


def test_changed_files_link_to_diff_anchors(site, history):
    page = get_html(site, "/ml/demo/+/rename")
    assert "3 files changed" in get_texts(page, "//h2")
    assert get_texts(page, "//ul[@class='files']/li") == [
        "gone.txt [Deleted - diff]",
        "lone/er/est/file [Added - diff]",
        "src/core.c [Renamed from src/old.c - diff]",
    ]
    diff = f"/ml/demo/+/{history.get_sha('rename')}%5E%21/"
    assert page.xpath("//ul[@class='files']/li/a[2]/@href") == [f"{diff}#F{index}" for index in range(3)]
    assert get_html(site, diff).xpath("//*[@id='F2']/@data-path") == ["src/core.c"]
    assert "1 file changed" in get_texts(get_html(site, "/ml/demo/+/side"), "//h2")


def test_changed_files_label_copies(service, source):
    source.create_commit(files={"a": generate_source_code(20)})
    source.create_commit(files={"a": None, "b": generate_source_code(20), "c": generate_source_code(20, [1])})
    service.add_repository(source)
    items = get_texts(get_html(service, "/demo/+/main"), "//ul[@class='files']/li")
    assert items == ["b [Renamed from a - diff]", "c [Copied from a - diff]"]


def test_last_listed_file_links_to_its_diff(service, source):
    index = FILES_PER_PAGE - 1
    source.create_commit(files={f"{n:04}": "" for n in range(FILES_PER_PAGE + 1)})
    service.add_repository(source)
    diff_url, _, anchor = get_html(service, "/demo/+/main").xpath("//ul/li/a[2]/@href")[index].partition("#")
    assert get_html(service, diff_url).xpath("//*[@id=$id]/@data-path", id=anchor) == [f"{index:04}"]


def test_merge_page_has_diff_per_parent_and_no_file_list(site, history):
    page, sha = get_html(site, "/ml/demo/+/merge"), history.get_sha("merge")
    diffs = page.xpath("//a[.='[diff]']/@href")
    assert diffs == [f"/ml/demo/+/{sha}%5E{n}..{sha}/" for n in (1, 2)]
    assert "changed" not in " ".join(get_texts(page, "//h2"))
    assert get_html(site, diffs[0]).xpath("//section/@data-path") == ["side.txt"]


def test_annotated_tag_is_shown_above_commit(site, history):
    tag = get_text(get_html(site, "/ml/demo/+/v1.0").xpath("//main/*")[0])
    assert tag == (
        f"tag{history.get_sha('v1.0')} v1.0 taggerPriya Venkat <priya@example.org> Tue Nov 14 23:20:20 2023 +0100 "
        f"object{history.get_sha()} First release"
    )
