import time

import pytest

from revtrail.reviews.github.settings import parse_repository_name
from revtrail.reviews.tables import checkpoints, github_pulls
from tests.support.github_helpers import add_github_repository, get_reviewers, open_pull
from tests.support.github_server import (
    GitHubServer,
    build_error_response,
    build_user,
    run_with_github,
)
from tests.support.page_helpers import build_class_xpath, get_texts
from tests.support.repositories import PRIYA, TOBIAS, Repository, build_signed_message
from tests.support.review_helpers import add_local_review, get_pull, search_changes
from tests.support.service import create_service

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pull_service(tmp_path_factory):
    """A service that has imported two pull requests at one item per page, shared by read-only tests."""
    source = Repository(tmp_path_factory.mktemp("pulls") / "source")
    with create_service(tmp_path_factory) as service, GitHubServer() as github:
        add_github_repository(service, source)
        github.page_size = 1
        request, [head] = open_pull(github, source, 1)
        request.update_fields(
            draft=True, body="Why", labels=[{"name": "perf"}], requested_reviewers=[build_user("zoe")]
        )
        question = request.add_review_comment("tobias", "Is this safe?", side="LEFT")
        request.add_review_comment("mira", "I think so", in_reply_to_id=question)
        request.add_review_comment(
            "mira", "Unsent", pull_request_review_id=request.add_review("mira", "PENDING", "Unsent")
        )
        request.add_review("tobias", "CHANGES_REQUESTED", "Add a test")
        request.add_review("tobias", "COMMENTED")
        request.add_review("priya", "APPROVED")
        request.add_review("stranger", "APPROVED", association="NONE")
        request.add_review("hal", "DISMISSED")
        request.add_issue_comment(None, "From a deleted account")
        github.check_runs[head] = [
            {"name": "build", "status": "completed", "conclusion": "failure", "html_url": "javascript:alert(1)"},
            {"name": "docs", "status": "completed", "conclusion": "skipped"},
        ]
        github.statuses[head] = [{"context": "jenkins", "state": state} for state in ("success", "pending")]
        github.open_pull(2, state="closed")
        run_with_github(service, github)
        yield service


def test_import_stores_pull_metadata(pull_service):
    change = get_pull(pull_service, 1)
    assert (change["status"], change["wip"], change["hashtags"]) == ("open", True, ["perf"])
    assert change["owner"]["email"] == "mira@example.org"


def test_import_maps_review_states_to_votes(pull_service):
    change = get_pull(pull_service, 1)
    votes = {vote["account"]["name"]: vote["value"] for vote in change["votes"]}
    assert votes == {"tobias": -2, "priya": 2, "stranger": 1}


def test_import_stores_requested_reviewer(pull_service):
    change = get_pull(pull_service, 1)
    assert "zoe" in [reviewer["account"]["name"] for reviewer in change["reviewers"]]


def test_import_groups_review_comments_into_thread(pull_service):
    change = get_pull(pull_service, 1)
    [thread] = change["threads"]
    assert (thread["line"], thread["on_old_side"], thread["unresolved"]) == (1, True, True)
    assert [comment["text"] for comment in thread["comments"]] == ["Is this safe?", "I think so"]


def test_import_stores_description_and_review_body_as_messages(pull_service):
    change = get_pull(pull_service, 1)
    assert [message["text"] for message in change["messages"]][:2] == [
        "Why",
        "Requested changes\n\nAdd a test",
    ]


def test_import_omits_pending_review(pull_service):
    change = get_pull(pull_service, 1)
    assert "Unsent" not in str(change)


def test_import_maps_check_runs_and_statuses(pull_service):
    change = get_pull(pull_service, 1)
    assert [(check["name"], check["status"], check["url"]) for check in change["checks"]] == [
        ("build", "failed", None),
        ("docs", "inconclusive", None),
        ("jenkins", "passed", None),
    ]


def test_closed_pull_without_commits_is_abandoned(pull_service):
    assert (get_pull(pull_service, 2)["status"], get_pull(pull_service, 2)["commits"]) == ("abandoned", [])


