"""Notes, regressions and follow-ups in ComputeLibrary's history."""

import pytest

from revtrail.history.repositories import resolve_repository
from revtrail.releases.queries import list_releases
from revtrail.releases.ranges import resolve_range
from tests.support.page_helpers import build_class_xpath, get_texts

pytestmark = pytest.mark.slow


@pytest.fixture
def service(tracked_computelibrary_2026):
    return tracked_computelibrary_2026


def test_notes_of_v53_start_with_its_breaking_change(service):
    notes = service.get_response("/api/v1/notes", range="v53.0.0").json
    assert [(section["title"], len(section["entries"])) for section in notes["sections"]] == [
        ("Breaking changes", 1),
        ("Features", 4),
        ("Bug fixes", 12),
    ]
    [entry] = notes["sections"][0]["entries"]
    assert (entry["sha"][:8], entry["pull_request"], entry["tickets"][0]["key"]) == ("7d0d25ff", 1268, "COMPMID-8697")
    assert [(commit["sha"][:8], commit["reason"]) for commit in notes["omitted"]] == [("c245aa08", "version-bump")]


def test_fix_shows_releases_of_its_regression(service):
    page = service.get_response("/ComputeLibrary/+/823576ff")
    assert get_texts(page, "//tr[th='Fixes']//*[@class='mono']") == ["a281025b"]
    assert get_texts(page, build_class_xpath("regression-releases")) == [
        "Regression: introduced in v53.3.0, fixed in v53.3.1"
    ]


def test_comparison_of_release_finds_fix_of_inherited_commit(service):
    [followed] = service.get_response("/api/v1/compare", base="main", head="v53.3.0").json["followed_up"]
    assert (followed["sha"][:8], followed["follow_ups"][0]["sha"][:8]) == ("a281025b", "823576ff")


def test_lookup_of_superseded_pull_request_follows_its_successor(service, shared):
    rows = [
        line.split("\t") for line in (shared / "corpus/computelibrary-2026/pull-requests.tsv").read_text().splitlines()
    ]
    number = next(row[0] for row in rows if "superseded" in row)
    [item] = service.get_response("/api/v1/release-lookup", q=f"#{number}").json["items"]
    assert (item["answer"], "superseded by pull request" in item["evidence"]) == ("yes", True)


def test_range_of_each_release_matches_resolved_range(service):
    """Notes take a release's commits from the catalog, and audits resolve its range."""
    repo = resolve_repository(service.database, None)
    with service.database.open_reader() as connection:
        for release in list_releases(connection, repo):
            if release.range_text:
                assert resolve_range(connection, repo, release.range_text).numbers == release.range_numbers, release.tag
