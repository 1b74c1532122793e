"""Reads the memory usage of a process."""

import mmap
from pathlib import Path


def read_anonymous_bytes(pid: int) -> int:
    """Return the resident memory without mapped files. It is 0 if process `pid` has exited, and except on Linux."""
    try:
        _, resident_pages, file_pages, *_ = Path(f"/proc/{pid}/statm").read_text().split()
    except OSError:
        return 0
    return (int(resident_pages) - int(file_pages)) * mmap.PAGESIZE
