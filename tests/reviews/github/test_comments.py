"""The location, code and state of GitHub's review threads."""

import pytest

from tests.support.github_helpers import add_github_repository, open_pull
from tests.support.github_server import GitHubServer, run_with_github
from tests.support.page_helpers import build_class_xpath, get_texts
from tests.support.repositories import Repository
from tests.support.review_helpers import get_pull, load_change
from tests.support.service import create_service

pytestmark = pytest.mark.slow

REPLACED_SHA = "e" * 40
DIFF_HUNK = "@@ -1,3 +1,5 @@\r\n first\r\n second\r\n-old\r\n+new\r\n+if (a < b)"


@pytest.fixture(scope="module")
def thread_service(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("threads") / "source")
    with create_service(tmp_path_factory) as service, GitHubServer() as github:
        add_github_repository(service, source)
        github.page_size, github.pusher_logins = 4, set()
        request, [head] = open_pull(github, source, 1)
        path = source.run_git("diff", "--name-only", "main", head).strip()
        location = {"path": path, "original_commit_id": REPLACED_SHA, "original_line": 7, "commit_id": head}
        for text, fields in {
            "Still placed": {"line": 1},
            "Outdated": {},
            "Range": {"original_start_line": 5},
            "Reversed range": {"original_start_line": 9},
            "Two-sided range": {"original_start_line": 5, "start_side": "LEFT"},
            "Resolved": {},
        }.items():
            comment_id = request.add_review_comment(
                "hal", text, side="RIGHT", diff_hunk=DIFF_HUNK, **location, **fields
            )
        request.resolved_comment_ids = {comment_id}
        request.add_review_comment("mira", "Done", in_reply_to_id=request.comments[1]["id"])
        run_with_github(service, github)
        yield service


def test_comment_that_github_still_places_is_in_diff(thread_service):
    page = thread_service.get_response("/demo/+pull/1")
    assert get_texts(page, f"//*[@id='files']{build_class_xpath('prose')}") == ["Still placed"]


def test_outdated_comment_shows_end_of_diff_hunk(thread_service):
    page = thread_service.get_response("/demo/+pull/1")
    assert get_texts(page, "//article[.//p='Outdated']/pre/span") == ["second", "-old", "+new", "+if (a < b)"]
    assert get_pull(thread_service, 1)["threads"][1]["diff_hunk"] == " second\n-old\n+new\n+if (a < b)"


def test_only_ascending_range_on_one_side_is_kept(thread_service):
    _, activity = load_change(thread_service, "is:open")
    spans = {comment.text: (comment.span.start_line, comment.line) for comment in activity.comments if comment.span}
    assert spans == {"Range": (5, 7)}


def test_graphql_state_overrides_done_reply(thread_service):
    threads = get_pull(thread_service, 1)["threads"]
    assert [thread["comments"][0]["text"] for thread in threads if not thread["unresolved"]] == ["Resolved"]
