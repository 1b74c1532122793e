"""Renders the table rows of one file's diff.

They are built in Python, not in a template, because a page has thousands. All text passes through `escape_code`.
"""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import count, zip_longest
from typing import Literal

from markupsafe import Markup

from revtrail.browse.diffs.hunks import ContextLines, Edit, Gap, Section, match_lines, split_at_changes
from revtrail.web.formatting import escape_code, escape_lines

Side = Literal["old", "new"]
# The number of lines that one click expands.
EXPAND_LINE_COUNT = 20

_NO_NEWLINE = '<span class="no-newline" role="img" aria-label="No newline at end of file"></span>'
_NO_NUMBER = '<td class="num"></td>'
_NO_LINE = '<td class="num blank"></td><td class="blank"></td>'


def _iter_line_numbers(start: int) -> Iterator[str]:
    return map(str, count(start))


def _number_context_lines(lines: list[str], context: ContextLines) -> Iterator[tuple[str, str, str]]:
    return zip(lines, _iter_line_numbers(context.old_start), _iter_line_numbers(context.new_start), strict=False)


def _mark_changes(segments: list[str]) -> str:
    parts = escape_lines(segments)
    parts[1::2] = [part and f"<mark>{part}</mark>" for part in parts[1::2]]
    return "".join(parts)


def _render_edit_lines(edit: Edit) -> tuple[list[str], list[str], list[tuple[int, int]]]:
    """Return the HTML of the removed and added lines, and the index pairs of matching lines."""
    removed = escape_lines(edit.removed) if edit.removed else []
    added = escape_lines(edit.added) if edit.added else []
    pairs = match_lines(edit.removed, edit.added)
    for old, new in pairs:
        old_segments, new_segments = split_at_changes(edit.removed[old], edit.added[new])
        removed[old], added[new] = _mark_changes(old_segments), _mark_changes(new_segments)
    if edit.old_unterminated:
        removed[-1] += _NO_NEWLINE
    if edit.new_unterminated:
        added[-1] += _NO_NEWLINE
    return removed, added, pairs


class DiffRowRenderer(ABC):
    """Base class of the two layouts. Each note is rendered below its line, and then removed from `notes`."""

    column_count: int

    def __init__(self, file_index: int, full_file_url: str, notes: dict[tuple[Side, int], Markup]) -> None:
        self._old_cell_prefix = f'<td class="num" id="F{file_index}L'
        self._new_cell_prefix = f'<td class="num" id="F{file_index}R'
        link_prefix = f'<a href="{html.escape(full_file_url)}" rel="nofollow" data-show='
        # Entities keep the page ASCII, which Python copies and encodes twice as fast.
        self._expand_down_link = f'{link_prefix}"start">&darr; {EXPAND_LINE_COUNT} more</a>'
        self._expand_up_link = f'{link_prefix}"end">&uarr; {EXPAND_LINE_COUNT} more</a>'
        self._expand_all_prefix = f'{link_prefix}"all">'
        self._notes = notes
        self._rows: list[str] = []

    def render_sections(self, sections: Iterable[Section]) -> Markup:
        for section in sections:
            if isinstance(section, ContextLines):
                self._add_context(section)
            elif isinstance(section, Edit):
                self._add_edit(section)
            else:
                self._add_gap(section)
        return Markup("\n".join(self._rows))

    def _add_gap(self, gap: Gap) -> None:
        if (length := gap.length) is None:
            links = f"{self._expand_down_link}{self._expand_all_prefix}Rest of file</a>"
        else:
            links = f"{self._expand_all_prefix}{length:,} hidden line{'s' * (length > 1)}</a>"
            if length > EXPAND_LINE_COUNT:
                links = f"{self._expand_down_link if gap.new_start > 1 else ''}{self._expand_up_link}{links}"
        self._rows.append(
            f'<tr class="gap" data-old="{gap.old_start}" data-new="{gap.new_start}" '
            f'data-length="{gap.length or ""}"><td colspan="{self.column_count}">'
            f"<div>{links}<span>{escape_code(gap.heading)}</span></div></td></tr>"
        )

    def _add_rows(self, rows: list[str], old_start: int | None, new_start: int | None) -> None:
        """Append `rows` of consecutive lines, each followed by its notes."""
        if not self._notes:
            self._rows += rows
            return
        for offset, row in enumerate(rows):
            self._rows.append(row)
            self._add_notes(old_start and old_start + offset, new_start and new_start + offset)

    def _add_notes(self, old_line: int | None, new_line: int | None) -> None:
        old = self._notes.pop(("old", old_line), "") if old_line else ""
        new = self._notes.pop(("new", new_line), "") if new_line else ""
        if old or new:
            self._rows.append(self.render_notes_row(old, new))

    @classmethod
    def render_notes_row(cls, old: str = "", new: str = "") -> Markup:
        return Markup(
            f'<tr class="line-notes"><td colspan="{cls.column_count}"><div>'
            f'<div class="diff-slot" data-side="old">{old}</div>'
            f'<div class="diff-slot" data-side="new">{new}</div></div></td></tr>'
        )

    @abstractmethod
    def _add_context(self, context: ContextLines) -> None: ...

    @abstractmethod
    def _add_edit(self, edit: Edit) -> None: ...


