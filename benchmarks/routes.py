"""Times every GET route and every command on one repository, and lists them slowest first.

The first request to a route is reported separately from the median of the later ones, which use other commits and
people. It fails if a route or a command has no entry in route_requests.py.
"""

import argparse
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

import click
import httpx2
from harness import REVTRAIL, Installation, create_installation, list_process_tree, run_git, wait_until_idle
from receivers import run_mail_server, run_webhook_receiver
from results import WRITERS, generate_tests, upload_run
from route_requests import COMMANDS, NOT_FOUND_PAGES, OPTIONAL_PARAMETERS, PAGES

from revtrail import cli
from revtrail.api.gerrit.routes import ROUTES as GERRIT_ROUTES
from revtrail.db.database import Database
from revtrail.web.app import create_app

REQUEST_COUNT = 4
# A route gets no more requests once its total time exceeds this.
MAX_ROUTE_SECONDS = 2
RELEASE_COMMIT_COUNT = 200
TEST_COUNT = 5000
# For these commands, exit status 1 reports a failed check, not an error.
CHECK_COMMANDS = ("audit", "check")


class Cost(NamedTuple):
    milliseconds: float
    # CPU time of Revtrail and its subprocesses, which is insensitive to other load on the machine.
    cpu_milliseconds: float


class ParameterSampler:
    """Samples the commits, people and tickets that fill in the request templates."""

    def __init__(self, client: httpx2.Client, repository: Path, repo: str) -> None:
        self._client, self._repository, self._repo = client, repository, repo
        self._random = random.Random(0)
        self._first_parents = run_git(repository, "rev-list", "--first-parent", "HEAD")
        self._people = [person["id"] for person in self._fetch_items("people", limit=REQUEST_COUNT)]
        self._tickets = [ticket["key"] for ticket in self._fetch_items("tickets", limit=100)]
        self._releases = [release["tag"] for release in self._fetch_items("releases", limit=100)]
        self._pulls = [change["pull_request"] for change in self._fetch_items("changes", q="source:refs is:merged")]
        self._changes = self._random.sample(self._first_parents[:-1], min(500, len(self._first_parents) - 1))
        self._stylesheet = re.search(r'href="([^"]+\.css)"', client.get("/robots").text)[1]

    def _fetch_items(self, resource: str, **query: object) -> list[dict]:
        response = self._client.get(f"/api/v1/{resource}", params={"repo": self._repo, **query})
        return response.raise_for_status().json()["items"]

    def _choose_reviewed_commit(self) -> tuple[dict, list[str]]:
        """Return a random reviewed commit and the paths that it modifies."""
        while self._changes:
            (commit,) = self._fetch_items("commits", q=f"commit:{self._changes.pop()}")
            diff_arguments = ("diff-tree", "-r", "--name-only", "--no-commit-id", "--diff-filter=M", commit["sha"])
            if commit["reviewers"] and (
                paths := [path for path in run_git(self._repository, *diff_arguments) if "/" in path]
            ):
                return commit, paths
        raise SystemExit("The history needs commits with Reviewed-by trailers.")

    def choose_parameters(self, index: int) -> dict[str, object]:
        commit, paths = self._choose_reviewed_commit()
        path, pull = self._random.choice(paths), self._random.choice(self._pulls or [0])
        merged_commits = self._fetch_items("commits", q=f"pr:{pull} is:merged")
        return {
            "repo": self._repo,
            "project": quote(self._repo, safe=""),
            "sha": commit["sha"],
            "parent": commit["parents"][0],
            "recent": self._first_parents[index],
            "near": self._first_parents[min(index + RELEASE_COMMIT_COUNT, len(self._first_parents) - 1)],
            "path": quote(path),
            "file": quote(path, safe=""),
            "directory": quote(path.rpartition("/")[0]),
            "name": quote(path.rpartition("/")[2]),
            "release": self._random.choice(self._releases or [None]),
            "pull": pull,
            "merged": merged_commits[0]["sha"] if merged_commits else None,
            "word": max(re.findall("[A-Za-z]+", commit["subject"]), key=len),
            "person": commit["author"]["email"],
            "reviewer": commit["reviewers"][0]["email"],
            "busy": self._people[index % len(self._people)],
            "ticket": self._random.choice(self._tickets),
            "change": self._fetch_items("changes", q=f"commit:{commit['sha']}")[0]["number"],
            "run": index + 2,
            "test": self._random.randrange(TEST_COUNT),
            "stylesheet": self._stylesheet,
        }


