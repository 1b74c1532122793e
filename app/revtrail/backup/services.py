"""Creates and restores backups. Servers and workers may keep running during both."""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from sqlalchemy import select

from revtrail.accounts.tables import site_secrets
from revtrail.backup.archive import MANIFEST_FILE, BackupCounts, Manifest, Store, open_backup
from revtrail.backup.site_identity import SITE_ID_NAME, get_site_id, is_backup_of_site
from revtrail.db.bulk import upsert_rows
from revtrail.db.database import SQLITE_FILE, Database
from revtrail.db.migrate import open_database
from revtrail.db.transfer import replace_contents, reserve_used_ids
from revtrail.errors import ConflictError, InvalidInputError, to_disk_full_error
from revtrail.git import store
from revtrail.git.command import Git
from revtrail.git.pins import create_pin_refs
from revtrail.history.locks import acquire_sync_lock
from revtrail.history.pins import acquire_pins_lock, load_pinned_commits, load_stored_pins
from revtrail.history.repositories import (
    Repository,
    advance_generations,
    get_object_store,
    list_registered_repositories,
)
from revtrail.notifications.events import discard_pending_events
from revtrail.results.queries import lock_runs
from revtrail.sync.queue import request_sync

_log = logging.getLogger(__name__)


def save_backup(database: Database, file: Path) -> Manifest:
    """Write a backup to `file` atomically, so that a failure keeps the previous backup."""
    _validate_backup_target(database, file)
    try:
        temporary_directory = TemporaryDirectory(prefix=".revtrail-backup-", dir=file.parent)
    except OSError as error:
        message = f"Cannot write in {file.parent}: {error.strerror}."
        raise to_disk_full_error(error) or InvalidInputError(message) from error
    with temporary_directory as scratch_directory:
        _check_same_site(database, file, Path(scratch_directory))
        staged_file = Path(scratch_directory) / "backup"
        staged_file.touch(mode=0o600)
        with ZipFile(staged_file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            manifest = _write_archive(archive, database, Path(scratch_directory))
        _flush_path(staged_file)
        staged_file.replace(file)
        _flush_path(file.parent)
    return manifest


def _validate_backup_target(database: Database, file: Path) -> None:
    with database.open_reader() as connection:
        if BackupCounts.from_database(connection).is_empty:
            raise InvalidInputError(
                f"There is no repository and no user to back up. Is {database.data_directory} the right --data, "
                "and is --database-url set as for the server?"
            )
    # An empty file is allowed, as mktemp creates one.
    if file.exists() and not ((file.is_file() and file.stat().st_size == 0) or _is_backup(file)):
        raise ConflictError(f"{file} exists, and is not a backup that may be replaced. Choose another name.")


def _check_same_site(database: Database, file: Path, scratch_directory: Path) -> None:
    if not file.exists() or file.stat().st_size == 0:
        return
    with open_backup(file) as (archive, manifest):
        if not is_backup_of_site(database, archive, manifest, scratch_directory):
            raise ConflictError(
                f"{file} is the backup of another site, taken at {manifest.taken_at} ({manifest}). "
                f"Check --data ({database.data_directory}) and --database-url, choose another file name, "
                "or delete that file."
            )


def _is_backup(file: Path) -> bool:
    if not file.is_file():
        return False
    try:
        with open_backup(file):
            return True
    except InvalidInputError:
        return False


def _write_archive(archive: ZipFile, database: Database, scratch_directory: Path) -> Manifest:
    """Write the database snapshot, then the stores. Pins are only added, so no referenced commit is missing."""
    taken_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    site_id = get_site_id(database)  # Before the snapshot, which must contain it.
    with closing(_create_snapshot(database, scratch_directory)) as snapshot, snapshot.open_reader() as connection:
        contents = BackupCounts.from_database(connection)
        stores = []
        for repo in list_registered_repositories(connection, database.data_directory):
            pinned_shas = load_stored_pins(connection, repo) | load_pinned_commits(connection, repo).keys()
            stores.append(_save_store(archive, repo, pinned_shas))
    archive.write(scratch_directory / SQLITE_FILE, SQLITE_FILE)
    manifest = Manifest(taken_at=taken_at, site_id=site_id, contents=contents, stores=stores)
    archive.writestr(MANIFEST_FILE, manifest.model_dump_json(indent=2))
    return manifest


def _create_snapshot(database: Database, scratch_directory: Path) -> Database:
    if database.is_sqlite:
        database.write_snapshot(scratch_directory / SQLITE_FILE)
        return Database(scratch_directory)
    snapshot = open_database(scratch_directory)
    replace_contents(snapshot, database)
    return snapshot


def _save_store(archive: ZipFile, repo: Repository, pinned_shas: set[str]) -> Store:
    if pinned_shas and not repo.git.git_dir.exists():
        raise InvalidInputError(
            f"The pinned commits of {repo.name} are not in {repo.git.git_dir}. Give the server's --data directory."
        )
    existing_shas = sorted(store.filter_existing_commits(repo.git, pinned_shas))
    if missing_shas := pinned_shas.difference(existing_shas):
        _log.warning(
            "%s: git no longer has %d pinned commits, such as %s.", repo.name, len(missing_shas), min(missing_shas)
        )
    shallow_shas = store.read_shallow_boundary(repo.git).decode().split()
    saved_store = Store(name=repo.git.git_dir.stem, pins=existing_shas, shallow=shallow_shas)
    if existing_shas:
        # A default ZipInfo is uncompressed, as a pack is already compressed.
        with archive.open(ZipInfo(saved_store.pack_path), "w", force_zip64=True) as pack:
            store.write_pack(repo.git, existing_shas, pack)
    return saved_store


def _flush_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def restore_backup(database: Database, file: Path, *, replace: bool) -> Manifest:
    """Restore `file`. The database is replaced last and atomically, so a failure or a crash leaves it unchanged."""
    with (
        open_backup(file) as (archive, manifest),
        database.acquire_lock("register"),
        TemporaryDirectory(prefix=".restore-", dir=database.data_directory) as scratch_directory,
    ):
        with database.open_reader() as connection:
            current_contents = BackupCounts.from_database(connection)
            old_repos = list_registered_repositories(connection, database.data_directory)
        if not (current_contents.is_empty or replace):
            raise ConflictError(
                f"This Revtrail is not empty ({current_contents}). Restore into another --data directory or database, "
                "or give --replace to discard its data."
            )
        archive.extract(SQLITE_FILE, scratch_directory)
        # `open_database` migrates the backup of an older release, and rejects that of a newer one.
        with closing(open_database(Path(scratch_directory))) as backup_database:
            with backup_database.open_reader() as connection:
                new_repos = list_registered_repositories(connection, database.data_directory)
            with _lock_repositories(database, [*old_repos, *new_repos]):
                for saved_store in manifest.stores:
                    _restore_store(archive, saved_store, get_object_store(database.data_directory, saved_store.name))
                _copy_runtime_state(database, backup_database, new_repos)
                replace_contents(database, backup_database)
                restored_directories = {repo.git.git_dir for repo in new_repos}
                for git_directory in {repo.git.git_dir for repo in old_repos} - restored_directories:
                    shutil.rmtree(git_directory, ignore_errors=True)
    return manifest


@contextmanager
def _lock_repositories(database: Database, repos: list[Repository]) -> Iterator[None]:
    """Hold the write locks of `repos`, so that no sync or upload starts on the old rows and finishes on the new."""
    with ExitStack() as stack:
        for lock in (acquire_sync_lock, lock_runs, acquire_pins_lock):
            for repo_id in sorted({repo.id for repo in repos}):
                stack.enter_context(lock(database, repo_id))
        yield


def _restore_store(archive: ZipFile, saved_store: Store, git: Git) -> None:
    is_new = not git.git_dir.exists()
    store.prepare_store(git)
    if is_new:
        store.set_shallow_boundary(git, "".join(f"{sha}\n" for sha in saved_store.shallow).encode())
    if saved_store.pins:
        with archive.open(saved_store.pack_path) as pack:
            store.read_pack(git, pack)
        create_pin_refs(git, store.filter_existing_commits(git, saved_store.pins))


def _copy_runtime_state(database: Database, backup_database: Database, repos: list[Repository]) -> None:
    """Keep the caches of running processes valid: retain the cookie key, and never reuse a generation or an id."""
    with database.open_reader() as live_connection, backup_database.open_transaction() as backup_connection:
        reserve_used_ids(live_connection, backup_connection)
        advance_generations(backup_connection, beyond=live_connection)
        for name, value in live_connection.execute(select(site_secrets.c.name, site_secrets.c.value)):
            if name != SITE_ID_NAME:
                upsert_rows(backup_connection, site_secrets, [{"name": name, "value": value}])
        discard_pending_events(backup_connection)
        for repo in repos:
            request_sync(backup_connection, repo.id)
