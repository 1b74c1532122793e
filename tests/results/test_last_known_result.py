"""Comparisons across runs that lack a result for some tests."""

import pytest

from revtrail.results import baseline
from revtrail.results.models import Outcome
from revtrail.sample.result_generator import SyntheticTest
from tests.support.result_factories import build_acl_output, get_test_number

pytestmark = pytest.mark.slow

SKIPPED_A = [SyntheticTest("A", Outcome.SKIPPED), SyntheticTest("B")]


def get_change_counts(service, run_id):
    counts = service.get_response(f"/api/v1/runs/{run_id}/comparison").json["counts"]
    return {kind: count for kind, count in counts.items() if count}


def test_killed_run_between_failing_runs_causes_no_new_failures(service, shas, job, shared):
    run_ids = []
    for sha, name in zip(shas[-3:], ("precommit-broken.txt", "killed.txt", "precommit-broken.txt"), strict=True):
        text = (shared / "corpus/test-results" / name).read_bytes()
        run_ids.append(job.upload_files(text.replace(b"69766d60896e429f27ac094010ae1f30ebbdc630", sha.encode()))["id"])
    assert get_change_counts(service, run_ids[2]) == {"still_failing": 80}
    assert "80 still failing" in service.get_response(f"/demo/+/{shas[-1]}").text
    assert service.get_response(f"/api/v1/runs/{run_ids[1]}/comparison").json["not_rerun"] == 75
    assert "75 tests last known to fail" in service.get_response(f"/demo/+/{shas[-2]}").text


def test_truncated_run_is_marked_beside_its_counts(service, shas, job):
    job.upload_run(shas[-2], "-A -B")
    run = job.upload_files(build_acl_output(shas[-1], "-A +C").partition("Executed")[0], config="neon")
    pages = ("+tests", "", f"+/{shas[-1]}", f"+run/{run['id']}", f"+run/{run['id']}/comparison")
    for page in pages:
        assert ">truncated<" in service.get_response(f"/demo/{page}").text, page
    assert ">truncated<" not in service.get_response(f"/demo/+/{shas[-2]}").text
    tip = service.get_response("/api/v1/branch-health").json["items"][0]
    assert (run["truncated"], tip["series"][0]["truncated"], tip["pass_rates"]) == (True, True, {"neon": None})


@pytest.mark.parametrize("between", ["+B", "?A +B", SKIPPED_A])
@pytest.mark.parametrize(("head", "expected"), [("-A +B", {"still_failing": 1}), ("+A +B", {"fixed": 1})])
def test_comparison_skips_run_without_result(service, shas, job, between, head, expected):
    job.upload_run(shas[0], "+A +B")
    job.upload_run(shas[1], "-A +B")
    job.upload_run(shas[2], between)
    assert get_change_counts(service, job.upload_run(shas[3], head)) == expected


def test_skipped_test_is_not_fixed(service, shas, job):
    job.upload_run(shas[0], "-A +B")
    assert get_change_counts(service, job.upload_run(shas[1], SKIPPED_A)) == {}


def test_comparison_reads_a_bounded_number_of_runs(service, shas, job, monkeypatch):
    monkeypatch.setattr(baseline, "MAX_BASELINE_RUNS", 2)
    for sha, tests in zip(shas, ("-A +B", "+B", "+B"), strict=False):
        job.upload_run(sha, tests)
    assert get_change_counts(service, job.upload_run(shas[3], "-A +B")) == {"added": 1, "newly_failing": 1}


def test_run_from_another_tree_is_excluded_from_baseline_and_history(service, shas, job):
    job.upload_run(shas[0], "+A")
    job.upload_run(shas[1], "-A")
    job.upload_files(build_acl_output(shas[0], "+A"), commit=shas[2], config="neon")
    assert get_change_counts(service, job.upload_run(shas[3], "-A")) == {"still_failing": 1}
    [series] = service.get_response(f"/api/v1/tests/{get_test_number(service, 'A')}").json["series"]
    assert series["breakage"]["first_bad"] == shas[1]


def test_runs_from_another_tree_are_the_baseline_if_there_is_no_other(service, shas, job):
    job.upload_files(build_acl_output(shas[0], "-A +B"), commit=shas[1], config="neon")
    assert get_change_counts(service, job.upload_run(shas[2], "-A +B")) == {"still_failing": 1}


def test_skip_on_the_same_commit_does_not_move_the_first_bad_commit(service, shas, job):
    job.upload_run(shas[0], "+A")
    job.upload_run(shas[1], "-A")
    job.upload_run(shas[1], SKIPPED_A)
    job.upload_run(shas[2], "-A")
    [series] = service.get_response(f"/api/v1/tests/{get_test_number(service, 'A')}").json["series"]
    assert [commit["sha"] for commit in series["breakage"]["suspects"]] == [shas[1]]
