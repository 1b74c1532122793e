"""The stored data of format 1, and its git history."""

import json
from pathlib import Path

from tests.support.repositories import run_git

FIXTURE_DIRECTORY = Path(__file__).parent.parent / "upgrade" / "format_1"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())


def import_history(git_directory):
    git_directory.mkdir(parents=True)
    run_git(git_directory, "init", "--quiet", "--bare", "--template=", "--initial-branch=main")
    run_git(git_directory, "fast-import", "--quiet", stdin=(FIXTURE_DIRECTORY / "store.fast-import").read_bytes())


def attach_source(service, path):
    """Syncs from a copy of the source, in which no ref reaches the pinned commit."""
    import_history(path)
    for ref in run_git(path, "for-each-ref", "--format=%(refname)", "refs/revtrail/").split():
        run_git(path, "update-ref", "-d", ref)
    run_git(path, "gc", "--quiet", "--prune=now")
    service.run_command("repo", "set", "--source", path.as_uri())
