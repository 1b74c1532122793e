"""Splits a file's diff into changed, context and collapsed sections, and finds the changed words of paired lines."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from rapidfuzz import process
from rapidfuzz.distance import Indel

from revtrail.git.diff import CONTEXT_LINES

# Lines below this similarity are treated as unrelated, and get no word-level highlighting.
_MIN_SIMILARITY = 0.55
_MAX_COMPARISONS = 40_000
_MAX_LINE_LENGTH = 2_000
_WORD = re.compile(r"\w+|[ \t]+|.", re.DOTALL)


@dataclass(slots=True)
class ContextLines:
    old_start: int
    new_start: int
    lines: Sequence[str]


@dataclass(slots=True)
class Edit:
    """A side is unterminated if its last line ends the file without a line break."""

    old_start: int
    new_start: int
    removed: list[str]
    added: list[str]
    old_unterminated: bool = False
    new_unterminated: bool = False


@dataclass(slots=True)
class Gap:
    """Collapsed lines. `length` is None for the rest of the file; `heading` is the next line's function."""

    old_start: int
    new_start: int
    length: int | None
    heading: str = ""


Section = ContextLines | Edit | Gap

_SECTION = re.compile(
    r"@@ -(?P<old>\d+)(?P<no_old>,0)?\S* \+\S+ @@ ?(?P<heading>.*)\n"
    r"|(?P<context>(?: .*\n)+)(?:\\.*\n)?"
    r"|(?=[-+])(?P<removed>(?:-.*\n)*)(?P<old_end>\\.*\n)?(?P<added>(?:\+.*\n)*)(?P<new_end>\\.*\n)?"
)
_ENDS_IN_BARE_LINE_FEED = re.compile(r"^[-+ ](?:.*[^\r\n])?\n(?!\\)", re.MULTILINE)


def parse_patch(patch: bytes) -> list[Section]:
    """Split `patch` into sections. Bytes that are not UTF-8 become surrogates, so changes to them stay visible."""
    text = patch.decode(errors="surrogateescape") + "\n"
    # Carriage returns are kept only where line endings may be what changed.
    if "\r" in text and not _ENDS_IN_BARE_LINE_FEED.search(text):
        text = text.replace("\r\n", "\n")
    sections: list[Section] = []
    old = new = 1
    for start, no_old, heading, context, removed, old_end, added, new_end in _SECTION.findall(text):
        if start:
            if skipped := int(start) + bool(no_old) - old:
                sections.append(Gap(old, new, skipped, heading))
            old, new = old + skipped, new + skipped
        elif context:
            lines = context.replace("\r\n", "\n")[1:-1].split("\n ")
            sections.append(ContextLines(old, new, lines))
            old, new = old + len(lines), new + len(lines)
        else:
            old_lines = removed[1:-1].split("\n-") if removed else []
            new_lines = added[1:-1].split("\n+") if added else []
            sections.append(Edit(old, new, old_lines, new_lines, bool(old_end), bool(added and new_end)))
            old, new = old + len(old_lines), new + len(new_lines)
    if sections and isinstance(last := sections[-1], ContextLines) and len(last.lines) == CONTEXT_LINES:
        sections.append(Gap(old, new, None))
    return sections


def expand_gap(gap: Gap, file_lines: Sequence[str], line_ranges: Iterable[range]) -> Iterator[Section]:
    """Yield the sections of `gap` with `line_ranges` expanded. Those and `file_lines` refer to the new side."""
    end = len(file_lines) + 1
    if gap.length is not None:
        end = min(end, gap.new_start + gap.length)
    offset = gap.old_start - gap.new_start
    line = gap.new_start
    for lines in sorted(line_ranges, key=lambda lines: lines.start):
        start, stop = max(lines.start, line), min(lines.stop, end)
        if start >= stop:
            continue
        if start > line:
            yield Gap(line + offset, line, start - line)
        yield ContextLines(start + offset, start, file_lines[start - 1 : stop - 1])
        line = stop
    if line < end:
        length = None if gap.length is None else end - line
        yield replace(gap, old_start=line + offset, new_start=line, length=length)


def match_lines(removed: list[str], added: list[str]) -> list[tuple[int, int]]:
    """Return (removed index, added index) pairs of similar lines, in increasing order on both sides."""
    if not removed or not added:
        return []
    old, new = _normalize_lines(removed), _normalize_lines(added)
    similarities = map(Indel.normalized_similarity, old, new, strict=False)
    aligned_pairs = [(index, index) for index, similarity in enumerate(similarities) if similarity >= _MIN_SIMILARITY]
    if len(aligned_pairs) == len(old) == len(new) or len(old) * len(new) > _MAX_COMPARISONS:
        return aligned_pairs
    return _find_best_pairs(old, new)


def _normalize_lines(lines: list[str]) -> list[str]:
    """Strip and truncate `lines`. Indentation would make any two short lines similar."""
    return [line.strip()[:200] for line in lines]


def _find_best_pairs(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Pair lines greedily, longer and more similar ones first, so that a lone brace cannot block a better pair."""
    candidates = []
    for old_index, line in enumerate(old):
        best = process.extractOne(line, new, scorer=Indel.normalized_similarity, score_cutoff=_MIN_SIMILARITY)
        if best:
            _, similarity, new_index = best
            candidates.append((-similarity * min(len(line), 20), old_index, new_index))
    pairs = [(-1, -1), (len(old), len(new))]
    for _, old_index, new_index in sorted(candidates):
        position = bisect(pairs, (old_index, new_index))
        if pairs[position - 1][1] < new_index < pairs[position][1]:
            pairs.insert(position, (old_index, new_index))
    return pairs[1:-1]


def split_at_changes(old: str, new: str) -> tuple[list[str], list[str]]:
    """Split each line into segments that alternate between unchanged and changed, starting with unchanged."""
    if len(old) > _MAX_LINE_LENGTH or len(new) > _MAX_LINE_LENGTH:
        return [old], [new]
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    old_segments, new_segments = [""], [""]
    for tag, old_from, old_to, new_from, new_to in Indel.opcodes(old_words, new_words).as_list():
        before, after = "".join(old_words[old_from:old_to]), "".join(new_words[new_from:new_to])
        if tag == "equal":
            old_segments[-1] = new_segments[-1] = before
        elif len(old_segments) > 1 and _is_trivial_match(old_segments[-1]):
            old_segments[-2:] = old_segments[-2] + old_segments[-1] + before, ""
            new_segments[-2:] = new_segments[-2] + new_segments[-1] + after, ""
        else:
            old_segments += before, ""
            new_segments += after, ""
    return old_segments, new_segments


def _is_trivial_match(shared: str) -> bool:
    """Return whether `shared` is at most one space or symbol, in which case the adjacent changes are merged."""
    return len(shared) <= 1 and not shared.isalnum()
