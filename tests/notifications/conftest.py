import pytest

from benchmarks.receivers import run_mail_server, run_webhook_receiver
from revtrail.outbox.settings import store_site_url
from tests.support.notification_helpers import SITE_URL


@pytest.fixture
def webhook():
    with run_webhook_receiver() as receiver:
        yield receiver


@pytest.fixture
def mail_server():
    with run_mail_server() as server:
        yield server


@pytest.fixture
def site(service, source):
    """A service that tracks `source`, which has one commit, as demo."""
    source.create_commit(files={"README": "Invented.\n"})
    service.add_repository(source)
    store_site_url(service.database, SITE_URL)
    return service
