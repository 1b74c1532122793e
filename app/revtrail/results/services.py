"""Storing and deleting runs."""

import hashlib
import json
import re
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from typing import IO, Any

from sqlalchemy import Connection, select

from revtrail.accounts.services import Role, User
from revtrail.db.bulk import insert_rows
from revtrail.db.database import Database
from revtrail.errors import ConflictError, InvalidInputError, NotAllowedError
from revtrail.history.commits import find_commit
from revtrail.history.pins import pin_commits, release_pins
from revtrail.history.repositories import Repository, load_repository
from revtrail.history.revisions import find_revision
from revtrail.results.invocation import Invocation
from revtrail.results.junit_history import resolve_junit_names
from revtrail.results.models import Outcome, RunStatus
from revtrail.results.parsers import is_within_size
from revtrail.results.pull_merges import resolve_merge_ref
from revtrail.results.queries import Run, Series, load_run_unfiltered, lock_runs
from revtrail.results.series import assign_tree_key, load_tree_keys, refresh_tree_status
from revtrail.results.shards import ParsedRun, read_run
from revtrail.results.storage import Numbering, assign_test_numbers, pack_run, save_names
from revtrail.results.summary import build_overview
from revtrail.results.tables import run_blocks, run_overviews, runs
from revtrail.results.tree_check import check_trees
from revtrail.results.tree_keys import resolve_tree_keys
from revtrail.shas import FULL_SHA, abbreviate_sha_for_text

_HTTP_URL = re.compile(r"https?://\S{1,2000}")
_MAX_LABEL_LENGTH = 200
# Uploads up to this decompressed size are parsed concurrently.
_MAX_SMALL_UPLOAD_BYTES = 256 * 1024


@dataclass(frozen=True)
class Upload:
    # The name and seekable content of each shard.
    files: Sequence[tuple[str, IO[bytes]]]
    commit: str | None = None
    config: str | None = None
    # For JUnit, which does not record the selection that was run.
    filter: str | None = None
    build_url: str | None = None
    idempotency_key: str | None = None

    def __post_init__(self) -> None:
        labels = {"config": self.config, "filter": self.filter, "Idempotency-Key": self.idempotency_key}
        for name, label in labels.items():
            if label and (len(label) > _MAX_LABEL_LENGTH or not label.isprintable()):
                raise InvalidInputError(f"{name} must be one line of up to {_MAX_LABEL_LENGTH} characters.")
        if self.build_url and not (_HTTP_URL.fullmatch(self.build_url) and self.build_url.isprintable()):
            raise InvalidInputError("build_url must be an http:// or https:// URL.")


def require_uploader(user: User) -> None:
    user.require_role("upload test results", Role.BOT, Role.MAINTAINER)


def store_run(database: Database, repo: Repository, user: User, upload: Upload) -> tuple[Run, bool]:
    """Store `upload`, and return the run and whether it is new. A repeated idempotency key returns the first run."""
    require_uploader(user)
    fingerprint = _compute_fingerprint(upload) if upload.idempotency_key else None
    is_small = is_within_size((file for _, file in upload.files), _MAX_SMALL_UPLOAD_BYTES)
    # Only one large upload is in memory at a time. It does not block the small ones until it is parsed.
    with nullcontext() if is_small else database.acquire_lock(f"large-upload-{repo.id}"):
        with database.open_reader() as connection:
            if earlier := _find_run_by_key(connection, repo, upload, fingerprint):
                return earlier, False
            explicit_sha = resolve_sha(connection, repo, upload.commit) if upload.commit else None
        parsed = read_run(upload.files)
        sha = explicit_sha or _get_header_commit(parsed)
        with lock_runs(database, repo.id):
            # A sync may have published the commit, or hidden it, during the upload.
            repo = load_repository(database, repo.id)
            with database.open_reader() as connection:
                # A concurrent retry may have been stored since the first lookup.
                if earlier := _find_run_by_key(connection, repo, upload, fingerprint):
                    return earlier, False
                row = _build_run_row(connection, repo, parsed, upload, sha)
                numbering = assign_test_numbers(connection, repo.id, [report.names for report in parsed.reports])
            row |= {"repo_id": repo.id, "user_id": user.id, "fingerprint": fingerprint}
            return _insert_run(database, row, parsed, numbering), True


def _insert_run(database: Database, row: dict[str, Any], parsed: ParsedRun, numbering: Numbering) -> Run:
    """Store a run and its derived data in one transaction. The caller must hold the runs lock."""
    repo_id = row["repo_id"]
    blocks = list(pack_run(parsed.reports, numbering.numbers))
    overview = build_overview(parsed.reports, numbering.numbers).to_bytes()
    with database.open_transaction() as connection:
        save_names(connection, repo_id, numbering)
        assign_tree_key(connection, repo_id, row["sha"], row["tree_key"])
        run_id = connection.execute(runs.insert().returning(runs.c.id), row).scalar_one()
        connection.execute(run_overviews.insert(), {"run_id": run_id, "overview": overview})
        insert_rows(connection, run_blocks, [(run_id, *block) for block in blocks])
        pin_commits(connection, repo_id, [row["sha"]], "run")
        refresh_tree_status(connection, repo_id, row["tree_key"], is_append=True)
        return load_run_unfiltered(connection, run_id)


