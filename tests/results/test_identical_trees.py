"""A run counts for every commit with the same tree, and for no other."""

from types import SimpleNamespace

import pytest
from lxml import html

from tests.support.audit_factories import get_audit
from tests.support.evidence_factories import get_card_text, merge_pull, open_pull
from tests.support.page_helpers import get_texts
from tests.support.repositories import Repository
from tests.support.result_factories import CiJob, get_test_number
from tests.support.service import create_service

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Two tested pull requests. #1 is merged with its own tree, and #2 on top of it with another."""
    source = Repository(tmp_path_factory.mktemp("trees") / "source")
    base = source.create_commit_with_new_tree()
    first, second = open_pull(source, 1), open_pull(source, 2)
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        job = CiJob(service)
        job.upload_run(base, "+A")
        run = job.upload_run(first.head, "-A")
        job.upload_run(second.head, "+A")
        same, different = merge_pull(source, first), merge_pull(source, second)
        service.run_command("sync")
        yield SimpleNamespace(service=service, head=first.head, run=run, same=same, different=different, base=base)


def test_api_gives_run_of_identical_tree_and_its_commit(history):
    tests = history.service.get_commit(history.same)["tests"]
    assert (tests["status"], [series["commit"] for series in tests["series"]]) == ("failed", [history.head])
    runs = history.service.get_response("/api/v1/runs", commit=history.same).json["items"]
    assert [(run["id"], run["commit"]) for run in runs] == [(history.run, history.head)]


def test_commit_page_says_where_run_ran(history):
    card = get_card_text(history.service.get_response(f"/demo/+/{history.same}"), "Tests")
    assert card.startswith("Tests failed")
    assert f"Ran on {history.head[:7]}" in card
    assert "1 newly failing" in card


def test_log_search_and_audit_count_run_of_identical_tree(history):
    service = history.service
    assert get_texts(service.get_response("/demo/+log/main"), "//td[@class='tests']") == ["none", "failed", "passed"]
    assert service.search_commits("branch:main tests:failed") == [history.same]
    assert service.search_commits("branch:main tests:none") == [history.different]
    report = get_audit(service, "main", require="tests")
    assert {item["sha"]: item["tests"] for item in report["items"]} == {
        history.base: "passed",
        history.same: "failed",
        history.different: "none",
    }


def test_test_history_includes_run_of_identical_tree(history):
    service = history.service
    [series] = service.get_response(f"/api/v1/tests/{get_test_number(service, 'A')}").json["series"]
    assert (series["breakage"]["last_good"], series["breakage"]["first_bad"]) == (history.base, history.same)


def test_branch_badge_follows_latest_tested_commit_like_overview(history):
    service = history.service
    [run] = service.get_response("/api/v1/overview").json["attention"]["tests"]
    assert (run["status"], run["sha"]) == ("failed", history.same)
    assert "tests: failed" in service.get_response("/demo/+badge/tests.svg").text
    assert "tests: none" in service.get_response("/demo/+badge/tests.svg", rev=history.different).text


def test_run_of_different_tree_is_pre_merge_result(history):
    commit = history.service.get_commit(history.different)
    assert (commit["tests"]["status"], commit["tests"]["series"]) == ("none", [])
    assert [series["status"] for series in commit["pre_merge_tests"]] == ["passed"]
    response = history.service.get_response(f"/demo/+/{history.different}")
    assert "Pre-merge results, from a different tree: neon on" in get_card_text(response, "Tests")
    assert not get_texts(response, "//section[h2[starts-with(., 'Tests')]]//*[contains(@class, 'success')]")


def test_failed_pre_merge_result_has_badge(service, source, job):
    source.create_commit_with_new_tree()
    pull = open_pull(source, 1)
    source.create_commit_with_new_tree()
    merged = merge_pull(source, pull)
    service.add_repository(source)
    job.upload_run(pull.head, "-A")
    response = service.get_response(f"/demo/+/{merged}")
    assert get_texts(response, "//ul[contains(@class, 'pre-merge')]//*[contains(@class, 'danger')]") == ["failed"]


def test_tests_card_names_failing_test_without_baseline(service, source, job):
    sha = source.create_commit_with_new_tree()
    service.add_repository(source)
    job.upload_run(sha, "+Passes -Fails")
    card = get_card_text(service.get_response(f"/demo/+/{sha}"), "Tests")
    assert "Fails" in card
    assert "Passes" not in card


def test_overview_distinguishes_series_of_one_configuration(service, source, job):
    sha = source.create_commit_with_new_tree()
    service.add_repository(source)
    job.upload_run(sha, "+Add", "--filter=Add")
    job.upload_run(sha, "-Pool", "--filter=Pool")
    card = get_card_text(service.get_response("/demo/"), "Tests")
    assert "Add" in card
    assert "Pool" in card


def test_later_run_on_identical_tree_closes_failure(service, source, job):
    first, second = source.create_commit_with_new_tree(), source.create_commit()
    service.add_repository(source)
    job.upload_run(first, "-A")
    retry = job.upload_run(second, "+A")
    assert [service.get_commit(sha)["tests"]["on_retry"] for sha in (first, second)] == [True, True]
    job.delete_run(retry)
    assert service.search_commits("tests:failed") == [second, first]


def test_own_pass_does_not_hide_failure_on_identical_tree(service, source, job):
    first, second = source.create_commit_with_new_tree(), source.create_commit()
    service.add_repository(source)
    job.upload_run(first, "-A", config="opencl")
    job.upload_run(second, "+A")
    assert service.get_commit(second)["tests"]["status"] == "failed"


def test_run_of_unsynced_commit_counts_for_its_tree_after_sync(service, source, job):
    first = source.create_commit_with_new_tree()
    service.add_repository(source)
    job.upload_run(source.create_commit(), "+A")
    assert service.get_commit(first)["tests"]["status"] == "none"
    service.run_command("sync")
    assert service.get_commit(first)["tests"]["status"] == "passed"


def test_run_of_restricted_commit_counts_for_no_other_commit(service, source, job):
    public = source.create_commit_with_new_tree()
    secret = source.create_commit()
    service.add_repository(source)
    job.upload_run(public, "-Public")
    job.upload_run(secret, "+Public +Secret")
    source.run_git("reset", "--quiet", "--hard", public)
    service.run_command("sync")
    job.upload_run(secret, "+Public +Secret", config="secret-board")
    tests = service.get_commit(public)["tests"]
    assert (tests["status"], [series["commit"] for series in tests["series"]]) == ("failed", [public])
    for url in ("/demo/", "/demo/+log/main", "/demo/+tests", f"/demo/+/{public}", f"/api/v1/runs?commit={public}"):
        text = service.get_response(url).text
        assert (secret[:7] in text, "secret-board" in text) == (False, False), url
    assert service.get_response("/api/v1/runs", commit=secret).json["items"] == []


def test_gap_in_branch_health_links_to_exactly_the_untested_commits(service, shas, job):
    for index in (1, 6):
        job.upload_run(shas[index], "+A")
    [link] = html.fromstring(service.get_response("/demo/+tests").text).xpath("//tr[@class='gap']//a")
    assert link.text == "4 commits without a run"
    listed = get_texts(service.get_response(link.get("href")), "//td[@class='sha']")
    assert listed == [sha[: len(listed[0])] for sha in shas[5:1:-1]]
