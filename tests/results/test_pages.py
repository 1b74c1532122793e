"""The pages and badges of test results."""

import csv
import json
import re
import shlex
from xml.etree import ElementTree

from revtrail.results.models import Outcome
from revtrail.sample.result_generator import SyntheticTest
from tests.support.account_helpers import SessionClient, sign_in
from tests.support.result_factories import count_runs, get_test_number


def get_badge_label(service, kind, **query):
    response = service.get_response(f"/demo/+badge/{kind}.svg", **query)
    assert response.mimetype == "image/svg+xml"
    return ElementTree.fromstring(response.text).get("aria-label")


def test_lists_show_each_configuration_and_exports_only_the_status(service, shas, job):
    job.upload_run(shas[-1], "-A")
    job.upload_run(shas[-1], "+A", config="opencl")
    for page in ("/demo/+log/main", "/demo/+log/main?pretty=full", "/-/search?q=tests:failed"):
        assert re.findall(r'aria-label="(\w+: \w+)"', service.get_response(page).text) == [
            "neon: failed",
            "opencl: passed",
        ]
    assert "opencl" not in service.run_command("query", "tests:failed").stdout
    [row] = csv.DictReader(service.run_command("query", "tests:failed", "--format=csv").stdout.splitlines())
    [item] = json.loads(service.run_command("query", "tests:failed", "--format=json").stdout)
    assert row["tests"] == item["tests"]["status"] == "failed"


def test_failing_config_is_not_collapsed(service, shas, job):
    for number in range(11):
        job.upload_run(shas[-1], "+A", config=f"arm{number}")
    job.upload_run(shas[-1], "-A", config="x86")
    log = service.get_response("/demo/+log/main").text
    assert "x86: failed" in log
    assert "+4</span>" in log
    for url in ("/demo/+/main", "/demo/+tests", f"/demo/+test/{get_test_number(service, 'A')}"):
        visible, collapsed = service.get_response(url).text.split('class="collapsible"')
        assert ("x86" in visible, "arm9" in visible, "arm9" in collapsed) == (True, False, True)


def test_chart_is_limited_to_most_frequent_configs(service, shas, job):
    for number in range(7):
        job.upload_run(shas[-1], "+A", config=f"arm{number}")
    job.upload_run(shas[0], "+A", config="arm6")
    charted = set(re.findall(r", (arm\d): 100%", service.get_response("/demo/+tests").text))
    assert (len(charted), "arm6" in charted) == (6, True)


def test_badges_show_test_and_dco_status(service, source, shas, job):
    assert (get_badge_label(service, "tests"), get_badge_label(service, "dco")) == ("tests: none", "DCO: pass")
    job.upload_run(shas[-1], "-A")
    job.upload_run(shas[-1], "+A", config="opencl")
    assert get_badge_label(service, "tests") == "tests: failed"
    assert get_badge_label(service, "tests", config="opencl") == "tests: passed"
    assert get_badge_label(service, "tests", config="other") == "tests: none"
    job.upload_run(shas[-1], "+A")
    tip = source.create_commit_with_new_tree("Not signed off\n")
    service.run_command("sync")
    assert (get_badge_label(service, "tests", rev=tip), get_badge_label(service, "dco")) == ("tests: none", "DCO: fail")
    assert get_badge_label(service, "tests", rev="main~1") == "tests: passed on retry"


