"""Releases of a project with tags on the tracked branch, maintenance branches and pre-releases."""

from types import SimpleNamespace

import pytest

from tests.support.audit_factories import assert_audit_matches_searches, get_audit, get_open_findings, get_shas
from tests.support.release_factories import (
    BOT,
    append_line,
    build_lines,
    commit_files,
    get_first_release,
    get_page_text,
    get_releases,
    pick_commit,
    revert_commit,
)
from tests.support.repositories import Repository, build_signed_message
from tests.support.service import create_service

pytestmark = pytest.mark.slow


def commit_bump(source, version):
    message = build_signed_message(f"Bump version to {version}", by=BOT)
    return source.create_commit(message, {"VERSION": version}, author=BOT)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """v1.0.1 and v1.0.2 are on a branch, before and after v1.1.0. v1.2.0-rc1 is the newest tag."""
    source, shas = Repository(tmp_path_factory.mktemp("branches") / "source"), SimpleNamespace()
    shas.root = commit_files(source, "Start", {name: build_lines(name) for name in "abcdefg"})
    source.run_git("tag", "v1.0.0")
    shas.fix = append_line(source, "Fix a", "a", "Resolves: KERN-1")
    shas.withdrawn_backport = append_line(source, "Fix b", "b", "Resolves: KERN-2")
    shas.reverted = append_line(source, "Speed up c", "c", "Resolves: KERN-3")
    shas.revert = revert_commit(source, shas.reverted)
    shas.reverted_later = append_line(source, "Speed up d", "d")
    source.run_git("checkout", "--quiet", "-b", "1.0.x", "v1.0.0")
    shas.fix_copy = pick_commit(source, shas.fix)
    revert_commit(source, pick_commit(source, shas.withdrawn_backport, "-x"))
    shas.bump = commit_bump(source, "1.0.1")
    source.run_git("tag", "v1.0.1")
    source.run_git("checkout", "--quiet", "main")
    shas.feature = append_line(source, "Add e", "e")
    source.run_git("tag", "v1.1.0-rc1")
    source.run_git("tag", "--message=1.1.0", "v1.1.0", time=source.clock + 30)
    shas.late_fix = append_line(source, "Fix f", "f")
    source.run_git("checkout", "--quiet", "1.0.x")
    pick_commit(source, shas.late_fix, "-x")
    shas.untagged_bump = commit_bump(source, "1.0.2-dev")
    append_line(source, "Fix only the old line", "g")
    source.run_git("tag", "v1.0.2")
    source.run_git("checkout", "--quiet", "main")
    shas.in_prerelease = append_line(source, "Add more to e", "e", "Resolves: KERN-4")
    source.run_git("tag", "v1.2.0-rc1")
    shas.tip = append_line(source, "Add still more to e", "e")
    source.run_git("tag", "nightly")
    source.run_git("checkout", "--quiet", "--detach", shas.root)
    source.run_git("update-ref", "refs/pull/7/head", pick_commit(source, shas.feature))
    source.run_git("checkout", "--quiet", "main")
    with create_service(tmp_path_factory) as shas.service:
        shas.service.add_repository(source, "--release-bot", "bot@*")
        yield shas


def test_releases_are_ordered_by_date_and_follow_their_own_line(project):
    assert [(tag, item["previous"]) for tag, item in get_releases(project.service).items()] == [
        ("v1.2.0-rc1", "v1.1.0"),
        ("v1.0.2", "v1.0.1"),
        ("v1.1.0", "v1.0.1"),
        ("v1.1.0-rc1", "v1.0.1"),
        ("v1.0.1", "v1.0.0"),
        ("v1.0.0", None),
    ]


def test_release_base_is_merge_base_or_tagged_commit(project):
    releases = get_releases(project.service)
    assert (releases["v1.0.2"]["base"], releases["v1.0.2"]["base_evidence"]) == (project.root, "merge-base")
    assert (releases["v1.1.0"]["base"], releases["v1.1.0"]["base_evidence"]) == (project.feature, "ancestry")


