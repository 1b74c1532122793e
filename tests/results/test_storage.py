"""The storage format of runs."""

from hypothesis import given
from hypothesis import strategies as st

from revtrail.results import storage
from revtrail.results.models import Outcome
from revtrail.sample.result_generator import SyntheticTest, build_header, format_acl_json
from tests.support.result_helpers import SHA, parse_run


@given(st.lists(st.integers(0, 3 * storage.BLOCK_SIZE), unique=True, min_size=1, max_size=20))
def test_pack_run_round_trips_every_test(numbers):
    tests = [
        SyntheticTest(f"T/{n}", [Outcome.PASSED, Outcome.FAILED, Outcome.CRASHED][n % 3], f"bad {n}", (n + 1, n + 3))
        for n in numbers
    ]
    run = parse_run(format_acl_json(build_header(SHA), tests))
    blocks = {block.block: block for block in storage.pack_run(run.reports, [numbers])}
    for number, test in zip(numbers, tests, strict=True):
        block, offset = blocks[number // storage.BLOCK_SIZE], number % storage.BLOCK_SIZE
        assert storage.unpack_outcomes(block.outcomes)[offset] == test.outcome
        message = storage.unpack_messages(block.messages).get(offset)
        assert message == (None if test.outcome is Outcome.PASSED else storage.Message(test.message, 0))
        means = [timing.mean for timing in storage.unpack_timings(block.timings, offset)]
        assert means == ([] if test.outcome is Outcome.CRASHED else [number + 2])
