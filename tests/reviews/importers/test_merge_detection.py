"""Each scenario is a few pull requests in one repository, which is indexed at once and also after every scenario."""

import pytest

from tests.support.pull_requests import (
    GITHUB,
    commit_with_edits,
    create_merge_ref,
    push_pull,
    rebase_commits,
    revert_commit,
    squash_commits,
)
from tests.support.repositories import PRIYA, TOBIAS, Repository, build_signed_message
from tests.support.review_helpers import get_pull
from tests.support.service import create_service

pytestmark = pytest.mark.slow

DAY = 86_400
LINES = "".join(f"line {number}\n" for number in range(20))


def build_merged(shas, evidence, differs=False, **fields):
    match = {"commits": shas, "evidence": evidence, "differs": differs}
    return {"status": "merged", "merged_commits": shas, "match": match, **fields}


def build_superseded(number):
    return {"status": "abandoned", "merged_commits": [], "superseded_by": number}


def build_unmerged(status, **fields):
    return {"status": status, "merged_commits": [], "match": None, **fields}


# Each scenario creates its requests, yields where an incremental run syncs, and returns the expected fields by number.
def create_rebased_series_onto_edited_file(source):
    source.create_commit(files={"1.txt": LINES})
    shas = push_pull(source, 1, ("Append", {"1.txt": f"{LINES}end\n"}), ("Add", {"1b.txt": "b"}))
    create_merge_ref(source, 1)
    source.create_commit(files={"1.txt": f"start\n{LINES}"})
    yield
    return {1: build_merged(rebase_commits(source, shas), "patch-id", merged_by="Tobias Lindqvist")}


def create_rebased_with_new_message_and_author(source):
    push_pull(source, 2, ("Original subject", {"2.txt": "a"}))
    yield
    return {2: build_merged([source.create_commit("Reworded\n", {"2.txt": "a"}, author=PRIYA)], "patch-id")}


def create_rebased_with_different_patch(source):
    [head] = push_pull(source, 3, ("Add three", {"3.txt": "a"}))
    yield
    return {3: build_merged([commit_with_edits(source, head, {"3-renamed.txt": "b"})], "author-date", differs=True)}


def create_squashed_with_number(source):
    head, _ = push_pull(source, 4, ("First", {"4.txt": "a"}), ("Second", {"4.txt": "b"}))
    yield
    return {4: build_merged([squash_commits(source, head, "Add four (#4)\n")], "pull-number", merged_by=None)}


def create_squashed_with_number_and_different_patch(source):
    push_pull(source, 5, ("First", {"5.txt": "a"}), ("Second", {"5.txt": "b"}))
    yield
    squash = source.create_commit("Add five (#5)\n", {"5.txt": "c"}, author=PRIYA, committer=GITHUB)
    return {5: build_merged([squash], "pull-number", differs=True)}


def create_squashed_without_number_after_merging_main(source):
    [first] = push_pull(source, 6, ("Add six", {"6.txt": "a"}))
    source.create_commit(files={"6-main.txt": "a"})
    [second] = push_pull(source, 6, ("Extend six", {"6b.txt": "a"}), start=first)
    source.run_git("checkout", "--quiet", second)
    head = source.merge_branch("main", author=TOBIAS)
    source.run_git("update-ref", "refs/pull/6/head", head)
    source.run_git("checkout", "--quiet", "main")
    yield
    squash = squash_commits(source, head, "Squashed\n", committer=TOBIAS)
    fields = {"subject": "Extend six", "owner": "Mira Okonkwo", "commits": [head, second, first]}
    return {6: build_merged([squash], "squashed-patch-id", **fields)}


def create_merge_commit_with_duplicate_request(source):
    shas = push_pull(source, 7, ("First", {"7.txt": "a"}), ("Second", {"7.txt": "b"}))
    source.run_git("update-ref", "refs/pull/8/head", shas[0])
    yield
    merge = source.merge_branch(shas[0], "Merge pull request #7 from mira/seven\n", author=PRIYA, committer=GITHUB)
    return {7: build_merged([merge, *shas], "sha", merged_by="Priya Venkat"), 8: build_superseded(7)}


def create_fast_forward(source):
    [head] = push_pull(source, 9, ("Add nine", {"9.txt": "a"}))
    yield
    source.run_git("merge", "--quiet", "--ff-only", head)
    return {9: build_merged([head], "sha", merged_by=None)}


def create_better_match_that_arrives_after_merge(source):
    [draft] = push_pull(source, 11, ("Add eleven", {"11.txt": "draft"}))
    source.run_git("checkout", "--quiet", "--detach")
    final = commit_with_edits(source, draft, {"11.txt": "final"})
    source.run_git("checkout", "--quiet", "main")
    commits = rebase_commits(source, [final], committer=PRIYA)
    yield
    source.run_git("update-ref", "refs/pull/10/head", final)
    return {10: build_merged(commits, "patch-id"), 11: build_superseded(10)}


