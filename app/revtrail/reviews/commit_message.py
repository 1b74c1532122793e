"""The commit message as the file that Gerrit calls /COMMIT_MSG."""

from sqlalchemy import Connection

from revtrail.history.commits import Commit, find_commits
from revtrail.history.repositories import Repository

_DATE_FORMAT = "%Y-%m-%d %H:%M:%S %z"


def build_commit_message_lines(connection: Connection, repo: Repository, commit: Commit) -> list[str]:
    """Return the lines of /COMMIT_MSG. Comments count Gerrit's header too: a line per parent, four more and a blank."""
    parents = find_commits(connection, repo, commit.parent_shas)
    captions = ["Parent:"] if len(commit.parent_shas) == 1 else ["Merge Of:", *[""] * len(commit.parent_shas)]
    parent_lines = [f"{sha[:8]} ({parents[sha].subject})" for sha in commit.parent_shas]
    header = [
        *zip(captions, parent_lines, strict=False),
        ("Author:", f"{commit.author_name} <{commit.author_email}>"),
        ("AuthorDate:", commit.authored.strftime(_DATE_FORMAT)),
        ("Commit:", f"{commit.committer_name} <{commit.committer_email}>"),
        ("CommitDate:", commit.committed_at.strftime(_DATE_FORMAT)),
    ]
    return [*(f"{caption:12}{text}" for caption, text in header), "", *commit.message.removesuffix("\n").split("\n")]
