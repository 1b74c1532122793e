"""Triage and commit messages on ComputeLibrary's history, which has no file contents."""

import pytest

pytestmark = pytest.mark.slow


def test_open_request_names_unknown_request_on_same_files(tracked_computelibrary_2026):
    items = tracked_computelibrary_2026.get_response("/api/v1/triage").json["items"]
    [item] = [item for item in items if item["pull_request"] == 1326]
    assert (len(items), item["file_count"], item["added_line_count"]) == (8, 6, None)
    assert (1333, False) in [(overlap["pull_request"], overlap["is_certain"]) for overlap in item["overlaps"]]


def test_every_revert_subject_is_a_revert(tracked_computelibrary_2026):
    assert len(tracked_computelibrary_2026.search_commits("is:merged type:revert is:revert")) == 9


def test_fixes_footer_resolves_issue(tracked_computelibrary_2026):
    assert tracked_computelibrary_2026.get_response("/api/v1/tickets/%231303").json["state"] == "resolved"
