"""Times large uploads, and the pages of a history with many runs.

usage: python benchmarks/results.py COMPUTELIBRARY [RUNS]

RUNS is 1,000 by default, of 20,000 tests each; storing them takes some minutes. All results are invented.
"""

import random
import re
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import httpx2
from harness import Installation, create_installation, list_process_tree, measure_requests, run_git

from revtrail.results.models import Outcome
from revtrail.sample import result_generator
from revtrail.sample.result_generator import SyntheticTest

LARGE_RUN_TEST_COUNT = 100_000
TYPICAL_RUN_TEST_COUNT = 20_000
VARIANT_COUNT = 20
REQUEST_COUNT = 100
PLACEHOLDER_SHA = "0" * 40
HEADER = result_generator.build_header(PLACEHOLDER_SHA, "--iterations=5", iterations=5)
MISMATCH = "Expectation 'num_mismatches <= absolute_tolerance_number' failed.\nCONTEXT:\n    {} values mismatched"
WRITERS: dict[str, Callable[[list[SyntheticTest]], str]] = {
    "text": lambda tests: result_generator.format_pretty(HEADER, tests),
    "JSON": lambda tests: result_generator.format_acl_json(HEADER, tests),
    "JUnit": lambda tests: result_generator.format_junit(
        [replace(test, name=test.name.replace("/", ".")) for test in tests]
    ),
}


def generate_tests(count: int, seed: int) -> list[SyntheticTest]:
    """Generate `count` tests, 1% failing. Names are as long as ComputeLibrary's, and do not depend on `seed`."""
    name_rng, result_rng, tests = random.Random(0), random.Random(seed), []
    for number in range(count):
        shape = ",".join(str(name_rng.randrange(1, 300)) for _ in range(3))
        name = (
            f"NEON/Layer{number // 400}/{('Float/FP32', 'Quantized/QASYMM8')[number // 200 % 2]}/RunSmall@Shape={shape}"
            f":Weights=3,3,{name_rng.randrange(64)}"
            f":PadStride={number % 200},1;0,0,1,1:DataLayout=NHWC:ActivationInfo=RELU"
        )
        mean_microseconds = name_rng.lognormvariate(6, 2)
        test = SyntheticTest(name, microseconds=[mean_microseconds * result_rng.gauss(1, 0.05) for _ in range(4)])
        if result_rng.random() < 0.01:
            test = replace(test, outcome=Outcome.FAILED, message=MISMATCH.format(result_rng.randrange(1, 999)))
        tests.append(test)
    return tests


def prepare_installation(revtrail: Installation, repository: Path) -> str:
    """Add `repository` and a bot user, and return the user's token."""
    revtrail.measure_command("add", repository, "--name=bench")
    revtrail.run_command("user", "add", "ci", "--email=ci@example.org", "--role=bot")
    return revtrail.run_command("token", "create", "ci")


def upload_run(url: str, token: str, sha: str, text: str, test_count: int, repo: str = "bench") -> float:
    """Upload `text` as a run of commit `sha`, and return the elapsed seconds."""
    body = text.replace(PLACEHOLDER_SHA, sha, 1).encode()
    with httpx2.Client(headers={"Authorization": f"Bearer {token}"}, timeout=300, trust_env=False) as client:
        started = time.perf_counter()
        response = client.post(f"{url}/api/v1/runs?repo={repo}&commit={sha}", content=body)
        seconds = time.perf_counter() - started
    if response.status_code != 201 or sum(response.json()["counts"].values()) != test_count:
        raise SystemExit(f"The upload was not stored completely: {response.text}")
    return seconds


def get_database_megabytes(revtrail: Installation) -> float:
    with closing(sqlite3.connect(revtrail.data_directory / "revtrail.db")) as database:
        used_bytes_sql = (
            "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count"
        )
        return database.execute(f"{used_bytes_sql}, pragma_page_size").fetchone()[0] / 1e6


def get_peak_megabytes(revtrail: Installation) -> float:
    """Return the peak resident set size of the server's largest process."""
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in list_process_tree(revtrail.server_pid)]
    return max(int(peak) for status in statuses for peak in re.findall(r"VmHWM:\s*(\d+)", status)) / 1024


