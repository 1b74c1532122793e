"""The links between a commit and those that it names, and the known regressions of releases."""

import pytest

from tests.support.page_helpers import build_class_xpath, get_texts
from tests.support.repositories import build_signed_message

pytestmark = pytest.mark.slow


def get_linked_shas(service, sha, relation):
    return [other["sha"] for other in service.get_commit(sha)[relation]]


def get_regressions(service, tag):
    regressions = service.get_response(f"/api/v1/releases/{tag}").json["known_regressions"]
    return [(item["sha"], item["fix_sha"], item["introduced_in"], item["fixed_in"]) for item in regressions]


def get_release_lines(service, sha):
    return get_texts(service.get_response(f"/demo/+/{sha}"), build_class_xpath("regression-releases"))


def test_fix_and_cause_link_to_each_other(project):
    assert get_linked_shas(project.service, project.fix, "fixes") == [project.cause]
    assert get_linked_shas(project.service, project.cause, "fixed_by") == [project.fix, project.backport]
    message_link = f'<a href="/demo/+/{project.cause}">{project.cause[:10]}</a>'
    assert message_link in project.service.get_response(f"/demo/+/{project.fix}").text


def test_mention_by_change_id_is_not_a_fix(project):
    assert get_linked_shas(project.service, project.mention, "mentions") == [project.cause]
    assert get_linked_shas(project.service, project.mention, "fixes") == []
    page = project.service.get_response(f"/demo/+/{project.cause}")
    assert get_texts(page, "//tr[th='Mentioned by']//*[@class='mono']") == [project.mention[:8]]


def test_revert_is_not_also_a_mention(project):
    assert get_linked_shas(project.service, project.revert, "mentions") == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("backport", "introduced in v1.0.0, fixed in v1.0.1"),
        ("feature", "introduced in v2.0.0, the fix is not released yet"),
        ("breaking", "introduced in v2.0.0, the fix is not merged"),
    ],
)
def test_commit_page_shows_releases_of_regression(project, name, expected):
    assert get_release_lines(project.service, getattr(project, name)) == [f"Regression: {expected}"]


def test_regression_is_known_in_each_release_without_fix(project):
    assert {tag: get_regressions(project.service, tag) for tag in ("v1.0.0", "v1.0.1", "v1.1.0", "v2.0.0")} == {
        "v1.0.0": [(project.cause, project.fix, "v1.0.0", "v1.0.1")],
        "v1.0.1": [],
        "v1.1.0": [(project.cause, project.fix, "v1.0.0", "v2.0.0")],
        "v2.0.0": [(project.feature, project.unreleased_fix, "v2.0.0", None)],
    }


def test_release_page_lists_known_regression(project):
    [text] = get_texts(project.service.get_response("/demo/+release/v1.1.0"), f"{build_class_xpath('regressions')}//li")
    assert text.startswith(f"Lacks the fix {project.fix[:8]}")
    assert text.endswith("message): introduced in v1.0.0, fixed in v2.0.0")


def test_reverted_fix_leaves_regression_open(service, source):
    cause = source.create_commit()
    source.run_git("tag", "v1.0.0")
    fix = source.create_commit(build_signed_message("Handle zero", f"Fixes: {cause}"))
    source.create_commit(f"Undo\n\nThis reverts commit {fix}.\n")
    source.run_git("tag", "v1.1.0")
    service.add_repository(source)
    assert get_regressions(service, "v1.1.0") == [(cause, fix, "v1.0.0", None)]
    assert get_release_lines(service, cause) == ["Regression: introduced in v1.0.0, the fix was reverted"]


def test_regression_fixed_before_release_is_not_known_regression(service, source):
    cause = source.create_commit()
    source.create_commit(build_signed_message("Handle zero", f"Fixes: {cause}"))
    source.run_git("tag", "v1.0.0")
    service.add_repository(source)
    assert get_regressions(service, "v1.0.0") == []
    assert get_release_lines(service, cause) == ["Regression: introduced and fixed before v1.0.0"]


def test_fix_finds_rebased_cause_by_quoted_subject(service, source):
    cause = source.create_commit(build_signed_message("Add a kernel"))
    fix = source.create_commit(build_signed_message("Handle zero", 'Fixes: abcdef123456 ("Add a kernel")'))
    service.add_repository(source)
    assert service.get_commit(fix)["fixes"] == [{"sha": cause, "subject": "Add a kernel", "matched_by": "subject"}]
    assert get_texts(service.get_response(f"/demo/+/{fix}"), "//tr[th='Fixes']/td") == [f"{cause[:8]} Add a kernel"]


def test_name_of_hidden_commit_is_not_linked(service, source):
    source.create_commit()
    source.run_git("switch", "--quiet", "-c", "embargo")
    hidden = source.create_commit(build_signed_message("Zebra subject"))
    source.run_git("switch", "--quiet", "main")
    fix = source.create_commit(build_signed_message("Handle zero", f"Fixes: {hidden}"))
    service.add_repository(source)
    assert get_linked_shas(service, fix, "fixes") == [hidden]
    service.run_command("repo", "set", "--exclude-ref", "embargo")
    service.run_command("sync")
    assert get_linked_shas(service, fix, "fixes") == []
    assert "Zebra" not in service.get_response(f"/demo/+/{fix}").text
