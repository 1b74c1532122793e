import time

import pytest

from tests.support.gerrit_mirror import build_change_id
from tests.support.pull_requests import create_merge_ref
from tests.support.repositories import build_signed_message
from tests.support.review_helpers import get_gerrit_json, get_pull, search_changes

pytestmark = pytest.mark.slow


@pytest.fixture
def base_sha(source):
    source.clock = int(time.time()) - 86_400
    return source.create_commit(files={"a.txt": "start\n"})


def push_pull_request(source, number, *messages, ref="refs/pull/{}/head"):
    """Create a pull request with a commit per message on top of main. Return the shas, newest first."""
    source.run_git("checkout", "--quiet", "--detach", "main")
    shas = [source.create_commit(message, {f"{source.clock}.txt": "x"}) for message in messages]
    source.run_git("update-ref", ref.format(number), shas[-1])
    source.run_git("checkout", "--quiet", "main")
    return shas[::-1]


@pytest.mark.parametrize("ref", ["refs/pull/{}/head", "refs/merge-requests/{}/head"])
@pytest.mark.parametrize("as_url", [False, True])
def test_each_head_is_a_patch_set_that_survives_force_push(service, source, base_sha, ref, as_url):
    [first] = push_pull_request(source, 3, build_signed_message("First try"), ref=ref)
    service.add_repository(source.path.as_uri() if as_url else source)
    [second] = push_pull_request(source, 3, build_signed_message("Second try"), ref=ref)
    source.prune_unreachable_objects()
    number = get_pull(service, 3)["number"]
    for command in (["sync"], ["repo", "reindex", "demo"]):
        service.run_command(*command)
        change = get_pull(service, 3)
        assert (change["number"], change["subject"], change["status"]) == (number, "Second try", "unknown")
        assert [(patch_set["sha"], patch_set["base"]) for patch_set in change["patch_sets"]] == [
            (first, base_sha),
            (second, base_sha),
        ]
        service.get_response(f"/changes/{number}/revisions/1/patch")


def test_restored_head_reuses_its_patch_set(service, source, base_sha):
    [first] = push_pull_request(source, 3, build_signed_message("First try"))
    service.add_repository(source)
    push_pull_request(source, 3, build_signed_message("Second try"))
    service.run_command("sync")
    source.run_git("update-ref", "refs/pull/3/head", first)
    service.run_command("sync")
    assert (get_pull(service, 3)["patch_set"], len(get_pull(service, 3)["patch_sets"])) == (1, 2)


def test_github_test_merge_commit_is_hidden(service, source, base_sha):
    [merge_sha] = push_pull_request(source, 3, "Merge\n", ref="refs/pull/{}/merge")
    service.add_repository(source)
    service.get_commit(merge_sha, status=404)


def test_pull_fails_dco_if_any_commit_fails(service, source, base_sha):
    push_pull_request(source, 3, "Unsigned\n", build_signed_message("Signed"))
    push_pull_request(source, 4, build_signed_message("Clean"))
    service.add_repository(source)
    assert [change.pull_number for change in search_changes(service, "status:unknown dco:fail")] == [3]
    assert [change.pull_number for change in search_changes(service, "status:unknown dco:pass")] == [4]
    assert [change.pull_number for change in search_changes(service, "message:unsigned")] == [3]


@pytest.mark.parametrize("is_imported_before_merge", [False, True])
def test_merged_head_marks_pull_merged_without_duplicate_changes(service, source, base_sha, is_imported_before_merge):
    shas = push_pull_request(source, 3, build_signed_message("One"), build_signed_message("Two"))
    source.create_commit(build_signed_message("Unrelated"))
    if is_imported_before_merge:
        service.add_repository(source)
    merge = source.merge_branch(shas[0])
    service.add_repository(source)
    change = get_pull(service, 3)
    assert (change["status"], change["commits"], change["merged_commits"]) == ("merged", shas, [merge, *shas])
    assert len(search_changes(service, "status:merged")) == 3


def test_pull_is_merged_while_its_change_id_is_on_branch(service, source, base_sha):
    message = build_signed_message("Add it", f"Change-Id: {build_change_id(1)}")
    push_pull_request(source, 3, message)
    service.add_repository(source)
    rebased = source.create_commit(message)
    service.run_command("sync")
    assert get_pull(service, 3)["merged_commits"] == [rebased]
    assert len(search_changes(service, build_change_id(1))) == 1
    source.run_git("reset", "--hard", base_sha)
    service.run_command("sync")
    assert get_pull(service, 3)["status"] == "unknown"


def test_change_id_before_fork_point_does_not_mark_pull_merged(service, source, base_sha):
    message = build_signed_message("Add it", f"Change-Id: {build_change_id(1)}")
    source.create_commit(message)
    push_pull_request(source, 3, message)
    service.add_repository(source)
    assert get_pull(service, 3)["status"] == "unknown"


def test_pull_from_local_branch_creates_no_trailer_change(service, source, base_sha):
    [head] = push_pull_request(source, 3, build_signed_message("On a topic branch"))
    source.run_git("branch", "topic", head)
    service.add_repository(source)
    assert [change.status for change in search_changes(service, head)] == ["unknown"]


def test_only_pull_with_recent_merge_ref_is_listed_as_open(service, source, base_sha):
    push_pull_request(source, 4, build_signed_message("Recent"))
    create_merge_ref(source, 4)
    push_pull_request(source, 5, build_signed_message("No merge ref"))
    source.clock -= 100 * 86_400
    push_pull_request(source, 3, build_signed_message("Old merge ref"))
    create_merge_ref(source, 3)
    service.add_repository(source)
    assert [change.pull_number for change in search_changes(service, "status:open")] == [4]
    assert [change.pull_number for change in search_changes(service, "status:unknown")] == [5, 3]
    assert [change["status_unknown"] for change in get_gerrit_json(service, "/changes/?q=status:unknown")] == [True] * 2
