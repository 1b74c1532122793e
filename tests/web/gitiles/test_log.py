import lxml.etree
import pytest

from tests.support.gitiles_helpers import get_href, get_html, get_json, get_log_shas, get_text, get_texts
from tests.support.repositories import START_TIME

ALL_TAGS = "odd merge rename side edit root"
ATOM = {"a": "http://www.w3.org/2005/Atom"}


@pytest.fixture(scope="module")
def sha_by_tag(history):
    return {tag: history.get_sha(tag) for tag in ALL_TAGS.split()}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("", ALL_TAGS),
        ("/v1.0/?n=many", ALL_TAGS),
        ("/main~1?n=2", "merge rename"),
        ("/side..main", "odd merge rename"),
        ("/main..side", ""),
        ("/side...rename", "rename side"),
        ("/merge^!", "merge side"),
        ("/root^!", "root"),
        ("/main?reverse&n=2", "root edit"),
        ("/main?first-parent=on", "odd merge rename edit root"),
        ("/main?topo-order=true", "odd merge side rename edit root"),
        ("/main?no-merges=1&n=2", "odd rename"),
        ("/main?no-merges=0&n=2", "odd merge"),
        ("/main?author=Tobias", "edit"),
        ("/main?author=TOBIAS", "edit"),
        ("/main?committer=PRÍYA+", "side"),
        ("/main?after=2023-11-14&before=2023-11-14", ALL_TAGS),
        ("/main?until=2023-11-13", ""),
        ("/main?author=%25", ""),
        ("/main?committer=priya@", "side"),
        ("/main?grep=reviewed-BY:.*venkat", "edit"),
        ("/main?grep=show+r&author=Mira&n=1", "rename"),
        ("/main?after=2023-11-14T22:16:20&before=2023-11-14T23:17:20%2B01:00", "rename side"),
        ("/main?since=2023-11-15", ""),
        ("/main?after=0001-01-01&until=9999-12-31", ALL_TAGS),
        ("/main/src/core.c", "rename edit root"),
        ("/main/src/core.c?follow=0", "rename"),
        ("/main/src/core.c?first-parent", "rename edit root"),
        ("/main/src/core.c?reverse", "root edit rename"),
        ("/root..main/src/core.c", "rename edit"),
        ("/main/src/", "rename edit root"),
        ("/main/gone.txt", "rename root"),
        ("/main/sr", ""),
        ("/main/../source", ""),
    ],
)
def test_log_applies_range_path_and_filters(site, sha_by_tag, url, expected):
    assert get_log_shas(site, f"/ml/demo/+log{url}") == [sha_by_tag[tag] for tag in expected.split()]


@pytest.mark.parametrize(
    ("query", "page", "previous", "next_tag"),
    [
        ("n=5", "odd merge rename side edit", None, "root"),
        ("n=6", ALL_TAGS, None, None),
        ("n=2&s={odd}", "odd merge", None, "rename"),
        ("n=2&s={merge}", "merge rename", "odd", "side"),
        ("n=2&s={side:.7}", "side edit", "merge", "root"),
        ("n=2&s={root}", "root", "side", None),
        ("n=2&s={side}&reverse=true", "side rename", "root", "merge"),
        ("n=1&s={rename}&no-merges", "rename", "odd", "side"),
        ("s={merge}&no-merges", "", None, None),
        ("s={side}&first-parent", "", None, None),
    ],
)
def test_log_start_parameter_selects_page(site, sha_by_tag, repo_url, query, page, previous, next_tag):
    payload = get_json(site, f"{repo_url}/+log/main?{query.format(**sha_by_tag)}")
    assert [entry["commit"] for entry in payload.pop("log")] == [sha_by_tag[tag] for tag in page.split()]
    assert payload == {key: sha_by_tag[tag] for key, tag in (("previous", previous), ("next", next_tag)) if tag}


def test_log_start_outside_branch_is_empty(site, sha_by_tag):
    assert get_json(site, f"/ml/demo/+log/topic/side/?s={sha_by_tag['odd']}") == {"log": []}


def test_log_rejects_repeated_start_parameter(site, sha_by_tag):
    site.get_response(f"/ml/demo/+log/main?s={sha_by_tag['odd']}&s={sha_by_tag['root']}", 404)


