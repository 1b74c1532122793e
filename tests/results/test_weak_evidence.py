"""Reruns and shards that look like a pass, and prove less."""

import pytest

from tests.support.result_factories import build_acl_output, build_junit_output


def get_status(service, sha):
    return service.get_commit(sha)["tests"]["status"]


@pytest.mark.parametrize(
    ("first", "rerun", "expected"),
    [
        ("-m.conv +m.conv.fp16", "+m.conv.fp16", "failed"),
        ("-m.conv", "+m.conv.fp16", "failed"),
        ("!m.conv +m.conv.a +m.conv.b", "+m.conv.a", "failed"),
        ("!m.conv +m.conv.a +m.conv.b", "+m.conv.a +m.conv.b", "passed"),
    ],
)
def test_junit_failure_is_not_closed_by_a_test_that_extends_its_name(service, job, shas, first, rerun, expected):
    for tests in (first, rerun):
        job.upload_files(build_junit_output(tests), commit=shas[0])
    assert get_status(service, shas[0]) == expected


@pytest.mark.parametrize("ending", ["", "</testsuite>"], ids=["truncated", "complete"])
def test_junit_rerun_must_have_the_declared_number_of_tests(service, job, shas, ending):
    job.upload_files(f'<testsuite tests="3"><testcase classname="c" name="a"/>{ending}', commit=shas[0])
    for tests, expected in (("+c.a", "incomplete"), ("+c.a +c.b +c.c", "passed")):
        job.upload_files(build_junit_output(tests), commit=shas[0])
        assert get_status(service, shas[0]) == expected


def test_pass_at_log_level_that_hides_skips_closes_no_failure(service, job, shas):
    job.upload_run(shas[0], "+A/Passes -A/Fails")
    job.upload_run(shas[0], "+A/Passes +A/Fails", "--log-level=errors")
    assert get_status(service, shas[0]) == "failed"
    assert "default --log-level" in service.get_commit(shas[0])["tests"]["series"][0]["reasons"][0]


def test_pass_at_log_level_that_hides_skips_is_not_fixed(service, job, shas):
    job.upload_run(shas[0], "+A/Passes -A/Fails")
    run_id = job.upload_run(shas[1], "+A/Passes +A/Fails", "--log-level=errors")
    comparison = service.get_response(f"/api/v1/runs/{run_id}/comparison").json
    assert (comparison["counts"]["fixed"], comparison["not_rerun"]) == (0, 1)


def test_final_shard_alone_is_incomplete(service, job, shas):
    for option, expected in (("--filter-id=2,...", "incomplete"), ("--filter-id=0,...,1", "passed")):
        job.upload_run(shas[0], "+A/One +A/Two", option)
        assert get_status(service, shas[0]) == expected


def test_partial_rerun_removes_no_test_and_keeps_new_failures_on_the_commit_page(service, job, shas):
    job.upload_run(shas[0], "+A/One +A/Two +A/Three")
    job.upload_run(shas[1], "+A/One -A/Two +A/Three")
    run_id = job.upload_files(build_acl_output(shas[1], "+A/One"), config="neon")["id"]
    assert service.get_response(f"/api/v1/runs/{run_id}/comparison").json["counts"]["removed"] == 0
    assert "1 newly failing" in service.get_response(f"/demo/+/{shas[1]}").text
