"""Resolves user-supplied revisions. They are passed on standard input, so git cannot parse one as an option."""

from revtrail.git.command import Git
from revtrail.shas import CANONICAL_SHA


def find_commit(git: Git, revision: str) -> str | None:
    """Return the id of the commit that `revision` names unambiguously, or None."""
    return find_commits(git, revision)[0]


def find_commits(git: Git, *revisions: str) -> list[str | None]:
    shas: list[str | None] = []
    while remaining := revisions[len(shas) :]:
        stdin = "".join(f"{name}^{{commit}}\n" if name.isprintable() else "\n" for name in remaining).encode()
        output = git.run_command("cat-file", "--batch-check=%(objectname)", stdin=stdin, success_codes=(0, 128))
        lines = output.decode(errors="replace").split("\n")[:-1]
        shas += [line if CANONICAL_SHA.fullmatch(line) else None for line in lines]
        # For some revisions, such as the upstream of a branch that has none, git exits instead of printing "missing".
        if len(lines) < len(remaining):
            shas.append(None)
    return shas
