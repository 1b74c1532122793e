"""Reproducible tarballs, whose bytes depend only on the commit.

`git archive` is unsuitable: it gives a subdirectory's files the current time, and lets `.gitattributes` omit and
rewrite files.
"""

import bz2
import lzma
import tarfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from revtrail.browse.trees import DIRECTORY, FILE, SUBMODULE, SYMLINK, decode_path, to_display_path
from revtrail.concurrency import DOWNLOAD_TIMEOUT_SECONDS, acquire_download_slot
from revtrail.errors import InvalidInputError, NotFoundError
from revtrail.git.command import CHUNK_BYTES, ClientDisconnectedError, DisconnectCheck, Git, is_never_disconnected
from revtrail.git.objects import BlobStreamer, LsTreeEntry, list_tree_entries, stream_blobs

_MAX_SYMLINK_BYTES = 4096
_UNSAFE_NAMES = frozenset([b"", b".", b"..", b".git"])


class _Compressor(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...
    def flush(self) -> bytes: ...


class _NullCompressor:
    def compress(self, data: bytes, /) -> bytes:
        return data

    def flush(self) -> bytes:
        return b""


@dataclass(frozen=True)
class ArchiveFormat:
    media_type: str
    create_compressor: Callable[[], _Compressor]


# zlib's gzip header contains neither a timestamp nor a file name.
_GZIP = ArchiveFormat("application/x-gzip", lambda: zlib.compressobj(6, wbits=31))
_BZIP2 = ArchiveFormat("application/x-bzip2", bz2.BZ2Compressor)
_XZ = ArchiveFormat("application/x-xz", lambda: lzma.LZMACompressor(preset=1))
ARCHIVE_FORMATS = {
    ".tar.gz": _GZIP,
    ".tgz": _GZIP,
    ".tar": ArchiveFormat("application/x-tar", _NullCompressor),
    ".tar.bz2": _BZIP2,
    ".tbz": _BZIP2,
    ".tbz2": _BZIP2,
    ".tar.xz": _XZ,
    ".txz": _XZ,
}


def stream_archive(
    git: Git,
    tree_id: str,
    commit_time: int,
    archive_format: ArchiveFormat,
    is_disconnected: DisconnectCheck = is_never_disconnected,
) -> Generator[bytes]:
    """Yield the archive in chunks. The first is empty, and signals that all entries passed validation."""
    with acquire_download_slot():
        with closing(list_tree_entries(git, tree_id, include_sizes=True, include_directories=True)) as entries:
            for entry in entries:
                _check_entry(entry)
        yield b""
        compressor = archive_format.create_compressor()
        buffer = bytearray()
        with closing(_stream_tar(git, tree_id, commit_time)) as chunks:
            for chunk in chunks:
                buffer += chunk
                if len(buffer) >= CHUNK_BYTES:
                    if is_disconnected():
                        raise ClientDisconnectedError
                    yield compressor.compress(bytes(buffer))
                    buffer.clear()
        yield compressor.compress(bytes(buffer)) + compressor.flush()


def _check_entry(entry: LsTreeEntry) -> None:
    name = to_display_path(decode_path(entry.path))
    if not _UNSAFE_NAMES.isdisjoint(entry.path.lower().split(b"/")):
        raise InvalidInputError(f"Cannot create the archive: the path “{name}” would be unsafe to unpack.")
    if entry.mode in (DIRECTORY, SUBMODULE):
        return
    if entry.size is None:
        raise NotFoundError(
            f"An archive would be incomplete: the content of “{name}” is not available in this copy of the "
            "repository. Directories without that file can still be downloaded."
        )
    if entry.mode == SYMLINK and entry.size > _MAX_SYMLINK_BYTES:
        raise InvalidInputError(
            f"Cannot create the archive: the target of symlink “{name}” exceeds {_MAX_SYMLINK_BYTES:,} bytes."
        )


def _stream_tar(git: Git, tree_id: str, commit_time: int) -> Generator[bytes]:
    entries = list_tree_entries(git, tree_id, include_directories=True, timeout=DOWNLOAD_TIMEOUT_SECONDS)
    with closing(entries), stream_blobs(git, DOWNLOAD_TIMEOUT_SECONDS) as blobs:
        for entry in entries:
            yield from _stream_member(entry, commit_time, blobs)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _stream_member(entry: LsTreeEntry, commit_time: int, blobs: BlobStreamer) -> Iterator[bytes]:
    info = tarfile.TarInfo(decode_path(entry.path))
    info.mtime = commit_time
    info.mode = 0o644 if entry.mode == FILE else 0o755
    content: Iterator[bytes] = iter(())
    if entry.mode in (DIRECTORY, SUBMODULE):
        info.type = tarfile.DIRTYPE
    elif entry.mode == SYMLINK:
        info.type, info.mode = tarfile.SYMTYPE, 0o777
        info.linkname = decode_path(b"".join(blobs.open_blob(entry.id)[1]))
    else:
        info.size, content = blobs.open_blob(entry.id)
    yield info.tobuf(tarfile.GNU_FORMAT, "utf-8")
    yield from content
    yield bytes(-info.size % tarfile.BLOCKSIZE)