@pytest.mark.parametrize(
    ("name", "tag", "text"),
    [
        ("root", "v1.0.0", "Released in v1.0.0 · The tag v1.0.0 reaches it in git."),
        ("fix", "v1.0.1", "Released in v1.0.1 · It was backported to v1.0.1 as"),
        ("fix_copy", "v1.0.1", "Released in v1.0.1"),
        ("feature", "v1.1.0", "Released in v1.1.0"),
        ("late_fix", "v1.0.2", "matched by cherry-pick line"),
        ("withdrawn_backport", "v1.1.0", "Released in v1.1.0"),
        ("reverted", None, "Reverted before v1.1.0"),
        ("revert", "v1.1.0", "Released in v1.1.0"),
        ("in_prerelease", None, "Not released yet · It is in the pre-release v1.2.0-rc1."),
        ("tip", None, "Not released yet · The latest release, v1.1.0, does not have it."),
    ],
)
def test_commit_shows_first_release(project, name, tag, text):
    sha = getattr(project, name)
    assert get_first_release(project.service, sha) == tag
    assert text in get_page_text(project.service, f"/demo/+/{sha}", "//tr[th='Release']")


def test_commit_page_qualifies_tags_that_omit_first_release(project):
    assert "Tags in git" in get_page_text(project.service, f"/demo/+/{project.fix}")
    assert "Tags in git" not in get_page_text(project.service, f"/demo/+/{project.feature}")


def test_release_operator_agrees_with_first_release_in_lists(project):
    items = project.service.get_response("/api/v1/commits").json["items"]
    for tag in ("v1.0.0", "v1.0.1", "v1.0.2", "v1.1.0"):
        expected = [item["sha"] for item in items if item["first_release"] == tag]
        assert project.service.search_commits(f"release:{tag}") == expected != []


def test_release_operator_accepts_prerelease(project):
    assert project.service.search_commits("release:v1.2.0-rc1") == [project.in_prerelease]


def test_release_operator_rejects_other_tag(project):
    response = project.service.get_response("/api/v1/commits", 400, q="release:nightly")
    assert "no release named nightly" in response.json["detail"]


def test_unreleased_operator_omits_backported_commit(project):
    assert project.service.search_commits("is:unreleased") == [project.tip, project.in_prerelease]


def test_range_omits_originals_of_earlier_backports(project):
    service, expected = project.service, [project.feature, project.reverted_later, project.revert, project.reverted]
    report = get_audit(service, "v1.0.1..v1.1.0")
    assert service.search_commits("range:v1.0.1..v1.1.0") == get_shas(report) == expected
    assert get_releases(service)["v1.1.0"]["commit_count"] == len(expected)
    assert_audit_matches_searches(service, report)
    log = get_page_text(service, "/demo/+log/v1.0.1..v1.1.0")
    assert "It has 2 backports." in log
    assert "Fix a" not in log


@pytest.mark.parametrize(
    ("key", "tag", "text"),
    [
        ("KERN-1", "v1.0.1", "Released in v1.0.1"),
        ("KERN-2", "v1.1.0", "Released in v1.1.0"),
        ("KERN-3", None, "KERN-3 reverted"),
        ("KERN-4", None, "Not released yet"),
    ],
)
def test_ticket_shows_first_release(project, key, tag, text):
    assert project.service.get_response(f"/api/v1/tickets/{key}").json["first_release"] == tag
    assert text in get_page_text(project.service, f"/demo/+ticket/{key}", "//div[@class='heading']")


def test_merged_pull_request_shows_release(project):
    pull = project.service.get_response("/api/v1/pulls/7").json
    assert (pull["release_status"]["state"], pull["release_status"]["tag"]) == ("released", "v1.1.0")
    assert "Released in v1.1.0" in get_page_text(project.service, "/demo/+pull/7")


