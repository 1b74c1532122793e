"""The backup format: a zip file with a manifest, the database converted to SQLite, and one git pack per store."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel, StringConstraints, ValidationError
from sqlalchemy import Connection, func, select

from revtrail.accounts.tables import users
from revtrail.errors import InvalidInputError
from revtrail.history.repositories import count_repositories
from revtrail.results.tables import runs
from revtrail.shas import SHA_PATTERN

MANIFEST_FILE = "revtrail-backup.json"

_Sha = Annotated[str, StringConstraints(pattern=f"^{SHA_PATTERN}$")]


class Store(BaseModel):
    name: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]
    pins: list[_Sha]
    shallow: list[_Sha]

    @property
    def pack_path(self) -> str:
        return f"pins/{self.name}.pack"


class BackupCounts(BaseModel):
    repositories: int
    users: int
    runs: int

    @classmethod
    def from_database(cls, connection: Connection) -> BackupCounts:
        counts = {
            table.name: connection.scalar(select(func.count()).select_from(table)) or 0 for table in (users, runs)
        }
        return cls(repositories=count_repositories(connection), **counts)

    @property
    def is_empty(self) -> bool:
        return not (self.repositories or self.users)

    def __str__(self) -> str:
        return f"repositories: {self.repositories:,}, users: {self.users:,}, test runs: {self.runs:,}"


class Manifest(BaseModel):
    format: Literal[1] = 1
    # In UTC, as ISO 8601.
    taken_at: str
    # None in a backup from before this field existed.
    site_id: str | None = None
    contents: BackupCounts
    stores: list[Store]

    def __str__(self) -> str:
        return f"{self.contents}, pinned commits: {sum(len(store.pins) for store in self.stores):,}"


@contextmanager
def open_backup(file: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Yield the archive and its manifest. Corruption is detected on read, so errors from the block are translated."""
    try:
        with ZipFile(file) as archive:
            if MANIFEST_FILE not in archive.namelist():
                raise InvalidInputError(f"{file} is a zip file, but not a backup of Revtrail.")
            try:
                manifest = Manifest.model_validate_json(archive.read(MANIFEST_FILE))
            except ValidationError:
                raise InvalidInputError(f"{file} is corrupt, or is the backup of a newer Revtrail.") from None
            yield archive, manifest
    except (BadZipFile, EOFError, zlib.error) as error:
        raise InvalidInputError(f"{file} is corrupt, or is not a backup of Revtrail: {error}.") from error
