"""`revtrail sync`."""

import click

from revtrail.cli.daemon import create_background_syncer, run_until_stopped
from revtrail.cli.options import inject_database
from revtrail.cli.progress import sync_with_progress
from revtrail.cli.terminal import print_text
from revtrail.db.database import Database
from revtrail.errors import RevtrailError
from revtrail.history.repositories import choose_repository, load_repositories
from revtrail.notifications.dispatcher import Dispatcher
from revtrail.sync.scheduler import Scheduler


@click.command()
@click.argument("name", required=False)
@click.option("--every", type=click.FloatRange(min=0.1), metavar="SECONDS", help="Keep running, and sync this often.")
@click.option("--parent", type=int, hidden=True)
@inject_database
def sync(database: Database, name: str | None, every: float | None, parent: int | None) -> None:
    """Bring the repository NAME up to date, or all of them, and send the pending notifications."""
    repos_by_name = load_repositories(database)
    repos = [choose_repository(repos_by_name, name)] if name else list(repos_by_name.values())
    if every:
        scheduler = Scheduler(create_background_syncer(database), every, repos[0].name if name else None)
        run_until_stopped(database, scheduler.run_forever, parent)
    if not repos:
        click.echo("No repository is tracked yet: add one with `revtrail add SOURCE`.")
    failure_count = 0
    for repo in repos:
        try:
            sync_with_progress(database, repo)
        except RevtrailError as error:
            print_text(f"Error: {repo.name}: {error}", err=True)
            failure_count += 1
    Dispatcher(database).run_once()
    if failure_count:
        raise SystemExit(1)
