"""The test status that a badge shows."""

from sqlalchemy import Connection

from revtrail.history.refs import HEADS
from revtrail.history.revisions import Revision
from revtrail.results.history import load_latest_series
from revtrail.results.models import RunStatus, get_worst_status
from revtrail.results.series import get_display_status
from revtrail.summaries.commits import CommitSummary


def load_badge_status(connection: Connection, revision: Revision, summary: CommitSummary, config: str | None) -> str:
    """Return the status of `revision`, whose commit has `summary`, for `config` or for all configurations.

    A branch has the status that the overview shows: that of each series on its latest tested commit.
    """
    series = summary.test_series
    if revision.ref and revision.ref.name.startswith(HEADS):
        series = [status for _, status in load_latest_series(connection, summary.repo, summary.commit)]
    series = [status for status in series if config in (None, status.run.series.config)]
    check_statuses = [check.status for check in summary.test_checks if config in (None, check.config)]
    if not (statuses := [*(status.status for status in series), *check_statuses]):
        return "none" if config else summary.tests
    worst_status = get_worst_status(statuses)
    return get_display_status(series) if series and worst_status is RunStatus.PASSED else worst_status
