import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from benchmarks.receivers import SECRET, run_webhook_receiver
from revtrail.db.migrate import open_database
from revtrail.notifications.dispatcher import Dispatcher
from revtrail.notifications.models import redact_url
from tests.support.notification_helpers import add_subscription, deliver_pending
from tests.support.repositories import build_signed_message
from tests.support.service import reserve_unreachable_url, wait_until


def push_commit(site, source, subject):
    source.create_commit(build_signed_message(subject))
    site.run_command("sync")


def freeze_time(monkeypatch, offset_seconds=0):
    now = time.time() + offset_seconds
    monkeypatch.setattr(time, "time", lambda: now)


def get_subjects(webhook):
    return [payload["message"].split()[1] for payload in webhook.payloads]


@contextmanager
def block_responses(webhook):
    released = threading.Event()
    webhook.get_status = lambda _: released.wait() and 200
    try:
        yield
    finally:
        released.set()


def test_failed_delivery_backs_off_and_is_retried_in_order(site, source, webhook, monkeypatch, caplog):
    add_subscription(site, "commit", webhook.url)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    webhook.get_status = lambda _: 500
    for subject in ("First", "Second"):
        push_commit(site, source, subject)
    assert webhook.request_count == 1
    listing = site.run_command("subscription", "list").stdout
    assert "error=500" in listing
    [warning] = [record.message for record in caplog.records if record.name.startswith("revtrail")]
    assert "will be retried" in warning
    assert SECRET not in listing + warning
    webhook.get_status = lambda _: 200
    now += 2
    site.run_command("sync")
    assert get_subjects(webhook) == ["First", "Second"]
    assert "error=500" not in site.run_command("subscription", "list").stdout


def test_rejected_notification_delays_no_later_one(site, source, webhook, monkeypatch):
    add_subscription(site, "commit", webhook.url)
    freeze_time(monkeypatch)
    webhook.get_status = lambda payload: 400 if "Rejected" in payload["message"] else 200
    for subject in ("Rejected", "First", "Second"):
        push_commit(site, source, subject)
    assert get_subjects(webhook) == ["First", "Second"]
    assert "error=400" in site.run_command("subscription", "list").stdout
    request_count = webhook.request_count
    site.run_command("sync")
    assert webhook.request_count == request_count


def test_notification_that_always_fails_stops_delaying_later_ones(site, source, webhook, monkeypatch):
    add_subscription(site, "commit", webhook.url)
    freeze_time(monkeypatch)
    webhook.get_status = lambda payload: 500 if "Failing" in payload["message"] else 200
    push_commit(site, source, "Failing")
    for _ in range(5):
        deliver_pending(site)
    push_commit(site, source, "Accepted")
    assert get_subjects(webhook) == ["Accepted"]


def test_long_outage_costs_one_request_per_retry_and_keeps_order(site, source, webhook):
    add_subscription(site, "commit", webhook.url)
    webhook.get_status = lambda _: 503
    for subject in ("First", "Second"):
        push_commit(site, source, subject)
    for _ in range(6):
        deliver_pending(site)
    statuses = iter([503, 200, 200])
    webhook.get_status = lambda _: next(statuses)
    for _ in range(2):
        deliver_pending(site)
    assert get_subjects(webhook) == ["First", "Second"]


def test_email_that_server_rejects_delays_no_later_one(site, source, mail_server, monkeypatch):
    add_subscription(site, "commit", f"{mail_server.url}&to=team@example.org")
    freeze_time(monkeypatch)
    mail_server.get_reply = lambda email: "554 Spam" if "Rejected" in email.get_content() else "250 OK"
    for subject in ("Rejected", "Accepted"):
        push_commit(site, source, subject)
    assert "Accepted" in mail_server.pop_messages()["team@example.org"].get_content()


def test_expired_notifications_of_dead_destination_are_dropped_together(site, source, webhook, monkeypatch, caplog):
    add_subscription(site, "commit", webhook.url)
    webhook.get_status = lambda _: 503
    for subject in ("First", "Second"):
        push_commit(site, source, subject)
    freeze_time(monkeypatch, offset_seconds=8 * 86_400)
    for _ in range(5):
        deliver_pending(site)
    assert "2 notifications dropped after 7 days" in caplog.text


def test_notification_is_dropped_after_a_week_of_failures(site, source, webhook, monkeypatch, caplog):
    add_subscription(site, "commit", webhook.url)
    webhook.get_status = lambda _: 400
    push_commit(site, source, "Rejected")
    freeze_time(monkeypatch, offset_seconds=8 * 86_400)
    for _ in range(10):
        deliver_pending(site)
    assert webhook.request_count == 6
    assert "dropped after 7 days" in caplog.text


