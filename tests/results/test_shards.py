import pytest

from revtrail.results.models import Counts, Outcome
from revtrail.sample.result_generator import SyntheticTest, build_header, format_acl_json, format_pretty
from tests.support.result_helpers import SHA, parse_run

TESTS_A, TESTS_B = [SyntheticTest("UNIT/A")], [SyntheticTest("UNIT/B")]


def test_run_sums_shards_and_is_incomplete_if_one_is_truncated():
    first, second = format_pretty(build_header(SHA), TESTS_A), format_acl_json(build_header(SHA), TESTS_B)
    assert (parse_run(first, second).status, parse_run(first, second).counts) == ("passed", Counts(passed=2))
    run = parse_run(first, second[:-3])
    assert run.status == "incomplete"
    assert run.problems[0].startswith("file1: ")


def test_empty_shard_makes_run_incomplete():
    assert (
        parse_run(
            format_pretty(build_header(SHA), TESTS_A), format_pretty(build_header(SHA, "--filter=Typo"), [])
        ).status
        == "incomplete"
    )


def test_text_and_json_of_one_process_count_once():
    run = parse_run(format_acl_json(build_header(SHA), TESTS_A), format_pretty(build_header(SHA), TESTS_A))
    assert run.counts == Counts(passed=1)
    assert "counted once" in run.warnings[0]


def test_retry_in_same_upload_keeps_failure():
    failed = [SyntheticTest("UNIT/A", Outcome.FAILED)]
    assert (
        parse_run(format_pretty(build_header(SHA), failed), format_pretty(build_header(SHA), TESTS_A)).status
        == "failed"
    )


@pytest.mark.parametrize(
    ("shards", "expected"),
    [
        (["--filter=.*"], ""),
        (["--filter-id=...,99", "--filter-id=100,..."], ""),
        (["--filter-id=0,...,99", "--filter-id=200,..."], "ids 0-99,200-"),
        (["--filter-id=1,2,7 data"], "ids 1-2,7"),
        (["--filter=NEON", "--filter=CL"], "CL + NEON"),
        (["--filter=start=4, end=16 /opt/assets"], "start=4, end=16"),
    ],
)
def test_run_filter_combines_shard_filters(shards, expected):
    assert parse_run(*(format_pretty(build_header(SHA, options), TESTS_A) for options in shards)).filter == expected


def test_benchmark_binary_has_separate_mode():
    run = parse_run(format_pretty(build_header(SHA) | {"CommandLine": "build/arm_compute_benchmark"}, TESTS_A))
    assert (run.mode, run.build) == ("precommit benchmark", "linux-armv8a-neon")
