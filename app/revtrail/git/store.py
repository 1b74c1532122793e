"""Revtrail's bare repository for each source, and the export and import of its commits as packs.

All objects of a source are read through that bare repository. For a URL it is a mirror; for a local path it uses the
source's objects as alternates. The source's configuration, hooks, grafts and replace refs have no effect.
"""

import os
import re
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from revtrail.errors import InvalidInputError, UnavailableError
from revtrail.git.command import (
    SINGLE_PASS_CONFIG,
    Git,
    GitError,
    GitTimeoutError,
    format_id_lines,
    redact_credentials,
    strip_credentials,
)
from revtrail.git.objects import read_object
from revtrail.git.repository import decode_name, get_common_directory

MIRRORED_REFS = (
    *("refs/heads/*", "refs/tags/*", "refs/notes/*"),
    *("refs/changes/*", "refs/pull/*/head", "refs/pull/*/merge", "refs/merge-requests/*/head"),
)
ALTERNATES_FILE = "objects/info/alternates"

_LS_REMOTE_TIMEOUT_SECONDS = 120
_FETCH_TIMEOUT_SECONDS = 6 * 3600
_REMOTE = "revtrail-source"
_SHA1_DIGITS = 40
_PROGRESS = re.compile(rb"\((\d+)/(\d+)\)")
# Background maintenance would outlive the sync's lock, and a stalled transfer must not hold the lock for hours.
_FETCH_SETTINGS = {
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "300",
    "protocol.ext.allow": "never",
}

_COPY_BUFFER_BYTES = 1 << 20


def prepare_store(store: Git) -> None:
    """Create `store`, or delete the stale files of a killed git. The caller excludes other writers."""
    directory = store.git_dir
    for stale in (
        *directory.glob("*.lock"),
        *directory.glob("refs/**/*.lock"),
        *directory.glob("reftable/*.lock"),
        *directory.glob("objects/info/**/*.lock"),
        # Partial packs would accumulate with each retry, and keep a full disk full.
        *directory.glob("objects/pack/tmp_*"),
        *directory.glob("objects/pack/*.keep"),
    ):
        stale.unlink(missing_ok=True)
    if not (directory / "objects" / "pack").is_dir():
        directory.mkdir(parents=True, exist_ok=True)
        store.run_command("init", "--quiet", "--bare", "--template=", "--object-format=sha1")


def configure_alternates(store: Git, source: Git) -> None:
    directory = get_common_directory(source)
    _update_file(store.git_dir / ALTERNATES_FILE, os.fsencode(directory / "objects") + b"\n")
    set_shallow_boundary(store, read_shallow_boundary(Git(directory)))


def set_shallow_boundary(store: Git, boundary: bytes) -> None:
    _update_file(store.git_dir / "shallow", boundary)


def read_shallow_boundary(git: Git) -> bytes:
    """Return the content of the `shallow` file: the commits whose parents a shallow clone lacks."""
    file = git.git_dir / "shallow"
    return file.read_bytes() if file.exists() else b""


def list_truncated_commits(store: Git) -> list[str]:
    """Return the shallow boundary's commits that have parents. The boundary can also list a root commit."""
    boundary = filter_existing_commits(store, read_shallow_boundary(store).decode().split())
    return [sha for sha in boundary if b"\nparent " in read_object(store, sha).data.partition(b"\n\n")[0]]


def _update_file(file: Path, content: bytes) -> None:
    if not content:
        file.unlink(missing_ok=True)
    elif not file.exists() or file.read_bytes() != content:
        staged = file.with_suffix(".new")
        staged.write_bytes(content)
        staged.replace(file)