def create_applied_reverted_and_applied_again(source):
    first = rebase_commits(source, push_pull(source, 12, ("Add twelve", {"12.txt": "a"})))
    revert_commit(source, first[0])
    shas = push_pull(source, 13, ("Add twelve", {"12.txt": "a"}))
    yield
    return {12: build_merged(first, "patch-id"), 13: build_merged(rebase_commits(source, shas), "patch-id")}


def create_one_head_applied_twice(source):
    shas = push_pull(source, 14, ("Add fourteen", {"14.txt": "a"}))
    first = rebase_commits(source, shas)
    revert_commit(source, first[0])
    yield
    source.run_git("update-ref", "refs/pull/15/head", shas[0])
    return {14: build_merged(first, "patch-id"), 15: build_merged(rebase_commits(source, shas), "patch-id")}


def create_reverted_patch_proposed_again(source):
    shas = push_pull(source, 16, ("Add sixteen", {"16.txt": "a"}))
    commits = rebase_commits(source, shas)
    revert_commit(source, commits[0])
    yield
    push_pull(source, 17, ("Add sixteen", {"16.txt": "a"}), start=f"{shas[0]}^")
    create_merge_ref(source, 17)
    return {16: build_merged(commits, "patch-id"), 17: build_unmerged("open")}


def create_stack_with_lower_request_merged(source):
    lower = push_pull(source, 18, ("Add eighteen", {"18.txt": "a"}))
    push_pull(source, 19, ("Extend eighteen", {"18.txt": "b"}), start=lower[0])
    yield
    return {18: build_merged(rebase_commits(source, lower), "patch-id"), 19: build_unmerged("unknown")}


def create_stack_with_both_requests_merged(source):
    lower = push_pull(source, 20, ("Add twenty", {"20.txt": "a"}))
    upper = push_pull(source, 21, ("Extend twenty", {"20.txt": "b"}), start=lower[0])
    first = rebase_commits(source, lower)
    yield
    return {20: build_merged(first, "patch-id"), 21: build_merged(rebase_commits(source, upper), "patch-id")}


def create_same_subject_only(source):
    push_pull(source, 22, ("Update the notes", {"22.txt": "a"}))
    yield
    source.create_commit(build_signed_message("Update the notes"), {"22.txt": "b"})
    return {22: build_unmerged("unknown")}


def create_number_of_another_project(source):
    push_pull(source, 23, ("Add twenty-three", {"23.txt": "a"}))
    yield
    source.create_commit("Import a fix (#23)\n", {"vendor.txt": "a"}, author=PRIYA)
    return {23: build_unmerged("unknown")}


def create_patch_committed_before_request(source):
    source.create_commit(files={"24.txt": "a"}, author=PRIYA)
    source.clock += DAY
    yield
    push_pull(source, 24, ("Add twenty-four", {"24.txt": "a"}), start="main^")
    return {24: build_unmerged("unknown")}


def create_deleted_merge_ref(source):
    push_pull(source, 25, ("Add twenty-five", {"25.txt": "a"}))
    create_merge_ref(source, 25)
    yield
    source.run_git("update-ref", "-d", "refs/pull/25/merge")
    return {25: build_unmerged("unknown")}


def create_new_merge_ref(source):
    push_pull(source, 26, ("Add twenty-six", {"26.txt": "a"}))
    yield
    create_merge_ref(source, 26)
    return {26: build_unmerged("open")}


def create_open_after_similar_commit(source):
    [head] = push_pull(source, 27, ("Add twenty-seven", {"27.txt": "a"}))
    commit_with_edits(source, head, {"27-part.txt": "a"})
    yield
    create_merge_ref(source, 27)
    return {27: build_unmerged("open")}


def create_backports_to_release_branch(source):
    source.run_git("checkout", "--quiet", "-b", "release")
    source.create_commit(files={"version.txt": "1"})
    source.run_git("checkout", "--quiet", "main")
    fix = rebase_commits(source, push_pull(source, 28, ("Fix it", {"28.txt": "a"})))
    pending = push_pull(source, 29, ("Fix it", {"28.txt": "a"}), start="release")
    shas = push_pull(source, 30, ("Fix the release", {"30.txt": "a"}), start="release")
    yield
    source.run_git("checkout", "--quiet", "release")
    backport = rebase_commits(source, shas)
    source.run_git("checkout", "--quiet", "main")
    return {
        28: build_merged(fix, "patch-id", branch="main"),
        29: build_unmerged("unknown", branch="release", commits=pending),
        30: build_merged(backport, "patch-id", branch="release", commits=shas),
    }


