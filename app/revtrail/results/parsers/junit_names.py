"""Distinct names for JUnit cases that share one `classname.name`."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from revtrail.results.models import Report

_QUALIFIER_START = " [in "
_MAX_LABEL_LENGTH = 120
# Parts of suite names that differ between runs of the same tests: unittest-xml-reporting's timestamp, pytest's
# default, and PHPUnit's outermost suite, which is named after the configuration file or the command line.
_VOLATILE_SUITE_TEXT = re.compile(r"-\d{14}$|^(?:pytest|CLI Arguments|.*phpunit[^/]{0,20}\.xml(?:\.dist)?)$")


def build_scope_label(suite_path: Iterable[str], classname: str, file: str) -> str:
    """Join the suite names and the source `file` of a case, except those that only repeat its `classname`."""
    parts = [_VOLATILE_SUITE_TEXT.sub("", name[-1000:]) for name in suite_path]
    # The rest of an absolute path depends on the checkout directory.
    parts.append("/".join(file.replace("\\", "/").rsplit("/", 2)[-2:]))
    return _normalize_label(" > ".join(part for part in dict.fromkeys(parts) if part and part != classname))


def append_qualifier(name: str, *labels: str) -> str:
    qualifier = ", ".join(map(_normalize_label, filter(None, labels)))
    return f"{name}{_QUALIFIER_START}{qualifier}]" if qualifier else name


def strip_qualifier(name: str) -> str:
    """Return the name by which the test runner knows the test."""
    base_name, separator, qualifier = name.rpartition(_QUALIFIER_START)
    return base_name if separator and qualifier.endswith("]") else name


def rename_duplicate_cases(reports: Sequence[Report]) -> None:
    """Rename each case whose name also occurs in another scope of `reports`, the reports of one upload.

    All such cases are renamed, so names do not depend on the order of suites or files. Cases in one scope keep
    one name, and are stored with an occurrence number.
    """
    junit_reports = [report for report in reports if report.scopes]
    name_counts = Counter(name for report in junit_reports for name in report.names)
    if len(name_counts) == name_counts.total():
        return
    cases_by_name: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for report_index, report in enumerate(junit_reports):
        for case_index, name in enumerate(report.names):
            if name_counts[name] > 1:
                cases_by_name[name].append((report_index, case_index))
    for name, cases in cases_by_name.items():
        _rename_cases(name, cases, junit_reports)


def _rename_cases(name: str, cases: list[tuple[int, int]], reports: Sequence[Report]) -> None:
    """Qualify by scope label, then by uploaded file, then by ordinal, as far as is needed to separate suites."""
    # Label -> file -> (report index, suite index) -> case indexes.
    groups: dict[str, dict[str, dict[tuple[int, int], list[int]]]] = {}
    for report_index, case_index in cases:
        label, suite_index = reports[report_index].scopes[case_index]
        suites = groups.setdefault(label, {}).setdefault(reports[report_index].source, {})
        suites.setdefault((report_index, suite_index), []).append(case_index)
    for label, files in groups.items():
        for source, suites in files.items():
            for ordinal, ((report_index, _), case_indexes) in enumerate(suites.items(), 1):
                qualified_name = append_qualifier(
                    name,
                    label if len(groups) > 1 else "",
                    source if len(files) > 1 else "",
                    f"suite {ordinal} of {len(suites)}" if len(suites) > 1 else "",
                )
                for case_index in case_indexes:
                    reports[report_index].names[case_index] = qualified_name


def _normalize_label(label: str) -> str:
    """Return `label` as one line of at most `_MAX_LABEL_LENGTH` characters."""
    if len(label) > _MAX_LABEL_LENGTH:
        digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:8]
        label = f"{digest}…{label[9 - _MAX_LABEL_LENGTH :]}"
    return label if label.isprintable() else "".join(char if char.isprintable() else " " for char in label)
