"""Upstream matches, reverts and follow-ups, in small repositories."""

import shutil

import pytest

from tests.support.repositories import PRIYA, Repository, build_signed_message, run_git
from tests.support.service import create_service

pytestmark = pytest.mark.slow

LINES = "".join(f"line {number}\n" for number in range(30))


def build_message(subject, digit, *footers):
    return build_signed_message(subject, f"Change-Id: I{str(digit) * 40}", *footers)


@pytest.fixture
def forked(source):
    """`source` with a branch `fork` created from `main`, which is checked out."""
    source.create_commit(build_signed_message("Start"), {"a.txt": LINES, "b.txt": LINES})
    source.run_git("branch", "fork")
    return source


def commit_on_fork(source, *commits):
    source.run_git("switch", "--quiet", "fork")
    shas = [source.create_commit(message, files, author=PRIYA) for message, files in commits]
    source.run_git("switch", "--quiet", "main")
    return shas


def get_comparison(service, source, **query):
    service.add_repository(source)
    return service.get_response("/api/v1/compare", base="main", head="fork", **query).json


def get_upstream_matches(comparison):
    return {
        item["sha"]: item["upstream"] and tuple(item["upstream"][key] for key in ("sha", "matched_by", "differs"))
        for item in comparison["items"]
    }


def test_matching_uses_each_evidence_kind(service, forked):
    change_id_match = forked.create_commit(build_message("One", 1), {"one": "1"})
    forked.run_git("tag", "v1")
    pick_source = forked.create_commit(build_signed_message("Two"), {"two": "2"})
    forked.run_git("tag", "v2")
    patch_id_match = forked.create_commit(build_signed_message("Three"), {"a.txt": LINES.replace("line 20", "twenty")})
    subject_match = forked.create_commit(build_signed_message("Tidy the fourth"), {"four": "4"})
    forked.create_commit(build_signed_message("Update the notes"), {"notes": "upstream"})
    fork_shas = commit_on_fork(
        forked,
        (build_message("Reworded", 1), {"one": "changed"}),
        (f"Other words\n\n(cherry picked from commit {pick_source[:12]})\n", {"two": "2"}),
        (build_signed_message("Shift the lines"), {"a.txt": "first\n" + LINES}),
        (build_signed_message("The third, further down"), {"a.txt": "first\n" + LINES.replace("line 20", "twenty")}),
        (build_signed_message("[board] ABC-1: Tidy the fourth"), {"four": "four"}),
        (build_signed_message("Update the notes"), {"other-notes": "vendor"}),
    )
    upstream_pick = forked.create_commit(
        f"Shift\n\n(cherry picked from commit {fork_shas[2]})\n", {"b.txt": "first\n" + LINES}
    )
    comparison = get_comparison(service, forked)
    assert get_upstream_matches(comparison) == {
        fork_shas[0]: (change_id_match, "change-id", True),
        fork_shas[1]: (pick_source, "cherry-pick", False),
        fork_shas[2]: (upstream_pick, "cherry-pick", True),
        fork_shas[3]: (patch_id_match, "patch-id", False),
        fork_shas[4]: (subject_match, "subject", True),
        fork_shas[5]: None,
    }
    assert [item["upstream"]["since"] for item in comparison["items"][::-1][:3]] == ["v1", "v2", None]
    missing = service.get_response("/api/v1/compare/missing", head="fork").json
    assert [item["subject"] for item in missing["items"]] == ["Update the notes", "Tidy the fourth"]
    assert service.search_commits(comparison["missing"]["query"]) == [item["sha"] for item in missing["items"]]


def test_matching_prefers_same_patch_for_duplicate_change_id(service, forked):
    forked.create_commit(build_message("Work", 1), {"x": "1"})
    second = forked.create_commit(build_message("Work", 1), {"y": "2"})
    [fork_sha] = commit_on_fork(forked, (build_message("Work", 1), {"y": "2"}))
    assert get_upstream_matches(get_comparison(service, forked)) == {fork_sha: (second, "change-id", False)}


