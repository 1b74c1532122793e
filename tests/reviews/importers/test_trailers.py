import random

import pytest

from revtrail.history.commits import find_commit
from revtrail.reviews.models import FIRST_RESERVED_NUMBER, NO_PATCH_SET, Status
from revtrail.reviews.queries import find_changes_for_commit, list_commits_with_change_id
from tests.support.gerrit_mirror import build_change_id
from tests.support.repositories import PRIYA, TOBIAS, build_signed_message
from tests.support.review_helpers import add_local_review, load_change, open_repository, search_changes

pytestmark = pytest.mark.slow


def build_reviewed_message(number, subject="Add it", host="review.example.org", change_id_number=None):
    return build_signed_message(
        subject, f"Change-Id: {build_change_id(change_id_number or number)}", f"Reviewed-on: https://{host}/c/{number}"
    )


@pytest.mark.parametrize("number", [4892, 2201, 4918])
def test_computelibrary_change_number_resolves_to_linking_commit(tracked_computelibrary, number):
    change, _ = load_change(tracked_computelibrary, number)
    assert tracked_computelibrary.get_commit(change.sha)["review_url"].endswith(f"/{number}")
    assert (change.number, change.status, change.short_branch) == (number, Status.MERGED, "main")


def test_every_commit_of_computelibrary_has_a_change(tracked_computelibrary):
    shas = set(tracked_computelibrary.search_commits("")) - {
        change.sha for change in search_changes(tracked_computelibrary)
    }
    assert 0 < len(shas) < 100
    with open_repository(tracked_computelibrary) as (connection, repo):
        for commit in (find_commit(connection, repo, sha) for sha in shas):
            assert commit in list_commits_with_change_id(
                connection, repo, find_changes_for_commit(connection, repo, commit)[0]
            )


def test_trailers_provide_reviewers_and_testers_but_no_votes(service, source):
    source.create_commit(build_reviewed_message(12) + f"Reviewed-by: {TOBIAS}\nTested-by: {PRIYA}\n")
    service.add_repository(source)
    change, activity = load_change(service, 12)
    assert [reviewer.account.name for reviewer in activity.reviewers] == ["Tobias Lindqvist"]
    assert [tester.name for tester in activity.testers] == ["Priya Venkat"]
    assert activity.votes == search_changes(service, "label:Code-Review>=1") == []
    assert search_changes(service, "reviewer:tobias") == [change]


def test_change_numbers_from_multiple_hosts_resolve_without_collision(service, source):
    source.create_commit(
        build_reviewed_message(500, "Moved", "old.example.org") + "Reviewed-on: https://review.example.org/12\n"
    )
    source.create_commit(build_reviewed_message(12, "Elsewhere", "other.example.org", change_id_number=13))
    service.add_repository(source)
    assert load_change(service, 500)[0] == load_change(service, 12)[0]
    assert load_change(service, 12)[0].subject == "Moved"
    assert load_change(service, "https://other.example.org/12")[0].number > FIRST_RESERVED_NUMBER


def test_numbers_survive_a_reindex_and_removal_without_purge(service, source):
    for _ in range(3):
        source.create_commit()
    service.add_repository(source)
    before = search_changes(service)
    service.run_command("repo", "reindex", "demo")
    assert search_changes(service) == before
    service.run_command("repo", "remove", "demo")
    service.add_repository(source)
    assert search_changes(service) == before
    assert len(before) == 3


def test_force_push_hides_change_without_local_activity(service, source):
    start = source.create_commit()
    for number in (1, 2, 3):
        source.create_commit(build_reviewed_message(number))
    service.add_repository(source)
    add_local_review(service, 2)
    add_local_review(service, 3)
    source.run_git("reset", "--hard", start)
    amended = source.create_commit(build_reviewed_message(3, "Amended"))
    service.run_command("sync")
    assert search_changes(service, "1") == []
    assert load_change(service, 2)[0].status is Status.UNKNOWN
    change, activity = load_change(service, 3)
    assert (change.sha, change.status) == (amended, Status.MERGED)
    assert [vote.patch_set for vote in activity.votes] == [NO_PATCH_SET]


@pytest.mark.parametrize("seed", range(3))
def test_incremental_sync_matches_fresh_index(make_service, source, seed):
    choose = random.Random(seed).choice
    start = source.create_commit()
    service = make_service()
    service.add_repository(source)
    for _ in range(14):
        branch = choose(["main", "main", "stable", "vendor"])
        existing_branch = source.run_git("branch", "--list", branch)
        source.run_git(
            "checkout", "--quiet", "-B", branch, choose([branch, branch, start]) if existing_branch else "main"
        )
        number = choose([1, 2, 3, 4])
        source.create_commit(
            choose(
                [
                    build_reviewed_message(number),
                    build_signed_message("Picked", f"Change-Id: {build_change_id(number)}"),
                    None,
                ]
            )
        )
        source.run_git("checkout", "--quiet", "main")
        service.run_command("sync")
    fresh = make_service()
    fresh.add_repository(source)

    def list_change_states(instance):
        return {(change.key, change.sha, change.branch, change.status) for change in search_changes(instance)}

    assert list_change_states(service) == list_change_states(fresh)


def test_local_approver_is_recorded_as_commit_reviewer(service, source):
    sha = source.create_commit(build_reviewed_message(12))
    service.add_repository(source)
    add_local_review(service, 12)
    for command in (["sync"], ["repo", "reindex"]):
        service.run_command(*command)
        assert (service.search_commits("reviewer:noor has:review"), service.get_commit(sha)["review_sources"]) == (
            [sha],
            ["local"],
        )
        assert load_change(service, 12)[0].status is Status.MERGED
