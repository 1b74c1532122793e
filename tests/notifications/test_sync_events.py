import time

from tests.support.notification_helpers import add_subscription, assert_links_resolve


def run_failing_syncs(site, source, sync_count):
    moved_path = source.path.rename(source.path.with_name("moved"))
    for _ in range(sync_count):
        site.run_command("sync", exit_code=1)
    moved_path.rename(source.path)


def test_failing_syncs_are_announced_once_and_then_recovery(site, source, webhook):
    add_subscription(site, "sync-failed", webhook.url, "--after", "0")
    run_failing_syncs(site, source, 2)
    site.run_command("sync")
    site.run_command("sync")
    assert webhook.titles == ["[demo] Syncs are failing", "[demo] Syncs have recovered"]
    assert str(source.path) in webhook.payloads[0]["message"]
    assert_links_resolve(site, webhook.payloads[0]["message"])


def test_failure_shorter_than_threshold_is_not_announced(site, source, webhook):
    add_subscription(site, "sync-failed", webhook.url)
    run_failing_syncs(site, source, 2)
    site.run_command("sync")
    assert webhook.titles == []


def test_failure_is_announced_after_default_threshold(site, source, webhook, monkeypatch):
    add_subscription(site, "sync-failed", webhook.url)
    run_failing_syncs(site, source, 1)
    later = time.time() + 15 * 60
    monkeypatch.setattr(time, "time", lambda: later)
    run_failing_syncs(site, source, 1)
    assert webhook.titles == ["[demo] Syncs are failing"]