def test_pull_page_reports_missing_commit(pull_service):
    assert "lacks the commit" in pull_service.get_response("/demo/+pull/2").text


def test_pull_page_lists_checks(pull_service):
    page = pull_service.get_response("/demo/+pull/1")
    assert get_texts(page, "//section[h2='Checks on GitHub']//li") == [
        "build failed",
        "docs inconclusive",
        "jenkins passed",
    ]


def test_pull_page_shows_review_comment_in_diff(pull_service):
    page = pull_service.get_response("/demo/+pull/1")
    assert "Is this safe?" in get_texts(page, f"//*[@id='files']{build_class_xpath('prose')}")


def test_approval_resolves_threads_of_requested_changes(service, source, github, sync):
    request, _ = open_pull(github, source, 1)
    question = request.add_review_comment("tobias", "Is this safe?", side="LEFT")
    request.add_review_comment("mira", "I think so", in_reply_to_id=question)
    request.add_review("tobias", "CHANGES_REQUESTED", "Add a test")
    sync()
    assert get_pull(service, 1)["unresolved_count"] == 1
    request.add_review("tobias", "APPROVED")
    sync()
    assert get_pull(service, 1)["unresolved_count"] == 0


def create_merge_commit(source, shas):
    return [source.merge_branch(shas[-1], author=TOBIAS), *reversed(shas)]


def squash_commits(source, shas):
    return [source.create_commit(build_signed_message("Add it (#1)"), {"all.txt": "x"}, committer=TOBIAS)]


def rebase_commits(source, shas):
    source.run_git("cherry-pick", *shas, committer=TOBIAS)
    return source.run_git("rev-list", f"-{len(shas)}", "main").split()


@pytest.mark.parametrize("merge_method", [create_merge_commit, squash_commits, rebase_commits])
@pytest.mark.parametrize("has_refs", [True, False])
def test_approvals_are_linked_to_exactly_the_merged_commits(service, source, github, sync, merge_method, has_refs):
    request, shas = open_pull(github, source, 1, commits=2)
    if not has_refs:
        source.run_git("update-ref", "-d", "refs/pull/1/head")
    request.add_review("priya", "APPROVED")
    source.create_commit(build_signed_message("Before"))
    merged_shas = merge_method(source, shas)
    source.create_commit(build_signed_message("After"))
    request.mark_merged(merged_shas[0])
    for command in (["sync"], ["repo", "reindex", "demo"]):
        sync(*command)
        assert get_pull(service, 1)["merged_commits"] == merged_shas
        assert service.search_commits("branch:main reviewer:priya has:review") == merged_shas
        assert get_reviewers(service, merged_shas[0]) == [("priya", "github")]
        assert len(search_changes(service, "status:merged")) == 4
    page = service.get_response("/demo/+pull/1")
    shows_merged_commits = merge_method is not create_merge_commit and not has_refs
    assert len(get_texts(page, build_class_xpath("diff-file"))) == (
        1 if shows_merged_commits and merge_method is squash_commits else 2
    )
    assert ("what its merge put on the branch" in page.text) == shows_merged_commits


def test_merge_reported_before_fetch_is_linked_after_fetch(service, source, github, sync):
    request, shas = open_pull(github, source, 1)
    request.add_review("priya", "APPROVED")
    [squashed] = squash_commits(source, shas)
    source.run_git("reset", "--hard", "HEAD^")
    request.mark_merged(squashed)
    sync()
    source.run_git("reset", "--hard", squashed)
    service.run_command("sync")
    assert get_reviewers(service, squashed) == [("priya", "github")]


def test_commit_pushed_on_top_of_head_is_not_approved(service, source, github, sync):
    request, shas = open_pull(github, source, 1)
    request.add_review("priya", "APPROVED")
    source.run_git("merge", "--ff-only", shas[0])
    request.mark_merged(source.create_commit(build_signed_message("Pushed along with it")))
    sync()
    assert service.search_commits("has:review") == shas


