"""`revtrail add`."""

import click

from revtrail.cli.options import inject_database
from revtrail.cli.progress import sync_with_progress
from revtrail.cli.repository_options import add_repository_options
from revtrail.db.database import Database
from revtrail.errors import RevtrailError
from revtrail.history.repositories import load_repository
from revtrail.sync.services import SettingsUpdate, register_repository, remove_repository


@click.command()
@click.argument("source")
@click.option("--name", help="Its name in URLs, such as ml/ComputeLibrary. By default the source's last part.")
@add_repository_options
@inject_database
def add(database: Database, source: str, name: str | None, changes: SettingsUpdate) -> None:
    """Track the git repository at SOURCE, a URL or a local path, and index it. Safe to repeat."""
    repo, is_new = register_repository(database, source, name, changes)
    try:
        sync_with_progress(database, repo)
    except RevtrailError:
        if is_new and load_repository(database, repo.id).index_digest is None:
            remove_repository(database, repo.name, purge=True)
        raise
