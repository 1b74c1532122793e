"""Times the import of a repository's reviews, then uncached change lists and change pages.

usage: python benchmarks/reviews.py REPOSITORY [SEED]
"""

import random
import sys
from pathlib import Path

from harness import Installation, create_installation, get_json, measure_indexing, measure_requests, run_git

RUN_COUNT = 3
REQUEST_COUNT = 300
WARM_UP_REQUESTS = 20
PAGE_SIZE = 25
IMPORT_TARGET_SECONDS = 10
PAGE_TARGET_MILLISECONDS = 10


def format_verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def measure_import(repository: Path) -> None:
    log_seconds, (add_seconds, _) = measure_indexing(repository, [], RUN_COUNT)
    print(
        f"Import {add_seconds:.2f} s, {add_seconds / log_seconds:.1f} times as long as git log: "
        f"{format_verdict(add_seconds <= IMPORT_TARGET_SECONDS)}"
    )


def fetch_changes(url: str, query: str) -> list[dict]:
    changes, cursor = [], ""
    while cursor is not None:
        page = get_json(f"{url}/api/v1/changes?limit=1000&q={query}&cursor={cursor}")
        changes, cursor = changes + page["items"], page["next"]
    return changes


def get_change_path(change: dict) -> str:
    pull = change["pull_request"]
    return f"/bench/+pull/{pull}" if pull else f"/c/bench/+/{change['number']}"


def measure_pages(revtrail: Installation, query: str, rng: random.Random) -> None:
    with revtrail.run_server() as url:
        changes = fetch_changes(url, query)
        rng.shuffle(changes)
        owners = dict.fromkeys(change["owner"]["id"] for change in changes)
        offsets = rng.sample(
            range(len(changes) - PAGE_SIZE), min(REQUEST_COUNT + WARM_UP_REQUESTS, len(changes) - PAGE_SIZE)
        )
        pages = {
            "List of 25": [(f"/q/{query},{offset}", 'class="subject"') for offset in offsets],
            "List by owner": [(f"/q/owner:{owner}", 'class="subject"') for owner in owners],
            "Change page": [(get_change_path(change), 'id="timeline"') for change in changes],
            "Gerrit's detail": [(f"/changes/{change['number']}/detail", '"labels"') for change in changes],
        }
        print(f"{len(changes):,} changes match {query}")
        for title, requests in pages.items():
            # A worker's first requests compile templates and start git, so warm up on URLs that are not timed.
            measure_requests(url, requests[:WARM_UP_REQUESTS])
            timings = measure_requests(url, requests[WARM_UP_REQUESTS : WARM_UP_REQUESTS + REQUEST_COUNT])
            print(f"{title:16} {timings}: {format_verdict(timings.median <= PAGE_TARGET_MILLISECONDS)}")


def main(repository: Path, seed: int) -> None:
    measure_import(repository)
    is_gerrit_mirror = run_git(repository, "for-each-ref", "--count=1", "refs/changes")
    with create_installation() as revtrail:
        revtrail.measure_command("add", repository, "--name=bench")
        measure_pages(revtrail, "source:gerrit" if is_gerrit_mirror else "status:merged", random.Random(seed))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0)
