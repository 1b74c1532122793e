"""Audit findings in the API, the page and the command."""

import random

import lxml.html
import pytest

from tests.support.audit_factories import (
    assert_audit_matches_searches,
    build_compliant_message,
    get_audit,
    get_open_findings,
    get_shas,
    make_release,
)
from tests.support.random_history import add_random_commits
from tests.support.repositories import Repository
from tests.support.service import create_service


@pytest.fixture(scope="module")
def release_service(release):
    return release.ci.service


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The release of `release_service`, shared by read-only tests."""
    with create_service(tmp_path_factory) as service:
        yield make_release(service, Repository(tmp_path_factory.mktemp("release") / "source"))


def test_audit_fails_on_each_finding_kind_and_lists_findings_first(release_service, release):
    report = get_audit(release_service, "v1..main")
    assert (report["result"], report["old"], report["new"]) == ("failed", release.base, release.passed)
    assert [(item["sha"], [finding["kind"] for finding in item["findings"]]) for item in report["items"]] == [
        (release.incomplete, ["tests-incomplete"]),
        (release.failed, ["tests-failed"]),
        (release.untested, ["no-tests"]),
        (release.self_reviewed, ["self-review"]),
        (release.unreviewed, ["no-review"]),
        (release.unsigned, ["dco-fail"]),
        (release.passed, []),
        (release.warned, []),
    ]
    assert report["items"][1]["findings"][0]["reason"] == "An uploaded run failed: neon."
    assert [len(item["notes"]) for item in report["items"][-2:]] == [0, 2]
    assert_audit_matches_searches(release_service, report)


def test_audit_checks_only_selected_requirements(release_service, release):
    expected = {
        (release.unsigned, "dco-fail"),
        (release.unreviewed, "no-review"),
        (release.self_reviewed, "self-review"),
    }
    for require in ("dco,review", ["review", "DCO"]):
        assert get_open_findings(get_audit(release_service, "v1..main", require=require)) == expected


def test_audit_rejects_unknown_requirement(release_service):
    assert "signed is not a requirement" in get_audit(release_service, "main", 400, require="signed")["detail"]


def test_audit_applies_start_point_per_requirement(release_service, release):
    # 22:18 is between the commits `untested` and `failed`.
    report = get_audit(
        release_service, "main", dco_since="v1", review_since=release.unreviewed, tests_since="2023-11-14T22:19:00Z"
    )
    assert get_open_findings(report) == {
        (release.unsigned, "dco-fail"),
        (release.self_reviewed, "self-review"),
        (release.failed, "tests-failed"),
        (release.incomplete, "tests-incomplete"),
    }
    starts = report["policy"]["starts"]
    assert {name: start["before"]["commits"] for name, start in starts.items()} == {"dco": 1, "review": 3, "tests": 5}
    assert starts["tests"]["shas"] == [release.untested]
    assert_audit_matches_searches(release_service, report)


def test_audit_rejects_invalid_start_date(release_service):
    assert "cannot start at 2023-13-01" in get_audit(release_service, "main", 400, tests_since="2023-13-01")["detail"]


@pytest.mark.parametrize("limit", [1, 3, 6, 8])
def test_audit_paginates_across_finding_statuses(release_service, limit):
    collected_shas, cursor = [], {}
    while cursor != {"cursor": None}:
        page = get_audit(release_service, "v1..main", limit=limit, **cursor)
        assert (page["total"], len(page["items"])) == (8, min(limit, 8 - len(collected_shas)))
        collected_shas, cursor = collected_shas + get_shas(page), {"cursor": page["next"]}
    assert collected_shas == get_shas(get_audit(release_service, "v1..main"))


def test_audit_filters_by_finding_status(release_service, release):
    assert get_shas(get_audit(release_service, "v1..main", standing="clear")) == [release.passed, release.warned]


def test_audit_rejects_invalid_cursor(release_service):
    get_audit(release_service, "main", 400, cursor="open-x")


def test_audit_command_prints_open_findings_and_exits_with_1(release_service, release):
    failed = release_service.run_command("audit", "v1..main", exit_code=1).stdout
    assert f"{release.unsigned[:12]} Unsigned (Mira Okonkwo)\n  OPEN   dco-fail: " in failed
    assert failed.endswith("Failed: open findings on 6 of 8 commits.\n")


def test_audit_command_prints_pass_and_exits_with_0(release_service, release):
    passed = release_service.run_command("audit", f"{release.incomplete}..main").stdout
    assert "Passed: no finding in 2 commits. For 1, the only test evidence is a Tested-by claim." in passed


def test_audit_command_accepts_requirement_and_start_point(release_service, release):
    release_service.run_command("audit", "main", "--require", "dco", "--dco-since", release.unsigned)


def test_audit_command_exits_with_2_for_invalid_arguments(release_service, tmp_path):
    for invalid_arguments in (
        ["v9..main"],
        ["v1...main"],
        ["v1.."],
        ["main", "--repo", "other"],
        ["main", "-o", tmp_path / "a/b"],
    ):
        assert release_service.run_command("audit", *invalid_arguments, exit_code=2).stderr.startswith("Error: ")


@pytest.mark.parametrize(
    ("value", "review", "tests"),
    [
        *((placeholder, "none", "none") for placeholder in ("none", "N/A", "TBD", "-", "NOBODY (OOPS!)", "not tested")),
        *((author, "self", "reported") for author in ("Mira Okonkwo", "okonkwo, mira")),
        *((other, "independent", "reported") for other in ("tobias", "Na Li", "Mira Okonkwo <other@example.org>")),
    ],
)
@pytest.mark.slow
def test_trailer_without_email_counts_unless_placeholder(service, source, value, review, tests):
    source.create_commit(f"Change\n\nReviewed-by: {value}\nTested-by: {value}\n")
    service.add_repository(source)
    [item] = get_audit(service, "main")["items"]
    assert (item["review"], item["tests"]) == (review, tests)


def test_audit_of_reversed_range_is_empty(release_service):
    report = get_audit(release_service, "main..v1")
    assert report["result"] == "empty"
    assert "write v1..main" in report["cautions"][0]
    assert "Nothing to audit" in release_service.get_response("/demo/+audit", range="main..v1").text


@pytest.mark.parametrize("arguments", [["main..v1"], ["main..v1", "--allow-empty"], ["main..main"]], ids=" ".join)
def test_audit_command_exits_with_2_for_empty_range(release_service, arguments):
    assert "Nothing to audit" in release_service.run_command("audit", *arguments, exit_code=2).stdout


def test_audit_command_accepts_empty_range_with_allow_empty(release_service):
    release_service.run_command("audit", "main..main", "--allow-empty")


def test_audit_past_shallow_boundary_is_incomplete(service, source, tmp_path):
    commit_shas = [source.create_commit("Unsigned\n"), source.create_commit(), source.create_commit()]
    clone = tmp_path / "clone"
    source.run_git("clone", "--quiet", "--depth=2", source.path.as_uri(), clone)
    service.add_repository(clone)
    assert get_audit(service, "main", require="dco")["result"] == "incomplete"
    assert (
        f"before {commit_shas[1][:12]}" in service.run_command("audit", "main", "--require", "dco", exit_code=2).stdout
    )
    assert "Incomplete: only 2 commits" in service.get_response("/demo/+audit", range="main", require="dco").text
    service.run_command("audit", f"{commit_shas[1]}..main", "--require", "dco")
    service.run_command("audit", "main", "--require", "dco", "--dco-since", commit_shas[1])

    source.run_git("-C", clone, "fetch", "--quiet", "--depth=3")
    service.run_command("sync")
    assert "shallow" not in service.run_command("audit", "main", "--require", "dco", exit_code=1).stdout


def test_audit_command_strips_terminal_escapes(service, source):
    source.create_commit("Hide \x1b[8m this\n")
    service.add_repository(source)
    assert "Hide \ufffd[8m this" in service.run_command("audit", "main", exit_code=1).stdout


def test_audit_page_defaults_to_unreleased_range(release_service):
    page = lxml.html.fromstring(release_service.get_response("/demo/+audit").text)
    assert page.findtext(".//h1") == "Audit of v1..main"
    assert page.xpath("//tbody/tr/td[@class='sha']/text()") == [
        sha[:8] for sha in get_shas(get_audit(release_service, "v1..main"))
    ]


def test_audit_page_counts_link_to_matching_searches(release_service):
    page = lxml.html.fromstring(release_service.get_response("/demo/+audit").text)
    links = page.xpath("//main//a[starts-with(@href, '/-/search')]")
    assert len(links) > 10
    for link in links:
        heading = lxml.html.fromstring(release_service.get_response(link.get("href")).text).findtext(".//h1")
        assert heading.split()[0] == link.text_content().split()[0]


def test_audit_form_preserves_invalid_range(release_service):
    page = lxml.html.fromstring(release_service.get_response("/demo/+audit", 404, range="v9..main", require="dco").text)
    assert page.xpath("//input[@name='range']/@value") == ["v9..main"]
    assert page.xpath("//input[@checked]/@value") == ["dco"]
    assert "no branch, tag or single commit named v9" in page.text_content()


def test_audit_page_defaults_to_last_release_if_tip_is_tagged(service, source):
    for tag in ("v1", "v2"):
        source.run_git("tag", tag, source.create_commit(build_compliant_message(tag)))
    service.add_repository(source)
    assert "<h1>Audit of v1..v2</h1>" in service.get_response("/demo/+audit").text


def test_audit_ranges_match_git_on_random_history(service, source):
    rng = random.Random(3)
    add_random_commits(source, rng, 120)
    service.add_repository(source)
    all_shas = source.run_git("rev-list", "--all").split()
    for _ in range(12):
        ends = rng.sample(all_shas, 3)
        old, new, start = (set(source.run_git("rev-list", end).split()) for end in ends)
        report = get_audit(service, f"{ends[0]}..{ends[1]}", require="review", review_since=ends[2])
        assert sorted(get_shas(report)) == sorted(new - old)
        assert {sha for sha, _ in get_open_findings(report)} == new - old - start


def test_audit_matches_recorded_counts_on_computelibrary(tracked_computelibrary):
    report = get_audit(tracked_computelibrary, "main")
    assert {count["kind"]: count["open"] for count in report["tallies"] if count["open"]} == {
        "dco-fail": 19,
        "no-review": 105,
        "self-review": 17,
        "no-tests": 95,
    }
    assert report["total"] == 4341
    assert report["policy"]["dco"]["since"] == ["219d8bab2c2b1850a55ca1f2691a608337102133"]
