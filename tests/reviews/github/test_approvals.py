"""Which of GitHub's reviews count, and with what value."""

from types import SimpleNamespace

import pytest

from tests.support.audit_factories import get_audit
from tests.support.github_helpers import add_github_repository, get_reviewers, get_votes, merge_pull, open_pull
from tests.support.github_server import GitHubServer, format_timestamp, run_with_github
from tests.support.repositories import MIRA, Repository, build_signed_message
from tests.support.review_helpers import get_pull
from tests.support.service import create_service

pytestmark = pytest.mark.slow

# The reviews before and after the merge, each as (login, state, association), and who merges.
CASES = {
    "stranger": ([("zed", "APPROVED", "NONE")], [], "tobias"),
    "member after merge": ([], [("priya", "APPROVED", "MEMBER")], "tobias"),
    "repeated after merge": ([("priya", "APPROVED", "MEMBER")], [("priya", "APPROVED", "MEMBER")], "tobias"),
    "merger of other pull": ([("tobias", "APPROVED", "CONTRIBUTOR")], [], "hal"),
    "merging bot": ([("queue[bot]", "APPROVED", "NONE")], [], "queue[bot]"),
    "deleted account": ([("ghost", "APPROVED", "NONE")], [], "ghost"),
    "push access": ([("zed", "APPROVED", "NONE"), ("noor", "APPROVED", "CONTRIBUTOR")], [], "tobias"),
}


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """A service with a merged pull request for each of `CASES`, and their heads."""
    source, heads = Repository(tmp_path_factory.mktemp("approvals") / "source"), {}
    with create_service(tmp_path_factory) as service, GitHubServer() as github:
        add_github_repository(service, source)
        github.page_size, github.pusher_logins = 1, {"noor"}
        for number, (name, (earlier_reviews, later_reviews, merger)) in enumerate(CASES.items(), 1):
            request, [heads[name]] = open_pull(github, source, number)
            for login, state, association in earlier_reviews:
                request.add_review(login, state, association=association)
            merge_pull(source, request, by=merger)
            for login, state, association in later_reviews:
                request.add_review(login, state, association=association)
        run_with_github(service, github)
        yield SimpleNamespace(service=service, heads=heads)


@pytest.mark.parametrize(
    ("case", "expected_reviewers"),
    [
        ("stranger", []),
        ("member after merge", []),
        ("repeated after merge", ["priya"]),
        ("merger of other pull", ["tobias"]),
        ("merging bot", []),
        ("deleted account", []),
        ("push access", ["noor"]),
    ],
)
def test_only_maintainer_approval_before_merge_counts(merged, case, expected_reviewers):
    head = merged.heads[case]
    assert [name for name, _ in get_reviewers(merged.service, head)] == expected_reviewers
    result = get_audit(merged.service, f"{head}~1..{head}", require="review")["result"]
    assert result == ("passed" if expected_reviewers else "failed")


def test_timeline_marks_approval_after_merge(merged):
    assert [message["text"] for message in get_pull(merged.service, 2)["messages"]] == ["Approved after the merge"]


def test_first_merge_revalues_earlier_veto(service, source, github, sync):
    request, _ = open_pull(github, source, 1)
    request.add_review("tobias", "CHANGES_REQUESTED", association="CONTRIBUTOR")
    sync()
    assert get_votes(service, 1) == {"tobias": -1}
    merge_pull(source, open_pull(github, source, 2)[0], by="tobias")
    sync()
    assert get_votes(service, 1) == {"tobias": -2}


def test_maintainer_option_revalues_stored_approval_without_github(service, source, github, sync):
    request, [head] = open_pull(github, source, 1)
    request.add_review("Priya", "APPROVED", association="CONTRIBUTOR")
    sync()
    service.run_command("repo", "set", "--maintainer", "@PRIYA")
    assert (get_votes(service, 1), get_reviewers(service, head)) == ({"Priya": 2}, [("Priya", "github")])
    service.run_command("repo", "set", "--maintainer=")
    assert (get_votes(service, 1), get_reviewers(service, head)) == ({"Priya": 1}, [])


def test_maintainer_option_rejects_list_in_one_value(service, sync):
    assert "'priya,hal'" in service.run_command("repo", "set", "--maintainer=priya,hal", exit_code=2).stderr


def test_anonymous_refetch_keeps_push_access(service, source, github, sync):
    github.pusher_logins = {"noor"}
    request, _ = open_pull(github, source, 1)
    request.add_review("noor", "APPROVED", association="CONTRIBUTOR")
    sync()
    request.add_issue_comment("mira", "Ping")
    sync(token="")
    assert (get_votes(service, 1), len(get_pull(service, 1)["messages"])) == ({"noor": 2}, 2)


@pytest.mark.parametrize("evidence", ["committer date", "force-push"])
def test_approval_that_predates_its_commit_is_earlier(service, source, github, sync, evidence):
    request, [head] = open_pull(github, source, 1)
    request.add_review("priya", "APPROVED")
    if evidence == "force-push":
        event = {"event": "head_ref_force_pushed", "commit_id": head, "created_at": request.update_fields()}
        request.events.append(event)
    else:
        request.commits[0]["commit"]["committer"] = {"date": format_timestamp(request.clock + 1)}
        request.update_fields()
    request.add_review("hal", "APPROVED")
    sync()
    assert get_votes(service, 1) == {"hal": 2}
    assert [vote["account"]["name"] for vote in get_pull(service, 1)["earlier_votes"]] == ["priya"]


def test_approval_covers_commits_beyond_listed_250(service, source, github, sync):
    message, base = build_signed_message("Part"), source.get_sha()
    commit = f"commit refs/pull/1/head\ncommitter {MIRA} 1700000000 +0000\ndata {len(message)}\n{message}\n"
    source.run_git("fast-import", "--quiet", stdin=f"{commit}from {base}\n{commit * 259}")
    shas = source.run_git("rev-list", "--reverse", "main..refs/pull/1/head").split()
    request = github.open_pull(1, head={"sha": shas[-1], "ref": "topic"})
    request.commits = [{"sha": sha, "commit": {"message": message}} for sha in shas]
    request.add_review("priya", "APPROVED")
    merge_pull(source, request)
    sync()
    assert set(service.search_commits("reviewer:priya", limit=1000)) == {*shas, source.get_sha()}
