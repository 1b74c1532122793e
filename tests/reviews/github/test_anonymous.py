"""The import without a token, within the anonymous rate limit."""

import time

import pytest

from tests.support.audit_factories import get_audit
from tests.support.github_helpers import fail_requests, get_import_status, get_reviewers, merge_pull, open_pull
from tests.support.github_server import build_user, run_with_github
from tests.support.repositories import build_signed_message
from tests.support.review_helpers import get_pull, search_changes
from tests.support.service import reserve_unreachable_url

pytestmark = pytest.mark.slow


@pytest.fixture
def sync_next_hour(github, sync, monkeypatch):
    """A function that resets the rate limit to `request_count`, syncs without a token, and returns the paths."""
    monkeypatch.setenv("REVTRAIL_GITHUB_API_URL", github.url)

    def run_sync(request_count):
        now = github.reset_time + 60
        monkeypatch.setattr(time, "time", lambda: now)
        github.anonymous_request_count, github.reset_time = request_count, now + 3600
        sync(token="")
        assert len(github.requests) <= request_count
        return [request.path.split("/", 4)[4] for request in github.requests]

    return run_sync


@pytest.fixture
def heads(source, github, sync):
    """The heads of the approved pull requests 1 and 2, merged in that order, and of the open 3."""
    heads = {}
    for number in (1, 2, 3):
        request, [heads[number]] = open_pull(github, source, number)
        request.add_review("priya", "APPROVED")
        request.add_review_comment("priya", "Why?")
        if number < 3:
            merge_pull(source, request)
    # The merge time decides the order, not the update time.
    github.pulls[1].clock = github.pulls[3].clock
    github.pulls[1].add_issue_comment("zed", "Thanks")
    return heads


def test_list_alone_gives_states_and_merged_commits(service, heads, sync_next_hour):
    assert sync_next_hour(1) == ["pulls"]
    assert [get_pull(service, number)["status"] for number in heads] == ["merged", "merged", "open"]
    assert heads[2] in get_pull(service, 2)["merged_commits"]
    assert get_pull(service, 2)["notice"] == "Not imported from GitHub yet: reviews, comments, check results."


def test_newest_merge_gets_reviews_first(service, heads, sync_next_hour):
    assert sync_next_hour(4) == ["pulls", "pulls/2/commits", "issues/2/events", "pulls/2/reviews"]
    assert get_reviewers(service, heads[2]) == [("priya", "github")]


def test_audit_is_incomplete_only_for_commits_without_imported_reviews(service, heads, sync_next_hour):
    sync_next_hour(4)
    results = [get_audit(service, f"{heads[number]}~1..{heads[number]}", require="review") for number in (1, 2)]
    assert [report["result"] for report in results] == ["incomplete", "passed"]


def test_audit_waits_for_merge_that_can_reveal_maintainer(service, github, heads, sync_next_hour):
    github.pulls[2].reviews[0]["author_association"] = "CONTRIBUTOR"
    github.pulls[1].events[-1]["actor"] = build_user("priya")
    for expected_result in ("incomplete", "passed"):
        sync_next_hour(4)
        assert get_audit(service, f"{heads[2]}~1..{heads[2]}", require="review")["result"] == expected_result


@pytest.mark.parametrize("url", ["/demo/", "/demo/+changes"])
def test_page_shows_progress(service, heads, sync_next_hour, url):
    sync_next_hour(4)
    status = get_import_status(service, url)
    assert "Of 3 pull requests, reviews are imported for 1, and comments and checks for 0." in status
    assert "Set REVTRAIL_GITHUB_TOKEN" in status


def test_later_syncs_fetch_each_resource_once(service, heads, sync_next_hour):
    paths = [path for request_count in (6, 6, 60) for path in sync_next_hour(request_count) if path != "pulls"]
    assert len(paths) == len(set(paths)) == 21
    assert [get_pull(service, number)["notice"] for number in heads] == [None] * 3
    assert get_import_status(service) == ""


def test_audit_waits_for_reviews_but_not_for_comments(service, heads, sync, sync_next_hour):
    sync_next_hour(14)
    sync(token="")
    assert "comments" in get_pull(service, 1)["notice"]
    assert get_audit(service, f"{heads[1]}~1..{heads[2]}", require="review")["result"] == "passed"


def test_merge_while_rate_limited_makes_audit_incomplete(service, source, heads, sync, sync_next_hour):
    sync_next_hour(14)
    source.create_commit(build_signed_message("Squashed"))
    sync(token="")
    assert get_audit(service, "main~1..main", require="review")["result"] == "incomplete"


def test_list_longer_than_rate_limit_is_resumed(service, github, sync_next_hour):
    github.page_size = 1
    for number in range(1, 5):
        github.open_pull(number)
    sync_next_hour(2)
    github.pulls[1].clock = github.pulls[4].clock
    github.pulls[1].update_fields()
    sync_next_hour(2)
    sync_next_hour(3)
    assert [change.pull_number for change in search_changes(service, "is:open")] == [1, 4, 3, 2]


def test_token_ends_anonymous_pause(service, heads, sync, sync_next_hour):
    sync_next_hour(1)
    sync()
    assert get_pull(service, 1)["notice"] is None


def test_low_rate_limit_defers_list_until_branch_moves(source, github, sync, sync_next_hour):
    sync_next_hour(20)
    sync(token="")
    assert github.requests == []
    source.create_commit()
    sync(token="")
    assert len(github.requests) == 1


def test_private_repository_fails_neither_sync_nor_audit(service, source, github, sync, monkeypatch):
    source.create_commit(build_signed_message("Reviewed", "Reviewed-by: Hal <hal@example.org>"))
    fail_requests(github, "/pulls", 404)
    sync(token="")
    assert get_audit(service, "main~1..main", require="review")["result"] == "passed"
    monkeypatch.setenv("REVTRAIL_GITHUB_API_URL", github.url)
    assert "It may need REVTRAIL_GITHUB_TOKEN" in get_import_status(service)


def test_unreachable_api_does_not_fail_sync(service, sync, caplog):
    with reserve_unreachable_url() as url:
        service.run_command("sync", env={"REVTRAIL_GITHUB_API_URL": url})
    assert "cannot be reached" in caplog.text


def test_clone_of_github_repository_sends_no_request(service, source, github):
    source.create_commit()
    source.run_git("remote", "add", "origin", f"{github.url}/example/library.git")
    run_with_github(service, github, "add", source.path, token="")
    assert github.requests == []
