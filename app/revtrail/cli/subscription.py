"""`revtrail subscription`."""

import click

from revtrail.cli.options import inject_database
from revtrail.cli.output import print_table
from revtrail.cli.terminal import read_input_line
from revtrail.db.database import Database
from revtrail.formatting import MINUTE, format_utc_time
from revtrail.history.repositories import list_registered_repositories, resolve_repository
from revtrail.notifications.events import DETECTOR_BY_EVENT
from revtrail.notifications.models import Subscription
from revtrail.notifications.subscriptions import (
    add_subscription,
    get_subscription,
    list_subscriptions,
    remove_subscription,
)
from revtrail.outbox.models import Event

_DEFAULT_THRESHOLD_MINUTES = 15
_MAX_THRESHOLD_MINUTES = 100_000


def read_url(argument: str) -> str:
    """Return `argument` or, for `-`, a line of standard input, which keeps a secret out of the shell's history."""
    return (read_input_line() if argument == "-" else argument).strip()


@click.group()
def subscription() -> None:
    """Send notifications of commits, test failures, releases and failing syncs."""


@subscription.command()
@click.argument("event", type=click.Choice([event.value for event in DETECTOR_BY_EVENT]))
@click.option("--to", required=True, metavar="APPRISE_URL", help="The destination; - reads it from standard input.")
@click.option("--repo", "name", help="Only this repository. By default all, including those added later.")
@click.option("--query", help="For commit: only the commits that match this search.")
@click.option(
    "--after",
    type=click.IntRange(0, _MAX_THRESHOLD_MINUTES),
    metavar="MINUTES",
    help=f"For sync-failed: how long syncs must have been failing. By default {_DEFAULT_THRESHOLD_MINUTES}.",
)
@inject_database
def add(database: Database, event: str, to: str, name: str | None, query: str | None, after: int | None) -> None:
    """Send each future EVENT to a destination, such as slack://…, mailtos://… or jsons://…."""
    if query is not None and event != Event.COMMIT:
        raise click.UsageError(f"--query applies only to the event commit, not to {event}.")
    if after is not None and event != Event.SYNC_FAILED:
        raise click.UsageError(f"--after applies only to the event sync-failed, not to {event}.")
    from revtrail.notifications.transport import validate_url

    validate_url(url := read_url(to))
    repo = resolve_repository(database, name) if name else None
    threshold_minutes = _DEFAULT_THRESHOLD_MINUTES if after is None else after
    number = add_subscription(database, Event(event), url, repo, (query or "").strip(), threshold_minutes * MINUTE)
    click.echo(f"Subscription {number} is active. Try it with `revtrail subscription test {number}`.")


@subscription.command("list")
@inject_database
def print_subscriptions(database: Database) -> None:
    """List the subscriptions, with their unsent notifications and last error."""
    with database.open_reader() as connection:
        entries = [entry for entry in list_subscriptions(connection) if entry.is_enabled]
        repo_names = {repo.id: repo.name for repo in list_registered_repositories(connection, database.data_directory)}
    rows = [
        (
            str(entry.id),
            _format_event(entry),
            repo_names[entry.repo_id] if entry.repo_id else "all",
            entry.destination,
            str(entry.pending_count),
            format_utc_time(entry.last_sent_at) if entry.last_sent_at else "",
            " ".join(filter(None, (entry.delivery_error, entry.query_error))),
        )
        for entry in entries
    ]
    header = "Number", "Event", "Repository", "Destination", "Pending", "Last sent", "Last error"
    print_table(header, rows, wrapped=("Event", "Last sent", "Last error"))


def _format_event(entry: Subscription) -> str:
    if entry.event is Event.SYNC_FAILED:
        return f"{entry.event} after {entry.threshold_seconds // MINUTE} min"
    return f"{entry.event} {entry.query}".strip()


@subscription.command()
@click.argument("number", type=int)
@inject_database
def remove(database: Database, number: int) -> None:
    """Remove the subscription NUMBER, and discard its unsent notifications."""
    with database.open_transaction() as connection:
        remove_subscription(connection, get_subscription(connection, number))
    click.echo(f"Subscription {number} is removed.")


@subscription.command("test")
@click.argument("number", type=int)
@inject_database
def send_test(database: Database, number: int) -> None:
    """Send a test message to the destination of the subscription NUMBER. Exits with 1 if that fails."""
    from revtrail.notifications.delivery import send_test_notification

    with database.open_reader() as connection:
        entry = get_subscription(connection, number)
    send_test_notification(database, entry.id)
    click.echo(f"Sent a test message to {entry.destination}")
