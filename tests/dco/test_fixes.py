"""Runs each suggested fix, and checks that the commit then passes."""

import pytest

from revtrail.dco.models import REASONS, explain_reason
from tests.support.dco_helpers import configure_user, get_findings, run_shell
from tests.support.repositories import MIRA, PRIYA, TOBIAS, build_signed_message

SHELL_METACHARACTER_AUTHOR = 'Mira O\'Konkwo $(touch ran) `touch ran` "x" %s <mira@example.org>'
# The author and the message that produce each reason.
COMMITS_BY_REASON = {
    "no-signoff": (MIRA, "Change\n"),
    "no-signoff, quoting": (SHELL_METACHARACTER_AUTHOR, "Change\n"),
    "no-signoff, by a login": ("mokonk01 <mira@example.org>", "Change\n"),
    "no-signoff, no message": (MIRA, ""),
    "malformed-signoff": (MIRA, build_signed_message("Change", by="mira@example.org")),
    "name-differs": (MIRA, build_signed_message("Change", by="Priya Venkat <mira@example.org>")),
    "address-differs": (MIRA, build_signed_message("Change", by="Mira Okonkwo <mo@example.net>")),
    "signed-by-committer": (MIRA, build_signed_message("Change", by=TOBIAS)),
    "signed-by-other": (MIRA, build_signed_message("Change", by=PRIYA)),
    "name-is-login": (MIRA, build_signed_message("Change", by="mokonk01 <mira@example.org>")),
    "name-is-address": (
        "mira@example.org <mira@example.org>",
        build_signed_message("Change", by="mira@example.org <mira@example.org>"),
    ),
    "name-placeholder": (
        "Your Name <mira@example.org>",
        build_signed_message("Change", by="Your Name <mira@example.org>"),
    ),
    "address-unreachable": ("Mira Okonkwo <mira@box>", build_signed_message("Change", by="Mira Okonkwo <mira@box>")),
    "address-unreachable, as root": (
        "root <root@localhost>",
        build_signed_message("Change", by="root <root@localhost>"),
    ),
    "signoff-format": (MIRA, build_signed_message("Change", by="Mira Okonkwo mira@example.org")),
    "signoff-misplaced": (MIRA, f"Change\n\nProse\nSigned-off-by: {MIRA}\nMore prose\n"),
    "signoff-misplaced, as the subject": (MIRA, f"Signed-off-by: {MIRA}\n"),
}
COAUTHORED_MESSAGE = build_signed_message("Change", f"Co-authored-by: {PRIYA}")


def assert_fix_succeeds(source, sha, reason, *arguments):
    configure_user(source, MIRA)
    finding = get_findings(source.path, *arguments)[sha]
    assert reason.partition(",")[0] in finding["reasons"]
    result = run_shell(source.path, finding["remedy"]["command"], {"GIT_EDITOR": "sed -i '1i Subject\\n'"})
    assert result.returncode == 0, result.stderr
    assert not (source.path / "ran").exists()
    findings_after = get_findings(source.path, *arguments)
    assert {item["verdict"] for item in findings_after.values()} <= {"pass", "exempt"}, findings_after


@pytest.mark.parametrize("reason", [*COMMITS_BY_REASON, "coauthor-unsigned"])
def test_amend_fix_corrects_tip_and_keeps_staged_changes(source, reason):
    author, message = COMMITS_BY_REASON.get(reason, (MIRA, COAUTHORED_MESSAGE))
    base = source.create_commit()
    sha = source.create_commit(message, author=author, committer=TOBIAS)
    (source.path / "staged").write_text("staged")
    source.run_git("add", "staged")
    assert_fix_succeeds(source, sha, reason, f"{base}..HEAD")
    assert source.run_git("status", "--porcelain") == "A  staged"


@pytest.mark.parametrize("reason", COMMITS_BY_REASON)
def test_fix_does_not_rewrite_merged_commit(source, reason):
    author, message = COMMITS_BY_REASON[reason]
    source.create_commit(files={".mailmap": "# No line break at the end"})
    sha = source.create_commit(message, author=author, committer=TOBIAS)
    assert_fix_succeeds(source, sha, reason, "main", "--tracked-branch=main")
    assert sha in source.run_git("rev-list", "HEAD")


@pytest.mark.parametrize("is_root", [True, False])
def test_rebase_fix_signs_only_target_and_keeps_merges(source, is_root):
    if not is_root:
        source.create_commit()
    sha = source.create_commit("Unsigned\n", {"a": "a"})
    source.run_git("checkout", "--quiet", "-b", "side")
    source.create_commit(build_signed_message("By Tobias", by=TOBIAS), {"b": "b"}, author=TOBIAS)
    source.run_git("checkout", "--quiet", "main")
    source.merge_branch("side")
    assert_fix_succeeds(source, sha, "no-signoff", "HEAD")
    assert source.run_git("branch", "--show-current") == "main"
    assert source.run_git("log", "-1", "--format=%B", "HEAD^2") == build_signed_message("By Tobias", by=TOBIAS)


def test_rebase_fix_aborts_on_branch_without_commit(source):
    base = source.create_commit()
    source.run_git("checkout", "--quiet", "-b", "side")
    sha = source.create_commit("Unsigned\n")
    source.run_git("checkout", "--quiet", "main")
    configure_user(source, MIRA)
    assert run_shell(source.path, get_findings(source.path, "main..side")[sha]["remedy"]["command"]).returncode == 1
    assert source.get_sha() == base


def test_fix_uses_mailmap_when_remediation_is_off(source):
    sha = source.create_commit(COMMITS_BY_REASON["name-differs"][1])
    assert_fix_succeeds(source, sha, "name-differs", "main", "--tracked-branch=main", "--dco-remediation=off")


def test_fix_omits_nul_of_mailmap_entry(source):
    message = COMMITS_BY_REASON["address-differs"][1]
    sha = source.create_commit(message, {".mailmap": "Mira Okonkwo <mira\0@example.net> <mira@example.org>\n"})
    remedy = get_findings(source.path, "main", "--tracked-branch=main")[sha]["remedy"]
    assert "Mira Okonkwo <mira@example.net>" in remedy["command"]


@pytest.mark.parametrize(("message", "cause"), [("Unsigned\n", "published"), (COAUTHORED_MESSAGE, "merged")])
def test_fix_has_no_command_when_policy_allows_none(source, message, cause):
    sha = source.create_commit(message)
    remedy = get_findings(source.path, "main", "--tracked-branch=main", "--dco-remediation=off")[sha]["remedy"]
    assert remedy["command"] is None
    assert cause in remedy["text"]


def test_manual_documents_every_reason(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/dco.md").read_text()
    for reason in REASONS:
        assert f"`{reason}`" in manual
        assert explain_reason(reason).endswith(".")
