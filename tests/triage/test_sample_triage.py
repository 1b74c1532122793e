import pytest

pytestmark = pytest.mark.slow


def test_sample_has_overlap_conflict_and_first_contribution(sample):
    items = {item["pull_request"]: item for item in sample.get_response("/api/v1/triage").json["items"]}
    assert items[8]["is_first_contribution"]
    assert [overlap["pull_request"] for overlap in items[8]["overlaps"]] == [9]
    assert items[10]["conflicting_paths"] == ["src/cpu/kernels/MatMul.cpp"]


@pytest.mark.parametrize("query", ["scope:pooling", "is:breaking", "type:revert is:revert", "ticket:#32"])
def test_sample_has_commit_for_operator(sample, query):
    assert len(sample.search_commits(query)) == 1
