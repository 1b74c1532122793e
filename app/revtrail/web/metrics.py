"""Prometheus metrics. With PROMETHEUS_MULTIPROC_DIR, which `serve` sets, requests are summed over all workers.

prometheus-client reads that variable when it is imported, so this module is imported only by `install_metrics`.
"""

import os
import time
from collections.abc import Iterator
from functools import cache

from flask import Flask, Response, g, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from revtrail.history.repositories import load_sync_statuses
from revtrail.http.context import get_read_connection, get_repositories
from revtrail.outbox.tables import destinations, notifications
from revtrail.reviews.tables import changes, github_queue, relink_queue
from revtrail.web.gitiles.urls import parse_url

_BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
# Label values come from these sets, so that clients cannot create an unbounded number of series.
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"})
_GITILES_COMMANDS = frozenset(
    {"", "archive", "blame", "diff", "doc", "find", "grep", "highlight", "hunks", "lines", "log", "patch", "raw"}
    | {"refs", "show"}
)
_REJECTION_REASONS = {
    401: "unauthenticated",
    403: "forbidden",
    413: "too_large",
    429: "rate_limited",
    503: "unavailable",
}


class RequestMetrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        labels = ("route", "method", "status")
        requests = Counter("revtrail_http_requests", "Requests that were answered.", labels, registry=registry)
        durations = Histogram(
            "revtrail_http_request_duration_seconds",
            "Time until the response starts.",
            ["route"],
            registry=registry,
            buckets=_BUCKET_SECONDS,
        )
        rejections = Counter(
            "revtrail_http_rejected_requests", "Requests that were rejected.", ["reason"], registry=registry
        )
        # `labels` takes a lock and validates its arguments, which costs more than the update itself.
        self._get_request_counter, self._get_histogram = cache(requests.labels), cache(durations.labels)
        self._rejection_counters = {status: rejections.labels(reason) for status, reason in _REJECTION_REASONS.items()}

    def attach_to_app(self, app: Flask) -> None:
        app.before_request(_record_start_time)
        app.after_request(self._record_response)
        app.add_url_rule("/-/metrics", "metrics", self._send_metrics)

    def _record_response(self, response: Response) -> Response:
        route, method = _get_route_label(), request.method
        self._get_request_counter(route, method if method in _METHODS else "other", response.status_code).inc()
        self._get_histogram(route).observe(time.perf_counter() - g.start_time)
        if rejection_counter := self._rejection_counters.get(response.status_code):
            rejection_counter.inc()
        return response

    def _send_metrics(self) -> Response:
        registry = CollectorRegistry()
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        else:
            registry.register(self._registry)
        registry.register(_DatabaseCollector())
        return Response(generate_latest(registry), 200, {"Cache-Control": "no-store"}, None, CONTENT_TYPE_PLAIN_0_0_4)


def _record_start_time() -> None:
    g.start_time = time.perf_counter()


def _get_route_label() -> str:
    if (rule := request.url_rule) is None:
        return "unmatched"
    if "<any_path:" not in rule.rule:
        return rule.rule
    # One rule serves all Gitiles pages.
    command = parse_url(request.path).command
    if command is None:
        return "/<repo:name>/"
    return f"/<repo:name>/+{command}" if command in _GITILES_COMMANDS else "unmatched"


class _DatabaseCollector(Collector):
    """Gauges that are read from the database at each scrape, and so are the same on every host."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from _collect_repository_gauges()
        connection = get_read_connection()
        pending_count, oldest_time = connection.execute(
            select(func.count(), func.min(notifications.c.created_at))
        ).one()
        yield GaugeMetricFamily("revtrail_notification_backlog", "Notifications that are not sent yet.", pending_count)
        yield GaugeMetricFamily(
            "revtrail_notification_backlog_age_seconds",
            "Age of the oldest notification that is not sent yet.",
            time.time() - oldest_time if oldest_time else 0,
        )
        failing_count = connection.scalar(select(func.count(destinations.c.last_error)))
        yield GaugeMetricFamily("revtrail_failing_destinations", "Destinations that have an error.", failing_count)


def _collect_repository_gauges() -> Iterator[GaugeMetricFamily]:
    connection, labels = get_read_connection(), ["repo"]
    ages = GaugeMetricFamily(
        "revtrail_sync_age_seconds", "Time since the last successful sync; +Inf before the first.", labels=labels
    )
    backlogs = GaugeMetricFamily(
        "revtrail_import_backlog", "Changes that wait to be fetched from GitHub, or linked to commits.", labels=labels
    )
    queued_changes = select(github_queue.c.change).union(select(relink_queue.c.change))
    query = select(changes.c.repo_id, func.count()).where(changes.c.id.in_(queued_changes))
    queued_counts = dict(connection.execute(query.group_by(changes.c.repo_id)).all())
    statuses = load_sync_statuses(connection)
    for name, repo in get_repositories().items():
        synced_at = statuses[repo.id].synced_at
        ages.add_metric([name], float("inf") if synced_at is None else time.time() - synced_at)
        backlogs.add_metric([name], queued_counts.get(repo.id, 0))
    yield from (ages, backlogs)
