import base64
import io
import zipfile

import pytest

from tests.support.gerrit_mirror import ALICE, BOB, OWNER, build_change_id
from tests.support.review_helpers import get_gerrit_json

PROJECT_ID = "ml%2FCompute%20Library"
CURRENT_REVISION_URL = "/changes/7/revisions/current"


def test_change_lookup_accepts_every_id_format(mirror_service):
    names = (
        "7",
        "7/",
        f"{PROJECT_ID}~7",
        "ml%2FCompute+Library~7",
        build_change_id(7),
        f"{PROJECT_ID}~main~{build_change_id(7)}",
    )
    assert {get_gerrit_json(mirror_service, f"/changes/{name}")["id"] for name in names} == {f"{PROJECT_ID}~7"}


def test_unknown_change_path_returns_plain_text_404(mirror_service):
    for name in (
        "6",
        "other~7",
        f"{PROJECT_ID}~stable~{build_change_id(7)}",
        "9" * 30,
        "%FF",
        "7/nothing",
        "7/revisions/3/commit",
    ):
        assert mirror_service.get_response(f"/changes/{name}", 404).mimetype == "text/plain"


def test_change_number_in_two_projects_is_ambiguous(service, source, mirror):
    service.add_repository(source, name="copy")
    assert "Multiple changes found for 7" in service.get_response("/changes/7", 404).text
    assert get_gerrit_json(service, "/changes/copy~7")["project"] == "copy"
    assert "7 in copy" in service.get_response("/api/v1/changes/7", 400).json["detail"]


def test_change_lookup_works_under_path_prefix(mirror_service):
    for raw_prefix in ("/review", ""):
        environ = {"SCRIPT_NAME": "/review", "RAW_URI": f"{raw_prefix}/changes/{PROJECT_ID}~7/topic"}
        assert '"tidy"' in mirror_service.client.get(f"/changes/{PROJECT_ID}~7/topic", environ_overrides=environ).text


def test_change_without_options_has_only_default_fields(mirror_service):
    default_info = get_gerrit_json(mirror_service, "/changes/7")
    assert (default_info["owner"], default_info["insertions"], default_info["deletions"]) == (
        {"_account_id": OWNER},
        1,
        1,
    )
    assert default_info["created"] == "2023-11-14 22:24:20.000000000"
    assert not {"labels", "revisions", "messages", "work_in_progress", "submitted"} & default_info.keys()


def test_revision_options_add_only_requested_fields(mirror_service, mirror_change):
    [change] = get_gerrit_json(mirror_service, "/changes/", o=["ALL_REVISIONS", "CURRENT_COMMIT", "ALL_FILES"])
    first, second = (change["revisions"][sha] for sha in mirror_change.shas)
    assert (first["ref"], "commit" in first, second["commit"]["author"]["tz"]) == (
        "refs/changes/07/7/1",
        False,
        60,
    )
    assert second["files"]["src/new+name.txt"] == {
        "status": "R",
        "old_path": "src/old name.txt",
        "size": 100,
        "size_delta": 0,
    }


def test_detailed_labels_option_adds_reviewers_and_votes(mirror_service):
    [change] = get_gerrit_json(mirror_service, "/changes/", o="DETAILED_LABELS")
    assert change["reviewers"] == {"REVIEWER": [{"_account_id": ALICE}], "CC": [{"_account_id": BOB}]}
    assert change["labels"]["Code-Review"]["recommended"] == {"_account_id": ALICE}
    assert change["labels"]["Verified"]["all"] == [{"_account_id": ALICE, "value": 0}]


def test_unknown_change_option_is_rejected(mirror_service):
    mirror_service.get_response("/changes/7", 400, o="NONSENSE")


def test_multiple_queries_return_one_list_per_query(mirror_service):
    results = get_gerrit_json(mirror_service, "/changes/", q=["is:abandoned", "is:merged limit:1", "topic:none"])
    assert [[(info["_number"], info.get("_more_changes")) for info in result] for result in results] == [
        [(9, None)],
        [(8, True)],
        [],
    ]


def test_invalid_change_query_is_rejected(mirror_service):
    for status, query in ((400, {"q": "("}), (400, {"n": "-1"}), (403, {"q": "owner:self"})):
        mirror_service.get_response("/changes/", status, **query)


def test_file_list_compares_with_parent(mirror_service):
    assert list(get_gerrit_json(mirror_service, f"{CURRENT_REVISION_URL}/files")) == [
        "/COMMIT_MSG",
        "a.txt",
        "src/new+name.txt",
    ]


def test_file_diff_compares_with_base_patch_set(mirror_service):
    assert get_gerrit_json(mirror_service, f"{CURRENT_REVISION_URL}/files/a.txt/diff", base=1)["content"][1] == {
        "a": ["2"],
        "b": ["Two"],
    }


def test_commit_message_is_served_as_file(mirror_service):
    message = base64.b64decode(
        mirror_service.get_response(f"{CURRENT_REVISION_URL}/files/%2FCOMMIT_MSG/content").data
    ).decode()
    assert message.splitlines()[6] == "Rework it"


@pytest.mark.parametrize("path", ["src/content", "absent/content", "b.txt/diff"])
def test_file_endpoint_returns_404_for_directory_missing_or_unchanged_file(mirror_service, path):
    mirror_service.get_response(f"{CURRENT_REVISION_URL}/files/{path}", 404)


def test_applied_patch_reproduces_patch_set_tree(service, source, mirror):
    patch = base64.b64decode(service.get_response(f"{CURRENT_REVISION_URL}/patch").data)
    source.run_git("am", stdin=patch)
    assert source.get_sha("HEAD^{tree}") == source.get_sha(f"{mirror.shas[1]}^{{tree}}")


def test_zipped_patch_equals_plain_patch(mirror_service):
    patch = base64.b64decode(mirror_service.get_response(f"{CURRENT_REVISION_URL}/patch").data)
    archive = zipfile.ZipFile(io.BytesIO(mirror_service.get_response(f"{CURRENT_REVISION_URL}/patch?zip").data))
    assert archive.read(archive.namelist()[0]) == patch


def test_patch_of_unchanged_file_returns_404(mirror_service):
    mirror_service.get_response(f"{CURRENT_REVISION_URL}/patch", 404, path="b.txt")


def test_patch_of_root_commit_returns_409(mirror_service):
    [root] = get_gerrit_json(mirror_service, "/changes/", q="subject:Start")
    mirror_service.get_response(f"/changes/{root['id']}/revisions/1/patch", 409)


def test_authenticated_paths_require_token_of_same_user(service, mirror):
    token = service.create_user_token("noor", "member")
    service.create_user_token("other", "member")
    for auth in (None, ("noor", "long password"), ("other", token)):
        response = service.client.get("/a/changes/7", auth=auth)
        assert (response.status_code, response.www_authenticate.type) == (401, "basic")
    assert service.client.get("/a/changes/7", auth=("noor", token)).status_code == 200
    assert service.client.get("/accounts/self", auth=("noor", token)).status_code == 403


@pytest.mark.parametrize(
    ("method", "path"),
    [("POST", "7/submit"), ("POST", "7/abandon"), ("POST", ""), ("PUT", "7/topic"), ("DELETE", "7")],
)
def test_writes_to_upstream_are_not_allowed(mirror_service, method, path):
    response = mirror_service.client.open(f"/changes/{path}", method=method)
    assert (response.status_code, response.mimetype) == (405, "text/plain")
