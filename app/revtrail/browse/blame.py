"""Finds the commit that last changed each line of a file."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from revtrail.browse.log.grafts import FileGrafts
from revtrail.browse.trees import decode_path, find_entry
from revtrail.cache import SharedCache
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.errors import NotFoundError
from revtrail.git.blame import BlamedLines, FileVersion, run_blame, run_grafted_blame
from revtrail.git.command import DisconnectCheck, Git, GitError, is_never_disconnected
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object
from revtrail.history.repositories import Repository

IGNORE_FILE = ".git-blame-ignore-revs"
_MAX_IGNORE_FILE_BYTES = 1024 * 1024
_IGNORED_SHA = re.compile(rb"^[ \t]*([0-9a-f]{40})[ \t\r]*(?:#|$)", re.MULTILINE | re.IGNORECASE)
CACHE_DIRECTORY = "blames-1"


class BlameUnavailableError(NotFoundError):
    pass


class BlameOrigin(NamedTuple):
    """A commit that wrote lines of the file, and the file's path in that commit."""

    commit: str
    path: str
    # The commit and path of the file's previous version; None if this commit created it.
    previous: Sequence[str] | None


class BlameRange(NamedTuple):
    """Consecutive lines from one commit. `origin` is an index into `Blame.origins`."""

    start: int
    length: int
    origin: int
    start_in_origin: int


class Blame(NamedTuple):
    origins: list[BlameOrigin]
    ranges: list[BlameRange]


def read_ignored_commits(git: Git, root_tree_id: str) -> tuple[str, ...]:
    """Return the shas in the revision's ignore file. Unlike git, skip a line that is not a sha."""
    entry = find_entry(git, root_tree_id, IGNORE_FILE)
    if not entry or not entry.is_file:
        return ()
    try:
        text = read_object(git, entry.id, _MAX_IGNORE_FILE_BYTES).data.removeprefix(b"\xef\xbb\xbf")
    except MissingObjectError, ObjectTooLargeError:
        return ()
    return tuple(dict.fromkeys(sha.decode().lower() for sha in _IGNORED_SHA.findall(text)))


def compute_blame(
    repo: Repository,
    commit: str,
    path: str,
    ignored: tuple[str, ...] = (),
    is_disconnected: DisconnectCheck = is_never_disconnected,
    grafts: FileGrafts | None = None,
) -> Blame:
    """Return the blame of `path`, which must be a file in `commit`. `grafts` make it faster, with the same result."""
    # Deepening a shallow clone changes its blames. It also reindexes the repository, which changes this key.
    cache = SharedCache(repo.git.git_dir / CACHE_DIRECTORY, (repo.index_digest, commit, path, ignored))
    if cached_json := cache.read_value():
        origins, runs = json.loads(cached_json)
        return Blame(list(map(BlameOrigin._make, origins)), list(map(BlameRange._make, runs)))
    try:
        with acquire_slow_request_slot():
            line_ranges = grafts and _try_grafted_blame(repo.git, commit, path, ignored, grafts, is_disconnected)
            blame = _build_blame(line_ranges or run_blame(repo.git, commit, path, ignored, is_disconnected))
    except GitError as error:
        raise BlameUnavailableError(
            f"Blame needs the file's earlier versions, and git could not read them: {error.stderr}"
        ) from error
    cache.write_value(json.dumps(blame).encode())
    return blame


def _try_grafted_blame(
    git: Git, commit: str, path: str, ignored: tuple[str, ...], grafts: FileGrafts, is_disconnected: DisconnectCheck
) -> list[BlamedLines] | None:
    """Return None if git follows another rename than the index, whose similarity threshold is higher."""
    ignored_commits = [sha for sha in ignored if sha in grafts.paths]
    line_ranges = run_grafted_blame(git, commit, path, ignored_commits, grafts.parents, is_disconnected)
    origins = {lines.origin for lines in line_ranges}
    return line_ranges if all(grafts.paths.get(sha) == decode_path(name) for sha, name in origins) else None


def _build_blame(line_ranges: list[BlamedLines]) -> Blame:
    origin_indexes: dict[FileVersion, int] = {}
    origins: list[BlameOrigin] = []
    runs: list[BlameRange] = []
    for start, length, version, start_in_origin, previous in line_ranges:
        if version not in origin_indexes:
            origin_indexes[version] = len(origins)
            previous_version = (previous.commit, decode_path(previous.path)) if previous else None
            origins.append(BlameOrigin(version.commit, decode_path(version.path), previous_version))
        if runs and runs[-1].origin == origin_indexes[version]:
            runs[-1] = runs[-1]._replace(length=runs[-1].length + length)
        else:
            runs.append(BlameRange(start, length, origin_indexes[version], start_in_origin))
    return Blame(origins, runs)
