"""Removes the traces of unpinned commits from changes, and keeps their comments and votes."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from revtrail.reviews.tables import changes, checks, comments, drafts, messages, patch_sets, votes


def redact_commits(connection: Connection, repo_id: int, shas: Collection[str]) -> None:
    """Replace each of `shas`, and its subject, in the changes of `repo_id`.

    A forge may still serve a commit to anyone who has its sha. The replacement is the patch set's number padded with
    zeros, because activity refers to its patch set by sha.
    """
    repo_changes = changes.update().filter_by(repo_id=repo_id)
    connection.execute(repo_changes.where(changes.c.sha.in_(shas)), {"subject": "Removed commit"})
    in_repo = patch_sets.c.change.in_(select(changes.c.id).filter_by(repo_id=repo_id))
    connection.execute(patch_sets.update().where(in_repo, patch_sets.c.base.in_(shas)), {"base": None})
    query = select(*patch_sets.c["change", "number", "sha"]).where(in_repo, patch_sets.c.sha.in_(shas))
    for change, number, sha in connection.execute(query).all():
        placeholder = f"{number:040}"
        connection.execute(repo_changes.filter_by(id=change, sha=sha).values(sha=placeholder))
        for table in (patch_sets, votes, messages, comments, checks, drafts):
            connection.execute(table.update().filter_by(change=change, sha=sha).values(sha=placeholder))
