"""Decides who gets an email about a published review, and what it says."""

from collections.abc import Iterator

from sqlalchemy import Connection, or_, select

from revtrail.accounts.services import Role, User
from revtrail.accounts.tables import users
from revtrail.history.commits import find_commit
from revtrail.history.repositories import Repository
from revtrail.outbox.links import build_page_path
from revtrail.outbox.models import Line, Notification, truncate_text
from revtrail.outbox.services import enqueue_notifications, ensure_review_subscription
from revtrail.outbox.settings import has_mail_server
from revtrail.reviews.models import (
    COMMIT_MESSAGE_PATH,
    PATCH_SET_LEVEL_PATH,
    Account,
    Activity,
    Change,
    Comment,
    ReviewerState,
    build_email_account,
)
from revtrail.reviews.threads import build_threads

_MAX_COMMENT_COUNT = 50
_MAX_TEXT_LENGTH = 4000
_PATH_LABELS = {PATCH_SET_LEVEL_PATH: "On the change", COMMIT_MESSAGE_PATH: "Commit message"}


def enqueue_review_emails(
    connection: Connection,
    repo: Repository,
    change: Change,
    author: User,
    previous: Activity,
    published: Activity,
    *,
    has_message: bool,
) -> None:
    """Store one email for each user whom `published`, a review by `author`, concerns.

    `previous` is the activity before the review. `has_message` is whether `author` wrote a cover message.
    """
    if not has_mail_server(connection):
        return
    is_review = bool(has_message or published.votes or published.comments)
    # A later entry takes precedence for a user who has several reasons.
    accounts_by_reason = {
        "reviewed your change": _list_owners(connection, repo, change) if is_review else [],
        "replied in your thread": list(_iter_thread_participants(previous, published)),
        "added you as a reviewer": [
            reviewer.account for reviewer in published.reviewers if reviewer.state is ReviewerState.REVIEWER
        ],
    }
    reasons = {
        user_id: reason
        for reason, accounts in accounts_by_reason.items()
        for user_id in _find_recipient_ids(connection, accounts, author)
    }
    title, path = f"[{repo.name}] {truncate_text(change.subject)}", _build_change_path(repo, change)
    review_lines = list(_format_review(published))
    entries = [
        (
            ensure_review_subscription(connection, user_id),
            Notification(title, [Line(f"{author.name} {reason}:", path), *review_lines], change=change.id),
        )
        for user_id, reason in sorted(reasons.items())
    ]
    enqueue_notifications(connection, entries)


def _build_change_path(repo: Repository, change: Change) -> str:
    if page_name := change.page_name:
        return build_page_path(repo, f"+{page_name}")
    return f"/c{build_page_path(repo, f'+/{change.number}')}"


def _list_owners(connection: Connection, repo: Repository, change: Change) -> list[Account]:
    """Return the owner, and the author of the current commit, because a GitHub account has no email address."""
    commit = find_commit(connection, repo, change.sha)
    return [change.owner, *([build_email_account(*commit.author)] if commit else [])]


def _iter_thread_participants(previous: Activity, published: Activity) -> Iterator[Account]:
    parent_ids = {comment.parent_id for comment in published.comments}
    for thread in build_threads(previous.comments):
        if any(comment.id in parent_ids for comment in thread.comments):
            yield from (comment.author for comment in thread.comments)


def _find_recipient_ids(connection: Connection, accounts: list[Account], author: User) -> list[int]:
    """Return the ids of the active users, other than `author` and bots, whom `accounts` identify."""
    user_ids = {account.user_id for account in accounts if account.user_id}
    emails = {account.email.lower() for account in accounts if account.email and not account.user_id}
    query = select(users.c.id).where(
        or_(users.c.id.in_(user_ids), users.c.email.in_(emails)),
        users.c.email != author.email,
        users.c.role != Role.BOT,
        ~users.c.disabled,
    )
    return list(connection.scalars(query))


def _format_review(published: Activity) -> Iterator[Line]:
    paragraphs = [message.text for message in published.messages]
    paragraphs += [
        f"{_format_location(comment)}\n{comment.text}" for comment in published.comments[:_MAX_COMMENT_COUNT]
    ]
    if omitted_comments := published.comments[_MAX_COMMENT_COUNT:]:
        paragraphs.append(f"… and {len(omitted_comments):,} more.")
    for paragraph in paragraphs:
        yield Line()
        yield from map(Line, truncate_text(paragraph, _MAX_TEXT_LENGTH).split("\n"))


def _format_location(comment: Comment) -> str:
    line = f", line {comment.line}" if comment.line else ""
    return f"{_PATH_LABELS.get(comment.path, comment.path)}{line}{' (reply)' if comment.parent_id else ''}:"
