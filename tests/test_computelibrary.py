"""Checks ComputeLibrary's history against its recorded counts, verdicts and pages."""

import csv
import re
from collections import Counter

import lxml.html
import pytest

from tests.support.repositories import run_git


def strip_separators(text):
    return re.sub(r"[\s|]+", "", text)


@pytest.mark.parametrize(
    ("query", "total"),
    [
        ("", 4522),
        ("branch:main", 4341),
        ("branch:main reviewer:sheri.zhang@arm.com", 67),
        ("branch:main ticket:COMPMID-4003", 4),
        ("branch:main -has:review", 105),
        ("branch:main is:self-reviewed", 17),
        ("ticket:UTF OR ticket:SHA", 0),
    ],
)
def test_commit_search_totals_match_recorded_counts(tracked_computelibrary, query, total):
    assert tracked_computelibrary.get_response("/api/v1/commits", q=query, limit=1).json["total"] == total


def test_dco_verdicts_match_recorded_verdicts(tracked_computelibrary, shared):
    exported = tracked_computelibrary.get_response("/api/v1/commits", q="branch:main", format="csv").text
    actual = [
        (row["sha"], row["dco"], row["dco_reasons"].replace("; ", ",")) for row in csv.DictReader(exported.splitlines())
    ]
    with (shared / "corpus/dco/computelibrary-expected.tsv").open() as expected:
        assert actual == [tuple(row) for row in csv.reader(expected, delimiter="\t")][1:]


def test_reverts_on_main_resolve_to_commits_on_main(tracked_computelibrary, computelibrary):
    service, on_main = tracked_computelibrary, set(tracked_computelibrary.search_commits("branch:main"))
    reverts = run_git(computelibrary, "rev-list", "main", "--grep=This reverts commit").split()
    targets = [target for sha in reverts for target in service.get_commit(sha)["reverts"]]
    assert Counter(target["matched_by"] for target in targets) == {"sha": 19, "change-id": 1, "subject": 7}
    assert {target["sha"] for target in targets} <= on_main


def test_commit_page_contains_all_recorded_fields(tracked_computelibrary, shared):
    samples = sorted((shared / "samples").iterdir())
    assert len(samples) == 5
    for sample in samples:
        recorded = sample.read_text().partition("Release repository")[0]
        sha = re.search(r"[0-9a-f]{40}", recorded)[0]
        html = tracked_computelibrary.get_response(f"/ml/ComputeLibrary/+/{sha}").text
        page_text = strip_separators(lxml.html.fromstring(html).text_content())
        for line in recorded[recorded.index("commit") :].splitlines():
            if not line.startswith("---"):
                assert strip_separators(re.sub(r"^ +\d+\. ", "", line)) in page_text
