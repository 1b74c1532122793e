import pytest
from lxml import html

from tests.support.account_helpers import SessionClient, sign_in
from tests.support.page_helpers import build_class_xpath, get_line_comments, get_texts

pytestmark = pytest.mark.slow

PAGE, DRAFT, PUBLISH = "/c/demo/+/7", "/demo/+change/7/draft", "/demo/+change/7/publish"
REMOVE = "/demo/+change/7/remove-reviewer"


def get_stored_change(service):
    return service.get_response("/api/v1/changes/7").json


def test_drafts_are_private_until_published_together(service, change):
    noor, other = sign_in(service, "noor"), sign_in(service, "other")
    noor.post(DRAFT, text="Why capitals?", path="a.txt", line=2, patch_set=2, unresolved="on")
    noor.post(DRAFT, text="Was right", path="a.txt", line=2, patch_set=1, side=0)
    noor.post(DRAFT, text="", parent="first", done="")
    assert sorted(get_texts(noor.get(PAGE), "//textarea[normalize-space()]")) == ["Done", "Was right", "Why capitals?"]
    assert "capitals" not in other.get(PAGE).text + service.get_response(PAGE).text + str(get_stored_change(service))

    noor.post(PUBLISH, text="Nearly", **{"Code-Review": "-1"})
    service.run_command("repo", "reindex", "demo")
    page = service.get_response(PAGE)
    assert get_line_comments(page, "F0R2") == ["Why capitals?"]
    assert get_line_comments(service.get_response(f"{PAGE}/1"), "F0L2") == ["Was right"]
    assert get_texts(page, "//*[@id='timeline']/ol/li[last()]/p[1]")[0].startswith("noor Code-Review −1 local")
    assert get_stored_change(service)["unresolved_count"] == 1
    assert get_texts(noor.get(PAGE), "//textarea[normalize-space()][not(@aria-label='Your published text')]") == []


def test_stale_form_keeps_vote_and_draft_from_another_tab(service, change):
    noor = sign_in(service, "noor")
    [form] = [candidate for candidate in html.fromstring(noor.get(PAGE).text).forms if candidate.action == PUBLISH]
    noor.post(PUBLISH, **{"Code-Review": "1"})
    noor.post(DRAFT, text="From the other tab")
    noor.post(PUBLISH, **dict(form.form_values()))
    assert "From the other tab" in service.get_response(PAGE).text
    assert [vote["account"]["name"] for vote in get_stored_change(service)["votes"]] == ["Gerrit User 1002", "noor"]


def test_discard_deletes_draft(service, change):
    noor = sign_in(service, "noor")
    draft_id = noor.post(DRAFT, text="Oops", path="a.txt").location.partition("#d-")[2]
    assert "Oops" in noor.get(PAGE).text
    noor.post(DRAFT, text="Oops", path="a.txt", discard=draft_id)
    assert "Oops" not in noor.get(PAGE).text


@pytest.mark.parametrize(
    ("fields", "status"),
    [({"Code-Review": "2"}, 403), ({"Verified": "1"}, 403), ({"Code-Review": "x"}, 400), ({"reviewers": "who"}, 400)],
)
def test_rejected_review_publishes_nothing_and_keeps_draft(service, change, fields, status):
    noor = sign_in(service, "noor")
    noor.post(PUBLISH, status, text="My words", **fields)
    assert "My words" not in str(get_stored_change(service))
    assert "My words" in get_texts(noor.get(PAGE), "//textarea")


def test_vote_options_depend_on_role_and_current_patch_set(service, change):
    options = f"//fieldset{build_class_xpath('vote')}"
    assert get_texts(sign_in(service, "noor").get(PAGE), options) == ["−1", "0", "+1"]
    maintainer = sign_in(service, "priya", "maintainer")
    assert get_texts(maintainer.get(PAGE), options) == ["−2", "−1", "0", "+1", "+2", "−1", "0", "+1"]
    assert get_texts(maintainer.get(f"{PAGE}/1"), "//fieldset") == []


def test_readiness_ignores_self_approval(service, change):
    sign_in(service, "mira", "maintainer").post(PUBLISH, **{"Code-Review": "2"})
    assert "is on their own change" in get_texts(service.get_response(PAGE), build_class_xpath("readiness"))[0]


def test_reviewer_can_be_removed_unless_they_voted(service, change):
    noor, priya = sign_in(service, "noor"), sign_in(service, "priya")
    noor.post(PUBLISH, reviewers="noor, priya@example.org")
    priya.post(PUBLISH, **{"Code-Review": "-1"})
    noor.post(REMOVE, 403, reviewer="priya")
    sign_in(service, "boss", "maintainer").post(REMOVE, 409, reviewer="priya")
    noor.post(REMOVE, reviewer="noor")
    assert [reviewer["account"]["name"] for reviewer in get_stored_change(service)["reviewers"]] == [
        "Gerrit User 1002",
        "priya",
    ]


def test_merged_trailer_change_accepts_review(service, source, change):
    [merged] = service.get_response("/api/v1/changes", q="status:merged").json["items"]
    sign_in(service, "priya").post(f"/demo/+change/{merged['number']}/publish", text="Late", **{"Code-Review": "1"})
    assert "Late" in service.get_response(f"/c/demo/+/{merged['number']}").text
    assert (
        "priya (approved in Revtrail)" in get_texts(service.get_response("/demo/+/main"), build_class_xpath("card"))[0]
    )


@pytest.mark.parametrize("url", [DRAFT, PUBLISH, REMOVE])
def test_forms_require_session_and_csrf_token(service, change, url):
    noor = sign_in(service, "noor")
    SessionClient(service).post(url, 401, text="Hello")
    noor.post(url, 400, text="Hello", csrf_token="from elsewhere")
    assert "Hello" not in noor.get(PAGE).text


@pytest.mark.parametrize(
    "fields",
    [{"path": "other.txt"}, {"line": "-1", "path": "a.txt"}, {"patch_set": "9"}, {"parent": "none"}, {"path": "\0"}],
)
def test_draft_with_invalid_location_is_rejected(service, change, fields):
    sign_in(service, "noor").post(DRAFT, 400, text="Here", **fields)


def test_cached_blame_shows_new_reviewer(service, change):
    url = "/demo/+blame/main/a.txt"
    first = service.get_response(url).text
    assert "No review on record" in first
    assert service.get_response(url).text == first
    [merged] = service.get_response("/api/v1/changes", q="status:merged").json["items"]
    sign_in(service, "priya").post(f"/demo/+change/{merged['number']}/publish", **{"Code-Review": "1"})
    assert "Reviewed by priya" in service.get_response(url).text
