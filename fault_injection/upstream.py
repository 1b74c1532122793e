"""A synthetic upstream repository whose refs change continuously."""

import random
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.generate_history import HistoryGenerator, generate_history
from benchmarks.harness import run_git

_MIN_POSITION = 150
_MAX_TOPIC_COMMITS = 60


class Commit(NamedTuple):
    sha: str
    subject: str
    change: int
    # A file that it changes, and a line of that file which no other commit has.
    path: str
    line: str


class Upstream:
    """The commits of `main` are generated in advance. A push advances the ref, and a force-push rewinds it."""

    def __init__(self, path: Path, commit_count: int, seed: int) -> None:
        self.path = path
        self._rng = random.Random(seed)
        generate_history(path, commit_count, seed)
        self._generator = HistoryGenerator(1_000_000, seed)
        self._generator.mark = commit_count  # Fast-import marks are also used as change numbers.
        self._generator.rng.seed(-seed - 1)
        self._first_parents = run_git(path, "rev-list", "--first-parent", "--reverse", "main")
        (path / "packed-refs").unlink()
        self._position = self._max_position = _MIN_POSITION
        self._update_ref("heads/main", self._position)
        # No push removes these commits from `main`.
        self.stable_commits = [
            self._load_commit(sha) for sha in run_git(path, "rev-list", "--no-merges", "-40", "main")
        ]
        self.push_count = 0

    @property
    def tip(self) -> str:
        return self._first_parents[self._position]

    def push_refs(self) -> None:
        rng, last = self._rng, len(self._first_parents) - 1
        is_forced = self._position == last or rng.random() < 0.3
        step = rng.randint(1, max(1, last // 10)) * (-1 if is_forced else 1)
        self._position = max(_MIN_POSITION, min(last, self._position + step))
        self._max_position = max(self._max_position, self._position)
        self._update_ref("heads/main", self._position)
        self._update_ref(f"tags/v{rng.randrange(5)}", rng.randrange(self._position))
        self._rewrite_topic()
        self.push_count += 1

    def push_final_commit(self) -> None:
        """Push a commit that descends from every earlier tip, so that pins retain nothing that a fresh index lacks."""
        self._position = self._max_position
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
        [final_sha] = run_git(self.path, *identity, "commit-tree", "-p", self.tip, "-m", "Rest", f"{self.tip}^{{tree}}")
        self._position = self._max_position = self._position + 1
        self._first_parents[self._position :] = [final_sha]
        self._update_ref("heads/main", self._position)

    def _rewrite_topic(self) -> None:
        """Force-push `topic`. Its commits are not pinned, so every sync adds some commits and removes others."""
        topic, generator = "refs/heads/topic", self._generator
        commit_commands = (
            generator.generate_commit(topic, [], generator.generate_file_changes())
            for _ in range(self._rng.randint(1, _MAX_TOPIC_COMMITS))
        )
        script = f"reset {topic}\nfrom {self.tip}\n{''.join(commit_commands)}"
        subprocess.run(["git", "-C", self.path, "fast-import", "--quiet", "--force"], input=script.encode(), check=True)

    def _update_ref(self, ref: str, position: int) -> None:
        run_git(self.path, "update-ref", f"refs/{ref}", self._first_parents[position])

    def _load_commit(self, sha: str) -> Commit:
        output = "\n".join(run_git(self.path, "show", "--format=%B", "--no-renames", "--unified=0", sha))
        path, line = re.search(r"^\+\+\+ b/(.+)\n(?:.*\n)*?\+(int version.*)", output, re.MULTILINE).groups()
        return Commit(sha, output.partition("\n")[0], int(re.search(r"/\+/(\d+)", output)[1]), path, line)
