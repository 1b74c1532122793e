"""ComputeLibrary's JSON output, which a JSON parser cannot read.

Nothing in it is escaped, keys repeat, the summary line may sit inside it, and it may stop anywhere. So each test is
parsed separately, and after corrupt text parsing resumes at the next object that starts with a known key.
"""

import re
from typing import Any

from revtrail.results import models
from revtrail.results.models import Outcome, Report, ReportMetadata, UploadBudget
from revtrail.results.parsers import acl, signatures
from revtrail.results.parsers.acl_json_object import (
    MESSAGE_KEYS,
    Members,
    compile_tokens,
    decode_value,
    parse_test_object,
    split_messages,
    unescape_string,
)

_MAX_TEST_BYTES = 16 * models.MB
_CORRUPT_JSON_PROBLEM = "Part of the JSON is missing or corrupt."

# A report whose first key is not one of those in `signatures.JSON`.
REORDERED_START = compile_tokens(
    r'\{(?=(?: "[^"\n]{1,60}" : (?:"[^"\n]*+"|[\w.+-]++|\[[^\[\]]*+\]|\{[^{}]*+\}) ,){1,200}?'
    r' "(?:Version" : "arm_compute_version=|CommandLine" : "|tests" : \{))'
).pattern

_ENTRY = compile_tokens(r' ,? "([^"\n]{1,60})" : "(.*?)"(?= (?:, "[^"\n]{1,60}" :|\}|Executed\s|\Z))')
_NON_STRING_ENTRY = compile_tokens(r' ,? "(?!(?:list_)?tests")[^"\n]{1,60}" : (?!")')
_TESTS = compile_tokens(r' ,? "tests" : \{')
_HEADER_END = compile_tokens(r'"(?:list_)?tests" : \{|" (?:Executed\s.* )?\}(?=\s)')
_TEST_BOUNDARY = compile_tokens(rf'" : \{{ "(?:(?:{"|".join(MESSAGE_KEYS)})" : \[|(?:measurements|layer_data)" : \{{)')
_RERUN = r"(?:Rerun\scommand:.*+ )?"
_TEST_NAME = compile_tokens(rf' {_RERUN},? "([^"\n]*+(?:"(?! : \{{)[^"\n]*+)*+)" : (?=\{{)')
_TESTS_END = compile_tokens(rf" {_RERUN}\}}")
_REPORT_END = compile_tokens(r" (?:Executed\s.*+ )?\}")
_FIRST_ERROR = compile_tokens(r'"errors" : \[ "((?s:.*?))(?:" \] , "\w++" :|\Z)')
_NEXT_REPORT = re.compile(
    b"|".join([signatures.PRETTY_HEADER_PATTERN, signatures.JSON, b"\n" + signatures.PRETTY_TEST, rb"<\?xml "])
)


def _has_json_structure(string: bytes) -> bool:
    """Detect deleted text in `string`: in an intact string, unescaped quotes are paired and inside words."""
    if b'"' not in string:
        return False
    unescaped = string.replace(b'\\"', b"")
    return unescaped.count(b'"') % 2 == 1 or bool(re.search(rb'"\s*[:,]|,"', unescaped))


def _find_next_report(text: bytes, position: int) -> int | None:
    """Return the offset of the next report in `text`. The value of a key is not one, even if it starts with "Seed"."""
    for start in _NEXT_REPORT.finditer(text, position):
        if not (start[0].startswith(b"{") and text.endswith((b'" : ', b'": ', b'":'), 0, start.start())):
            return start.start()
    return None


