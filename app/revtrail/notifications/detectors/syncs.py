"""Detects that syncs have been failing for longer than a subscription's threshold, and that they have recovered."""

import time

from revtrail.formatting import format_utc_time
from revtrail.history.repositories import load_sync_statuses
from revtrail.notifications.models import Detection, DetectorInput
from revtrail.outbox.links import build_page_path
from revtrail.outbox.models import Line, Notification, truncate_text

_MAX_ERROR_LENGTH = 1000


def detect_events(detector_input: DetectorInput) -> Detection:
    """The cursor is empty while syncs succeed. Otherwise it has the first failure's time, and who was notified."""
    connection, repo, cursor = detector_input.connection, detector_input.repo, detector_input.cursor
    now, path = int(time.time()), build_page_path(repo)
    failing_since, notified_ids = (cursor["failing_since"], cursor["notified_ids"]) if cursor else (now, [])
    start = format_utc_time(failing_since)
    if (error := load_sync_statuses(connection)[repo.id].error) is None:
        lines = [Line(f"They had been failing since {start}.", path)]
        recovery = Notification(f"[{repo.name}] Syncs have recovered", lines, "success")
        return Detection({}, [(subscription_id, recovery) for subscription_id in notified_ids])
    lines = [Line(f"Every sync since {start} has failed.", path), Line(), Line(truncate_text(error, _MAX_ERROR_LENGTH))]
    failure = Notification(f"[{repo.name}] Syncs are failing", lines, "failure")
    due_ids = {
        subscriber.id
        for subscriber in detector_input.subscribers
        if now - failing_since >= subscriber.threshold_seconds
    }
    new_ids = sorted(due_ids.difference(notified_ids))
    new_cursor = {"failing_since": failing_since, "notified_ids": notified_ids + new_ids}
    return Detection(new_cursor, [(subscription_id, failure) for subscription_id in new_ids])