def test_matching_rejects_different_binary_contents(service, forked):
    forked.create_commit(build_signed_message("A picture"), {"x.png": b"\0one"})
    [fork_sha] = commit_on_fork(forked, (build_signed_message("Another picture"), {"x.png": b"\0two"}))
    assert get_upstream_matches(get_comparison(service, forked)) == {fork_sha: None}


def test_matching_treats_reapplied_ancestor_as_local(service, source):
    source.create_commit(build_signed_message("Start"), {"a": "0"})
    reverted_sha = source.create_commit(build_message("Work", 1), {"a": "1"})
    source.create_commit(f'Revert "Work"\n\nThis reverts commit {reverted_sha}.\n', {"a": "0"})
    source.run_git("branch", "fork")
    [fork_sha] = commit_on_fork(source, (build_message("Work", 1), {"a": "1"}))
    assert get_upstream_matches(get_comparison(service, source)) == {fork_sha: None}


def test_matching_finds_upstream_commit_merged_into_fork(service, forked):
    upstream_sha = forked.create_commit(build_message("Work", 1), {"x": "1"})
    [fork_sha] = commit_on_fork(forked, (build_message("Work", 1), {"x": "1"}))
    forked.run_git("switch", "--quiet", "fork")
    merge = forked.merge_branch("main")
    forked.run_git("switch", "--quiet", "main")
    comparison = get_comparison(service, forked)
    assert get_upstream_matches(comparison) == {fork_sha: (upstream_sha, "change-id", False), merge: None}
    assert comparison["missing"]["commits"] == 0


def test_compare_lists_reverts_missing_from_fork(service, source):
    def build_revert_message(sha, *footers):
        return "\n".join(["Undo", "", f"This reverts commit {sha}.", "", *footers, ""])

    inherited = source.create_commit(build_signed_message("Old"), {"old": "1"})
    source.run_git("branch", "fork")
    copied = [source.create_commit(build_message(f"Work {digit}", digit), {f"f{digit}": "1"}) for digit in range(4)]
    reverts = [
        source.create_commit(build_revert_message(sha, f"Change-Id: I{'abcd'[index] * 40}"))
        for index, sha in enumerate(copied)
    ]
    old_revert, restored = (
        source.create_commit(build_revert_message(inherited)),
        source.create_commit(build_revert_message(reverts[3])),
    )
    fork_shas = commit_on_fork(
        source, *((build_message(f"Work {digit}", digit), {f"f{digit}": "1"}) for digit in range(4))
    )
    commit_on_fork(
        source,
        (build_revert_message(fork_shas[1]), {"f1": None}),
        (build_message("Take the revert", "c"), {"f2": None}),
    )
    actual = [
        (item["sha"], item["taken_as"], item["reverted_by"]["sha"], item["restored_by"] and item["restored_by"]["sha"])
        for item in get_comparison(service, source)["reverted"]
    ]
    assert actual == [
        (copied[3], fork_shas[3], reverts[3], restored),
        (copied[0], fork_shas[0], reverts[0], None),
        (inherited, None, old_revert, None),
    ]


def test_follow_ups_are_ranked_by_shared_paths_and_limited(service, forked):
    ticket = "Resolves: ALL-1"
    forked.create_commit(build_signed_message("Earlier", ticket), {"x": "0"})
    copied = forked.create_commit(build_message("Work", 1, ticket), {"x": "1", "y": "1"})
    for number in range(12):
        forked.create_commit(build_signed_message("Unrelated", ticket), {f"other{number}": "1"})
    one = forked.create_commit(build_signed_message("One path", ticket), {"x": "2"})
    two = forked.create_commit(build_signed_message("Two paths", ticket), {"x": "3", "y": "3"})
    fix = forked.create_commit(build_signed_message("Fix", f'Fixes: {copied[:12]} ("Work")'), {"z": "1"})
    forked.create_commit(build_message("Also taken", 2, ticket), {"x": "4", "y": "4"})
    commit_on_fork(
        forked, (build_message("Work", 1), {"x": "1", "y": "1"}), (build_message("Also taken", 2), {"x": "4", "y": "4"})
    )
    [followed] = get_comparison(service, forked)["followed_up"]
    assert (followed["sha"], followed["total"], len(followed["follow_ups"])) == (copied, 15, 10)
    assert [(item["sha"], item["shared_paths"]) for item in followed["follow_ups"][:3]] == [
        (fix, []),
        (two, ["x", "y"]),
        (one, ["x"]),
    ]


