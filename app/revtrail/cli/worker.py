"""`revtrail worker`."""

from importlib.util import find_spec

import click

from revtrail.cli.daemon import create_background_syncer, run_until_stopped
from revtrail.cli.options import inject_database
from revtrail.cli.settings import define_setting, poll_option
from revtrail.db.database import Database
from revtrail.errors import RevtrailError
from revtrail.sync.scheduler import MAX_CONCURRENT_SYNCS


@click.command()
@poll_option
@define_setting(
    "--concurrency", type=click.IntRange(1, 16), default=MAX_CONCURRENT_SYNCS, show_default=True, help="Parallel syncs."
)
@inject_database
def worker(database: Database, poll: float, concurrency: int) -> None:
    """Keep every repository in sync, together with other workers on the same PostgreSQL and data directory."""
    if not find_spec("procrastinate"):
        raise RevtrailError("Workers need an extra: install Revtrail with `pip install '.[worker]'`.")
    from revtrail.sync.worker import Worker

    sync_worker = Worker(create_background_syncer(database), poll, concurrency)
    click.echo(f"The worker is running. Its data is in {database.data_directory}")
    run_until_stopped(database, sync_worker.run_forever)