def fetch_mirror(store: Git, url: str, report_progress: Callable[[int, int], None]) -> str | None:
    """Update the mirror's refs to match `url`. Return the branch that the remote HEAD names."""
    # Passing the URL as a setting keeps its credentials out of files and command lines.
    remote = replace(store, user_config=True).copy_with_config({f"remote.{_REMOTE}.url": url, **_FETCH_SETTINGS})
    try:
        head = _read_remote_head(remote)
        refspecs = [f"+{pattern}:{pattern}" for pattern in MIRRORED_REFS]
        options = ["--progress", "--prune", "--no-tags", "--update-shallow", "--no-write-fetch-head"]
        if read_shallow_boundary(store):
            # Without this, a mirror of a shallow clone stays shallow after that clone was deepened.
            options.append("--unshallow")
        with remote.start_process("fetch", *options, _REMOTE, *refspecs, timeout=_FETCH_TIMEOUT_SECONDS) as process:
            process.stdin.close()
            while process.is_running(wait_seconds=0.25):
                if counts := _PROGRESS.findall(process.stderr_tail):
                    report_progress(int(counts[-1][0]), int(counts[-1][1]))
            process.wait_for_exit()
    except (GitError, GitTimeoutError) as error:
        cause = redact_credentials(_describe_failure(error), url)
        raise UnavailableError(f"Cannot fetch {strip_credentials(url)}: {cause}") from None
    return head


def _read_remote_head(remote: Git) -> str | None:
    head = None
    output = remote.run_command("ls-remote", "--symref", _REMOTE, "HEAD", timeout=_LS_REMOTE_TIMEOUT_SECONDS)
    for line in output.splitlines():
        value, _, name = decode_name(line).partition("\t")
        if not value.startswith("ref: ") and len(value) != _SHA1_DIGITS:
            raise InvalidInputError("The source uses SHA-256 object ids. Revtrail reads only SHA-1 repositories.")
        if value.startswith("ref: ") and name == "HEAD":
            head = value.removeprefix("ref: ")
    return head


def _describe_failure(error: GitError | GitTimeoutError) -> str:
    if isinstance(error, GitTimeoutError):
        return str(error)
    causes = re.findall(r"^(?:fatal|error|ssh): (.+)", error.stderr.replace("\r", "\n"), re.MULTILINE)
    if error.exit_code < 0:  # stderr contains only progress output.
        return f"git was terminated by signal {-error.exit_code}."
    return causes[0] if causes else str(error)


def write_commit_graph(store: Git, tips: Collection[str]) -> None:
    """Write a commit-graph, whose path filters make blame several times faster. It is optional: errors are ignored."""
    # A plain `--split` would extend a local source's graph, and leave its commits without filters.
    is_first = not (store.git_dir / "objects/info/commit-graphs/commit-graph-chain").exists()
    options = ("--stdin-commits", "--changed-paths", "--split=replace" if is_first else "--split")
    with suppress(GitError):
        single_pass = store.copy_with_config(SINGLE_PASS_CONFIG)
        single_pass.run_command("commit-graph", "write", *options, stdin=format_id_lines(tips))


def filter_existing_commits(git: Git, shas: Collection[str]) -> list[str]:
    if not shas:
        return []
    output = git.run_command("cat-file", "--batch-check", stdin=format_id_lines(shas))
    return [line.split()[0] for line in output.decode().splitlines() if line.split()[1] == "commit"]


def write_pack(store: Git, shas: Collection[str], output: IO[bytes]) -> None:
    """Write a pack of `shas` to `output`, omitting the blobs that a partial clone lacks. Deltas are only reused."""
    options = ("--quiet", "--revs", "--stdout", "--delta-base-offset", "--window=0", "--missing=allow-any")
    with store.stream_output("pack-objects", *options, stdin=format_id_lines(shas)) as pack:
        shutil.copyfileobj(pack, output, _COPY_BUFFER_BYTES)


def read_pack(store: Git, pack: IO[bytes]) -> None:
    """Import `pack`. Git verifies every object, and stores none unless all are valid."""
    with store.start_process("index-pack", "--stdin") as process:
        with suppress(BrokenPipeError):  # Git failed; the error is raised below.
            shutil.copyfileobj(pack, process.stdin, _COPY_BUFFER_BYTES)
            process.stdin.close()
        process.wait_for_exit()
