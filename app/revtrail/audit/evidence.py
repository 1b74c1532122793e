"""Checks that the evidence of an audit is current and complete."""

import re
from collections.abc import Collection, Iterable, Iterator

from sqlalchemy import Connection

from revtrail.audit.models import Requirement
from revtrail.db.database import Database
from revtrail.dco.services import compute_policy_digest
from revtrail.formatting import format_count
from revtrail.history.intervals import IntervalSet
from revtrail.history.locks import is_being_synced
from revtrail.history.repositories import Repository, SyncStatus, load_sync_statuses
from revtrail.history.revisions import find_revision
from revtrail.reviews.github.status import count_undecided_pulls
from revtrail.reviews.importers.completeness import list_unfinished_imports

_IMMUTABLE_REF_PREFIXES = ("refs/tags/", "refs/changes/")


def find_evidence_gaps(
    database: Database,
    connection: Connection,
    repo: Repository,
    revision_names: Iterable[str],
    requirements: Collection[Requirement],
    numbers: IntervalSet,
) -> Iterator[str]:
    """Yield each reason why the audit of `numbers` is undecidable. `revision_names` are its ends and start points."""
    status = load_sync_statuses(connection)[repo.id]
    if status.synced_at is None:
        yield f"The first sync has not finished. {status.error or ''}".strip()
    elif (status.error or _is_sync_interrupted(database, repo, status)) and (
        branch_names := _find_branch_names(connection, repo, revision_names)
    ):
        outcome = "failed" if status.error else "was interrupted"
        yield f"The last sync {outcome}, so {' and '.join(branch_names)} may be outdated. {status.error or ''}".strip()
    if "dco" in requirements and repo.policy_digest != compute_policy_digest(repo):
        yield "The sign-off verdicts have not been recomputed for the current policy: a sync must finish first."
    if "review" in requirements:
        descriptions = list(list_unfinished_imports(connection, repo))
        if not descriptions and (pull_count := count_undecided_pulls(connection, repo, numbers)):
            descriptions.append(f"{format_count(pull_count, 'pull request')} from GitHub")
        for description in descriptions:
            yield f"The import of {description} is unfinished, so reviews may be missing or outdated."


def _is_sync_interrupted(database: Database, repo: Repository, status: SyncStatus) -> bool:
    """A killed sync records no error: its state stays busy, and its lock is released."""
    if not status.is_busy or is_being_synced(database, repo.id):
        return False
    # `status` is from the audit's snapshot of the database, and the sync may have succeeded since.
    with database.open_reader() as connection:
        latest_status = load_sync_statuses(connection).get(repo.id)
    return latest_status is None or latest_status.state != "ready"


def _find_branch_names(connection: Connection, repo: Repository, revision_names: Iterable[str]) -> list[str]:
    """Return the branches and pull-request heads that `revision_names` are relative to: `main` for `main~3`."""
    base_names = dict.fromkeys(re.split(r"[~^]", name, maxsplit=1)[0] for name in revision_names)
    return [
        name
        for name in base_names
        if (revision := find_revision(connection, repo, name))
        and revision.ref
        and not revision.ref.name.startswith(_IMMUTABLE_REF_PREFIXES)
    ]
