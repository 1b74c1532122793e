"""Splits the lines of a long file or blame into pages. The parameter `line` selects the page that has that line."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from revtrail.web.diffs.options import parse_int_parameter
from revtrail.web.gitiles.slices import render_pager

# With the rest of the page, this stays under 1 MB.
MAX_SLICE_BYTES = 900_000


class LineSlice(NamedTuple):
    # Line numbers, from 1.
    numbers: range
    # For above and below the lines. Both are empty if the slice is the complete file.
    notice: Markup
    pager: Markup


def select_line_slice(sizes: Sequence[int]) -> LineSlice:
    """Return the requested slice of a file whose lines have HTML of `sizes`. Past the end, it is the last slice."""
    if sum(sizes) <= MAX_SLICE_BYTES:
        return LineSlice(range(1, len(sizes) + 1), Markup(), Markup())
    requested_line = parse_int_parameter("line", 1) or 1
    start, stop, slice_size = 1, len(sizes) + 1, 0
    for number, size in enumerate(sizes, 1):
        if slice_size and slice_size + size > MAX_SLICE_BYTES:
            if number > requested_line:
                stop = number
                break
            start, slice_size = number, 0
        slice_size += size
    notice = Markup(f'<p class="box-body muted">This page has lines {start:,} to {stop - 1:,} of {len(sizes):,}.</p>')
    pager = render_pager(
        "lines", range(start - 1, stop - 1), len(sizes), "line", previous_value=start - 1, next_value=stop
    )
    return LineSlice(range(start, stop), notice, pager)
