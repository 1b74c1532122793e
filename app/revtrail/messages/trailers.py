"""Parses the trailers of a commit message: the `Key: value` lines at its end.

Git reads only a well-formed last paragraph. Real trailers span paragraphs, directly follow the body and are
mixed with other lines, so an unambiguous trailer is accepted at any position.
"""

import re
from typing import NamedTuple

from revtrail.messages.identities import is_wrapped_email


class Trailer(NamedTuple):
    key: str
    value: str


# Excludes a URL, a qualified C++ name, and a line that starts with a ticket key.
_KEY_LINE = re.compile(r"(?![A-Z]++-\d++[ \t]*:)([A-Za-z0-9][A-Za-z0-9-]*+)[ \t]*+:(?!//|:)[ \t]*+(.*)")
_UNAMBIGUOUS_TRAILER = r"""(?:
    (?:signed-off|reviewed|tested|acked|co-authored|co-developed)-by[ \t]*+:
  | change-id[ \t]*+:[ \t]*+I[0-9a-f]{8}
  | reviewed-on[ \t]*+:[ \t]*+https?://
  | (?:[a-z-]++(?<=-by)|benchmark|comments-addressed|cc)[ \t]*+:[^\n@]*+@
  | (?:resolves|fixes|closes|bug|partially-resolves)[ \t]*+:[ \t]*+
    [^\s\d]*+\d[^\s,]*+(?:,[ \t]*+[^\s,]++)*+[ \t\r]*+$
)"""
_FLAGS = re.IGNORECASE | re.VERBOSE | re.MULTILINE | re.ASCII
_is_unambiguous_trailer = re.compile(_UNAMBIGUOUS_TRAILER, _FLAGS).match
_has_unambiguous_trailer = re.compile(rf"\n{_UNAMBIGUOUS_TRAILER}", _FLAGS).search
_PARAGRAPH_BREAK = re.compile(r"\n(?:[ \t\r]*+\n)++")
_NOTE_OPENERS = ("(", "[", "#")


def parse_trailers(text: str) -> list[Trailer]:
    """Return all trailers in order, with continuation lines unfolded. The subject is never a trailer."""
    paragraphs = _PARAGRAPH_BREAK.split(text.strip())
    # Replace the subject with an empty line, which is not a trailer and marks its paragraph as prose.
    paragraphs[0] = "\n" + paragraphs[0].partition("\n")[2]
    trailers = []
    for paragraph in paragraphs[:-1]:
        if ":" in paragraph and _has_unambiguous_trailer("\n" + paragraph):
            trailers += _parse_paragraph(paragraph, is_last=False)
    return trailers + _parse_paragraph(paragraphs[-1], is_last=True)


def _parse_paragraph(paragraph: str, *, is_last: bool) -> list[Trailer]:
    trailers: list[Trailer] = []
    for block in _split_trailer_blocks(paragraph):
        is_footer = (is_last and block.fills_paragraph) or any(map(_is_unambiguous_trailer, block.lines))
        if is_footer or (is_last and trailers):
            trailers += block.trailers
    return trailers


class _TrailerBlock(NamedTuple):
    """Consecutive `Key: value` lines."""

    lines: list[str]
    trailers: list[Trailer]
    fills_paragraph: bool


def _split_trailer_blocks(paragraph: str) -> list[_TrailerBlock]:
    blocks = []
    lines: list[str] = []
    trailers: list[Trailer] = []
    continuation: list[str] = []
    has_prose = False
    for line in paragraph.split("\n"):
        line = line.rstrip()
        match = _KEY_LINE.match(line)
        if not match and trailers and _is_continuation(trailers[-1], line):
            line = line.lstrip()
            # An accidentally indented trailer is not a continuation line.
            match = _is_unambiguous_trailer(line) and _KEY_LINE.match(line)
            if not match:
                continuation.append(line)
                continue
        if continuation:
            _extend_last_trailer(trailers, continuation)
        if match:
            lines.append(line)
            trailers.append(Trailer(match[1], match[2]))
        elif not line.startswith(_NOTE_OPENERS):
            has_prose = True
            if trailers:
                blocks.append(_TrailerBlock(lines, trailers, fills_paragraph=False))
                lines, trailers = [], []
    if continuation:
        _extend_last_trailer(trailers, continuation)
    blocks.append(_TrailerBlock(lines, trailers, fills_paragraph=not has_prose))
    return blocks


def _is_continuation(trailer: Trailer, line: str) -> bool:
    return line.startswith((" ", "\t")) or (is_wrapped_email(line) and not trailer.value.endswith(">"))


def _extend_last_trailer(trailers: list[Trailer], continuation: list[str]) -> None:
    key, value = trailers[-1]
    trailers[-1] = Trailer(key, " ".join([value, *continuation]).lstrip())
    continuation.clear()
