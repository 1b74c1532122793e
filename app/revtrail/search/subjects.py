"""Finds commits by their subject line."""

from collections.abc import Sequence

from sqlalchemy import Connection, func

from revtrail.db.fulltext import split_words
from revtrail.history.columns import COMMIT
from revtrail.history.commits import COMMIT_COLUMNS, Commit
from revtrail.history.expressions import build_phrase_filter
from revtrail.history.queries import select_commits
from revtrail.history.repositories import Repository


def find_commits_by_subject(
    connection: Connection, repos: Sequence[Repository], text: str, limit: int, *, is_prefix: bool = False
) -> list[Commit]:
    """Return the newest commits whose subject is `text`, ignoring spaces. `text` needs two or more words."""
    if len(words := split_words(text)) < 2:
        return []
    subject, expected = func.replace(COMMIT.subject, " ", ""), text.replace(" ", "")
    has_subject = (func.substr(subject, 1, len(expected)) if is_prefix else subject) == expected
    query = select_commits(repos, *COMMIT_COLUMNS, by_key=True).where(
        build_phrase_filter(connection, words), has_subject
    )
    return list(map(Commit._make, connection.execute(query.order_by(COMMIT.id.desc()).limit(limit))))