def test_failure_groups_have_rerun_command(service, shas, job):
    tests = [SyntheticTest(f"Pool/Run@Size={size}", Outcome.FAILED, f"{size} values differ") for size in range(7)]
    tests += [SyntheticTest("Pool/Other", Outcome.FAILED, "No padding"), SyntheticTest("Pad/Run", Outcome.FAILED)]
    run = job.upload_run(shas[0], tests, seed=77)
    groups = service.get_response(f"/api/v1/runs/{run}").json["failure_groups"]
    assert [(group["suite"], group["count"]) for group in groups] == [("Pool", 7), ("Pool", 1), ("Pad", 1)]
    assert shlex.split(groups[0]["rerun"]) == ["./arm_compute_validation", "--filter=^Pool/Run@Size=0$", "--seed=77"]
    url = re.search(r'href="([^"]+)">All 7<', service.get_response(f"/demo/+run/{run}").text)[1]
    listing = service.get_response(url.replace("&amp;", "&")).text
    assert (listing.count(">Pool/Run@"), "Pool/Other" in listing) == (7, False)


def test_pages_escape_uploaded_text(service, shas, job):
    text = '<marquee class="x">'
    tests = [SyntheticTest(f"{text}/{text}", Outcome.FAILED, text)]
    job.upload_run(shas[0], [SyntheticTest(tests[0].name)], f"--filter={text}", config=text)
    run = job.upload_run(shas[1], tests, f"--filter={text}", config=text)
    for url in (f"+run/{run}", f"+run/{run}/comparison", "+test/0", "+tests", "+log/main", f"+/{shas[1]}"):
        page = service.get_response(f"/demo/{url}").text
        assert ("<marquee" in page, "&lt;marquee" in page) == (False, True), url


def test_run_page_allows_maintainer_to_delete(service, shas, job):
    run = job.upload_run(shas[0], "+A")
    url = f"/demo/+run/{run}"
    for session, status in ((SessionClient(service), 401), (sign_in(service, "mira"), 403)):
        assert "Delete" not in session.get(url).text
        session.post(f"{url}/delete", status)
    maintainer = sign_in(service, "priya", "maintainer")
    maintainer.post(f"{url}/delete", 400, csrf_token="stale")
    assert f'action="{url}/delete"' in maintainer.get(url).text
    assert f"Run {run} is deleted" in maintainer.get(maintainer.post(f"{url}/delete").location).text
    assert count_runs(service) == 0


def test_pages_handle_invalid_ids_and_parameters(service, shas, job):
    assert "revtrail upload" in service.get_response("/demo/+tests").text
    run, oversized_id = job.upload_run(shas[0], "+A"), 10**30
    for url in (
        f"+run/{oversized_id}",
        "+run/2",
        "+test/1",
        f"+test/{oversized_id}",
        "+tests/nowhere",
        "+test/0?rev=nowhere",
    ):
        service.get_response(f"/demo/{url}", 404)
    service.get_response(f"/demo/+run/{run}/comparison?base={oversized_id}", 404)
    for query in (f"start={oversized_id}", "start=-1", "status=what", "like="):
        service.get_response(f"/demo/+run/{run}?{query}")


def test_browser_navigates_from_branch_health_to_suspects(page, sample_url):
    page.goto(f"{sample_url}/sample/TensorKernels/+tests")
    page.locator(".card").get_by_role("link", name="armv8a-neon").click()
    page.get_by_placeholder("Filter tests").fill("matmul qasymm8 33,17")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=matmul**")
    page.locator(".test-results").get_by_role("link").click()
    page.get_by_role("link", name="Accumulate in 32 bits").click()
    page.wait_for_url("**/+/*")
    page.get_by_role("link", name="3 newly failing").click()
    page.wait_for_url("**/comparison")
    assert page.locator(".test-results tbody tr").count() == 3


def test_pages_fit_mobile_viewport(page, sample, sample_url):
    run = sample.get_response("/api/v1/runs", status=200, config="armv8a-neon").json["items"][0]["id"]
    test = sample.get_response(f"/api/v1/runs/{run}/results").json["items"][0]["test"]
    page.set_viewport_size({"width": 360, "height": 700})
    for url in ("+tests", f"+run/{run}", f"+run/{run}/comparison", f"+test/{test}", "+test?q=pooling"):
        assert page.goto(f"{sample_url}/sample/TensorKernels/{url}").ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, url
