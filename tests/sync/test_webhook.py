import hmac
import urllib.request

import pytest

from revtrail.history.locks import acquire_sync_lock
from revtrail.history.repositories import load_repositories
from revtrail.sync.pipeline import sync_repository
from revtrail.sync.queue import list_due_repositories
from tests.support.backup_factories import PopulatedService
from tests.support.service import wait_until

pytestmark = pytest.mark.slow

PUSH = b'{"ref": "refs/heads/main", "pusher": {"name": "Zo\xc3\xab"}}'
HOUR = 3600


def build_signature_headers(secret, body=PUSH):
    return {"X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"}


def is_due(service):
    with service.database.open_reader() as connection:
        return bool(list_due_repositories(connection, HOUR))


def post_webhook(service, headers, body=PUSH, content_type="application/json", **query):
    return service.client.post(
        "/api/v1/sync", data=body, headers=headers, query_string=query, content_type=content_type
    )


@pytest.fixture
def secret(service, source):
    source.create_commit()
    service.add_repository(source)
    return service.run_command("repo", "webhook").stdout.strip()


def test_webhook_triggers_sync_before_next_poll(service, source, secret):
    started = source.create_commit()
    with service.run_server(f"--poll={HOUR}") as url:
        wait_until(lambda: started in service.search_commits(""))
        pushed = source.create_commit()
        request = urllib.request.Request(f"{url}/api/v1/sync?repo=demo", PUSH, build_signature_headers(secret))
        with urllib.request.urlopen(request) as response:
            assert response.status == 202
        wait_until(lambda: pushed in service.search_commits(""))


@pytest.mark.parametrize(
    ("body", "content_type"),
    [(b"payload=%7B%7D", "application/x-www-form-urlencoded"), (b" " * 25_000_000, "application/json"), (b"", None)],
    ids=["form", "max size", "empty"],
)
def test_webhook_accepts_any_signed_body(service, secret, body, content_type):
    assert not is_due(service)
    assert post_webhook(service, build_signature_headers(secret, body), body, content_type).json == {"repo": "demo"}
    assert is_due(service)


def test_invalid_signature_requests_no_sync_and_reveals_no_name(service, source, secret):
    service.add_repository(source, name="unhooked")
    responses = [
        post_webhook(service, build_signature_headers("guess"), repo="demo"),
        post_webhook(service, build_signature_headers(secret), PUSH + b" ", repo="demo"),
        post_webhook(service, {"X-Hub-Signature-256": "sha256=é"}, repo="demo"),
        post_webhook(service, build_signature_headers(secret), repo="unhooked"),
        post_webhook(service, build_signature_headers(""), repo="unhooked"),
        post_webhook(service, build_signature_headers(secret), repo="absent"),
        post_webhook(service, build_signature_headers(secret)),
    ]
    assert {(response.status_code, response.text) for response in responses} == {(401, responses[0].text)}
    assert "demo" not in responses[0].text
    assert post_webhook(service, {}, repo="absent").status_code == 401
    assert not is_due(service)


def test_webhook_rejects_oversized_body(service, secret):
    too_large = b" " * (26 << 20)
    assert post_webhook(service, build_signature_headers(secret, too_large), too_large, repo="demo").status_code == 413
    assert not is_due(service)


def test_webhook_secret_is_stable_until_renewed(service, secret):
    assert service.run_command("repo", "webhook", "demo").stdout.strip() == secret
    renewed = service.run_command("repo", "webhook", "--renew").stdout.strip()
    assert [
        post_webhook(service, build_signature_headers(candidate)).status_code for candidate in (secret, renewed)
    ] == [401, 202]


@pytest.mark.parametrize(("role", "status"), [("bot", 202), ("maintainer", 202), ("member", 403)])
def test_sync_endpoint_checks_token_role(service, secret, role, status):
    token = service.create_user_token("hook", role)
    assert post_webhook(service, {"Authorization": f"Bearer {token}"}).status_code == status
    assert is_due(service) == (status == 202)


def test_vote_during_sync_requests_another_sync(make_service, source):
    busy = PopulatedService(make_service(), source, "")
    assert not is_due(busy.service)
    review = {"json": {"labels": {"Code-Review": 2}}, "auth": ("noor", busy.token), "buffered": True}
    with acquire_sync_lock(busy.service.database, load_repositories(busy.service.database)["demo"].id):
        assert busy.service.client.post("/a/changes/7/revisions/current/review", **review).status_code == 200
    assert is_due(busy.service)


def test_webhook_during_sync_requests_another_sync(service, secret):
    repo = load_repositories(service.database)["demo"]
    sync_repository(service.database, repo.id, lambda *_: post_webhook(service, build_signature_headers(secret)))
    assert is_due(service)
    service.run_command("sync")
    assert not is_due(service)
