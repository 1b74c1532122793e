"""Detects the commits that have reached the tracked branch, and matches them against each subscription's query."""

from collections.abc import Sequence
from functools import cache

from sqlalchemy import Connection

from revtrail.errors import RevtrailError
from revtrail.formatting import format_count
from revtrail.history.commits import Commit, get_commit_locations, load_commits
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.refs import Ref, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.notifications.commit_matcher import CommitMatcher
from revtrail.notifications.formatting import format_commit_line
from revtrail.notifications.models import Cursor, Detection, DetectorInput
from revtrail.outbox.links import build_page_path, build_search_path
from revtrail.outbox.models import Line, Notification, truncate_text

_MAX_LISTED_COMMITS = 20


def detect_events(detector_input: DetectorInput) -> Detection:
    connection, repo, cursor = detector_input.connection, detector_input.repo, detector_input.cursor
    ref_set = load_ref_set(connection, repo)
    if not (branch := ref_set.tracked):
        return Detection(cursor)
    numbers = ref_set.merged_numbers
    new_cursor = {
        "branch": branch.name,
        "tip": branch.peeled,
        "first_number": repo.first_number,
        "bounds": list(numbers.bounds),
    }
    previous_numbers = _load_previous_numbers(connection, repo, cursor) if cursor else None
    if previous_numbers is None or not (new_numbers := numbers - previous_numbers):
        return Detection(new_cursor)
    matcher = CommitMatcher(connection, repo, detector_input.repos, new_numbers)

    @cache
    def load_listed_commits(commit_ids: tuple[int, ...]) -> list[Commit]:
        return load_commits(connection, [repo], commit_ids)

    notifications, query_errors = [], {}
    for subscriber in detector_input.subscribers:
        try:
            commit_ids, query_error = sorted(matcher.find_matches(subscriber.query), reverse=True), None
        except RevtrailError as error:
            commit_ids, query_error = [], f"The query failed in {repo.name}: {error.public_text}"
        if query_error != subscriber.query_error:
            query_errors[subscriber.id] = query_error
        if commit_ids:
            commits = load_listed_commits(tuple(commit_ids[:_MAX_LISTED_COMMITS]))
            notification = _build_notification(repo, branch, subscriber.query, commits, len(commit_ids))
            notifications.append((subscriber.id, notification))
    return Detection(new_cursor, notifications, query_errors)


def _load_previous_numbers(connection: Connection, repo: Repository, cursor: Cursor) -> IntervalSet | None:
    """Return the numbers of the commits that were on the branch at `cursor`, or None if that is unknown."""
    if cursor["branch"] != repo.tracked:
        return None
    # Numbers are not reused, so they are valid even if a force-push has removed the tip from the index.
    if cursor["first_number"] == repo.first_number:
        return IntervalSet(tuple(cursor["bounds"]))
    # A reindex has renumbered every commit.
    tip = get_commit_locations(connection, repo, [cursor["tip"]]).get(cursor["tip"])
    return get_reachable_numbers(connection, tip.id) if tip else None


def _build_notification(
    repo: Repository, branch: Ref, query: str, commits: Sequence[Commit], match_count: int
) -> Notification:
    title = f"[{repo.name}] {format_count(match_count, 'new commit')} on {branch.short_name}"
    if query:
        title += f" {'matches' if match_count == 1 else 'match'} {truncate_text(query, 100)}"
    lines = [format_commit_line(repo, commit) for commit in commits]
    if omitted_count := match_count - len(commits):
        path = build_search_path(repo, query) if query else build_page_path(repo, "+log")
        lines.append(Line(f"… and {omitted_count:,} more", path))
    return Notification(title, lines)
