"""Granting and withdrawing waivers. A waiver changes no verdict: it records who accepted a finding, and why."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection

from revtrail.audit.services import Audit
from revtrail.db.database import Database
from revtrail.errors import ConflictError, InvalidInputError, NotFoundError
from revtrail.history.pins import pin_commits, try_store_pinned_objects
from revtrail.history.repositories import Repository
from revtrail.releases.ranges import resolve_range, resolve_single_commit_range
from revtrail.releases.selections import build_selection
from revtrail.waivers.queries import FindingKind, Waiver, list_waivers
from revtrail.waivers.tables import waivers

MAX_REASON_LENGTH = 2000
# An upload can cause these on any commit of a range after it was waived.
_RUN_FINDING_KINDS = ("tests-failed", "tests-incomplete")


def build_target_audit(
    database: Database,
    connection: Connection,
    repo: Repository,
    target: str,
    require: Collection[str] = (),
    since: Mapping[str, str | None] | None = None,
) -> Audit:
    """Audit `target`. A single revision selects only that commit, so a typo cannot waive a full history."""
    resolve = resolve_range if ".." in target else resolve_single_commit_range
    return Audit(database, connection, resolve(connection, repo, target), require, since)


def compute_scope_digests(audit: Audit) -> list[str]:
    """Return a digest for each kind of open finding, covering its range, start point and commits."""
    return [
        hashlib.sha256(" ".join([outcome_count.total.query, *audit.list_open_shas(outcome_count)]).encode()).hexdigest()
        for outcome_count in audit.totals.outcome_counts
        if outcome_count.open
    ]


def waive_findings(
    database: Database,
    repo: Repository,
    target: str,
    require: Collection[str],
    reason: str,
    user_name: str,
    *,
    since: Mapping[str, str | None] | None = None,
    expected_digests: Collection[str] | None = None,
) -> list[Waiver]:
    """Waive the kinds of finding that are open now, with one waiver for each distinct start point in `since`.

    `expected_digests` are from `compute_scope_digests` when the findings were shown. If they differ, nothing is waived.
    """
    reason = _validate_reason(reason)
    with database.open_reader() as connection:
        audit = build_target_audit(database, connection, repo, target, require, since)
        scopes = _build_waiver_scopes(connection, audit, is_range=".." in target)
        has_changed = expected_digests is not None and not set(compute_scope_digests(audit)) <= set(expected_digests)
    range_text = audit.commit_range.text
    if not scopes:
        raise ConflictError(f"{range_text} has no open finding under {', '.join(audit.requirements)} to waive.")
    if has_changed:
        raise ConflictError(f"{range_text} has changed since you looked, so nothing was waived. Check it again.")
    insert = waivers.insert().values(repo_id=repo.id, reason=reason, waived_by=user_name, waived_at=int(time.time()))
    with database.open_transaction() as connection:
        new_waivers = [
            Waiver._make(connection.execute(insert.values(scope).returning(*waivers.c[Waiver._fields])).one())
            for scope in scopes
        ]
        pin_commits(connection, repo.id, {sha for waiver in new_waivers for sha in waiver.shas})
    try_store_pinned_objects(database, repo)
    return new_waivers


def _build_waiver_scopes(connection: Connection, audit: Audit, *, is_range: bool) -> list[dict[str, Any]]:
    """Return the columns that define each waiver's coverage. All kinds of one waiver share a set of commits."""
    kinds_by_start: dict[tuple[str, ...], list[FindingKind]] = defaultdict(list)
    start_points = {tuple(start.shas): start for start in audit.start_points.values()}
    shas_by_kind: dict[str, list[str]] = defaultdict(list)
    for outcome_count in audit.totals.outcome_counts:
        if outcome_count.open and outcome_count.outcome.kind:
            start = audit.start_points.get(outcome_count.outcome.requirement) if is_range else None
            kinds_by_start[tuple(start.shas) if start else ()].append(outcome_count.outcome.kind)
            if outcome_count.outcome.kind in _RUN_FINDING_KINDS:
                shas_by_kind[outcome_count.outcome.kind] += audit.list_open_shas(outcome_count)
    commit_range, scopes = audit.commit_range, []
    for start_shas, kinds in kinds_by_start.items():
        start = start_points.get(start_shas)
        tips, excluded = (
            commit_range.selection.tips,
            list(dict.fromkeys([*commit_range.selection.excluded, *start_shas])),
        )
        numbers = commit_range.numbers - start.before if start else commit_range.numbers
        scopes.append(
            {
                **build_selection(connection, audit.repo, tips, excluded, numbers)._asdict(),
                "target": f"{commit_range.text} after {start.text}" if start else commit_range.text,
                "excluded": excluded if is_range else None,
                "kinds": kinds,
                "shas_by_kind": {kind: shas for kind, shas in shas_by_kind.items() if kind in kinds},
            }
        )
    return scopes


def _validate_reason(text: str) -> str:
    reason = " ".join(text.split())
    if not reason:
        raise InvalidInputError("A waiver needs a reason, which every report will show.")
    if len(reason) > MAX_REASON_LENGTH:
        raise InvalidInputError(f"reason must have at most {MAX_REASON_LENGTH:,} characters; got {len(reason):,}.")
    if any(character < " " or "\ud800" <= character <= "\udfff" for character in reason):
        raise InvalidInputError("A reason must be UTF-8 text without control characters.")
    return reason


def get_waiver(connection: Connection, repo: Repository, waiver_id: int) -> Waiver:
    for waiver in list_waivers(connection, repo):
        if waiver.id == waiver_id:
            return waiver
    raise NotFoundError(f"{repo.name} has no waiver {waiver_id}.")


def record_withdrawal(database: Database, repo: Repository, waiver_id: int, user_name: str) -> Waiver:
    """Mark the waiver as withdrawn, keeping its row. Idempotent."""
    with database.open_transaction() as connection:
        waiver = get_waiver(connection, repo, waiver_id)
        if waiver.withdrawn_at is None:
            waiver = waiver._replace(withdrawn_by=user_name, withdrawn_at=int(time.time()))
            changes = {"withdrawn_by": user_name, "withdrawn_at": waiver.withdrawn_at}
            connection.execute(waivers.update().filter_by(id=waiver_id), changes)
    return waiver