def test_ticket_is_released_when_its_state_becomes_resolved(service, source):
    commit_files(source, "Fix", {"a": build_lines("a")}, "Resolves: KERN-1")
    partial = append_line(source, "Extend the fix", "a", "Partially resolves: KERN-1")
    source.run_git("tag", "v1.0")
    source.run_git("tag", "v1.1", revert_commit(source, partial))
    service.add_repository(source)
    ticket = service.get_response("/api/v1/tickets/KERN-1").json
    assert (ticket["first_release"], ticket["release_status"]["headline"]) == ("v1.1", "Released in v1.1")


def test_comparison_shows_release_of_upstream_match(project):
    assert "Released in v1.0.2" in get_page_text(project.service, "/demo/+compare?head=1.0.x")


def test_audit_tab_opens_on_unreleased_commits_and_suggests_release_ranges(project):
    assert get_page_text(project.service, "/demo/+audit", "//h1") == "Audit of v1.1.0..main"
    assert 'value="v1.0.1..v1.0.2"' in project.service.get_response("/demo/+audit").text


def test_audit_exempts_tagged_bump_of_release_bot(project):
    report = get_audit(project.service, "v1.0.0..v1.0.2")
    assert [item["requirements"] for item in report["items"] if item["sha"] == project.bump] == [["dco"]]
    assert project.service.search_commits(report["exempt_bumps"]["review"]["query"]) == [project.bump]
    assert_audit_matches_searches(project.service, report)


def test_audit_requires_review_of_untagged_bump(project):
    assert (project.untagged_bump, "no-review") in get_open_findings(get_audit(project.service, "v1.0.0..v1.0.2"))


def test_audit_reports_name_exempt_bump(project):
    service = project.service
    assert "1 exempt as a version bump" in get_page_text(service, "/demo/+audit?range=v1.0.0..v1.0.1")
    for output_format in ("text", "html"):
        output = service.run_command("audit", "v1.0.0..v1.0.1", "--format", output_format, exit_code=1).stdout
        assert "1 exempt as a version bump" in output


def test_audit_requires_review_of_bump_by_default(service, source):
    source.create_commit()
    bump = commit_bump(source, "1.0.0")
    source.run_git("tag", "v1.0.0")
    service.add_repository(source)
    assert (bump, "no-review") in get_open_findings(get_audit(service, "v1.0.0"))


def test_sync_finds_fix_that_is_ported_forward_later(service, source):
    commit_files(source, "Start", {"a": build_lines("a")})
    source.run_git("checkout", "--quiet", "-b", "1.0.x")
    hotfix = append_line(source, "Fix a", "a")
    source.run_git("tag", "v1.0.1")
    source.run_git("checkout", "--quiet", "main")
    service.add_repository(source)
    ported = pick_commit(source, hotfix)
    service.run_command("sync")
    assert get_first_release(service, ported) == "v1.0.1"


def test_previous_release_spans_change_of_version_scheme(service, source):
    for tag in ("0.9", "2023.04", "1.0.0", "1.1.0"):
        source.run_git("tag", tag, source.create_commit())
    service.add_repository(source)
    assert [item["previous"] for item in get_releases(service).values()] == ["1.0.0", "2023.04", "0.9", None]


def test_first_release_ignores_date_of_tag_created_afterwards(service, source):
    first = source.create_commit()
    source.run_git("tag", "v2.0", source.create_commit())
    source.run_git("tag", "v2")
    source.run_git("tag", "--message=Forgotten", "v1.0", first, time=source.clock + 1000)
    service.add_repository(source)
    assert list(get_releases(service)) == ["v2.0", "v1.0"]
    assert get_first_release(service, first) == "v1.0"


def test_first_release_is_that_of_reverted_revert(service, source):
    commit_files(source, "Start", {"a": build_lines("a")})
    fix = append_line(source, "Fix a", "a")
    revert = revert_commit(source, fix)
    source.run_git("tag", "v1.0")
    source.run_git("tag", "v1.1", revert_commit(source, revert))
    service.add_repository(source)
    assert get_first_release(service, fix) == "v1.1"
    assert "It is reverted in v1.1." in service.get_commit(revert)["release_status"]["evidence"]


