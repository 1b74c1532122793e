"""Requests the pages of a repository's extremes, and lists those above 1 MB or 100 ms.

usage: python benchmarks/largest_pages.py REPOSITORY [DATA_DIRECTORY]

The extremes come from git: the commits and pull requests with the most files, the largest and the most changed files,
the largest directories, and ranges of the whole history. Each page is requested once, after a smaller one of its kind
that makes the server compile its templates and statements. Sizes are before compression.

DATA_DIRECTORY is an existing index of only REPOSITORY, which the server syncs.
"""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import httpx2
from harness import Installation, create_installation, run_git

MAX_BYTES = 1_000_000
MAX_MILLISECONDS = 100
EXTREME_COUNT = 3
# Each template is filled in with every value of its group.
TEMPLATES = {
    "commit": "+/{0} +/{0}^! +/{0}^!?view=split +/{0}/ +log/{0} +log/{0}?pretty=fuller +find/{0}/?q=a +review/{0}",
    "file": "+/{0} +blame/{0} +log/{0}",
    "file diff": "+/{0} +/{0}?view=split +/{0}?file=0&context=all",
    "directory": "+/{0} +log/{0}",
    "range": "+/{0} +/{0}/{directory} +log/{0} +audit?range={0} +notes?range={0} +tickets?q=range:{0}",
    "ref": "+audit?range={0} +compare?head={0} +log/{0}?pretty=full +grep/{0}/?s=int",
    "pull": "+pull/{0}/",
    "release": "+release/{0}",
    "repository": "{0}",
    "search": "../-/search?q={0}",
}


class Measurement(NamedTuple):
    milliseconds: float
    size: int
    status: int
    page: str


def select_extremes[T](sizes: dict[T, int]) -> list[T]:
    """Return the median key of `sizes`, which warms up the server, and then the largest ones."""
    keys = sorted(sizes, key=sizes.__getitem__, reverse=True)
    return list(dict.fromkeys([*keys[len(keys) // 2 :][:1], *keys[:EXTREME_COUNT]]))


def count_paths_by_commit(repository: Path, *revisions: str) -> tuple[Counter[str], Counter[str]]:
    """Return the number of paths of each commit, and the number of commits of each path."""
    path_counts, commit_counts = Counter(), Counter()
    for line in run_git(repository, "log", "--format=%x01%H", "--name-only", "--no-renames", *revisions):
        if line.startswith("\x01"):
            sha = line[1:]
        elif line:
            path_counts[sha] += 1
            commit_counts[line] += 1
    return path_counts, commit_counts


def find_values(repository: Path, releases: Iterable[dict]) -> dict[str, list[str]]:
    """Return the values of each group of `TEMPLATES`."""
    (head,) = run_git(repository, "symbolic-ref", "--short", "HEAD")
    merged_commits, commit_counts = count_paths_by_commit(repository, head)
    other_commits, _ = count_paths_by_commit(repository, "--all", f"^{head}")
    commits = select_extremes(merged_commits) + select_extremes(other_commits)
    files, directories = {}, Counter()
    for revision in (head, *commits[-EXTREME_COUNT:][:1]):
        entries = [line.split(maxsplit=4)[3:] for line in run_git(repository, "ls-tree", "-rl", revision)]
        files[revision] = {path: int(size) for size, path in entries if size != "-"}
        directories.update(f"{revision}/{path.rpartition('/')[0]}" for path in files[revision])
    paths = select_extremes(files[head]) + select_extremes({path: commit_counts[path] for path in files[head]})
    paths += select_extremes({path: size for path, size in files[head].items() if size < MAX_BYTES})
    first_parents = run_git(repository, "rev-list", "--first-parent", head)
    pulls = {
        ref.split("/")[2]: len(run_git(repository, "diff", "--name-only", "--no-renames", f"{head}...{ref}"))
        for ref in run_git(repository, "for-each-ref", "--format=%(refname)", "refs/pull/*/head")
        if run_git(repository, "rev-list", "--max-parents=0", ref) == first_parents[-1:]
    }
    name = max(files[head], key=commit_counts.__getitem__).rpartition("/")[2]
    directory = max(directories, key=lambda key: key.startswith(f"{head}/") * directories[key]).rpartition("/")[2]
    return {
        "commit": commits,
        "file": [f"{head}/{quote(path)}" for path in dict.fromkeys(paths)],
        "file diff": [
            f"{first_parents[len(first_parents) // 2]}..{head}/{quote(path)}" for path in dict.fromkeys(paths)
        ],
        "directory": [quote(key) for key in select_extremes(directories)],
        "range": [f"{first_parents[(len(first_parents) - 1) // share]}..{head}" for share in (1000, 20, 1)],
        "ref": [first_parents[-1], head, *commits[-EXTREME_COUNT:]],
        "pull": select_extremes(pulls),
        "release": select_extremes({quote(release["tag"]): release["commit_count"] or 0 for release in releases}),
        "repository": ["", "+refs", "+releases", "+people", "+tickets", "+changes", "+snapshots", "+mailmap", "+tests"],
        "search": [f"file:{name}", f"dir:{directory}", f"path:^.*{re.escape(name)}", "message:^.*fix.*", "-has:review"],
    }


def measure_page(client: httpx2.Client, page: str) -> Measurement:
    started = time.perf_counter()
    response = client.get(page)
    return Measurement((time.perf_counter() - started) * 1000, len(response.content), response.status_code, page)


def main(repository: Path, data_directory: Path | None = None) -> None:
    with nullcontext(Installation(data_directory)) if data_directory else create_installation() as revtrail:
        if not data_directory:
            revtrail.measure_command("add", repository)
        with (
            revtrail.run_server("--workers=1", "--no-sync") as url,
            httpx2.Client(base_url=url, timeout=120, trust_env=False, follow_redirects=True) as client,
        ):
            (repo,) = client.get("/api/v1/repos").json()["items"]
            values = find_values(repository, client.get("/api/v1/releases?limit=1000").json()["items"])
            directories = run_git(repository, "ls-tree", "-d", "--name-only", "HEAD")
            measurements = [
                measure_page(client, f"/{repo['name']}/{template.format(value, directory=quote(directories[-1]))}")
                for group, templates in TEMPLATES.items()
                for template in templates.split()
                for value in values[group]
            ]
    misses = [row for row in measurements if row.milliseconds > MAX_MILLISECONDS or row.size > MAX_BYTES]
    for row in sorted({*misses, *(row for row in measurements if row.status != 200)}, reverse=True):
        print(f"{row.milliseconds:7.0f} ms {row.size / 1000:6.0f} KB  {row.status}  {row.page}")
    print(
        f"Of {len(measurements)} pages, {sum(row.size > MAX_BYTES for row in misses)} are above 1 MB, and "
        f"{sum(row.milliseconds > MAX_MILLISECONDS for row in misses)} above {MAX_MILLISECONDS} ms"
    )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    main(*map(Path, sys.argv[1:]))
