"""Searches the contents of the files in a tree."""

import re
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from itertools import groupby

from revtrail.browse.trees import decode_path
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.errors import InvalidInputError
from revtrail.git.command import DisconnectCheck, Git, GitError, GitTimeoutError, is_never_disconnected, read_chunks

GREP_TIMEOUT_SECONDS = 15.0
MAX_MATCHED_LINES = 1000
MAX_PATTERN_LENGTH = 1000
_MAX_OUTPUT_BYTES = 16 * 1024 * 1024
_BYTES_BEFORE_MATCH, _BYTES_FROM_MATCH = 120, 400
# After the tree's id: path, line number, column of the match, text.
_MATCH_RECORD = re.compile(rb"[0-9a-f]{40}:([^\0]+)\0(\d+)\0(\d+)\0([^\n]*)\n")


class TruncationReason(Enum):
    """Why the results may be incomplete."""

    TOO_MANY = "too many"
    TIMEOUT = "too slow"
    CONTENT_MISSING = "content missing"


@dataclass(frozen=True)
class Pattern:
    text: str
    is_regex: bool = False
    match_case: bool = True

    def build_git_options(self) -> list[str]:
        if len(self.text) > MAX_PATTERN_LENGTH or "\0" in self.text or "\n" in self.text:
            raise InvalidInputError(f"A pattern must be one line of up to {MAX_PATTERN_LENGTH:,} characters.")
        # PCRE bounds a pattern's memory use; the C library's engine does not.
        syntax = "--perl-regexp" if self.is_regex else "--fixed-strings"
        return [syntax] if self.match_case else [syntax, "-i"]


@dataclass(frozen=True)
class MatchedLine:
    """A matching line. A long one is truncated to the part around its first match."""

    number: int
    before: str
    # Empty for a regular expression, because git reports only where a match starts.
    match: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.match + self.after


@dataclass(frozen=True)
class MatchedFile:
    path: str
    lines: list[MatchedLine]


@dataclass(frozen=True)
class GrepResult:
    files: list[MatchedFile]
    truncation_reason: TruncationReason | None

    @property
    def line_count(self) -> int:
        return sum(len(file.lines) for file in self.files)


def search_contents(
    git: Git,
    tree_id: str,
    pattern: Pattern,
    *,
    file_path: str = "",
    is_disconnected: DisconnectCheck = is_never_disconnected,
) -> GrepResult:
    """Search the text files in `tree_id` for `pattern`; with `file_path`, only that file."""
    arguments = ["grep", "-z", "-n", "--column", "-I", "--no-color", "--threads=2", *pattern.build_git_options()]
    arguments += ["-e", pattern.text, tree_id, "--", *([file_path] if file_path else [])]
    with acquire_slow_request_slot():
        output, truncation_reason = _run_grep(git, arguments, is_disconnected)
    hits: list[re.Match[bytes]] = []
    position = 0
    while hit := _MATCH_RECORD.match(output, position):
        if len(hits) == MAX_MATCHED_LINES:
            truncation_reason = TruncationReason.TOO_MANY
            break
        hits.append(hit)
        position = hit.end()
    match_length = 0 if pattern.is_regex else len(pattern.text)
    files = [
        MatchedFile(decode_path(path), [_build_matched_line(hit, match_length) for hit in file_hits])
        for path, file_hits in groupby(hits, key=lambda hit: hit[1])
    ]
    return GrepResult(files, truncation_reason)


def _run_grep(
    git: Git, arguments: list[str], is_disconnected: DisconnectCheck
) -> tuple[bytes, TruncationReason | None]:
    output = bytearray()
    field_count = 0
    truncation_reason = None
    # Treat every exit code as a failure, because only stderr reports files that git could not read.
    chunks = read_chunks(
        git, *arguments, timeout=GREP_TIMEOUT_SECONDS, is_disconnected=is_disconnected, success_codes=()
    )
    try:
        with closing(chunks):
            for chunk in chunks:
                output += chunk
                field_count += chunk.count(b"\0")
                if field_count > 3 * (MAX_MATCHED_LINES + 1) or len(output) > _MAX_OUTPUT_BYTES:
                    return bytes(output), TruncationReason.TOO_MANY
    except GitTimeoutError:
        truncation_reason = TruncationReason.TIMEOUT
    except GitError as error:
        if error.stderr.startswith(("fatal: unable to parse object", "fatal: unable to read tree")):
            return bytes(output), TruncationReason.CONTENT_MISSING
        if error.exit_code not in (0, 1):
            reason = error.stderr.rpartition("\n")[2].rpartition(": ")[2]
            raise InvalidInputError(f"That pattern cannot be searched for: {reason}.") from error
        truncation_reason = TruncationReason.CONTENT_MISSING if "unable to read" in error.stderr else None
    return bytes(output), truncation_reason


def _build_matched_line(hit: re.Match[bytes], match_length: int) -> MatchedLine:
    column, text = int(hit[3]) - 1, hit[4].removesuffix(b"\r")
    before = text[max(0, column - _BYTES_BEFORE_MATCH) : column].decode(errors="replace")
    rest = text[column : column + _BYTES_FROM_MATCH].decode(errors="replace")
    return MatchedLine(
        int(hit[2]),
        f"…{before}" if column > _BYTES_BEFORE_MATCH else before,
        rest[:match_length],
        f"{rest[match_length:]}…" if len(text) > column + _BYTES_FROM_MATCH else rest[match_length:],
    )
