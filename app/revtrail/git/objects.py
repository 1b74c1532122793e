"""Reads objects by id from a pooled `git cat-file`, and lists trees recursively."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import batched, islice
from typing import NamedTuple

from revtrail.errors import NotFoundError, TooLargeError, UnavailableError
from revtrail.git.command import CHUNK_BYTES, Git, GitError, Process, read_chunks, split_records
from revtrail.git.pool import acquire_process
from revtrail.shas import CANONICAL_SHA, SHA_PATTERN

MAX_OBJECT_BYTES = 64 * 1024 * 1024
_CAT_FILE = ("cat-file", "--batch-command")
# Small enough that both the requests and the responses fit in a pipe buffer, which prevents deadlock.
_REQUEST_BATCH_SIZE = 64
# Has no whitespace, no revision syntax and no `.` or `..` component.
_PLAIN_DIRECTORY = re.compile(rb"(?:\.?[\w+-][\w.+-]*/)+")

# A few small nested trees can expand to billions of paths.
MAX_TREE_ENTRIES = 1_000_000
_LISTING_TIMEOUT_SECONDS = 60.0
# What ls-tree prints for a missing root tree, and for a missing subtree.
_MISSING_TREE = re.compile(rf"not a tree object|Could not read {SHA_PATTERN}")


class MissingObjectError(NotFoundError):
    def __init__(self, oid: str) -> None:
        super().__init__(f"The content of {oid} is not available: this clone lacks it.")


class ObjectTooLargeError(TooLargeError):
    def __init__(self, oid: str, size: int, limit: int) -> None:
        super().__init__(f"Object {oid} has {size:,} bytes, and the limit is {limit:,}.")
        self.size = size


class ObjectInfo(NamedTuple):
    type: str
    size: int


class GitObject(NamedTuple):
    type: str
    size: int
    data: bytes


def read_object_info(git: Git, oid: str) -> ObjectInfo:
    [(_, info)] = read_object_infos(git, [oid])
    if info is None:
        raise MissingObjectError(oid)
    return info


def read_object_infos(git: Git, oids: Iterable[str]) -> Generator[tuple[str, ObjectInfo | None]]:
    """Yield each of `oids` with its type and size, or with None if the object is missing."""
    for batch in batched(oids, _REQUEST_BATCH_SIZE, strict=False):
        with acquire_process(git, *_CAT_FILE) as process:
            _send_commands(process, "info", batch)
            infos = [(oid, _read_header(process)) for oid in batch]
        yield from infos


def read_object(git: Git, oid: str, max_bytes: int = MAX_OBJECT_BYTES) -> GitObject:
    """Return the object. Raise `MissingObjectError`, or `ObjectTooLargeError` if it exceeds `max_bytes`."""
    _validate_id(oid)
    if git_object := _request_object(git, oid.encode(), oid, max_bytes):
        return git_object
    raise MissingObjectError(oid)


def read_subtree(git: Git, tree_id: str, directory: bytes) -> bytes | None:
    """Return the tree object at the path `directory` in `tree_id`, with one request however deep it is.

    None does not mean that there is no such directory: an object may be missing, or the path need quoting.
    """
    _validate_id(tree_id)
    if not _PLAIN_DIRECTORY.fullmatch(directory + b"/"):
        return None
    tree = _request_object(git, b"%b:%b/" % (tree_id.encode(), directory), tree_id, MAX_OBJECT_BYTES)
    return tree.data if tree and tree.type == "tree" else None


def _request_object(git: Git, name: bytes, oid: str, max_bytes: int) -> GitObject | None:
    """Return the object that git resolves `name` to. `oid` is for error messages."""
    with acquire_process(git, *_CAT_FILE) as process:
        process.stdin.write(b"contents %b\n" % name)
        process.stdin.flush()
        if not (info := _read_header(process)):
            return None
        if info.size > max_bytes:
            # Raising terminates the process without reading the content.
            raise ObjectTooLargeError(oid, info.size, max_bytes)
        data = process.stdout.read(info.size)
        _read_terminator(process, oid)
        return GitObject(info.type, info.size, data)


def read_tree_id(git: Git, commit: str) -> str:
    """Return the tree id of `commit`, which need not be indexed."""
    return read_object(git, commit).data.split(maxsplit=2)[1].decode()


class BlobStreamer:
    """Streams objects of any size from a dedicated process, because a slow client can occupy it for a long time."""

    def __init__(self, process: Process) -> None:
        self._process = process

    def open_blob(self, oid: str) -> tuple[int, Iterator[bytes]]:
        """Return the size and content of `oid`. Consume the content before opening the next object."""
        _send_commands(self._process, "contents", [oid])
        if not (info := _read_header(self._process)):
            raise MissingObjectError(oid)
        return info.size, self._read_chunks(oid, info.size)

    def _read_chunks(self, oid: str, size: int) -> Iterator[bytes]:
        for start in range(0, size, CHUNK_BYTES):
            yield self._process.stdout.read(min(CHUNK_BYTES, size - start))
        _read_terminator(self._process, oid)


@contextmanager
def stream_blobs(git: Git, timeout: float) -> Iterator[BlobStreamer]:
    with git.start_process(*_CAT_FILE, timeout=timeout) as process:
        yield BlobStreamer(process)


def _read_terminator(process: Process, oid: str) -> None:
    if process.stdout.read(1) != b"\n":
        raise UnavailableError(f"git stopped while reading {oid}.")


def _validate_id(oid: str) -> None:
    if not CANONICAL_SHA.fullmatch(oid):
        raise ValueError(f"{oid!r} is not an object id")


def _send_commands(process: Process, command: str, oids: Sequence[str]) -> None:
    for oid in oids:
        _validate_id(oid)
    process.stdin.write("".join(f"{command} {oid}\n" for oid in oids).encode())
    process.stdin.flush()


def _read_header(process: Process) -> ObjectInfo | None:
    match process.stdout.readline().split():
        case [_, object_type, size]:
            return ObjectInfo(object_type.decode(), int(size))
        case [_, b"missing"]:
            return None
    raise UnavailableError("git stopped while reading an object. The repository may be corrupt.")


class LsTreeEntry(NamedTuple):
    mode: int
    id: str
    path: bytes
    # None unless sizes were requested and the entry is a blob that is present.
    size: int | None


def _read_tree_records(git: Git, tree_id: str, options: list[str], timeout: float) -> Generator[bytes]:
    try:
        with closing(read_chunks(git, "ls-tree", "-r", "-z", *options, tree_id, timeout=timeout)) as chunks:
            records = split_records(chunks, b"\0")
            yield from islice(records, MAX_TREE_ENTRIES)
            if next(records, None):
                raise TooLargeError(
                    f"This directory contains more than {MAX_TREE_ENTRIES:,} files. Choose a subdirectory."
                )
    except GitError as error:
        # `git gc` in a local source can prune trees that the index references until the next sync.
        if _MISSING_TREE.search(error.stderr):
            raise MissingObjectError(tree_id) from error
        raise


def read_ids_by_path(git: Git, tree_id: str) -> dict[bytes, str]:
    """Return object ids by path. Three times faster than `list_tree_entries`, which builds an object per entry."""
    records = _read_tree_records(git, tree_id, [], _LISTING_TIMEOUT_SECONDS)
    return {record[(tab := record.index(b"\t")) + 1 :]: record[tab - 40 : tab].decode() for record in records}


def list_file_paths(git: Git, tree_id: str) -> list[bytes]:
    """Return the path of every entry below `tree_id` that is not a directory."""
    return list(_read_tree_records(git, tree_id, ["--name-only"], _LISTING_TIMEOUT_SECONDS))


def list_tree_entries(
    git: Git,
    tree_id: str,
    *,
    include_sizes: bool = False,
    include_directories: bool = False,
    timeout: float = _LISTING_TIMEOUT_SECONDS,
) -> Generator[LsTreeEntry]:
    options = [*(["--long"] if include_sizes else []), *(["-t"] if include_directories else [])]
    with closing(_read_tree_records(git, tree_id, options, timeout)) as records:
        for record in records:
            metadata, _, path = record.partition(b"\t")
            fields = metadata.split()
            size = int(fields[3]) if include_sizes and fields[3].isdigit() else None
            yield LsTreeEntry(int(fields[0], 8), fields[2].decode(), path, size)
