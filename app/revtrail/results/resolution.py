"""Determines, for every format, which failures and incomplete runs on a commit are resolved by later runs.

A failure is open until that test passes in a complete run of the same configuration. An incomplete run is open until
complete runs of that configuration cover its selection and every test that it listed.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cache

from sqlalchemy import Connection

from revtrail.formatting import format_count
from revtrail.results.comparison import CONCLUSIVE
from revtrail.results.invocation import describe_id_gap, is_final_shard, is_selection_covered, is_shard_selection
from revtrail.results.listing import RunTests, iter_test_numbers
from revtrail.results.models import FAILING, PASSING, Outcome, RunStatus
from revtrail.results.queries import Resolution, Run
from revtrail.results.storage import (
    build_mask,
    find_member_tests,
    load_duplicate_numbers,
    load_named_tests,
    load_outcome_blocks,
)
from revtrail.results.tree_check import TreeCheck

_NOT_FAILING = CONCLUSIVE - FAILING
_PRESENT = frozenset(Outcome) - {Outcome.ABSENT}
_RUN_BATCH_SIZE = 32
_MODULE_NAME = re.compile(r"[\w$./-]+")


def resolve_runs(connection: Connection, runs: Sequence[Run], *, is_append: bool) -> dict[int, Resolution]:
    """Return the resolution of each run by id. `runs` are all runs of one commit, oldest first.

    With `is_append`, runs have only been added since the stored resolutions, so a closed run is not read again.
    """
    resolutions = {}
    by_configuration = _group_runs(runs, lambda run: run.series.configuration)
    for group in by_configuration:
        resolver = _Resolver(connection, group)
        for index, run in enumerate(group):
            is_closed = is_append and run.resolution.status is None
            resolutions[run.id] = Resolution() if is_closed else resolver.resolve_run(run, group[index + 1 :])
    # The shards of one label may have run on different hardware.
    for group in by_configuration + _group_runs(runs, lambda run: (run.series.config, run.series.mode)):
        shards = [run for run in group if run.has_id_gap or is_shard_selection(run.series.filter)]
        filters = {run.series.filter for run in shards}
        if len(filters) > 1 or any(run.has_id_gap or is_final_shard(run.series.filter) for run in shards):
            gap = describe_id_gap(filters, [run.series.filter for run in group])
            if gap and resolutions[shards[-1].id].status is None:
                resolutions[shards[-1].id] = Resolution(RunStatus.INCOMPLETE, 0, gap)
    return resolutions


def _group_runs(runs: Iterable[Run], get_key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[get_key(run)].append(run)
    return list(groups.values())


def _is_evidence(run: Run) -> bool:
    """An incomplete run can report a pass for a test that never ran, as with --configure-only."""
    return run.is_complete and run.tree_check is TreeCheck.SAME


class _Resolver:
    """Reads each run's outcomes at most once, and only if an earlier run is open."""

    def __init__(self, connection: Connection, runs: Sequence[Run]) -> None:
        self._connection = connection
        self._runs = runs
        self._repo_id = runs[0].repo_id
        self._tests: dict[int, RunTests] = {}
        self._load_duplicates = cache(lambda: load_duplicate_numbers(connection, self._repo_id))

    def resolve_run(self, run: Run, later_runs: Sequence[Run]) -> Resolution:
        if run.status is RunStatus.PASSED:
            return Resolution()
        # An id gap is closed by the missing shard alone, which `resolve_runs` checks.
        is_incomplete = len(run.problems) > run.has_id_gap
        failure_count = run.counts.failing_count
        if later_runs:
            failures = set(iter_test_numbers(self._load_tests(run).blocks, FAILING))
            unnamed_count = max(failure_count - len(failures), 0)
            if (is_incomplete or unnamed_count) and self._is_repeated(run, later_runs, bool(unnamed_count)):
                is_incomplete, unnamed_count = False, 0
            failure_count = len(self._find_open_failures(run, failures, later_runs)) + unnamed_count
        if failure_count:
            reason = (
                f"{format_count(failure_count, 'test')} failed in run {run.id}, and no complete run with the same "
                f"configuration, build options and CPU features has passed {'it' if failure_count == 1 else 'them'}."
            )
            if any(later.hides_skips for later in later_runs):
                reason += " A later run's log level shows a skip as a pass: rerun with the default --log-level."
            return Resolution(RunStatus.FAILED, failure_count, reason)
        if is_incomplete:
            reason = (
                f"Run {run.id} is incomplete, and no complete run with the same configuration, build options and "
                "CPU features has repeated all its tests."
            )
            return Resolution(RunStatus.INCOMPLETE, 0, reason)
        return Resolution()

    def _load_tests(self, run: Run) -> RunTests:
        """Return the outcomes of `run`. Those of the next runs, which it is compared with, load in the same query."""
        if run.id not in self._tests:
            unloaded = [other for other in self._runs if other.id >= run.id and other.id not in self._tests]
            batch = {other.id: other for other in unloaded[:_RUN_BATCH_SIZE]}
            for run_id, blocks in load_outcome_blocks(self._connection, batch).items():
                self._tests[run_id] = RunTests(self._connection, batch[run_id], blocks)
        return self._tests[run.id]

    def _find_open_failures(self, run: Run, failures: set[int], later_runs: Sequence[Run]) -> set[int]:
        for later in later_runs:
            if not failures:
                break
            # A repeated failure in the same series is counted once, in the later run.
            closing = FAILING if later.series == run.series else frozenset()
            if _is_evidence(later):
                closing |= _NOT_FAILING - PASSING if later.hides_skips else _NOT_FAILING
            tests = self._load_tests(later)
            rerun = {number for number in failures if tests.get_outcome(number) in closing}
            failures = failures - (rerun - self._find_ambiguous_tests(run, later, rerun))
        return failures - self._find_loaded_modules(run, failures, later_runs)

    def _find_ambiguous_tests(self, run: Run, later: Run, numbers: Collection[int]) -> set[int]:
        """Return the `numbers` that `later` cannot identify by occurrence, as it lacks a test of the same name."""
        if not numbers:
            return set()
        before, after = self._load_tests(run), self._load_tests(later)
        partial_names = {
            name
            for name, duplicates in self._load_duplicates().items()
            if any(before.get_outcome(number) and not after.get_outcome(number) for number in duplicates)
        }
        tests = load_named_tests(self._connection, self._repo_id, numbers) if partial_names else {}
        return {number for number, test in tests.items() if test.name in partial_names}

    def _find_loaded_modules(self, run: Run, failures: set[int], later_runs: Sequence[Run]) -> set[int]:
        """Return the `failures` that are errors of a JUnit module or class whose tests ran in `later_runs`.

        Writers report those as `<error>`. If `run` itself has tests of the module, all of them must have run again.
        """
        later_tests = [self._load_tests(later) for later in later_runs if failures and _is_evidence(later)]
        run_tests = self._load_tests(run)
        absent_errors = [
            number
            for number in failures
            if run_tests.get_outcome(number) == Outcome.CRASHED
            and not any(tests.get_outcome(number) for tests in later_tests)
        ]
        # Only JUnit has no mode.
        if not (later_tests and absent_errors) or run.series.mode:
            return set()
        errors = load_named_tests(self._connection, self._repo_id, absent_errors)
        modules = {test.name: number for number, test in errors.items() if _MODULE_NAME.fullmatch(test.name)}
        loaded, partially_rerun = set(), set()
        for member, module in find_member_tests(self._connection, self._repo_id, modules):
            if any(tests.get_outcome(member) in CONCLUSIVE for tests in later_tests):
                loaded.add(modules[module])
            elif run_tests.get_outcome(member) in CONCLUSIVE:
                partially_rerun.add(modules[module])
        return loaded - partially_rerun

    def _is_repeated(self, run: Run, later_runs: Sequence[Run], has_unnamed_failures: bool) -> bool:
        """Return whether the complete runs in `later_runs` cover the selection and tests of `run`."""
        complete_runs = [later for later in later_runs if _is_evidence(later)]
        if not is_selection_covered([later.series.filter for later in complete_runs], run.series.filter):
            return False
        # An unknown outcome may have been a skip, unless it may have been one of the failures.
        must_execute = _NOT_FAILING | {Outcome.NOT_RUN} | ({Outcome.UNKNOWN} if has_unnamed_failures else set())
        executed: dict[int, int] = defaultdict(int)
        present: dict[int, int] = defaultdict(int)
        for later in complete_runs:
            # The later run stays open itself for its tests without a result.
            inherits_failures = not has_unnamed_failures or later.counts.failing_count
            accepted = _PRESENT - {Outcome.SKIPPED} if inherits_failures else CONCLUSIVE
            for block, outcomes in self._load_tests(later).blocks.items():
                executed[block] |= build_mask(outcomes, accepted)
                present[block] |= build_mask(outcomes, _PRESENT)
        for block, outcomes in self._load_tests(run).blocks.items():
            if build_mask(outcomes, must_execute) & ~executed[block]:
                return False
            if build_mask(outcomes, _PRESENT - FAILING) & ~present[block]:
                return False
        # A summary line or a JUnit suite can count tests that the output does not name.
        expected_count = run.counts.total - run.counts.skipped + run.missing_test_count
        return sum(mask.bit_count() for mask in present.values()) // 8 >= expected_count
