"""Tests with the pygerrit2 and python-gerrit-api clients, against a running server."""

import pytest
from gerrit import GerritClient
from pygerrit2 import Anonymous, GerritRestAPI, GerritReview, HTTPBasicAuth

from tests.support.gerrit_mirror import ALICE, PROJECT, build_change_id

pytestmark = pytest.mark.slow


@pytest.fixture
def url(service, mirror):
    with service.run_server() as base_url:
        yield base_url


@pytest.fixture(scope="module")
def mirror_url(mirror_service):
    with mirror_service.run_server() as base_url:
        yield base_url


@pytest.fixture(scope="module")
def client(mirror_service, mirror_url):
    """A python-gerrit-api client, shared by read-only tests."""
    client = GerritClient(mirror_url, username="noor", password=mirror_service.create_user_token("noor", "member"))
    with client.session:
        yield client


def test_pygerrit2_paginates_changes(mirror_url):
    anonymous = GerritRestAPI(mirror_url, auth=Anonymous())
    with anonymous.session:
        subjects, has_more = [], True
        while has_more:
            page = anonymous.get(f"/changes/?q=status:closed+OR+status:open&n=2&S={len(subjects)}")
            subjects += [change["subject"] for change in page]
            has_more = page[-1].get("_more_changes")
    assert subjects == ["Rework it", "Change 9", "Change 8", "Linked", "Start"]


def test_pygerrit2_posts_and_reads_review(service, url):
    rest = GerritRestAPI(url, auth=HTTPBasicAuth("noor", service.create_user_token("noor", "maintainer")))
    with rest.session:
        [change] = rest.get("/changes/?q=is:open&o=CURRENT_REVISION")
        comments = [{"filename": "a.txt", "line": 2, "message": "Lower case?"}]
        review = GerritReview("Nearly", {"Code-Review": 2}, comments, tag="script")
        assert rest.review(change["id"], change["current_revision"], review) == {"labels": {"Code-Review": 2}}
        detail = rest.get(f"/changes/{change['id']}/detail")
        assert detail["labels"]["Code-Review"]["approved"] == rest.get("/accounts/self")
        assert detail["messages"][-1]["message"].startswith("Patch Set 2: Code-Review+2")
        assert [info["message"] for info in rest.get("/changes/7/comments")["a.txt"]] == [
            "Spell it out",
            "Lower case?",
        ]
        assert [info["_number"] for info in rest.get("/changes/?q=reviewer:self")] == [7]


def test_python_gerrit_api_reads_version(client):
    assert client.version.startswith("3.")


def test_python_gerrit_api_reads_current_account(client):
    assert client.accounts.get("self").username == "noor"


def test_python_gerrit_api_reads_project_refs_and_commit(client, mirror_change):
    assert list(client.projects.list()) == [PROJECT]
    project = client.projects.get(PROJECT)
    assert project.branches.get("main").revision == project.tags.get("v1").revision
    assert project.get_commit(mirror_change.shas[0]).subject == "Rework it"


def test_python_gerrit_api_paginates_changes(client):
    pages = [client.changes.search("status:merged", ["LABELS"], limit=2, skip=skip) for skip in (0, 2)]
    assert [[info["subject"] for info in page] for page in pages] == [["Change 8", "Linked"], ["Start"]]


def test_python_gerrit_api_reads_containing_refs(client):
    assert client.changes.get(4892).get_include_in() == {"branches": ["main"], "tags": ["v1"]}


def test_python_gerrit_api_reads_change_metadata(client):
    change = client.changes.get(build_change_id(7))
    assert (change.number, change.get_topic(), change.get_hashtags()) == (7, "tidy", ["a", "b"])


def test_python_gerrit_api_reads_review_activity(client):
    change = client.changes.get(build_change_id(7))
    assert change.reviewers.get(ALICE).list_votes() == {"Code-Review": 1}
    assert change.messages.get(change.messages.list()[0]["id"]).message == "Uploaded patch set 1."
    assert change.get_revision(1).comments.get("first").line == 2


def test_python_gerrit_api_reads_current_revision(client, mirror_change):
    current = client.changes.get(build_change_id(7)).get_revision(0)
    assert current.get_commit()["commit"] == mirror_change.shas[1]
    assert current.files["src/new+name.txt"].get_content(decode=True) == "kept\n" * 20
    assert current.files["a.txt"].get_diff()["content"] == [{"ab": ["one"]}, {"a": ["two"], "b": ["Two"]}]
    assert "Subject: [PATCH] Rework it" in current.get_patch(decode=True)


def test_python_gerrit_api_posts_reply_and_vote(service, url):
    client = GerritClient(url, username="noor", password=service.create_user_token("noor", "member"))
    with client.session:
        change = client.changes.get(build_change_id(7))
        current = change.get_revision(0)
        reply = {"in_reply_to": "first", "line": 2, "message": "Done"}
        change.get_revision(1).set_review({"comments": {"a.txt": [reply]}})
        assert current.set_review({"labels": {"Code-Review": -1}, "notify": "NONE"}) == {"labels": {"Code-Review": -1}}
        assert change.get_detail()["unresolved_comment_count"] == 0
        assert change.list_votes("self") == {"Code-Review": -1}
