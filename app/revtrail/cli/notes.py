"""`revtrail notes`."""

import json
from dataclasses import asdict

import click

from revtrail.cli.options import inject_database, repo_option
from revtrail.cli.settings import define_setting
from revtrail.cli.terminal import print_data
from revtrail.db.database import Database
from revtrail.history.repositories import RepositoryCache, choose_repository
from revtrail.release_notes.markdown import format_markdown
from revtrail.release_notes.services import build_notes


@click.command()
@click.argument("text", metavar="[RANGE]", default="HEAD")
@repo_option
@click.option(
    "--format", "output_format", type=click.Choice(["markdown", "json"]), default="markdown", show_default=True
)
@define_setting("--public-url", help="Revtrail's URL, for the links that have no URL on GitHub or in a tracker.")
@inject_database
def notes(database: Database, text: str, name: str | None, output_format: str, public_url: str | None) -> None:
    """Write the release notes of RANGE, as in: revtrail notes v53.0.0

    RANGE is A..B, or a revision for what it adds to the release before it. The default is the unreleased commits.
    """
    with database.open_reader() as connection:
        repo = choose_repository(RepositoryCache(database).get_repositories(connection), name)
        release_notes = build_notes(connection, repo, text)
    if output_format == "json":
        click.echo(json.dumps(asdict(release_notes)))
    else:
        print_data([format_markdown(release_notes, public_url)])
