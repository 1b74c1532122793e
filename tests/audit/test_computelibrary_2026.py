"""Evidence on ComputeLibrary's real history, whose last 109 commits came through pull requests."""

import csv

from tests.support.audit_factories import get_audit
from tests.support.page_helpers import get_texts


def test_audit_gives_each_finding_its_pull_request(tracked_computelibrary_2026, shared):
    with (shared / "corpus/computelibrary-2026/pull-requests.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["state"] == "merged"]
    items = get_audit(tracked_computelibrary_2026, "v52.5.0..v53.3.3")["items"]
    [version_bump] = [item for item in items if item["subject"].startswith("Update release version")]
    others = [item for item in items if item is not version_bump]
    assert (len(items), version_bump["pull_request"]) == (99, None)
    expected = {row["merged_commit"]: int(row["pull_request"]) for row in rows}
    assert [item["pull_request"] for item in others] == [expected[item["sha"]] for item in others]


def test_overview_draws_gap_since_move_to_github(tracked_computelibrary_2026):
    response = tracked_computelibrary_2026.get_response("/ComputeLibrary/")
    titles = get_texts(response, "//figure[figcaption='Review coverage']//title")
    assert [title for title in titles if ": 0%" in title] == []
    assert [title[:7] for title in titles if title.endswith("unknown")] == ["2025-Q4", *(f"2026-Q{n}" for n in "1234")]


def test_person_chart_draws_gap_since_move_to_github(tracked_computelibrary_2026):
    response = tracked_computelibrary_2026.get_response("/ComputeLibrary/+person", id="pablo.tello@arm.com")
    titles = get_texts(response, "//figure[figcaption='Reviewed for others']//title")
    assert [title[:7] for title in titles if title.endswith("unknown")] == ["2025-Q4", *(f"2026-Q{n}" for n in "1234")]


def test_search_finds_commits_merged_by_other(tracked_computelibrary_2026):
    assert len(tracked_computelibrary_2026.search_commits("range:4dfa9fef..main is:merged-by-other")) == 40
