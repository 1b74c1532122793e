"""`revtrail repo` and its subcommands."""

import json
from typing import BinaryIO
from urllib.parse import quote

import click

from revtrail.cli.options import inject_database, repo_option
from revtrail.cli.output import print_table
from revtrail.cli.progress import sync_with_progress
from revtrail.cli.repository_options import add_repository_options
from revtrail.cli.terminal import print_text
from revtrail.db.database import Database
from revtrail.errors import InvalidInputError, RevtrailError
from revtrail.history.locks import acquire_sync_lock
from revtrail.history.repositories import RepositoryCache, load_repository, load_sync_statuses, resolve_repository
from revtrail.reviews.importers.account_names import parse_names_csv, save_supplied_names
from revtrail.reviews.importers.pipeline import update_changes_from_index
from revtrail.summaries.schemas.repositories import RepositorySchema
from revtrail.sync import services
from revtrail.sync.services import SettingsUpdate, ensure_secret
from revtrail.sync.unpinning import unpin_commits


@click.group()
def repo() -> None:
    """List, configure, remove or reindex repositories."""


@repo.command()
@click.argument("file", type=click.File("rb"))
@repo_option
@inject_database
def names(database: Database, file: BinaryIO, name: str | None) -> None:
    """Import names for Gerrit accounts and GitHub logins. FILE is CSV with the columns account, name and email."""
    try:
        imported_names = parse_names_csv(file.read().decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidInputError("The file is not UTF-8. Save it as CSV in UTF-8.") from None
    selected_repo = resolve_repository(database, name)
    with acquire_sync_lock(database, selected_repo.id):
        repo = load_repository(database, selected_repo.id)
        with database.open_transaction() as connection:
            account_count = save_supplied_names(connection, repo, imported_names)
        update_changes_from_index(database, repo)
    click.echo(
        f"{repo.name}: names stored: {len(imported_names):,}; accounts that have one of them now: {account_count:,}"
    )


@repo.command("list")
@click.option(
    "--format", "output_format", type=click.Choice(["table", "json"]), default="table", help="JSON adds the settings."
)
@inject_database
def list_repos(database: Database, output_format: str) -> None:
    """List the repositories, with their sync state."""
    with database.open_reader() as connection:
        statuses = load_sync_statuses(connection)
        repos = [
            RepositorySchema.from_repository(repository, statuses[repository.id])
            for repository in RepositoryCache(database).get_repositories(connection).values()
        ]
    if output_format == "json":
        click.echo(json.dumps([repository.model_dump() for repository in repos], indent=2))
    elif not repos:
        click.echo("No repository is tracked yet: add one with `revtrail add SOURCE`.")
    else:
        rows = [
            (entry.name, entry.branch or "", f"{entry.commits:,}", entry.sync.state, entry.source) for entry in repos
        ]
        print_table(("Name", "Branch", "Commits", "Sync", "Source"), rows)
        for repository in repos:
            if repository.sync.error:
                print_text(f"{repository.name}: {repository.sync.error}")


@repo.command("set")
@click.argument("name", required=False)
@click.option("--source", help="Follow this URL or path from now on.")
@click.option("--rename", metavar="NAME", help="Give it another name.")
@add_repository_options
@inject_database
def set_repo(
    database: Database, name: str | None, source: str | None, rename: str | None, changes: SettingsUpdate
) -> None:
    """Change settings of the repository NAME, and apply them. An empty value restores a default."""
    selected_repo = resolve_repository(database, name)
    if not (source or rename or changes.settings or changes.policy):
        raise click.UsageError("Give a setting to change. `revtrail repo list --format json` shows them all.")
    services.configure_repository(database, selected_repo.id, changes, source=source, name=rename, resolve_again=True)
    try:
        sync_with_progress(database, selected_repo)
    except RevtrailError as error:
        raise RevtrailError(f"The settings are stored, but the sync failed. {error}") from error


@repo.command()
@click.argument("name")
@click.option("--purge", is_flag=True, help="Also delete its test runs, comments, waivers and pinned commits.")
@inject_database
def remove(database: Database, name: str, purge: bool) -> None:
    """Stop tracking NAME. What cannot be rebuilt from git is kept, and is restored if NAME is added again."""
    services.remove_repository(database, name, purge=purge)
    click.echo(f"{name}: removed" + (" with all its data" if purge else "; add it again to get its data back"))


@repo.command()
@click.argument("shas", metavar="SHA...", nargs=-1, required=True)
@repo_option
@inject_database
def unpin(database: Database, shas: tuple[str, ...], name: str | None) -> None:
    """Remove commits that no ref reaches from every page and from the object store.

    Their comments, test runs and waivers are kept. Existing backups still contain the commits.
    """
    selected_repo = resolve_repository(database, name)
    for sha in unpin_commits(database, selected_repo.id, shas):
        click.echo(f"{selected_repo.name}: removed {sha}")


@repo.command()
@click.argument("name", required=False)
@inject_database
def reindex(database: Database, name: str | None) -> None:
    """Build the index of NAME again from git. The old index is served until then."""
    sync_with_progress(database, resolve_repository(database, name), rebuild=True)


@repo.command()
@click.argument("name", required=False)
@click.option("--renew", is_flag=True, help="Replace the secret. The old one stops working immediately.")
@inject_database
def webhook(database: Database, name: str | None, renew: bool) -> None:
    """Print the secret with which GitHub is to sign its webhook for NAME."""
    selected_repo = resolve_repository(database, name)
    with database.open_transaction() as connection:
        secret = ensure_secret(connection, selected_repo.id, renew=renew)
    path = f"/api/v1/sync?repo={quote(selected_repo.name)}"
    click.echo(f"Send push events to {path} on this server, signed with:", err=True)
    click.echo(secret)
