"""Renders the diff of two commits as an HTML fragment that any page can embed, with one panel per file."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from flask import request
from markupsafe import Markup

from revtrail.browse.diffs.file_diff import (
    DiffState,
    FileDiff,
    compute_file_diffs,
    expand_all_lines,
    expand_lines,
    stream_file_diffs,
)
from revtrail.browse.diffs.hunks import Gap
from revtrail.browse.diffs.tree_diff import FileChange, list_unparsed_changes, to_file_change
from revtrail.browse.highlight import detect_language
from revtrail.browse.images import get_image_type
from revtrail.browse.trees import EXECUTABLE, FILE, SUBMODULE, SYMLINK, to_display_path
from revtrail.errors import NotFoundError
from revtrail.git.command import Git
from revtrail.git.diff import RawChange
from revtrail.git.diff_prefetch import PrefetchedDiff
from revtrail.history.commits import Commit
from revtrail.web.diffs.directories import build_directory_links
from revtrail.web.diffs.options import DiffOptions
from revtrail.web.diffs.rows import Side
from revtrail.web.templating import render_fragment
from revtrail.web.urls import UrlBuilder

_MODE_LABELS = {FILE: "file", EXECUTABLE: "executable", SYMLINK: "symbolic link", SUBMODULE: "submodule"}
_CHANGE_LABELS = {"add": "Added", "copy": "Copied", "delete": "Deleted", "modify": "Modified", "rename": "Renamed"}
_BADGES = {
    kind: Markup(f'<abbr class="diff-type {kind}" title="{verb}">{verb[0]}</abbr>')
    for kind, verb in _CHANGE_LABELS.items()
}

FILES_PER_PAGE = 300


@dataclass(frozen=True)
class Comparison:
    """Two commits by full id, and a path filter. The old one is None for the empty tree."""

    git: Git
    old_sha: str | None
    old_tree: str | None
    new_sha: str
    new_tree: str
    path: str = ""
    # The bases of two patch sets, if they differ. Files that neither patch set changes are omitted.
    bases: tuple[Commit, Commit] | None = None

    def list_changes(self) -> Sequence[RawChange]:
        changes = list_unparsed_changes(self.git, self.old_tree, self.new_tree, self.path)
        if not (self.bases and self.old_tree):
            return changes
        touched = {
            path
            for base, tree in zip(self.bases, (self.old_tree, self.new_tree), strict=True)
            for change in list_unparsed_changes(self.git, base.tree, tree)
            for path in to_file_change(change).paths
        }
        return [change for change in changes if to_file_change(change).paths & touched]


class LineLocation(NamedTuple):
    """A line in a diff, or the file itself if `line` is 0. `path` is the file's label, for both sides."""

    path: str
    side: Side = "new"
    line: int = 0


@dataclass(slots=True)
class Panel:
    """View model of one file's diff. A URL is empty if it has no target."""

    file: FileDiff
    index: int
    label: str
    badge: Markup
    counts: Markup
    mode_note: str
    rows: Markup
    # File-level notes, and notes on lines that cannot be displayed.
    detached_notes: list[tuple[tuple[Side, int], Markup]]
    full_file_url: str
    is_expandable: bool
    old_url: str = ""
    new_url: str = ""
    old_highlight_url: str = ""
    new_highlight_url: str = ""
    lines_url: str = ""
    # (caption, URL) pairs.
    images: Sequence[tuple[str, str]] = ()


