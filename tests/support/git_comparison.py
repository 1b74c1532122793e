"""Compares Revtrail's responses with git's output on the same repository."""

import re
from typing import NamedTuple

from tests.support.gitiles_helpers import get_json, get_log_shas
from tests.support.repositories import MIRA, START_TIME, TOBIAS, run_git
from tests.support.service import Service

COMMIT_COUNT = 120
BRANCH_COUNT = 5
DIRECTORIES = ("", "src/", "src/core/", "docs/")


def mutate_files(files, rng):
    """Randomly edit, add, delete, rename or chmod `files`, which maps a path to its mode and lines."""

    def generate_lines(count):
        return tuple(f"line {rng.random()}\n" for _ in range(count))

    for _ in range(rng.randrange(4)):
        new_path = f"{rng.choice(DIRECTORIES)}file{rng.randrange(12)}"
        path = rng.choice(sorted(files)) if files else None
        action = rng.choices(["edit", "add", "delete", "rename", "mode"], [12, 4, 1, 2, 1])[0] if path else "add"
        if action == "add":
            files.setdefault(new_path, ("100644", generate_lines(12)))
        elif action == "edit":
            (mode, old), index = files[path], rng.randrange(12)
            files[path] = mode, old[:index] + generate_lines(rng.randrange(1, 3)) + old[index + 1 :]
        elif action == "mode":
            files[path] = "100755", files[path][1]
        elif action == "delete":
            del files[path]
        elif new_path not in files:
            mode, old = files.pop(path)
            files[new_path] = mode, old + generate_lines(rng.randrange(2))


def generate_history(source, rng, merge_probability=0.3):
    """Import a random history with equal and out-of-order dates.

    A merge takes each file from any parent, and some merges add further changes.
    """
    trees, tips, script = [], {}, []
    for number in range(COMMIT_COUNT):
        branch = f"b{rng.randrange(BRANCH_COUNT)}"
        parents = [tips.get(branch, number - 1)] if number else []
        while number and rng.random() < merge_probability:
            parents += {rng.randrange(max(0, number - 15), number)} - set(parents)
        files = dict(trees[parents[0]]) if parents else {}
        for parent in parents[1:]:
            files |= {path: file for path, file in trees[parent].items() if path not in files or rng.random() < 0.5}
        if len(parents) < 2 or rng.random() < 0.2:
            mutate_files(files, rng)
        time = START_TIME + 60 * (number // 3) - (rng.randrange(400) if rng.random() < 0.1 else 0)
        script += [f"commit refs/heads/{branch}\nmark :{number + 1}\n"]
        script += [f"committer {rng.choice([MIRA, TOBIAS])} {time} +0000\ndata <<END\nCommit {number}\nEND\n"]
        script += [f"{'merge' if index else 'from'} :{parent + 1}\n" for index, parent in enumerate(parents)]
        script += ["deleteall\n"]
        script += [f"M {mode} inline {path}\ndata <<END\n{''.join(text)}END\n" for path, (mode, text) in files.items()]
        trees.append(files)
        tips[branch] = number
    source.run_git("fast-import", "--quiet", stdin="".join(script))
    source.run_git("symbolic-ref", "HEAD", "refs/heads/b0")


class GitComparison(NamedTuple):
    """Queries one repository through both Revtrail and git."""

    site: Service
    url: str
    path: object

    def run_git(self, *args):
        return run_git(self.path, *args)

    def choose_commits(self, rng, count, *options):
        return rng.sample(self.run_git("rev-list", "--all", *options).split(), count)

    def choose_files(self, rng, count, revision):
        names = self.run_git("ls-tree", "-r", "--name-only", revision).splitlines()
        return rng.sample(names, min(count, len(names)))

    def get_revtrail_log(self, target, query=""):
        return get_log_shas(self.site, f"{self.url}/+log/{target}?n=10000&{query}")

    def get_revtrail_blame(self, revision, path):
        """Return the commit, number and original path of each line."""
        return [
            (region["commit"], str(region["start"] + offset), region["path"])
            for region in get_json(self.site, f"{self.url}/+blame/{revision}/{path}")["regions"]
            for offset in range(region["count"])
        ]

    def get_git_blame(self, revision, path, *options):
        porcelain = self.run_git("blame", "--line-porcelain", *options, revision, "--", path)
        return re.findall(r"(?ms)^([0-9a-f]{40}) \d+ (\d+).*?^filename (.*?)$", porcelain)

    def get_git_log(self, *args):
        return self.run_git("log", "--format=%H", "--no-patch", *args).split()
