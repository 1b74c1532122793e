"""`revtrail waiver`."""

import click

from revtrail.audit.waivers import record_withdrawal, waive_findings
from revtrail.cli.audit_options import add_start_options, as_option, require_option, resolve_actor_name
from revtrail.cli.options import inject_database, repo_option
from revtrail.cli.output import print_table
from revtrail.cli.terminal import print_text
from revtrail.db.database import Database
from revtrail.formatting import format_utc_time
from revtrail.history.repositories import resolve_repository
from revtrail.waivers.queries import list_waivers


@click.group()
def waiver() -> None:
    """Waive findings of an audit, or list or withdraw waivers."""


@waiver.command()
@click.argument("target")
@click.option("--reason", required=True, help="Why the findings are accepted. Every report shows it.")
@require_option
@add_start_options
@repo_option
@as_option
@inject_database
def add(
    database: Database,
    target: str,
    reason: str,
    require: tuple[str, ...],
    name: str | None,
    user_name: str | None,
    **since: str | None,
) -> None:
    """Waive the open findings of TARGET: one commit, or a range A..B."""
    actor_name = resolve_actor_name(database, user_name, "waive findings")
    repo = resolve_repository(database, name)
    for new_waiver in waive_findings(database, repo, target, require, reason, actor_name, since=since):
        scope = "the range" if new_waiver.excluded is not None else "the one commit"
        print_text(f"Waiver {new_waiver.id} covers {', '.join(new_waiver.kinds)} in {scope} {new_waiver.target}.")


@waiver.command("list")
@repo_option
@inject_database
def print_waivers(database: Database, name: str | None) -> None:
    """List the waivers, the withdrawn ones included."""
    repo = resolve_repository(database, name)
    with database.open_reader() as connection:
        rows = [
            (
                str(entry.id),
                entry.target,
                ", ".join(entry.kinds),
                f"{entry.waived_by}, {format_utc_time(entry.waived_at)}",
                f"{entry.withdrawn_by}, {format_utc_time(entry.withdrawn_at)}" if entry.withdrawn_at else "",
                entry.reason,
            )
            for entry in list_waivers(connection, repo)
        ]
    header = ("Number", "Target", "Findings", "Waived", "Withdrawn", "Reason")
    print_table(header, rows, wrapped=header[1:])


@waiver.command("withdraw")
@click.argument("number", type=int)
@repo_option
@as_option
@inject_database
def withdraw_waiver(database: Database, number: int, name: str | None, user_name: str | None) -> None:
    """Withdraw a waiver, so that its findings are open again. It stays on record."""
    actor_name = resolve_actor_name(database, user_name, "withdraw a waiver")
    record_withdrawal(database, resolve_repository(database, name), number, actor_name)
    click.echo(f"Waiver {number} is withdrawn.")
