import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug.test import Client

from revtrail.server import admission
from revtrail.server.admission import SLOT_COUNT, AdmissionMiddleware
from tests.support.service import wait_until

MAX_REQUEST_COUNT = SLOT_COUNT + 3


class BlockingApp:
    """A WSGI application whose path /block waits for one of `permits`."""

    def __init__(self):
        self.paths = []
        self.permits = threading.Semaphore(0)

    def __call__(self, environ, start_response):
        self.paths.append(path := environ["PATH_INFO"])
        if path == "/raise":
            raise RuntimeError
        if path == "/block":
            self.permits.acquire()
        start_response("200 OK", [])
        return [b""]


@pytest.fixture
def app():
    return BlockingApp()


@pytest.fixture
def send_request(app):
    middleware = AdmissionMiddleware(app)
    with ThreadPoolExecutor(MAX_REQUEST_COUNT) as executor:
        yield lambda method, path: executor.submit(Client(middleware).open, path, method=method)
        app.permits.release(MAX_REQUEST_COUNT)


def set_lease_seconds(monkeypatch, seconds):
    monkeypatch.setattr(admission, "READ_LEASE_SECONDS", seconds)
    monkeypatch.setattr(admission, "WRITE_LEASE_SECONDS", seconds)


def start_blocking_requests(app, send_request, methods):
    for method in methods:
        send_request(method, "/block")
    wait_until(lambda: len(app.paths) == len(methods))


@pytest.mark.parametrize("methods", [["POST"], ["GET"] * SLOT_COUNT])
def test_request_waits_while_all_slots_are_occupied(app, send_request, monkeypatch, methods):
    set_lease_seconds(monkeypatch, 60)
    start_blocking_requests(app, send_request, methods)
    response = send_request("GET", "/")
    with pytest.raises(TimeoutError):
        response.result(timeout=0.1)
    app.permits.release(MAX_REQUEST_COUNT)
    assert response.result(timeout=30).status_code == 200


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_request_starts_while_one_slot_is_free(app, send_request, monkeypatch, method):
    set_lease_seconds(monkeypatch, 60)
    start_blocking_requests(app, send_request, ["GET"] * (SLOT_COUNT - 1))
    assert send_request(method, "/").result(timeout=30).status_code == 200


@pytest.mark.parametrize("methods", [["POST"], ["GET"] * SLOT_COUNT])
def test_request_starts_once_a_slow_request_exceeds_its_lease(app, send_request, methods):
    start_blocking_requests(app, send_request, methods)
    assert send_request("GET", "/").result(timeout=30).status_code == 200


def test_write_starts_before_the_second_queued_read(app, send_request, monkeypatch):
    set_lease_seconds(monkeypatch, 60)
    start_blocking_requests(app, send_request, ["GET"] * SLOT_COUNT)
    for _ in range(2):
        send_request("GET", "/block")
    response = send_request("POST", "/")
    with pytest.raises(TimeoutError):
        response.result(timeout=0.3)
    app.permits.release()
    wait_until(lambda: len(app.paths) > SLOT_COUNT)
    app.permits.release()
    assert response.result(timeout=30).status_code == 200


def test_exception_releases_the_slots(send_request, monkeypatch):
    set_lease_seconds(monkeypatch, 60)
    assert isinstance(send_request("POST", "/raise").exception(), RuntimeError)
    assert send_request("GET", "/").result(timeout=30).status_code == 200
