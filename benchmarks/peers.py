"""Revtrail against cgit, Gitea and klaus, on uncached pages of one repository with file contents and a commit-graph.

usage: python benchmarks/peers.py FULL_CLONE.git [--gitea PROGRAM] [--klaus PROGRAM] [--only TITLE]...
"""

import argparse
import asyncio
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import peer_servers
from harness import Server, Timings, create_installation, get_memory_megabytes, measure_requests
from peer_pages import COMMIT_PAGES, HIGHLIGHT_REQUEST, PAGES, REVIEWER_SEARCH, Page, choose_commits, choose_reviewers

WARM_UP_REQUESTS = 10
# The servers are interleaved in batches, so that background load affects all equally.
REQUEST_BATCH_SIZE = 10
CLIENT_COUNT = 16
# No reader sends the next request at once, and an idle process is slower to respond.
PAUSE_SECONDS = 0.05

Values = Mapping[str, str]
PageRequest = tuple[str, str]


def format_request(template: PageRequest, values: Values) -> PageRequest:
    return template[0].format_map(values), template[1].format_map(values)


def compare_servers(
    page: Page, servers: Mapping[str, Server], samples: Sequence[Values], warm_up: int
) -> dict[str, Timings]:
    times: dict[str, list[float]] = {name: [] for name in page.requests if name in servers}
    for start in range(0, len(samples), REQUEST_BATCH_SIZE):
        for name, milliseconds in times.items():
            requests = [
                format_request(page.requests[name], values) for values in samples[start : start + REQUEST_BATCH_SIZE]
            ]
            milliseconds += measure_requests(servers[name].url, requests, PAUSE_SECONDS).milliseconds
    return {name: Timings(milliseconds[warm_up:]) for name, milliseconds in times.items()}


def print_timings(title: str, target: str, timings: Mapping[str, Timings]) -> None:
    print(f"{title} (target: {target})")
    for name, server_timings in timings.items():
        ratio = (
            ""
            if name == "Revtrail"
            else f"; Revtrail is {server_timings.median / timings['Revtrail'].median:.2f}× as fast"
        )
        print(f"  {name:9}{server_timings}{ratio}", flush=True)


def measure_highlighted_files(servers: Mapping[str, Server], samples: Sequence[Values]) -> None:
    """Time the file page. Revtrail serves the highlighting in a second request, so both requests count."""
    timings = compare_servers(PAGES["File"], servers, samples, WARM_UP_REQUESTS)
    highlight_timings = compare_servers(
        Page("", {"Revtrail": HIGHLIGHT_REQUEST}, ""), servers, samples, WARM_UP_REQUESTS
    )["Revtrail"]
    print_timings("File", PAGES["File"].target + ", 2× klaus", timings)
    combined = Timings(
        [sum(pair) for pair in zip(timings["Revtrail"].milliseconds, highlight_timings.milliseconds, strict=True)]
    )
    peer_timings = {name: timings[name] for name in ("Gitea", "klaus") if name in timings}
    print_timings("File with highlighting", "2× klaus", {"Revtrail": combined, **peer_timings})


async def measure_throughput(server: Server, requests: Sequence[PageRequest]) -> float:
    """Return the requests per second. Each request uses a new HTTP/1.0 connection, which keeps the client minimal."""
    url_parts, pending = urlsplit(server.url), iter(requests)

    async def run_client() -> None:
        for path, expected in pending:
            reader, writer = await asyncio.open_connection(url_parts.hostname, url_parts.port)
            writer.write(f"GET {path} HTTP/1.0\r\nHost: {url_parts.netloc}\r\n\r\n".encode())
            response = await reader.read()
            writer.close()
            if response[9:12] != b"200" or expected.encode() not in response:
                raise SystemExit(f"{server.url}{path} returned {response[:30]!r}, without {expected!r}")

    started = time.perf_counter()
    await asyncio.gather(*(run_client() for _ in range(CLIENT_COUNT)))
    return len(requests) / (time.perf_counter() - started)


