"""Revision resolution, formats, errors and headers common to all Gitiles pages."""

import gzip
import re
from urllib.parse import urljoin

import pytest

from tests.support.gitiles_helpers import get_html, get_json

UNCACHED = "no-cache, no-store, max-age=0, must-revalidate"


@pytest.mark.parametrize(
    ("url_part", "revision"),
    [
        ("HEAD", "main"),
        ("topic/side", "side"),
        ("topic%2Fside", "side"),
        ("heads/topic/side", "side"),
        ("refs/heads/topic/side", "side"),
        ("refs/tags/edit", "edit"),
        ("v1.0", "main"),
    ],
)
def test_revision_names_resolve_like_git(site, history, repo_url, url_part, revision):
    for command in ("+", "+show"):
        assert get_json(site, f"{repo_url}/{command}/{url_part}")["commit"] == history.get_sha(revision)


def test_url_variants_resolve_without_redirect(site, history, mount):
    sha = history.get_sha()
    for url in (f"/ml/demo.git/+/{sha}", f"/ml%2Fdemo/+/{sha[:7]}", f"/ml/demo/%2B/{sha.upper()}"):
        assert get_json(site, mount + url)["commit"] == sha


def test_tag_precedes_branch_and_ref_precedes_short_sha(service, source):
    first, second = source.create_commit(), source.create_commit()
    source.run_git("tag", "ambiguous", first)
    source.run_git("branch", "ambiguous", second)
    source.run_git("branch", first[:8], second)
    source.run_git("branch", "odd@name+1", first)
    service.add_repository(source)
    actual = [get_json(service, f"/demo/+/{name}")["commit"] for name in ("ambiguous", first[:8], "odd@name+1")]
    assert actual == [first, second, first]


@pytest.mark.parametrize(
    ("url_part", "revision", "target"),
    [
        ("+/main~1", "merge", "+/{}"),
        ("+show/merge^2?format=JSON", "side", "+/{}?format=JSON"),
        ("+/v1.0^^~/src/", "edit", "+/{}/src"),
        ("+/edit%5E/", "root", "+/{}/"),
        ("+/v1.0^0", "main", "+/{}"),
        ("+blame/edit~/src/old.c", "root", "+blame/{}/src/old.c"),
        ("+archive/edit^/src.tgz", "root", "+archive/{}/src.tgz"),
    ],
)
def test_ancestor_revision_redirects_to_sha(site, history, repo_url, url_part, revision, target):
    assert (
        site.get_response(f"{repo_url}/{url_part}", 302).location
        == f"{repo_url}/{target.format(history.get_sha(revision))}"
    )


@pytest.mark.parametrize(
    ("url", "status", "reason"),
    [
        *[
            (url, 404, "CANNOT_PARSE_GITILES_VIEW")
            for url in (
                "+nothing/main",
                "+",
                "+/",
                "+//main",
                "+archive",
                "+blame",
                "+blame/main",
                "+show/root..main",
                "+blame/main^!/src/core.c",
                "+archive/root..main.tgz",
                "+archive/main.zip",
                "+archive/main/src/.tgz",
                "+/root...main",
            )
        ],
        *[
            (url, 404, "OBJECT_NOT_FOUND")
            for url in (
                "+/nothing",
                "+/topic",
                "+/topic//side",
                "+/main/nothing",
                "+/main/src/core.c/below",
                "+/root^",
                "+/merge^3",
                "+/main~99999999999",
                "+/main:README.md",
                "+/main^{tree}",
                "+/main@{0}",
                "+/@",
                "+/..main",
                "+/root..",
                "+/main^!x",
                "+/refs/notes/nothing",
                "+log/main?s=main",
                "+log/main?s=",
            )
        ],
        ("+blame/main/empty", 404, "BLAME_REGION_NOT_FOUND"),
        ("+blame/main/src", 404, "UNSUPPORTED_OBJECT_TYPE"),
        ("+/v1.0?format=TEXT", 404, "UNSUPPORTED_OBJECT_TYPE"),
        ("+/main/empty?format=JSON&recursive", 404, "UNSUPPORTED_OBJECT_TYPE"),
        *[
            (url, 400, "UNSUPPORTED_RESPONSE_FORMAT")
            for url in (
                "?format=TEXT",
                "+/main?format=XML",
                "+/main^!?format=JSON",
                "+log/main?format=TEXT",
                "+refs/heads",
                "+blame/main/run.sh?format=TEXT",
                "+doc/main/docs?format=JSON",
            )
        ],
        ("+log/main?n=0", 400, "INCORRECT_PARAMETER"),
        ("+log/main?grep=(", 400, "INCORRECT_PARAMETER"),
        ("+log/main?after=yesterday", 400, "INCORRECT_PARAMETER"),
        ("+archive/main/nothing.tgz", 400, "INCORRECT_OBJECT_TYPE"),
        ("+archive/main/run.sh.tgz", 400, "INCORRECT_OBJECT_TYPE"),
    ],
)
def test_error_page_is_uncached_and_has_reason_header(site, url, status, reason):
    response = site.get_response(f"/ml/demo/{url}", status)
    assert response.mimetype == "text/html"
    assert (response.headers["X-Gitiles-Error"], response.headers["Cache-Control"]) == (reason, UNCACHED)


def test_unknown_repository_is_not_found(site, mount):
    assert site.get_response(f"{mount}/ml/dem?format=JSON", 404).headers["X-Gitiles-Error"] == "REPOSITORY_NOT_FOUND"
    assert site.get_response(f"{mount}/ml/+/main", 404).headers["X-Gitiles-Error"] == "CANNOT_PARSE_GITILES_VIEW"


