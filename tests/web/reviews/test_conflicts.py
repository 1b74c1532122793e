"""Version checks on votes, drafts and threads, through the forms as a client without JavaScript submits them."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from lxml import html

from revtrail.reviews.tables import drafts
from tests.support.account_helpers import sign_in
from tests.support.page_helpers import get_change, get_texts, get_votes, list_local_comments

pytestmark = pytest.mark.slow

PAGE, DRAFT, PUBLISH = "/c/demo/+/7", "/demo/+change/7/draft", "/demo/+change/7/publish"


def get_form_fields(response, path="//*[@id='review']/form"):
    [form] = html.fromstring(response.text).xpath(path)
    # A browser, unlike lxml, drops the newline after the start tag of a textarea.
    return {name: value.removeprefix("\n") for name, value in form.form_values()}


def get_choice_fields(response, label):
    """Return the fields that the button `label` of a conflict prompt submits."""
    [decision] = html.fromstring(response.text).xpath("//button[text()=$label]/@value", label=label)
    return get_form_fields(response, "//main//form") | {"decision": decision}


def publish_reply(session, text, **fields):
    session.post(DRAFT, text=text, parent="first", **fields)
    session.post(PUBLISH)


@pytest.fixture
def priya(service, change):
    return sign_in(service, "priya", "maintainer")


@pytest.fixture
def push_patch_set(service, change):
    def upload_and_sync():
        change.upload_patch_set()
        service.run_command("sync")

    return upload_and_sync


def test_outdated_vote_is_rejected_without_vote_sha(service, priya, push_patch_set):
    push_patch_set()
    priya.post(PUBLISH, 409, patch_set=2, **{"Code-Review": "2"})
    assert get_change(service)["votes"] == []


def test_existing_veto_left_selected_asks_after_a_new_head(service, priya, push_patch_set):
    priya.post(PUBLISH, **{"Code-Review": "-2"})
    fields = get_form_fields(priya.get(PAGE))
    push_patch_set()
    prompt = priya.post(PUBLISH, 409, **fields | {"text": "Still no"})
    priya.post(PUBLISH, **get_choice_fields(prompt, "Vote on patch set 3"))
    assert (get_votes(service, "priya"), list_local_comments(service)) == ({"Code-Review": -2}, ["Still no"])


def test_vote_confirmation_asks_again_after_another_head(service, priya, push_patch_set):
    fields = get_form_fields(priya.get(PAGE))
    push_patch_set()
    prompt = priya.post(PUBLISH, 409, **fields | {"Code-Review": "2"})
    push_patch_set()
    prompt = priya.post(PUBLISH, 409, **get_choice_fields(prompt, "Vote on patch set 3"))
    priya.post(PUBLISH, **get_choice_fields(prompt, "Vote on patch set 4"))
    assert get_votes(service, "priya") == {"Code-Review": 2}


def test_comment_without_a_vote_is_published_after_a_new_head(service, priya, push_patch_set):
    fields = get_form_fields(priya.get(PAGE))
    push_patch_set()
    priya.post(PUBLISH, **fields | {"text": "A question"})
    assert list_local_comments(service) == ["A question"]


def test_decisions_accumulate_over_three_conflicts(service, priya, push_patch_set):
    fields = get_form_fields(priya.get(PAGE))
    priya.post(DRAFT, text="Other tab")
    priya.post(DRAFT, text="Done", parent="first")
    publish_reply(sign_in(service, "noor"), "One more case", unresolved="on")
    push_patch_set()
    prompt = priya.post(PUBLISH, 409, **fields | {"text": "This tab", "Code-Review": "-2"})
    for label in ("Overwrite the saved draft and publish", "Vote on patch set 3"):
        prompt = priya.post(PUBLISH, 409, **get_choice_fields(prompt, label))
    priya.post(PUBLISH, **get_choice_fields(prompt, "Publish and leave it unresolved") | {"text": "This tab, edited"})
    assert sorted(list_local_comments(service)) == ["Done", "One more case", "This tab, edited"]
    assert (get_votes(service, "priya"), get_change(service)["unresolved_count"]) == ({"Code-Review": -2}, 1)


def test_summary_submitted_concurrently_is_published_once(service, priya):
    fields = get_form_fields(priya.get(PAGE)) | {"text": "Once"}
    visitors = [sign_in(service, "priya") for _ in range(4)]
    del fields["csrf_token"]
    with ThreadPoolExecutor(len(visitors)) as executor:
        list(executor.map(lambda session: session.post(PUBLISH, **fields), visitors))
    assert list_local_comments(service) == ["Once"]


def test_same_summary_can_be_published_again_from_a_reloaded_page(service, priya):
    for _ in range(2):
        priya.post(PUBLISH, **get_form_fields(priya.get(PAGE)) | {"text": "Ping"})
    assert list_local_comments(service) == ["Ping", "Ping"]


def test_stale_reply_that_would_reopen_a_resolved_thread_asks(service, priya):
    fields = get_form_fields(priya.get(PAGE), "//details/form[@class='draft']")
    publish_reply(sign_in(service, "noor"), "Done")
    priya.post(DRAFT, **fields | {"text": "I agree"})
    prompt = priya.post(PUBLISH, 409, text="")
    priya.post(PUBLISH, **get_choice_fields(prompt, "Publish and leave it resolved"))
    assert (list_local_comments(service), get_change(service)["unresolved_count"]) == (["Done", "I agree"], 0)


def test_stale_reply_that_keeps_the_thread_state_is_published(service, priya):
    priya.post(DRAFT, text="Me too", parent="first", unresolved="on")
    publish_reply(sign_in(service, "noor"), "And here", unresolved="on")
    priya.post(PUBLISH)
    assert list_local_comments(service) == ["And here", "Me too"]


@pytest.mark.parametrize(("is_thread_changed", "status"), [(False, 303), (True, 409)])
def test_reply_stored_without_thread_version_is_checked_by_its_time(service, priya, is_thread_changed, status):
    priya.post(DRAFT, text="Done", parent="first")
    with service.database.open_transaction() as connection:
        connection.execute(drafts.update().values(thread_version=None, time=int(time.time()) - 60))
    if is_thread_changed:
        publish_reply(sign_in(service, "noor"), "One more case", unresolved="on")
    priya.post(PUBLISH, status)
    assert get_change(service)["unresolved_count"] == is_thread_changed


def test_oversized_comment_is_returned_as_text(priya):
    text = "</textarea><b>" + "x" * 70_000
    assert get_texts(priya.post(PUBLISH, 400, text=text), "//textarea") == [text]


def test_expired_session_returns_the_reason_of_a_waiver(service, change):
    response = service.client.post("/demo/+waive", data={"csrf_token": "expired", "reason": "Agreed"})
    assert (response.status_code, get_texts(response, "//textarea")) == (401, ["Agreed"])


@pytest.mark.parametrize("headers", [{"Origin": "http://example.org"}, {"Sec-Fetch-Site": "same-site"}])
@pytest.mark.parametrize("accept", ["text/html", "application/json"])
def test_cross_origin_form_gets_neither_its_input_nor_a_token(priya, headers, accept):
    fields = {"csrf_token": "invalid", "text": "Foreign text"}
    response = priya.client.post(PUBLISH, data=fields, headers=headers | {"Accept": accept})
    assert response.status_code == 400
    assert "Foreign text" not in response.text
    assert "session" not in (response.json or {})
