"""Reads the state of a commit in progress, from a commit-msg hook."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from revtrail.errors import InvalidInputError
from revtrail.git.command import Git, GitError
from revtrail.git.log import read_log
from revtrail.git.merges import Merge
from revtrail.git.repository import resolve_git_paths

_IDENT = re.compile(r"(.*?) ?<(.*)> (\d+) [+-]\d+\n")


class Ident(NamedTuple):
    name: str
    email: str
    time: int


def read_user_settings(git: Git) -> dict[str, str]:
    """Return the user's git settings that affect a commit message file, by lower-case name."""
    names = r"^(core\.comment(char|string)|commit\.cleanup|i18n\.commitencoding)$"
    listing = replace(git, user_config=True).run_command("config", "-z", "--get-regexp", names, success_codes=(0, 1))
    entries = (entry.partition("\n") for entry in listing.decode(errors="replace").split("\0")[:-1])
    return {name: value for name, _, value in entries}


def read_pending_ident(git: Git, role: str) -> Ident | None:
    """Return the AUTHOR or COMMITTER. For an amend or `--author`, git passes the author in the hook's environment."""
    output = replace(git, user_config=True).run_command("var", f"GIT_{role}_IDENT", success_codes=(0, 128))
    ident = _IDENT.fullmatch(output.decode(errors="replace"))
    return Ident(ident[1], ident[2], int(ident[3])) if ident else None


def read_pending_merge(git: Git, head: str, author: Ident, *, is_head_merge: bool) -> Merge | None:
    """Return the merge that is being committed or amended on the commit `head`, with an empty id, or None."""
    merge_head = git.git_dir / "MERGE_HEAD"
    parents = []
    if merge_head.exists():
        parents = [head, *merge_head.read_text().split()]
    elif is_head_merge:
        # Git does not signal an amend to a hook, but an amend keeps the author and the author time.
        [tip] = read_log(git, [head], "--max-count=1")
        is_amend = author == (tip.author_name, tip.author_email, tip.author_time)
        parents = tip.parents if is_amend else []
    if len(parents) < 2:
        return None
    [index] = resolve_git_paths(git, "index")
    return ("", _write_staged_tree(git, index), parents) if index.exists() else None


def _write_staged_tree(git: Git, index: Path) -> str:
    """Return the tree id of a copy of `index`: `write-tree` modifies the index and writes objects."""
    import tempfile  # Lazy import, for startup time.

    with tempfile.TemporaryDirectory(prefix="revtrail-index-") as directory:
        copy = index.copy(Path(directory, "index"))
        temp_git = replace(git, env={"GIT_INDEX_FILE": str(copy), "GIT_OBJECT_DIRECTORY": directory})
        try:
            return temp_git.run_command("write-tree", "--missing-ok").decode().strip()
        except GitError as error:
            raise InvalidInputError("The merge still has conflicts. Resolve them, then commit.") from error
