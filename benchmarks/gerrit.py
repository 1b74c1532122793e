"""Times first visits to Gerrit's list of 100 changes, once the server has stored their line counts.

Usage: python benchmarks/gerrit.py FULL_CLONE

Each row requests other pages, from the newest changes to the oldest. Exits with 1 if a median misses the target.
"""

import json
import sys
import time
from pathlib import Path
from urllib.request import urlopen

from harness import Installation, create_installation, get_json, measure_requests

PAGE_SIZE = 100
TARGET_MILLISECONDS = 50
PAUSE_SECONDS = 0.05
MAX_PAGES_PER_ROW = 12
# The options, and a field that they add.
OPTION_QUERIES = {
    "": '"insertions"',
    "&o=DETAILED_LABELS&o=CURRENT_REVISION&o=DETAILED_ACCOUNTS": '"labels"',
    "&o=CURRENT_REVISION&o=CURRENT_COMMIT&o=MESSAGES": '"committer"',
    "&o=CURRENT_REVISION&o=CURRENT_FILES": '"lines_inserted"',
}


def count_changes_with_line_counts(url: str) -> int:
    with urlopen(url) as response:
        return sum("insertions" in change for change in json.loads(response.read().removeprefix(b")]}'")))


def measure_lists(revtrail: Installation) -> int:
    started, medians = time.monotonic(), []
    with revtrail.run_server() as url:
        print(f"The server was idle {time.monotonic() - started:.0f} s after its start")
        change_count = get_json(f"{url}/api/v1/changes?q=status:merged&limit=1")["total"] or 10_000
        offsets = range(0, change_count - PAGE_SIZE + 1, PAGE_SIZE)
        for row, (options, expected) in enumerate(OPTION_QUERIES.items()):
            row_offsets = offsets[row :: max(len(OPTION_QUERIES), len(offsets) // MAX_PAGES_PER_ROW)]
            paths = [f"/changes/?q=status:merged&n={PAGE_SIZE}&S={offset}{options}" for offset in row_offsets]
            timings = measure_requests(url, [(path, expected) for path in paths], PAUSE_SECONDS)
            counted = sum(count_changes_with_line_counts(url + path) for path in paths)
            print(f"{options or 'No options':58} {timings}; {counted:,} of {PAGE_SIZE * len(paths):,} have line counts")
            medians.append(timings.median)
    print(f"Slowest median: {max(medians):.0f} ms (target {TARGET_MILLISECONDS})")
    return int(max(medians) > TARGET_MILLISECONDS)


def main(clone: str) -> int:
    with create_installation() as revtrail:
        revtrail.measure_command("add", Path(clone))
        return measure_lists(revtrail)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
