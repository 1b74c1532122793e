from revtrail.git.command import Git
from revtrail.git.store import prepare_store


def test_prepare_store_deletes_stale_reftable_lock(tmp_path):
    store = Git(tmp_path / "store.git")
    prepare_store(store)
    (store.git_dir / "reftable").mkdir(exist_ok=True)
    lock = store.git_dir / "reftable/tables.list.lock"
    lock.touch()
    prepare_store(store)
    assert not lock.exists()
