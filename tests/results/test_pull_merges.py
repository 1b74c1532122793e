"""A run on refs/pull/N/merge counts for the pull request."""

import pytest

from tests.support.evidence_factories import create_test_merge, get_card_text, get_requirements, merge_pull, open_pull
from tests.support.page_helpers import get_texts
from tests.support.pull_requests import create_merge_ref
from tests.support.result_factories import build_acl_output, build_junit_output
from tests.support.review_helpers import get_pull, search_changes

pytestmark = pytest.mark.slow


@pytest.fixture
def pull(service, source):
    """A pull request that is behind main, so that its test merge has a tree of its own."""
    source.create_commit_with_new_tree()
    pull = open_pull(source, 1)
    pull.base = source.create_commit_with_new_tree()
    pull.merge = create_test_merge(source, pull)
    service.add_repository(source)
    return pull


def test_run_on_test_merge_counts_for_request_but_not_for_its_head(service, pull, job):
    run = job.upload_files(build_acl_output(pull.merge, "+A"), config="neon")
    assert (run["commit_known"], run["pull_request"], run["warnings"]) == (True, 1, [])
    assert get_requirements(get_pull(service, 1))["Tests"] == ("met", "Every test run passed.")
    assert [change.pull_number for change in search_changes(service, "tests:passed")] == [1]
    assert get_texts(service.get_response("/demo/+changes", q="tests:passed"), "//td[@class='tests']") == ["passed"]
    assert "Ran on the test merge of #1." in get_card_text(service.get_response("/demo/+pull/1"), "Tests")
    assert "The test merge" in service.get_response(f"/demo/+run/{run['id']}").text
    head = service.get_commit(pull.head)
    assert (head["tests"]["status"], [series["commit"] for series in head["pre_merge_tests"]]) == ("none", [pull.merge])


def test_failure_on_test_merge_blocks_request_and_is_compared_with_target_branch(service, pull, job):
    base_run = job.upload_run(pull.base, "+A")
    job.upload_run(pull.head, "+A")
    run = job.upload_run(pull.merge, "-A")
    assert get_requirements(get_pull(service, 1))["Tests"][0] == "blocked"
    assert search_changes(service, "status:open tests:passed") == []
    comparison = service.get_response(f"/api/v1/runs/{run}/comparison").json
    assert (comparison["base"]["id"], comparison["counts"]["newly_failing"]) == (base_run, 1)


def test_run_on_test_merge_counts_for_merged_commit_with_its_tree(service, source, pull, job):
    job.upload_files(build_junit_output("+A"), commit="refs/pull/1/merge")
    merged = merge_pull(source, pull)
    source.run_git("update-ref", "-d", "refs/pull/1/merge")
    service.run_command("sync")
    tests = service.get_commit(merged)["tests"]
    assert (tests["status"], tests["series"][0]["commit"]) == ("passed", pull.merge)


def test_run_on_newer_test_merge_replaces_older_after_sync(service, source, pull, job):
    job.upload_run(pull.merge, "-A")
    source.create_commit_with_new_tree()
    job.upload_run(create_test_merge(source, pull), "+A")
    assert get_requirements(get_pull(service, 1))["Tests"][0] == "blocked"
    service.run_command("sync")
    assert get_requirements(get_pull(service, 1))["Tests"][0] == "met"


def test_pass_for_another_request_with_same_head_hides_no_failure(service, source, pull, job):
    job.upload_run(pull.merge, "-A")
    source.run_git("update-ref", "refs/pull/2/head", pull.head)
    create_merge_ref(source, 2, base="main^")
    service.run_command("sync")
    job.upload_run(source.get_sha("refs/pull/2/merge"), "+A")
    assert get_requirements(get_pull(service, 1))["Tests"][0] == "blocked"
    assert 1 in [change.pull_number for change in search_changes(service, "tests:failed")]


def test_run_on_test_merge_does_not_count_for_later_push(service, source, pull, job):
    job.upload_run(pull.merge, "+A")
    source.run_git("switch", "--quiet", "--detach", "refs/pull/1/head")
    source.run_git("update-ref", "refs/pull/1/head", source.create_commit_with_new_tree())
    source.run_git("switch", "--quiet", "main")
    service.run_command("sync")
    assert get_requirements(get_pull(service, 1))["Tests"] == ("missing", "Needs passing tests.")


def test_run_on_test_merge_of_hidden_request_is_hidden(service, source, pull, job):
    run = job.upload_run(pull.merge, "+A")
    merged = merge_pull(source, pull)
    service.run_command("repo", "set", "demo", "--exclude-ref", "refs/pull/*")
    service.run_command("sync")
    service.get_response(f"/api/v1/runs/{run}", 404)
    commit = service.get_commit(merged)
    assert (commit["tests"]["status"], commit["pre_merge_tests"], commit["pull_request"]) == ("none", [], None)
