"""`revtrail mail`."""

import click

from revtrail.cli.options import inject_database
from revtrail.cli.subscription import read_url
from revtrail.db.database import Database
from revtrail.errors import NotFoundError
from revtrail.notifications.models import redact_url
from revtrail.notifications.subscriptions import set_mail_server
from revtrail.outbox.models import Line, Notification
from revtrail.outbox.settings import get_setting


@click.group()
def mail() -> None:
    """Set the mail server that sends review emails and followed searches to users."""


@mail.command("set")
@click.argument("url")
@inject_database
def set_server(database: Database, url: str) -> None:
    """Use the SMTP server URL, such as mailtos://USER:PASSWORD@HOST?from=ADDRESS; - reads it from standard input."""
    from revtrail.notifications.transport import validate_url

    validate_url(url := read_url(url), is_mail_server=True)
    with database.open_transaction() as connection:
        set_mail_server(connection, url)
    click.echo(f"Users get email through {redact_url(url)} Try it with `revtrail mail test ADDRESS`.")


@mail.command("unset")
@inject_database
def unset_server(database: Database) -> None:
    """Stop sending email to users. They keep their followed searches."""
    with database.open_transaction() as connection:
        set_mail_server(connection, None)
    click.echo("No mail server is set.")


@mail.command("test")
@click.argument("address")
@inject_database
def send_test(database: Database, address: str) -> None:
    """Send a test message to ADDRESS. Exits with 1 if that fails."""
    from revtrail.notifications.transport import send_email

    with database.open_reader() as connection:
        mail_url, site_url = get_setting(connection, "mail_url"), get_setting(connection, "site_url")
    if not mail_url:
        raise NotFoundError("No mail server is set. Set one with `revtrail mail set URL`.")
    notification = Notification("Test email from Revtrail", [Line("The mail server works.", "/")])
    send_email(mail_url, address, notification, site_url, {})
    click.echo(f"Sent a test message through {redact_url(mail_url)}")
