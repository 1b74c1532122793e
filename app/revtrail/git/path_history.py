"""The history of paths: git's simplified history, and a first-parent walk with each changed path's previous object."""

from collections.abc import Generator
from contextlib import closing

from revtrail.git.command import Git, read_chunks, split_records
from revtrail.git.diff import NO_OBJECT

HISTORY_TIMEOUT_SECONDS = 30.0

_FIRST_PARENT_OPTIONS = (
    *("-z", "--format=%H", "--first-parent", "--diff-merges=first-parent", "--root", "--raw", "--no-abbrev"),
    *("--no-renames", "--no-show-signature", "--ignore-submodules=none"),
)


def list_simplified_history(
    git: Git, revisions: str, path: str, *, first_parent: bool, topo_order: bool, limit: int | None
) -> list[str]:
    """Return the shas in git's simplified history of `path`. `revisions` is an id or a range of ids."""
    options = [
        *(["--first-parent"] if first_parent else []),
        *(["--topo-order"] if topo_order else []),
        *([f"--max-count={limit}"] if limit else []),
    ]
    output = git.run_command("rev-list", *options, revisions, "--", path, timeout=HISTORY_TIMEOUT_SECONDS)
    return output.decode().split()


def walk_first_parents(git: Git, sha: str, timeout: float) -> Generator[tuple[str, dict[bytes, str | None]]]:
    """Yield each first-parent commit's sha and the old object id by changed path (None if added). Needs no blobs."""
    with closing(read_chunks(git, "log", *_FIRST_PARENT_OPTIONS, "--end-of-options", sha, timeout=timeout)) as chunks:
        records = split_records(chunks, b"\0")
        commit, old_ids = next(records).decode(), dict[bytes, str | None]()
        for record in records:
            if record.startswith((b":", b"\n:")):
                old_id = record.split()[2].decode()
                old_ids[next(records)] = None if old_id == NO_OBJECT else old_id
            else:
                yield commit, old_ids
                commit, old_ids = record.decode(), {}
        yield commit, old_ids