class JsonReader:
    def __init__(self, budget: UploadBudget) -> None:
        self._report = Report(ReportMetadata("acl-json", acl.RUNNER, {}), budget)
        self._text = b""
        self._started = False
        self._in_header = True
        self._is_escaped = False

    def parse_text(self, text: bytes) -> bytes | None:
        next_report = _find_next_report(text, 0 if self._started else 2)
        self._started = True
        self._text += text[:next_report]
        rest = self._read_buffer(is_final=next_report is not None)
        if next_report is not None:
            return (rest or b"") + text[next_report:]
        if rest is None and len(self._text) > _MAX_TEST_BYTES:
            return b""
        return rest

    def finish_report(self) -> Report | None:
        report = self._report
        if not report.closed and not report.is_listing:
            self._read_buffer(is_final=True)
        if not report.closed and (test := _TEST_NAME.match(self._text)) and not report.is_listing:
            self._add_corrupt_test(test[1], self._text[test.end() :])
        header = report.origin.header
        is_report = report.names or "CommandLine" in header or b"arm_compute_version" in self._text
        return report if is_report or "arm_compute_version" in header.get("Version", "") else None

    def _read_buffer(self, *, is_final: bool) -> bytes | None:
        if self._in_header:
            if not (is_final or _HEADER_END.search(self._text) or _TEST_BOUNDARY.search(self._text)):
                return None
            if (rest := self._read_header()) is not None:
                return rest
        return self._read_tests()

    def _read_header(self) -> bytes | None:
        text, header = self._text, self._report.origin.header
        self._in_header = False
        self._is_escaped = b'" : ' not in text[:200]
        position = self._read_entries(text, 2)
        if re.match(rb'\s*,\s*"list_tests"', text[position : position + 40]):
            self._report.is_listing = True
            return text[position:]
        if end := _REPORT_END.match(text, position):
            return self._close_report(end)
        if tests := _TESTS.match(text, position):
            self._text = text[tests.end() :]
        elif "CommandLine" not in header and b"arm_compute" not in text[:100] and not _TEST_BOUNDARY.search(text):
            self._text = b""
            return text[position:]  # Some other program's JSON.
        return None

    def _read_entries(self, text: bytes, position: int) -> int:
        """Store the string entries from `position` on in the header. Return the offset after the last entry."""
        for _ in range(acl.MAX_HEADER_ENTRIES):
            if (entry := _ENTRY.match(text, position)) and not _has_json_structure(entry[2]):
                value = self._decode_string(entry[2][: models.MAX_HEADER_VALUE_BYTES])
                self._report.origin.header[acl.decode_text(entry[1])] = value.strip()
                position = entry.end()
            elif (entry := _NON_STRING_ENTRY.match(text, position)) and (
                decoded := decode_value(value_text := text[entry.end() : entry.end() + models.MAX_HEADER_VALUE_BYTES])
            ):
                # A test outside "tests" is the result of a deleted range of text.
                if b'"expected_errors"' in value_text[: decoded[1]]:
                    break
                position = entry.end() + decoded[1]
            else:
                break
        return position

    def _read_tests(self) -> bytes | None:
        """Consume the complete tests in the buffer. Once the report has ended, return the text after it."""
        text, position = self._text, 0
        boundary = _TEST_BOUNDARY.search(text)
        while True:
            test = _TEST_NAME.match(text, position)
            if test and test[1] and not _has_json_structure(test[1]):
                name, start = test[1], test.end()
            elif not test and (end := self._match_report_end(text, position)):
                return self._close_report(end)
            elif boundary:
                self._report.add_problem(_CORRUPT_JSON_PROBLEM)
                name = text[position : boundary.start()].rpartition(b'"')[2][-models.MAX_NAME_LENGTH :]
                name, start = name.strip() or b"(name lost)", text.index(b"{", boundary.start())
            else:
                break
            if boundary and boundary.start() < start:
                boundary = _TEST_BOUNDARY.search(text, start)
            data = text[start : boundary.start() if boundary else None]
            if parsed := parse_test_object(data, is_escaped=self._is_escaped):
                self._add_test(name, parsed[0])
                position = start + parsed[1]
            elif boundary:
                self._report.add_problem(_CORRUPT_JSON_PROBLEM)
                self._add_corrupt_test(name, data)
                position = start + max(data.rfind(b'"'), 1)
            else:
                # The rest of the object may be in the next block.
                self._text = b'"' + name + b'" : ' + data
                return None
        self._text = text[position:]
        return None

    def _match_report_end(self, text: bytes, position: int) -> re.Match[bytes] | None:
        if tests_end := _TESTS_END.match(text, position):
            return _REPORT_END.match(text, self._read_entries(text, tests_end.end()))
        return None

    def _close_report(self, end: re.Match[bytes]) -> bytes:
        self._report.closed = True
        if summary := acl.SUMMARY.search(end[0]):
            self._report.summary = acl.read_summary(summary)
        rest = end.string[end.end() :]
        if (not summary and b"Executed" in end[0]) or rest.startswith((b"}", b',"')):
            self._report.add_problem(_CORRUPT_JSON_PROBLEM)
        return rest

    def _add_test(self, raw_name: bytes, members: Members) -> None:
        name = self._decode_string(raw_name)
        if not members:
            self._report.add_test(name, Outcome.PASSED)
            self._report.names_only = True
            return
        errors, expected_errors, infos = members["errors"], members["expected_errors"], members["infos"]
        warnings = members.get("warnings")
        if errors or expected_errors or infos or warnings:
            collector = acl.MessageCollector()
            # The printer writes every string of a list but the first as "".
            if expected_errors:
                collector.add_error(expected_errors[0], expected=True)
            if errors:
                collector.add_error(errors[0], expected=False)
            for warning in warnings or ():
                collector.add_warning(warning)
            for info in infos or ():
                collector.add_info(info)
            test_index = self._report.add_test(name, collector.outcome, collector.message)
        else:
            test_index = self._report.add_test(name, Outcome.PASSED)
        if measurements := members.get("measurements"):
            self._add_timers(test_index, measurements)

    def _add_corrupt_test(self, raw_name: bytes, data: bytes) -> None:
        """Add a test whose object is truncated or corrupt. Its outcome is unknown, unless `data` contains an error."""
        name = self._decode_string(raw_name)
        if error := _FIRST_ERROR.search(data):
            collector = acl.MessageCollector()
            collector.add_error(split_messages(error[1], is_escaped=self._is_escaped)[0], expected=False)
            self._report.add_test(name, collector.outcome, collector.message)
        else:
            self._report.add_test(name, Outcome.UNKNOWN)

    def _add_timers(self, test_index: int, measurements: Any) -> None:
        samples: dict[str, list[float]] = {}
        for label, pairs in measurements if isinstance(measurements, tuple) else ():
            # Timestamps are lists of strings, and other instruments have units that are not times.
            try:
                fields = dict(pairs)
                scale = acl.MICROSECONDS_BY_UNIT[fields["unit"]]
                values = [value * scale for value in fields["raw"]]
            except KeyError, TypeError, ValueError:
                continue
            if values and (timer := acl.parse_timer_name(label)) is not None:
                samples.setdefault(timer, []).extend(values)
        for timer, values in samples.items():
            acl.add_samples(self._report, test_index, timer, values)

    def _decode_string(self, text: bytes) -> str:
        return acl.decode_text(unescape_string(text, is_escaped=self._is_escaped))
