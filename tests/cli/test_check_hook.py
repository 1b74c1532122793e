"""`revtrail check --message-file`, called by git as a commit-msg hook."""

import shlex
import sys

import pytest

from tests.support.dco_helpers import configure_user, get_findings, get_reasons, run_check, run_shell
from tests.support.repositories import MIRA, TOBIAS, build_signed_message

MIRA_ENV = {"GIT_AUTHOR_NAME": "Mira Okonkwo", "GIT_AUTHOR_EMAIL": "mira@example.org", "GIT_EDITOR": None}
SCISSORS = "------------------------ >8 ------------------------"


@pytest.fixture
def configured_source(source):
    source.create_commit(files={"a": "a\n"})
    configure_user(source, MIRA)
    return source


def install_hook(source):
    hook = source.path / ".git/hooks/commit-msg"
    hook.parent.mkdir()
    program = "from revtrail.cli.check import check; check()"
    hook.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", program])} --message-file "$1"\n')
    hook.chmod(0o755)


def test_hook_rejects_unsigned_commit_and_suggested_command_succeeds(configured_source):
    install_hook(configured_source)
    (configured_source.path / "a").write_text("changed\n")
    rejected = run_shell(configured_source.path, "git add a && git commit -m 'Change a'")
    assert rejected.returncode == 1
    [command] = [line for line in rejected.stderr.splitlines() if line.strip().startswith("git commit")]
    accepted = run_shell(configured_source.path, command, {"GIT_EDITOR": "true"})
    assert (accepted.returncode, accepted.stderr) == (0, "")
    assert configured_source.run_git("log", "-1", "--format=%B") == build_signed_message("Change a")


def test_hook_keeps_subject_starting_with_hash_without_editor(configured_source):
    install_hook(configured_source)
    result = run_shell(configured_source.path, "git commit --allow-empty -s -m '#12 is fixed'")
    assert (result.returncode, result.stderr) == (0, "")


def test_hook_evaluates_amend_against_original_author(configured_source):
    configured_source.create_commit("By Tobias\n", author=TOBIAS)
    install_hook(configured_source)
    result = run_shell(configured_source.path, "git commit --amend --allow-empty --no-edit -s")
    assert result.returncode == 0
    assert "signed-by-committer" in result.stderr


def test_hook_exempts_only_clean_merge(configured_source):
    configured_source.run_git("checkout", "--quiet", "-b", "side")
    configured_source.create_commit(files={"b": "b\n"})
    configured_source.run_git("checkout", "--quiet", "main")
    configured_source.create_commit(files={"c": "c\n"})
    install_hook(configured_source)
    assert run_shell(configured_source.path, "git merge --no-edit side").returncode == 0
    assert run_shell(configured_source.path, "git commit --amend -m 'Reworded merge'").returncode == 0
    assert "no-signoff" in run_shell(configured_source.path, "echo more >> c && git commit -a --amend --no-edit").stderr
    script = "git reset --hard HEAD^ && git merge --no-commit side && echo more >> c && git commit -a --no-edit"
    assert "no-signoff" in run_shell(configured_source.path, script).stderr


@pytest.mark.parametrize(
    ("settings", "text", "expected"),
    [
        ({}, "\ufeff# A comment\r\nSubject\r\n\r\nSigned-off-by: {}\r\n", "signed-by-author"),
        ({}, "Subject\n\n# Signed-off-by: {}\n", "no-signoff"),
        ({}, f"Subject\n# {SCISSORS}\n Signed-off-by: {{}}\n", "no-signoff"),
        ({}, f"Subject\r\n\r\nSigned-off-by: {{}}\r\n# {SCISSORS}\r\n\r\ndiff --git\r\n", "signed-by-author"),
        ({}, "\n\n# No subject\nSigned-off-by: {}\n", "signoff-misplaced"),
        ({"core.commentChar": ";"}, "Subject\n\nSigned-off-by: {}\n\n; On branch main\n", "signed-by-author"),
        (
            {"core.commentChar": "auto"},
            "#1\n\nSigned-off-by: {}\n\n; On branch main\n;\n",
            "signed-by-author",
        ),
        ({"commit.cleanup": "whitespace"}, "#1\n\nSigned-off-by: {}\n", "signed-by-author"),
    ],
)
def test_hook_cleans_message_like_git(configured_source, tmp_path, settings, text, expected):
    for setting in settings.items():
        configured_source.run_git("config", *setting)
    file = tmp_path / "message"
    file.write_bytes(text.format(MIRA).encode())
    assert get_reasons(configured_source.path, None, "--message-file", file, env=MIRA_ENV) == [expected]


def test_hook_uses_configured_commit_encoding(configured_source, tmp_path):
    configured_source.run_git("config", "i18n.commitEncoding", "ISO-8859-1")
    file = tmp_path / "message"
    file.write_bytes(build_signed_message("Café").encode("latin-1"))
    assert get_findings(configured_source.path, "--message-file", file, env=MIRA_ENV)[None]["subject"] == "Café"


def test_hook_rejects_utf16_message(configured_source, tmp_path):
    configured_source.run_git("config", "i18n.commitEncoding", "ISO-8859-1")
    file = tmp_path / "message"
    file.write_bytes(build_signed_message("Café").encode("utf-16"))
    assert "Save it as UTF-8" in run_check(configured_source.path, "--message-file", file).stderr


def test_hook_works_before_first_commit(source, tmp_path):
    file = tmp_path / "message"
    file.write_text(build_signed_message("First"))
    assert get_reasons(source.path, None, "--message-file", file, env=MIRA_ENV) == ["signed-by-author"]


def test_hook_works_outside_repository(tmp_path):
    (tmp_path / "message").write_text(build_signed_message("First"))
    program = shlex.join([sys.executable, "-c", "from revtrail.cli.check import check; check()"])
    env = {name: value for name, value in MIRA_ENV.items() if value}
    assert run_shell(tmp_path, f"{program} --message-file message", env).returncode == 0


def test_hook_exits_with_2_for_unknown_author(source, tmp_path):
    source.run_git("config", "user.useConfigOnly", "true")
    file = tmp_path / "message"
    file.write_text(build_signed_message("First"))
    result = run_check(source.path, "--message-file", file, env=dict.fromkeys(MIRA_ENV))
    assert result.exit_code == 2
    assert "user.name" in result.stderr
