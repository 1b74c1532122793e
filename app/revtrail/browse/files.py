"""Reads a file's content, as text for a page or as raw bytes."""

from collections.abc import Generator
from dataclasses import dataclass
from enum import Enum

from revtrail.browse.highlight import split_source_lines
from revtrail.concurrency import DOWNLOAD_TIMEOUT_SECONDS, acquire_download_slot
from revtrail.git.command import Git
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object, stream_blobs

MAX_TEXT_BYTES = 10 * 1024 * 1024
MAX_TEXT_LINES = 50_000
# A download up to this size is read into memory from a pooled process.
MAX_BUFFERED_DOWNLOAD_BYTES = 1024 * 1024
_BINARY_CHECK_BYTES = 8000  # As in git.


class ContentKind(Enum):
    TEXT = "text"
    BINARY = "binary"
    TOO_LARGE = "too large"
    MISSING = "missing"


@dataclass(frozen=True)
class FileText:
    content: ContentKind
    size: int | None
    lines: list[str]


def is_binary(data: bytes) -> bool:
    return data.find(b"\0", 0, _BINARY_CHECK_BYTES) >= 0


def read_text(git: Git, blob_id: str) -> FileText:
    try:
        blob = read_object(git, blob_id, MAX_TEXT_BYTES - 1)
    except MissingObjectError:
        return FileText(ContentKind.MISSING, None, [])
    except ObjectTooLargeError as error:
        return FileText(ContentKind.TOO_LARGE, error.size, [])
    if is_binary(blob.data):
        return FileText(ContentKind.BINARY, blob.size, [])
    if blob.data.count(b"\n", 0, -1) + 1 >= MAX_TEXT_LINES:
        return FileText(ContentKind.TOO_LARGE, blob.size, [])
    return FileText(ContentKind.TEXT, blob.size, split_source_lines(blob.data))


def stream_file(git: Git, blob_id: str, size: int) -> Generator[bytes]:
    if size <= MAX_BUFFERED_DOWNLOAD_BYTES:
        yield read_object(git, blob_id).data
        return
    with acquire_download_slot(), stream_blobs(git, DOWNLOAD_TIMEOUT_SECONDS) as blobs:
        yield from blobs.open_blob(blob_id)[1]
