"""Runs `revtrail check`, and the commands that it suggests, as a user would."""

import json
import os
import subprocess

from click.testing import CliRunner

from revtrail.cli.check import check
from tests.support.repositories import MIRA, build_signed_message

NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def run_check(path, *args, env=None):
    arguments = ["--repo", str(path), *map(str, args)]
    return CliRunner().invoke(check, arguments, env=NO_USER_CONFIG | (env or {}), catch_exceptions=False)


def get_findings(path, *args, env=None):
    """Run `revtrail check`, and return its JSON findings by sha."""
    result = run_check(path, "--format=json", *args, env=env)
    assert result.exit_code in (0, 1), result.output
    return {item["sha"]: item for item in json.loads(result.stdout)}


def get_reasons(path, sha, *args, env=None):
    return get_findings(path, *args, env=env)[sha]["reasons"]


def configure_user(source, person):
    name, _, email = person.removesuffix(">").rpartition(" <")
    source.run_git("config", "user.name", name)
    source.run_git("config", "user.email", email)


def run_shell(path, command, env=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return subprocess.run(
        ["sh", "-c", command],
        cwd=path,
        env=inherited | NO_USER_CONFIG | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )


def build_remediation_message(sha):
    return build_signed_message(f"Certify\n\nI, {MIRA}, hereby add my Signed-off-by to this commit: {sha}")
