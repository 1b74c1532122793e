import pytest

from revtrail.reviews.models import FIRST_RESERVED_NUMBER, NameOrigin, Source, Status
from revtrail.reviews.queries import load_activities
from revtrail.reviews.threads import build_threads
from tests.support.gerrit_mirror import ALICE, OWNER, GerritChange, build_change_id, build_note_comment, format_ident
from tests.support.repositories import MIRA, build_signed_message
from tests.support.review_helpers import add_local_review, load_change, open_repository, search_changes

pytestmark = pytest.mark.slow


@pytest.fixture
def mirror(source):
    source.create_commit(files={"a.txt": "start\n"})
    return source


def test_import_matches_expected_corpus_changes(tracked_gerrit, expected_changes):
    changes = search_changes(tracked_gerrit, "source:gerrit")
    with open_repository(tracked_gerrit) as (connection, repo):
        activities = load_activities(connection, [repo], changes)

    def serialize_change(change, activity):
        votes = sorted(
            (vote.label, vote.account.number, vote.value, vote.origin)
            for vote in activity.votes
            if vote.patch_set == change.patch_set
        )
        assert change.comment_count == len(activity.comments)
        assert change.unresolved_count == sum(thread.unresolved for thread in build_threads(activity.comments))
        return {
            "number": change.number,
            "change_id": change.change_id,
            "branch": change.branch,
            "status": "NEW" if change.status is Status.OPEN else change.status.upper(),
            "private": False,
            "subject": change.subject,
            "patch_set_count": len(activity.patch_sets),
            "current_patch_set": change.patch_set,
            "inline_comment_count": change.comment_count,
            "unresolved_thread_count": change.unresolved_count,
            "votes": [dict(zip(("label", "account", "value", "source"), vote, strict=True)) for vote in votes],
        }

    actual = {change.number: serialize_change(change, activities[change.id]) for change in changes}
    assert actual == {expected["number"]: expected for expected in expected_changes if not expected["private"]}
    assert len(actual) == 699


def test_ref_without_recorded_patch_set_is_hidden(tracked_gerrit):
    tracked_gerrit.get_commit("refs/changes/40/41140/2")
    tracked_gerrit.get_commit("refs/changes/40/41140/3", status=404)
    tracked_gerrit.get_commit("refs/changes/40/41140/meta", status=404)


@pytest.mark.parametrize("as_url", [False, True])
def test_sync_imports_updates_and_keeps_local_activity(service, mirror, as_url):
    change = GerritChange(mirror, 7)
    change.write_comments(build_note_comment("first", "Rename it"))
    service.add_repository(mirror.path.as_uri() if as_url else mirror)
    add_local_review(service, 7, "Done", parent_id="first", unresolved=False)
    assert load_change(service, 7)[0].unresolved_count == 0

    change.upload_patch_set()
    change.add_vote("Code-Review=+2")
    change.merge_change()
    for command in (["sync"], ["repo", "reindex", "demo"]):
        service.run_command(*command)
        stored, activity = load_change(service, 7)
        assert (stored.status, stored.patch_set, stored.unresolved_count) == (Status.MERGED, 2, 0)
        assert stored.updated == 1_800_000_000
        assert [(vote.patch_set, vote.source) for vote in activity.votes] == [(2, "gerrit"), (1, "local")]
        assert [comment.text for comment in activity.comments] == ["Rename it", "Done"]
        assert service.get_commit("main")["reviewers"] == [{"name": f"Gerrit User {ALICE}", "email": ""}]
        assert service.get_commit("main")["review_sources"] == ["gerrit"]


@pytest.mark.parametrize("cause", ["flag", "refs removed", "malformed"])
def test_change_made_private_is_hidden_despite_pinned_commit(service, mirror, cause):
    change = GerritChange(mirror, 7)
    service.add_repository(mirror)
    add_local_review(service, 7)
    service.run_command("sync")

    meta = change.meta
    if cause == "refs removed":
        mirror.run_git("update-ref", "-d", f"{change.refs}/meta")
    else:
        change.add_update("Private: true", *(["Label: ???"] if cause == "malformed" else []))
    for command in (["sync"], ["repo", "reindex", "demo"]):
        service.run_command(*command)
        assert search_changes(service, "7") == search_changes(service, "comment:why") == []
        service.get_commit(change.shas[0], status=404)

    mirror.run_git("update-ref", f"{change.refs}/meta", meta)
    service.run_command("sync")
    assert [comment.text for comment in load_change(service, 7)[1].comments] == ["Why?"]


