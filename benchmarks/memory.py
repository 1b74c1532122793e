"""Measures the server's anonymous memory while 16 clients crawl it without pause.

Usage: python benchmarks/memory.py FULL_CLONE [SECONDS]

The sum covers the arbiter, the workers, the sync process, the highlighters and git. It counts a page that processes
share once, and excludes mapped files, which the kernel can evict. Exits with 1 if a target is missed.
"""

import random
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from crawl import Crawler
from harness import Installation, Timings, create_installation, list_process_tree, read_memory_megabytes

CLIENT_COUNT = 16
MAX_MEGABYTES = 400
# From the middle fifth of the run to the last.
MAX_GROWTH_RATIO = 1.15
SAMPLE_INTERVAL_SECONDS = 0.5
ROLES = ("web", "sync", "highlighters", "git")


def get_process_role(pid: int) -> str:
    args = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
    if Path(args[0]).name.startswith("git"):
        return "git"
    if "revtrail.browse.highlight_worker" in args:
        return "highlighters"
    return "sync" if "sync" in args else "web"


def sample_memory(server_pid: int) -> Counter[str]:
    """Return the anonymous megabytes by role."""
    megabytes = Counter()
    for pid in list_process_tree(server_pid):
        with suppress(OSError):  # The process has exited.
            megabytes[get_process_role(pid)] += read_memory_megabytes(pid, "Pss_Anon")
    return megabytes


def run_client(url: str, seed: int, deadline: float) -> Crawler:
    crawler = Crawler(url, random.Random(seed))
    crawler.enqueue_link("/", "/")
    crawler.crawl_pages(sys.maxsize, deadline)
    return crawler


def print_samples(label: str, samples: list[Counter[str]]) -> float:
    """Print the medians of `samples`, and return that of their totals."""
    total = statistics.median(sample.total() for sample in samples)
    by_role = ", ".join(f"{role} {statistics.median(sample[role] for sample in samples):.0f}" for role in ROLES)
    print(f"{label:10}{total:5.0f} MB: {by_role}")
    return total


def measure_crawl(revtrail: Installation, seconds: float) -> int:
    with revtrail.run_server() as url, ThreadPoolExecutor(CLIENT_COUNT) as executor:
        print_samples("Idle", [sample_memory(revtrail.server_pid)])
        deadline, samples = time.monotonic() + seconds, []
        clients = [executor.submit(run_client, url, seed, deadline) for seed in range(CLIENT_COUNT)]
        while time.monotonic() < deadline:
            time.sleep(SAMPLE_INTERVAL_SECONDS)
            samples.append(sample_memory(revtrail.server_pid))
        crawlers = [client.result() for client in clients]
    medians = [
        print_samples(f"Fifth {index + 1}", samples[len(samples) * index // 5 : len(samples) * (index + 1) // 5])
        for index in range(5)
    ]
    peak = print_samples("Peak", [max(samples, key=Counter.total)])
    milliseconds = [elapsed for crawler in crawlers for times in crawler.milliseconds.values() for elapsed in times]
    error_count = sum(len(crawler.errors) for crawler in crawlers)
    print(f"{len(milliseconds):,} requests, {Timings(milliseconds)}, {error_count} errors")
    growth_ratio = medians[4] / medians[2]
    print(f"Peak: {peak:.0f} MB (target {MAX_MEGABYTES}). Growth: {growth_ratio:.2f}× (target {MAX_GROWTH_RATIO})")
    return int(peak > MAX_MEGABYTES or growth_ratio > MAX_GROWTH_RATIO or error_count > 0)


def main(clone: str, seconds: float = 150) -> int:
    with create_installation() as revtrail:
        revtrail.measure_command("add", Path(clone), "--name", "ml/ComputeLibrary")
        return measure_crawl(revtrail, seconds)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(float, sys.argv[2:])))
