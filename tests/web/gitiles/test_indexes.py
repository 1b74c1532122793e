"""The lists of repositories and refs."""

import lxml.html
import pytest

from tests.support.gitiles_helpers import get_href, get_html, get_json, get_text, get_texts


def test_host_index_lists_repositories_in_each_format(site, history, mount):
    repos = get_json(site, f"{mount}/")
    assert list(repos) == ["c++/empty", "ml/demo"]
    assert repos["ml/demo"] == {
        "name": "ml/demo",
        "clone_url": str(history.path),
        "description": "An invented library",
    }
    assert "description" not in repos["c++/empty"]
    assert site.get_response(f"{mount}/?format=TEXT").text == "c++/empty\nml/demo\n"
    page = get_html(site, f"{mount}/")
    assert get_href(page, "ml/demo") == f"{mount}/ml/demo/"
    assert "An invented library" in get_text(page)


def test_host_index_filters_by_prefix(site, history, mount):
    repos = get_json(site, f"{mount}/ml/?b=main&b=nothing")
    assert {key: (repo["name"], repo["branches"]) for key, repo in repos.items()} == {
        "demo": ("ml/demo", {"main": history.get_sha()})
    }
    assert (
        site.get_response(f"{mount}/ml?format=TEXT&b=main&b=nothing").text == f"{history.get_sha()} {'-' * 40} demo\n"
    )


def test_repository_page_shows_description_readme_and_refs(site, history, repo_url):
    page = get_html(site, repo_url)
    for expected in ("An invented library", f"git clone {history.path}", "Second title", "Show odd"):
        assert expected in get_text(page)
    assert get_href(page.xpath("//aside")[0], "topic/side") == f"{repo_url}/+/refs/heads/topic/side"
    assert get_json(site, repo_url)["name"] == "ml/demo"


def test_empty_repository_has_no_refs_or_log(site):
    assert "Empty Repository" in get_text(get_html(site, "/c++/empty/"))
    assert get_json(site, "/c++/empty/+refs") == {}
    assert "No branches or tags." in get_text(get_html(site, "/c++/empty/+refs"))
    site.get_response("/c++/empty/+log", 404)


def test_refs_json_and_text_match_git(site, history, repo_url):
    refs = get_json(site, f"{repo_url}/+refs")
    assert list(refs) == sorted(refs)
    assert refs["HEAD"] == {"value": history.get_sha(), "target": "refs/heads/main"}
    assert refs["refs/tags/v1.0"] == {"value": history.get_sha("v1.0"), "peeled": history.get_sha()}
    assert refs["refs/tags/root"] == {"value": history.get_sha("root")}
    expected = history.run_git("show-ref", "--head", "--dereference", "--heads", "--tags")
    assert site.get_response(f"{repo_url}/+refs?format=TEXT").text == expected + "\n"


@pytest.mark.parametrize(
    ("suffix", "keys"),
    [
        ("/heads", ["main", "topic/side"]),
        ("%2Fheads", ["main", "topic/side"]),
        ("/heads/topic/", ["side"]),
        ("/heads/main", ["refs/heads/main"]),
        ("/heads/ma", []),
    ],
)
def test_refs_json_strips_prefix_but_not_exact_name(site, suffix, keys):
    assert list(get_json(site, f"/ml/demo/+refs{suffix}")) == keys


def test_refs_page_sorts_tracked_branch_and_newest_tag_first(site):
    page = get_html(site, "/ml/demo/+refs")
    assert get_texts(page, "//td[1]/a") == [
        "main",
        "topic/side",
        "v1.0",
        "odd",
        "merge",
        "rename",
        "side",
        "edit",
        "root",
    ]
    assert get_href(page, "3 behind") == "/ml/demo/+log/refs/heads/topic/side..refs/heads/main"


def test_refs_page_form_redirects_to_range(site, repo_url):
    [form] = get_html(site, f"{repo_url}/+refs").find_class("compare-refs")
    [other_action] = form.xpath(".//@formaction")
    assert site.get_response(f"{form.action}?from=+topic/side&to=", 302).location == f"{repo_url}/+log/topic/side..HEAD"
    assert site.get_response(f"{other_action}?from=root&to=v1.0~2", 302).location == f"{repo_url}/+/root..v1.0%7E2/"
    assert "named nothing" in get_text(get_html(site, f"{other_action}?from=root&to=nothing", 404))


def test_unrelated_branch_has_no_ahead_or_behind_count(service, source):
    source.create_commit()
    source.run_git("branch", "pages", source.run_git("commit-tree", "-m", "Pages", "HEAD^{tree}"))
    service.add_repository(source)
    actions = get_texts(get_html(service, "/demo/+refs"), "//td[@class='actions']")
    assert actions == ["[log] [files] [tgz]", "separate history [log] [files] [tgz]"]


def test_blob_tag_is_listed_without_link(service, source):
    source.create_commit(files={"key": "text\n"})
    source.run_git("tag", "key", "HEAD:key")
    service.add_repository(source)
    assert get_json(service, "/demo/+refs/tags") == {"key": {"value": source.get_sha("HEAD:key")}}
    assert get_texts(get_html(service, "/demo/+refs"), "//td[1]/a") == ["main"]
    service.get_response("/demo/+log/key", 404)


def test_repository_without_tracked_branch_has_no_broken_link(service, source):
    source.run_git("checkout", "--quiet", "-b", "one")
    source.create_commit()
    source.run_git("branch", "two")
    source.run_git("checkout", "--quiet", "--detach")
    source.run_git("tag", "of-a-tree", "HEAD^{tree}")
    service.add_repository(source, name="two words")
    page = lxml.html.fromstring(service.get_response("/two words/").text)
    assert "of-a-tree" in page.text_content()
    assert not page.xpath("//a[contains(@href, 'of-a-tree')]")
    [log] = page.xpath("//a[.='Full log']/@href")
    assert source.get_sha()[:8] in service.get_response(log).text
    assert "no tracked branch" in service.get_response("/two words/+audit", 404).text
