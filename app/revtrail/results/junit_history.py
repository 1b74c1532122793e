"""Loads the earlier runs of a commit, against which the JUnit cases of an upload are named."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress, count

from sqlalchemy import Connection, select

from revtrail.results.listing import iter_test_numbers
from revtrail.results.models import FAILING, Report
from revtrail.results.parsers.junit_reruns import EarlierRun, match_rerun_names
from revtrail.results.queries import load_overviews
from revtrail.results.storage import BLOCK_SIZE, TestRecord, load_named_tests, load_outcome_blocks
from revtrail.results.summary import Overview
from revtrail.results.tables import runs


def resolve_junit_names(
    connection: Connection, repo_id: int, tree_key: str, config: str, reports: Sequence[Report]
) -> None:
    """Rename the JUnit cases of `reports` to match the stored runs of `tree_key` and `config`."""
    if not any(report.scopes for report in reports):
        return
    query = select(runs.c.id).filter_by(repo_id=repo_id, tree_key=tree_key, config=config)
    if not (run_ids := connection.scalars(query).all()):
        return
    blocks_by_run, overviews = load_outcome_blocks(connection, run_ids), load_overviews(connection, run_ids)
    # The runs of one commit have mostly the same tests, so each name is loaded once.
    tests = load_named_tests(connection, repo_id, set().union(*map(_iter_present_numbers, blocks_by_run.values())))
    match_rerun_names(reports, [_build_earlier_run(blocks_by_run[key], overviews[key], tests) for key in run_ids])


def _iter_present_numbers(blocks: Mapping[int, bytes]) -> Iterator[int]:
    """Yield the numbers of the tests in `blocks`. `Outcome.ABSENT` is 0."""
    return chain.from_iterable(compress(count(block * BLOCK_SIZE), outcomes) for block, outcomes in blocks.items())


def _build_earlier_run(blocks: Mapping[int, bytes], overview: Overview, tests: Mapping[int, TestRecord]) -> EarlierRun:
    labels = {number: label for label, numbers in overview.failures_by_scope.items() for number in numbers}
    failure_labels: dict[str, set[str | None]] = {}
    for number in iter_test_numbers(blocks, FAILING):
        failure_labels.setdefault(tests[number].name, set()).add(labels.get(number))
    return EarlierRun(Counter([tests[number].name for number in _iter_present_numbers(blocks)]), failure_labels)