def iter_command_names(group: click.Group, prefix: str = "") -> Iterator[str]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from iter_command_names(command, f"{name} ") if isinstance(command, click.Group) else [prefix + name]


def check_coverage(data: Path, values: dict[str, object]) -> None:
    with closing(Database(data)) as database:
        routes = create_app(database).url_map.bind("")
    uncovered = {
        rule.rule for adapter in (routes, GERRIT_ROUTES) for rule in adapter.map.iter_rules() if "GET" in rule.methods
    }
    for page in (*PAGES, *NOT_FOUND_PAGES):
        path = urlsplit(page.format_map(values)).path
        rule, _ = routes.match(unquote(path), "GET", return_rule=True)
        uncovered.discard(rule.rule)
        if rule.endpoint.startswith("gerrit."):
            uncovered.discard(GERRIT_ROUTES.match(re.sub("^/a(?=/)|/$", "", path), "GET", return_rule=True)[0].rule)
    uncovered |= {
        name for name in iter_command_names(cli.main) if not any(command.startswith(name) for command in COMMANDS)
    }
    if uncovered:
        raise SystemExit(
            f"These routes and commands have no entry in route_requests.py: {', '.join(sorted(uncovered))}"
        )


def make_fork(repository: Path, fork: Path) -> None:
    """Create a small repository whose root is a squashed release, tagged `snapshot`."""
    run_git(repository, "init", "--quiet", "--bare", "--initial-branch=main", str(fork))
    objects = run_git(repository, "rev-parse", "--path-format=absolute", "--git-path", "objects")[0]
    (fork / "objects/info/alternates").write_text(objects)
    trees = run_git(repository, "log", "--first-parent", "--reverse", "-20", "--format=%T", "HEAD")
    identity, parents = ("-c", "user.name=Invented Person", "-c", "user.email=person@example.org"), []
    for index, tree in enumerate(trees):
        (sha,) = run_git(fork, *identity, "commit-tree", *parents, "-m", f"Invented step {index}", tree)
        run_git(fork, "update-ref", "refs/heads/main" if parents else "refs/tags/snapshot", sha)
        parents = ["-p", sha]
    (topic,) = run_git(fork, *identity, "commit-tree", *parents, "-m", "Invented topic", trees[0])
    run_git(fork, "update-ref", "refs/heads/topic", topic)


def get_cpu_milliseconds(pid: int) -> float:
    total = 0.0
    for process_id in list_process_tree(pid):
        with suppress(OSError):
            child_ticks = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[13:15]
            total += sum(map(int, child_ticks)) * 1000 / os.sysconf("SC_CLK_TCK")
            total += time.clock_gettime(~process_id << 3 | 2) * 1000  # Linux's id for the CPU clock of a process.
    return total


def measure_page(
    client: httpx2.Client, pid: int, page: str, samples: list[dict[str, object]], errors: list[str]
) -> list[Cost]:
    """Time `page` with each of `samples`. Append to `errors` each response with an unexpected status."""
    costs: list[Cost] = []
    for values in samples:
        cpu, started = get_cpu_milliseconds(pid), time.perf_counter()
        response = client.get(page.format_map(values))
        costs.append(Cost((time.perf_counter() - started) * 1000, get_cpu_milliseconds(pid) - cpu))
        lacks_parameter = any(f"{{{name}}}" in page and not values[name] for name in OPTIONAL_PARAMETERS)
        if response.status_code not in ([404] if page in NOT_FOUND_PAGES or lacks_parameter else [200, 301, 302, 303]):
            errors.append(f"{response.url} returned {response.status_code}")
        if sum(cost.milliseconds for cost in costs) > MAX_ROUTE_SECONDS * 1000:
            break
    return costs


