"""The temporary directory in which a server's workers keep their Prometheus counters."""

import fcntl
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_PREFIX = "revtrail-metrics-"
# The counters are memory-mapped files. On a full disk, a write to one would kill its worker with SIGBUS.
_MEMORY_DIRECTORY = Path("/dev/shm")
# A newer directory may belong to a server that has not locked it yet.
_MIN_STALE_SECONDS = 60


def create_metrics_directory() -> Path:
    """Create the directory, locked while this process lives, and delete those that killed servers have left."""
    parent = _MEMORY_DIRECTORY if os.access(_MEMORY_DIRECTORY, os.W_OK) else Path(tempfile.gettempdir())
    for directory in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is locked, or belongs to another user.
            if time.time() - directory.stat().st_mtime > _MIN_STALE_SECONDS:
                os.close(_lock_directory(directory))
                shutil.rmtree(directory)
    directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    _lock_directory(directory)
    return directory


def _lock_directory(directory: Path) -> int:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
