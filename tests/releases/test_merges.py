"""Releases of a project that cherry-picks and reverts merges, and merges release branches back."""

from types import SimpleNamespace

import pytest

from tests.support.release_factories import (
    append_line,
    build_lines,
    commit_files,
    get_first_release,
    get_page_text,
    get_releases,
    pick_commit,
    revert_commit,
)
from tests.support.repositories import Repository
from tests.support.service import create_service

pytestmark = pytest.mark.slow


def merge_pull(source, number, subject, path):
    """Return the commit of a new pull request, and its merge."""
    source.run_git("checkout", "--quiet", "-b", f"topic-{number}")
    sha = append_line(source, subject, path)
    source.run_git("checkout", "--quiet", "main")
    return sha, source.merge_branch(f"topic-{number}", f"Merge pull request #{number} from mira/topic\n\n{subject}\n")


def look_up(service, sha, tag):
    return service.get_response("/api/v1/release-lookup", q=sha, release=tag).json["items"][0]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """v1.0.1 is on a branch that stays unmerged, and v1.1.1 on one that is merged back."""
    source, shas = Repository(tmp_path_factory.mktemp("merges") / "source"), SimpleNamespace()
    cause = commit_files(source, "Start", {name: build_lines(name) for name in "abcdefg"})
    source.run_git("tag", "v1.0.0")
    shas.in_picked_merge, picked_merge = merge_pull(source, 1, "fix: Repair a", "a")
    shas.in_reverted_merge, reverted_merge = merge_pull(source, 2, "Speed up b", "b")
    source.run_git("revert", "--no-edit", "--mainline=1", reverted_merge)
    shas.first_squashed, shas.second_squashed = (append_line(source, f"Fix {path}", path) for path in "cd")
    shas.reverted_fix = append_line(source, "Fix e", "e", f"Fixes: {cause[:12]}")
    revert_commit(source, shas.reverted_fix)
    source.run_git("checkout", "--quiet", "-b", "1.0.x", "v1.0.0")
    pick_commit(source, picked_merge, "-x", "--mainline=1")
    squashed = (shas.first_squashed, shas.second_squashed)
    source.run_git("cherry-pick", "--no-commit", *squashed)
    source.create_commit("Backport fixes\n\n" + "".join(f"(cherry picked from commit {sha})\n" for sha in squashed))
    source.run_git("tag", "v1.0.1")
    source.run_git("tag", "1.0.1")
    source.run_git("checkout", "--quiet", "main")
    source.run_git("tag", "v1.1.0", source.create_commit())
    shas.merged_back = append_line(source, "Fix f", "f")
    shas.reapplied_fix = pick_commit(source, shas.reverted_fix)
    source.run_git("checkout", "--quiet", "-b", "1.1.x", "v1.1.0")
    pick_commit(source, shas.merged_back)
    source.run_git("tag", "v1.1.1")
    source.run_git("checkout", "--quiet", "main")
    source.run_git("tag", "v1.2.0", source.merge_branch("1.1.x"))
    with create_service(tmp_path_factory) as shas.service:
        shas.service.add_repository(source)
        yield shas


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("in_picked_merge", "1.0.1"),
        ("first_squashed", "1.0.1"),
        ("second_squashed", "1.0.1"),
        ("merged_back", "v1.1.1"),
        ("in_reverted_merge", None),
    ],
)
def test_first_release_follows_merges(project, name, tag):
    sha = getattr(project, name)
    assert get_first_release(project.service, sha) == look_up(project.service, sha, "v1.2.0")["first_release"] == tag


def test_range_omits_original_of_backport_that_was_merged_back(project):
    shas = project.service.search_commits("range:v1.1.1..v1.2.0")
    assert project.merged_back not in shas
    assert get_releases(project.service)["v1.2.0"]["commit_count"] == len(shas) == 2
    assert "It has 1 backport" in get_page_text(project.service, "/demo/+log/v1.1.1..v1.2.0")


def test_notes_describe_picked_merge_by_title_of_its_pull_request(project):
    [entry] = project.service.get_response("/api/v1/notes", range="v1.0.1").json["sections"][0]["entries"]
    assert (entry["type"], entry["description"], entry["pull_request"]) == ("fix", "Repair a", 1)


def test_tags_of_one_version_on_one_commit_have_same_range(project):
    releases = get_releases(project.service)
    assert {(releases[tag]["previous"], releases[tag]["commit_count"]) for tag in ("v1.0.1", "1.0.1")} == {
        ("v1.0.0", 2)
    }


@pytest.mark.parametrize(("tag", "answer"), [("v1.1.0", "no"), ("v1.2.0", "yes")])
def test_lookup_follows_reverted_commit_that_was_applied_again(project, tag, answer):
    assert look_up(project.service, project.reverted_fix, tag)["answer"] == answer


def test_status_of_reverted_commit_names_its_reapplication(project):
    evidence = project.service.get_commit(project.reverted_fix)["release_status"]["evidence"]
    assert f"applied again as {project.reapplied_fix[:8]}, which is released in v1.2.0" in evidence


def test_fix_that_was_applied_again_is_no_known_regression(project):
    assert project.service.get_response("/api/v1/releases/v1.2.0").json["known_regressions"] == []


def test_backport_outlives_merge_of_its_branch(service, source):
    commit_files(source, "Start", {"a": build_lines("a")})
    source.run_git("branch", "stable")
    fix = append_line(source, "Fix a", "a")
    source.run_git("checkout", "--quiet", "stable")
    source.run_git("tag", "v1.0.1", pick_commit(source, fix))
    source.run_git("checkout", "--quiet", "main")
    service.add_repository(source)
    source.run_git("tag", "v1.1.0", source.merge_branch("stable"))
    service.run_command("sync")
    assert get_first_release(service, fix) == "v1.0.1"


def test_tag_of_maintenance_line_is_no_release(service, source):
    source.run_git("tag", "8.0.4", source.create_commit())
    source.run_git("tag", "8.0.x")
    service.add_repository(source)
    assert list(get_releases(service)) == ["8.0.4"]
