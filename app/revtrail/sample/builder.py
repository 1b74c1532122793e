"""Builds the invented sample: indexes its repository with the sync pipeline, and adds its account and audit data."""

import hashlib
import secrets
import shutil
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from revtrail.accounts.passwords import hash_password
from revtrail.accounts.services import Role, add_user, find_user, update_user
from revtrail.audit.waivers import record_withdrawal, waive_findings
from revtrail.db.database import Database
from revtrail.db.migrate import open_database
from revtrail.errors import ConflictError
from revtrail.git.command import Git
from revtrail.history.repositories import load_repository
from revtrail.releases.mappings import map_by_name
from revtrail.sample.changes import apply_post_sync_updates, write_changes
from revtrail.sample.fixtures import JENKINS, MIRA, REPO_NAME, TOBIAS
from revtrail.sample.forks import write_vendor_commits
from revtrail.sample.history import History, write_history
from revtrail.sample.releases import write_releases
from revtrail.sample.runs import add_runs
from revtrail.sample.triage import write_triage_pulls
from revtrail.sample.writer import FastImportWriter
from revtrail.sync.pipeline import sync_repository
from revtrail.sync.services import SettingsUpdate, register_repository

_MAINTAINER = "mira"
# Each entry is (tag, subject of the source commit, timestamp).
_SNAPSHOTS = (
    ("public-24.01", "Ask for a sign-off on every commit", 1_707_400_000),
    ("public-24.04", "Add a transpose kernel", 1_712_700_000),
)


def reset_sample_account(database: Database) -> str:
    """Give the sample user a new password, as only the hash is stored. Return the line to print."""
    password = secrets.token_hex(8)
    password_hash = hash_password(password)
    with database.open_transaction() as connection:
        user = find_user(connection, _MAINTAINER) or add_user(connection, _MAINTAINER, MIRA.email, Role.MAINTAINER)
        update_user(connection, user, password_hash=password_hash)
    return f"Sign in as {_MAINTAINER}, with the password {password}"


def write_snapshots(history: History) -> None:
    writer, clock = history.writer, history.writer.clock
    parents: list[str] = []
    for name, subject, writer.clock in _SNAPSHOTS:
        files = {**history.files[history.shas[subject]], "documentation/index.html": f"<h1>{name}</h1>\n"}
        message = f"TensorKernels {name}\n\nSigned-off-by: {TOBIAS}\n"
        parents = [writer.write_commit(f"refs/tags/{name}", message, files, TOBIAS, parents=parents, hours_later=0)]
    writer.clock = clock


def add_audit_data(database: Database, repo_id: int, history: History) -> None:
    """Add a snapshot mapping and waivers. The newer snapshot stays unmapped and most findings open, to try out."""
    repo, shas = load_repository(database, repo_id), history.shas
    name, subject, _ = _SNAPSHOTS[0]
    map_by_name(database, repo, repo, name, shas[subject], _MAINTAINER)
    reason = "The release notes were read aloud at the release meeting."
    waive_findings(database, repo, shas["Prepare the 24.02 release"][:10], ["review"], reason, _MAINTAINER)
    reason = "Reverted in a hurry, outside Gerrit. The restored code had been reviewed before."
    waive_findings(database, repo, "v24.02..v24.06", ["review"], reason, _MAINTAINER)
    reason = "Documentation only."
    waive_findings(database, repo, history.writer.tips["refs/heads/docs"][:10], [], reason, _MAINTAINER)
    reason = "Tobias has promised a remediation commit."
    revert = shas['Revert "Unroll the softmax loop"']
    [waiver] = waive_findings(database, repo, revert[:10], ["dco"], reason, _MAINTAINER)
    record_withdrawal(database, repo, waiver.id, _MAINTAINER)


@dataclass(frozen=True)
class Sample:
    database: Database
    name: str
    # Lines to print at start.
    messages: list[str]


def build_sample(directory: Path) -> Sample:
    """Open the sample in `directory`. It is rebuilt, discarding user changes, only if this package has changed."""
    version_file = directory / "sample-version"
    if not version_file.exists() and directory.exists() and any(directory.iterdir()):
        raise ConflictError(f"{directory} contains files other than the sample. Choose another --data.")
    is_current = version_file.exists() and version_file.read_text() == _compute_sample_version()
    if not is_current:
        shutil.rmtree(directory, ignore_errors=True)
    database = open_database(directory)
    if not is_current:
        version_file.write_text("unfinished")
        _populate_database(database)
        version_file.write_text(_compute_sample_version())
    messages = ["The sample's people, commits and results are invented.", reset_sample_account(database)]
    return Sample(database, REPO_NAME, messages)


def _compute_sample_version() -> str:
    entries = sorted(files("revtrail.sample").iterdir(), key=lambda entry: entry.name)
    return hashlib.sha256(b"".join(entry.read_bytes() for entry in entries if entry.is_file())).hexdigest()


def _populate_database(database: Database) -> None:
    source = Git(database.data_directory / "TensorKernels.git")
    source.run_command("init", "--quiet", "--bare", "--template=", "--initial-branch=main", "--object-format=sha1")
    with source.start_process("fast-import", "--quiet", "--force") as fast_import:
        history = write_history(FastImportWriter(fast_import))
        write_changes(history)
        write_triage_pulls(history)
        write_snapshots(history)
        write_vendor_commits(history)
        write_releases(history)
        fast_import.stdin.close()
        fast_import.wait_for_exit()
    settings = {
        "description": "An invented library of tensor kernels, to show what Revtrail does.",
        "release_bots": [JENKINS.email],
    }
    update = SettingsUpdate(settings, {"since": [history.policy_start]})
    repo, _ = register_repository(database, str(source.git_dir), REPO_NAME, update)
    sync_repository(database, repo.id)
    apply_post_sync_updates(database, repo, source)
    add_runs(database, repo.id, history)
    add_audit_data(database, repo.id, history)