def test_hidden_objects_are_not_accessible_by_sha(service, source):
    source.create_commit(files={"file": "public\n"})
    secret = source.create_commit(files={"file": "secret\n"})
    source.run_git("update-ref", "refs/changes/01/1/meta", secret)
    source.run_git("reset", "--quiet", "--hard", "HEAD^")
    service.add_repository(source)
    for name in (
        secret,
        secret[:10],
        "refs/changes/01/1/meta",
        source.get_sha("HEAD^{tree}"),
        source.get_sha("HEAD:file"),
    ):
        for command in ("+", "+show", "+log", "+diff", "+raw", "+blame", "+grep", "+find", "+doc"):
            service.get_response(f"/demo/{command}/{name}/file", 404)
        for url in (f"+/{name}", f"+/main..{name}", f"+/{name}..main", f"+archive/{name}.tgz", f"+patch/{name}"):
            service.get_response(f"/demo/{url}", 404)
    assert list(get_json(service, "/demo/+refs")) == ["HEAD", "refs/heads/main"]
    assert get_json(service, f"/demo/+log/main?s={secret}") == {"log": []}


@pytest.mark.parametrize(
    ("query", "accept", "media_type"),
    [
        ("format=json", "text/html", "application/json"),
        ("format=Text&unknown=1", "", "text/plain"),
        ("format=", "application/json", "application/json"),
        ("", "image/png, text/plain;q=0.1, application/json", "text/plain"),
        ("", "*/*, application/json", "text/html"),
        ("", "image/png", "text/html"),
    ],
)
def test_format_parameter_overrides_accept_header(site, query, accept, media_type):
    response = site.client.get(f"/ml/demo/+/main?{query}", headers={"Accept": accept})
    assert (response.status_code, response.mimetype) == (200, media_type)


def test_only_immutable_responses_are_cached(site, history):
    old, new = history.get_sha("root"), history.get_sha("edit")

    def is_cached(url, **headers):
        response = site.client.get(f"/ml/demo/{url}", headers=headers, buffered=True)
        assert response.status_code == 200
        return response.headers["Cache-Control"].startswith("private, max-age=7200")

    for url in (f"+/{new}/", f"+/{new[:8]}/README.md", f"+/{new}?format=JSON", f"+/{old}..{new}", f"+/{new}^!"):
        assert is_cached(url), url
    # The commit page, the log and blame show reviews and tests, which change.
    for url in ("+/main/", f"+/{old}..main", f"+/{new}", f"+log/{new}", f"+blame/{new}/README.md", "+refs"):
        assert not is_cached(url), url
    assert not is_cached(f"+/{new}/", **{"Cache-Control": "no-cache"})


def test_data_response_is_gzipped_attachment_without_cors(site):
    url = "/ml/demo/+log/main?format=JSON"
    response = site.client.get(url, headers={"Accept-Encoding": "gzip", "Origin": "https://example.org"})
    assert gzip.decompress(response.data) == site.get_response(url).data
    assert "Access-Control-Allow-Origin" not in response.headers
    for data_url in (url, "/ml/demo/+/main/run.sh?format=TEXT", "/ml/demo/+/main^!?format=TEXT"):
        assert site.get_response(data_url).headers["Content-Disposition"] == "attachment"


def test_routes_allow_only_get_and_head(site):
    for url in ("+/main", "+archive/main.tgz", "+raw/main/run.sh"):
        response = site.client.head(f"/ml/demo/{url}", buffered=True)
        assert (response.status_code, response.data) == (200, b"")
    assert site.client.post("/ml/demo/+/main").status_code == 405


@pytest.mark.slow
def test_page_links_resolve_and_keep_mount(site, repo_url, mount):
    start_paths = ["/", "/+refs", "/+/v1.0", "/+/rename", "/+/merge", "/+/main/", "/+/main/odd/", "/+/rename^!/"]
    start_paths += ["/+log/main/src/core.c?n=1&pretty=fuller", "/+log/edit..main", "/+blame/main/src/core.c"]
    start_paths += [f"/+/main/{name}" for name in ("empty", "link", "escape", "module", "logo.png", "docs/guide.md")]
    start_paths += ["/+find/main/?q=txt", "/+grep/main/?s=number"]
    urls = {
        urljoin(repo_url + start_path, href).partition("#")[0]
        for start_path in start_paths
        for href in get_html(site, repo_url + start_path).xpath(
            "(//main | //footer | //*[@class='breadcrumbs'])//@href"
        )
    }
    internal_urls = {url for url in urls if url.startswith("/") and "/-/" not in url}
    assert len(internal_urls) > 100
    for url in internal_urls:
        if "/+/" in url and not url.startswith("/c/"):
            assert url.startswith(repo_url), url
        if mount != "/plugins/gitiles":  # The mounts share their views, so only one is crawled.
            continue
        if url.startswith(repo_url):
            site.get_response(url, 302 if url.endswith("/lone") else 200)
        else:
            assert site.client.get(url, follow_redirects=True).status_code == 200, url


def test_gitiles_route_does_not_shadow_other_routes(service):
    routes = service.app.url_map
    rules = [rule for rule in routes.iter_rules() if rule.rule.startswith("/<repo:name>/+") and "GET" in rule.methods]
    assert rules
    for rule in rules:
        path = re.sub(r"<[^>]*>", "1", re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule))
        assert routes.bind("localhost").match(path)[0] == rule.endpoint, path
