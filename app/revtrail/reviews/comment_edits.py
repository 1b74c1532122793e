"""Edits and deletes published local comments. Each leaves a trace on the comment and in the timeline."""

from dataclasses import replace

from sqlalchemy import Connection

from revtrail.accounts.services import User
from revtrail.db.database import Database
from revtrail.errors import ConflictError, InvalidInputError, NotAllowedError, NotFoundError
from revtrail.history.repositories import Repository
from revtrail.reviews.models import PATCH_SET_LEVEL_PATH, Change, Comment, Source, Thread, normalize_text
from revtrail.reviews.services import ChangeUpdate, begin_update
from revtrail.reviews.tables import comments
from revtrail.reviews.threads import COMMENT_EDIT_TAG, find_thread

_MAX_EDIT_COUNT = 50


class EditConflictError(ConflictError):
    """The comment was edited after the client loaded it. `edit_count` is its current number of edits."""

    def __init__(self, edit_count: int) -> None:
        super().__init__("Not saved: another tab or browser edited this comment. Submit again to replace that text.")
        self.edit_count = edit_count


def has_edit_permission(user: User, comment: Comment) -> bool:
    return _is_own_comment(user, comment) and not comment.deleted_at


def _is_own_comment(user: User, comment: Comment) -> bool:
    return comment.source is Source.LOCAL and comment.author.user_id == user.id


def edit_comment(
    database: Database, repo: Repository, change: Change, user: User, comment_id: str, *, text: str, edit_count: int
) -> None:
    """Replace the text of a comment that has been edited `edit_count` times. Its thread keeps its state."""
    if not (text := normalize_text(text)):
        raise InvalidInputError("The text of a comment cannot be empty. Delete the comment instead.")
    with database.open_transaction() as connection:
        update = begin_update(connection, repo, change, user, change.patch_set, COMMENT_EDIT_TAG)
        comment, _ = _get_own_comment(update, comment_id)
        versions = list(comment.previous_versions or ())
        if comment.deleted_at:
            raise ConflictError("Not saved: this comment is deleted.")
        if text == comment.text:
            return
        if edit_count != len(versions):
            raise EditConflictError(len(versions))
        if len(versions) >= _MAX_EDIT_COUNT:
            raise InvalidInputError(f"A comment can be edited {_MAX_EDIT_COUNT} times. Write a reply instead.")
        versions.append((update.time, comment.text))
        _store_comment(connection, change, replace(comment, text=text, previous_versions=versions))
        update.save_activity(connection, [f"Edited {_describe_comment(comment)}"], {})


def delete_comment(database: Database, repo: Repository, change: Change, user: User, comment_id: str) -> None:
    """Replace a comment's text with a notice, and erase its earlier versions. Its replies stay."""
    with database.open_transaction() as connection:
        update = begin_update(connection, repo, change, user, change.patch_set, COMMENT_EDIT_TAG)
        comment, thread = _get_own_comment(update, comment_id)
        if comment.deleted_at:
            return
        notice = f"Comment removed by: {user.name}"
        deleted = replace(comment, text=notice, previous_versions=None, deleted_at=update.time)
        # A deleted comment repeats the state before it, so the last remaining comment decides the thread's state.
        unresolved = False
        for entry in (deleted if entry is comment else entry for entry in thread.comments):
            if entry.deleted_at:
                _store_comment(connection, change, replace(entry, unresolved=unresolved))
            else:
                unresolved = entry.unresolved
        update.save_activity(connection, [f"Deleted {_describe_comment(comment)}"], {})


def _get_own_comment(update: ChangeUpdate, comment_id: str) -> tuple[Comment, Thread]:
    if not (thread := find_thread(update.activity.comments, comment_id)):
        raise NotFoundError(f"This change has no comment with the id {comment_id!r}.")
    comment = next(comment for comment in thread.comments if comment.id == comment_id)
    if not _is_own_comment(update.user, comment):
        raise NotAllowedError("Only its author may edit or delete a comment, and only if it was written in Revtrail.")
    return comment, thread


def _store_comment(connection: Connection, change: Change, comment: Comment) -> None:
    values = {name: getattr(comment, name) for name in ("text", "unresolved", "previous_versions", "deleted_at")}
    statement = comments.update().filter_by(change=change.id, id=comment.id, source=Source.LOCAL.value)
    connection.execute(statement.values(values))


def _describe_comment(comment: Comment) -> str:
    if comment.path == PATCH_SET_LEVEL_PATH:
        return "a comment on the entire change."
    return f"a comment on {comment.path}{f', line {comment.line}' if comment.line else ''}."
