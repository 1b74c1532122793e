"""Computes the file diffs of one page, within size limits that bound its response time."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from enum import StrEnum, auto

from revtrail.browse.diffs.hunks import ContextLines, Edit, Gap, Section, expand_gap, parse_patch
from revtrail.browse.diffs.tree_diff import FileChange
from revtrail.browse.files import is_binary
from revtrail.browse.trees import SUBMODULE, SYMLINK
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.git.command import Git
from revtrail.git.diff import CONTEXT_LINES, BlobPair, compute_blob_patches, count_changed_lines
from revtrail.git.objects import read_object, read_object_infos

MIB = 1024 * 1024
# A file over these limits is never displayed.
MAX_FILE_BYTES = 10 * MIB
MAX_DIFF_LINES = 50_000
# A file over these limits is displayed only on request.
_LARGE_FILE_BYTES = 1 * MIB
_LARGE_DIFF_LINES = 1_500
_LARGE_PATCH_BYTES = 200_000
# Limits on what one page compares and displays, and on the additional bytes that it reads to count lines.
MAX_PAGE_FILES = 50
_MAX_PAGE_BYTES = 4 * MIB
_MAX_PAGE_LINES = 2_000
_MAX_PAGE_COUNTED_BYTES = 4 * MIB
# Against that limit on lines, a patch of long lines counts as one line for this many bytes.
_BYTES_PER_LINE = 100
# The limit for a diff of one file, which keeps its page under 1 MB.
_MAX_ONLY_FILE_LINES = 3_500
_MAX_COUNTED_BYTES = 16 * MIB


class DiffState(StrEnum):
    LOADED = auto()
    DEFERRED = auto()  # The page is full.
    LARGE = auto()
    TOO_LARGE = auto()
    BINARY = auto()
    MISSING = auto()


@dataclass(slots=True)
class FileDiff:
    """`added` and `removed` are None where lines were not or cannot be counted."""

    index: int
    change: FileChange
    state: DiffState = DiffState.DEFERRED
    old_size: int = 0
    new_size: int = 0
    added: int | None = None
    removed: int | None = None
    sections: list[Section] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self.old_size + self.new_size

    @property
    def blob_pair(self) -> BlobPair:
        change = self.change
        return (
            None if change.old_mode in (0, SUBMODULE) else change.old_id,
            None if change.new_mode in (0, SUBMODULE) else change.new_id,
        )


def compute_file_diffs(
    git: Git,
    changes: Mapping[int, FileChange],
    *,
    ignore_whitespace: bool = False,
    requested: Collection[int] = (),
    is_only_file: bool = False,
    count_deferred: bool = True,
    remaining_lines: int = _MAX_PAGE_LINES,
) -> list[FileDiff]:
    """Return the diffs of `changes`, keyed by index in the complete diff. Those in `requested` load even if large.

    `is_only_file` means that the complete diff has one file, for which the limit on lines is higher. Without
    `count_deferred`, the files that do not fit on the page are not read, and have no line counts.
    """
    files = _measure_files(git, changes)
    unread = [file for file in files if file.state in (DiffState.DEFERRED, DiffState.LARGE)]
    default_files = (file for file in unread if file.state == DiffState.DEFERRED and file.index not in requested)
    selected_files = [file for file in unread if file.index in requested]
    selected_files += _select_within_budget(default_files, _MAX_PAGE_BYTES)[:MAX_PAGE_FILES]
    selected_indexes = {file.index for file in selected_files}
    unselected_files = (file for file in unread if file.index not in selected_indexes)
    count_only_files = _select_within_budget(unselected_files, _MAX_PAGE_COUNTED_BYTES) if count_deferred else []

    is_slow = sum(file.size for file in selected_files + count_only_files) > _MAX_PAGE_BYTES
    with acquire_slow_request_slot() if is_slow else nullcontext():
        _count_lines(git, count_only_files, ignore_whitespace)
        pairs = [file.blob_pair for file in selected_files]
        patches = compute_blob_patches(git, pairs, ignore_whitespace=ignore_whitespace)
    for file, patch in zip(selected_files, patches, strict=True):
        remaining_lines -= _load_patch(file, patch, remaining_lines, file.index in requested, is_only_file)
    return files


def stream_file_diffs(
    git: Git,
    changes: Mapping[int, FileChange],
    patches: Iterable[tuple[BlobPair, bytes]],
    requested: Collection[int],
) -> Iterator[FileDiff]:
    """Yield each file, without sizes, as its patch arrives; then the files that have no patch in `patches`.

    If the page is full, the latter are the ones deferred, regardless of their index.
    """
    pending = {index: FileDiff(index, change) for index, change in changes.items()}
    remaining_lines, is_only_file = _MAX_PAGE_LINES, len(changes) == 1
    for pair, patch in patches:
        if file := next((file for file in pending.values() if file.blob_pair == pair), None):
            remaining_lines -= _load_patch(file, patch, remaining_lines, file.index in requested, is_only_file)
            yield pending.pop(file.index)
    if pending:
        unpatched = {index: changes[index] for index in pending}
        yield from compute_file_diffs(
            git, unpatched, requested=requested, is_only_file=is_only_file, remaining_lines=remaining_lines
        )


def compute_diff_stats(git: Git, changes: Sequence[FileChange]) -> list[FileDiff]:
    """Return the sizes and line counts of `changes`, without sections."""
    files = _measure_files(git, dict(enumerate(changes)))
    unread = (file for file in files if file.state in (DiffState.DEFERRED, DiffState.LARGE))
    with acquire_slow_request_slot():
        _count_lines(git, _select_within_budget(unread, _MAX_COUNTED_BYTES), ignore_whitespace=False)
    return files


def _measure_files(git: Git, changes: Mapping[int, FileChange]) -> list[FileDiff]:
    infos = read_object_infos(git, [blob for change in changes.values() for blob in change.blobs])
    sizes = {blob: info.size for blob, info in infos if info}
    return [_build_file_diff(index, change, sizes) for index, change in changes.items()]


def _build_file_diff(index: int, change: FileChange, sizes: Mapping[str, int]) -> FileDiff:
    file = FileDiff(index, change, DiffState.DEFERRED, sizes.get(change.old_id, 0), sizes.get(change.new_id, 0))
    if change.old_id == change.new_id:
        file.state, file.added, file.removed = DiffState.LOADED, 0, 0
    elif change.old_mode in (0, SUBMODULE) and change.new_mode in (0, SUBMODULE):
        # The two lines that git prints for a submodule.
        old = [f"Subproject commit {change.old_id}"] if change.old_mode else []
        new = [f"Subproject commit {change.new_id}"] if change.new_mode else []
        file.state, file.added, file.removed = DiffState.LOADED, len(new), len(old)
        file.sections = [Edit(1, 1, old, new)]
    elif any(blob not in sizes for blob in change.blobs):
        file.state = DiffState.MISSING
    elif (max_size := max(file.old_size, file.new_size)) > _LARGE_FILE_BYTES:
        file.state = DiffState.TOO_LARGE if max_size > MAX_FILE_BYTES else DiffState.LARGE
    return file


def _select_within_budget(files: Iterable[FileDiff], remaining_bytes: int) -> list[FileDiff]:
    selected = []
    for file in files:
        if file.size <= remaining_bytes:
            remaining_bytes -= file.size
            selected.append(file)
    return selected


def _load_patch(file: FileDiff, patch: bytes | None, remaining_lines: int, requested: bool, is_only_file: bool) -> int:
    """Set the state, counts and sections of `file` from `patch`. Return the number of page lines that it uses."""
    if patch is None:
        file.state = DiffState.BINARY
        return 0
    file.added, file.removed = patch.count(b"\n+"), patch.count(b"\n-")
    line_count = patch.count(b"\n")
    weight = max(line_count, len(patch) // _BYTES_PER_LINE)
    requested |= is_only_file and weight <= _MAX_ONLY_FILE_LINES
    if line_count > MAX_DIFF_LINES:
        file.state = DiffState.TOO_LARGE
    elif not requested and (line_count > _LARGE_DIFF_LINES or len(patch) > _LARGE_PATCH_BYTES):
        file.state = DiffState.LARGE
    elif requested or weight <= remaining_lines:
        file.state, file.sections = DiffState.LOADED, parse_patch(patch)
        _clear_symlink_newline_flags(file)
        return weight
    return 0


def _clear_symlink_newline_flags(file: FileDiff) -> None:
    """Omit the missing-newline notice for a symlink, whose target never ends in a line break."""
    if file.sections and isinstance(last := file.sections[-1], Edit):
        last.old_unterminated &= file.change.old_mode != SYMLINK
        last.new_unterminated &= file.change.new_mode != SYMLINK


def _count_lines(git: Git, files: list[FileDiff], ignore_whitespace: bool) -> None:
    counts = count_changed_lines(git, [file.blob_pair for file in files], ignore_whitespace=ignore_whitespace)
    for file, count in zip(files, counts, strict=True):
        if count is None:
            file.state = DiffState.BINARY
            continue
        file.added, file.removed = count
        if sum(count) > _LARGE_DIFF_LINES:
            file.state = DiffState.TOO_LARGE if sum(count) > MAX_DIFF_LINES else DiffState.LARGE


def read_text_lines(git: Git, blob_id: str) -> list[str]:
    """Return the lines of a blob, decoded like those of a patch, or [] if it is binary."""
    data = read_object(git, blob_id, MAX_FILE_BYTES).data
    if not data or is_binary(data):
        return []
    return data.decode(errors="surrogateescape").replace("\r\n", "\n").removesuffix("\n").split("\n")


def expand_all_lines(git: Git, file: FileDiff) -> None:
    _expand_gaps(git, file, [], [range(1, MAX_DIFF_LINES + 1)])


def expand_lines(git: Git, file: FileDiff, old_lines: Iterable[int], new_lines: Iterable[int]) -> None:
    """Expand the gaps of `file` to include `old_lines` and `new_lines`, with the default context."""

    def add_context(lines: Iterable[int]) -> list[range]:
        return [range(line - CONTEXT_LINES, line + CONTEXT_LINES + 1) for line in lines]

    _expand_gaps(git, file, add_context(old_lines), add_context(new_lines))


def _expand_gaps(git: Git, file: FileDiff, old_ranges: Sequence[range], new_ranges: Sequence[range]) -> None:
    old_blob, new_blob = file.blob_pair
    if file.state != DiffState.LOADED or not old_blob or not new_blob or not 0 < file.new_size <= MAX_FILE_BYTES:
        return
    lines = read_text_lines(git, new_blob)
    sections: list[Section] = []
    for section in file.sections or [Gap(1, 1, None)]:
        if isinstance(section, ContextLines | Edit):
            sections.append(section)
            continue
        offset = section.new_start - section.old_start
        shifted_ranges = [range(line_range.start + offset, line_range.stop + offset) for line_range in old_ranges]
        sections += expand_gap(section, lines, [*shifted_ranges, *new_ranges])
    file.sections = sections