def test_release_tag_pattern_overrides_version_tags(service, source):
    first = source.create_commit()
    source.run_git("tag", "v1.0")
    source.run_git("tag", "stable-spring", source.create_commit())
    service.add_repository(source)
    service.run_command("repo", "set", "demo", "--release-tag", "stable-*")
    assert get_first_release(service, first) == "stable-spring"


@pytest.mark.parametrize("separator", ["/v", "@", "-v"])
def test_release_of_component_follows_same_component(service, source, separator):
    tags = [tag.replace(" ", separator) for tag in ("foo 1.0.0", "bar 3.0.0", "foo 1.1.0", "bar 3.1.0")]
    for tag in tags:
        source.create_commit_with_new_tree()
        source.run_git("tag", tag)
    service.add_repository(source, "--release-tag", "*")
    previous_tags = [service.get_response(f"/api/v1/releases/{tag}").json["previous"] for tag in tags]
    assert previous_tags == [None, None, tags[0], tags[1]]
    assert tags[0] in get_page_text(service, f"/demo/+release/{tags[2]}")


def test_partial_revert_leaves_commit_and_ticket_released(service, source):
    feature = commit_files(source, "Add kernels", dict.fromkeys("abcde", "1\n"), "Resolves: KERN-1")
    commit_files(source, "Remove a", {"a": None}, f"This reverts commit {feature}.")
    source.run_git("tag", "v1.0")
    service.add_repository(source)
    assert service.get_commit(feature)["first_release"] == "v1.0"
    assert feature in service.search_commits("release:v1.0")
    assert "v1.0 also has a partial revert of it." in get_page_text(service, f"/demo/+/{feature}")
    ticket = service.get_response("/api/v1/tickets/KERN-1").json
    assert (ticket["state"], ticket["first_release"]) == ("resolved", "v1.0")


def test_revert_that_keeps_test_and_changelog_is_complete(service, source):
    files = dict.fromkeys(("src/a.c", "tests/a.c", "CHANGELOG.md"), "1\n")
    fix = commit_files(source, "Fix overflow", files, "Resolves: KERN-1")
    commit_files(source, "Undo the fix", {"src/a.c": None}, f"This reverts commit {fix}.")
    source.run_git("tag", "v1.0")
    service.add_repository(source)
    assert service.get_commit(fix)["first_release"] is None
    assert service.get_response("/api/v1/tickets/KERN-1").json["state"] == "reverted"


def test_revert_after_files_moved_is_complete(service, source):
    feature = commit_files(source, "Add kernels", {"a": "1\n", "b": "2\n", "c": "3\n"})
    commit_files(source, "Move kernels", {"b": None, "c": None, "src/b": "2\n", "src/c": "3\n"})
    commit_files(source, "Remove kernels", {"a": None, "src/b": None, "src/c": None}, f"This reverts commit {feature}.")
    source.run_git("tag", "v1.0")
    service.add_repository(source)
    assert service.get_commit(feature)["first_release"] is None


def test_partly_resolved_ticket_shows_release_of_partial_fix(service, source):
    commit_files(source, "Fix a", {"a": "1\n"}, "Partially resolves: KERN-1")
    source.run_git("tag", "v1.0")
    commit_files(source, "Fix b", {"b": "1\n"}, "Partially resolves: KERN-2")
    service.add_repository(source)
    ticket = service.get_response("/api/v1/tickets/KERN-1").json
    assert (ticket["first_release"], ticket["release_status"]["state"]) == (None, "partial")
    assert "Partial fix released in v1.0" in get_page_text(service, "/demo/+ticket/KERN-1")
    assert "Not released yet" in get_page_text(service, "/demo/+ticket/KERN-2")
