"""Times the search boxes' suggestions for each prefix that a user types on the way to a random value.

usage: python benchmarks/suggestions.py REPOSITORY [DATA_DIRECTORY]

DATA_DIRECTORY is an existing index of REPOSITORY, which the server syncs. For 200,000 commits, use generate_history.py.
"""

import random
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import quote

from harness import Installation, create_installation, measure_requests, run_git

TARGET_MILLISECONDS = 10
REQUEST_COUNT = 200


def build_inputs(repository: Path) -> dict[str, list[str]]:
    """Return partly typed terms by title, with values from git. Titles that start with "Changes" are for that list."""
    paths = run_git(repository, "ls-tree", "-r", "--name-only", "HEAD")
    authors = sorted(set(run_git(repository, "log", "-5000", "--format=%ae", "HEAD")))
    tickets = re.findall(r"Resolves: ([A-Z]+-[0-9]+)", "\n".join(run_git(repository, "log", "-5000", "--format=%b")))
    tags = run_git(repository, "tag")
    values = {
        "Operators": ("", ["author", "reviewer", "committed", "is:revert", "dco:fail"]),
        "Words": ("", [path.rpartition("/")[2] for path in paths]),
        "Authors": ("author:", authors),
        "Reviewers": ("reviewer:", authors),
        "Branches": ("branch:", run_git(repository, "branch", "--format=%(refname:short)")),
        "Tags": ("tag:", tags),
        "Releases": ("release:", tags),
        "Paths": ("path:", paths),
        "File names": ("file:", [path.rpartition("/")[2] for path in paths]),
        "Tickets": ("ticket:", tickets),
        "Changes' owners": ("owner:", authors),
    }
    return {
        title: [operator + value[: random.randint(0, len(value))] for value in random.choices(choices, k=REQUEST_COUNT)]
        for title, (operator, choices) in values.items()
        if choices
    }


def main(repository: Path, data_directory: Path | None = None) -> None:
    with nullcontext(Installation(data_directory)) if data_directory else create_installation() as revtrail:
        if not data_directory:
            revtrail.measure_command("add", repository)
        with revtrail.run_server() as url:
            for title, inputs in build_inputs(repository).items():
                path = f"/-/suggest?list={'changes' if title.startswith('Changes') else 'commits'}&q="
                expected = "[" if title in ("Words", "Releases") else '"completion"'  # These may have none.
                timings = measure_requests(url, [(path + quote(text), expected) for text in inputs])
                verdict = "met" if timings.p95 <= TARGET_MILLISECONDS else "MISSED"
                print(f"{title:16} {timings}, first {timings.milliseconds[0]:.0f} ms: {verdict}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    main(*map(Path, sys.argv[1:]))
