"""Times `revtrail add` and the first commit page of `revtrail serve` against `git log`, and measures the disk space.

Then times uncached requests for the pages that are served from the index.

usage: python benchmarks/index.py REPOSITORY [OPTIONS OF ADD]
"""

import random
import statistics
import sys
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import urlopen

from harness import create_installation, measure_indexing, measure_requests, run_git

RUN_COUNT = 5
REQUEST_COUNT = 200
POLL_SECONDS = 0.05
BLOCK_BYTES = 512
FIRST_PAGE_TIMEOUT_SECONDS = 600


def report_indexing(repository: Path, options: list[str]) -> None:
    log_seconds, (add_seconds, peak_megabytes) = measure_indexing(repository, options, RUN_COUNT)
    print(
        f"git log {log_seconds:.2f} s; revtrail add {add_seconds:.2f} s, "
        f"{add_seconds / log_seconds:.1f} times as long, in {peak_megabytes:.0f} MB"
    )
    serve_seconds = statistics.median(measure_first_page(repository, options) for _ in range(RUN_COUNT))
    print(f"First commit page under serve {serve_seconds:.2f} s, {serve_seconds / log_seconds:.1f} times as long")


def measure_first_page(repository: Path, options: list[str]) -> float:
    """Return the seconds from the start of `revtrail serve` until the page of HEAD has status 200."""
    started = time.perf_counter()
    with (
        create_installation() as revtrail,
        revtrail.run_server(str(repository), "--name=bench", *options, wait_for_idle=False) as url,
    ):
        while time.perf_counter() - started < FIRST_PAGE_TIMEOUT_SECONDS:
            try:
                with urlopen(f"{url}/bench/+/HEAD"):
                    return time.perf_counter() - started
            except HTTPError as error:
                error.close()
                time.sleep(POLL_SECONDS)
    raise SystemExit(f"/bench/+/HEAD did not have status 200 within {FIRST_PAGE_TIMEOUT_SECONDS} s")


def report_disk_space(data_directory: Path, repository: Path) -> None:
    """Print the allocated space of the new files, and separately that of hard links to files of `repository`."""
    source_files = measure_files(repository, "**/*")

    def sum_new_megabytes(pattern: str) -> float:
        return sum(size for key, size in measure_files(data_directory, pattern).items() if key not in source_files)

    shared_megabytes = sum(size for key, size in measure_files(data_directory, "**/*").items() if key in source_files)
    print(
        f"New disk space {sum_new_megabytes('**/*'):.0f} MB: database {sum_new_megabytes('revtrail.db*'):.0f} MB, "
        f"git objects {sum_new_megabytes('repositories/**/*'):.0f} MB. "
        f"Hard links to the source, which are copies if TMPDIR is on another file system: {shared_megabytes:.0f} MB"
    )


def measure_files(directory: Path, pattern: str) -> dict[tuple[int, int], float]:
    """Return the allocated megabytes of each file that matches `pattern`, by its device and inode numbers."""
    stats = (file.stat() for file in directory.glob(pattern))
    return {(stat.st_dev, stat.st_ino): stat.st_blocks * BLOCK_BYTES / 1e6 for stat in stats}


def measure_pages(repository: Path, options: list[str]) -> None:
    rng = random.Random()
    shas = run_git(repository, "rev-list", "HEAD")
    authors = sorted(set(run_git(repository, "log", "--format=%ae", "HEAD")))
    subjects = run_git(repository, "log", "--format=%s", "HEAD")
    words = sorted({word.lower() for subject in subjects for word in subject.split() if word.isalpha()})

    def take_sample(population: list[str]) -> list[str]:
        return rng.sample(population, min(REQUEST_COUNT, len(population)))

    pages = {
        "Commit page": [(f"/bench/+/{sha}", sha) for sha in take_sample(shas)],
        "Log, 100 rows": [(f"/bench/+log/HEAD?s={sha}", sha) for sha in take_sample(shas)],
        "Search by author": [(f"/-/search?q=author:{quote(email)}", "/bench/+/") for email in take_sample(authors)],
        "Search by word": [(f"/-/search?q=message:{quote(word)}", "/bench/+/") for word in take_sample(words)],
        "One commit by API": [(f"/api/v1/commits/{sha}", sha) for sha in take_sample(shas)],
        "Search by API": [(f"/api/v1/commits?q=message:{quote(word)}", '"sha"') for word in take_sample(words)],
    }
    with create_installation() as revtrail:
        revtrail.measure_command("add", repository, "--name=bench", *options)
        report_disk_space(revtrail.data_directory, repository)
        with revtrail.run_server() as url:
            for title, requests in pages.items():
                print(f"{title:20} {measure_requests(url, requests)}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    report_indexing(Path(sys.argv[1]), sys.argv[2:])
    measure_pages(Path(sys.argv[1]), sys.argv[2:])
