"""How the objects of a local source are linked or copied for pinned commits."""

import errno
import os
import random
import shutil

import pytest

from revtrail.git.packs import MIN_LINKED_PACK_BYTES
from tests.support.account_helpers import sign_in
from tests.support.repositories import run_git
from tests.support.result_factories import CiJob

pytestmark = pytest.mark.slow


def get_store(service):
    [store] = (service.data_directory / "repositories").iterdir()
    return store


def count_unshared_bytes(service):
    """Return the size of the store's packs that are not hard links to those of the source."""
    stats = (pack.stat() for pack in get_store(service).glob("objects/pack/*.pack"))
    return sum(stat.st_size for stat in stats if stat.st_nlink == 1)


def create_large_commit(source, name="large.bin"):
    return source.create_commit(files={name: random.Random(name).randbytes(MIN_LINKED_PACK_BYTES)})


def create_pull_ref(source, number=1):
    source.run_git("update-ref", f"refs/pull/{number}/head", "HEAD")


def assert_store_is_complete(service, *shas):
    """Check that the store has every object that `shas` reach, without its source."""
    store = get_store(service)
    (store / "objects/info/alternates").unlink()
    run_git(store, "rev-list", "--objects", *shas)
    run_git(store, "fsck", "--full")


@pytest.fixture
def snapshot_fix(source):
    """The sha of a pull request that is based on the snapshot v1, whose history is unrelated to `main`.

    The source has one pack that is large enough to be linked, and the loose objects of that commit.
    """
    create_large_commit(source)
    source.run_git("switch", "--quiet", "--orphan", "fix")
    source.create_commit(files={"code.c": "released\n", "generated.html": "generated\n"})
    source.run_git("tag", "v1")
    source.run_git("gc", "--quiet")
    sha = source.create_commit(files={"code.c": "fixed\n"})
    create_pull_ref(source)
    source.run_git("switch", "--quiet", "main")
    source.run_git("branch", "--delete", "--force", "fix")
    return sha


def delete_snapshot(source):
    source.run_git("tag", "--delete", "v1")
    source.run_git("update-ref", "-d", "refs/pull/1/head")
    source.prune_unreachable_objects()


@pytest.fixture
def packed_pin(service, source):
    """The sha of a pinned commit in a linked pack."""
    sha = create_large_commit(source)
    create_pull_ref(source)
    source.run_git("gc", "--quiet")
    service.add_repository(source)
    return sha


def test_pin_shares_packs_with_source(service, packed_pin):
    assert count_unshared_bytes(service) == 0
    assert_store_is_complete(service, packed_pin)


def test_pinned_commit_survives_gc_before_next_sync(service, source, snapshot_fix):
    service.add_repository(source)
    delete_snapshot(source)
    assert_store_is_complete(service, snapshot_fix)


def test_sync_after_gc_keeps_only_pinned_objects_of_replaced_pack(service, source, snapshot_fix):
    service.add_repository(source)
    delete_snapshot(source)
    assert count_unshared_bytes(service) > MIN_LINKED_PACK_BYTES
    service.run_command("sync")
    assert count_unshared_bytes(service) < 2000
    assert "generated" in sign_in(service, "mira", "maintainer").get(f"/demo/+/{snapshot_fix}/generated.html").text
    assert_store_is_complete(service, snapshot_fix)


@pytest.mark.parametrize("has_new_commit", [True, False], ids=["new pack name", "same pack name"])
def test_sync_after_repack_links_new_pack(service, source, packed_pin, has_new_commit):
    if has_new_commit:
        source.create_commit()
    source.run_git("repack", "-a", "-d", "--quiet")
    service.run_command("sync")
    assert count_unshared_bytes(service) == 0
    assert_store_is_complete(service, packed_pin)


def test_pin_copies_objects_if_source_is_on_another_file_system(service, source, snapshot_fix, monkeypatch):
    def reject_link(*_):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))

    monkeypatch.setattr(os, "link", reject_link)
    service.add_repository(source)
    assert not list(get_store(service).glob("objects/pack/link-*"))
    assert_store_is_complete(service, snapshot_fix)


def test_sync_keeps_links_of_deleted_source(service, source, packed_pin):
    packs = set(get_store(service).glob("objects/pack/*"))
    shutil.rmtree(source.path)
    service.run_command("sync", exit_code=1)
    assert set(get_store(service).glob("objects/pack/*")) == packs
    assert_store_is_complete(service, packed_pin)


def test_sync_keeps_history_beyond_boundary_of_new_shallow_source(service, source, packed_pin, tmp_path):
    for _ in range(2):
        tip = source.create_commit(files={"a.txt": f"{source.clock}\n"})
    create_pull_ref(source)
    source.run_git("update-ref", "refs/pull/2/head", tip)
    service.run_command("sync")
    run_git(tmp_path, "clone", "--quiet", "--depth=1", f"file://{source.path}", "shallow")
    service.run_command("repo", "set", "--source", str(tmp_path / "shallow"))
    (get_store(service) / "shallow").unlink()
    assert_store_is_complete(service, tip)


