import pytest

from tests.support.review_helpers import get_gerrit_json

pytestmark = pytest.mark.slow


@pytest.fixture
def post_review(service, mirror):
    auth = ("noor", service.create_user_token("noor", "member"))

    def send_review(body, change=7, prefix="/a", **options):
        url = f"{prefix}/changes/{change}/revisions/current/review"
        return service.client.post(url, auth=auth, buffered=True, **(options or {"json": body}))

    return send_review


def test_post_review_stores_comment_location(service, post_review):
    comment_range = {"start_line": 1, "start_character": 0, "end_line": 2, "end_character": 3}
    comments = {
        "a.txt": [{"range": comment_range, "side": "PARENT", "unresolved": True, "message": "Why?"}, {"message": " "}]
    }
    assert post_review({"comments": comments, "labels": {"Code-Review": "+1"}}).status_code == 200
    [comment] = get_gerrit_json(service, "/changes/7/revisions/2/comments")["a.txt"]
    assert (comment["range"], comment["line"], comment["side"], comment["unresolved"]) == (
        comment_range,
        2,
        "PARENT",
        True,
    )


def test_zero_vote_withdraws_previous_vote(service, post_review):
    assert post_review({"labels": {"Code-Review": "+1"}}).status_code == 200
    assert get_gerrit_json(service, "/changes/7/reviewers/noor/votes") == {"Code-Review": 1}
    post_review({"labels": {"Code-Review": 0}})
    assert get_gerrit_json(service, "/changes/7/reviewers/noor/votes") == {}


def test_rejected_review_stores_nothing(service, post_review):
    before = get_gerrit_json(service, "/changes/7/detail")
    body = {"message": "Hello"}
    cases = [
        (403, post_review(body, prefix="")),
        (403, post_review({**body, "labels": {"Code-Review": 2}})),
        (403, post_review({**body, "on_behalf_of": 1002})),
        (400, post_review({**body, "labels": {"Style": 1}})),
        (400, post_review({**body, "comments": {"absent.txt": [body]}})),
        (400, post_review({**body, "comments": {"a.txt": [{**body, "line": 10**30}]}})),
        (400, post_review([body])),
        (400, post_review(None, data="{", content_type="application/json")),
        (400, post_review(None, data='{"message": "Hello"}', content_type="text/plain")),
        (413, post_review({"message": "x" * 2_000_000})),
        (409, post_review({"labels": {"Code-Review": 1}}, change=9)),
        (404, post_review(body, change=6)),
    ]
    assert [(response.status_code, response.mimetype) for _, response in cases] == [
        (status, "text/plain") for status, _ in cases
    ]
    assert get_gerrit_json(service, "/changes/7/detail") == before


@pytest.fixture
def post_as_maintainer(service, mirror):
    auth = ("priya", service.create_user_token("priya", "maintainer"))

    def post_review(revision, status=200, **body):
        url = f"/a/changes/7/revisions/{revision}/review"
        response = service.client.post(url, auth=auth, json=body, buffered=True)
        assert response.status_code == status, response.text
        return response

    return post_review


def get_current_votes(service):
    return [
        vote["value"] for vote in service.get_response("/api/v1/changes/7").json["votes"] if vote["source"] == "local"
    ]


def build_reply(parent_id, message, **fields):
    return {"a.txt": [{"in_reply_to": parent_id, "message": message, **fields}]}


def test_veto_on_outdated_patch_set_blocks_the_current_one(service, post_as_maintainer):
    post_as_maintainer(1, labels={"Code-Review": -2})
    service.run_command("repo", "reindex", "ml/Compute Library")
    assert service.get_response("/api/v1/changes/7").json["readiness"]["requirements"][0]["state"] == "blocked"
    message = get_gerrit_json(service, "/changes/7/messages")[-1]["message"]
    assert message == "Patch Set 1: Code-Review-2\n\nCode-Review-2 was copied to patch set 2."


@pytest.mark.parametrize("value", [0, 2])
def test_copied_veto_is_removed_with_the_original(service, post_as_maintainer, value):
    post_as_maintainer(1, labels={"Code-Review": -2})
    assert get_current_votes(service) == [-2]
    post_as_maintainer(1, labels={"Code-Review": value})
    assert get_current_votes(service) == []


def test_veto_on_outdated_patch_set_keeps_a_direct_vote_on_the_current_one(service, post_as_maintainer):
    post_as_maintainer("current", labels={"Code-Review": 1})
    post_as_maintainer(1, labels={"Code-Review": -2})
    assert get_current_votes(service) == [1]


def test_approval_on_outdated_patch_set_is_not_copied(service, post_as_maintainer):
    post_as_maintainer(1, labels={"Code-Review": 2, "Verified": 1})
    assert get_current_votes(service) == []


@pytest.fixture
def reopened_thread(service, post_as_maintainer):
    """The ids of the comment that resolved the thread, and of the one that reopened it."""
    comment_ids = ["first"]
    for message, unresolved in (("Fixed", False), ("Still broken", True)):
        post_as_maintainer(1, comments=build_reply(comment_ids[-1], message, unresolved=unresolved))
        comment_ids.append(get_gerrit_json(service, "/changes/7/comments")["a.txt"][-1]["id"])
    return comment_ids[1:]


def test_reply_without_unresolved_keeps_a_reopened_thread_unresolved(service, post_as_maintainer, reopened_thread):
    post_as_maintainer(1, comments=build_reply(reopened_thread[0], "Thanks"))
    assert service.get_response("/api/v1/changes/7").json["unresolved_count"] == 1


def test_reply_resolves_a_reopened_thread_only_from_a_later_comment(service, post_as_maintainer, reopened_thread):
    resolving_id, reopening_id = reopened_thread
    assert reopening_id in post_as_maintainer(1, 409, comments=build_reply(resolving_id, "Done")).text
    post_as_maintainer(1, comments=build_reply(reopening_id, "Done"))
    assert service.get_response("/api/v1/changes/7").json["unresolved_count"] == 0
