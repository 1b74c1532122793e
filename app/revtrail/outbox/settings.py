"""Settings that are stored in the database, so that servers, workers and commands on all hosts agree on them."""

from typing import Literal

from sqlalchemy import Connection, bindparam, select

from revtrail.db.bulk import upsert_rows
from revtrail.db.database import Database
from revtrail.db.prepared import PreparedQuery
from revtrail.outbox.tables import notification_settings

# `mail_url` is the Apprise URL of the mail server. `site_url` is the base of links, without a trailing slash.
type SettingName = Literal["mail_url", "site_url"]

_VALUE = PreparedQuery(select(notification_settings.c.value).filter_by(name=bindparam("name")))


def get_setting(connection: Connection, name: SettingName) -> str | None:
    return next((value for (value,) in _VALUE.fetch_rows(connection, {"name": name})), None)


def store_setting(connection: Connection, name: SettingName, value: str | None) -> None:
    if value is None:
        connection.execute(notification_settings.delete().filter_by(name=name))
    else:
        upsert_rows(connection, notification_settings, [{"name": name, "value": value}])


def store_site_url(database: Database, url: str) -> None:
    """Store `url` only if it has changed, so that a restart does not wait for the write lock."""
    with database.open_reader() as connection:
        if get_setting(connection, "site_url") == url:
            return
    with database.open_transaction() as connection:
        store_setting(connection, "site_url", url)


def has_mail_server(connection: Connection) -> bool:
    return get_setting(connection, "mail_url") is not None
