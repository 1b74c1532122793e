"""A pull request whose details cannot be fetched."""

import pytest

from tests.support.audit_factories import get_audit
from tests.support.github_helpers import fail_requests, get_import_status, get_votes, open_pull
from tests.support.page_helpers import get_texts
from tests.support.review_helpers import get_pull

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("status", [422, 502])
def test_failing_pull_is_recorded_and_blocks_no_other(service, github, sync, monkeypatch, status):
    for number in (1, 2):
        github.open_pull(number).add_review("priya", "APPROVED")
    fail_requests(github, "/pulls/2/reviews", status)
    sync()
    assert (get_votes(service, 1), get_votes(service, 2)) == ({"priya": 2}, {})
    assert f"GitHub returned {status}" in get_pull(service, 2)["notice"]
    assert get_audit(service, "main", require="review")["result"] != "incomplete"
    monkeypatch.setenv("REVTRAIL_GITHUB_API_URL", github.url)
    assert get_import_status(service) == "1 pull request failed to import, and will be tried again: #2."


def test_next_sync_retries_only_failed_request(service, github, sync):
    github.open_pull(1).add_review("priya", "APPROVED")
    fail_requests(github, "/pulls/1/commits", 422)
    sync()
    assert get_votes(service, 1) == {"priya": 2}
    github.response_hook = lambda request, response: response
    sync()
    assert [request.path.rpartition("/")[2] for request in github.requests] == ["pulls", "commits"]
    assert get_pull(service, 1)["notice"] is None


def test_repeated_failure_delays_retry(github, sync):
    github.open_pull(1)
    fail_requests(github, "/pulls/1/", 422)
    for _ in range(3):
        sync()
    assert len(github.requests) == 1


def test_failed_refetch_keeps_comments_and_updates_votes(service, github, sync):
    request = github.open_pull(1)
    request.add_review("priya", "APPROVED")
    request.add_review_comment("priya", "Why?")
    sync()
    request.add_review("priya", "CHANGES_REQUESTED")
    fail_requests(github, "/pulls/1/comments", 422)
    sync()
    assert (get_votes(service, 1), len(get_pull(service, 1)["threads"])) == ({"priya": -2}, 1)


def test_consecutive_failures_fail_sync(github, sync):
    for number in range(1, 13):
        github.open_pull(number)
    fail_requests(github, "/pulls/", 403)
    assert "10 pull requests failed in a row" in sync(exit_code=1).output
    assert not any("/pulls/2/" in request.path for request in github.requests)


def test_refused_check_runs_are_reported_under_checks(service, source, github, sync):
    open_pull(github, source, 1)
    fail_requests(github, "/check-runs", 403)
    sync()
    change, page = get_pull(service, 1), service.get_response("/demo/+pull/1")
    assert "no Checks permission" in change["notice"]
    assert {item["name"]: item["state"] for item in change["readiness"]["requirements"]}["Comments"] == "met"
    assert get_texts(page, "//section[h2='Checks on GitHub']/p") == ["The results are not imported."]


def test_server_with_only_api_version_2022_is_imported(service, source, github, sync):
    github.api_version = "2022-11-28"
    request, _ = open_pull(github, source, 1)
    request.mark_merged(squashed := source.create_commit("Reworded\n"))
    fail_requests(github, "/events", 404)
    sync()
    assert get_pull(service, 1)["merged_commits"] == [squashed]