def create_request_against_snapshot(source):
    first = source.run_git("commit-tree", "-m", "Snapshot 1", "main^{tree}")
    second = source.run_git("commit-tree", "-m", "Snapshot 2", "-p", first, "main^{tree}")
    source.run_git("tag", "snapshot", second)
    yield
    return {
        31: build_unmerged(
            "unknown", commits=push_pull(source, 31, ("Fix the snapshot", {"31.txt": "a"}), start=second)
        )
    }


def create_follow_up_that_names_rebased_request(source):
    commits = rebase_commits(source, push_pull(source, 32, ("Add thirty-two", {"32.txt": "a"})))
    yield
    source.create_commit("Fix a typo (#32)\n", {"32.txt": "b"})
    return {32: build_merged(commits, "patch-id")}


def create_commit_that_names_open_request(source):
    push_pull(source, 33, ("Add thirty-three", {"33.txt": "a", "33b.txt": "a"}))
    source.create_commit("Prepare for a feature (#33)\n", {"33b.txt": "a"})
    yield
    create_merge_ref(source, 33)
    return {33: build_unmerged("open")}


def create_number_of_another_project_on_same_path(source):
    push_pull(source, 34, ("Add thirty-four", {"34.txt": "a"}))
    yield
    source.create_commit("Import a fix (#34)\n", {"34.txt": "b"}, author=PRIYA)
    return {34: build_unmerged("unknown")}


def create_number_of_another_project_by_same_author(source):
    push_pull(source, 35, ("Add thirty-five", {"35.txt": "a"}))
    yield
    source.create_commit("Import a fix (#35)\n", {"vendor-35.txt": "a"})
    return {35: build_unmerged("unknown")}


def create_subject_that_names_another_request(source):
    push_pull(source, 36, ("Add thirty-six", {"36.txt": "a"}))
    shas = push_pull(source, 37, ("Add an alternative (#36)", {"36.txt": "b"}))
    yield
    return {36: build_unmerged("unknown"), 37: build_merged(rebase_commits(source, shas), "patch-id")}


def create_only_last_commit_picked(source):
    head, _ = push_pull(source, 38, ("Add thirty-eight", {"38.txt": "a"}), ("Fix a typo", {"38b.txt": "a"}))
    yield
    rebase_commits(source, [head])
    return {38: build_unmerged("unknown")}


def create_stack_of_squashed_requests(source):
    lower = push_pull(source, 39, ("First", {"39.txt": "a"}), ("Second", {"39.txt": "b"}))
    push_pull(source, 40, ("Third", {"40.txt": "a"}), ("Fourth", {"40.txt": "b"}), start=lower[0])
    first = squash_commits(source, lower[0], "Add thirty-nine (#39)\n")
    yield
    second = source.create_commit("Add forty (#40)\n", {"40.txt": "b"}, committer=GITHUB)
    return {39: build_merged([first], "pull-number"), 40: build_merged([second], "pull-number")}


def create_reverted_head_proposed_again(source):
    shas = push_pull(source, 41, ("Add forty-one", {"41.txt": "a"}))
    commits = rebase_commits(source, shas)
    revert_commit(source, commits[0])
    yield
    source.run_git("update-ref", "refs/pull/42/head", shas[0])
    return {41: build_merged(commits, "patch-id"), 42: build_unmerged("unknown")}


def create_open_after_its_patch_was_reverted(source):
    [commit] = rebase_commits(source, push_pull(source, 43, ("Add forty-three", {"43.txt": "a"})))
    create_merge_ref(source, 43)
    yield
    revert_commit(source, commit)
    return {43: build_unmerged("open")}


def create_open_duplicate_of_merged_request(source):
    shas = push_pull(source, 44, ("Add forty-four", {"44.txt": "a"}))
    source.run_git("update-ref", "refs/pull/45/head", shas[0])
    commits = rebase_commits(source, shas)
    yield
    create_merge_ref(source, 45)
    return {44: build_merged(commits, "patch-id"), 45: build_unmerged("open")}


def create_later_variant_with_merge_ref(source):
    [head] = push_pull(source, 46, ("Add forty-six", {"46.txt": "a"}))
    source.run_git("checkout", "--quiet", "--detach")
    source.run_git("update-ref", "refs/pull/47/head", commit_with_edits(source, head, {"46.txt": "extended"}))
    source.run_git("checkout", "--quiet", "main")
    create_merge_ref(source, 47)
    yield
    return {46: build_merged(rebase_commits(source, [head]), "patch-id"), 47: build_unmerged("open")}


def create_request_reset_to_its_branch(source):
    head, _ = push_pull(source, 48, ("First", {"48.txt": "a"}), ("Second", {"48.txt": "b"}))
    squash = squash_commits(source, head, "Add forty-eight\n")
    yield
    source.run_git("update-ref", "refs/pull/49/head", squash)
    return {48: build_merged([squash], "squashed-patch-id"), 49: build_unmerged("unknown")}


