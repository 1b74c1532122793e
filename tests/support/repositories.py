"""Real git repositories for tests, with a fixed clock. All people and commits are invented."""

import os
import subprocess
from pathlib import Path

MIRA = "Mira Okonkwo <mira@example.org>"
TOBIAS = "Tobias Lindqvist <tobias@example.org>"
PRIYA = "Priya Venkat <priya@example.org>"
START_TIME = 1_700_000_000


def run_git(path, *args, stdin=None, env=None):
    """Run git in `path`, and return its stdout without the trailing newline."""
    process = subprocess.run(
        ["git", "-C", str(path), *args],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        env={**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", **(env or {})},
        capture_output=True,
        check=False,
    )
    assert process.returncode == 0, process.stderr.decode(errors="replace")
    return process.stdout.decode(errors="surrogateescape").removesuffix("\n")


def build_signed_message(subject, *footers, by=MIRA):
    return "\n".join([subject, "", f"Signed-off-by: {by}", *footers, ""])


class Repository:
    """A work tree on the branch `main`. Each commit is a minute after the one before."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True)
        self.clock = START_TIME
        self.run_git("init", "--quiet", "--initial-branch=main", "--template=")

    def run_git(self, *args, stdin=None, author=MIRA, committer=None, time=None):
        date = f"{time or self.clock} +0100"
        env = {}
        for role, person in (("AUTHOR", author), ("COMMITTER", committer or author)):
            name, _, email = person.removesuffix(">").rpartition(" <")
            env |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email, f"GIT_{role}_DATE": date}
        return run_git(self.path, *args, stdin=stdin, env=env)

    def create_commit(self, message=None, files=None, **commit_options):
        """Commit and return the sha. `files` maps a path to its text or bytes, or to None to delete it."""
        self.clock += 60
        for name, content in (files or {}).items():
            file = self.path / name
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.encode() if isinstance(content, str) else content)
        if files:
            self.run_git("add", "--all")
        message = message if message is not None else build_signed_message(f"Change at {self.clock}")
        options = ("--quiet", "--allow-empty", "--allow-empty-message", "--cleanup=verbatim", "--file=-")
        self.run_git("commit", *options, stdin=message, **commit_options)
        return self.get_sha()

    def create_commit_with_new_tree(self, message=None, **commit_options):
        """Commit a new file. Commits that share a tree, as empty ones do, also share their test runs."""
        return self.create_commit(message, {f"file-{self.clock}": ""}, **commit_options)

    def merge_branch(self, branch, message=None, files=None, **commit_options):
        """Merge `branch`. `files` are additional changes in the merge commit."""
        self.run_git("merge", "--quiet", "--no-ff", "--no-commit", branch)
        return self.create_commit(message or f"Merge branch '{branch}'\n", files, **commit_options)

    def prune_unreachable_objects(self):
        self.run_git("reflog", "expire", "--expire=now", "--all")
        self.run_git("gc", "--quiet", "--prune=now")

    def delete_object(self, revision):
        """Delete the loose object that `revision` names."""
        oid = self.get_sha(revision)
        (self.path / ".git/objects" / oid[:2] / oid[2:]).unlink()

    def get_sha(self, revision="HEAD"):
        return self.run_git("rev-parse", revision)
