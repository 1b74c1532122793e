"""Checks each page type with axe-core's default rules, and at mobile width."""

from contextlib import closing
from urllib.parse import urljoin

import pytest
from axe_playwright_python.sync_playwright import Axe

from benchmarks.receivers import run_mail_server
from revtrail.sample.builder import build_sample
from tests.support.account_helpers import add_user, sign_in_browser
from tests.support.service import Service

FILE = "main/src/cpu/kernels/MatMul.cpp"
# Relative to the sample's repository.
PAGES = {
    "site": "/ /-/settings /-/search /-/search?q=is:merged /-/search?q=nothing-like-this /-/search?q=reviwer:x "
    "/api/v1/docs /-/unsubscribe /no/such/page +/nosuch",
    "references": "/-/search?q=MatMul.cpp /-/search?q=%2377 /-/search?q=author:mirra+is:merged",
    "commits": "./ +log +log/main?pretty=fuller&n=3 +/main~1 +/v24.06 +/v24.06~2 +/main~1^!/ +refs "
    "+/v24.06..main/?view=split +/{edited} +merged-diff/{edited}",
    "files": f"+/main/ +/{FILE} +/main/README.md +blame/{FILE} +find/main/?q=pool +grep/main/?s=step",
    "reviews": "+changes /q/status:merged /dashboard/self /-/change-search /c/123 /c/124 /c/128 /c/128/1..2 +pull/2",
    "results": "+tests +run/18 +run/28 +run/35/comparison +test?q=matmul +test/{failing}",
    "audits": "+audit +audit?range=public-24.04..main +waivers +waive?target=main +snapshots "
    "+snapshots?tag=public-24.04",
    "releases": "+releases +releases?q=KERN-14 +release/v24.06?q=main~1 +notes +notes?range=nosuch",
    "trackers": "+compare +compare?head=vendor-24.02 +people +person?id=mira@example.org +mailmap +tickets "
    "+ticket/KERN-14",
}
# A full check takes a second, so the later variants repeat only the rules that depend on colour or width.
DISPLAY_VARIANTS = [
    ("light", 1280, {}),
    ("dark", 1280, {"runOnly": ["color-contrast", "link-in-text-block"]}),
    ("dark", 360, {"runOnly": ["scrollable-region-focusable", "link-name", "button-name"]}),
]
RUN_AXE = "options => axe.run({resultTypes: ['violations'], ...options}).then(results => results.violations)"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A separate sample service and its URL, because signing in writes to the database."""
    directory = tmp_path_factory.mktemp("accessibility") / "sample"
    build_sample(directory).database.close()
    with (
        closing(Service(directory)) as service,
        service.run_server("--sample", "--data", directory.parent) as url,
        run_mail_server() as mail_server,
    ):
        add_user(service, "tobias", "maintainer")
        service.run_command("mail", "set", mail_server.url)
        yield service, url


def find_violations(page):
    page.evaluate(Axe().axe_script)
    for scheme, width, options in DISPLAY_VARIANTS:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        location = f"{page.url} ({scheme}, {width})"
        if page.evaluate("document.documentElement.scrollWidth") > width:
            yield f"{location}: scrolls sideways"
        for rule in page.evaluate(RUN_AXE, options):
            node = rule["nodes"][0]
            yield f"{location}: {rule['id']} at {len(rule['nodes'])} such as {node['html']} {node['failureSummary']}"


def assert_accessible(page, base, paths):
    violations = []
    for path in paths:
        status = page.goto(urljoin(base, path)).status
        assert (status == 404) == ("such" in path), f"{path} returned {status}"
        violations += find_violations(page)
    assert not violations, "\n".join(violations)


@pytest.mark.parametrize("kind", PAGES)
def test_sample_pages_are_accessible(page, site, kind):
    service, url = site
    failing = service.get_response("/api/v1/runs/35/results").json["items"][0]["test"]
    [edited] = service.get_response("/api/v1/pulls/6").json["merged_commits"]
    sign_in_browser(page, url, "tobias")
    assert_accessible(page, f"{url}/sample/TensorKernels/", PAGES[kind].format(failing=failing, edited=edited).split())


def test_printable_audit_is_accessible(page, site):
    page.set_content(site[0].get_response("/api/v1/audit", range="v24.02..main", format="html").text)
    assert list(find_violations(page)) == []


def test_empty_site_pages_are_accessible(page, service, source):
    source.create_commit()
    with service.run_server() as url:
        assert_accessible(page, url, ["/", "/-/sign-in"])
        service.add_repository(source)
        assert_accessible(page, f"{url}/demo/", ["./", "+tests", "+tickets", "+waivers", "+compare", "+log/main/none"])


def test_accessibility_check_detects_violation(page):
    page.set_content('<html lang="en"><title>A</title><main><h1>A</h1><button></button></main>')
    assert any("button-name" in violation for violation in find_violations(page))


def test_dark_scheme_changes_background(page, site):
    page.goto(site[1])
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