class UnifiedRows(DiffRowRenderer):
    column_count = 3

    def _add_context(self, context: ContextLines) -> None:
        left, right, lines = self._old_cell_prefix, self._new_cell_prefix, escape_lines(context.lines)
        rows = [
            f'<tr>{left}{old}">{old}</td>{right}{new}">{new}</td><td class="code">{text}</td></tr>'
            for text, old, new in _number_context_lines(lines, context)
        ]
        self._add_rows(rows, context.old_start, context.new_start)

    def _add_edit(self, edit: Edit) -> None:
        removed, added, _ = _render_edit_lines(edit)
        left, right = self._old_cell_prefix, self._new_cell_prefix
        if removed:
            rows = [
                f'<tr class="edit">{left}{old}">{old}</td>{_NO_NUMBER}<td class="code del">{text}</td></tr>'
                for text, old in zip(removed, _iter_line_numbers(edit.old_start), strict=False)
            ]
            self._add_rows(rows, edit.old_start, None)
        if added:
            rows = [
                f'<tr class="edit">{_NO_NUMBER}{right}{new}">{new}</td><td class="code ins">{text}</td></tr>'
                for text, new in zip(added, _iter_line_numbers(edit.new_start), strict=False)
            ]
            self._add_rows(rows, None, edit.new_start)


class SplitRows(DiffRowRenderer):
    column_count = 4

    def _add_context(self, context: ContextLines) -> None:
        left, right = self._old_cell_prefix, self._new_cell_prefix
        cells = [f'<td class="code">{text}</td>' for text in escape_lines(context.lines)]
        rows = [
            f'<tr>{left}{old}">{old}</td>{code}{right}{new}">{new}</td>{code}</tr>'
            for code, old, new in _number_context_lines(cells, context)
        ]
        self._add_rows(rows, context.old_start, context.new_start)

    def _add_edit(self, edit: Edit) -> None:
        removed, added, pairs = _render_edit_lines(edit)
        # Each pair starts a new range, so that matching lines share a row.
        starts, ends = [(0, 0), *pairs], [*pairs, (len(removed), len(added))]
        for (old_from, new_from), (old_to, new_to) in zip(starts, ends, strict=True):
            old_lines = range(edit.old_start + old_from, edit.old_start + old_to)
            new_lines = range(edit.new_start + new_from, edit.new_start + new_to)
            for old, new in zip_longest(old_lines, new_lines):
                left = right = _NO_LINE
                if old:
                    text = removed[old - edit.old_start]
                    left = f'{self._old_cell_prefix}{old}">{old}</td><td class="code del">{text}</td>'
                if new:
                    text = added[new - edit.new_start]
                    right = f'{self._new_cell_prefix}{new}">{new}</td><td class="code ins">{text}</td>'
                self._rows.append(f'<tr class="edit">{left}{right}</tr>')
                if self._notes:
                    self._add_notes(old, new)