def measure_mix(servers: Mapping[str, Server], mix: Sequence[tuple[Page, Values]]) -> None:
    """Time a mix of pages. Gitea and klaus lack some, so each peer is compared on the pages that it has."""
    print(f"{CLIENT_COUNT} clients, on a mix with an equal share of each page (target: 2× cgit)")
    peers = [name for name in servers if name != "Revtrail"]
    for index, peer in enumerate(peers):
        common_pages = [(page, values) for page, values in mix[index :: len(peers)] if peer in page.requests]
        revtrail_rate, peer_rate = (
            asyncio.run(
                measure_throughput(
                    servers[name], [format_request(page.requests[name], values) for page, values in common_pages]
                )
            )
            for name in ("Revtrail", peer)
        )
        print(
            f"  {peer:9}{peer_rate:6.0f} requests a second; "
            f"Revtrail {revtrail_rate:.0f}, {revtrail_rate / peer_rate:.2f}× as many"
        )


def run_benchmarks(
    servers: Mapping[str, Server], repository: Path, rng: random.Random, request_count: int, titles: list[str]
) -> None:
    commits = (samples._asdict() for samples in choose_commits(repository, rng))
    reviewers = choose_reviewers(repository, rng)
    for page in (*COMMIT_PAGES, REVIEWER_SEARCH):
        if titles and page.title not in titles:
            continue
        samples = (
            reviewers[:request_count]
            if page is REVIEWER_SEARCH
            else list(islice(commits, request_count + WARM_UP_REQUESTS))
        )
        if page.title == "File":
            measure_highlighted_files(servers, samples)
        else:
            print_timings(
                page.title,
                page.target,
                compare_servers(page, servers, samples, min(WARM_UP_REQUESTS, len(samples) // 10)),
            )
        if page.title == "Blame":
            blame_servers = {name: servers[name] for name in ("Revtrail", "cgit")}
            print_timings("Blame, second visit", "10× cgit", compare_servers(page, blame_servers, samples, 0))
    if not titles or "Mix" in titles:
        mix = [(page, values) for page in COMMIT_PAGES for values in islice(commits, request_count * 2)]
        mix += [(REVIEWER_SEARCH, rng.choice(reviewers)) for _ in range(request_count * 2)]
        rng.shuffle(mix)
        measure_mix(servers, mix)
    print("Memory afterwards, as the proportional set size of all of a server's processes")
    for name, server in servers.items():
        print(f"  {name:9}{get_memory_megabytes(server.pid):6.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=lambda text: Path(text).resolve())
    parser.add_argument("--gitea", type=Path)
    parser.add_argument("--klaus", type=Path, help="in a virtual environment that also has gunicorn")
    parser.add_argument("--only", action="append", default=[], choices=[*PAGES, REVIEWER_SEARCH.title, "Mix"])
    parser.add_argument("--visits", type=int, default=150)
    parser.add_argument("--seed", type=int, default=random.randrange(10_000))
    arguments = parser.parse_args()
    repository = arguments.repository
    print(f"Seed {arguments.seed}")
    with create_installation() as revtrail, ExitStack() as stack:
        revtrail.measure_command("add", repository, "--name=repo")
        servers = {"Revtrail": Server(stack.enter_context(revtrail.run_server()), revtrail.server_pid)}
        servers["cgit"] = stack.enter_context(peer_servers.run_cgit(repository))
        if arguments.gitea:
            servers["Gitea"] = stack.enter_context(peer_servers.run_gitea(repository, arguments.gitea))
        if arguments.klaus:
            servers["klaus"] = stack.enter_context(peer_servers.run_klaus(repository, arguments.klaus))
        run_benchmarks(servers, repository, random.Random(arguments.seed), arguments.visits, arguments.only)


if __name__ == "__main__":
    main()
