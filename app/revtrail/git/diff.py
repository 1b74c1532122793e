"""Compares trees and pairs of blobs through a pooled `git diff-tree`, without starting a process.

Git's only long-lived diff process takes two trees, so the blobs are written into two temporary trees in a scratch
object directory. Git then compares only the requested files, and a very large or missing file can be omitted.
"""

import hashlib
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import replace

from revtrail.errors import UnavailableError
from revtrail.git.command import CHUNK_BYTES, Git, Process
from revtrail.git.pool import LEASE_TIMEOUT_SECONDS, acquire_process
from revtrail.git.scratch import get_diff_objects_directory
from revtrail.shas import SHA_PATTERN

# Git resolves this tree even if it is not stored.
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
NO_OBJECT = "0" * 40
RAW_OPTIONS = ("--raw", "-z", "--ignore-submodules=none")

_OBJECT_ID_PAIR = re.compile(f"{SHA_PATTERN} {SHA_PATTERN}")
# Git echoes an input line that is not an id, which marks the end of a response. No path or patch ends in this value.
_END_MARKER = f"end-{os.urandom(16).hex()}\n".encode()
# Only a rename or a copy has a score, and a second path.
_RAW_RECORD = re.compile(r":([^\0]{96})(\w\d*)\0(?:(?<=\d\0)([^\0]+)\0)?([^\0]+)\0")


CONTEXT_LINES = 3
PATCH_OPTIONS = ("--patch", "--full-index", f"-U{CONTEXT_LINES}")

# None means that the file does not exist on that side.
BlobPair = tuple[str | None, str | None]

_PATCH_START = re.compile(rb"\ndiff --git a/(\d+)")
_NUMSTAT_RECORD = re.compile(rb"(\d+|-)\t(\d+|-)\t(\d+)")


# A record of `--raw`: both modes and ids; the status letter with any score; the source of a rename or a copy; the path.
# It is a plain tuple of strings, because a diff can have 100,000 records, of which a page needs 300 parsed.
type RawChange = tuple[str, str, str, str]


def compare_trees(git: Git, old_tree: str, new_tree: str, *options: str) -> bytes:
    """Return the output of `git diff-tree`. Each distinct set of `options` keeps a pooled process."""
    return b"".join(stream_tree_diff(git, old_tree, new_tree, *options))


def stream_tree_diff(
    git: Git, old_tree: str, new_tree: str, *options: str, timeout: float = LEASE_TIMEOUT_SECONDS
) -> Generator[bytes]:
    """Yield the output of `git diff-tree` in chunks. The first is empty, and signals that the request was sent."""
    if not _OBJECT_ID_PAIR.fullmatch(pair := f"{old_tree} {new_tree}"):
        raise ValueError(f"{pair!r} is not two object ids")
    request = f"{pair}\n".encode()
    with acquire_process(git, "diff-tree", "--stdin", "-r", *options, timeout=timeout) as process:
        process.stdin.write(request + _END_MARKER)
        process.stdin.flush()
        yield b""
        buffer = b""
        while len(buffer) < len(request) and not buffer.endswith(_END_MARKER):
            buffer += _read_chunk(process)
        # Git echoes the request only if both trees exist.
        has_both_trees, buffer = buffer.startswith(request), buffer.removeprefix(request)
        while not buffer.endswith(_END_MARKER):
            yield buffer[: -len(_END_MARKER)]
            buffer = buffer[-len(_END_MARKER) :] + _read_chunk(process)
    if not has_both_trees:
        raise UnavailableError(f"The trees {old_tree} and {new_tree} are not both in the repository.")
    yield buffer[: -len(_END_MARKER)]


def _read_chunk(process: Process) -> bytes:
    if chunk := os.read(process.stdout.fileno(), CHUNK_BYTES):
        return chunk
    raise UnavailableError("git stopped while comparing files. The repository may be corrupt.")


def list_raw_changes(git: Git, old_tree: str, new_tree: str, *options: str) -> list[RawChange]:
    return parse_raw_changes(compare_trees(git, old_tree, new_tree, *RAW_OPTIONS, *options))


