"""`revtrail restore`."""

from pathlib import Path

import click

from revtrail.backup.services import restore_backup
from revtrail.cli.options import inject_database
from revtrail.cli.progress import sync_with_progress
from revtrail.cli.terminal import print_text
from revtrail.db.database import Database
from revtrail.errors import RevtrailError
from revtrail.history.repositories import load_repositories


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Discard the repositories, users and all other existing data.")
@inject_database
def restore(database: Database, file: Path, replace: bool) -> None:
    """Restore the backup FILE, from either database into either, and sync. The server may be running."""
    manifest = restore_backup(database, file, replace=replace)
    print_text(f"Restored the backup of {manifest.taken_at} ({manifest})")
    for repo in load_repositories(database).values():
        try:
            sync_with_progress(database, repo)
        except RevtrailError as error:
            print_text(
                f"Warning: {repo.name} is restored, but only its pinned commits have files until it can be synced. "
                f"{error} If it has moved: `revtrail repo set {repo.name} --source SOURCE`.",
                err=True,
            )