def test_account_name_from_change_made_private_is_cleared(service, mirror):
    private, public = GerritChange(mirror, 7), GerritChange(mirror, 8)
    private.add_update(f"Reviewer: {format_ident(ALICE, 'Alice Secret')}")
    public.add_vote("Code-Review=+1")
    service.add_repository(mirror)
    assert service.get_commit(public.shas[0])["reviewers"][0]["name"] == "Alice Secret"
    private.add_update("Private: true")
    service.run_command("sync")
    service.get_response("/accounts/Alice+Secret", 404)
    assert load_change(service, 8)[1].votes[0].account.name == f"Gerrit User {ALICE}"
    assert service.get_commit(public.shas[0])["reviewers"][0]["name"] == f"Gerrit User {ALICE}"


def test_import_reports_and_skips_malformed_change(service, mirror, caplog):
    GerritChange(mirror, 7).add_update("Status: sideways")
    GerritChange(mirror, 8)
    service.add_repository(mirror)
    assert [change.number for change in search_changes(service, "source:gerrit")] == [8]
    assert "Change 7 was left out: its status" in caplog.text


def test_legacy_comment_format_sets_notice(service, mirror):
    GerritChange(mirror, 7).write_note("Patch-set: 1\nFile: a.txt\n")
    service.add_repository(mirror)
    assert "unsupported format" in load_change(service, 7)[0].notice


def test_import_stores_comment_with_nul_and_legacy_date(service, mirror):
    GerritChange(mirror, 7).write_comments(build_note_comment("a", "nul\0", writtenOn="Apr 28, 2014 5:47:44 PM"))
    service.add_repository(mirror)
    [comment] = load_change(service, 7)[1].comments
    assert (comment.text, comment.time) == ("nul\ufffd", 1_398_707_264)


def test_approval_by_owner_with_inferred_name_is_self_review(service, mirror):
    change = GerritChange(mirror, 7)
    change.add_update("Label: Code-Review=+2", body=f"<GERRIT_ACCOUNT_{OWNER}> approves")
    change.merge_change()
    service.add_repository(mirror)
    stored, activity = load_change(service, 7)
    assert (f"{stored.owner.name} <{stored.owner.email}>", stored.owner.name_origin) == (
        MIRA,
        NameOrigin.INFERRED,
    )
    assert "Mira Okonkwo approves" in [message.text for message in activity.messages]
    assert service.search_commits("is:self-reviewed") == change.shas


def test_only_approvals_of_current_patch_set_count_as_review(service, mirror):
    change = GerritChange(mirror, 7)
    change.add_vote("Code-Review=+2")
    service.add_repository(mirror)
    assert service.search_commits("has:review") == change.shas
    change.upload_patch_set()
    change.add_vote("Code-Review=-1")
    change.add_vote("Verified=+1")
    service.run_command("sync")
    assert service.search_commits("has:review") == []


def test_import_replaces_trailer_change_and_keeps_local_activity(service, mirror):
    links = [f"Reviewed-on: https://review.example.org/{number}" for number in (7, 8)]
    mirror.create_commit(build_signed_message("Ours", f"Change-Id: {build_change_id(7)}", links[0]))
    mirror.create_commit(build_signed_message("Another server's", f"Change-Id: {build_change_id(99)}", links[1]))
    service.add_repository(mirror)
    add_local_review(service, 7)
    GerritChange(mirror, 7).merge_change()
    GerritChange(mirror, 8)
    service.run_command("sync")
    stored, activity = load_change(service, build_change_id(7))
    assert (stored.number, stored.source, len(activity.comments)) == (7, Source.GERRIT, 1)
    assert load_change(service, 8)[0].subject == "Change 8"
    assert load_change(service, build_change_id(99))[0].number > FIRST_RESERVED_NUMBER