def has_delete_permission(user: User, run: Run) -> bool:
    return user.name == run.uploader or user.is_maintainer


def delete_run(database: Database, user: User, run: Run) -> None:
    if not has_delete_permission(user, run):
        raise NotAllowedError(f"Only {run.uploader}, who uploaded run {run.id}, or a maintainer may delete it.")
    with lock_runs(database, run.repo_id), database.open_transaction() as connection:
        # A sync may have changed the key since `run` was loaded.
        tree_key = connection.scalar(runs.delete().filter_by(id=run.id).returning(runs.c.tree_key))
        if not connection.scalar(select(runs.c.id).filter_by(repo_id=run.repo_id, sha=run.sha).limit(1)):
            release_pins(connection, run.repo_id, [run.sha], "run")
        refresh_tree_status(connection, run.repo_id, tree_key or run.tree_key)


def _compute_fingerprint(upload: Upload) -> str:
    digest = hashlib.sha256(json.dumps([upload.commit, upload.config, upload.filter]).encode())
    for _, file in upload.files:
        file.seek(0)
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _find_run_by_key(connection: Connection, repo: Repository, upload: Upload, fingerprint: str | None) -> Run | None:
    if not upload.idempotency_key:
        return None
    query = select(runs.c.id, runs.c.fingerprint).filter_by(repo_id=repo.id, idempotency_key=upload.idempotency_key)
    if not (earlier := connection.execute(query).first()):
        return None
    if earlier.fingerprint != fingerprint:
        raise ConflictError(
            f"This Idempotency-Key was used for run {earlier.id}, with other files or parameters. "
            "Nothing was stored: send a new key with each new run."
        )
    return load_run_unfiltered(connection, earlier.id)


def resolve_sha(connection: Connection, repo: Repository, name: str) -> str:
    """Resolve the revision `name`. A full sha need not exist, because a run may precede its commit's sync."""
    if revision := find_revision(connection, repo, name):
        return revision.commit.sha
    if merge_sha := resolve_merge_ref(connection, repo, name):
        return merge_sha
    if FULL_SHA.fullmatch(name):
        return name.lower()
    raise InvalidInputError(
        f"{repo.name} has no branch, tag or single commit named {name}. "
        "For a commit that is not synced yet, give all 40 digits of its id."
    )


def resolve_tree_key(connection: Connection, repo: Repository, name: str) -> str:
    """Return the key of the runs that count for the revision `name`. A hidden commit does not reveal its tree."""
    sha = resolve_sha(connection, repo, name)
    if find_commit(connection, repo, sha):
        return load_tree_keys(connection, repo.id, [sha])[sha]
    return resolve_tree_keys(connection, repo, [sha])[sha]


def _get_header_commit(parsed: ParsedRun) -> str:
    if len(parsed.commits) == 1:
        return parsed.commits[0]
    if parsed.commits:
        raise InvalidInputError(
            f"The files are from different commits ({_abbreviate_shas(parsed.commits)}). "
            "Send each run by itself, or name the commit (--commit, or commit= in the URL)."
        )
    raise InvalidInputError("The results do not say which commit was tested. Name it: --commit, or commit= in the URL.")


def _build_run_row(
    connection: Connection, repo: Repository, parsed: ParsedRun, upload: Upload, sha: str
) -> dict[str, Any]:
    warnings = list(parsed.warnings)
    if header_commits := [commit for commit in parsed.commits if commit != sha]:
        warning = (
            f"The uploader named commit {abbreviate_sha_for_text(sha)}, but the file's header says that the binary "
            f"was built from {_abbreviate_shas(header_commits)}."
        )
        warnings.insert(0, warning)
    config = (upload.config or "").strip() or parsed.build[:_MAX_LABEL_LENGTH] or "default"
    tree_key = resolve_tree_keys(connection, repo, [sha])[sha]
    resolve_junit_names(connection, repo.id, tree_key, config, parsed.reports)
    selection = " + ".join(filter(None, (parsed.filter, upload.filter)))
    series = Series.from_settings(config, parsed.mode, selection, parsed.environment)
    outcomes = b"".join(report.outcomes for report in parsed.reports)
    return asdict(parsed.counts) | {
        "sha": sha,
        "tree_key": tree_key,
        "series": series.key,
        "config": series.config,
        "mode": series.mode,
        "filter": series.filter,
        "environment": series.environment,
        "header_commits": header_commits,
        "tree_check": check_trees(connection, repo.id, sha, header_commits),
        "has_id_gap": parsed.has_id_gap,
        "missing_test_count": sum(report.missing_test_count for report in parsed.reports),
        "hides_skips": any(Invocation.from_origin(report.origin).hides_skips for report in parsed.reports),
        "status": parsed.status,
        # Open until `refresh_tree_status` has resolved it.
        "open_status": RunStatus.INCOMPLETE,
        "retried_tests": outcomes.count(Outcome.PASSED_ON_RETRY),
        "is_complete": parsed.is_complete,
        "comparable": outcomes.count(Outcome.UNKNOWN) < len(outcomes),
        "problems": parsed.problems,
        "warnings": warnings,
        "build_url": upload.build_url or None,
        "uploaded_at": int(time.time()),
        "idempotency_key": upload.idempotency_key or None,
    }


def _abbreviate_shas(shas: list[str]) -> str:
    return ", ".join(abbreviate_sha_for_text(sha) for sha in shas[:5])
