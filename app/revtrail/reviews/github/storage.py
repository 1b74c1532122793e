"""Stores a pull request from GitHub. What has not been fetched keeps its stored value."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, select

from revtrail.db.bulk import upsert_rows
from revtrail.formatting import DAY, HOUR, MINUTE
from revtrail.history.repositories import Repository
from revtrail.reviews import tables
from revtrail.reviews.accounts import upsert_accounts
from revtrail.reviews.github.convert import convert_pull
from revtrail.reviews.github.schemas import CommitSchema, PullDetails, PullSchema
from revtrail.reviews.importers.merge_detection import get_first_line
from revtrail.reviews.importers.pull_refs import store_pull
from revtrail.reviews.importers.storage import mark_voted_changes_for_relink
from revtrail.reviews.maintainers import Maintainers, list_revalued_votes, record_standings
from revtrail.reviews.models import Account, Activity, ChangeHeader, CheckStatus, Status, build_pull_key
from revtrail.reviews.storage import iter_accounts, replace_imported_activity
from revtrail.reviews.tables import changes, github_pulls

_INACCESSIBLE_CHECKS_NOTICE = (
    "GitHub refused access to some check results, so they are unknown. A fine-grained token has no Checks permission."
)
# How long after its last update the checks of a pull request are polled.
_POLL_WINDOW_SECONDS = 30 * DAY


def filter_updated_pulls(connection: Connection, repo: Repository, pulls: Sequence[PullSchema]) -> list[PullSchema]:
    """Return the `pulls` that are new, or have another update time than the stored one."""
    pulls_by_key = {build_pull_key(pull.number): pull for pull in pulls}
    query = select(changes.c.key, github_pulls.c.updated).join(github_pulls)
    rows = connection.execute(query.where(changes.c.repo_id == repo.id, changes.c.key.in_(pulls_by_key)))
    update_times = {row.key: row.updated for row in rows}
    return [pull for key, pull in pulls_by_key.items() if update_times.get(key) != pull.updated_at.timestamp()]


def store_details(
    connection: Connection, repo: Repository, details: PullDetails, maintainers: Maintainers, error: str | None = None
) -> int:
    """Store `details`, add its merger to `maintainers`, and return the change's id. `error` goes in its notice."""
    converted = convert_pull(details)
    header, activity = converted.header, converted.activity
    accounts = filter(None, (header.owner, header.submitter, *iter_accounts(activity)))
    renamed_keys = upsert_accounts(connection, repo.id, ((account, None) for account in accounts))
    mark_voted_changes_for_relink(connection, repo.id, renamed_keys)
    query = select(github_pulls, *changes.c["status", "submitter", "lacks_reviews", "lacks_comments", "lacks_checks"])
    query = query.join(changes).where(
        changes.c.repo_id == repo.id, changes.c.key == build_pull_key(details.pull.number)
    )
    if stored := connection.execute(query).first():
        header = _merge_stored_header(header, details, stored)
    change = store_pull(
        connection, repo, details.pull.number, replace(header, notice=_build_notice(header, details, error))
    )
    upsert_rows(connection, github_pulls, [{"change": change, **_build_pull_row(header, activity, details, stored)}])
    if header.submitter:
        maintainers.merger_keys.add(header.submitter.key)
    fetched_tables = [
        *((tables.votes, tables.reviewers) if details.has_reviews else ()),
        *((tables.messages, tables.comments) if details.has_comments else ()),
        *((tables.checks,) if details.has_checks else ()),
    ]
    if fetched_tables:
        replace_imported_activity(connection, {change: activity}, fetched_tables)
    if details.has_reviews:
        record_standings(connection, change, converted.standings)
        revalued_votes = list_revalued_votes(connection, repo, maintainers, github_pulls.c.change == change)
        upsert_rows(connection, tables.votes, revalued_votes)
    return change


def _merge_stored_header(header: ChangeHeader, details: PullDetails, stored: Row[Any]) -> ChangeHeader:
    """Return `header` with the stored merger, and without the `lacks_*` flags of data that is stored and current."""
    is_updated = stored.updated != header.updated
    # The votes that count are final at the merge.
    has_outdated_reviews = is_updated and stored.status != Status.MERGED
    return replace(
        header,
        submitter=header.submitter or (Account(stored.submitter, "") if stored.submitter else None),
        lacks_reviews=header.lacks_reviews and (has_outdated_reviews or stored.lacks_reviews),
        lacks_comments=header.lacks_comments and (is_updated or stored.lacks_comments),
        lacks_checks=header.lacks_checks and (is_updated or stored.lacks_checks or details.has_checks),
    )


def _build_notice(header: ChangeHeader, details: PullDetails, error: str | None) -> str | None:
    flags = {
        "reviews": header.lacks_reviews,
        "comments": header.lacks_comments,
        "check results": header.lacks_checks and not details.has_checks,
    }
    missing_data = ", ".join(name for name, is_missing in flags.items() if is_missing)
    sentences = (
        missing_data and f"Not imported from GitHub yet: {missing_data}.",
        error and f"{error} A later sync tries again.",
        details.has_inaccessible_checks and _INACCESSIBLE_CHECKS_NOTICE,
    )
    return " ".join(sentence for sentence in sentences if sentence) or None


def _build_pull_row(
    header: ChangeHeader, activity: Activity, details: PullDetails, stored: Row[Any] | None
) -> dict[str, Any]:
    pull, merge = details.pull, details.merge_event
    merge_sha = (merge and merge.commit_id) or (stored and stored.merge_sha) or pull.merge_commit_sha
    if details.commits is not None:
        commits = [
            [commit.sha, _get_author_time(commit), get_first_line(commit.commit.message)] for commit in details.commits
        ]
    else:
        commits = stored.commits if stored and any(sha == header.sha for sha, _, _ in stored.commits[-1:]) else []
    return {
        "updated": header.updated,
        "refresh_at": _compute_next_poll_time(header, activity),
        "merge_sha": merge_sha if pull.merged_at else None,
        "commits": commits,
    }


def _get_author_time(commit: CommitSchema) -> int | None:
    author = commit.commit.author
    return int(author.date.timestamp()) if author and author.date else None


def _compute_next_poll_time(header: ChangeHeader, activity: Activity) -> int | None:
    """Return when to fetch the pull request again, or None.

    Neither a finished check nor a second update within the same second changes its `updated_at`.
    """
    now = int(time.time())
    idle_seconds = now - header.updated
    may_change = header.status is Status.OPEN or any(check.status is CheckStatus.PENDING for check in activity.checks)
    if idle_seconds > (_POLL_WINDOW_SECONDS if may_change else MINUTE):
        return None
    return now + min(max(idle_seconds // 4, MINUTE), 6 * HOUR)