def test_follow_ups_cover_inherited_commits(service, source):
    broken = source.create_commit(build_signed_message("Add a kernel"), {"kernel": "1"})
    partial = source.create_commit(build_signed_message("Add a layer", "Partially resolves: ABC-100"), {"layer": "1"})
    for number in range(10):
        source.create_commit(build_signed_message("Tidy", "Resolves: ALL-100"), {"misc": str(number)})
    source.create_commit(build_signed_message("Fix that the fork has", f"Fixes: {broken}"))
    source.run_git("branch", "fork")
    mention = source.create_commit(f"Describe the kernel\n\nSee {broken[:10]}.\n", {"kernel": "2"})
    fix = source.create_commit(build_signed_message("Handle zero", f"Fixes: {broken}"), {"other": "1"})
    rest = source.create_commit(build_signed_message("Finish the layer", "Resolves: ABC-100"), {"layer": "2"})
    source.create_commit(build_signed_message("No shared path", "Resolves: ABC-100"), {"unrelated": "1"})
    source.create_commit(build_signed_message("Catch-all ticket", "Resolves: ALL-100"), {"misc": "last"})
    actual = [
        (item["sha"], item["taken_as"], [(later["sha"], later["fixes_it"]) for later in item["follow_ups"]])
        for item in get_comparison(service, source)["followed_up"]
    ]
    assert actual == [(broken, None, [(fix, True), (mention, False)]), (partial, None, [(rest, False)])]
    assert "fixes it" in service.get_response("/demo/+compare?head=fork").text
    assert "fixes it" in service.run_command("compare", "main", "fork").stdout


def test_git_rebase_runs_the_pick_list(service, forked, tmp_path):
    forked.create_commit(build_message("Work", 1), {"x": "1"})
    commit_on_fork(
        forked,
        ("First\rexec false\n", {"own": "1"}),
        (build_message("Work", 1), {"x": "adapted"}),
        (build_signed_message("Second"), {"own": "2"}),
    )
    service.add_repository(forked)
    picks = service.run_command("compare", "main", "fork", "--format", "picks").stdout
    assert picks == service.get_response("/api/v1/compare", base="main", head="fork", format="plain").text
    assert "The patches differ." in picks
    (tmp_path / "picks.txt").write_text(picks)
    forked.run_git("-c", f"sequence.editor=cp {tmp_path}/picks.txt", "rebase", "--quiet", "-i", "main", "fork")
    assert len(forked.run_git("rev-list", "main..fork").split()) == 2
    assert [forked.run_git("show", f"fork:{name}") for name in ("own", "x")] == ["2", "1"]


def test_compare_reports_unchecked_commits_without_blobs(service, forked, tmp_path):
    edited = LINES.replace("line 20", "twenty")
    same = forked.create_commit(build_message("Same blobs", 1), {"x": "1"})
    moved = forked.create_commit(build_message("Other blobs", 2), {"a.txt": edited})
    forked.create_commit(build_signed_message("Same patch"), {"b.txt": edited})
    fork_shas = commit_on_fork(
        forked,
        (build_signed_message("Shift"), {"a.txt": "first\n" + LINES, "b.txt": "first\n" + LINES}),
        (build_message("Same blobs", 1), {"x": "1"}),
        (build_message("Other blobs", 2), {"a.txt": "first\n" + edited}),
        (build_signed_message("Other words"), {"b.txt": "first\n" + edited}),
    )
    forked.run_git("config", "uploadpack.allowFilter", "true")
    run_git(tmp_path, "clone", "--quiet", "--bare", "--filter=blob:none", forked.path.as_uri(), "partial.git")
    comparison = get_comparison(service, tmp_path / "partial.git")
    assert get_upstream_matches(comparison) == {
        fork_shas[0]: None,
        fork_shas[1]: (same, "change-id", False),
        fork_shas[2]: (moved, "change-id", None),
        fork_shas[3]: None,
    }
    assert service.search_commits(comparison["counts"]["unchecked"]["query"]) == [fork_shas[3]]
    assert "may be upstream after all" in service.get_response("/demo/+compare?head=fork").text
    assert "contents are absent" in service.run_command("compare", "main", "fork").stdout


