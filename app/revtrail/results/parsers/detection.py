"""Decodes an uploaded file, finds the reports in it, and passes each to its parser.

Every file is treated as a console log, which may contain other text around its reports.
"""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Protocol

from revtrail.errors import InvalidInputError, TooLargeError
from revtrail.results import models
from revtrail.results.models import Report, UploadBudget
from revtrail.results.parsers import signatures
from revtrail.results.parsers.acl_json import REORDERED_START, JsonReader
from revtrail.results.parsers.acl_pretty import PrettyReader
from revtrail.results.parsers.junit import JUnitReader, read_junit_document

BLOCK_BYTES = 256 * 1024
# An XML declaration is recognised only in one block with its root element, which may begin a very long line.
_MIN_BLOCK_BYTES = 64 * 1024
_GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)
# Colours, cursor movements and Jenkins' hidden console notes.
_ESCAPE = re.compile(rb"\x1b\[(?:8mha:[A-Za-z0-9+/=]*|[0-9;?]*[A-Za-z])")
_NO_BREAK_SPACE = b"\xc2\xa0"  # From a log that was copied out of a browser.
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Reader(Protocol):
    def parse_text(self, text: bytes) -> bytes | None:
        """Parse `text`. Once the report has ended, return the text that follows it."""

    def finish_report(self) -> Report | None:
        """Return the report, or None if its start pattern was a false match."""


_START_PATTERNS = [
    signatures.PRETTY_MARKER_PATTERN,
    signatures.JSON,
    REORDERED_START,
    signatures.JSON_TEST,
    signatures.XML,
    signatures.LISTING,
]
_START = re.compile(b"|".join(_START_PATTERNS))


def read_console(blocks: Iterable[bytes], budget: UploadBudget) -> list[Report]:
    reports: list[Report | None] = []
    prefixes = _LinePrefixes()
    reader: Reader | None = None
    for block in blocks:
        text: bytes | None = prefixes.strip_prefixes(block)
        while text:
            if reader is None:
                if not (start := _START.search(text)):
                    break
                reader = _select_reader(start[0])(budget)
                line_start = text.rfind(b"\n", 0, start.start()) + 1
                prefix, text = text[line_start : start.start()], b"\n" + text[start.start() :]
                text = prefixes.add_prefix(prefix, text)
                _count_report(budget)
            text = reader.parse_text(text)
            if text is not None:
                reports.append(reader.finish_report())
                reader = None
    if reader is not None:
        reports.append(reader.finish_report())
    return [report for report in reports if report]


def _select_reader(start: bytes) -> Callable[[UploadBudget], Reader]:
    if start.startswith(b"<!"):
        raise InvalidInputError("declares XML entities, which no JUnit writer does. They are not read.")
    if start.startswith(b"<"):
        return JUnitReader
    return JsonReader if start.startswith((b"{", b'"')) else PrettyReader


def _count_report(budget: UploadBudget) -> None:
    budget.reports -= 1
    if budget.reports < 0:
        raise TooLargeError(f"The upload contains more than {models.MAX_REPORTS:,} reports. Send it as several runs.")


class _LinePrefixes:
    """Strips the prefix that a CI system adds to every line: a timestamp, a job name, or both.

    The formats cannot be enumerated, so a pattern is inferred from the first line of each report.
    """

    _MAX_PATTERNS = 16
    _MAX_PREFIX_BYTES = 200
    _VARIABLE_PART = re.compile(
        rb" *\d+|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b"
    )

    def __init__(self) -> None:
        self._patterns: list[re.Pattern[bytes]] = []

    def strip_prefixes(self, text: bytes) -> bytes:
        for pattern in self._patterns:
            text = pattern.sub(b"\n", text)
        return text

    def add_prefix(self, prefix: bytes, text: bytes) -> bytes:
        """Add a pattern for `prefix`, and return `text` with its matches removed."""
        if not prefix.strip() or len(prefix) > self._MAX_PREFIX_BYTES or len(self._patterns) == self._MAX_PATTERNS:
            return text
        words = prefix.rstrip()
        fixed_parts = [re.escape(part) for part in self._VARIABLE_PART.split(words)]
        padding = rb"[ \t]{0,%d}" % (len(prefix) - len(words))
        pattern = re.compile(b"\n" + rb"(?> *\d+|[A-Z][a-z]{2})".join(fixed_parts) + padding)
        self._patterns.append(pattern)
        return pattern.sub(b"\n", text)


