"""Options that select the data directory, the database and the repository."""

from functools import wraps
from pathlib import Path
from typing import Any

import click
from platformdirs import user_data_path

from revtrail.cli.settings import Command, define_setting
from revtrail.db.database import Database
from revtrail.db.migrate import open_database


def add_storage_options(command: Command) -> Command:
    """Add the storage options, passed as `data` and `database_url`."""
    data_option = define_setting(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        default=lambda: user_data_path("revtrail"),
        help="The data directory. By default ~/.local/share/revtrail, or the platform's equivalent.",
    )
    url_option = define_setting("--database-url", metavar="URL", help="Use this PostgreSQL database instead of SQLite.")
    return data_option(url_option(command))


def open_command_database(data: Path, database_url: str | None) -> Database:
    database = open_database(data, database_url)
    click.get_current_context().call_on_close(database.close)
    return database


def inject_database(command: Command) -> Command:
    """Add the storage options, and pass the open, migrated database as `database`."""

    @wraps(command)
    def run_command(data: Path, database_url: str | None, **options: Any) -> Any:
        return command(database=open_command_database(data, database_url), **options)

    return add_storage_options(run_command)


repo_option = define_setting("--repo", "name", help="The repository. May be left out when there is only one.")