def create_open_request_from_tracked_branch(source):
    source.run_git("checkout", "--quiet", "-b", "stable")
    source.create_commit(files={"stable.txt": "1"})
    source.run_git("checkout", "--quiet", "main")
    commits = rebase_commits(source, push_pull(source, 50, ("Add fifty", {"50.txt": "a"})))
    source.run_git("update-ref", "refs/pull/51/head", "main")
    yield
    create_merge_ref(source, 51, base="stable")
    return {50: build_merged(commits, "patch-id"), 51: build_unmerged("open", branch="stable", commits=commits)}


def create_merge_undone_on_tracked_branch(source):
    rebase_commits(source, push_pull(source, 52, ("Add fifty-two", {"52.txt": "a"})))
    yield
    source.run_git("reset", "--quiet", "--hard", "HEAD^")
    return {52: build_unmerged("unknown", merged_by=None)}


def create_merge_undone_on_release_branch(source):
    source.run_git("checkout", "--quiet", "-b", "rewritten")
    source.create_commit(files={"rewritten.txt": "1"})
    shas = push_pull(source, 53, ("Add fifty-three", {"53.txt": "a"}), start="rewritten")
    source.run_git("checkout", "--quiet", "rewritten")
    rebase_commits(source, shas)
    source.run_git("checkout", "--quiet", "main")
    yield
    source.run_git("branch", "--force", "rewritten", "rewritten^")
    return {53: build_unmerged("unknown")}


def create_number_in_commit_that_applies_patch_again(source):
    [head] = push_pull(source, 54, ("Add fifty-four", {"54.txt": "a"}))
    revert_commit(source, source.create_commit("Try a feature\n", {"54.txt": "a"}))
    yield
    return {54: build_merged([squash_commits(source, head, "Add fifty-four (#54)\n")], "pull-number")}


SCENARIOS = [
    # First, because a rewritten branch relinks every request, which would hide a fault in another scenario.
    create_merge_undone_on_tracked_branch,
    create_merge_undone_on_release_branch,
    create_rebased_series_onto_edited_file,
    create_rebased_with_new_message_and_author,
    create_rebased_with_different_patch,
    create_squashed_with_number,
    create_squashed_with_number_and_different_patch,
    create_squashed_without_number_after_merging_main,
    create_merge_commit_with_duplicate_request,
    create_fast_forward,
    create_better_match_that_arrives_after_merge,
    create_applied_reverted_and_applied_again,
    create_one_head_applied_twice,
    create_reverted_patch_proposed_again,
    create_stack_with_lower_request_merged,
    create_stack_with_both_requests_merged,
    create_same_subject_only,
    create_number_of_another_project,
    create_patch_committed_before_request,
    create_deleted_merge_ref,
    create_new_merge_ref,
    create_open_after_similar_commit,
    create_backports_to_release_branch,
    create_request_against_snapshot,
    create_follow_up_that_names_rebased_request,
    create_commit_that_names_open_request,
    create_number_of_another_project_on_same_path,
    create_number_of_another_project_by_same_author,
    create_subject_that_names_another_request,
    create_only_last_commit_picked,
    create_stack_of_squashed_requests,
    create_reverted_head_proposed_again,
    create_open_after_its_patch_was_reverted,
    create_open_duplicate_of_merged_request,
    create_later_variant_with_merge_ref,
    create_request_reset_to_its_branch,
    create_open_request_from_tracked_branch,
    create_number_in_commit_that_applies_patch_again,
]


def run_scenario(scenario, source, service):
    steps = scenario(source)
    next(steps)
    service.run_command("sync")
    with pytest.raises(StopIteration) as stop:
        next(steps)
    return stop.value.value


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The expected fields by scenario, and the services by how they synced."""
    source = Repository(tmp_path_factory.mktemp("pulls") / "source")
    source.create_commit(files={"a.txt": "start\n"})
    with create_service(tmp_path_factory) as incremental, create_service(tmp_path_factory) as first_sync:
        incremental.add_repository(source)
        expected = {scenario: run_scenario(scenario, source, incremental) for scenario in SCENARIOS}
        incremental.run_command("sync")
        first_sync.add_repository(source)
        yield expected, {"incremental": incremental, "first-sync": first_sync}


@pytest.mark.parametrize("mode", ["first-sync", "incremental"])
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__.removeprefix("create_"))
def test_sync_infers_pull_status_and_commits(history, scenario, mode):
    expected, services = history
    for number, fields in expected[scenario].items():
        pull = get_pull(services[mode], number)
        pull |= {name: pull[name] and pull[name]["name"] for name in ("owner", "merged_by")}
        assert {name: pull[name] for name in fields} == fields
