"""Compares a reviewed patch with the merged one. A diff of their trees would mix in what the branch changed."""

from collections import Counter
from typing import NamedTuple


class PatchLine(NamedTuple):
    path: str
    # An added or removed line, with its sign.
    text: str


class PatchDifference(NamedTuple):
    only_reviewed: list[PatchLine]
    only_merged: list[PatchLine]


def _count_changed_lines(patch: bytes) -> Counter[PatchLine]:
    """Count the added and removed lines of `patch`, the output of `git diff`."""
    counts: Counter[PatchLine] = Counter()
    path, is_in_hunk = "", False
    for line in patch.decode(errors="replace").split("\n"):
        if line.startswith(("diff --git ", "@@")):
            is_in_hunk = line.startswith("@@")
        elif line.startswith(("+", "-")) and is_in_hunk:
            counts[PatchLine(path, line)] += 1
        elif line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
            # The header of the new side comes last. Git may quote a path, or append a tab.
            path = line[4:].removesuffix("\t").strip('"')[len("a/") :]
    return counts


def compare_patches(reviewed: bytes, merged: bytes) -> PatchDifference:
    """Return the changed lines that only one of the patches has, regardless of their position in a file."""
    reviewed_lines, merged_lines = _count_changed_lines(reviewed), _count_changed_lines(merged)
    return PatchDifference(
        list((reviewed_lines - merged_lines).elements()), list((merged_lines - reviewed_lines).elements())
    )
