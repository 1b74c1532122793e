"""`revtrail token`."""

import click

from revtrail.accounts.services import (
    TOKEN_PREFIX,
    create_token,
    get_token_id,
    get_user_by_name,
    list_tokens,
    revoke_token,
)
from revtrail.cli.options import inject_database
from revtrail.cli.output import print_table
from revtrail.db.database import Database
from revtrail.formatting import format_iso_date


@click.group()
def token() -> None:
    """Create, list or revoke API tokens."""


@token.command()
@click.argument("name")
@click.option("--label", default="", help="What it is for, such as the name of a CI job.")
@inject_database
def create(database: Database, name: str, label: str) -> None:
    """Print a new token for the user NAME. It cannot be shown again."""
    with database.open_transaction() as connection:
        secret = create_token(connection, get_user_by_name(connection, name), label)
    click.echo(secret)


@token.command("list")
@click.argument("name", required=False)
@inject_database
def print_tokens(database: Database, name: str | None) -> None:
    """List the tokens, of everyone or of the user NAME."""
    with database.open_reader() as connection:
        tokens = list_tokens(connection, get_user_by_name(connection, name) if name else None)
    rows = [
        (str(entry.id), entry.user_name, entry.label, _format_date(entry.created_at), _format_date(entry.revoked_at))
        for entry in tokens
    ]
    print_table(("Number", "User", "Label", "Created", "Revoked"), rows)


@token.command()
@click.argument("which")
@inject_database
def revoke(database: Database, which: str) -> None:
    """Revoke a token by its number in the list, or by the token itself; or all of a user's, by name."""
    with database.open_transaction() as connection:
        if which.isdecimal():
            token_ids = [int(which)]
        elif which.startswith(TOKEN_PREFIX):
            token_ids = [get_token_id(connection, which)]
        else:
            token_ids = [entry.id for entry in list_tokens(connection, get_user_by_name(connection, which))]
        for token_id in token_ids:
            revoke_token(connection, token_id)
    click.echo(f"Revoked: {', '.join(map(str, token_ids)) or 'none'}.")


def _format_date(seconds: int | None) -> str:
    return "" if seconds is None else format_iso_date(seconds)
