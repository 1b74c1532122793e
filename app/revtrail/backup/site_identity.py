"""Decides whether an existing backup was taken from this site."""

import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

from sqlalchemy import select

from revtrail.accounts.sessions import get_site_secret
from revtrail.accounts.tables import users
from revtrail.backup.archive import Manifest
from revtrail.db.database import SQLITE_FILE, Database
from revtrail.history.repositories import list_registered_repositories

SITE_ID_NAME = "site_id"


def get_site_id(database: Database) -> str:
    """Return the site's random id. It is stored in the database, so a restored site inherits it."""
    return get_site_secret(database, SITE_ID_NAME)


def is_backup_of_site(database: Database, archive: ZipFile, manifest: Manifest, scratch_directory: Path) -> bool:
    if manifest.site_id is not None:
        return manifest.site_id == get_site_id(database)
    # Without `site_id`, compare what identifies a site: store names are random, and users are never deleted.
    with database.open_reader() as connection:
        repos = list_registered_repositories(connection, database.data_directory)
        store_names = {repo.git.git_dir.stem for repo in repos}
        site_users = {tuple(row) for row in connection.execute(select(users.c.id, users.c.name, users.c.created_at))}
    if any(store.name in store_names for store in manifest.stores):
        return True
    saved_users = _load_saved_users(archive, scratch_directory)
    return bool(saved_users) and saved_users <= site_users


def _load_saved_users(archive: ZipFile, scratch_directory: Path) -> set[tuple[int, str, int]]:
    file = Path(archive.extract(SQLITE_FILE, scratch_directory))
    try:
        with closing(sqlite3.connect(file)) as connection:
            return set(connection.execute("SELECT id, name, created_at FROM users"))
    finally:
        file.unlink()
