"""Times the list of releases, each release's page and its notes, and then again with ten times as many tags.

usage: python benchmarks/release_pages.py REPOSITORY

Each release is requested once for each kind of page. The extra tags are invented, in a temporary clone, and spread
evenly over the first-parent history of HEAD.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from harness import Installation, create_installation, get_json, measure_requests, run_git

TARGET_MILLISECONDS = 20
TAG_FACTOR = 10
LIST_PAGE_SIZE = 25


def add_tags(clone: Path, tag_count: int) -> None:
    shas = run_git(clone, "rev-list", "--first-parent", "--reverse", "HEAD")
    script = "".join(
        f"create refs/tags/v0.{index}.0 {shas[index * len(shas) // tag_count]}\n" for index in range(tag_count)
    )
    subprocess.run(["git", "-C", clone, "update-ref", "--stdin"], input=script, text=True, check=True)


def measure_pages(revtrail: Installation) -> int:
    """Print the timings, and return the number of releases."""
    with revtrail.run_server("--workers=1") as url:
        # The first request after a sync loads the refs and the catalog of releases.
        first_request = measure_requests(url, [("/repo/+releases", "Releases")])
        releases = get_json(f"{url}/api/v1/releases?limit=1000")["items"]
        print(f"{len(releases)} releases; the process's first request takes {first_request.median:.0f} ms")
        tags = [quote(release["tag"]) for release in releases if release["range"]]
        pages_by_title = {
            "list": [(f"/repo/+releases?cursor={start}", "commit") for start in range(0, len(tags), LIST_PAGE_SIZE)],
            "release page": [(f"/repo/+release/{tag}", "Contents") for tag in tags],
            "notes, JSON": [(f"/api/v1/notes?range={tag}", '"sections"') for tag in tags],
            "notes, Markdown": [(f"/api/v1/notes?format=markdown&range={tag}", "# ") for tag in tags],
            "lookup": [
                (f"/api/v1/release-lookup?q={release['base']}&release={tags[len(tags) // 2]}", '"answer"')
                for release in releases
                if release["base"]
            ],
        }
        for title, (warm_up_page, *pages) in pages_by_title.items():
            # A process compiles each template and statement once.
            measure_requests(url, [warm_up_page])
            timings = measure_requests(url, pages or [warm_up_page])
            slow_count = sum(milliseconds > TARGET_MILLISECONDS for milliseconds in timings.milliseconds)
            print(
                f"  {title:16} {timings}, maximum {max(timings.milliseconds):6.2f} ms; "
                f"{slow_count} of {len(timings.milliseconds)} above {TARGET_MILLISECONDS} ms"
            )
    return len(releases)


def main(repository: Path) -> None:
    with tempfile.TemporaryDirectory() as directory, create_installation() as revtrail:
        clone = Path(directory) / "clone.git"
        subprocess.run(["git", "clone", "--quiet", "--mirror", "--shared", repository, clone], check=True)
        revtrail.measure_command("add", clone, "--name", "repo")
        add_tags(clone, measure_pages(revtrail) * (TAG_FACTOR - 1))
        revtrail.measure_command("sync")
        measure_pages(revtrail)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]).resolve())
