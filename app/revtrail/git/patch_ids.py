"""Raw changes and patch ids of commits, for comparing them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from revtrail.git.command import Git, format_id_lines

_DIFF_COMMAND = ("diff-tree", "--stdin", "-r", "--root", "--always", "--no-renames", "--ignore-submodules=none")
_RAW_RECORD = re.compile(rb":(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0|(\w{40})\0")
_MODES_WITHOUT_A_BLOB = (b"000000", b"160000")
_TIMEOUT_SECONDS = 20


class Edit(NamedTuple):
    """One file's change, as recorded in the trees."""

    old_mode: bytes
    new_mode: bytes
    old_id: bytes
    new_id: bytes
    path: bytes

    @property
    def blobs(self) -> list[str]:
        sides = (self.old_mode, self.old_id), (self.new_mode, self.new_id)
        return [oid.decode() for mode, oid in sides if mode not in _MODES_WITHOUT_A_BLOB]


def read_edits(git: Git, shas: Collection[str]) -> dict[str, list[Edit]]:
    """Return the raw changes of the non-merge commits `shas`, by sha. Needs no blobs.

    An item may also be "SHA BASE", for the changes since BASE. Each sha may occur only once.
    """
    edits_by_sha: dict[str, list[Edit]] = {}
    output = git.run_command(*_DIFF_COMMAND, "--raw", "-z", stdin=format_id_lines(shas), timeout=_TIMEOUT_SECONDS)
    for *edit, sha in _RAW_RECORD.findall(output):
        if sha:
            edits = edits_by_sha[sha.decode()] = []
        else:
            edits.append(Edit._make(edit))
    return edits_by_sha


def read_patch_ids(git: Git, shas: Collection[str]) -> dict[str, str]:
    """Return `git patch-id --stable` by sha, for `shas` as in `read_edits`. Git fails if a blob is missing."""
    sha_lines = format_id_lines(shas)
    patches = git.run_command(*_DIFF_COMMAND, "--patch", "--full-index", stdin=sha_lines, timeout=_TIMEOUT_SECONDS)
    output = git.run_command("patch-id", "--stable", stdin=patches, timeout=_TIMEOUT_SECONDS)
    return {sha: patch_id for patch_id, sha in map(str.split, output.decode().splitlines())}