def measure_large_uploads(repository: Path) -> None:
    tip, parent = run_git(repository, "rev-list", "-2", "HEAD")
    first, second = generate_tests(LARGE_RUN_TEST_COUNT, 1), generate_tests(LARGE_RUN_TEST_COUNT, 2)
    for title, write in WRITERS.items():
        with create_installation() as revtrail:
            token, text = prepare_installation(revtrail, repository), write(first)
            with revtrail.run_server("--workers=1") as url:
                seconds = upload_run(url, token, parent, text, LARGE_RUN_TEST_COUNT)
                megabytes_before = get_database_megabytes(revtrail)
                second_seconds = upload_run(url, token, tip, write(second), LARGE_RUN_TEST_COUNT)
                print(
                    f"{LARGE_RUN_TEST_COUNT:,} tests as {title:5} ({len(text) / 1e6:.0f} MB): {seconds:.2f} s, "
                    f"{get_peak_megabytes(revtrail):.0f} MB of memory; "
                    f"a further run {second_seconds:.2f} s "
                    f"and {get_database_megabytes(revtrail) - megabytes_before:.2f} MB of storage",
                    flush=True,
                )
                if title == "text":
                    for suffix in ("", "?q=layer7+nhwc", "?start=99000", "/comparison"):
                        print(
                            f"  /+run/2{suffix:16} {measure_requests(url, [(f'/bench/+run/2{suffix}', 'NEON/')] * 10)}"
                        )


def store_history(url: str, token: str, repository: Path, run_count: int) -> None:
    texts = [WRITERS["text"](generate_tests(TYPICAL_RUN_TEST_COUNT, seed)) for seed in range(VARIANT_COUNT)]
    for index, sha in enumerate(run_git(repository, "rev-list", "--reverse", f"-{run_count}", "HEAD")):
        upload_run(url, token, sha, texts[index % VARIANT_COUNT], TYPICAL_RUN_TEST_COUNT)


def measure_pages(url: str, repository: Path, run_count: int) -> None:
    """Time the result pages, requesting no run or test twice. A commit without runs is the baseline."""
    ids = random.sample(range(2, run_count + 1), min(REQUEST_COUNT, run_count // 2) * 2 - 2)
    failing = httpx2.get(
        f"{url}/api/v1/runs/{run_count}/results?status=failed&limit={REQUEST_COUNT}", trust_env=False
    ).json()
    untested = run_git(repository, "rev-list", f"--skip={run_count}", f"-{REQUEST_COUNT}", "HEAD")
    pages = {
        "Commit without runs": [(f"/bench/+/{sha}", sha) for sha in untested],
        "Commit with a run": [
            (f"/bench/+/{sha}", "newly failing") for sha in run_git(repository, "rev-list", "-10", "HEAD")
        ],
        "Run": [(f"/bench/+run/{run}", "newly failing") for run in ids[::2]],
        "Comparison": [(f"/bench/+run/{run}/comparison", "Newly failing") for run in ids[1::2]],
        "Test history": [
            (f"/bench/+test/{test}", "History on")
            for test in random.sample(range(TYPICAL_RUN_TEST_COUNT), REQUEST_COUNT)
        ],
        "Failing test": [(f"/bench/+test/{result['test']}", "Failing on") for result in failing["items"]],
        "Branch health": [("/bench/+tests", "Pass rate")] * 20,
    }
    timings = {title: measure_requests(url, requests) for title, requests in pages.items()}
    for title, page_timings in timings.items():
        print(
            f"{title:20} {page_timings}; "
            f"{page_timings.median / timings['Commit without runs'].median:.1f} times the first"
        )


def main(repository: Path, run_count: int) -> None:
    measure_large_uploads(repository)
    with create_installation() as revtrail:
        token = prepare_installation(revtrail, repository)
        with revtrail.run_server() as url:
            store_history(url, token, repository, run_count)
            print(
                f"With {run_count:,} runs of {TYPICAL_RUN_TEST_COUNT:,} tests, "
                f"in {get_database_megabytes(revtrail):.0f} MB:"
            )
            measure_pages(url, repository, run_count)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1000)
