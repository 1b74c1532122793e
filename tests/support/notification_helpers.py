"""Test helpers that subscribe, deliver, and follow the links of a message."""

import re

from revtrail.notifications.dispatcher import Dispatcher
from revtrail.outbox.tables import destinations

SITE_URL = "http://localhost"


def add_subscription(service, event, url, *options):
    """Return the number of the new subscription."""
    return re.search(r"\d+", service.run_command("subscription", "add", event, "--to", url, *options).stdout)[0]


def deliver_pending(service):
    """Send the stored notifications without a sync, as if every backoff had elapsed."""
    with service.database.open_transaction() as connection:
        connection.execute(destinations.update().values(next_attempt_at=0))
    Dispatcher(service.database).run_once()


def list_link_paths(text):
    return re.findall(rf"{SITE_URL}(/\S*)", text)


def assert_links_resolve(service, text):
    paths = list_link_paths(text)
    assert paths
    for path in paths:
        assert service.client.get(path, follow_redirects=True).status_code == 200, path
