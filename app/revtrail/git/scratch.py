"""Scratch files. They are kept in the object store's directory, so that a sync can delete those of a killed process."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from revtrail.git.command import Git

# Longer than any git command that uses a scratch file may run.
_MAX_AGE_SECONDS = 6 * 3600


def get_diff_objects_directory(store: Git) -> Path:
    """Return the object directory for temporary trees. All processes share it, as each tree has a random name."""
    return store.git_dir / "scratch/objects"


def create_merge_directory(store: Git) -> Path:
    """Create and return the parent directory of the temporary repositories in which merges are replayed."""
    directory = store.git_dir / "scratch/merges"
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def delete_stale_scratch_files(store: Git) -> None:
    min_time = time.time() - _MAX_AGE_SECONDS
    for path in (*get_diff_objects_directory(store).glob("*/*"), *store.git_dir.glob("scratch/merges/*")):
        with suppress(FileNotFoundError):  # Its owner has deleted it.
            if path.stat().st_mtime < min_time:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