def read_file(name: str, file: IO[bytes], budget: UploadBudget) -> list[Report]:
    """Return every report in the seekable `file`. A console log may contain several."""
    content = _FileContent(file)
    budget.unpacked_bytes -= content.measure_size(budget.unpacked_bytes)
    if budget.unpacked_bytes < 0:
        raise TooLargeError(
            f"The upload is larger than {models.MAX_UNPACKED_BYTES // models.MB} MB once unpacked. "
            "Send it as several runs, or print less with --log-level=warnings."
        )
    try:
        reports = _read_reports(content, budget)
    except InvalidInputError as error:
        raise InvalidInputError(f"{name} {error}") from None
    if not reports:
        raise InvalidInputError(f"{name} {_explain_missing_results(content)}")
    reports = [report for report in reports if not report.is_listing]
    if not reports:
        raise InvalidInputError(
            f"{name} is a --list-tests listing: it names tests but holds no results. Send a run's output."
        )
    for report in reports:
        report.source = name
        if content.is_corrupt:
            report.add_problem("The gzip file is truncated or corrupt.")
    return reports


def is_within_size(files: Iterable[IO[bytes]], max_bytes: int) -> bool:
    """Return whether the seekable `files` total at most `max_bytes` once decompressed."""
    for file in files:
        max_bytes -= _FileContent(file).measure_size(max_bytes)
        if max_bytes < 0:
            return False
    return True


def _read_reports(content: _FileContent, budget: UploadBudget) -> list[Report]:
    if not next(content.iter_chunks(), b"").startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return read_console(_iter_normalized_blocks(content), budget)
    # The console reader searches for ASCII bytes, so only lxml can read this file.
    if report := read_junit_document(content.iter_chunks(), budget):
        return [report]
    raise InvalidInputError("is UTF-16, as Windows PowerShell's > writes it. Save it as UTF-8.")


class _FileContent:
    """The bytes of a file, decompressed if it is gzip. They can be read more than once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.is_corrupt = False

    def iter_chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        is_gzip = self._file.read(2) == b"\x1f\x8b"
        self._file.seek(0)
        if not is_gzip:
            yield from iter(lambda: self._file.read(BLOCK_BYTES), b"")
            return
        chunk = io.BytesIO()
        try:
            with gzip.GzipFile(fileobj=self._file, mode="rb") as unpacked:
                # `read` discards the data that it has decompressed when it reaches corrupt input. `read1` does not.
                while chunk.write(unpacked.read1(BLOCK_BYTES)):
                    if chunk.tell() >= BLOCK_BYTES:
                        yield chunk.getvalue()
                        chunk = io.BytesIO()
        except _GZIP_ERRORS:
            self.is_corrupt = True
        yield chunk.getvalue()

    def measure_size(self, limit: int) -> int:
        size = 0
        for chunk in self.iter_chunks():
            size += len(chunk)
            if size > limit:
                break
        return size


def _iter_normalized_blocks(content: _FileContent) -> Iterator[bytes]:
    """Yield normalized blocks in which a newline precedes every line. Only a very long line spans two blocks."""
    remainder = b"\n"
    for chunk in content.iter_chunks():
        text = remainder + chunk
        split_offset = _find_split_offset(text)
        if split_offset < _MIN_BLOCK_BYTES:
            remainder = text
        else:
            remainder = text[split_offset:]
            yield _normalize_text(text[:split_offset])
    yield _normalize_text(remainder)


def _find_split_offset(text: bytes) -> int:
    line_end = max(text.rfind(b"\n"), text.rfind(b"\r"))
    if line_end >= 0 and len(text) - line_end <= BLOCK_BYTES:
        return len(text[:line_end].rstrip(b"\r"))
    return max(text.rfind(b">"), text.rfind(b"}")) + 1 or len(text)


def _normalize_text(text: bytes) -> bytes:
    text = _ESCAPE.sub(b"", text.replace(b"\0", b"").replace(_BYTE_ORDER_MARK, b""))
    text = text.replace(_NO_BREAK_SPACE, b" ")
    return text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _explain_missing_results(content: _FileContent) -> str:
    start = next(content.iter_chunks(), b"")
    if content.is_corrupt:
        return "is a gzip file that is truncated or corrupt."
    if not start.strip():
        return "is empty. A test binary prints nothing at --log-level=none, or when it dies at once."
    if start.startswith((b"PK\x03\x04", b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd")):
        return "is an archive, and only gzip is unpacked. Send the files that are in it."
    return "holds no test results. Send the pretty or JSON output of a ComputeLibrary test binary, or JUnit XML."
