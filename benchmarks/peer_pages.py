"""Random samples of commits, files and reviewers, and their page URLs on every server."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from harness import run_git

_SOURCE_FILE = re.compile(r"[\w/.-]+\.(cpp|h|cl|inl|hpp|py|c)")
_LONG_WORD = re.compile(r"[A-Za-z]{6,}")
_MAX_KLAUS_FILE_LENGTH = 100_000


class CommitSample(NamedTuple):
    """A commit with a source file whose lines it changed."""

    sha: str
    path: str
    # A word from the file's content that is unlikely to occur in a page's layout.
    word: str


class Page(NamedTuple):
    title: str
    # Server name to (URL template, expected text template). Both are formatted with the sampled values.
    requests: dict[str, tuple[str, str]]
    target: str


_REVTRAIL, _CGIT, _GITEA = "/repo/+", "/cgit/repo", "/owner/repo"

COMMIT_PAGES = [
    Page(
        "Commit with its files",
        {"Revtrail": (_REVTRAIL + "/{sha}", "/{sha}%5E%21/"), "cgit": (_CGIT + "/commit/?id={sha}&dt=2", "{path}")},
        "2× cgit",
    ),
    Page(
        "Commit with its diff",
        {
            "Revtrail": (_REVTRAIL + "/{sha}%5E%21/", 'class="diff"'),
            "cgit": (_CGIT + "/commit/?id={sha}", "class='hunk'"),
            "Gitea": (_GITEA + "/commit/{sha}", "diff-file-box"),
            "klaus": ("/repo/commit/{sha}/", "{path}"),
        },
        "2× cgit",
    ),
    Page(
        "Log",
        {
            "Revtrail": (_REVTRAIL + "log/{sha}", '+/{sha}"'),
            "cgit": (_CGIT + "/log/?id={sha}", "commit/?id={sha}'"),
            "Gitea": (_GITEA + "/commits/commit/{sha}", "/commit/{sha}"),
            "klaus": ("/repo/tree/{sha}/", "/commit/{sha}"),
        },
        "2× cgit",
    ),
    Page(
        "File history",
        {
            "Revtrail": (_REVTRAIL + "log/{sha}/{path}", '+/{sha}"'),
            "cgit": (_CGIT + "/log/{path}?id={sha}", "commit/{path}?id={sha}'"),
            "Gitea": (_GITEA + "/commits/commit/{sha}/{path}", "/commit/{sha}"),
        },
        "3× cgit",
    ),
    Page(
        "File",
        {
            "Revtrail": (_REVTRAIL + "/{sha}/{path}", "{word}"),
            "cgit": (_CGIT + "/tree/{path}?id={sha}", "{word}"),
            "Gitea": (_GITEA + "/src/commit/{sha}/{path}", "{word}"),
            "klaus": ("/repo/blob/{sha}/{path}", "{word}"),
        },
        "2× cgit",
    ),
    Page(
        "Blame",
        {
            "Revtrail": (_REVTRAIL + "blame/{sha}/{path}", "{word}"),
            "cgit": (_CGIT + "/blame/{path}?id={sha}", "{word}"),
            "Gitea": (_GITEA + "/blame/commit/{sha}/{path}", "{word}"),
            "klaus": ("/repo/blame/{sha}/{path}", "{word}"),
        },
        "2.4× cgit",
    ),
    Page(
        "One commit by API",
        {
            "Revtrail": ("/api/v1/commits/{sha}", '"{sha}"'),
            "Gitea": ("/api/v1/repos/owner/repo/git/commits/{sha}?stat=false&verification=false&files=false", "{sha}"),
        },
        "5× Gitea",
    ),
]
PAGES = {page.title: page for page in COMMIT_PAGES}
HIGHLIGHT_REQUEST = (_REVTRAIL + "highlight/{sha}/{path}", "hl-")
REVIEWER_SEARCH = Page(
    "Search by reviewer",
    {
        "Revtrail": ("/-/search?q=branch:{branch}+reviewer:{email}", "/repo/+/"),
        "cgit": (_CGIT + "/log/?qt=grep&q=Reviewed-by:.*%3C{email}%3E", "commit/?id="),
        "Gitea": (_GITEA + "/commits/branch/{branch}/search?q={email}", "/commit/"),
    },
    "14× cgit",
)


def choose_commits(repository: Path, rng: random.Random) -> Iterator[CommitSample]:
    """Yield non-merge commits of HEAD in random order, without repeats."""
    shas = run_git(repository, "rev-list", "--no-merges", "--min-parents=1", "HEAD")
    rng.shuffle(shas)
    for sha in shas:
        changed = run_git(
            repository, "diff-tree", "-r", "--no-commit-id", "--name-only", "--diff-filter=AM", "-M100%", sha
        )
        if paths := [path for path in changed if _SOURCE_FILE.fullmatch(path)]:
            path = rng.choice(paths)
            text = "\n".join(run_git(repository, "cat-file", "blob", f"{sha}:{path}"))
            if len(text) < _MAX_KLAUS_FILE_LENGTH and (words := _LONG_WORD.findall(text)):
                yield CommitSample(sha, path, max(words[-40:], key=len))


def choose_reviewers(repository: Path, rng: random.Random) -> list[dict[str, str]]:
    (branch,) = run_git(repository, "symbolic-ref", "--short", "HEAD")
    lines = run_git(repository, "log", "--format=%(trailers:key=Reviewed-by,valueonly)", "HEAD")
    emails = sorted(set(re.findall(r"<([\w.-]+@[\w.-]+)>", "\n".join(lines))))
    rng.shuffle(emails)
    return [{"branch": quote(branch), "email": email} for email in emails]
