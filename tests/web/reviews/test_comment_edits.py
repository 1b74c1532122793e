import pytest
from lxml import html

from tests.support.account_helpers import SessionClient, sign_in
from tests.support.page_helpers import build_class_xpath, get_change, get_line_comments, get_texts
from tests.support.review_helpers import get_gerrit_json, search_changes

pytestmark = pytest.mark.slow

PAGE = "/c/demo/+/7"
DRAFT, PUBLISH, EDIT, DELETE = (
    f"/demo/+change/7/{action}" for action in ("draft", "publish", "edit-comment", "delete-comment")
)
GERRIT_COMMENTS = "/changes/7/comments"


def publish_comment(service, session, text, **fields):
    """Publish a comment and return its id."""
    session.post(DRAFT, text=text, **fields)
    session.post(PUBLISH)
    comments = (comment for thread in get_change(service)["threads"] for comment in thread["comments"])
    return next(comment["id"] for comment in comments if comment["text"] == text)


def get_last_thread(service):
    return get_change(service)["threads"][-1]


@pytest.fixture
def noor(service, change):
    return sign_in(service, "noor")


@pytest.fixture
def comment(service, noor):
    return publish_comment(service, noor, "Original wording", path="a.txt", line=2, unresolved="on")


def test_edit_replaces_text_everywhere_and_leaves_trace(service, noor, comment):
    noor.post(EDIT, comment=comment, text="Better <b>phrasing</b>", edit_count=0)
    service.run_command("repo", "reindex", "demo")
    page = service.get_response(PAGE)
    assert get_line_comments(page, "F0R2") == ["Better <b>phrasing</b>"]
    assert get_texts(page, f"{build_class_xpath('comment-history')}/blockquote") == ["Original wording"]
    assert get_texts(page, "//*[@id='timeline']/ol/li[last()]/div") == ["Edited a comment on a.txt, line 2."]
    assert (len(search_changes(service, "comment:phrasing")), len(search_changes(service, "comment:wording"))) == (1, 0)
    assert get_gerrit_json(service, GERRIT_COMMENTS)["a.txt"][-1]["message"] == "Better <b>phrasing</b>"
    thread = get_last_thread(service)
    assert (thread["unresolved"], len(thread["comments"][0]["edited"])) == (True, 1)


def test_delete_erases_every_version_and_resolves_thread(service, noor, comment):
    noor.post(EDIT, comment=comment, text="Second wording", edit_count=0)
    noor.post(DELETE, comment=comment)
    for url in (PAGE, "/api/v1/changes/7", GERRIT_COMMENTS, "/changes/7/detail"):
        assert "wording" not in noor.get(url).text
    assert search_changes(service, "comment:wording") == []
    assert "Deleted by its author" in service.get_response(PAGE).text
    thread = get_last_thread(service)
    assert (thread["unresolved"], thread["comments"][0]["text"]) == (False, "Comment removed by: noor")
    assert get_change(service)["unresolved_count"] == 1


def test_deleting_resolving_reply_reopens_thread(service, noor):
    reply = publish_comment(service, noor, "Done", parent="first")
    assert get_change(service)["unresolved_count"] == 0
    noor.post(DELETE, comment=reply)
    assert get_change(service)["unresolved_count"] == 1


def test_deleting_first_comment_keeps_replies_and_their_state(service, noor, comment):
    publish_comment(service, sign_in(service, "other"), "Still open", parent=comment, unresolved="on")
    noor.post(DELETE, comment=comment)
    thread = get_last_thread(service)
    assert (thread["unresolved"], thread["comments"][1]["text"]) == (True, "Still open")


def test_only_author_can_edit_or_delete_local_comment(service, noor, comment):
    admin = sign_in(service, "root", "admin")
    for action in (EDIT, DELETE):
        admin.post(action, 403, comment=comment, text="Replaced")
        noor.post(action, 403, comment="first", text="Replaced")
        noor.post(action, 404, comment="absent", text="Replaced")
        SessionClient(service).client.post(action, data={"comment": comment, "text": "Replaced"})
    assert EDIT not in admin.get(PAGE).text
    assert get_last_thread(service)["comments"][0]["text"] == "Original wording"


def test_stale_edit_keeps_input_and_succeeds_when_resubmitted(service, noor, comment):
    noor.post(EDIT, comment=comment, text="From another tab", edit_count=0)
    fields = {"csrf_token": noor.get_csrf_token(), "comment": comment, "text": "Mine", "edit_count": 0}
    response = noor.client.post(
        EDIT, data=fields, headers={"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}
    )
    assert (response.status_code, get_last_thread(service)["comments"][0]["text"]) == (409, "From another tab")
    [form] = [form for form in html.fromstring(response.text).forms if "edit_count" in form.fields]
    noor.post(EDIT, **dict(form.form_values()))
    assert get_last_thread(service)["comments"][0]["text"] == "Mine"


def test_empty_text_and_deleted_comment_are_not_editable(noor, comment):
    noor.post(EDIT, 400, comment=comment, text=" ")
    noor.post(DELETE, comment=comment)
    noor.post(EDIT, 409, comment=comment, text="Restored")


def test_backup_keeps_edits_and_omits_deleted_text(service, make_service, noor, comment, tmp_path):
    noor.post(EDIT, comment=comment, text="Better phrasing", edit_count=0)
    noor.post(DELETE, comment=publish_comment(service, noor, "A pasted secret", path="a.txt", line=1))
    service.run_command("backup", tmp_path / "backup.tar")
    restored = make_service()
    restored.run_command("restore", tmp_path / "backup.tar")
    assert get_change(restored)["threads"] == get_change(service)["threads"]
    page = restored.get_response(PAGE).text
    assert ("Original wording" in page, "A pasted secret" in page) == (True, False)
