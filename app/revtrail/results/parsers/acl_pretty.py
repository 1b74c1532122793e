"""ComputeLibrary's default text output."""

import re

from revtrail.results import models
from revtrail.results.models import Outcome, Report, ReportMetadata, UploadBudget
from revtrail.results.parsers import acl, signatures

_LINE = re.compile(
    rb"\n[ \t]*+(?:"
    rb"Running \[\d+\] '(?P<test>.*)"
    rb"|(?P<level>ERROR|EXPECTED ERROR|WARNING|INFO): ?"
    rb"|(?P<timer>[^\n=]++(?<=AVG)=.*)"
    rb"|(?P<other>Rerun command: |Abandon on first error\.)"
    rb")"
)
_TIMER = re.compile(rb"(.*):\s+AVG=(\d{1,20}(?:\.\d+)?) (\w*)(?:, STDDEV=(?:(\d{1,9}\.\d+)|\S+) %)?")
_HEADER_ENTRY = re.compile(rb"\n[ \t]*+(\w[\w ]{0,40}?) =(?: (.*)|(?=\n))")
_LISTED_TEST = re.compile(rb"\n[ \t]*+" + signatures.LISTING)
_END = re.compile(
    b"|".join(
        [signatures.SUMMARY, signatures.PRETTY_HEADER_PATTERN, signatures.JSON, rb"<\?xml ", rb"<testsuites?[ >]"]
    )
)


class PrettyReader:
    def __init__(self, budget: UploadBudget) -> None:
        self._report = Report(ReportMetadata("acl-pretty", acl.RUNNER, {}), budget)
        self._started = False
        self._in_header = True
        self._samples = 1
        self._name: str | None = None
        self._collector: acl.MessageCollector | None = None
        self._level: bytes | None = None
        self._message = b""
        self._single_samples: dict[str, list[float]] = {}
        self._measured = False

    def parse_text(self, text: bytes) -> bytes | None:
        # Skip this report's first line, which would match as the start of the next report.
        skip = 2 if not self._started and text.startswith(b"\nVersion") else 0
        self._started = True
        end = _END.search(text, skip)
        self._read_lines(text[: end.start()] if end else text)
        if not end:
            return None
        if summary := acl.SUMMARY.match(text, end.start()):
            self._report.summary = acl.read_summary(summary)
            self._report.closed = True
            return text[end.end() :]
        return signatures.slice_from_report(text, end.start())

    def finish_report(self) -> Report | None:
        self._finish_message()
        unfinished = not self._report.closed and not self._measured and self._name is not None
        self._finish_test()
        report = self._report
        if unfinished and report.outcomes[-1] in (Outcome.PASSED, Outcome.SKIPPED, Outcome.EXPECTED_FAILURE):
            report.outcomes[-1] = Outcome.UNKNOWN
        if report.names or report.summary:
            report.is_listing = False
            return report
        return report if report.is_listing or report.origin.header.keys() & {"Version", "Seed"} else None

    def _read_lines(self, text: bytes) -> None:
        if self._in_header:
            self._read_header(text)
        position = 0
        for line in _LINE.finditer(text):
            if self._level:
                self._extend_message(text, position, line.start())
                self._finish_message()
            kind = line.lastgroup
            if kind == "test":
                self._finish_test()
                name = line["test"].rstrip()
                # A name without its closing quote is truncated.
                self._name = acl.decode_text(name[:-1]) if name.endswith(b"'") else None
            elif kind == "timer":
                self._read_timer(line["timer"])
            elif kind == "level":
                self._level = line["level"]
                position = line.end()
        if self._level:
            self._extend_message(text, position, len(text))

    def _read_header(self, text: bytes) -> None:
        if first_test := re.search(signatures.PRETTY_TEST, text):
            text = text[: first_test.start()]
            self._in_header = False
        self._report.is_listing |= bool(_LISTED_TEST.search(text))
        header = self._report.origin.header
        for key, value in _HEADER_ENTRY.findall(text):
            if len(header) < acl.MAX_HEADER_ENTRIES:
                header.setdefault(acl.decode_text(key), acl.decode_text(value[: models.MAX_HEADER_VALUE_BYTES]).strip())
        if re.fullmatch(r"[0-9]{1,9}", iterations := header.get("Iterations", "")):
            self._samples = max(int(iterations) - 1, 1)

    def _extend_message(self, text: bytes, start: int, end: int) -> None:
        remaining_bytes = models.MAX_MESSAGE_LENGTH + 1 - len(self._message)
        self._message += text[start : min(end, start + remaining_bytes)]

    def _finish_message(self) -> None:
        if self._level is None:
            return
        self._collector = self._collector or acl.MessageCollector()
        if self._level == b"INFO":
            self._collector.add_info(self._message)
        elif self._level == b"WARNING":
            self._collector.add_warning(self._message)
        else:
            self._collector.add_error(self._message, expected=self._level != b"ERROR")
        self._level, self._message = None, b""

    def _read_timer(self, line: bytes) -> None:
        if self._name is None or not (match := _TIMER.match(line)):
            return
        label, average, unit, percent = match.groups()
        self._measured = True
        timer, scale = acl.parse_timer_name(acl.decode_text(label)), acl.MICROSECONDS_BY_UNIT.get(unit.decode())
        if timer is None or scale is None:
            return
        mean = float(average) * scale
        if label.startswith(b"Iteration-"):
            self._single_samples.setdefault(timer, []).append(mean)
        elif percent:
            self._report.add_timing(len(self._report.names), timer, mean, float(percent) / 100, self._samples)
        else:
            self._report.add_timing(len(self._report.names), timer, mean)

    def _finish_test(self) -> None:
        report, collector = self._report, self._collector
        if self._name is not None:
            if collector:
                test_index = report.add_test(self._name, collector.outcome, collector.message)
            else:
                test_index = report.add_test(self._name, Outcome.PASSED)
            for timer, samples in self._single_samples.items():
                acl.add_samples(report, test_index, timer, samples)
        self._name, self._collector, self._measured = None, None, False
        self._single_samples.clear()
