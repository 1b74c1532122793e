"""The JSON reader does not depend on key order, and ignores unknown keys."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.results.models import Outcome
from revtrail.sample.result_generator import SyntheticTest, build_header, format_acl_json
from tests.support.result_helpers import SHA, get_messages, get_outcomes, parse_run

OUTCOMES = [Outcome.PASSED, Outcome.SKIPPED, Outcome.FAILED, Outcome.CRASHED, Outcome.EXPECTED_FAILURE, Outcome.NOT_RUN]
FORMATS = [{"separators": (",", " : ")}, {"separators": (",", ":")}, {"indent": 2}]

unknown_keys = st.sampled_from(["notes", "attempt", "peak-memory", "Schema version", "seed"])
scalars = st.none() | st.booleans() | st.integers() | st.text("ab :,é", max_size=6)
flat_values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(unknown_keys, scalars, max_size=2)
nested_values = flat_values | st.lists(flat_values, max_size=2) | st.dictionaries(unknown_keys, flat_values, max_size=2)


def shuffle_and_extend(data, members, values):
    extended = members | data.draw(st.dictionaries(unknown_keys, values, max_size=2))
    return dict(data.draw(st.permutations(list(extended.items()))))


def summarize_run(run):
    timings = run.reports[0].timings
    return get_outcomes(run), get_messages(run), run.status, run.problems, run.commits, timings.tests, timings.means


@given(st.data(), st.lists(st.sampled_from(OUTCOMES), min_size=1, max_size=5), st.sampled_from(FORMATS))
def test_json_reader_ignores_key_order_and_unknown_keys(data, test_outcomes, options):
    tests = [SyntheticTest(f"A/case{index}", outcome) for index, outcome in enumerate(test_outcomes)]
    original = format_acl_json(build_header(SHA), tests)
    report = json.loads(original)
    for name, members in report["tests"].items():
        for label, timer in members["measurements"].items():
            members["measurements"][label] = shuffle_and_extend(data, timer, nested_values)
        report["tests"][name] = shuffle_and_extend(data, members, nested_values)
    run = parse_run(json.dumps(shuffle_and_extend(data, report, flat_values), **options))
    assert get_outcomes(run) == [(test.name, test.outcome) for test in tests]
    assert summarize_run(run) == summarize_run(parse_run(original))


@pytest.mark.parametrize("next_key", ['"errors"', '"warnings"', '"measurements"'])
@pytest.mark.parametrize("member", [r'"notes" : ["a "quoted" C:\x; ",""]', '"Seed" : "7"', '"note" : "a "b" c"'])
def test_json_reader_ignores_unknown_key_with_unescaped_value(member, next_key):
    tests = [SyntheticTest(f"A/{outcome.status}", outcome, 'no "x"') for outcome in OUTCOMES]
    original = format_acl_json(build_header(SHA), tests)
    assert summarize_run(parse_run(original.replace(next_key, f"{member}, {next_key}"))) == summarize_run(
        parse_run(original)
    )


def test_json_reader_resumes_after_corrupt_test():
    tests = [SyntheticTest("A/a"), SyntheticTest("A/b", Outcome.FAILED)]
    run = parse_run(format_acl_json(build_header(SHA), tests).replace('"us"}}}', '"us"}}', 1))
    assert get_outcomes(run) == [("A/a", Outcome.UNKNOWN), ("A/b", Outcome.FAILED)]
    assert "corrupt" in run.problems[0]


def test_json_reader_drops_only_the_timing_of_non_finite_sample():
    run = parse_run(
        format_acl_json(build_header(SHA), [SyntheticTest("A/a"), SyntheticTest("A/b")]).replace("10.0000", "-nan", 1)
    )
    assert (run.status, list(run.reports[0].timings.tests)) == ("passed", [1])