@pytest.mark.slow
def test_blocked_destination_delays_no_sync_or_other_destination(site, source, webhook):
    with run_webhook_receiver() as blocked, block_responses(blocked):
        for index in range(8):
            add_subscription(site, "commit", f"{blocked.url}{index}?rto=600")
        add_subscription(site, "commit", webhook.url)
        with site.run_server("--poll=0.1") as url:
            for expected_count in (1, 2):
                sha = source.create_commit()
                wait_until(lambda count=expected_count: len(webhook.payloads) == count)
                wait_until(lambda: blocked.request_count == 8)
        assert f"{url}/demo/+/{sha}" in webhook.payloads[1]["message"]
        assert blocked.payloads == []


def test_second_dispatcher_does_not_repeat_delivery_in_progress(site, source, webhook):
    add_subscription(site, "commit", webhook.url)
    source.create_commit()
    site.run_command("repo", "reindex", "demo")
    first = threading.Thread(target=Dispatcher(site.database).run_once)
    with closing(open_database(site.data_directory, site.env["REVTRAIL_DATABASE_URL"])) as database:
        with block_responses(webhook):
            first.start()
            wait_until(lambda: webhook.request_count)
            Dispatcher(database).run_once()
        first.join()
        Dispatcher(database).run_once()
    assert webhook.request_count == 1


def test_two_workers_send_each_notification_once(make_service, postgres, source, webhook):
    service = make_service(postgres)
    source.create_commit()
    service.add_repository(source)
    for index in range(20):
        add_subscription(service, "commit", f"{webhook.url}{index}")
    with ExitStack() as stack:
        for _ in range(2):
            worker = stack.enter_context(service.start_command("worker", "--poll=0.2", stdout=subprocess.PIPE))
            stack.callback(worker.terminate)
            worker.stdout.readline()
        source.create_commit()
        wait_until(lambda: service.run_command("subscription", "list").stdout.count("UTC") == 20)
    assert webhook.request_count == 20


def test_subscription_test_sends_message(site, webhook):
    site.run_command("subscription", "add", "commit", "--to", "-", stdin=f"\ufeff{webhook.url}\r\n")
    assert SECRET not in site.run_command("subscription", "test", 1).output
    assert webhook.titles == ["Test notification from Revtrail"]


@pytest.mark.parametrize("url", ["json://{host}/{secret}", "mailto://ci:{secret}@{host}?from=ci@example.org"])
def test_subscription_test_reports_cause_without_secret(site, url):
    with reserve_unreachable_url() as unreachable:
        number = add_subscription(site, "commit", url.format(host=unreachable.removeprefix("http://"), secret=SECRET))
        output = site.run_command("subscription", "test", number, exit_code=1).output
    assert "Connection refused" in output
    assert SECRET not in output


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected"),
    [
        (["add", "commit", "--to", f"nosuch://{SECRET}"], 2, "not a valid Apprise URL"),
        (["add", "commit", "--to", f"json://[{SECRET}"], 2, "not a valid Apprise URL"),
        (["add", "commit", "--to", ""], 2, "not a valid Apprise URL"),
        (["add", "commit", "--to", "{url}", "--query", "dco:fial"], 2, "Did you mean fail?"),
        (["add", "commit", "--to", "{url}", "--repo", "nosuch"], 1, "no repository named nosuch"),
        (["add", "tests-failed", "--to", "{url}", "--query", "dco:fail"], 2, "--query applies only to"),
        (["add", "commit", "--to", "{url}", "--after", "5"], 2, "--after applies only to"),
        (["remove", "7"], 1, "no subscription number 7"),
        (["test", "9" * 30], 1, "no subscription number 999"),
    ],
)
def test_subscription_command_rejects_invalid_input(site, webhook, arguments, exit_code, expected):
    arguments = [argument.format(url=webhook.url) for argument in arguments]
    output = site.run_command("subscription", *arguments, exit_code=exit_code).output
    assert expected in output
    assert SECRET not in output
    assert len(site.run_command("subscription", "list").stdout.splitlines()) == 1


def test_subscription_add_is_idempotent(site, webhook):
    assert add_subscription(site, "commit", webhook.url) == add_subscription(site, "commit", webhook.url)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("jsons://user:password@hooks.example.org:8443/token?key=token", "jsons://hooks.example.org/…"),
        ("mailtos://user:password@smtp.example.org?to=team@example.org", "mailtos://smtp.example.org/…"),
        ("mailtos://user:1234/word@smtp.example.org", "mailtos://…"),
        ("slack://token/token/token", "slack://…"),
    ],
)
def test_redact_url_keeps_only_scheme_and_public_host(url, expected):
    assert redact_url(url) == expected


@pytest.mark.slow
@pytest.mark.parametrize("command", ["sync", "serve", "subscription"])
def test_command_imports_neither_apprise_nor_prometheus_client(command):
    script = f"import sys, revtrail.cli.{command}; print({{'apprise', 'prometheus_client'}} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
