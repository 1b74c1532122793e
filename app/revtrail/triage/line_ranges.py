"""Ranges of edited lines: how they overlap, and how later edits move them. No I/O."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple

from revtrail.triage.models import Overlap

# Half-open, and empty for an insertion before its line.
type LineRange = tuple[int, int]
# The sorted ranges of each path. None if the file's lines cannot be read.
type EditedLines = Mapping[str, Sequence[LineRange] | None]

_MAX_LINE = 2**31


class LineEdit(NamedTuple):
    """Replaces one half-open range of lines with another."""

    old_start: int
    old_stop: int
    new_start: int
    new_stop: int


# For a file that is added, deleted or binary.
WHOLE_FILE_EDIT = LineEdit(0, _MAX_LINE, 0, _MAX_LINE)


def get_old_ranges(edits: Sequence[LineEdit] | None) -> list[LineRange] | None:
    return None if edits is None else [(edit.old_start, edit.old_stop) for edit in edits]


def find_overlap(first: EditedLines, second: EditedLines) -> Overlap | None:
    """Return the paths on whose lines both sides overlap, or else the shared paths whose lines are unknown."""
    overlapping_paths, unknown_paths = [], []
    for path in sorted(first.keys() & second.keys()):
        first_ranges, second_ranges = first[path], second[path]
        if first_ranges is None or second_ranges is None:
            unknown_paths.append(path)
        elif _has_touching_ranges(first_ranges, second_ranges):
            overlapping_paths.append(path)
    paths = overlapping_paths or unknown_paths
    return Overlap(paths, is_certain=bool(overlapping_paths)) if paths else None


def _has_touching_ranges(first: Sequence[LineRange], second: Sequence[LineRange]) -> bool:
    """Adjacent ranges count, as git reports a conflict for them."""
    for start, stop in first:
        index = bisect_left(second, start, key=itemgetter(1))
        if index < len(second) and second[index][0] <= stop:
            return True
    return False


def map_ranges(ranges: Sequence[LineRange], edits: Sequence[LineEdit]) -> list[LineRange]:
    """Renumber `ranges` for the file after `edits`. A range that ends inside an edit grows to include its new lines."""

    def map_line(line: int, *, is_stop: bool) -> int:
        index = (bisect_left if is_stop else bisect_right)(edits, line, key=attrgetter("old_start")) - 1
        if index < 0:
            return line
        edit = edits[index]
        if line >= edit.old_stop:
            return line + edit.new_stop - edit.old_stop
        return edit.new_stop if is_stop else edit.new_start

    mapped = ((map_line(start, is_stop=False), map_line(stop, is_stop=True)) for start, stop in ranges)
    return [(min(bounds), max(bounds)) for bounds in mapped]
