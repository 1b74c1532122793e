"""The tracked repositories."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, func, select

from revtrail.db.database import Database
from revtrail.db.prepared import PreparedQuery
from revtrail.errors import ConflictError, InvalidInputError, NotFoundError
from revtrail.git.command import Git, is_url, strip_credentials
from revtrail.history.settings import RepositorySettings, normalize_repository_name
from revtrail.history.tables import repositories
from revtrail.messages.identities import Mailmap
from revtrail.messages.issues import build_issue_url, parse_project


@dataclass(frozen=True)
class Repository:
    """A repository as the last completed sync published it; by default, the view of anonymous readers."""

    id: int
    name: str
    # May contain credentials: display `public_source` instead.
    source: str = field(repr=False)
    # Revtrail's object store for this repository.
    git: Git
    settings: RepositorySettings
    generation: int
    first_number: int
    last_number: int
    # The public commits, without the copies that merged pull requests leave.
    commit_count: int
    # The full name of the tracked branch, if there is one.
    tracked: str | None
    # The commit that refs/notes/commits points at.
    notes: str | None
    mailmap_text: str | None
    index_digest: str | None
    policy_digest: str | None
    # The number of commits that only a pin reaches. `commit_count` does not include them.
    restricted_count: int
    has_released_pins: bool
    deleted_branch: str | None
    lost_dco_starts: list[str]
    is_maintainer_view: bool = False

    def __hash__(self) -> int:
        return hash((self.git.git_dir, self.generation))

    @cached_property
    def maintainer_view(self) -> Repository:
        """This repository with its restricted commits visible."""
        return replace(self, is_maintainer_view=True)

    @property
    def hides_restricted(self) -> bool:
        return bool(self.restricted_count) and not self.is_maintainer_view

    @property
    def is_mirror(self) -> bool:
        return is_url(self.source)

    @property
    def public_source(self) -> str:
        return strip_credentials(self.source)

    @property
    def upstream_url(self) -> str:
        """The source's URL or, for a local clone, that of its origin, without credentials. Empty if there is none."""
        return self.public_source if self.is_mirror else self.settings.origin_url

    @cached_property
    def issue_project(self) -> str | None:
        """The project whose issues a message names as `#12`: see `messages/issues.py`."""
        if self.settings.github:
            return self.settings.github.lower()
        return parse_project(self.upstream_url)

    def build_tracker_url(self, key: str) -> str | None:
        return build_issue_url(key, self.issue_project) if "#" in key else self.settings.build_ticket_url(key)

    @cached_property
    def mailmap(self) -> Mailmap:
        return Mailmap(self.mailmap_text or "")


class SyncStatus(NamedTuple):
    # waiting, fetching, indexing, judging, ready or failed
    state: str
    done: int
    total: int
    error: str | None
    synced_at: int | None

    @property
    def is_busy(self) -> bool:
        return self.state not in ("ready", "failed")


_STATUS_COLUMNS = repositories.c["sync_state", "sync_done", "sync_total", "sync_error", "synced_at"]
_GENERATIONS = PreparedQuery(select(repositories.c.store, repositories.c.generation).where(~repositories.c.removed))


class RepositoryCache:
    """Caches the repositories until a generation changes, so that a lookup costs one small query."""

    def __init__(self, database: Database) -> None:
        self._data_directory = database.data_directory
        self._loaded: tuple[Sequence[Any], dict[str, Repository]] = ([], {})

    def get_repositories(self, connection: Connection, *, is_maintainer: bool = False) -> dict[str, Repository]:
        """Return all repositories, sorted by name. With `is_maintainer`, their restricted commits are visible."""
        generations = _GENERATIONS.fetch_rows(connection, {})
        loaded = self._loaded
        if loaded[0] != generations:
            rows = connection.execute(select(repositories).where(~repositories.c.removed))
            repos = [_build_repository(row, self._data_directory) for row in rows]
            repos.sort(key=lambda repo: repo.name.casefold())
            self._loaded = loaded = (generations, {repo.name: repo for repo in repos})
        return {name: repo.maintainer_view for name, repo in loaded[1].items()} if is_maintainer else loaded[1]


def choose_repository(repos: dict[str, Repository], name: str | None) -> Repository:
    """Return the repository `name` or, if `name` is None, the only repository."""
    if name:
        if repo := repos.get(normalize_repository_name(name)):
            return repo
        raise NotFoundError(f"There is no repository named {name}. {_describe_repositories(repos)}")
    if len(repos) == 1:
        return next(iter(repos.values()))
    if not repos:
        raise NotFoundError(_describe_repositories(repos))
    raise InvalidInputError(f"Name a repository, as with --repo or repo=. {_describe_repositories(repos)}")


