"""Restricts the stored data to its owner: it holds credentials, password hashes and private commits.

The mode of an existing data directory is not changed, as it may be shared, such as a home directory.
"""

import logging
import stat
from contextlib import suppress
from pathlib import Path

_log = logging.getLogger(__name__)

_SUBDIRECTORIES = ("locks", "repositories")
_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
_GROUP_AND_OTHER_BITS = stat.S_IRWXG | stat.S_IRWXO


def create_data_directory(data_directory: Path) -> None:
    data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in _SUBDIRECTORIES:
        (data_directory / name).mkdir(mode=0o700, exist_ok=True)
        _restrict_to_owner(data_directory / name)


def create_sqlite_file(file: Path) -> None:
    """SQLite would create it with mode 644. It gives its -wal and -shm files the mode of this one."""
    # Never opens an existing file: closing any descriptor releases this process's SQLite locks on it.
    with suppress(FileExistsError):
        file.resolve().touch(mode=0o600, exist_ok=False)
    restrict_sqlite_files(file)


def restrict_sqlite_files(file: Path) -> None:
    resolved_file = file.resolve()
    for suffix in _SQLITE_SUFFIXES:
        _restrict_to_owner(Path(f"{resolved_file}{suffix}"))


def _restrict_to_owner(path: Path) -> None:
    try:
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & _GROUP_AND_OTHER_BITS:
            path.chmod(mode & ~_GROUP_AND_OTHER_BITS)
    except FileNotFoundError:
        pass
    except OSError as error:
        _log.warning("Cannot restrict %s to its owner (chmod go-rwx): %s.", path, error.strerror)
