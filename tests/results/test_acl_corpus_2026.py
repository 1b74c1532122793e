"""Uploads of real ComputeLibrary output from v52.8.0 on."""

import re

import pytest

SKIP_MESSAGE = "Device does not support fp16 vector operations. Test SKIPPED."
ONE_OF_EACH = {"passed": 1, "skipped": 1, "failed": 1, "expected_failure": 1, "not_run": 1}


@pytest.fixture
def upload_files(shared, shas, job):
    def send_files(*names):
        contents = [(shared / "corpus/test-results-2026" / name).read_text() for name in names]
        return job.upload_files(*[re.sub("9aa6761ffb0{30}", shas[-1], content) for content in contents])

    return send_files


def get_nonzero_counts(run):
    return {status: count for status, count in run["counts"].items() if count}


def get_results(service, run):
    return {
        result["name"]: result for result in service.get_response(f"/api/v1/runs/{run['id']}/results").json["items"]
    }


def get_statuses(service, run):
    return {name.removeprefix("NEON/Add/"): result["status"] for name, result in get_results(service, run).items()}


@pytest.mark.parametrize("names", [["passing.json"], ["passing.txt"], ["passing.json", "passing.txt"]], ids=str)
def test_upload_of_passing_run_has_one_pass_and_one_skip(service, upload_files, names):
    run = upload_files(*names)
    assert (run["status"], get_nonzero_counts(run)) == ("passed", {"passed": 1, "skipped": 1})
    skipped = get_results(service, run)["NEON/Add/Fp16"]
    assert (skipped["status"], skipped["message"]) == ("skipped", SKIP_MESSAGE)


@pytest.mark.parametrize("name", ["all-statuses.txt", "all-statuses.json", "all-statuses-stdout.json"])
def test_upload_of_all_statuses_has_one_of_each(service, upload_files, name):
    run = upload_files(name)
    assert (run["status"], get_nonzero_counts(run)) == ("failed", ONE_OF_EACH)
    assert get_statuses(service, run) == {
        "Passes": "passed",
        "Fp16": "skipped",
        "Fails": "failed",
        "Known": "expected_failure",
        "Asset": "not_run",
    }


def test_upload_at_level_warnings_leaves_missing_asset_unattributed(service, upload_files):
    run = upload_files("level-warnings.txt")
    assert (run["status"], get_nonzero_counts(run)) == ("failed", ONE_OF_EACH)
    assert get_statuses(service, run) == {
        "Passes": "unknown",
        "Fp16": "skipped",
        "Fails": "failed",
        "Known": "expected_failure",
        "Asset": "unknown",
    }


def test_upload_at_level_warnings_without_summary_is_incomplete(service, upload_files):
    run = upload_files("level-warnings-missing-asset.json")
    assert (run["status"], get_nonzero_counts(run)) == ("incomplete", {"unknown": 2})
    assert "--log-level=warnings" in service.get_response(f"/demo/+run/{run['id']}").text


def test_rerun_command_with_dynamic_seed_uses_failure_seed(service, upload_files):
    run = upload_files("dynamic-seed.txt")
    assert run["status"] == "failed"
    assert "--seed=777" in service.get_response(f"/api/v1/runs/{run['id']}").text
    assert service.get_response(f"/demo/+run/{run['id']}").text.count("--seed=777") >= 2
    test_number = get_results(service, run)["NEON/Add/Fails"]["test"]
    assert "--seed=777" in service.get_response(f"/demo/+test/{test_number}").text
