"""Formats the lines that several kinds of notification share."""

from revtrail.history.commits import Commit
from revtrail.history.repositories import Repository
from revtrail.outbox.links import build_page_path
from revtrail.outbox.models import Line, truncate_text
from revtrail.shas import abbreviate_sha_for_text


def format_commit_line(repo: Repository, commit: Commit) -> Line:
    sha = abbreviate_sha_for_text(commit.sha)
    text = f"{sha} {truncate_text(commit.subject)} ({truncate_text(commit.author_name, 100)})"
    return Line(text, build_page_path(repo, f"+/{commit.sha}"))
