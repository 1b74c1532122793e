"""Fork comparison on the vendor branches of ComputeLibrary and of the sample."""

import json

import pytest

from tests.support.link_assertions import assert_counts_match_searches
from tests.support.repositories import run_git


@pytest.mark.parametrize(
    ("head", "fork_commit_count", "change_id_match_count"), [("lf-6.1.1_1.0.0", 10, 8), ("imx_5.4.70_2.3.2", 55, 12)]
)
def test_compare_matches_computelibrary_vendor_branches(
    tracked_computelibrary, head, fork_commit_count, change_id_match_count
):
    comparison = tracked_computelibrary.get_response("/api/v1/compare", base="main", head=head).json
    assert comparison["total"] == len(comparison["items"]) == fork_commit_count
    evidence = [item["upstream"]["matched_by"] for item in comparison["items"] if item["upstream"]]
    assert evidence.count("change-id") == change_id_match_count
    assert_counts_match_searches(tracked_computelibrary, comparison)
    assert (
        f"{change_id_match_count} by Change-Id"
        in tracked_computelibrary.get_response(f"/ml/ComputeLibrary/+compare?head={head}").text
    )


def test_compare_applies_inferred_snapshot_base(tracked_computelibrary):
    comparison = tracked_computelibrary.get_response("/api/v1/compare", base="main", head="imx_19.08").json
    assert comparison["total"] == 45
    assert [mapping["name"] for mapping in comparison["mappings"]] == ["v19.08"]
    assert_counts_match_searches(tracked_computelibrary, comparison)


def test_compare_reports_snapshot_without_known_base(tracked_computelibrary):
    service = tracked_computelibrary
    detail = service.get_response("/api/v1/compare", 409, base="main", head="v17.04").json["detail"]
    assert "no common history" in detail
    assert "no common history" in service.get_response("/ml/ComputeLibrary/+compare?head=v17.04").text


def test_compare_applies_snapshot_mapping_within_and_across_repositories(service, computelibrary, tmp_path):
    service.add_repository(computelibrary)
    development = run_git(computelibrary, "rev-list", "-1", "--before=2019-08-30T00:00Z", "main")
    service.run_command("snapshot", "map", "v19.08", development)
    comparison = service.get_response("/api/v1/compare", base="main", head="imx_19.08").json
    assert comparison["total"] == 45
    assert comparison["mappings"] == [{"name": "v19.08", "sha": development}]
    assert_counts_match_searches(service, comparison)

    run_git(
        tmp_path,
        "clone",
        "--quiet",
        "--bare",
        "--shared",
        "--single-branch",
        "-b",
        "imx_19.08",
        computelibrary,
        "v.git",
    )
    service.add_repository(tmp_path / "v.git", name="vendor")
    cross_repo = service.get_response(
        "/api/v1/compare", repo="demo", head_repo="vendor", base="main", head="imx_19.08"
    ).json
    assert {item["sha"]: item for item in cross_repo["items"]} == {item["sha"]: item for item in comparison["items"]}
    assert cross_repo["missing"]["commits"] == comparison["missing"]["commits"]


def test_compare_command_json_matches_api(sample):
    comparison = sample.get_response("/api/v1/compare", base="main", head="vendor-24.02").json
    printed = json.loads(sample.run_command("compare", "main", "vendor-24.02", "--format", "json").stdout)
    assert printed | {"next": None} == comparison


def test_compare_on_sample_fills_all_sections(sample):
    comparison = sample.get_response("/api/v1/compare", base="main", head="vendor-24.02").json
    assert [kind for kind, item in comparison["matched_by"].items() if item["commits"]] == [
        "change-id",
        "patch-id",
        "subject",
    ]
    assert [item["subject"] for item in comparison["reverted"]] == ["Unroll the softmax loop"]
    assert "Pad the pooling border with zeros" in str(comparison["followed_up"])
    assert_counts_match_searches(sample, comparison)


def test_pick_list_downloads_from_forks_tab_in_browser(page, sample_url):
    page.goto(f"{sample_url}/sample/TensorKernels/")
    page.get_by_role("link", name="Forks").click()
    page.get_by_label("Fork", exact=True).fill("vendor-24.02")
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("link", name="Patch differs", exact=True).click()
    assert page.locator(".upstream-matches .subject > a").all_inner_texts() == [
        "Add a top-k kernel",
        "Unroll the softmax loop",
    ]
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the pick list").click()
    assert "pick " in download.value.path().read_text()
