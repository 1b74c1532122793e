"""Options shared by `audit`, `waiver` and `snapshot`."""

import getpass
from collections.abc import Callable

import click

from revtrail.accounts.services import Role, get_user_by_name
from revtrail.audit.models import REQUIREMENTS
from revtrail.db.database import Database
from revtrail.errors import NotAllowedError

as_option = click.option(
    "--as", "user_name", metavar="USER", help="The maintainer to record. By default, your login name."
)
require_option = click.option(
    "--require", multiple=True, metavar="LIST", help="Any of dco,review,tests. By default all three."
)


def add_start_options[Command: Callable[..., None]](command: Command) -> Command:
    """Add `--dco-since`, `--review-since` and `--tests-since`, each passed under the name of its requirement."""
    for requirement in reversed(REQUIREMENTS):
        help_text = f"Apply the {requirement} requirement only to commits after this revision or date."
        command = click.option(f"--{requirement}-since", requirement, metavar="REV_OR_DATE", help=help_text)(command)
    return command


def resolve_actor_name(database: Database, user_name: str | None, action: str) -> str:
    """Return the name to record for `action`. Without `user_name`, it is the login name, labelled as no account."""
    if user_name is None:
        return f"{getpass.getuser()} (command line)"
    with database.open_reader() as connection:
        user = get_user_by_name(connection, user_name)
    if user.disabled:
        raise NotAllowedError(f"{user.name} is disabled and may not {action}.")
    user.require_role(action, Role.MAINTAINER)
    return user.name
