"""`revtrail user`."""

import sys

import click

from revtrail.accounts.oidc import unlink_identities
from revtrail.accounts.passwords import hash_password
from revtrail.accounts.rate_limit import clear_lockout
from revtrail.accounts.services import Role, add_user, get_user_by_name, list_users, update_user
from revtrail.cli.options import inject_database
from revtrail.cli.output import print_table
from revtrail.cli.terminal import read_input_line
from revtrail.db.database import Database

_ROLES = click.Choice([role.value for role in Role])
_ROLE_HELP = "A bot uploads results; a maintainer also approves, waives and deletes runs; an admin may do all."


@click.group()
def user() -> None:
    """Add, list, change or disable users."""


@user.command()
@click.argument("name")
@click.option("--email", required=True, help="The email in this person's commits.")
@click.option("--role", type=_ROLES, default="member", show_default=True, help=_ROLE_HELP)
@click.option("--no-password", is_flag=True, help="For tokens or a sign-in provider alone. A bot never has one.")
@inject_database
def add(database: Database, name: str, email: str, role: str, no_password: bool) -> None:
    """Add a user. The password is asked for, or is the first line of standard input."""
    password = "" if no_password or role == Role.BOT else _read_password()
    password_hash = hash_password(password) if password else None
    with database.open_transaction() as connection:
        new_user = add_user(connection, name, email, Role(role), password_hash)
    suffix = "" if password or role == Role.BOT else ", without a password"
    click.echo(f"Added the {role} {new_user.name}{suffix}. For a token: revtrail token create {new_user.name}")


@user.command("list")
@inject_database
def print_users(database: Database) -> None:
    """List the users."""
    with database.open_reader() as connection:
        rows = [
            (account.name, account.email, account.role, "disabled" if account.disabled else "active")
            for account in list_users(connection)
        ]
    print_table(("Name", "Email", "Role", "State"), rows)


@user.command("set")
@click.argument("name")
@click.option("--email")
@click.option("--role", type=_ROLES, help=_ROLE_HELP)
@click.option("--password", is_flag=True, help="Ask for a new password, or read it from standard input.")
@click.option("--disable/--enable", default=None, help="A disabled user can neither sign in nor use a token.")
@click.option("--unlink", is_flag=True, help="Unlink the user's identity at the sign-in provider, and sign them out.")
@inject_database
def set_user(
    database: Database,
    name: str,
    email: str | None,
    role: str | None,
    password: bool,
    disable: bool | None,
    unlink: bool,
) -> None:
    """Change a user. Users are disabled, never removed, as runs and votes reference them."""
    if not (email or role or password or unlink) and disable is None:
        raise click.UsageError("Give a field to change: --email, --role, --password, --unlink, --disable or --enable.")
    password_hash = hash_password(_read_password()) if password else None
    with database.open_transaction() as connection:
        account = get_user_by_name(connection, name)
        new_role = Role(role) if role else None
        update_user(connection, account, email=email, role=new_role, disabled=disable, password_hash=password_hash)
        if password:
            clear_lockout(connection, account)
        if unlink:
            unlink_identities(connection, account)
    click.echo(f"Changed {account.name}.")


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return read_input_line()
