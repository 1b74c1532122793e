"""Reads the lines that a patch set edits, and follows them through the newer commits of its target branch."""

from collections.abc import Iterator, Sequence
from itertools import batched, takewhile
from typing import NamedTuple

from revtrail.browse.diffs.file_diff import DiffState, compute_file_diffs
from revtrail.browse.diffs.hunks import Edit
from revtrail.browse.diffs.tree_diff import FileChange, list_changed_files
from revtrail.browse.trees import to_display_path
from revtrail.git.command import Git
from revtrail.history.commits import Commit
from revtrail.history.intervals import IntervalSet
from revtrail.triage.line_ranges import (
    WHOLE_FILE_EDIT,
    EditedLines,
    LineEdit,
    LineRange,
    find_overlap,
    get_old_ranges,
    map_ranges,
)
from revtrail.triage.models import Overlap

# In a larger diff, the lines of the remaining files are unknown.
_MAX_READ_FILES = 300
# Bounds the patches that are in memory at once.
_FILE_BATCH_SIZE = 10


def read_edited_lines(git: Git, files: Sequence[FileChange]) -> EditedLines:
    """Return the lines that `files` edit, numbered as on their old side."""
    edited_lines = dict.fromkeys(map(_get_original_path, files[_MAX_READ_FILES:]))
    edits_by_file = _iter_edits(git, files[:_MAX_READ_FILES])
    return edited_lines | {_get_original_path(file): get_old_ranges(edits) for file, edits in edits_by_file}


def _get_original_path(file: FileChange) -> str:
    return to_display_path(file.new_path if file.type in ("add", "copy") else file.old_path)


def _iter_edits(git: Git, files: Sequence[FileChange]) -> Iterator[tuple[FileChange, list[LineEdit] | None]]:
    """Yield each of `files` with its edits, or with None if its content is missing or too large."""
    yield from ((file, [WHOLE_FILE_EDIT]) for file in files if file.type not in ("modify", "rename"))
    for batch in batched((file for file in files if file.type in ("modify", "rename")), _FILE_BATCH_SIZE, strict=False):
        for diff in compute_file_diffs(git, dict(enumerate(batch)), requested=range(len(batch))):
            if diff.state is DiffState.LOADED:
                yield diff.change, [_to_line_edit(section) for section in diff.sections if isinstance(section, Edit)]
            else:
                yield diff.change, [WHOLE_FILE_EDIT] if diff.state is DiffState.BINARY else None


def _to_line_edit(edit: Edit) -> LineEdit:
    old_stop, new_stop = edit.old_start + len(edit.removed), edit.new_start + len(edit.added)
    return LineEdit(edit.old_start, old_stop, edit.new_start, new_stop)


class FollowedLines(NamedTuple):
    # Numbered as in the tip of the branch.
    edited_lines: EditedLines
    # By sha, newest first.
    commit_overlaps: dict[str, Overlap]


class BranchHistory:
    """The newest first-parent commits of a branch. It caches their diffs, which several changes need."""

    def __init__(self, git: Git, commits: Sequence[Commit]) -> None:
        """`commits` starts with the tip."""
        self._git = git
        self._commits = commits
        self._files_by_trees: dict[tuple[str | None, str], list[FileChange]] = {}
        self._edits_by_file: dict[FileChange, list[LineEdit] | None] = {}

    def follow_lines(self, edited_lines: EditedLines, base_tree: str | None, ancestors: IntervalSet) -> FollowedLines:
        """Follow `edited_lines` from `base_tree` to the tip. `ancestors` are the commit numbers of the patch set."""
        new_commits = list(takewhile(lambda commit: commit.number not in ancestors, self._commits[:-1]))
        # The base need not be one of `_commits`, so this difference is attributed to no commit.
        tree = self._commits[len(new_commits)].tree
        edited_lines, _ = self._apply_diff(edited_lines, base_tree, tree)
        overlaps = {}
        for commit in reversed(new_commits):
            edited_lines, overlap = self._apply_diff(edited_lines, tree, commit.tree)
            tree = commit.tree
            if overlap:
                overlaps[commit.sha] = overlap
        return FollowedLines(edited_lines, dict(reversed(overlaps.items())))

    def _apply_diff(
        self, edited_lines: EditedLines, old_tree: str | None, new_tree: str
    ) -> tuple[EditedLines, Overlap | None]:
        """Return `edited_lines` as numbered in `new_tree`, and their overlap with the diff of the two trees."""
        if (trees := (old_tree, new_tree)) not in self._files_by_trees:
            self._files_by_trees[trees] = list_changed_files(self._git, *trees)
        files = [file for file in self._files_by_trees[trees] if _get_original_path(file) in edited_lines]
        unread_files = [file for file in files if file not in self._edits_by_file]
        self._edits_by_file.update(_iter_edits(self._git, unread_files[:_MAX_READ_FILES]))
        unchanged_lines = dict(edited_lines)
        moved_lines: dict[str, list[LineRange] | None] = {}
        diff_lines = {}
        for file in files:
            path, edits = _get_original_path(file), self._edits_by_file.get(file)
            ranges, diff_lines[path] = unchanged_lines.pop(path, None), get_old_ranges(edits)
            moved_lines[file.label] = None if ranges is None or edits is None else map_ranges(ranges, edits)
        return {**unchanged_lines, **moved_lines}, find_overlap(edited_lines, diff_lines)
