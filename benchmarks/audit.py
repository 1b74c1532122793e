"""Times uncached audit, ticket and snapshot pages and full-history exports against the equivalent `git log`.

Usage: python benchmarks/audit.py CLONE [DCO_START [SEED]]
"""

import random
import statistics
import sys
from pathlib import Path

from harness import Timings, create_installation, get_json, measure_process, measure_requests, run_git

REQUEST_COUNT = 60
EXPORT_COUNT = 5
# Untimed requests, because a worker compiles each template and statement on first use.
WARM_UP_REQUESTS = 4
TRAILER_FORMAT = "--format=%H %an %s %(trailers:key=Signed-off-by,key=Reviewed-by,key=Tested-by)"


def print_timings(name: str, timings: Timings, git_milliseconds: float | None = None) -> None:
    ratio = f"; {git_milliseconds / timings.median:.1f} times as fast as git log" if git_milliseconds else ""
    print(f"{name:<28}{timings}{ratio}")


def main(repository: Path, dco_start: str | None, seed: int) -> None:
    rng = random.Random(seed)
    first_parents = run_git(repository, "rev-list", "--first-parent", "HEAD")

    def measure_git_log(*options: str) -> float:
        return (
            statistics.median(measure_process("git", "-C", repository, "log", *options).seconds for _ in range(5))
            * 1000
        )

    with create_installation() as revtrail:
        revtrail.measure_command(
            "add", repository, "--name", "repo", *(["--dco-since", dco_start] if dco_start else [])
        )
        with revtrail.run_server() as url:

            def fetch_items(resource: str) -> list[dict]:
                return get_json(f"{url}/api/v1/{resource}")["items"]

            def measure_pages(
                name: str, paths: list[str], expected: str, git_milliseconds: float | None = None
            ) -> None:
                if paths:
                    measure_requests(url, [(paths[0], expected)] * WARM_UP_REQUESTS)
                    print_timings(
                        name, measure_requests(url, [(path, expected) for path in paths[1:] or paths]), git_milliseconds
                    )

            ranges = [sorted(rng.sample(range(len(first_parents)), 2)) for _ in range(REQUEST_COUNT)]
            ranges = [f"{first_parents[old]}..{first_parents[new]}" for new, old in ranges]
            tip_shas = first_parents[:REQUEST_COUNT]
            keys = [ticket["key"] for ticket in fetch_items("tickets?limit=1000")]
            tags = [snapshot["name"] for snapshot in fetch_items("snapshots")]
            full_log_ms, grep_ms = (
                measure_git_log(TRAILER_FORMAT),
                measure_git_log("--all", f"--grep={keys[0]}") if keys else None,
            )
            measure_pages(
                "Audit of a random range",
                [f"/repo/+audit?range={commit_range}" for commit_range in ranges],
                "audit-result",
            )
            measure_pages(
                "Audit of all history", [f"/repo/+audit?range={sha}" for sha in tip_shas], "audit-result", full_log_ms
            )
            measure_pages(
                "The same as JSON", [f"/api/v1/audit?range={sha}" for sha in tip_shas], "tallies", full_log_ms
            )
            measure_pages("Tickets", [f"/repo/+tickets?q=range:{sha}" for sha in tip_shas], "ticket-filter")
            for state in ("partial", "mentioned"):
                measure_pages(
                    f"Tickets, {state}", [f"/repo/+tickets?state={state}&q=range:{sha}" for sha in tip_shas], "<h1>"
                )
            sampled_keys = rng.sample(keys, min(REQUEST_COUNT, len(keys)))
            measure_pages("A ticket", [f"/repo/+ticket/{key}" for key in sampled_keys], "oldest first", grep_ms)
            measure_pages("Snapshots", ["/repo/+snapshots"] * REQUEST_COUNT, "Snapshot releases")
            measure_pages("A snapshot's candidates", [f"/repo/+snapshots?tag={tag}" for tag in tags], "Closest commits")
            for output_format in ("html", "csv", "json"):
                paths = [
                    f"/api/v1/audit?range={sha}&format={output_format}&export=true"
                    for sha in first_parents[: EXPORT_COUNT + 1]
                ]
                measure_pages(f"Export as {output_format}", paths, first_parents[-1], full_log_ms)
        revtrail.measure_command(
            "waiver", "add", f"{first_parents[-1]}..HEAD", "--reason", "So that the command exits with 0."
        )
        for output_format in ("text", "html", "csv", "json"):
            runs = [
                revtrail.measure_command("audit", f"{first_parents[-1]}..HEAD", "--format", output_format)
                for _ in range(EXPORT_COUNT)
            ]
            print_timings(
                f"revtrail audit, {output_format}", Timings([run.seconds * 1000 for run in runs]), full_log_ms
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else None, int(sys.argv[3]) if len(sys.argv) > 3 else 0)
