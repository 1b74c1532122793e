"""Converts the parser events of one JUnit document to test results."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from revtrail.errors import InvalidInputError, TooLargeError
from revtrail.results import models
from revtrail.results.models import DURATION, FAILING, PASSING, Counts, Outcome, Report, ReportMetadata, Scope
from revtrail.results.parsers.junit_names import build_scope_label

SUITE_TAGS = {"testsuite", "testsuites"}
_CHILD_OUTCOMES = {
    "failure": Outcome.FAILED,
    "error": Outcome.CRASHED,
    "skipped": Outcome.SKIPPED,
    "flakyFailure": Outcome.PASSED_ON_RETRY,
    "flakyError": Outcome.PASSED_ON_RETRY,
}
_FAILED_RERUNS = {"rerunFailure": Outcome.FAILED, "rerunError": Outcome.CRASHED}
_RETRY_TAGS = {"flakyFailure", "flakyError", *_FAILED_RERUNS}
# The values of a test's `status` and `result` attributes. Any other value may indicate a failure.
_STATED_OUTCOMES = {
    **dict.fromkeys(("", "run", "completed", "pass", "passed", "ok", "success", "successful", "0"), Outcome.PASSED),
    **dict.fromkeys(("disabled", "notrun", "skip", "skipped", "suppressed", "ignored", "pending"), Outcome.SKIPPED),
    **dict.fromkeys(("fail", "failed", "failure"), Outcome.FAILED),
    **dict.fromkeys(("error", "crashed", "timeout", "timedout"), Outcome.CRASHED),
}
# CTest writes these as skipped, yet fails the run for them.
_CTEST_COULD_NOT_START = re.compile(r"(?!SKIP_|Disabled).")
# Best first. The worst child element decides a case's outcome.
_SEVERITY = [
    Outcome.SKIPPED,
    Outcome.PASSED,
    Outcome.PASSED_ON_RETRY,
    Outcome.EXPECTED_FAILURE,
    Outcome.UNKNOWN,
    Outcome.CRASHED,
    Outcome.FAILED,
]
_PYTEST_TEARDOWN_MESSAGES = ("failed on teardown with", "test teardown failure")
# Timestamp 0 in any time zone. GoogleTest writes it, with result="completed", for a test that never started.
_EPOCH_TIMESTAMP = re.compile(r"(?:1970-01-01|1969-12-31)T\d\d:(?:00|30|45):00(?:\.000)?Z?")
_NODE_FAILURE_COMMENT = re.compile(r" (?:fail|cancelled) [1-9]\d* ")
_UNTIMED_OUTCOMES = {Outcome.SKIPPED, Outcome.UNKNOWN}
_MAX_TOTALS_PROBLEMS = 5


@dataclass(slots=True)
class _Case:
    name: str
    attributes: Mapping[str, str]
    outcome: Outcome | None = None
    message: str = ""
    output: str = ""
    rerun_outcome: Outcome | None = None
    is_todo: bool = False
    is_teardown: bool = False


@dataclass(slots=True)
class _Result:
    name: str
    scope: Scope
    outcome: Outcome
    message: str
    time: str = ""
    is_teardown: bool = False


@dataclass(slots=True)
class _Suite:
    attributes: Mapping[str, str]
    # The names of the enclosing <testsuite> elements and of this one.
    path: tuple[str, ...]
    index: int
    is_pytest: bool
    attempts_before: int
    failures_before: int
    # By the classname and file attributes of a case.
    scopes: dict[tuple[str, str], Scope] = field(default_factory=dict)
    # The index in the report of the latest case with each name.
    indexes: dict[str, int] = field(default_factory=dict)
    # Results that may be further records of an earlier case. The end of the suite decides.
    repeats: list[_Result] = field(default_factory=list)


@dataclass
class CaseCollector:
    """The lxml parser target. It counts tests itself, because writers define their totals differently."""

    report: Report
    root_tag: str = ""
    runner: str = ""
    depth: int = 0
    attempts: int = 0
    failures: int = 0
    started_suite_count: int = 0
    ended_suite_count: int = 0
    suites: list[_Suite] = field(default_factory=list)
    case: _Case | None = None
    text: str | None = None
    heading: str = ""
    has_node_failures: bool = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.depth += 1
        if self.depth > models.MAX_XML_DEPTH:
            raise TooLargeError(f"The XML is nested more than {models.MAX_XML_DEPTH} elements deep.")
        tag = tag.rpartition("}")[2]
        self.root_tag = self.root_tag or tag
        if tag in SUITE_TAGS:
            self._start_suite(tag, attributes)
        elif not self.suites:
            return
        elif tag == "testcase":
            if self.case:
                self._finish_case(is_complete=False)
            self.attempts += 1
            self.case = _Case(_build_case_name(attributes), attributes)
        elif self.case:
            self._start_child(self.case, tag, attributes)
        elif tag in ("failure", "error"):
            self.failures += 1
            name = self.suites[-1].attributes.get("name") or "(suite)"
            self._add_result(_Result(name, self._get_scope({}), Outcome.CRASHED, attributes.get("message", "")))

    def data(self, text: str) -> None:
        if self.text is not None and len(self.text) <= models.MAX_MESSAGE_LENGTH:
            self.text += text

    def end(self, tag: str) -> None:
        self.depth -= 1
        tag = tag.rpartition("}")[2]
        if tag == "testcase":
            self._finish_case(is_complete=True)
        elif tag in SUITE_TAGS:
            self._finish_case(is_complete=False)
            self._resolve_repeats()
            self._check_totals(self.suites.pop())
            self.ended_suite_count += 1
            self.report.closed = self.depth == 0
        elif self.case and self.text is not None and tag != "stackTrace":
            text, self.text = self.text.strip(), None
            if tag == "system-out":
                self.case.output = text
            elif len(self.case.message) <= models.MAX_MESSAGE_LENGTH:
                repeats_heading = self.heading in text[: len(self.heading) + 200]
                self.case.message += (text if repeats_heading else f"{self.heading}\n{text}".strip()) + "\n\n"

    def comment(self, text: str) -> None:
        if self.depth == 1 and _NODE_FAILURE_COMMENT.fullmatch(text):
            self.has_node_failures = True

    def doctype(self, *_declaration: str | None) -> None:
        raise InvalidInputError("has a DOCTYPE, which can declare XML entities. They are not read.")

    def close(self) -> None:
        """Do nothing. lxml requires this method of a target."""

    def finish_report(self) -> Report:
        self._finish_case(is_complete=False)
        while self.suites:
            self._resolve_repeats()
            self._count_missing_tests(self.suites.pop())
        # Node writes a test that has subtests as a <testsuite>, and its failure only in the closing comments.
        if self.has_node_failures and not Counts.from_outcomes(self.report.outcomes).failing_count:
            self.report.add_problem("Node's summary counts a failed or cancelled test, but no test case shows one.")
        self.report.origin = ReportMetadata("junit", self.runner, {})
        return self.report

    def _start_suite(self, tag: str, attributes: Mapping[str, str]) -> None:
        runner = _detect_runner(attributes)
        self.runner = self.runner or runner
        root = self.suites[0].attributes if self.suites else {}
        path = self.suites[-1].path if self.suites else ()
        if tag == "testsuite":
            # Playwright, whose root has an id, writes the project (the browser) as the hostname.
            project = attributes.get("hostname", "") if "id" in root else ""
            path += (project, attributes.get("name", ""))
        is_pytest = runner == "pytest" or root.get("name") == "pytest tests"
        self.suites.append(_Suite(attributes, path, self.started_suite_count, is_pytest, self.attempts, self.failures))
        self.started_suite_count += 1

    def _start_child(self, case: _Case, tag: str, attributes: Mapping[str, str]) -> None:
        self.attempts += tag in _RETRY_TAGS
        if outcome := _CHILD_OUTCOMES.get(tag):
            self.heading, self.text = attributes.get("message", "").strip(), ""
            if attributes.get("type") == "pytest.xfail":
                outcome = Outcome.EXPECTED_FAILURE
            elif tag == "skipped" and attributes.get("type") == "todo":
                case.is_todo = True
                self.heading = "" if self.heading == "true" else self.heading
            elif tag == "skipped" and self.runner == "CTest" and _CTEST_COULD_NOT_START.match(self.heading):
                outcome = Outcome.FAILED
            elif tag == "error" and case.outcome is None:
                case.is_teardown = self.heading.startswith(_PYTEST_TEARDOWN_MESSAGES)
            self.failures += tag != "skipped"
            case.outcome = max(outcome, case.outcome or outcome, key=_SEVERITY.index)
        elif tag in _FAILED_RERUNS:
            case.rerun_outcome = _FAILED_RERUNS[tag]
        elif tag == "system-out" and case.outcome in FAILING:
            self.text = ""

    def _finish_case(self, *, is_complete: bool) -> None:
        case, self.case, self.text = self.case, None, None
        if case is None:
            return
        attributes = case.attributes
        outcome = _get_case_outcome(case)
        message = case.message.strip() or case.output
        if outcome not in FAILING:
            if not is_complete:
                outcome = Outcome.UNKNOWN
            elif not case.name and list(attributes) == ["time"]:
                self.report.add_problem("A test has only a time, which is how pytest records an interrupted run.")
                self.attempts -= 1
                return
            elif outcome is Outcome.PASSED and "result" in attributes and self._is_unstarted(attributes):
                outcome, message = Outcome.UNKNOWN, f"The test never started: timestamp={attributes['timestamp']}."
                self.report.add_problem(
                    "GoogleTest lists tests that never started, as it does when a global environment skips or fails."
                )
        name, scope = case.name or "(no name)", self._get_scope(attributes)
        result = _Result(name, scope, outcome, message, attributes.get("time", ""), case.is_teardown)
        suite = self.suites[-1]
        is_repeat = (suite.is_pytest or case.is_teardown) and name in suite.indexes
        if is_repeat and len(suite.repeats) < self.report.budget.tests:
            suite.repeats.append(result)
        else:
            self._add_result(result)

    def _is_unstarted(self, attributes: Mapping[str, str]) -> bool:
        timestamp = attributes.get("timestamp", "")
        # On a board without a clock, the root element has the same timestamp.
        return bool(_EPOCH_TIMESTAMP.fullmatch(timestamp)) and timestamp != self.suites[0].attributes.get("timestamp")

    def _get_scope(self, attributes: Mapping[str, str]) -> Scope:
        suite = self.suites[-1]
        key = (attributes.get("classname", ""), attributes.get("file", ""))
        if (scope := suite.scopes.get(key)) is None:
            scope = suite.scopes[key] = Scope(build_scope_label(suite.path, *key), suite.index)
        return scope

    def _add_result(self, result: _Result) -> None:
        index = self.report.add_test(result.name, result.outcome, result.message)
        self.report.scopes.append(result.scope)
        self.suites[-1].indexes[result.name] = index
        if result.time and result.outcome not in _UNTIMED_OUTCOMES:
            # Surefire groups thousands with a comma.
            time = result.time.replace(",", "") if result.time.rfind(",") < result.time.rfind(".") else result.time
            try:
                self.report.add_timing(index, DURATION, float(time) * 1e6)
            except ValueError:
                return

    def _resolve_repeats(self) -> None:
        """Merge the two kinds of record that pytest writes for a test that it has already listed.

        An error in teardown follows a failure as a second <testcase>. pytest-rerunfailures leaves an empty
        <testcase> for each failed attempt before the last, which the suite's `tests` attribute does not count.
        """
        suite, report = self.suites[-1], self.report
        teardown_count = sum(result.is_teardown for result in suite.repeats)
        case_count = self.attempts - suite.attempts_before - teardown_count
        has_reruns = suite.is_pytest and _parse_count(suite.attributes, "tests") not in (0, case_count)
        for result in suite.repeats:
            index = suite.indexes[result.name]
            previous = report.outcomes[index]
            if result.is_teardown and previous == Outcome.FAILED:
                report.set_message(index, f"{report.messages.get(index, '')}\n\n{result.message}".strip())
            elif has_reruns and previous in PASSING:
                is_pass = result.outcome is Outcome.PASSED
                report.outcomes[index] = Outcome.PASSED_ON_RETRY if is_pass else result.outcome
                if result.message:
                    report.set_message(index, result.message)
            else:
                self._add_result(result)

    def _check_totals(self, suite: _Suite) -> None:
        if len(self.report.problems) >= _MAX_TOTALS_PROBLEMS:
            return
        name = suite.attributes.get("name", "")[:100]
        failure_count = _parse_count(suite.attributes, "failures") + _parse_count(suite.attributes, "errors")
        if failure_count and self.failures == suite.failures_before:
            self.report.add_problem(
                f"Suite “{name}” counts {failure_count:,} failures or errors, but none of its tests shows one."
            )
        declared_count, case_count = _parse_count(suite.attributes, "tests"), self.attempts - suite.attempts_before
        # pytest counts subtests, and writes no element for those that pass.
        if declared_count > case_count and self.runner != "pytest" and not suite.is_pytest:
            self.report.add_problem(f"Suite “{name}” counts {declared_count:,} tests, but contains {case_count:,}.")
            self._count_missing_tests(suite)

    def _count_missing_tests(self, suite: _Suite) -> None:
        missing_count = _parse_count(suite.attributes, "tests") - (self.attempts - suite.attempts_before)
        self.report.missing_test_count = max(self.report.missing_test_count, missing_count)


def _parse_count(attributes: Mapping[str, str], key: str) -> int:
    value = attributes.get(key, "")
    return int(value) if value.isdecimal() and len(value) <= 9 else 0


def _get_case_outcome(case: _Case) -> Outcome:
    if case.outcome in FAILING:
        return Outcome.EXPECTED_FAILURE if case.is_todo else case.outcome
    if case.rerun_outcome and case.outcome is None:
        return case.rerun_outcome
    if case.outcome or not ("status" in case.attributes or "result" in case.attributes):
        return case.outcome or Outcome.PASSED
    status = _STATED_OUTCOMES.get(case.attributes.get("status", "").lower(), Outcome.UNKNOWN)
    result = _STATED_OUTCOMES.get(case.attributes.get("result", "").lower(), Outcome.UNKNOWN)
    return result if status is Outcome.PASSED or result in FAILING else status


def _build_case_name(attributes: Mapping[str, str]) -> str:
    name, classname = attributes.get("name", ""), attributes.get("classname", "")
    # CTest repeats the name as the class.
    return f"{classname}.{name}" if classname and name and classname != name else name or classname


def _detect_runner(suite: Mapping[str, str]) -> str:
    if suite.get("name") in ("pytest", "pytest tests"):
        return "pytest"
    if suite.get("name") == "AllTests":
        return "GoogleTest"
    if "disabled" in suite and "hostname" in suite and "errors" not in suite:
        return "CTest"
    return "Surefire" if any("surefire" in value for value in suite.values()) else ""
