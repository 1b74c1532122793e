import random
import subprocess
import sys

import pytest

from tests.support.random_history import add_random_commits
from tests.support.repositories import build_signed_message, run_git
from tests.support.service import wait_until

pytestmark = pytest.mark.slow

both_source_kinds = pytest.mark.parametrize("scheme", ["", "file://"], ids=["local", "mirror"])


def export_index(service):
    """Return the sorted CSV export of all commits."""
    return sorted(service.get_response("/api/v1/commits", format="csv").text.splitlines())


@both_source_kinds
def test_sync_applies_force_push_branch_deletion_and_moved_tag(service, make_service, source, scheme):
    base = source.create_commit(files={"a": "1"})
    rewritten = source.create_commit(build_signed_message("Rewritten aardvark", "Resolves: KERN-1"), {"gone.txt": "1"})
    source.run_git("tag", "-am", "v1", "v1")
    source.run_git("checkout", "-qb", "topic", base)
    abandoned = source.create_commit()
    source.run_git("checkout", "-q", "main")
    service.add_repository(f"{scheme}{source.path}")
    assert service.get_commit(rewritten)["tags"] == ["v1"]

    source.run_git("reset", "--hard", base)
    new = source.create_commit(files={"a": "2"})
    source.run_git("tag", "-fam", "v1", "v1")
    source.run_git("branch", "-D", "topic")
    source.prune_unreachable_objects()
    assert "1 indexed, 2 removed" in service.run_command("sync").stdout

    assert service.search_commits("") == [new, base]
    assert service.search_commits("aardvark OR ticket:KERN-1 OR path:gone.txt") == []
    assert service.get_commit("v1")["sha"] == new
    for sha in (rewritten, abandoned):
        service.get_commit(sha, status=404)
        service.get_response(f"/demo/+/{sha}", 404)
    reference_service = make_service()
    reference_service.add_repository(source)
    assert export_index(service) == export_index(reference_service)


@both_source_kinds
def test_sync_handles_branch_replaced_by_ref_directory(service, source, scheme):
    sha = source.create_commit()
    source.run_git("branch", "release")
    service.add_repository(f"{scheme}{source.path}")
    source.run_git("branch", "-m", "release", "release/1")
    service.run_command("sync")
    assert service.get_commit(sha)["branches"] == ["main", "release/1"]


@both_source_kinds
def test_tracked_branch_follows_head_unless_configured(service, source, scheme):
    source.create_commit()
    service.add_repository(f"{scheme}{source.path}")
    source.run_git("checkout", "-qb", "next")
    service.run_command("sync")
    assert service.get_response("/api/v1/repos").json["items"][0]["branch"] == "next"
    service.run_command("repo", "set", "--branch", "main")
    assert service.get_response("/api/v1/repos").json["items"][0]["branch"] == "main"


@both_source_kinds
def test_repo_set_rejects_unknown_branch(service, source, scheme):
    source.create_commit()
    service.add_repository(f"{scheme}{source.path}")
    assert "no branch named nope" in service.run_command("repo", "set", "--branch", "nope", exit_code=2).stderr


@both_source_kinds
def test_sync_rebuilds_index_after_unshallow(service, source, tmp_path, scheme):
    shas = [source.create_commit(files={f"file{number}": "x"}) for number in range(4)]
    run_git(tmp_path, "clone", "-q", "--depth=2", f"file://{source.path}", "shallow")
    service.add_repository(f"{scheme}{tmp_path / 'shallow'}")
    assert service.search_commits("") == shas[:1:-1]
    assert service.get_commit(shas[2])["parents"] == []
    service.get_response(f"/demo/+/{shas[2]}")

    run_git(tmp_path / "shallow", "fetch", "-q", "--unshallow")
    service.run_command("sync")
    assert service.search_commits("") == shas[::-1]
    assert (service.get_commit(shas[2])["parents"], service.get_commit(shas[2])["paths"]) == ([shas[1]], ["file2"])


def test_commits_of_excluded_refs_are_hidden(service, source):
    source.create_commit()
    source.run_git("checkout", "-qb", "gh-pages")
    excluded_sha = source.create_commit()
    source.run_git("checkout", "-q", "main")
    service.add_repository(source, "--exclude-ref", "gh-*")
    service.get_commit(excluded_sha, status=404)
    service.run_command("repo", "set", "--exclude-ref", "")
    assert service.get_commit(excluded_sha)["branches"] == ["gh-pages"]


def test_killed_sync_publishes_nothing_and_next_sync_recovers(service, make_service, source):
    add_random_commits(source, random.Random(1), 5)
    service.add_repository(source, "--dco-merges=check")
    before = export_index(service)
    add_random_commits(source, random.Random(2), 6000)

    def has_unpublished_rows():
        with service.database.open_reader() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM commits").scalar() > len(before)

    with service.start_command("sync", stderr=subprocess.DEVNULL) as sync:
        wait_until(has_unpublished_rows)
        sync.kill()
    assert export_index(service) == before

    service.run_command("sync")
    reference_service = make_service()
    reference_service.add_repository(source, "--dco-merges=check")
    assert export_index(service) == export_index(reference_service)
    assert len(service.search_commits("")) == int(source.run_git("rev-list", "--all", "--count"))


def test_change_from_interrupted_sync_is_deleted_with_its_branch(service, source, monkeypatch):
    source.create_commit()
    service.add_repository(source)
    source.run_git("checkout", "-qb", "topic")
    source.create_commit(build_signed_message("Aardvark"))
    source.run_git("checkout", "-q", "main")
    with monkeypatch.context() as patched:
        patched.setattr("revtrail.reviews.importers.pipeline._upsert_trailer_accounts", lambda *_: sys.exit(9))
        service.run_command("sync", exit_code=9)
    assert "Aardvark" in service.get_response("/changes/", q="is:merged").text

    source.run_git("branch", "-D", "topic")
    service.run_command("sync")
    assert "Aardvark" not in service.get_response("/changes/", q="is:merged").text


def test_concurrent_initial_syncs_index_each_commit_once(service, source):
    add_random_commits(source, random.Random(3), 1500)
    processes = [
        service.start_command("add", source.path, "--dco-merges=check", stdout=subprocess.DEVNULL) for _ in range(2)
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert sorted(service.search_commits("")) == sorted(source.run_git("rev-list", "--all").split())


def test_sync_detects_branch_reset_to_indexed_commit(service, source):
    kept, dropped = source.create_commit(), source.create_commit()
    source.run_git("tag", "keeps-it-visible")
    service.add_repository(source)

    def get_merged_shas():
        return {change["sha"] for change in service.get_response("/api/v1/changes", q="is:merged").json["items"]}

    assert get_merged_shas() == {kept, dropped}
    source.run_git("reset", "--hard", kept)
    service.run_command("sync")
    assert get_merged_shas() == {kept}
