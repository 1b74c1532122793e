"""Releases after tags move, after a force-push, and in clones that lack history or file contents."""

import pytest

from tests.support.release_factories import (
    append_line,
    build_lines,
    commit_files,
    get_first_release,
    get_page_text,
    get_releases,
    pick_commit,
    write_snapshot,
)
from tests.support.repositories import run_git

pytestmark = pytest.mark.slow


@pytest.fixture
def root(source):
    return commit_files(source, "Start", {name: build_lines(name) for name in "abcdefgh"})


def test_first_release_follows_moved_and_deleted_tag(service, source, root):
    source.run_git("tag", "v1.0")
    fix = append_line(source, "Fix a", "a")
    service.add_repository(source)
    source.run_git("tag", "--force", "v1.0")
    service.run_command("sync")
    assert get_first_release(service, fix) == "v1.0"
    source.run_git("tag", "--delete", "v1.0")
    service.run_command("sync")
    assert (get_first_release(service, fix), get_releases(service)) == (None, {})


def test_backport_is_matched_again_after_force_push(service, source, root):
    fix = append_line(source, "Fix a", "a")
    source.run_git("checkout", "--quiet", "--detach", root)
    source.run_git("tag", "v1.0.1", pick_commit(source, fix))
    source.run_git("checkout", "--quiet", "main")
    service.add_repository(source)
    source.run_git("reset", "--quiet", "--hard", root)
    append_line(source, "Fix b", "b")
    rebased = pick_commit(source, fix)
    service.run_command("sync")
    assert [item["sha"] for item in service.get_response("/api/v1/releases/v1.0.1").json["backports"]] == [rebased]


@pytest.fixture
def shallow_fix(service, source, root, tmp_path):
    """Track a clone that lacks the commit between v1.0 and the returned one, which is tagged v1.1."""
    source.run_git("tag", "v1.0")
    append_line(source, "Fix a", "a")
    fix = append_line(source, "Fix b", "b")
    source.run_git("tag", "v1.1")
    run_git(tmp_path, "clone", "--quiet", "--bare", "--depth=1", "--no-single-branch", source.path.as_uri(), "clone")
    service.add_repository(tmp_path / "clone")
    return fix


def test_tag_before_shallow_boundary_has_unknown_contents(service, shallow_fix):
    assert get_releases(service)["v1.0"]["base_evidence"] == "unknown"
    assert get_first_release(service, shallow_fix) == "v1.1"


def test_notes_warn_of_shallow_boundary(service, shallow_fix):
    assert "shallow clone" in service.run_command("notes", "v1.1").stdout
    assert "shallow clone" in get_page_text(service, "/demo/+release/v1.1")


def test_regression_in_snapshot_without_file_contents_is_probable(service, source, root):
    cause = append_line(source, "Speed up a", "a")
    fix = append_line(source, "Fix b", "b", f"Fixes: {cause[:12]}")
    write_snapshot(source, "v1.0", cause, files={"b": "Edited for the release\n"})
    source.delete_object("v1.0:b")
    service.add_repository(source)
    assert "Regression: probably introduced in v1.0" in get_page_text(service, f"/demo/+/{fix}")
