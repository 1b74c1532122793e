"""Uploads of same-named JUnit cases on one commit."""

import pytest

FAILURE = '<failure message="no prompt"/>'


def build_suite(name, *bodies, extra=""):
    cases = "".join(f'<testcase classname="board" name="boots">{body}</testcase>' for body in bodies)
    return f'<testsuite name="{name}">{cases}{extra}</testsuite>'


def build_root(*suites):
    return f"<testsuites>{''.join(suites)}</testsuites>"


def get_result_names(service, run):
    return sorted(item["name"] for item in service.get_response(f"/api/v1/runs/{run['id']}/results").json["items"])


FAILING_X, PASSING_X, PASSING_Y = build_suite("x", FAILURE), build_suite("x", ""), build_suite("y", "")
OTHER_CASE = '<testcase name="halts"/>'


@pytest.mark.parametrize(
    ("first", "rerun", "expected_names"),
    [
        (FAILING_X + PASSING_Y, PASSING_Y, ["board.boots [in y]"]),
        (FAILING_X + PASSING_Y, PASSING_X, ["board.boots [in x]"]),
        (FAILING_X + PASSING_Y, PASSING_Y + PASSING_X, ["board.boots [in x]", "board.boots [in y]"]),
        (FAILING_X, PASSING_X, ["board.boots"]),
        (FAILING_X, PASSING_Y, ["board.boots [in y]"]),
        (FAILING_X, PASSING_Y + PASSING_X, ["board.boots", "board.boots [in y]"]),
        (build_suite("x", FAILURE, ""), PASSING_X, ["board.boots [in partial rerun]"]),
        (
            build_suite("x", FAILURE, "", extra=OTHER_CASE),
            build_suite("x", "", extra=OTHER_CASE),
            ["board.boots", "halts"],
        ),
    ],
    ids=[
        "other-suite",
        "failed-suite",
        "both-suites",
        "single-suite",
        "separate-uploads",
        "part-then-full",
        "subset-of-repeats",
        "full-rerun-of-attempts",
    ],
)
@pytest.mark.slow
def test_rerun_gets_a_failed_name_only_for_the_failed_case(service, job, shas, first, rerun, expected_names):
    job.upload_files(build_root(first), commit=shas[0])
    assert get_result_names(service, job.upload_files(build_root(rerun), commit=shas[0])) == expected_names


def test_failure_in_another_config_does_not_rename_a_case(service, job, shas):
    job.upload_files(FAILING_X, commit=shas[0], config="first")
    assert get_result_names(service, job.upload_files(PASSING_Y, commit=shas[0], config="second")) == ["board.boots"]
