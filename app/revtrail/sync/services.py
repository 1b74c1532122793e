"""Adds, configures and removes repositories, and manages their webhook secrets."""

import hmac
import secrets
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from revtrail.db.bulk import build_upsert
from revtrail.db.database import Database
from revtrail.dco.local import resolve_since
from revtrail.dco.models import Policy
from revtrail.errors import ConflictError, InvalidInputError, NotFoundError
from revtrail.git.command import is_url, strip_credentials
from revtrail.git.repository import open_local_repository
from revtrail.git.revisions import find_commit
from revtrail.history.indexer import delete_index_names, delete_unpublished_commits
from revtrail.history.locks import acquire_sync_lock
from revtrail.history.pins import store_pinned_objects
from revtrail.history.refs import HEADS, load_ref_set
from revtrail.history.repositories import (
    Repository,
    create_repository,
    delete_repository,
    find_registered_repository,
    load_repositories,
    load_repository,
    record_sync_status,
    update_repository,
)
from revtrail.history.settings import (
    RepositorySettings,
    derive_repository_name,
    normalize_repository_name,
    validate_repository_name,
)
from revtrail.notifications.events import delete_cursors
from revtrail.reviews import tables as review_tables
from revtrail.sync.index_update import resolve_policy_start
from revtrail.sync.queue import request_sync
from revtrail.sync.sources import load_stored_source
from revtrail.sync.tables import webhook_secrets


@dataclass(frozen=True)
class SettingsUpdate:
    """The fields of `RepositorySettings` and of the `Policy` that a command was given."""

    settings: dict[str, Any] = field(default_factory=dict)
    policy: dict[str, Any] = field(default_factory=dict)

    def apply_changes(self, settings: RepositorySettings, *, resolve_again: bool = False) -> RepositorySettings:
        policy = dict(self.policy)
        since = policy.pop("since", None)
        Policy(**policy)  # Raises on an invalid value.
        policy = {name: list(value) if isinstance(value, tuple) else value for name, value in policy.items()}
        changed = replace(settings, **self.settings, dco=settings.dco | policy)
        # Repeating `serve --dco-since main` must not move the start along with the branch.
        if since is None or (list(since) == settings.dco_since and not resolve_again):
            return changed
        unresolved = {name: value for name, value in changed.dco.items() if name != "since"}
        return replace(changed, dco=unresolved, dco_since=list(since))


def validate_source(source: str) -> str:
    """Return a URL unchanged, or the absolute path of a local repository."""
    if not source.strip() or not source.isprintable():
        raise InvalidInputError("Give the path or URL of a git repository.")
    if is_url(source) and not Path(source).exists():
        return source
    path = Path(source).expanduser().resolve()
    open_local_repository(path)
    return str(path)


def register_repository(
    database: Database, source: str, name: str | None, changes: SettingsUpdate
) -> tuple[Repository, bool]:
    """Register `source` idempotently, without syncing it. Return the repository and whether it is new."""
    source = validate_source(source)
    with database.acquire_lock("register"):
        name = name or _find_name_by_source(database, source) or derive_repository_name(source)
        name = validate_repository_name(name)
        registered = find_registered_repository(database, name)
        if registered is None:
            settings = changes.apply_changes(RepositorySettings())
            _validate_local_settings(source, settings)
            with database.open_transaction() as connection:
                repo_id = create_repository(connection, name, source, settings)
            return load_repository(database, repo_id), True
    repo, was_removed = registered
    # A repository that never completed a sync has no data to lose, and its URL may have had a typo.
    if repo.public_source != strip_credentials(source) and repo.index_digest and not was_removed:
        raise ConflictError(
            f"{name} already tracks {repo.public_source}. Choose another --name, or move it with "
            f"`revtrail repo set {name} --source SOURCE`."
        )
    if was_removed:
        with database.open_transaction() as connection:
            update_repository(connection, repo.id, removed=False)
            request_sync(connection, repo.id)
    if repo.source != source or changes.apply_changes(repo.settings) != repo.settings:
        configure_repository(database, repo.id, changes, source=source)
    return load_repository(database, repo.id), False


def _find_name_by_source(database: Database, source: str) -> str | None:
    repos, public_source = load_repositories(database), strip_credentials(source)
    return next((name for name, repo in repos.items() if repo.public_source == public_source), None)