def _describe_repositories(repos: dict[str, Repository]) -> str:
    if not repos:
        return "No repository is tracked yet: add one with `revtrail add SOURCE`, or check --data."
    return f"Tracked: {', '.join(list(repos)[:10])}{', …' if len(repos) > 10 else ''}."


def load_repositories(database: Database) -> dict[str, Repository]:
    """Return all repositories for a command, whose operator may see restricted commits."""
    with database.open_reader() as connection:
        return RepositoryCache(database).get_repositories(connection, is_maintainer=True)


def resolve_repository(database: Database, name: str | None) -> Repository:
    return choose_repository(load_repositories(database), name)


def load_repository(database: Database, repo_id: int) -> Repository:
    """Return the maintainer view of the repository, for syncs and other background work."""
    with database.open_reader() as connection:
        row = connection.execute(select(repositories).filter_by(id=repo_id, removed=False)).first()
    if row is None:
        raise NotFoundError("The repository was removed.")
    return _build_repository(row, database.data_directory).maintainer_view


def find_registered_repository(database: Database, name: str) -> tuple[Repository, bool] | None:
    """Return the repository `name`, and whether it was removed with its original data retained."""
    with database.open_reader() as connection:
        row = connection.execute(select(repositories).filter_by(name=name)).first()
    return (_build_repository(row, database.data_directory), row.removed) if row else None


def list_registered_repositories(connection: Connection, data_directory: Path) -> list[Repository]:
    """Return all repositories, including those that were removed with their original data retained."""
    return [_build_repository(row, data_directory) for row in connection.execute(select(repositories))]


def get_object_store(data_directory: Path, store: str) -> Git:
    return Git(data_directory / "repositories" / f"{store}.git")


def _build_repository(row: Any, data_directory: Path) -> Repository:
    return Repository(
        id=row.id,
        name=row.name,
        source=row.source,
        git=get_object_store(data_directory, row.store),
        settings=RepositorySettings(**row.settings),
        generation=row.generation,
        first_number=row.first_number,
        last_number=row.last_number,
        commit_count=row.commit_count,
        tracked=row.tracked,
        notes=row.notes,
        mailmap_text=row.mailmap,
        index_digest=row.index_digest,
        policy_digest=row.policy_digest,
        restricted_count=row.restricted_count,
        has_released_pins=row.has_released_pins,
        deleted_branch=row.deleted_branch,
        lost_dco_starts=row.lost_dco_starts,
    )


def create_repository(connection: Connection, name: str, source: str, settings: RepositorySettings) -> int:
    if connection.scalar(select(repositories.c.id).filter_by(name=name)):
        raise ConflictError(f"There is already a repository named {name}.")
    row = {"name": name, "source": source, "store": secrets.token_hex(8), "settings": asdict(settings)}
    repo_id: int = connection.execute(repositories.insert().returning(repositories.c.id), row).scalar_one()
    return repo_id


def update_repository(connection: Connection, repo_id: int, **columns: Any) -> None:
    """Update `columns`, and increment the generation, which invalidates the caches of all processes."""
    if "settings" in columns:
        columns["settings"] = asdict(columns["settings"])
    changes = {**columns, "generation": repositories.c.generation + 1}
    connection.execute(repositories.update().filter_by(id=repo_id).values(changes))


def adjust_commit_count(connection: Connection, repo_id: int, difference: int) -> None:
    update_repository(connection, repo_id, commit_count=repositories.c.commit_count + difference)


def load_sync_statuses(connection: Connection) -> dict[int, SyncStatus]:
    rows = connection.execute(select(repositories.c.id, *_STATUS_COLUMNS))
    return {repo_id: SyncStatus(*status) for repo_id, *status in rows}


def record_sync_status(connection: Connection, repo_id: int, state: str, **columns: Any) -> None:
    connection.execute(repositories.update().filter_by(id=repo_id).values(sync_state=state, **columns))


def select_repository_ids() -> Select[int]:
    """Select the ids of the repositories that are not removed."""
    return select(repositories.c.id).where(~repositories.c.removed)


def count_repositories(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(repositories)) or 0


def delete_repository(connection: Connection, repo_id: int) -> None:
    connection.execute(repositories.delete().filter_by(id=repo_id))


def advance_generations(connection: Connection, *, beyond: Connection) -> None:
    """Make every generation greater than all those in the database of `beyond`."""
    max_generation = beyond.scalar(select(func.max(repositories.c.generation))) or 0
    connection.execute(repositories.update().values(generation=repositories.c.generation + max_generation + 1))
