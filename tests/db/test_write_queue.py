from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from revtrail.db import database as database_module
from revtrail.db.database import Database
from revtrail.errors import UnavailableError


def test_sqlite_transaction_holds_the_write_lock_until_it_ends(tmp_path):
    with closing(Database(tmp_path)) as database:
        with database.open_transaction():
            assert database.is_locked("write")
        assert not database.is_locked("write")


def test_writers_time_out_behind_suspended_writer(tmp_path, monkeypatch):
    monkeypatch.setattr(database_module, "_SQLITE_BUSY_TIMEOUT_SECONDS", 0.05)

    def run_transaction(database):
        with database.open_transaction():
            pass

    with closing(Database(tmp_path)) as suspended, closing(Database(tmp_path)) as server, ThreadPoolExecutor() as pool:
        with suspended.open_transaction():
            writes = [pool.submit(run_transaction, server) for _ in range(2)]
            assert [type(write.exception(timeout=20)) for write in writes] == [UnavailableError] * 2
        run_transaction(server)
