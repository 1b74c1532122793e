"""Compares each test of a run with its last known result on the ancestors of the run's commit."""

from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from revtrail.history.columns import COMMIT
from revtrail.history.commits import find_commit
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import Statement, select_commits_by_number
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_sha_filter, disable_index
from revtrail.results.comparison import CONCLUSIVE, OutcomeChanges
from revtrail.results.listing import RunTests
from revtrail.results.models import Outcome
from revtrail.results.queries import Run, find_runs, load_run_unfiltered
from revtrail.results.status import has_runs
from revtrail.results.storage import BLOCK_SIZE, build_mask, unpack_outcomes
from revtrail.results.tables import commit_tests, pull_merges, run_blocks, runs
from revtrail.results.tree_check import TreeCheck

MAX_BASELINE_RUNS = 50
_EMPTY_BLOCK = bytes(BLOCK_SIZE)
_ABSENT = frozenset({Outcome.ABSENT})


@dataclass(frozen=True)
class Comparison:
    # The nearest run. Older ones supply the results that it lacks.
    base: Run
    head: Run
    base_blocks: dict[int, bytes]
    head_tests: RunTests
    changes: OutcomeChanges
    uses_older_runs: bool = False

    def get_base_outcome(self, number: int) -> Outcome:
        return Outcome(self.base_blocks.get(number // BLOCK_SIZE, _EMPTY_BLOCK)[number % BLOCK_SIZE])


def select_commit_runs(
    repo: Repository, numbers: IntervalSet, *columns: ColumnElement[Any], any_tree: bool = False
) -> Statement:
    """Select `columns` of the commits `numbers` and of their runs, by default only those built from the same tree."""
    query = select_commits_by_number(repo, numbers, *columns).join(runs, runs.c.tree_key.in_([COMMIT.sha, COMMIT.tree]))
    query = query.where(disable_index(runs.c.repo_id) == repo.id, build_sha_filter(repo, runs.c.sha))
    query = query.where(has_runs(commit_tests.c.repo_id == repo.id))
    # Not an equality, for which SQLite would choose the index on `tree_check`.
    return query if any_tree else query.where(runs.c.tree_check.not_in([TreeCheck.DIFFERENT, TreeCheck.PENDING]))


def compare_runs(connection: Connection, base: Run, head: Run) -> Comparison:
    base_blocks, head_tests = RunTests(connection, base).blocks, RunTests(connection, head)
    changes = _find_changes(base_blocks, head_tests, base.is_complete, head)
    return Comparison(base, head, base_blocks, head_tests, changes)


def compare_with_baseline(connection: Connection, repo: Repository, run: Run) -> Comparison | None:
    if not (ancestor_runs := _find_ancestor_runs(connection, repo, run)):
        return None
    (base_id, has_complete_run), *older_runs = ancestor_runs
    base, head_tests = load_run_unfiltered(connection, base_id), RunTests(connection, run)
    nearest_blocks = RunTests(connection, base).blocks
    blocks = dict(nearest_blocks)
    # By block, the mask of the tests that still lack a result. After a complete run, only tests of `run` count.
    pending = {block: build_mask(outcomes, CONCLUSIVE) for block, outcomes in head_tests.blocks.items()}
    for run_id, is_complete in older_runs:
        query = select(run_blocks.c.block, run_blocks.c.outcomes).filter_by(run_id=run_id)
        if has_complete_run:
            pending = {
                block: remaining
                for block, mask in pending.items()
                if (remaining := mask & ~build_mask(blocks.get(block, _EMPTY_BLOCK), CONCLUSIVE))
            }
            if not pending:
                break
            query = query.where(run_blocks.c.block.in_(pending))
        for block, packed in connection.execute(query).all():
            mask = pending[block] if has_complete_run else -1
            blocks[block] = _fill_block(blocks.get(block, _EMPTY_BLOCK), unpack_outcomes(packed), mask)
        has_complete_run = has_complete_run or is_complete
    changes = _find_changes(blocks, head_tests, has_complete_run, run)
    _exclude_tests_of_sibling_runs(connection, repo, run, changes.removed)
    uses_older_runs = any(outcomes != nearest_blocks.get(block, _EMPTY_BLOCK) for block, outcomes in blocks.items())
    return Comparison(base, run, blocks, head_tests, changes, uses_older_runs)


def _find_ancestor_runs(connection: Connection, repo: Repository, run: Run) -> list[tuple[int, bool]]:
    """Return (id, `is_complete`) of the runs of the same series on the commit's ancestors, nearest and newest first."""
    if not run.comparable or not (ancestors := _load_ancestors(connection, repo, run)):
        return []
    # An ancestor with the same tree also has the runs of this commit, which are no baseline.
    is_ancestor_run = (runs.c.tree_key != run.tree_key) | (runs.c.sha == COMMIT.sha)
    # Runs built from another tree are used only if there are no others.
    for any_tree in (False, True):
        query = (
            select_commit_runs(repo, ancestors, runs.c.id, runs.c.is_complete, any_tree=any_tree)
            .where(runs.c.series == run.series.key, runs.c.comparable, is_ancestor_run)
            .order_by(COMMIT.id.desc(), runs.c.id.desc())
            .limit(MAX_BASELINE_RUNS)
        )
        if rows := connection.execute(query).all():
            return [(row.id, row.is_complete) for row in rows]
    return []


def _load_ancestors(connection: Connection, repo: Repository, run: Run) -> IntervalSet:
    """Return the ancestors of the run's commit. For a test merge they are the commits of the target branch."""
    if commit := find_commit(connection, repo, run.sha):
        return get_reachable_numbers(connection, commit.id) - IntervalSet.from_range(commit.number, commit.number)
    base_sha = connection.scalar(select(pull_merges.c.base_sha).filter_by(sha=run.sha, repo_id=repo.id))
    base = find_commit(connection, repo, base_sha or "")
    return get_reachable_numbers(connection, base.id) if base else IntervalSet()


def _exclude_tests_of_sibling_runs(connection: Connection, repo: Repository, run: Run, removed: list[int]) -> None:
    """Delete from `removed` the tests that another run of the same commit and series has, as after a partial rerun."""
    conditions = runs.c.sha == run.sha, runs.c.series == run.series.key, runs.c.id != run.id
    for sibling in find_runs(connection, repo, *conditions, limit=MAX_BASELINE_RUNS) if removed else ():
        sibling_tests = RunTests(connection, sibling)
        removed[:] = [number for number in removed if not sibling_tests.get_outcome(number)]


def _fill_block(newer: bytes, older: bytes, mask: int) -> bytes:
    """Fill in from `older` the outcomes under `mask` that are absent or have no result in `newer`."""
    mask &= build_mask(newer, _ABSENT) | build_mask(older, CONCLUSIVE) & ~build_mask(newer, CONCLUSIVE)
    return (int.from_bytes(newer) & ~mask | int.from_bytes(older) & mask).to_bytes(BLOCK_SIZE)


def _find_changes(
    base_blocks: dict[int, bytes], head_tests: RunTests, is_base_complete: bool, head: Run
) -> OutcomeChanges:
    changes = OutcomeChanges()
    for block in sorted(base_blocks.keys() | head_tests.blocks.keys()):
        before, after = base_blocks.get(block, _EMPTY_BLOCK), head_tests.blocks.get(block, _EMPTY_BLOCK)
        changes.record_block(
            block * BLOCK_SIZE, before, after, is_base_complete=is_base_complete, is_head_complete=head.is_complete
        )
    if head.hides_skips:
        # The test may have skipped itself.
        return replace(changes, fixed=[], not_rerun=sorted(changes.not_rerun + changes.fixed))
    return changes