def test_log_name_status_adds_tree_diff(site, sha_by_tag):
    commits = [get_json(site, f"/ml/demo/+/{sha}") for sha in sha_by_tag.values()]
    assert get_json(site, "/ml/demo/+log?name-status=1")["log"] == commits
    for commit in commits:
        del commit["tree_diff"]
    assert get_json(site, "/ml/demo/+log?name-status=true")["log"] == commits


def test_log_page_shows_ref_labels_and_rename_notes(site, sha_by_tag, repo_url):
    [row] = get_html(site, f"{repo_url}/+log/main?n=1").xpath("//tbody/tr")
    assert get_texts(row, "td")[:4] == [sha_by_tag["odd"][:8], "Show odd main v1.0 odd", "Mira Okonkwo", "2023-11-14"]
    assert get_href(row, "Show odd") == f"{repo_url}/+/{sha_by_tag['odd']}"
    assert "Renamed from src/old.c" in get_texts(get_html(site, f"{repo_url}/+log/main/src/core.c"), "//tbody/tr")[0]
    full = get_texts(get_html(site, f"{repo_url}/+log/main/src/core.c?pretty=full"), "//article//h2")
    assert full[0] == "Show rename rename Renamed from src/old.c"


def test_log_page_reports_no_commits(site, repo_url):
    for query in ("", "?pretty=full"):
        assert "No commits" in get_text(get_html(site, f"{repo_url}/+log/main/never{query}"))


def test_log_pagination_links_preserve_parameters(site, sha_by_tag):
    page = get_html(site, f"/ml/demo/+log/main?n=2&pretty=full&s={sha_by_tag['rename']}")
    assert get_href(page, "Next") == f"/ml/demo/+log/main?n=2&pretty=full&s={sha_by_tag['edit']}"
    assert get_href(page, "Previous") == "/ml/demo/+log/main?n=2&pretty=full"


@pytest.mark.parametrize(
    ("pretty", "expected"),
    [
        ("unknown", {"Mira"}),
        ("committeroneline", {"Priya"}),
        ("full", {"Mira", "Priya", "Signed-off-by"}),
        ("fuller", {"Mira", "Priya", "Signed-off-by", "side.txt"}),
    ],
)
def test_log_pretty_parameter_selects_fields(site, pretty, expected):
    text = get_text(get_html(site, f"/ml/demo/+log/side^!?pretty={pretty}"))
    assert {word for word in ("Mira", "Priya", "Signed-off-by", "side.txt") if word in text} == expected


@pytest.mark.slow
def test_log_page_size_has_default_and_maximum(service, source):
    commit = "commit refs/heads/main\ncommitter A <a@example.org> {} +0000\ndata 0\n"
    source.run_git("fast-import", "--quiet", stdin="".join(commit.format(START_TIME + n) for n in range(10_001)))
    service.add_repository(source)
    assert len(get_log_shas(service, "/demo/+log")) == 100
    max_page = get_json(service, "/demo/+log?n=99999")
    assert (len(max_page["log"]), max_page["next"]) == (10_000, source.get_sha("main~10000"))


def get_feed_links(site, url):
    response = site.get_response(url)
    assert response.mimetype == "application/atom+xml"
    return lxml.etree.fromstring(response.data).xpath("a:entry/a:link/@href", namespaces=ATOM)


def test_log_has_atom_feed(site, sha_by_tag, repo_url):
    feed_url = get_href(get_html(site, f"{repo_url}/+log/main/src/core.c?author=Mira&pretty=full"), "Atom feed")
    assert get_feed_links(site, feed_url) == [
        f"http://localhost{repo_url}/+/{sha_by_tag[tag]}" for tag in ("rename", "root")
    ]


def test_search_has_atom_feed(site, sha_by_tag):
    assert get_feed_links(site, "/-/feed?q=author:tobias") == [f"http://localhost/ml/demo/+/{sha_by_tag['edit']}"]


def test_feed_replaces_control_characters_and_supports_etag(service, source):
    source.create_commit("Colour \x1b[31m<red>\x1b[0m & ]]>\n")
    service.add_repository(source)
    url = "/demo/+log?format=ATOM"
    assert len(get_feed_links(service, url)) == 1
    conditional_headers = {"If-None-Match": service.get_response(url).headers["ETag"]}
    assert service.client.get(url, headers=conditional_headers).status_code == 304
    source.create_commit()
    service.run_command("sync")
    assert service.client.get(url, headers=conditional_headers).status_code == 200
