from ipaddress import ip_network
from urllib.parse import urlsplit

import pytest
from flask import request

from revtrail.accounts.rate_limit import MAX_ATTEMPTS_PER_NAME_AND_IP
from revtrail.db.database import Database
from tests.support.account_helpers import SessionClient, add_user
from tests.support.service import reserve_unreachable_url


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.1", "192.0.2.9", "192.0.2.1"),
        ("10.0.0.1", "192.0.2.9", "192.0.2.9"),
        ("10.0.0.1", "192.0.2.8, 192.0.2.9, 10.0.0.2", "192.0.2.9"),
        ("10.0.0.1", "10.0.0.3, 2001:db8::1%a b", "2001:db8::1"),
        ("10.0.0.1", "192.0.2.8, unknown", "10.0.0.1"),
    ],
)
def test_client_ip_is_last_untrusted_forwarded_entry(service, peer, forwarded, client):
    service.configure_app(trusted_proxies=(ip_network("10.0.0.0/24"),))
    with service.client:
        service.client.get("/", headers={"X-Forwarded-For": forwarded}, environ_base={"REMOTE_ADDR": peer})
        assert request.remote_addr == client


def test_sign_in_rate_limit_covers_ipv6_prefix(service):
    add_user(service, "mira")
    for number in range(MAX_ATTEMPTS_PER_NAME_AND_IP):
        SessionClient(service, f"2001:db8::{number}").sign_in("mira", "guess", 403)
    SessionClient(service, "2001:db8::ffff").sign_in("mira", status=429)
    SessionClient(service, "2001:db8:0:1::1").sign_in("mira")


def test_repository_name_may_equal_url_prefix(service, source):
    source.create_commit()
    service.add_repository(source, name="review")
    service.configure_app(public_url=urlsplit("https://localhost/review"))
    assert 'href="/review/review/"' in service.get_response("/review/").text
    service.get_response("/review/review/+log")
    for unprefixed_path in ("/", "/reviews/", "/api/v1/repos"):
        assert "Revtrail is under /review/" in service.get_response(unprefixed_path, 404).text


def test_health_check_accepts_any_host_and_reports_database_status(service, monkeypatch):
    service.configure_app(public_url=urlsplit("https://localhost/review"), is_private=True)
    for path in ("/-/health", "/review/-/health"):
        assert service.client.get(path, headers={"Host": "192.0.2.1:8000"}).json == {"status": "ok"}
    with reserve_unreachable_url() as url:
        unreachable_database = Database(service.data_directory, url.replace("http", "postgresql"))
        service.database.close()
        monkeypatch.setattr(service.database, "engine", unreachable_database.engine)
        assert service.get_response("/-/health", 503).json == {"status": "unavailable"}
