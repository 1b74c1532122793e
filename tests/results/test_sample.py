"""The sample shows each way in which a run relates to a pull request."""

from tests.support.review_helpers import get_pull


def get_merged_commit(sample, number):
    [sha] = get_pull(sample, number)["merged_commits"]
    return sample.get_commit(sha)


def test_sample_has_run_on_identical_tree(sample):
    commit = get_merged_commit(sample, 3)
    assert (commit["tests"]["status"], commit["merged_by_other"]) == ("passed", True)
    assert [series["commit"] for series in commit["tests"]["series"]] == [commit["merge"]["head"]]


def test_sample_has_pre_merge_result_and_differing_patch(sample):
    commit = get_merged_commit(sample, 6)
    assert (commit["tests"]["status"], len(commit["pre_merge_tests"]), commit["merge"]["differs"]) == ("none", 1, True)


def test_sample_has_run_on_test_merge(sample):
    assert "Ran on the test merge of" in sample.get_response("/sample/TensorKernels/+pull/2").text


def test_sample_has_commits_without_review_source(sample):
    assert "No source of reviews covers" in sample.get_response("/sample/TensorKernels/").text
