"""Real results, uploaded to the real history."""

import json
import re
from collections import Counter

import pytest

from tests.support.result_factories import CiJob, count_runs

BROKEN_SHA = "69766d60"


@pytest.fixture
def corpus(shared, service, computelibrary):
    service.add_repository(computelibrary)
    return shared / "corpus/test-results"


def test_comparison_finds_80_newly_failing_tests_in_either_format(service, corpus):
    job, metadata = CiJob(service), json.loads((corpus / "expected.json").read_text())["files"]["precommit-broken.txt"]
    expected = {(test["name"], status) for status, tests in metadata["non_passing"].items() for test in tests}
    for before, after in (("txt", "txt"), ("json", "json"), ("txt", "json")):
        job.upload_files((corpus / f"precommit-good.{before}").read_bytes(), commit=f"{BROKEN_SHA}^")
        run = job.upload_files((corpus / f"precommit-broken.{after}").read_bytes())
        comparison = service.get_response(f"/api/v1/runs/{run['id']}/comparison").json
        assert comparison["counts"] == {"newly_failing": 80, "fixed": 0, "still_failing": 0, "added": 0, "removed": 0}
        assert {(item["name"], item["status"]) for item in comparison["items"]} == expected
        assert Counter(item["status"] for item in comparison["items"]) == {"failed": 8, "crashed": 72}
    assert "80 newly failing" in service.get_response(f"/demo/+/{BROKEN_SHA}").text


def test_corpus_file_is_rejected_or_stored_and_rendered(service, corpus):
    job, metadata_by_name = CiJob(service), json.loads((corpus / "expected.json").read_text())["files"]
    tip = service.get_commit("main")["sha"]
    for name, metadata in metadata_by_name.items():
        if metadata["kind"] != "run":
            assert "--list-tests" in job.upload_files((corpus / name).read_bytes(), commit="main", status=400)["detail"]
            continue
        # A header that names another tree would make the run incomplete.
        content = re.sub(rb"\b[0-9a-f]{40}\b", tip.encode(), (corpus / name).read_bytes())
        run = job.upload_files(content, commit="main", config=name)
        assert (run["status"] == "passed") == bool(metadata["exit_code"] == 0 and metadata["tests_selected"]), name
        assert bool(run["reasons"]) == (run["status"] != "passed"), name
        service.get_response(f"/demo/+run/{run['id']}")
        service.get_response(f"/demo/+run/{run['id']}/comparison")
        for result in service.get_response(f"/api/v1/runs/{run['id']}/results", limit=1).json["items"]:
            service.get_response(f"/demo/+test/{result['test']}")
    assert count_runs(service) == len(metadata_by_name) - 2
