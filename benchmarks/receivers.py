"""A real SMTP server and a webhook receiver on loopback, which record what they receive."""

import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

SECRET = "invented-secret"


class WebhookReceiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        # Apprise's JSON payloads that got the status 200.
        self.payloads = []
        self.receipt_times = []
        self.request_count = 0
        self.response_seconds = 0
        # Called with each payload before the response. It may block.
        self.get_status = lambda payload: 200

    @property
    def titles(self):
        return [payload["title"] for payload in self.payloads]


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(length := int(self.headers.get("Content-Length", -1)))
        if len(body) != length:  # The sender was killed.
            return
        self.server.request_count += 1
        if (status := self.server.get_status(payload := json.loads(body))) == 200:
            self.server.payloads.append(payload)
            self.server.receipt_times.append(time.monotonic())
        time.sleep(self.server.response_seconds)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def run_webhook_receiver():
    with WebhookReceiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()


class MailServer:
    def __init__(self, port):
        self.url = f"mailto://127.0.0.1:{port}?from=revtrail@example.org"
        # Pairs of the envelope's recipients and the parsed message.
        self.deliveries = []
        self.receipt_times = []
        # Called with each message. Only one that gets the code 250 is recorded.
        self.get_reply = lambda message: "250 OK"

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        message = message_from_bytes(envelope.content, policy=policy.default)
        if (reply := self.get_reply(message)).startswith("250"):
            self.deliveries.append((envelope.rcpt_tos, message))
            self.receipt_times.append(time.monotonic())
        return reply

    def pop_messages(self):
        """Return and forget the messages by recipient, asserting that each recipient got one."""
        deliveries, self.deliveries = self.deliveries, []
        messages = {recipient: message for [recipient], message in deliveries}
        assert len(messages) == len(deliveries)
        return messages


@contextmanager
def run_mail_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    server = MailServer(port)
    controller = Controller(server, hostname="127.0.0.1", port=port, server_hostname="localhost", ready_timeout=60)
    controller.start()
    try:
        yield server
    finally:
        controller.stop()