def measure_command(env: dict[str, str], command: str, values: dict[str, object]) -> list[Cost]:
    arguments = [word.format_map(values) for word in command.split()]
    cpu, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    result = subprocess.run(
        [REVTRAIL, *arguments], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    seconds = time.perf_counter() - started
    if result.returncode > (arguments[0] in CHECK_COMMANDS):
        raise SystemExit(f"revtrail {' '.join(arguments)} failed:\n{result.stderr}")
    return [Cost(seconds * 1000, (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu) * 1000)]


def print_costs(title: str, costs: dict[str, list[Cost]], sort_field: str) -> None:
    rows = {
        name: (Cost(*map(statistics.median, zip(*(samples[1:] or samples), strict=True))), samples[0])
        for name, samples in costs.items()
    }
    print(f"\n{'ms':>9}{'CPU':>9}{'first':>9}{'CPU':>9}  {title}")
    for name, (median, first) in sorted(rows.items(), key=lambda row: -getattr(row[1][0], sort_field)):
        print(f"{''.join(f'{value:9.1f}' for value in (*median, *first))}  {name}", flush=True)


def prepare_installation(revtrail: Installation, repository: Path, repo: str, scratch: Path) -> str:
    """Add `repository`, a fork with one waiver, and an admin user. Return the user's token."""
    make_fork(repository, scratch / "fork.git")
    revtrail.measure_command("add", repository, f"--name={repo}")
    revtrail.measure_command("add", scratch / "fork.git", "--name=fork")
    revtrail.measure_command("waiver", "add", "HEAD", "--repo=fork", "--reason=Invented")
    revtrail.run_command("user", "add", "ci", "--email=ci@example.org", "--role=admin", "--no-password")
    return revtrail.run_command("token", "create", "ci")


def main(repository: Path, repo: str, data: Path | None, sort_field: str) -> None:
    errors: list[str] = []
    with create_installation() as revtrail, create_installation() as other:
        if data:
            shutil.copytree(data, revtrail.data_directory, dirs_exist_ok=True)
        token = prepare_installation(revtrail, repository, repo, other.data_directory)
        with (
            revtrail.run_server("--workers=1", "--no-sync") as url,
            run_webhook_receiver() as webhook,
            run_mail_server() as mail_server,
            httpx2.Client(base_url=url, timeout=300, trust_env=False) as client,
        ):
            sampler = ParameterSampler(client, repository, repo)
            samples = [sampler.choose_parameters(index) for index in range(REQUEST_COUNT)]
            check_coverage(revtrail.data_directory, samples[0])
            for seed, sha in enumerate(
                run_git(repository, "rev-list", "--first-parent", "--reverse", f"-{REQUEST_COUNT + 1}", "HEAD")
            ):
                upload_run(url, token, sha, text := WRITERS["text"](generate_tests(TEST_COUNT, seed)), TEST_COUNT, repo)
            # A run pins the tip of `topic`. Its ref is then deleted, so that `repo unpin` has a commit to remove.
            (unreachable,) = run_git(fork := other.data_directory / "fork.git", "rev-parse", "topic")
            upload_run(url, token, unreachable, text, TEST_COUNT, "fork")
            wait_until_idle(revtrail.server_pid)  # The first upload pins the commit's full history.
            (results := other.data_directory / "results.txt").write_text(text)
            (other.data_directory / "names.csv").write_text(
                "account,name,email\n1000001,Invented Person,person@example.org\n"
            )
            client.headers["Authorization"] = f"Bearer {token}"
            pages = {
                page: measure_page(client, revtrail.server_pid, page, samples, errors)
                for page in (*PAGES, *NOT_FOUND_PAGES)
            }
            print_costs("Route", pages, sort_field)
            values = samples[0] | {
                "source": repository,
                "url": url,
                "webhook_url": webhook.url,
                "mail_url": mail_server.url,
                "results": results,
                "scratch": other.data_directory,
            }
            run_git(fork, "update-ref", "-d", "refs/heads/topic")
            values["unreachable"] = unreachable
            env = revtrail.env | {"REVTRAIL_TOKEN": token}
            print_costs("Command", {command: measure_command(env, command, values) for command in COMMANDS}, sort_field)
    if errors:
        raise SystemExit("\n".join(errors))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--data", type=Path, help="a data directory that has only this repository; a copy is used")
    parser.add_argument("--name", default="bench", help="the repository's name in that directory")
    parser.add_argument("--by-cpu", action="store_true", help="order by CPU time, for a busy machine")
    arguments = parser.parse_args()
    main(
        arguments.repository.resolve(),
        arguments.name,
        arguments.data,
        "cpu_milliseconds" if arguments.by_cpu else "milliseconds",
    )
