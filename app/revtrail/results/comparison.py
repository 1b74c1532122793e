"""Compares the outcomes and timings of two runs. Outcomes are bytes, indexed by test number."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from revtrail.results.models import DURATION, FAILING, PASSING, Outcome, Timing

Change = Literal["newly_failing", "fixed", "still_failing", "added", "removed"]
# The outcomes of a test that ran to a result.
CONCLUSIVE = FAILING | PASSING | {Outcome.EXPECTED_FAILURE}
_FAILING_MASK = bytes(value in FAILING for value in range(256))

MIN_SLOWDOWN_DEVIATIONS = 4
MIN_RELATIVE_SLOWDOWN = 0.10
RECENT_RUN_COUNT = 12
MIN_SINGLE_SAMPLE_RUNS = 5


@dataclass(frozen=True)
class OutcomeChanges:
    """Test numbers. A new test that fails is both added and newly failing."""

    newly_failing: list[int] = field(default_factory=list)
    fixed: list[int] = field(default_factory=list)
    still_failing: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)
    # Last known to fail, and without a result in the head run.
    not_rerun: list[int] = field(default_factory=list)

    def group_by_kind(self) -> dict[Change, list[int]]:
        return {
            "newly_failing": self.newly_failing,
            "fixed": self.fixed,
            "still_failing": self.still_failing,
            "added": self.added,
            "removed": self.removed,
        }

    def record_block(
        self, first_number: int, base: bytes, head: bytes, *, is_base_complete: bool, is_head_complete: bool
    ) -> None:
        """Add the tests numbered from `first_number`. Absence from an incomplete run is no addition or removal."""
        if base == head and 1 not in head.translate(_FAILING_MASK):
            return
        for number, (before, after) in enumerate(zip(base, head, strict=True), first_number):
            if after in FAILING:
                (self.still_failing if before in FAILING else self.newly_failing).append(number)
            elif before in FAILING and after not in CONCLUSIVE and (after or not is_head_complete):
                self.not_rerun.append(number)
            if before == after:
                continue
            if before in FAILING and after in PASSING:
                self.fixed.append(number)
            elif before == Outcome.ABSENT and is_base_complete:
                self.added.append(number)
            elif after == Outcome.ABSENT and is_head_complete:
                self.removed.append(number)


def detect_slowdowns(timings: Sequence[Timing]) -> dict[int, float]:
    """Return, by index in `timings` (commit order), the ratio of each slowdown to the level before it.

    A step is flagged once, at its first run. A run with one sample has no deviation, so its noise is estimated from at
    least `MIN_SINGLE_SAMPLE_RUNS` earlier runs.
    """
    ratios = {}
    for index in range(1, len(timings)):
        timing, recent = timings[index], timings[max(index - RECENT_RUN_COUNT, 0) : index]
        has_deviation = timing.samples > 1 and recent[-1].samples > 1
        if not has_deviation and len(recent) < MIN_SINGLE_SAMPLE_RUNS:
            continue
        level = max(statistics.median(earlier.mean for earlier in recent), recent[-1].mean)
        deviation = math.hypot(timing.deviation, recent[-1].deviation)
        resolution = 1000 if timing.timer == DURATION else 1
        noise = max(deviation, _estimate_noise(recent), resolution)
        if level and timing.mean - level > max(MIN_SLOWDOWN_DEVIATIONS * noise, MIN_RELATIVE_SLOWDOWN * level):
            ratios[index] = timing.mean / level
    return ratios


def _estimate_noise(recent: Sequence[Timing]) -> float:
    """Estimate the deviation between runs from successive differences. The largest is dropped, as it may be a step."""
    steps = sorted(abs(later.mean - earlier.mean) for earlier, later in pairwise(recent))[:-1]
    return math.sqrt(statistics.fmean(step * step for step in steps)) if steps else 0
