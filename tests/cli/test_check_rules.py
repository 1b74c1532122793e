"""The contribution rules in `revtrail check`."""

from xml.etree import ElementTree

import pytest

from tests.support.dco_helpers import configure_user, get_findings, run_check
from tests.support.repositories import MIRA, build_signed_message

CONVENTIONAL, SINGLE = "--require-conventional-subject", "--require-single-commit"


def get_violated_rules(source, *args, env=None):
    findings = get_findings(source.path, *args, env=env).values()
    return [(item["subject"], violation["rule"]) for item in findings for violation in item["violations"]]


@pytest.fixture
def two_commits(source):
    for subject in ("Start", "Add a kernel", "fix: Clamp it"):
        source.create_commit(build_signed_message(subject))
    return source


def test_rules_are_off_by_default(two_commits):
    assert run_check(two_commits.path, "HEAD~2..").exit_code == 0


def test_violations_are_printed_and_exit_with_1(two_commits):
    result = run_check(two_commits.path, "HEAD~2..", CONVENTIONAL, SINGLE)
    assert result.exit_code == 1
    assert "fix: Clamp it\n  single-commit: There are 2 commits." in result.stdout
    assert "Add a kernel\n  conventional-subject: The subject must have the form" in result.stdout
    assert result.stdout.endswith("2 pass. Contribution rules: 2 violations.\n")


def test_variable_enables_rule(two_commits):
    env = {"REVTRAIL_REQUIRE_SINGLE_COMMIT": "1"}
    assert get_violated_rules(two_commits, "HEAD~2..", env=env) == [("fix: Clamp it", "single-commit")]


def test_junit_reports_violation_as_failure(two_commits):
    root = ElementTree.fromstring(run_check(two_commits.path, "HEAD~2..", CONVENTIONAL, "--format=junit").stdout)
    assert (root.get("failures"), [failure.get("type") for failure in root.iter("failure")]) == (
        "1",
        ["conventional-subject"],
    )


def test_merge_of_target_branch_violates_no_rule(source):
    source.create_commit()
    source.run_git("branch", "topic")
    source.create_commit(files={"a": "a\n"})
    source.run_git("checkout", "--quiet", "topic")
    source.create_commit(build_signed_message("feat: Add b"), {"b": "b\n"})
    source.merge_branch("main")
    assert run_check(source.path, "main..topic", CONVENTIONAL, SINGLE).exit_code == 0


@pytest.mark.parametrize(
    ("subject", "exit_code"),
    [("fix(cpu)!: Clamp", 0), ('Revert "fix: Clamp"', 0), ("fixup! fix: Clamp", 0), ("Clamp", 1), ("feet: Clamp", 1)],
)
def test_hook_checks_subject(source, tmp_path, subject, exit_code):
    configure_user(source, MIRA)
    message_file = tmp_path / "message"
    message_file.write_text(build_signed_message(subject))
    result = run_check(source.path, "--message-file", message_file, CONVENTIONAL)
    assert (result.exit_code, "conventional-subject" in result.stdout) == (exit_code, bool(exit_code))