def build_panel(
    file: FileDiff,
    comparison: Comparison,
    urls: UrlBuilder,
    options: DiffOptions,
    notes: Mapping[tuple[Side, int], Markup],
) -> Panel:
    if options.full_file:
        expand_all_lines(comparison.git, file)
    elif annotated_lines := [(side, line) for side, line in notes if line]:
        old_lines = [line for side, line in annotated_lines if side == "old"]
        new_lines = [line for side, line in annotated_lines if side == "new"]
        expand_lines(comparison.git, file, old_lines, new_lines)

    full_file_url = options.build_query(page=None, file=file.index, context="all")
    remaining_notes, rows = dict(notes), Markup()
    if file.sections:
        rows = options.layout(file.index, full_file_url, remaining_notes).render_sections(file.sections)
    panel = Panel(
        file=file,
        index=file.index,
        label=file.change.label,
        badge=_BADGES[file.change.type],
        counts=_render_counts(file),
        mode_note=_format_mode_note(file.change),
        rows=rows,
        detached_notes=sorted(remaining_notes.items()),
        full_file_url=full_file_url,
        is_expandable=_is_expandable(file),
    )
    _add_urls(panel, comparison, urls)
    return panel


def _add_urls(panel: Panel, comparison: Comparison, urls: UrlBuilder) -> None:
    change = panel.file.change
    versions = []
    # A file that is loaded later gets the URLs for its rows together with them.
    if comparison.old_sha and change.old_mode:
        versions.append(("Old", comparison.old_sha, change.old_path))
        panel.old_url = urls.build_path_url(comparison.old_sha, change.old_path)
        if panel.rows and change.old_mode in (FILE, EXECUTABLE) and detect_language(change.old_path):
            panel.old_highlight_url = urls.build_command_url("highlight", comparison.old_sha, change.old_path)
    if change.new_mode:
        versions.append(("New", comparison.new_sha, change.new_path))
        panel.new_url = urls.build_path_url(comparison.new_sha, change.new_path)
    if change.new_mode and panel.rows:
        panel.lines_url = urls.build_command_url("lines", comparison.new_sha, change.new_path)
        if change.new_mode in (FILE, EXECUTABLE) and detect_language(change.new_path):
            panel.new_highlight_url = urls.build_command_url("highlight", comparison.new_sha, change.new_path)
    if panel.file.state == DiffState.BINARY and get_image_type(change.path):
        panel.images = [(caption, urls.build_raw_url(sha, path)) for caption, sha, path in versions]


def _is_expandable(file: FileDiff) -> bool:
    if file.state in (DiffState.DEFERRED, DiffState.LARGE):
        return all(file.blob_pair)
    return any(isinstance(section, Gap) for section in file.sections)


def _render_counts(file: FileDiff) -> Markup:
    if file.state == DiffState.BINARY:
        return Markup("binary")
    added = f'<span class="plus">+{file.added:,}</span>' if file.added else ""
    removed = f'<span class="minus">&minus;{file.removed:,}</span>' if file.removed else ""
    return Markup(f"{added} {removed}")


def _format_mode_note(change: FileChange) -> str:
    old, new = change.old_mode, change.new_mode
    if old and new and old != new:
        return f"{_MODE_LABELS[old]} → {_MODE_LABELS[new]} ({old:o} → {new:o})"
    return "" if (new or old) == FILE else _MODE_LABELS[new or old]


class _Totals(NamedTuple):
    """Line totals of the files on the page. `is_complete` is False if a file's lines were not counted."""

    added: int
    removed: int
    is_complete: bool


