import math
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from revtrail.reviews.tables import changes, relink_queue
from revtrail.server import metrics_directory
from revtrail.sync.services import SettingsUpdate, register_repository
from tests.support.notification_helpers import add_subscription
from tests.support.service import reserve_unreachable_url


def parse_samples(text):
    """Return the values by sample name, followed by the label values in the order of their names."""
    return {
        (sample.name, *dict(sorted(sample.labels.items())).values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def scrape_samples(service):
    return parse_samples(service.get_response("/-/metrics").text)


@pytest.fixture
def site(service, source):
    source.create_commit()
    service.add_repository(source)
    return service


def test_metrics_count_and_time_requests_by_route(site):
    for path in ("/demo/+log/main", "/demo/+log/HEAD", "/api/v1/repos"):
        site.get_response(path)
    samples = scrape_samples(site)
    assert samples["revtrail_http_requests_total", "GET", "/<repo:name>/+log", "200"] == 2
    assert samples["revtrail_http_request_duration_seconds_count", "/api/v1/repos"] == 1


def test_metrics_labels_do_not_grow_with_unknown_paths_and_methods(site):
    for index in range(3):
        site.get_response(f"/demo/+invented{index}", 404)
        site.client.open(f"/invented{index}", method=f"INVENTED{index}")
    assert "invented" not in site.get_response("/-/metrics").text.lower()


def test_metrics_report_sync_age_and_backlogs(site, source):
    with reserve_unreachable_url() as url:
        add_subscription(site, "commit", url.replace("http", "json"))
        source.create_commit()
        site.run_command("sync")
    register_repository(site.database, str(source.path), "unsynced", SettingsUpdate())
    with site.database.open_transaction() as connection:
        connection.execute(
            relink_queue.insert().from_select(["change"], changes.select().with_only_columns(changes.c.id))
        )
    samples = scrape_samples(site)
    assert math.isfinite(samples["revtrail_sync_age_seconds", "demo"])
    assert samples["revtrail_sync_age_seconds", "unsynced"] == math.inf
    assert samples["revtrail_import_backlog", "demo"] == 2
    assert samples["revtrail_notification_backlog",] == samples["revtrail_failing_destinations",] == 1


def test_private_site_requires_token_for_metrics(site):
    token = site.create_user_token("prometheus", "member")
    site.configure_app(is_private=True)
    site.get_response("/-/metrics", 401)
    response = site.client.get("/-/metrics", headers={"Authorization": f"Bearer {token}"})
    assert parse_samples(response.text)["revtrail_http_rejected_requests_total", "unauthenticated"] == 1


@pytest.mark.slow
def test_metrics_are_summed_over_workers_and_pass_promtool(site):
    if not (promtool := shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)):
        pytest.skip("promtool is neither on PATH nor in the virtual environment")

    def read_text(url):
        with urlopen(url, timeout=60) as response:
            return response.read().decode()

    with site.run_server("--workers=3", "--no-sync") as url, ThreadPoolExecutor(8) as pool:
        list(pool.map(read_text, [f"{url}/demo/+log/main"] * 60))
        scrapes = list(pool.map(read_text, [f"{url}/-/metrics"] * 8))
    key = "revtrail_http_requests_total", "GET", "/<repo:name>/+log", "200"
    assert {parse_samples(text)[key] for text in scrapes} == {60}
    result = subprocess.run([promtool, "check", "metrics"], input=scrapes[0], capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_metrics_directory_of_killed_server_is_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(metrics_directory, "_MEMORY_DIRECTORY", tmp_path)
    locked, stale = metrics_directory.create_metrics_directory(), tmp_path / "revtrail-metrics-stale"
    stale.mkdir()
    for directory in (locked, stale):
        os.utime(directory, (0, 0))
    metrics_directory.create_metrics_directory()
    assert (locked.exists(), stale.exists()) == (True, False)
