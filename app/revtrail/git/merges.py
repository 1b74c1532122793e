"""Merges commits without a work tree, to detect conflicts and merge commits that introduce changes."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

from revtrail.git.command import Git, GitError, GitTimeoutError
from revtrail.git.repository import decode_name, resolve_git_paths

# A commit's id, tree and parents.
Merge = tuple[str, str, Sequence[str]]

# Bounds git's memory and the temporary directory, which both grow with each merge.
_MERGE_BATCH_SIZE = 1000
_MERGE_TREE_ARGS = ("merge-tree", "--stdin", "--no-messages", "--name-only")
_CONFLICT_TIMEOUT_SECONDS = 30
_TEMP_REPOSITORY_CONFIG = "[core]\nrepositoryFormatVersion = 0\nbare = true\nfsync = none\nlooseCompression = 0\n"


class MergeOutcome(Enum):
    CLEAN = "clean"
    HAS_CHANGES = "own-work"
    # The merge needs blobs or history that this clone lacks.
    UNKNOWN = "unknown"


def classify_merges(
    git: Git, merges: Sequence[Merge], scratch_directory: Path | None = None
) -> dict[str, MergeOutcome]:
    """Return each merge's outcome by sha: clean if its two parents merge into its tree without conflict.

    Temporary repositories are created in `scratch_directory`, by default the system's temporary directory.
    """
    outcomes = {sha: MergeOutcome.HAS_CHANGES for sha, _, parents in merges if len(parents) != 2}
    pending = [merge for merge in merges if merge[0] not in outcomes]
    if not pending:
        return outcomes
    objects, shallow = resolve_git_paths(git, "objects", "shallow")
    for start in range(0, len(pending), _MERGE_BATCH_SIZE):
        with _create_temp_repository(git, objects, shallow, scratch_directory) as temp_git:
            outcomes |= _classify_batch(temp_git, pending[start : start + _MERGE_BATCH_SIZE], shallow.exists())
    return outcomes


def find_conflicts(git: Git, target: str, head: str, scratch_directory: Path) -> list[str] | None:
    """Return the paths that conflict when `head` is merged into `target`, or None if git cannot merge the two."""
    objects, shallow = resolve_git_paths(git, "objects", "shallow")
    with _create_temp_repository(git, objects, shallow, scratch_directory) as temp_git:
        try:
            output = temp_git.run_command(
                *_MERGE_TREE_ARGS, stdin=f"{target} {head}\n".encode(), timeout=_CONFLICT_TIMEOUT_SECONDS
            )
        except GitError, GitTimeoutError:
            return None
    is_clean, _, *paths = output.rstrip(b"\0").split(b"\0")
    # A conflict between directory renames names no file.
    return [] if is_clean == b"1" else [decode_name(path) for path in paths] or ["."]


@contextmanager
def _create_temp_repository(git: Git, objects: Path, shallow: Path, parent: Path | None) -> Iterator[Git]:
    """Yield a repository that shares only the objects, so that no attribute, merge driver or setting applies."""
    import tempfile  # Lazy import, for startup time.

    with tempfile.TemporaryDirectory(prefix="revtrail-merge-", dir=parent) as directory:
        git_dir = Path(directory)
        (git_dir / "refs").mkdir()
        (git_dir / "objects/info").mkdir(parents=True)
        (git_dir / "borrowed").symlink_to(objects)
        (git_dir / "objects/info/alternates").write_text("../borrowed\n")
        (git_dir / "HEAD").write_text("ref: refs/heads/none\n")
        (git_dir / "config").write_text(_TEMP_REPOSITORY_CONFIG)
        # Overrides every .gitattributes, in case the environment still gives git a work tree.
        (git_dir / "info").mkdir()
        (git_dir / "info/attributes").write_text("* !merge\n")
        if shallow.exists():
            shallow.copy(git_dir / "shallow")
        # Git's error messages are parsed below, so they must not be translated.
        yield Git(git_dir, {**git.env, "GIT_OBJECT_DIRECTORY": str(git_dir / "objects"), "LC_ALL": "C"})


def _classify_batch(temp_git: Git, merges: Sequence[Merge], is_shallow: bool) -> dict[str, MergeOutcome]:
    outcomes = {}
    pending = deque(merges)
    while pending:
        try:
            for merged_tree in _merge_parents(temp_git, list(pending)):
                sha, tree, _ = pending.popleft()
                outcomes[sha] = MergeOutcome.CLEAN if merged_tree == tree else MergeOutcome.HAS_CHANGES
        except GitError as error:
            if "No space left" in error.stderr:
                raise
            if error.exit_code < 0 and len(pending) > 1:
                # A crash loses buffered output, so retry each merge separately to find the cause.
                for merge in pending:
                    outcomes |= _classify_batch(temp_git, [merge], is_shallow)
                break
            # Git exits at the first merge that it cannot perform, after printing the earlier results.
            unrelated = "unrelated histories" in error.stderr and not is_shallow
            outcomes[pending.popleft()[0]] = MergeOutcome.HAS_CHANGES if unrelated else MergeOutcome.UNKNOWN
    return outcomes


def _merge_parents(temp_git: Git, merges: Sequence[Merge]) -> Iterator[str | None]:
    """Yield the tree of each merge in order, or None for a conflict."""
    pairs = "".join(f"{first} {second}\n" for _, _, (first, second) in merges).encode()
    with temp_git.stream_output(*_MERGE_TREE_ARGS, stdin=pairs) as output:
        for record in output.read().split(b"\0\0")[:-1]:
            is_clean, tree, *_ = record.split(b"\0")
            yield tree.decode() if is_clean == b"1" else None