def test_matching_uses_index_when_source_is_unavailable(service, forked):
    upstream_sha = forked.create_commit(build_message("Work", 1), {"x": "1"})
    [fork_sha] = commit_on_fork(forked, (build_message("Work", 1), {"x": "1"}))
    service.add_repository(forked)
    shutil.rmtree(forked.path)
    assert get_upstream_matches(service.get_response("/api/v1/compare", head="fork").json) == {
        fork_sha: (upstream_sha, "change-id", None)
    }


def test_two_repositories_match_by_patch_id(service, forked, tmp_path):
    run_git(tmp_path, "clone", "--quiet", "--bare", str(forked.path), "vendor.git")
    upstream_sha = forked.create_commit(build_signed_message("Work"), {"a.txt": LINES.replace("line 20", "twenty")})
    _, fork_sha = commit_on_fork(
        forked,
        (build_signed_message("Shift"), {"a.txt": "first\n" + LINES, "new": "1"}),
        (build_signed_message("Other words"), {"a.txt": "first\n" + LINES.replace("line 20", "twenty")}),
    )
    forked.run_git("push", "--quiet", str(tmp_path / "vendor.git"), "fork")
    forked.run_git("branch", "--quiet", "-D", "fork")
    service.add_repository(forked)
    service.add_repository(tmp_path / "vendor.git", name="vendor")
    comparison = service.get_response("/api/v1/compare", repo="demo", head_repo="vendor", head="fork").json
    assert get_upstream_matches(comparison)[fork_sha] == (upstream_sha, "patch-id", False)
    page = service.get_response("/demo/+compare?head=fork&head_repo=vendor").text
    assert f'href="/vendor/+/{fork_sha}"' in page
    assert f'href="/demo/+/{upstream_sha}"' in page
    assert (
        upstream_sha[:12]
        in service.run_command("compare", "main", "fork", "--repo", "demo", "--head-repo", "vendor").stdout
    )


@pytest.fixture(scope="module")
def fork_service(tmp_path_factory):
    """A service whose branch `fork` has one commit with markup in its subject, shared by read-only tests."""
    source = Repository(tmp_path_factory.mktemp("fork") / "source")
    source.run_git("branch", "fork", source.create_commit())
    commit_on_fork(source, ("<script>alert(1)</script>\n", {}))
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield service


def test_compare_page_escapes_subject(fork_service):
    assert "<script>alert" not in fork_service.get_response("/demo/+compare?head=fork").text


def test_compare_page_reports_unknown_head(fork_service):
    assert "named nowhere" in fork_service.get_response("/demo/+compare?head=nowhere", 404).text


def test_compare_api_requires_head(fork_service):
    assert "head" in fork_service.get_response("/api/v1/compare", 400).json["detail"]


def test_compare_api_rejects_invalid_cursor(fork_service):
    assert "cursor" in fork_service.get_response("/api/v1/compare", 400, head="fork", cursor="-1").json["detail"]


def test_compare_command_reports_unknown_head(fork_service):
    assert "named nowhere" in fork_service.run_command("compare", "main", "nowhere", exit_code=1).stderr


def test_compare_of_branch_with_itself_is_empty(fork_service):
    assert fork_service.get_response("/api/v1/compare", base="main", head="main").json["items"] == []
