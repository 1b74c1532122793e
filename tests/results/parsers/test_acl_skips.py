"""ComputeLibrary tests that skip themselves."""

import pytest

from revtrail.results.models import Counts, Outcome
from revtrail.sample.result_generator import SyntheticTest, build_header, format_acl_json, format_pretty, format_summary
from tests.support.result_helpers import SHA, get_messages, get_outcomes, parse_run

PASSING_TEST = SyntheticTest("A/passes")


def build_text(level, message, outcome=Outcome.PASSED):
    tests = [PASSING_TEST, SyntheticTest("A/b", outcome)]
    return format_pretty(build_header(SHA), tests).replace("'A/b'\n", f"'A/b'\n{level}: CONTEXT:\n    {message}\n\n")


def build_json(level, message, outcome=Outcome.PASSED):
    tests = [PASSING_TEST, SyntheticTest("A/b", outcome)]
    key = f'"{level.lower()}s" : ['
    before, _, after = format_acl_json(build_header(SHA), tests).rpartition(key)
    separator = "" if after.startswith("]") else ","
    return f'{before}{key}"CONTEXT:;     {message}; "{separator}{after}' + format_summary(tests)


parametrize_format = pytest.mark.parametrize("build_output", [build_text, build_json])
parametrize_level = pytest.mark.parametrize("level", ["INFO", "WARNING"])


@parametrize_format
@parametrize_level
@pytest.mark.parametrize(
    "message",
    [
        "Device does not support SVE. Test SKIPPED.",
        "cl_arm_matrix_multiply not supported. TEST skipped",
        "Test SKIPPED as size_t is less than 8 bytes in this system.",
    ],
)
def test_skip_message_moves_test_from_passed_to_skipped(build_output, level, message):
    run = parse_run(build_output(level, message))
    assert (run.status, run.counts, run.problems) == ("passed", Counts(passed=1, skipped=1), [])
    assert get_messages(run) == {"A/b": message}


@parametrize_format
@parametrize_level
@pytest.mark.parametrize("outcome", [Outcome.FAILED, Outcome.CRASHED, Outcome.EXPECTED_FAILURE, Outcome.NOT_RUN])
def test_skip_message_does_not_override_other_outcomes(build_output, level, outcome):
    run = parse_run(build_output(level, "Test SKIPPED.", outcome))
    assert get_outcomes(run)[1] == ("A/b", outcome)
    assert run.counts == Counts(passed=1, **{outcome.status: 1})


@parametrize_format
@pytest.mark.parametrize(
    "message",
    [
        "'info.set_tensor_shape(shape)' Skipped: asserts disabled, cannot throw",
        "Skip supported datatype test because device does not support F16 vector operations.",
    ],
)
def test_skipped_check_leaves_test_passed_with_message(build_output, message):
    run = parse_run(build_output("INFO", message))
    assert run.counts == Counts(passed=2)
    assert message in get_messages(run)["A/b"]


def test_skipped_count_includes_disabled_tests():
    run = parse_run(
        build_text("WARNING", "Test SKIPPED.").replace("Executed 2", "Executed 5").replace("0 dis", "3 dis")
    )
    assert (run.counts, run.problems) == (Counts(passed=1, skipped=4), [])


@pytest.mark.parametrize("write", [format_pretty, format_acl_json])
def test_run_of_only_skips_is_incomplete(write):
    run = parse_run(write(build_header(SHA), [SyntheticTest("A/b", Outcome.SKIPPED)]))
    assert (run.status, run.problems) == ("incomplete", ["Every test was skipped."])


@pytest.mark.parametrize(("level", "hides_skips"), [("tests", True), ("errors", True), ("warnings", False)])
def test_log_level_that_hides_skips_gives_warning(level, hides_skips):
    run = parse_run(format_pretty(build_header(SHA, f"--log-level={level}"), [PASSING_TEST]))
    assert any("hides skip messages" in warning for warning in run.warnings) == hides_skips
