"""`revtrail backup`."""

from pathlib import Path

import click

from revtrail.backup.services import save_backup
from revtrail.cli.options import inject_database
from revtrail.db.database import Database


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, resolve_path=True, path_type=Path))
@inject_database
def backup(database: Database, file: Path) -> None:
    """Write the database and the pinned commits to FILE. The server may be running.

    FILE contains secrets: password hashes, the webhooks' secrets and any credentials in a source's URL.
    """
    manifest = save_backup(database, file)
    click.echo(f"Wrote {file}, {file.stat().st_size / 1e6:,.1f} MB ({manifest})")
