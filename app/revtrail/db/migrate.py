"""Opens the database and applies pending migrations."""

from importlib.resources import files
from pathlib import Path

from sqlalchemy import column, inspect, select, table

from revtrail.db.database import Database
from revtrail.errors import ConflictError

_MIGRATIONS = files("revtrail.migrations")


def open_database(data_directory: Path, url: str | None = None) -> Database:
    database = Database(data_directory, url)
    # Revisions are read from file names, so that most commands need not import Alembic.
    revisions = sorted(file.name[:4] for file in (_MIGRATIONS / "versions").iterdir() if file.name[:4].isdigit())
    current_revision = _get_current_revision(database)
    if current_revision is not None and current_revision not in revisions:
        database.close()
        raise ConflictError(
            f"This database was written by a newer Revtrail (schema {current_revision}; "
            f"this version supports up to {revisions[-1]}). Upgrade Revtrail to open it."
        )
    if current_revision != revisions[-1]:
        _upgrade_schema(database)
    return database


def _get_current_revision(database: Database) -> str | None:
    with database.open_reader() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        return connection.scalar(select(column("version_num")).select_from(table("alembic_version")))


def _upgrade_schema(database: Database) -> None:
    from alembic.command import upgrade
    from alembic.config import Config

    with database.acquire_lock("migrate"):
        if database.is_sqlite:
            with database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with database.open_transaction() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            upgrade(config, "head")
