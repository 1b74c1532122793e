"""The service stores the same verdicts as `revtrail check`, and keeps them current."""

import pytest

from tests.support.dco_cases import build_case, load_cases
from tests.support.dco_helpers import build_remediation_message
from tests.support.repositories import START_TIME, build_signed_message
from tests.support.service import create_service

BOT = "Bumper <bumper@example.org>"


def get_stored_reasons(service, sha):
    return service.get_commit(sha)["dco"]["reasons"]


@pytest.fixture(scope="module")
def service_for_cases(tmp_path_factory):
    with create_service(tmp_path_factory) as service:
        yield service


@pytest.mark.parametrize("case", load_cases())
def test_stored_verdict_matches_reference_case(shared, case, service_for_cases, tmp_path):
    built_case = build_case(case, tmp_path / "source")
    service_for_cases.add_repository(built_case.path, *built_case.build_policy_options(), name=case["id"])
    if built_case.uploader and case["expected"]["reasons"] == ["bot"]:
        # Revtrail has no uploader, so a bot's commit is exempt only once it is merged.
        (built_case.path / ".git/refs/heads/main").write_text(built_case.sha + "\n")
        service_for_cases.run_command("sync", case["id"])
    assert service_for_cases.get_commit(built_case.sha, repo=case["id"])["dco"] == case["expected"]


def test_policy_change_reevaluates_commits(service, source):
    old, new = source.create_commit("Old\n"), source.create_commit("New\n")
    service.add_repository(source)
    assert service.search_commits("dco:fail") == [new, old]
    service.run_command("repo", "set", "--dco-since", old[:8])
    assert (service.search_commits("dco:fail"), service.search_commits("reason:before-policy")) == ([new], [old])
    service.run_command("repo", "set", "--dco-since", "")
    assert service.search_commits("dco:fail") == [new, old]


def test_add_with_unknown_policy_start_registers_nothing(service, source):
    source.create_commit("Old\n")
    service.run_command("add", source.path, "--dco-since", "f" * 40, exit_code=2)
    service.run_command("add", f"file://{source.path}", "--dco-since", "f" * 40, exit_code=2)
    assert service.get_response("/api/v1/repos").json["total"] == 0


def test_repo_set_with_unknown_policy_start_keeps_previous_start(service, source):
    old = source.create_commit("Old\n")
    service.add_repository(source, "--dco-since", old)
    service.run_command("repo", "set", "--dco-since", "no-such-tag", exit_code=2)
    service.run_command("sync")
    assert get_stored_reasons(service, old) == ["before-policy"]


@pytest.mark.parametrize("start", ["main", "2100-01-01"])
def test_policy_start_is_resolved_once_when_add_is_repeated(service, source, start):
    old = source.create_commit("Old\n")
    service.add_repository(source, "--dco-since", start)
    new = source.create_commit("Back-dated\n", time=START_TIME - 10**8)
    service.add_repository(source, "--dco-since", start)
    assert (get_stored_reasons(service, old), get_stored_reasons(service, new)) == (["before-policy"], ["no-signoff"])


def test_ancestors_of_rewritten_policy_start_stay_exempt(service, source):
    old, start = source.create_commit("Old\n"), source.create_commit()
    service.add_repository(source, "--dco-since", start)
    source.run_git("reset", "--hard", old)
    new = source.create_commit("New\n")
    for command in (["sync"], ["repo", "reindex"]):
        service.run_command(*command)
        assert (get_stored_reasons(service, old), get_stored_reasons(service, new)) == (
            ["before-policy"],
            ["no-signoff"],
        )


def test_mailmap_applies_only_while_on_tracked_branch(service, source):
    alias = "M. Adeyemi <m.adeyemi@example.org>"
    sha = source.create_commit(
        build_signed_message("Work", "Reviewed-by: Mira Okonkwo <mira@example.org>"), author=alias
    )
    source.run_git("checkout", "-qb", "proposal")
    source.create_commit(files={".mailmap": "Mira Okonkwo <mira@example.org> <m.adeyemi@example.org>\n"})
    source.run_git("checkout", "-q", "main")
    service.add_repository(source)

    def get_mailmap_state():
        return (
            get_stored_reasons(service, sha),
            sha in service.search_commits("is:self-reviewed"),
            sha in service.search_commits("author:mira@example.org"),
        )

    assert get_mailmap_state() == (["signed-by-other"], False, False)
    source.run_git("merge", "-q", "proposal")
    service.run_command("sync")
    assert get_mailmap_state() == (["mailmap"], True, True)
    source.create_commit(files={".mailmap": None})
    service.run_command("sync")
    assert get_mailmap_state() == (["signed-by-other"], False, False)


def test_remediation_and_bot_exemption_apply_only_while_merged(service, source):
    unsigned = source.create_commit("Unsigned\n")
    source.run_git("checkout", "-qb", "proposal")
    source.create_commit(build_remediation_message(unsigned))
    bump = source.create_commit("Bump\n", author=BOT)
    source.run_git("checkout", "-q", "main")
    service.add_repository(source, "--dco-bot", "bumper@example.org")
    assert service.search_commits("dco:fail") == [bump, unsigned]

    source.run_git("merge", "-q", "proposal")
    service.run_command("sync")
    assert (get_stored_reasons(service, unsigned), get_stored_reasons(service, bump)) == (["remediated"], ["bot"])

    source.run_git("reset", "--hard", unsigned)
    source.run_git("branch", "-D", "proposal")
    service.run_command("sync")
    assert service.search_commits("dco:fail") == [unsigned]


def test_commit_page_shows_deciding_line_and_fix(service, source):
    sha = source.create_commit("Work\n\nSigned-off-by: mira@example.org\n")
    service.add_repository(source)
    page = service.get_response(f"/demo/+/{sha}").text
    assert "The deciding line: <code>Signed-off-by: mira@example.org</code>" in page
    assert f"hereby add my Signed-off-by to this commit: {sha}" in page


def test_merge_with_missing_blobs_is_evaluated_with_note(service, source):
    lines = [f"{number}\n" for number in range(20)]
    source.create_commit(files={"a": "".join(lines)})
    source.run_git("checkout", "-qb", "side")
    source.create_commit(files={"a": "".join(["first\n", *lines])})
    source.run_git("checkout", "-q", "main")
    source.create_commit(files={"a": "".join([*lines, "last\n"])})
    merge = source.merge_branch("side")
    source.delete_object("side:a")
    service.add_repository(source)
    assert get_stored_reasons(service, merge) == ["no-signoff"]
    assert "lacks what is needed to repeat the merge" in service.get_response(f"/demo/+/{merge}").text
