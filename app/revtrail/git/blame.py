"""Runs `git blame`."""

import codecs
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from revtrail.git.command import DisconnectCheck, Git, format_id_lines, read_chunks, split_records

BLAME_TIMEOUT_SECONDS = 30.0


class FileVersion(NamedTuple):
    """A file's path at one commit."""

    commit: str
    path: bytes


class BlamedLines(NamedTuple):
    start: int
    length: int
    origin: FileVersion
    start_in_origin: int
    # The file's version before that commit; None if the commit created it.
    previous: FileVersion | None


def run_blame(
    git: Git, commit: str, path: str, ignored: Iterable[str], is_disconnected: DisconnectCheck
) -> list[BlamedLines]:
    """Return the blamed line ranges in file order. Git skips ids in `ignored` that are not commits."""
    return _run_blame(git, commit, path, ["--ignore-revs-file=/dev/stdin"], format_id_lines(ignored), is_disconnected)


def run_grafted_blame(
    git: Git,
    commit: str,
    path: str,
    ignored: Iterable[str],
    parents: Mapping[str, str],
    is_disconnected: DisconnectCheck,
) -> list[BlamedLines]:
    """Like `run_blame`, with `parents` replacing the parents of some commits. All of `ignored` must be commits."""
    options = ["-S", "/dev/stdin", *(f"--ignore-rev={sha}" for sha in ignored)]
    stdin = "".join(f"{sha} {parent}\n" for sha, parent in parents.items()).encode()
    return _run_blame(git, commit, path, options, stdin, is_disconnected)


def _run_blame(
    git: Git, commit: str, path: str, options: list[str], stdin: bytes, is_disconnected: DisconnectCheck
) -> list[BlamedLines]:
    arguments = ["blame", "--incremental", "--no-textconv", *options, commit, "--", path]
    chunks = read_chunks(git, *arguments, timeout=BLAME_TIMEOUT_SECONDS, is_disconnected=is_disconnected, stdin=stdin)
    records = split_records(chunks, b"\n")
    line_ranges = []
    for header in records:
        sha, start_in_origin, start, length = header.decode().split()
        previous = None
        for line in records:
            key, _, value = line.partition(b" ")
            if key == b"previous":
                previous = FileVersion(value[:40].decode(), _unquote_path(value[41:]))
            elif key == b"filename":
                origin = FileVersion(sha, _unquote_path(value))
                line_ranges.append(BlamedLines(int(start), int(length), origin, int(start_in_origin), previous))
                break
    return sorted(line_ranges)


def _unquote_path(path: bytes) -> bytes:
    """Decode a path that git quoted as a C string because it contains special characters."""
    return codecs.decode(path[1:-1], "unicode_escape").encode("latin-1") if path.startswith(b'"') else path
