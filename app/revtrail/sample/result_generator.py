"""Generates synthetic test results in each supported format, for the sample, tests and benchmarks."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape, quoteattr

from revtrail.results.models import WALL_CLOCK, Outcome


@dataclass(frozen=True, slots=True)
class SyntheticTest:
    name: str
    outcome: Outcome = Outcome.PASSED
    message: str = "Expectation 'valid' failed."
    microseconds: Sequence[float] = (10.0,)


def build_header(
    commit: str, *options: str, seed: int = 1, iterations: int = 1, mode: str = "PRECOMMIT"
) -> dict[str, str]:
    build = "{'os': 'linux', 'arch': 'armv8a', 'neon': '1', 'opencl': '0'}"
    return {
        "Version": f"arm_compute_version=v0.0-unreleased Build options: {build} Git hash=b'{commit}'",
        "CommandLine": " ".join(["./arm_compute_validation", *options, ""]),
        "Seed": str(seed),
        "Iterations": str(iterations),
        "Threads": "1",
        "Dataset mode": mode,
    }


def format_pretty(entries: dict[str, str], tests: Sequence[SyntheticTest]) -> str:
    lines = [f"{key} = {value}" for key, value in entries.items()]
    for number, test in enumerate(tests):
        lines.append(f"Running [{number}] '{test.name}'")
        errors, expected, warnings, infos = _get_messages(test)
        lines += [f"WARNING: {text}" for text in warnings]
        lines += [f"INFO: {text}" for text in infos]
        lines += [f"ERROR: {text}" for text in errors] + [f"EXPECTED ERROR: {text}" for text in expected]
        if _is_timed(test):
            lines.append(f"  {WALL_CLOCK}:    {_format_statistics(test.microseconds)}")
    return "\n".join([*lines, format_summary(tests)])


def format_summary(tests: Sequence[SyntheticTest]) -> str:
    count = Counter(test.outcome for test in tests)
    return (
        f"Executed {len(tests)} test(s) ({count[Outcome.PASSED] + count[Outcome.SKIPPED]} passed, "
        f"{count[Outcome.EXPECTED_FAILURE]} expected failures, {count[Outcome.FAILED]} failed, "
        f"{count[Outcome.CRASHED]} crashed, 0 disabled) in 1 second(s)\n"
    )


def format_acl_json(entries: dict[str, str], tests: Sequence[SyntheticTest]) -> str:
    """Return ComputeLibrary's JSON output. Strings are unescaped, as the real printer writes them."""
    fields = [f'"{key}" : "{value}"' for key, value in entries.items()]
    return "{" + ",".join([*fields, '"tests" : {' + ",".join(map(_format_json_test, tests))]) + "}}\n"


def format_junit(tests: Sequence[SyntheticTest]) -> str:
    children = {Outcome.FAILED: "failure", Outcome.CRASHED: "error", Outcome.SKIPPED: "skipped"}
    cases = []
    for test in tests:
        classname, _, name = test.name.rpartition(".")
        tag = children.get(test.outcome)
        child = f"<{tag} message={quoteattr(test.message)}>{escape(test.message)}</{tag}>" if tag else ""
        attributes = f'classname={quoteattr(classname)} name={quoteattr(name)} time="{test.microseconds[0] / 1e6:.6f}"'
        cases.append(f"<testcase {attributes}>{child}</testcase>")
    return (
        '<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests">'
        f'<testsuite name="pytest" tests="{len(tests)}">{"".join(cases)}</testsuite></testsuites>'
    )


def _format_json_test(test: SyntheticTest) -> str:
    errors, expected, warnings, infos = (
        ",".join('"' + "".join(f"{line}; " for line in text.splitlines()) + '"' for text in texts)
        for texts in _get_messages(test)
    )
    raw = ",".join(f"{sample:.4f}" for sample in test.microseconds)
    timers = f'"{WALL_CLOCK}" : {{"raw" : [{raw}],"unit" : "us"}}' if _is_timed(test) else ""
    return (
        f'"{test.name}" : {{"errors" : [{errors}], "expected_errors" : [{expected}], '
        f'"warnings" : [{warnings}], "infos" : [{infos}],"measurements" : {{{timers}}}}}'
    )


def _get_messages(test: SyntheticTest) -> tuple[list[str], list[str], list[str], list[str]]:
    """Return the errors, expected errors, warnings and infos of `test`."""
    match test.outcome:
        case Outcome.FAILED:
            return [f"ERROR: {test.message}\n"], [], [], []
        case Outcome.CRASHED:
            return [test.message], [], [], []
        case Outcome.EXPECTED_FAILURE:
            return [], [f"ERROR: {test.message}\n"], [], []
        case Outcome.SKIPPED:
            return [], [], ["CONTEXT:\n    Device does not support fp16 vector operations. Test SKIPPED.\n"], []
        case Outcome.NOT_RUN:
            return [], [], [], ["Could not load PPM image: data/images/640x480.ppm"]
    return [], [], [], []


def _is_timed(test: SyntheticTest) -> bool:
    return test.outcome not in (Outcome.CRASHED, Outcome.NOT_RUN)


def _format_statistics(samples: Sequence[float]) -> str:
    mean = statistics.fmean(samples)
    if len(samples) == 1:
        return f"AVG={mean:.4f} us"
    relative_stddev = statistics.fmean((sample - mean) ** 2 for sample in samples) ** 0.5 / mean
    return (
        f"AVG={mean:.4f} us, STDDEV={100 * relative_stddev:.2f} %, MIN={min(samples):.4f} us, "
        f"MAX={max(samples):.4f} us, MEDIAN={statistics.median(samples):.4f} us"
    )