def render_diff(
    comparison: Comparison,
    urls: UrlBuilder,
    *,
    notes: Mapping[LineLocation, Markup] | None = None,
    commentable: bool = False,
    prefetched_diff: PrefetchedDiff | None = None,
    build_path_url: Callable[[str], str] | None = None,
) -> Markup:
    """Render the diff, with `notes` below their lines. `commentable` enables `diff:comment` events.

    The embedding page must include `diffs/assets.html` in its head, and check that both commits are visible.
    A note unfolds the lines around it. If its line or file is not in the diff, it is rendered under the file's header
    or after the last file. An event's `detail` is `{path, side, line, commit, slot}`; append the form to `slot`.

    `build_path_url` maps a path to the URL of the embedding page with that path filter; by default, the diff page's.
    """
    git, options, notes = comparison.git, DiffOptions.from_request(), notes or {}
    changes = prefetched_diff.changes if prefetched_diff else comparison.list_changes()
    notes_by_path: defaultdict[str, dict[tuple[Side, int], Markup]] = defaultdict(dict)
    for location, note in notes.items():
        notes_by_path[location.path][location.side, location.line] = note

    page_changes = _select_page_changes(changes, options)
    is_single_file = options.file is not None
    requested = {index for index, change in page_changes.items() if is_single_file or change.label in notes_by_path}
    files: Iterable[FileDiff]
    if prefetched_diff:
        files = stream_file_diffs(git, page_changes, prefetched_diff.patches, requested)
    else:
        files = compute_file_diffs(
            git,
            page_changes,
            ignore_whitespace=options.ignore_whitespace,
            requested=requested,
            is_only_file=len(changes) == 1,
            count_deferred=len(changes) <= FILES_PER_PAGE,
        )
    panels = [build_panel(file, comparison, urls, options, notes_by_path.get(file.change.label, {})) for file in files]
    panels.sort(key=lambda panel: panel.index)
    paths = [path for _, _, _, path in changes]
    labels = set(map(to_display_path, paths)) if notes else set()
    revisions = f"{comparison.old_sha}..{comparison.new_sha}" if comparison.old_sha else comparison.new_sha
    bases = "..".join(base.sha for base in comparison.bases) if comparison.bases else None
    query = options.build_query(page=None, file=None, context=None).removesuffix("?")

    def build_filter_url(path: str) -> str:
        return (build_path_url(path) if build_path_url else urls.build_command_url("diff", revisions, path)) + query

    return render_fragment(
        "diffs/component.html",
        comparison=comparison,
        options=options,
        panels=panels,
        file_count=len(changes),
        directories=build_directory_links(paths, comparison.path, build_filter_url),
        totals=_compute_totals(panels),
        page_size=FILES_PER_PAGE,
        page_count=ceil(len(changes) / FILES_PER_PAGE),
        hunks_url=urls.build_command_url("hunks", revisions, comparison.path)
        + options.build_query(view=options.view, bases=bases),
        orphan_notes=sorted((location, note) for location, note in notes.items() if location.path not in labels),
        commentable=commentable,
    )


def render_file(comparison: Comparison, urls: UrlBuilder) -> str:
    """Render the deferred file that `?file=` selects. With `?skip_large=`, a large file is not loaded."""
    options = DiffOptions.from_request()
    if options.file is None:
        raise NotFoundError("Name a file by its index, as in “?file=0”.")
    [file] = compute_file_diffs(
        comparison.git,
        _select_page_changes(comparison.list_changes(), options),
        ignore_whitespace=options.ignore_whitespace,
        requested=() if "skip_large" in request.args else (options.file,),
    )
    panel = build_panel(file, comparison, urls, options, {})
    return render_fragment("diffs/files.html", panels=[panel], options=options, commentable=False)


def _select_page_changes(changes: Sequence[RawChange], options: DiffOptions) -> dict[int, FileChange]:
    if options.file is not None:
        if options.file >= len(changes):
            raise NotFoundError(f"This diff has no file with the index {options.file}.")
        return {options.file: to_file_change(changes[options.file])}
    start = (options.page - 1) * FILES_PER_PAGE
    if start and start >= len(changes):
        raise NotFoundError(f"This diff has no page {options.page}.")
    return dict(enumerate(map(to_file_change, changes[start : start + FILES_PER_PAGE]), start))


def _compute_totals(panels: Sequence[Panel]) -> _Totals:
    files = [panel.file for panel in panels if panel.file.state != DiffState.BINARY]
    return _Totals(
        added=sum(file.added or 0 for file in files),
        removed=sum(file.removed or 0 for file in files),
        is_complete=all(file.added is not None for file in files),
    )