def test_sync_repairs_link_without_index(service, packed_pin):
    [index] = get_store(service).glob("objects/pack/link-*.idx")
    index.unlink()
    service.run_command("sync")
    assert len(list(get_store(service).glob("objects/pack/*"))) == 2
    assert_store_is_complete(service, packed_pin)


def test_sync_succeeds_if_stale_link_has_only_part_of_newly_pinned_commit(service, source):
    base = source.create_commit(files={"a.txt": "base\n"})
    create_pull_ref(source)
    source.create_commit(files={"a.txt": "parent\n"})
    source.run_git("repack", "-d", "--quiet")
    tested = create_large_commit(source)
    source.run_git("repack", "-d", "--quiet")
    service.add_repository(source)
    source.run_git("reset", "--hard", base)
    source.prune_unreachable_objects()
    CiJob(service).upload_run(tested, "+Suite/Test")
    service.run_command("sync")
    assert_store_is_complete(service, base)


def test_pin_is_stored_when_unreachable_source_returns(service, source, tmp_path):
    sha = source.create_commit(files={"a.txt": "tested\n"})
    service.add_repository(source)
    source.path.rename(tmp_path / "unmounted")
    CiJob(service).upload_run(sha, "+Suite/Test")
    service.run_command("sync", exit_code=1)
    (tmp_path / "unmounted").rename(source.path)
    service.run_command("sync")
    assert_store_is_complete(service, sha)


def test_unpin_deletes_commit_from_stale_link(service, source):
    base = create_large_commit(source)
    create_pull_ref(source)
    leaked = source.create_commit(files={"credentials.txt": "invented-password\n"})
    source.run_git("gc", "--quiet")
    service.add_repository(source)
    CiJob(service).upload_run(leaked, "+Suite/Test")
    source.run_git("reset", "--hard", base)
    service.run_command("sync")
    source.prune_unreachable_objects()
    service.run_command("repo", "unpin", leaked)
    assert "invented-password" not in run_git(get_store(service), "cat-file", "--batch-all-objects", "--batch")
    assert count_unshared_bytes(service) == 0
    assert_store_is_complete(service, base)


def test_unpin_rewrites_only_packs_with_unreachable_objects(service, source):
    base = source.create_commit(files={"a.txt": "public\n"})
    create_pull_ref(source)
    leaked = source.create_commit(files={"credentials.txt": "invented-password\n"})
    service.add_repository(source)
    [base_pack] = get_store(service).glob("objects/pack/*.pack")
    inode = base_pack.stat().st_ino
    CiJob(service).upload_run(leaked, "+Suite/Test")
    kept = source.run_git("commit-tree", "-p", base, "-m", "Kept", f"{base}^{{tree}}")
    source.run_git("update-ref", "refs/pull/2/head", kept)
    source.run_git("reset", "--hard", base)
    service.run_command("sync")
    service.run_command("repo", "unpin", leaked)
    assert (base_pack.stat().st_ino, len(list(base_pack.parent.glob("*.pack")))) == (inode, 2)


def test_backup_has_linked_objects_of_pinned_commits(service, make_service, source, packed_pin, tmp_path):
    service.run_command("backup", str(tmp_path / "backup.zip"))
    shutil.rmtree(source.path)
    restored = make_service()
    restored.run_command("restore", str(tmp_path / "backup.zip"))
    assert run_git(get_store(restored), "cat-file", "-s", f"{packed_pin}:large.bin") == str(MIN_LINKED_PACK_BYTES)


def test_pack_count_is_bounded_and_no_object_is_lost(service, source, packed_pin):
    shas = [source.create_commit(files={"a.txt": f"{number}\n"}) for number in range(20)]
    service.run_command("sync")
    job = CiJob(service)
    for sha in shas:
        job.upload_run(sha, "+Suite/Test")
    assert 1 < len(list(get_store(service).glob("objects/pack/*.pack"))) <= 17
    assert count_unshared_bytes(service) < MIN_LINKED_PACK_BYTES
    assert_store_is_complete(service, *shas)


def test_mirror_keeps_pinned_commit_after_former_local_source_is_deleted(service, source, tmp_path):
    base, tested = source.create_commit(), source.create_commit(files={"a.txt": "tested\n"})
    service.add_repository(source)
    run_git(tmp_path, "clone", "--quiet", "--mirror", str(source.path), "upstream.git")
    service.run_command("repo", "set", "--source", (tmp_path / "upstream.git").as_uri())
    CiJob(service).upload_run(tested, "+Suite/Test")
    run_git(tmp_path / "upstream.git", "update-ref", "refs/heads/main", base)
    shutil.rmtree(source.path)
    service.run_command("sync")
    assert run_git(get_store(service), "show", f"{tested}:a.txt") == "tested"


def test_sync_imports_history_of_pinned_commit_after_source_is_deepened(service, source, tmp_path):
    shas = [source.create_commit(files={"a.txt": f"{number}\n"}) for number in range(2)]
    run_git(tmp_path, "clone", "--quiet", "--depth=1", source.path.as_uri(), "shallow")
    service.add_repository(tmp_path / "shallow")
    CiJob(service).upload_run(shas[-1], "+Suite/Test")
    run_git(tmp_path / "shallow", "fetch", "--quiet", "--unshallow")
    service.run_command("sync")
    assert_store_is_complete(service, shas[-1])
