"""Regression tests for inputs from the fuzzers."""

import socket
from urllib.parse import urlsplit

import pytest


@pytest.mark.parametrize(
    ("media_type", "body"),
    [("application/x-www-form-urlencoded", "{}"), ("application/json", "{"), ("application/json", "[" * 100_000)],
    ids=["form", "broken", "deep"],
)
def test_api_rejects_non_json_body(service, media_type, body):
    response = service.client.post("/api/v1/waivers", data=body, content_type=media_type)
    assert (response.status_code, response.json["detail"][:21]) == (400, "The body must be JSON")


def test_server_does_not_parse_truncated_form(sample_url):
    head = "POST /-/sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\n"
    responses = []
    for length in (6, 7):
        with socket.create_connection(("127.0.0.1", urlsplit(sample_url).port)) as client:
            client.sendall(f"{head}Content-Length: {length}\r\nConnection: close\r\n\r\nname=a".encode())
            client.shutdown(socket.SHUT_WR)
            responses.append(b"".join(iter(lambda: client.recv(65536), b"")))
    assert [b"This form is from another site" in response for response in responses] == [True, False]
