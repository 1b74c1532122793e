"""Feeds JUnit XML to lxml, which decodes it and recovers from errors, and reports errors that can hide a test."""

import contextlib
import hashlib
import re
from collections.abc import Iterable
from typing import Any

from lxml import etree

from revtrail.errors import InvalidInputError
from revtrail.results.models import Report, ReportMetadata, UploadBudget
from revtrail.results.parsers.junit_cases import SUITE_TAGS, CaseCollector

_POSSIBLE_END = re.compile(rb"</testsuites?\s*+>|<testsuites?(?![\w:.-])[^<>]*+(?<=/)>")
_DECLARED_ENCODING = re.compile(rb"""<\?xml [^<>]*?encoding\s*=\s*["']([\w.-]{1,40})""")
# Test output often contains characters that XML forbids. They are removed before parsing, because libxml2's recovery
# ends a CDATA section at one and omits every later &lt; and &amp;, and lxml raises on a reference to a surrogate.
_CONTROL_BYTES = bytes(byte for byte in range(0x20) if byte not in b"\t\n\r")
_ILLEGAL_REFERENCE = re.compile(
    rb"&#(?:(?:0*+27|x0*+1[bB]);\[[0-9;?]*+[A-Za-z]"  # A colour code.
    rb"|0*+(?:[1-8]?|1[124-9]|2\d|3[01]|5529[6-9]|55[3-9]\d\d|56\d{3}|57[0-2]\d\d|573[0-3]\d|5734[0-3]|6553[45]);"
    rb"|x0*+(?i:[1-8bcef]?|1[\da-f]|d[89a-f][\da-f]{2}|fff[ef]);)"
)
# Errors after which the parser has still seen every element.
_IGNORED_ERRORS = {
    "ERR_HYPHEN_IN_COMMENT",
    "ERR_INVALID_CHAR",
    "ERR_INVALID_ENCODING",
    "ERR_LT_IN_ATTRIBUTE",
    "ERR_UNSUPPORTED_ENCODING",
    "NS_ERR_UNDEFINED_NAMESPACE",
    "WAR_NS_URI",
}
# libxml2 logs no more errors than this for one document.
_MAX_LOGGED_ERRORS = 100


class JUnitReader:
    """Reads one document from a console log, which may continue after the document's end."""

    def __init__(self, budget: UploadBudget) -> None:
        self._document = _XmlPushParser(budget)
        self._declared_encoding: str | None = None
        self._has_root_end_tag = False

    def parse_text(self, text: bytes) -> bytes | None:
        position = 0
        if self._declared_encoding is None:
            position = 1  # The first text starts with a newline, which must not precede the XML declaration.
            declaration = _DECLARED_ENCODING.match(text, position)
            self._declared_encoding = declaration[1].decode() if declaration else ""
        collector = self._document.collector
        for tag in _POSSIBLE_END.finditer(text):
            ended_suite_count = collector.ended_suite_count
            self._parse_segment(text[position : tag.end()])
            position = tag.end()
            if collector.report.closed:
                return text[position:]
            if collector.ended_suite_count == ended_suite_count:
                self._has_root_end_tag = tag[0] == f"</{collector.root_tag}>".encode()
                if self._document.find_corruption():
                    # The parser has stopped or lost the nesting. Later suites are read as separate reports.
                    collector.report.closed = True
                    return text[position:]
        if text[position:].strip():
            self._has_root_end_tag = False
        self._parse_segment(text[position:])
        return None

    def finish_report(self) -> Report:
        if self._declared_encoding and self._document.has_unreadable_declaration():
            raise InvalidInputError(
                f'declares encoding="{self._declared_encoding}", but its XML declaration cannot be read in that '
                "encoding. Declare the encoding in which the file is saved."
            )
        return self._document.finish_report(has_root_end_tag=self._has_root_end_tag)

    def _parse_segment(self, segment: bytes) -> None:
        self._document.parse_chunk(_ILLEGAL_REFERENCE.sub(b"", segment.translate(None, _CONTROL_BYTES)))


def read_junit_document(chunks: Iterable[bytes], budget: UploadBudget) -> Report | None:
    """Read a file that contains one document and nothing else. Return None if its root is not a JUnit suite."""
    document = _XmlPushParser(budget)
    for chunk in chunks:
        document.parse_chunk(chunk)
    if document.collector.root_tag not in SUITE_TAGS:
        return None
    return document.finish_report(has_root_end_tag=False)


class _XmlPushParser:
    """An lxml push parser and its error log. No tree is built, so a huge log inside a test costs no memory."""

    def __init__(self, budget: UploadBudget) -> None:
        self.collector = CaseCollector(Report(ReportMetadata("junit", "", {}), budget))
        target: Any = self.collector  # The type stubs require every optional method of a target.
        self._parser = etree.XMLParser(target=target, recover=True, resolve_entities="internal", huge_tree=True)
        self._hash = hashlib.sha256()
        self._abort_reason = ""

    def parse_chunk(self, data: bytes) -> None:
        self._hash.update(data)
        if self._abort_reason:
            return
        try:
            self._parser.feed(data)
        except (etree.XMLSyntaxError, UnicodeDecodeError) as error:
            self._abort_reason = str(error)

    def has_unreadable_declaration(self) -> bool:
        errors = self._parser.feed_error_log
        return not self.collector.root_tag and any(error.type_name == "ERR_XMLDECL_NOT_FINISHED" for error in errors)

    def find_corruption(self, *, include_harmless: bool = False) -> str:
        """Describe the first error that can have hidden an element, or return "" if there is none."""
        errors = self._parser.feed_error_log.filter_from_errors()
        for error in errors:
            if include_harmless or error.type_name not in _IGNORED_ERRORS:
                return f"{error.message.strip()}, line {error.line}, column {error.column}"
        return self._abort_reason

    def finish_report(self, *, has_root_end_tag: bool) -> Report:
        """`has_root_end_tag` tells whether the input ended with that tag, whether or not the parser reached it."""
        report = self.collector.report
        is_stalled = has_root_end_tag and not report.closed
        is_closed = report.closed or has_root_end_tag
        corruption = self.find_corruption()
        if not corruption and len(self._parser.feed_error_log.filter_from_errors()) >= _MAX_LOGGED_ERRORS:
            corruption = f"{self.find_corruption(include_harmless=True)}, and too many other errors to check"
        # Closing parses what a stalled parser still buffers. In a truncated document it only adds errors.
        with contextlib.suppress(etree.XMLSyntaxError, UnicodeDecodeError):
            self._parser.close()
        if is_stalled and not corruption:
            corruption = self.find_corruption(include_harmless=True) or "its root element does not end"
        if corruption:
            report.problems.insert(0, f"The XML is corrupt: {corruption}.")
        report.closed = is_closed
        report.digest = self._hash.digest()
        return self.collector.finish_report()
