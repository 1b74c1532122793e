"""Times the inference of releases and the cost of `first_release`, then repeats that with ten times as many tags.

usage: python benchmarks/releases.py REPOSITORY [--data DIRECTORY]

`--data` names a copy of an index of REPOSITORY, which is modified. The tags are added to a clone with shared objects:
copies of each snapshot, and tags on the tracked branch for the other releases. CPU time includes git's.
"""

import argparse
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import create_installation, run_git

from revtrail.db.database import Database
from revtrail.db.migrate import open_database
from revtrail.git.pool import close_idle_processes
from revtrail.history.repositories import resolve_repository, update_repository
from revtrail.releases.inference import update_releases
from revtrail.releases.models import Release
from revtrail.releases.queries import list_releases, load_first_releases
from revtrail.releases.tables import release_branch_commits, snapshot_inferences
from revtrail.web.app import create_app

TAG_MULTIPLIER = 10
REPEAT_COUNT = 30


def measure_cpu(function: Callable[[], object]) -> tuple[float, float]:
    """Return the CPU seconds and the elapsed seconds of `function`."""
    before = os.times()
    function()
    close_idle_processes()  # A process counts only after it has exited.
    after = os.times()
    return sum(after[:4]) - sum(before[:4]), after.elapsed - before.elapsed


def measure_median_milliseconds(function: Callable[[], object], repeat_count: int = REPEAT_COUNT) -> float:
    durations = []
    for _ in range(repeat_count):
        started = time.process_time()
        function()
        durations.append((time.process_time() - started) * 1000)
    return statistics.median(durations)


def measure_releases(database: Database) -> list[Release]:
    with database.open_transaction() as connection:
        connection.execute(snapshot_inferences.delete())
        connection.execute(release_branch_commits.delete())
    cpu_seconds, seconds = measure_cpu(lambda: update_releases(database, resolve_repository(database, None)))
    repo = resolve_repository(database, None)
    with database.open_reader() as connection:
        catalog_time = measure_median_milliseconds(lambda: load_first_releases(connection, repo, [1]), 1)
        releases = list_releases(connection, repo)
        numbers = range(repo.first_number, repo.last_number, max(1, repo.commit_count // 100))[:100]
        lookup_time = measure_median_milliseconds(lambda: load_first_releases(connection, repo, numbers))
    repeat_time = measure_median_milliseconds(lambda: update_releases(database, repo), 5)
    client = create_app(database).test_client()
    list_time = measure_median_milliseconds(lambda: client.get("/api/v1/commits?limit=100&q=is:merged"))
    print(f"{len(releases)} releases, {sum(release.contents.is_snapshot for release in releases)} of them snapshots")
    print(f"  inference: {cpu_seconds / len(releases):.3f} s of CPU a release, {seconds / len(releases):.3f} s elapsed")
    print(f"  a sync with unchanged inputs: {repeat_time:.1f} ms")
    print(f"  loading the catalog, once for each publication and process: {catalog_time:.1f} ms")
    print(f"  first_release of 100 commits: {lookup_time:.2f} ms, in a list that takes {list_time:.1f} ms")
    return releases


def add_tags(clone: Path, releases: list[Release]) -> None:
    commands = []
    for release in releases:
        for index in range(1, TAG_MULTIPLIER):
            sha = f"{release.base}~{index}"
            if release.contents.is_snapshot:
                header = "\n".join(run_git(clone, "cat-file", "commit", release.sha)).partition("\n\n")[0]
                command = ["git", "-C", clone, "hash-object", "-w", "-t", "commit", "--stdin"]
                sha = subprocess.check_output(command, input=f"{header}\n\nCopy {index}\n", text=True).strip()
            commands.append(f"create refs/tags/{release.tag}.0.{index} {sha}\n")
    subprocess.run(["git", "-C", clone, "update-ref", "--stdin"], input="".join(commands), text=True, check=True)


def main(repository: Path, data_directory: Path | None) -> None:
    with create_installation() as revtrail:
        clone = revtrail.data_directory / "clone.git"
        subprocess.run(["git", "clone", "--quiet", "--mirror", "--shared", repository, clone], check=True)
        if data_directory:
            revtrail.data_directory = data_directory
        else:
            revtrail.measure_command("add", repository)
        database = open_database(revtrail.data_directory)
        add_tags(clone, measure_releases(database))
        repo = resolve_repository(database, None)
        with database.open_transaction() as connection:
            update_repository(connection, repo.id, source=str(clone))
        # The pattern matches no tag, so that this sync indexes the new tags without inferring them.
        revtrail.measure_command("repo", "set", repo.name, "--release-tag", "none")
        revtrail.measure_command("sync")
        with database.open_transaction() as connection:
            update_repository(connection, repo.id, settings=repo.settings)
        measure_releases(database)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    main(arguments.repository.resolve(), arguments.data)
