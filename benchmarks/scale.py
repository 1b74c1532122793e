"""Compares a very long history with a tenth of it, and its pages with ComputeLibrary's.

usage: python benchmarks/scale.py COMPUTELIBRARY SMALL.git LARGE.git

Make the last two with generate_history.py, of 100,000 and 1,000,000 commits.
"""

import random
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from harness import Installation, Timings, create_installation, measure_requests, run_git

REQUEST_COUNT = 200


def measure_indexing(revtrail: Installation, repository: Path) -> float:
    """Index `repository`, and return the microseconds per commit."""
    commit_count = int(run_git(repository, "rev-list", "--all", "--count")[0])
    usage = revtrail.measure_command("add", repository, "--name=bench")
    microseconds_per_commit = usage.seconds / commit_count * 1e6
    print(
        f"{commit_count:>9,} commits: {usage.seconds:.1f} s, {microseconds_per_commit:.0f} µs each, "
        f"{usage.peak_megabytes:.0f} MB",
        flush=True,
    )
    return microseconds_per_commit


def measure_incremental_sync(revtrail: Installation, repository: Path) -> None:
    (tip,) = run_git(repository, "rev-parse", "HEAD")
    identity = ("-c", "user.name=Invented Person", "-c", "user.email=person@example.org")
    (new_sha,) = run_git(repository, *identity, "commit-tree", "-p", tip, "-m", "One more", "HEAD^{tree}")
    run_git(repository, "update-ref", "HEAD", new_sha)
    try:
        print(f"A sync with one new commit, including start-up: {revtrail.measure_command('sync').seconds:.2f} s")
    finally:
        run_git(repository, "update-ref", "HEAD", tip)
    revtrail.measure_command("sync")


def build_requests(repository: Path) -> dict[str, list[tuple[str, str]]]:
    """Build requests for random commits of `repository`, and for a file and the author of each."""
    shas = random.sample(run_git(repository, "rev-list", "--no-merges", "HEAD"), 3 * REQUEST_COUNT)
    log_command = [
        "git",
        "-C",
        repository,
        "log",
        "--no-walk=unsorted",
        "--name-only",
        "--no-renames",
        "--diff-filter=AM",
    ]
    output = subprocess.check_output([*log_command, "--format=%x00%H%n%ae", *shas[2 * REQUEST_COUNT :]], text=True)
    records = [lines for record in output.split("\0") if len(lines := record.split("\n")) > 4]
    authors = {email for _, email, *_ in records}
    return {
        "Commit": [(f"/bench/+/{sha}", sha) for sha in shas[:REQUEST_COUNT]],
        "Log": [(f"/bench/+log/HEAD?s={sha}", sha) for sha in shas[REQUEST_COUNT : 2 * REQUEST_COUNT]],
        "File history": [(f"/bench/+log/{sha}/{quote(path)}", sha) for sha, _, _, path, *_ in records],
        "Search by author": [(f"/-/search?q=author:{quote(email)}", "/bench/+/") for email in authors],
        "Search by sha": [(f"/-/search?q=commit:{sha[:10]}", sha) for sha, *_ in records],
    }


def measure_pages(revtrail: Installation, repository: Path) -> dict[str, Timings]:
    pages = build_requests(repository)
    with revtrail.run_server() as url:
        return {title: measure_requests(url, requests) for title, requests in pages.items()}


def main(computelibrary: Path, small: Path, large: Path) -> None:
    with create_installation() as revtrail:
        small_cost = measure_indexing(revtrail, small)
    with create_installation() as revtrail, create_installation() as reference:
        print(
            f"Cost of a commit in the large history: "
            f"{measure_indexing(revtrail, large) / small_cost:.2f} times the small one's"
        )
        measure_incremental_sync(revtrail, large)
        reference.measure_command("add", computelibrary, "--name=bench")
        baseline = measure_pages(reference, computelibrary)
        for title, timings in measure_pages(revtrail, large).items():
            print(f"{title:18} {timings}; {timings.median / baseline[title].median:.1f} times ComputeLibrary's median")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        raise SystemExit(__doc__)
    main(*map(Path, sys.argv[1:]))