def test_approval_of_earlier_head_is_recorded_only_on_merged_commit(service, source, github, sync):
    request, _ = open_pull(github, source, 1)
    request.add_review("priya", "APPROVED")
    sync()
    add_local_review(service, "is:open")
    _, shas = open_pull(github, source, 2)
    del github.pulls[2]
    request.push_commits(source, shas)
    sync()
    assert (get_pull(service, 1)["votes"], len(get_pull(service, 1)["earlier_votes"])) == ([], 2)
    assert get_reviewers(service, shas[0]) == []
    [squashed] = squash_commits(source, shas)
    request.mark_merged(squashed)
    sync()
    assert get_reviewers(service, squashed) == [("priya", "github-earlier")]


def test_approval_by_commit_author_is_self_review(service, source, github, sync):
    source.run_git("checkout", "--quiet", "--detach")
    sha = source.create_commit(build_signed_message("Priya's", by=PRIYA), author=PRIYA)
    request = github.open_pull(1)
    request.push_commits(source, [sha], login="priya")
    request.add_review("priya", "APPROVED")
    sync()
    assert service.search_commits("is:self-reviewed") == [sha]


def test_sync_refetches_only_updated_pulls(service, source, github, sync):
    github.page_size = 2
    for number in range(1, 6):
        github.open_pull(number)
    sync()
    sync()
    assert len(github.requests) == 1
    github.pulls[2].clock = github.pulls[5].clock
    github.pulls[2].add_issue_comment("priya", "Ping")
    sync()
    assert {request.path.split("/")[5] for request in github.requests if "/comments" in request.path} == {"2"}
    assert get_pull(service, 2)["messages"][0]["text"] == "Ping"


def test_sync_polls_checks_of_unchanged_pull(service, source, github, sync):
    request, [head] = open_pull(github, source, 1)
    request.clock = int(time.time()) - 600
    request.update_fields()
    github.check_runs[head] = [{"name": "build", "status": "in_progress"}]
    sync()
    github.check_runs[head] = [{"name": "build", "status": "completed", "conclusion": "success"}]
    sync()
    assert get_pull(service, 1)["checks"][0]["status"] == "pending"
    with service.database.open_transaction() as connection:
        connection.execute(github_pulls.update().values(refresh_at=github_pulls.c.refresh_at - 200))
    sync()
    assert get_pull(service, 1)["checks"][0]["status"] == "passed"


def test_rate_limited_import_resumes_after_reset(service, github, sync, caplog):
    for number in (1, 2):
        github.open_pull(number)
    rate_limit_headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 900)}
    github.response_hook = lambda request, response: (
        build_error_response(403, "API rate limit exceeded", rate_limit_headers)
        if "/pulls/1/" in request.path
        else response
    )
    sync()
    assert [change.lacks_reviews for change in search_changes(service, "is:open")] == [False, True]
    assert "rate limit is exceeded" in caplog.text
    github.response_hook = lambda request, response: response
    sync()
    assert github.requests == []
    with service.database.open_transaction() as connection:
        connection.execute(checkpoints.delete().filter_by(name="github:paused until"))
    sync()
    assert [change.lacks_reviews for change in search_changes(service, "is:open")] == [False, False]
    assert not any("/pulls/2/" in request.path for request in github.requests)


def test_sync_reports_invalid_token_and_still_indexes_commits(service, source, sync):
    sha = source.create_commit()
    result = sync(token="expired-secret", exit_code=1)
    assert "GitHub rejected the token" in result.output
    assert "expired-secret" not in result.output + service.get_response("/api/v1/repos").text
    service.get_commit(sha)


@pytest.mark.parametrize(
    ("clone_url", "name"),
    [
        ("https://github.com/ARM-software/ComputeLibrary", "ARM-software/ComputeLibrary"),
        ("git@github.com:owner/na.me.git", "owner/na.me"),
        ("ssh://git@GitHub.com:22/owner/name.git/", "owner/name"),
        ("https://github.com.example.org/owner/name", None),
        ("https://example.org/github.com/name", None),
    ],
)
def test_repository_name_is_parsed_only_for_matching_host(clone_url, name):
    assert parse_repository_name(clone_url, "https://api.github.com") == name
