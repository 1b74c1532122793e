"""Builds each case of the reference material's `corpus/dco/cases.json` as a real repository."""

import json
import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.repositories import Repository, build_signed_message, run_git


@dataclass(frozen=True)
class BuiltCase:
    """`main` is the tracked branch and HEAD. `change` has the commit, and any follow-ups, after `base`."""

    path: Path
    sha: str
    base: str
    # Arguments for `Policy`, with real ids.
    policy: dict
    uploader: str | None

    def build_policy_options(self):
        options = []
        for setting, value in self.policy.items():
            if setting == "mailmap":
                options.append("--dco-mailmap" if value else "--no-dco-mailmap")
            elif isinstance(value, tuple):
                options += [f"--dco-{setting.removesuffix('s')}={item}" for item in value]
            else:
                options.append(f"--dco-{setting}={value}")
        return options


def load_cases():
    """Return the cases for `parametrize`. The test must also use `shared`, which skips it if the corpus is absent."""
    if not (shared := os.environ.get("REVTRAIL_TEST_SHARED")):
        return [None]
    cases = json.loads(Path(shared, "corpus/dco/cases.json").read_text(encoding="utf-8"))
    return [pytest.param(case, id=case["id"]) for case in cases]


def build_case(case, path):
    context = case.get("context", {})
    source = Repository(path)
    base = source.create_commit(
        build_signed_message("Start"), {".mailmap": case["mailmap"]} if "mailmap" in case else None
    )
    if case["parents"] == 2:
        source.run_git("checkout", "--quiet", "-b", "side")
        source.create_commit(build_signed_message("Work on the side"), {"side.txt": "side\n"})
        source.run_git("checkout", "--quiet", "main")
        base = source.create_commit(build_signed_message("Work on the main line"), {"main.txt": "main\n"})
    source.run_git("checkout", "--quiet", "-b", "change")
    commit_kwargs = {"author": _format_identity(case["author"]), "committer": _format_identity(case["committer"])}
    if "date" in context:
        commit_kwargs["time"] = int(datetime.fromisoformat(context["date"]).timestamp())
    if case["parents"] == 2:
        extra_files = {"extra.txt": "extra\n"} if context.get("own_changes") else None
        sha = source.merge_branch("side", case["message"], extra_files, **commit_kwargs)
    else:
        sha = source.create_commit(case["message"], context.get("files"), **commit_kwargs)
    for followup in context.get("followups", []):
        source.create_commit(followup["message"].format(sha=sha), author=_format_identity(followup["author"]))
    run_git(path, "checkout", "--quiet", "-B", "main", sha if context.get("merged") else base)
    policy = {
        setting: tuple(item.format(sha=sha, base=base) for item in value) if isinstance(value, list) else value
        for setting, value in case.get("policy", {}).items()
    }
    return BuiltCase(source.path, sha, base, policy, context.get("uploader"))


def _format_identity(person):
    return f"{person['name']} <{person['email']}>"
