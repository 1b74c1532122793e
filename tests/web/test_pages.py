import random

import lxml.html
import pytest

from tests.support.random_history import add_random_commits
from tests.support.repositories import TOBIAS, build_signed_message

REPO = "/sample/TensorKernels"
PAGES = [
    "/",
    f"{REPO}/",
    f"{REPO}/+log",
    f"{REPO}/+/main",
    f"{REPO}/+/v24.06~2",
    "/-/search",
    "/-/search?q=is:merged",
    "/-/search?q=nothing-like-this",
    "/-/search?q=reviwer:x",
    "/api/v1/docs",
    "/no/such/page",
]


def test_user_content_is_escaped(service, source):
    attack = "<script>alert(1)</script>\"'"
    footers = (
        f"Reviewed-by: {attack}",
        "Reviewed-on: javascript:alert(1)",
        f"See: https://example.org/{attack}",
    )
    sha = source.create_commit(
        build_signed_message(attack, *footers), {"<img src=x>.txt": "x"}, author='"onload="x <a\'b@example.org>'
    )
    service.add_repository(source, "--description", attack)
    for url in (
        "/",
        "/demo/",
        "/demo/+log",
        f"/demo/+/{sha}",
        "/-/search?q=alert",
        f"/-/search?q={attack}",
        f"/{attack}",
    ):
        page = lxml.html.fromstring(service.client.get(url).text)
        assert not page.xpath(
            "//script[not(@src)] | //main//img | //*[@onload] | //a[starts-with(@href, 'javascript')]"
        )


def test_log_row_shows_reviewers_verdict_and_tests(service, source):
    source.create_commit(
        build_signed_message("Reviewed work", f"Reviewed-by: {TOBIAS}", "Tested-by: CI <ci@example.org>")
    )
    source.create_commit("Unsigned work\n")
    service.add_repository(source)
    rows = lxml.html.fromstring(service.get_response("/demo/+log").text).xpath("//table[@class='commits']/tbody/tr")
    assert [[cell.text_content().strip() for cell in row[-3:]] for row in rows] == [
        ["none on record", "fail", "none"],
        ["Tobias Lindqvist", "pass", "reported"],
    ]


def test_commit_page_links_resolve(sample):
    for sha in sample.search_commits("is:reverted OR is:cherry-pick OR dco:warn"):
        page = lxml.html.fromstring(sample.get_response(f"{REPO}/+/{sha}").text)
        for href in set(page.xpath("//main//a[starts-with(@href, '/')]/@href")):
            assert sample.client.get(href, follow_redirects=True, buffered=True).status_code == 200, href


def test_search_next_link_leads_to_the_following_page(service, source):
    add_random_commits(source, random.Random(1), 60)
    service.add_repository(source)
    first_page = lxml.html.fromstring(service.get_response("/-/search", q="repo:demo").text)
    [next_url] = first_page.xpath("//a[@rel='next']/@href")
    oldest_sha = service.search_commits("")[-1]
    assert oldest_sha in service.get_response(next_url).text


def test_page_links_keep_path_prefix(sample):
    for url in PAGES:
        response = sample.client.get(url, base_url="http://localhost/prefix", follow_redirects=False)
        urls = lxml.html.fromstring(response.text).xpath("//@href | //@src | //@action")
        assert [href for href in urls if href.startswith("/") and not href.startswith("/prefix/")] == []


def test_csp_forbids_inline_code(sample):
    policy = sample.get_response("/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


@pytest.mark.parametrize("path", ["+/nosuch", "+/main/nosuch", "+run/999", "+ticket/NOSUCH-1"])
def test_repository_error_page_keeps_tabs(sample, path):
    page = lxml.html.fromstring(sample.get_response(f"{REPO}/{path}", 404).text)
    assert f"{REPO}/+audit" in page.xpath("//nav[@class='tabs']/a/@href")


def test_chart_dots_match_line_colour(page, sample_url):
    page.goto(f"{sample_url}{REPO}/+tests")
    line, dot = (page.locator(f"g.chart-1 {shape}").first for shape in ("polyline", "circle"))
    assert dot.evaluate("e => getComputedStyle(e).fill") == line.evaluate("e => getComputedStyle(e).stroke")


def test_commit_search_works_with_keyboard(page, sample_url):
    page.goto(f"{sample_url}{REPO}/")
    page.keyboard.press("/")
    page.keyboard.type("is:merged dco:failed")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="is:merged dco:fail", exact=True).first.press("Enter")
    page.get_by_role("link", name='Revert "Unroll the softmax loop"').press("Enter")
    assert "git commit" in page.locator(".notice .command").inner_text()


def test_host_index_updates_after_first_sync(page, service, source):
    source.create_commit()
    with service.run_server() as url:
        page.goto(url)
        assert page.get_by_text("No repository is tracked yet").is_visible()
        service.add_repository(source)
        page.get_by_role("link", name="demo").wait_for()


def test_repository_search_links_to_site_search(service, source):
    source.create_commit()
    service.add_repository(source)
    service.add_repository(source, name="other")
    page = lxml.html.fromstring(service.get_response("/-/search", q="is:merged", repo="demo").text)
    assert page.xpath("//a[.='search all repositories']/@href") == ["/-/search?q=is:merged"]


def test_mounted_overview_links_to_unmounted_change_list(sample):
    page = lxml.html.fromstring(sample.get_response(f"/plugins/gitiles{REPO}/").text)
    [url] = page.xpath("//h2/a[contains(., 'waiting')]/@href")
    assert "Changes" in sample.get_response(url).text