def _validate_local_settings(source: str, settings: RepositorySettings) -> None:
    """Validate the branch and policy start of a local `source` now, instead of failing the first sync."""
    if is_url(source):
        return
    git = open_local_repository(Path(source))
    tip = find_commit(git, HEADS + settings.branch if settings.branch else "HEAD")
    if settings.branch and tip is None:
        raise InvalidInputError(f"{source} has no branch named {settings.branch}.")
    for text in settings.dco_since if tip else ():
        resolve_since(git, text, tip)


def configure_repository(
    database: Database,
    repo_id: int,
    changes: SettingsUpdate,
    *,
    source: str | None = None,
    name: str | None = None,
    resolve_again: bool = False,
) -> None:
    """Validate and store `changes` atomically. The next sync applies them."""
    with acquire_sync_lock(database, repo_id):
        repo = load_repository(database, repo_id)
        settings = changes.apply_changes(repo.settings, resolve_again=resolve_again)
        source, name = validate_source(source) if source else repo.source, validate_repository_name(name or repo.name)
        if name != repo.name and find_registered_repository(database, name):
            raise ConflictError(f"There is already a repository named {name}.")
        if repo.commit_count:
            settings = _validate_against_index(database, replace(repo, settings=settings), repo.settings)
        with database.open_transaction() as connection:
            update_repository(connection, repo_id, settings=settings, source=source, name=name)
            request_sync(connection, repo_id)


def _validate_against_index(database: Database, repo: Repository, old: RepositorySettings) -> RepositorySettings:
    branch = repo.settings.branch
    with database.open_reader() as connection:
        if branch and branch != old.branch and HEADS + branch not in load_ref_set(connection, repo).by_name:
            raise InvalidInputError(f"{repo.name} has no branch named {branch}. If it is new, sync first.")
        state = load_stored_source(connection, repo)
    if not repo.is_mirror and Path(repo.source).exists():
        state = replace(state, git=open_local_repository(Path(repo.source)))
    return resolve_policy_start(repo.settings, state)


def remove_repository(database: Database, name: str, *, purge: bool) -> None:
    """Remove `name`. Without `purge`, its original data and pinned commits are retained for a later `add`."""
    registered = find_registered_repository(database, normalize_repository_name(name))
    if registered is None or (registered[1] and not purge):
        raise NotFoundError(f"There is no repository named {name}.")
    repo, _ = registered
    with acquire_sync_lock(database, repo.id):
        if not purge:
            store_pinned_objects(database, repo)
        repo, _ = find_registered_repository(database, repo.name) or registered
        first_number = repo.last_number + 1
        empty_index = {"first_number": first_number, "commit_count": 0, "restricted_count": 0, "index_digest": None}
        with database.open_transaction() as connection:
            update_repository(connection, repo.id, removed=True, **empty_index)
            record_sync_status(connection, repo.id, "waiting", sync_error=None, synced_at=None)
            delete_cursors(connection, repo.id)
        delete_unpublished_commits(database, replace(repo, first_number=first_number))
        with database.open_transaction() as connection:
            delete_index_names(connection, repo.id)
            if purge:
                change_ids = select(review_tables.changes.c.id).filter_by(repo_id=repo.id)
                review_tables.change_words.remove_texts(connection, change_ids)
                delete_repository(connection, repo.id)
        if purge:
            shutil.rmtree(repo.git.git_dir, ignore_errors=True)


def find_secret(connection: Connection, repo_id: int) -> str | None:
    return connection.scalars(select(webhook_secrets.c.secret).filter_by(repo_id=repo_id)).first()


def ensure_secret(connection: Connection, repo_id: int, *, renew: bool = False) -> str:
    """Return the repository's webhook secret, creating it on first use or if `renew` is set."""
    insert = build_upsert(connection, webhook_secrets).values(repo_id=repo_id, secret=secrets.token_hex(32))
    secret = insert.excluded.secret if renew else webhook_secrets.c.secret
    statement = insert.on_conflict_do_update(index_elements=["repo_id"], set_={"secret": secret})
    return str(connection.scalar(statement.returning(webhook_secrets.c.secret)))


def is_valid_signature(body: Iterable[bytes], secret: str, signature: str) -> bool:
    """Return whether `signature`, in the format of GitHub's X-Hub-Signature-256, is valid for `body`."""
    digest = hmac.new(secret.encode(), digestmod="sha256")
    for chunk in body:
        digest.update(chunk)
    return hmac.compare_digest(f"sha256={digest.hexdigest()}".encode(), signature.encode())