def parse_raw_changes(output: bytes) -> list[RawChange]:
    return _RAW_RECORD.findall(output.decode(errors="surrogateescape"))


def list_blobs_by_tree(git: Git, trees: Iterable[str]) -> Mapping[str, Sequence[str]]:
    """Return the blob ids in each of `trees`, recursively. Git echoes each pair of trees before their diff."""
    pairs = "".join(f"{EMPTY_TREE} {tree}\n" for tree in trees)
    blobs = defaultdict(list)
    tree = ""
    for line in git.run_command("diff-tree", "--stdin", "-r", "--no-renames", stdin=pairs.encode()).splitlines():
        fields = line.decode(errors="replace").split()
        if line.startswith(b":"):
            blobs[tree].append(fields[3])
        else:
            tree = fields[1]
    return blobs


def compute_blob_patches(git: Git, pairs: Sequence[BlobPair], *, ignore_whitespace: bool) -> list[bytes | None]:
    """Return each pair's hunks, from the first `@@` and without the last line break, or None if it is binary."""
    output = _compare_blobs(git, pairs, ignore_whitespace, *PATCH_OPTIONS)
    patches: list[bytes | None] = [b""] * len(pairs)
    parts = _PATCH_START.split(b"\n" + output[:-1])
    for index, patch in zip(parts[1::2], parts[2::2], strict=True):
        if (start := patch.find(b"\n@@ ")) >= 0:
            patches[int(index)] = patch[start + 1 :]
        elif b"\nBinary files " in patch:
            patches[int(index)] = None
    return patches


def count_changed_lines(
    git: Git, pairs: Sequence[BlobPair], *, ignore_whitespace: bool
) -> list[tuple[int, int] | None]:
    """Return each pair's added and removed line counts, or None if it is binary."""
    counts: list[tuple[int, int] | None] = [(0, 0)] * len(pairs)
    for added, removed, index in _NUMSTAT_RECORD.findall(_compare_blobs(git, pairs, ignore_whitespace, "--numstat")):
        counts[int(index)] = None if added == b"-" else (int(added), int(removed))
    return counts


def _compare_blobs(git: Git, pairs: Sequence[BlobPair], ignore_whitespace: bool, *options: str) -> bytes:
    if not pairs:
        return b""
    if ignore_whitespace:
        options += ("--ignore-all-space",)
    temp_directory = str(get_diff_objects_directory(git))
    # A random suffix keeps concurrent requests for the same diff from deleting each other's trees.
    suffix = os.urandom(8).hex().encode()
    written_paths: set[str] = set()
    try:
        old_tree = _write_tree(temp_directory, [old for old, _ in pairs], suffix, written_paths)
        new_tree = _write_tree(temp_directory, [new for _, new in pairs], suffix, written_paths)
        quoted_path = temp_directory.replace("\\", "\\\\").replace('"', '\\"')
        git_with_alternates = replace(git, env={**git.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{quoted_path}"'})
        return compare_trees(git_with_alternates, old_tree, new_tree, "--no-renames", *options)
    finally:
        for file in written_paths:
            os.unlink(file)  # noqa: PTH108


def _write_tree(temp_directory: str, blobs: list[str | None], suffix: bytes, written_paths: set[str]) -> str:
    entries = b"".join(
        b"100644 %06d-%b\0%b" % (index, suffix, bytes.fromhex(blob)) for index, blob in enumerate(blobs) if blob
    )
    if not entries:
        return EMPTY_TREE
    tree = b"tree %d\0%b" % (len(entries), entries)
    tree_id = hashlib.sha1(tree, usedforsecurity=False).hexdigest()
    # Direct system calls: pathlib and buffered files would make the comparison 10% slower.
    file = f"{temp_directory}/{tree_id[:2]}/{tree_id[2:]}"
    os.makedirs(f"{temp_directory}/{tree_id[:2]}", exist_ok=True)  # noqa: PTH103
    descriptor = os.open(file, os.O_WRONLY | os.O_CREAT, 0o600)
    written_paths.add(file)
    try:
        os.write(descriptor, zlib.compress(tree, 0))
    finally:
        os.close(descriptor)
    return tree_id
