"""Times the overview, the pages of people and fork comparisons, against the git commands that they replace.

usage: python benchmarks/forks.py REPOSITORY

Each person and each comparison is requested once, so none is cached. The forks are the branches that share
history with HEAD. `git cherry` needs file contents, and is left out without them.
"""

import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

from harness import Timings, create_installation, get_json, measure_requests, run_git

REQUEST_COUNT = 20


def measure_git(repository: Path, commands: list[list[str]]) -> Timings | None:
    milliseconds = []
    for command in commands:
        started = time.perf_counter()
        if subprocess.run(["git", "-C", repository, *command], capture_output=True, check=False).returncode:
            return None
        milliseconds.append((time.perf_counter() - started) * 1000)
    return Timings(milliseconds)


def print_timings(title: str, timings: Timings, peer_name: str, peer: Timings | None) -> None:
    ratio_text = f"; {peer_name} takes {peer.median / timings.median:.1f} times as long" if peer else ""
    print(f"{title:18} {timings}{ratio_text}")


def main(repository: Path) -> None:
    branches = run_git(repository, "for-each-ref", "--no-merged=HEAD", "--format=%(refname:short)", "refs/heads")
    forks = [name for name in branches if measure_git(repository, [["merge-base", "HEAD", name]])]
    with create_installation() as revtrail:
        revtrail.measure_command("add", repository, "--name", "repo")
        with revtrail.run_server("--workers=1") as url:
            *people, warm_up_person = [
                person["id"] for person in get_json(f"{url}/api/v1/people?limit={REQUEST_COUNT + 1}")["items"]
            ]
            # A process compiles each template and statement once.
            warm_up_pages = [
                "",
                "+people",
                f"+person?id={quote(warm_up_person)}",
                "+mailmap",
                "+compare",
                "+compare?head=HEAD&base=HEAD~1",
            ]
            measure_requests(url, [(f"/repo/{page}", "") for page in warm_up_pages])

            shortlog = ["shortlog", "-se", "--group=author", "--group=trailer:reviewed-by", "HEAD"]
            shortlog_timings = measure_git(repository, [shortlog] * 3)
            for title, page, expected in (
                ("overview", "", "Review coverage"),
                ("people", "+people", "Authored"),
                ("mailmap", "+mailmap", "Suggested"),
            ):
                print_timings(
                    title,
                    measure_requests(url, [(f"/repo/{page}", expected)] * REQUEST_COUNT),
                    "git shortlog",
                    shortlog_timings,
                )
            logs = [
                ["log", "--format=%at", "--name-only", "--no-renames", "-i", "-F", f"--author={key}"]
                for key in people[:5]
            ]
            pages = [(f"/repo/+person?id={quote(key)}", "Suggested .mailmap") for key in people]
            print_timings(
                "busiest people", measure_requests(url, pages), "git log --author", measure_git(repository, logs)
            )
            if forks:
                cherry_timings = measure_git(repository, [["cherry", "HEAD", name] for name in forks])
                for title, path in (("comparison", "/repo/+compare"), ("comparison, API", "/api/v1/compare")):
                    print_timings(
                        title,
                        measure_requests(url, [(f"{path}?head={quote(name)}", name) for name in forks]),
                        "git cherry",
                        cherry_timings,
                    )
        if forks:
            runs = Timings([revtrail.measure_command("compare", "HEAD", name).seconds * 1000 for name in forks[:5]])
            print_timings("revtrail compare", runs, "git cherry", cherry_timings)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]).resolve())
