"""Comparing the outcomes and timings of two runs."""

import random

import pytest

from revtrail.results.comparison import OutcomeChanges, detect_slowdowns
from revtrail.results.models import WALL_CLOCK, Outcome, Timing

CODES = {
    "-": Outcome.ABSENT,
    "p": Outcome.PASSED,
    "f": Outcome.FAILED,
    "c": Outcome.CRASHED,
    "?": Outcome.UNKNOWN,
}


def compute_changes(base, head, *, is_base_complete=True, is_head_complete=True):
    result = OutcomeChanges()
    base, head = (bytes(CODES[code] for code in text) for text in (base, head))
    result.record_block(0, base, head, is_base_complete=is_base_complete, is_head_complete=is_head_complete)
    return result


def test_changes_classify_each_outcome_transition():
    assert compute_changes("ppff--ff", "pfpcpf-?") == OutcomeChanges(
        newly_failing=[1, 5], fixed=[2], still_failing=[3], added=[4, 5], removed=[6], not_rerun=[7]
    )


def test_changes_of_identical_blocks_list_still_failing_tests():
    assert compute_changes("pf", "pf") == OutcomeChanges(still_failing=[1])


def test_test_absent_from_incomplete_head_is_not_removed_or_fixed():
    assert compute_changes("pf", "--", is_head_complete=False) == OutcomeChanges(not_rerun=[1])


def test_test_absent_from_incomplete_base_is_not_added():
    assert compute_changes("--", "pp", is_base_complete=False) == OutcomeChanges()


def build_timings(means, deviation=0.0, samples=1):
    return [Timing(WALL_CLOCK, mean, deviation, samples) for mean in means]


def test_slowdown_is_flagged_once_per_step():
    assert detect_slowdowns(build_timings([100, 101, 150, 151, 150, 149], 2, 5)) == {2: pytest.approx(150 / 101)}
    assert list(detect_slowdowns(build_timings([100, 102, 99, 101, 100, 200, 201, 199]))) == [5]


def test_increase_within_sample_deviation_is_not_flagged():
    assert detect_slowdowns(build_timings([100, 100, 100, 150], 30, 5)) == {}


def test_slowdown_of_single_samples_requires_enough_runs():
    assert detect_slowdowns(build_timings([100, 300])) == {}


def test_increase_near_timer_resolution_is_not_flagged():
    assert detect_slowdowns(build_timings([1, 1, 1, 1, 1, 1, 3])) == {}


def test_slowdown_false_positive_rate_is_low():
    rng = random.Random(1)
    assert len(detect_slowdowns(build_timings([rng.gauss(1000, 100) for _ in range(2000)]))) <= 10
