"""Tests each documented limit at its value and one above, on a real server with memory and time limits.

usage: python -m fuzzing.limits [PATTERN_OF_NAMES]
"""

import gzip
import json
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import psutil

from tests.support.repositories import Repository
from tests.support.service import Service

KIB, MIB = 1 << 10, 1 << 20
MAX_MEMORY_BYTES = 1024 * MIB
MAX_CPU_SECONDS = 30
_TIMEOUT_SECONDS = 300


class Instance:
    """The server under test. Predicates return whether the input was fully accepted, and raise on unclean errors."""

    def __init__(self, service: Service, source: Repository, client: httpx2.Client, server: psutil.Process) -> None:
        self._service, self._source, self._client, self._server = service, source, client, server

    def get_cpu_seconds(self) -> float:
        return sum(sum(child.cpu_times()[:4]) for child in self._server.children())

    def send_request(self, method: str, url: str, **options) -> httpx2.Response:
        response = self._client.request(method, url, **options)
        assert response.status_code < 400 or response.status_code in (400, 413, 414), response.text[-500:]
        return response

    def is_request_accepted(self, url: str, **query) -> bool:
        return self.send_request("GET", url, params=query or None).is_success

    def commit_files(self, files: dict[str, bytes]) -> str:
        sha = self._source.create_commit(files=files)
        self._service.run_command("sync")
        return sha

    def get_file_page(self, name: str, content: bytes, view: str = "+/{sha}/{name}") -> httpx2.Response:
        name = f"{self._source.clock}-{name}"
        return self.send_request("GET", "/demo/" + view.format(sha=self.commit_files({name: content}), name=name))

    def is_content_displayed(self, content: bytes, view: str = "+/{sha}/{name}") -> bool:
        page = self.get_file_page("file", content, view).raise_for_status()
        return "too large to show" not in page.text

    def upload_run(self, content: str | bytes | None = None, *, files=None, **query) -> httpx2.Response:
        return self.send_request(
            "POST", "/api/v1/runs", params={"commit": "main", "config": "a"} | query, content=content, files=files
        )

    def is_upload_accepted(self, content: str | bytes | None = None, **options) -> bool:
        return self.upload_run(content, **options).is_success

    def is_review_accepted(self, size: int = 0, **review) -> bool:
        (change, *_) = self.send_request("GET", "/api/v1/changes").json()["items"]
        url, body = f"/a/changes/{change['number']}/revisions/current/review", json.dumps(review).ljust(size)
        return self.send_request("POST", url, content=body, headers={"Content-Type": "application/json"}).is_success

    def is_command_accepted(self, *command: str, stdin: str = "") -> bool:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self._service.start_command(*command, preexec_fn=_limit_memory, **pipes) as process:
            errors = process.communicate(stdin, _TIMEOUT_SECONDS)[1]
        assert process.returncode in (0, 2), errors
        return process.returncode == 0


@dataclass(frozen=True)
class Limit:
    name: str
    value: int
    is_accepted: Callable[[Instance, int], bool]
    # Slow limits are excluded from the test suite.
    is_slow: bool = False


def _build_junit(test_count: int = 1, name: str = "", body: str = "") -> str:
    cases = "".join(f'<testcase name="{name or number}">{body}</testcase>' for number in range(test_count))
    return f"<testsuite>{cases}</testsuite>"


def _build_padded_report(size: int) -> bytes:
    start = _build_junit().encode()
    lines, rest = divmod(size - len(start), KIB)
    return start + (b" " * (KIB - 1) + b"\n") * lines + b" " * rest


def _is_message_stored(instance: Instance, size: int) -> bool:
    run = instance.upload_run(_build_junit(body=f"<failure>{'m' * size}</failure>")).json()
    return "m" * size in instance.send_request("GET", f"/api/v1/runs/{run['id']}/results").text


def _is_every_timer_stored(instance: Instance, count: int) -> bool:
    timings = "".join(f"  Wall clock/Timer {number}:    AVG=1.0000 us\n" for number in range(count))
    return "timings" not in " ".join(instance.upload_run(f"Running [0] 'A/a'\n{timings}").json()["warnings"])


def _is_grep_complete(instance: Instance, lines: int) -> bool:
    return (
        "incomplete" not in instance.get_file_page("lines", b"a\n" * lines, "+grep/{sha}/{name}?s=a&format=JSON").text
    )


def _is_waiver_accepted(instance: Instance, size: int) -> bool:
    waiver = {"target": instance.commit_files({}), "require": ["review"], "reason": "r" * size}
    return instance.send_request("POST", "/api/v1/waivers", json=waiver).is_success


def _is_highlighted(instance: Instance, size: int) -> bool:
    page = instance.get_file_page("a.c", b"/*".ljust(size - 3) + b"*/\n").text
    match = re.search(r'data-highlight-url="([^"]+)"', page)
    return bool(match) and "<span" in instance.send_request("GET", match[1].replace("&amp;", "&")).text


_PADDED_URL = "/-/search?pad="
_COMMITS = "/api/v1/commits"
_DIFF = "+/{sha}%5E%21/{name}"
LIMITS = [
    Limit(
        "request line",
        8190,
        lambda instance, n: instance.is_request_accepted(_PADDED_URL + "a" * (n - len(f"GET {_PADDED_URL} HTTP/1.1"))),
    ),
    Limit("request body", MIB, lambda instance, n: instance.is_review_accepted(n, message="a")),
    Limit("items to a page", 1000, lambda instance, n: instance.is_request_accepted(_COMMITS, limit=n)),
    Limit("query length", 2000, lambda instance, n: instance.is_request_accepted(_COMMITS, q="a" * n)),
    Limit(
        "query terms",
        100,
        lambda instance, n: instance.is_request_accepted(_COMMITS, q=" OR ".join(f"author:a{i}" for i in range(n))),
    ),
    Limit(
        "query nesting", 12, lambda instance, n: instance.is_request_accepted(_COMMITS, q="-(a OR " * n + "b" + ")" * n)
    ),
    Limit("Gerrit queries", 10, lambda instance, n: instance.is_request_accepted("/changes/", q=["is:open"] * n)),
    Limit("log pattern", 500, lambda instance, n: instance.is_request_accepted("/demo/+log/main", grep="a" * n)),
    Limit("content pattern", 1000, lambda instance, n: instance.is_request_accepted("/demo/+grep/main", s="a" * n)),
    Limit("content matches", 1000, _is_grep_complete),
    Limit("file name to find", 200, lambda instance, n: instance.is_request_accepted("/demo/+find/main", q="a" * n)),
    Limit("file lines", 49_999, lambda instance, n: instance.is_content_displayed(b"a\n" * n)),
    Limit("file bytes", 10 * MIB - 1, lambda instance, n: instance.is_content_displayed(b"<" * n), is_slow=True),
    Limit(
        "Markdown bytes",
        5 * MIB,
        lambda instance, n: instance.get_file_page("a.md", (b"word " * n)[:n]).is_success,
        is_slow=True,
    ),
    Limit("highlighted bytes", MIB, _is_highlighted, is_slow=True),
    Limit("diff lines", 50_000, lambda instance, n: instance.is_content_displayed(b"b\n" * n, _DIFF), is_slow=True),
    Limit("diff bytes", 10 * MIB, lambda instance, n: instance.is_content_displayed(b">" * n, _DIFF), is_slow=True),
    Limit(
        "upload bytes",
        128 * MIB,
        lambda instance, n: instance.is_upload_accepted(_build_padded_report(n)),
        is_slow=True,
    ),
    Limit(
        "unpacked bytes",
        256 * MIB,
        lambda instance, n: instance.is_upload_accepted(gzip.compress(_build_padded_report(n), 1)),
        is_slow=True,
    ),
    Limit(
        "upload reports",
        5000,
        lambda instance, n: instance.is_upload_accepted("\n".join(_build_junit(name=f"t{i}") for i in range(n))),
    ),
    Limit(
        "upload files",
        5000,
        lambda instance, n: instance.is_upload_accepted(
            files=[("file", (f"{i}.xml", _build_junit(name=f"t{i}"))) for i in range(n)]
        ),
        is_slow=True,
    ),
    Limit("upload tests", 500_000, lambda instance, n: instance.is_upload_accepted(_build_junit(n)), is_slow=True),
    Limit("test name", 4096, lambda instance, n: instance.is_upload_accepted(_build_junit(name="n" * n))),
    Limit("test message", 4000, _is_message_stored),
    Limit("timers", 10_000, _is_every_timer_stored),
    Limit(
        "XML depth",
        100,
        lambda instance, n: instance.is_upload_accepted(_build_junit(body="<a>" * (n - 2) + "</a>" * (n - 2))),
    ),
    Limit("run label", 200, lambda instance, n: instance.is_upload_accepted(_build_junit(), config="c" * n)),
    Limit("comment length", 64_000, lambda instance, n: instance.is_review_accepted(message="m" * n)),
    Limit(
        "review comments",
        1000,
        lambda instance, n: instance.is_review_accepted(
            comments={"/COMMIT_MSG": [{"line": 1, "message": str(i)} for i in range(n)]}
        ),
    ),
    Limit(
        "review reviewers", 100, lambda instance, n: instance.is_review_accepted(reviewers=[{"reviewer": "fuzzer"}] * n)
    ),
    Limit("review tag", 200, lambda instance, n: instance.is_review_accepted(message="m", tag="t" * n)),
    Limit("waiver reason", 2000, _is_waiver_accepted),
    Limit(
        "user name",
        64,
        lambda instance, n: instance.is_command_accepted("user", "add", "u" * n, "--email=u@example.org"),
        is_slow=True,
    ),
    Limit(
        "password",
        1024,
        lambda instance, n: instance.is_command_accepted("user", "set", "fuzzer", "--password", stdin="p" * n),
        is_slow=True,
    ),
    Limit(
        "token label",
        100,
        lambda instance, n: instance.is_command_accepted("token", "create", "fuzzer", f"--label={'l' * n}"),
        is_slow=True,
    ),
]


def _limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


@contextmanager
def run_limited_instance(directory: Path) -> Iterator[Instance]:
    source = Repository(directory / "source")
    source.create_commit(
        f"Start\n\nChange-Id: I{'1' * 40}\nReviewed-on: https://review.example.org/1\n", {"a.txt": "a\n"}
    )
    with closing(Service(directory / "data")) as service:
        service.add_repository(source)
        service.run_command("user", "add", "fuzzer", "--email=fuzzer@example.org", "--role=admin", "--no-password")
        headers = {"Authorization": f"Bearer {service.run_command('token', 'create', 'fuzzer').stdout.strip()}"}
        options = ("--port=0", "--workers=1", "--no-sync")
        with service.start_command("serve", *options, stdout=subprocess.PIPE, preexec_fn=_limit_memory) as server:
            try:
                url = re.search(r"http://[^/]+", server.stdout.readline())[0]
                no_keep_alive = httpx2.Limits(max_keepalive_connections=0)
                with httpx2.Client(
                    base_url=url, headers=headers, timeout=_TIMEOUT_SECONDS, limits=no_keep_alive
                ) as client:
                    client.get("/-/health").raise_for_status()
                    yield Instance(service, source, client, psutil.Process(server.pid))
            finally:
                server.terminate()


def check_limit(instance: Instance, limit: Limit) -> list[float]:
    """Assert that `limit.value` is accepted and one more is rejected. Return the server's CPU seconds for both."""
    costs = []
    for size, expected in ((limit.value, True), (limit.value + 1, False)):
        before = instance.get_cpu_seconds()
        assert limit.is_accepted(instance, size) == expected, f"{size:,} was {'not ' * expected}accepted"
        costs.append(instance.get_cpu_seconds() - before)
        assert costs[-1] < MAX_CPU_SECONDS, f"{size:,} took {costs[-1]:.0f} s"
    return costs


def main(name_pattern: str = "") -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as directory, run_limited_instance(Path(directory)) as instance:
        for limit in (candidate for candidate in LIMITS if re.search(name_pattern, candidate.name)):
            try:
                outcome = "{:6.2f} s at it, {:6.2f} s above".format(*check_limit(instance, limit))
            except (AssertionError, httpx2.HTTPError) as error:
                outcome, failures = f"FAILED: {error}", failures + 1
            print(f"{limit.name:20}{limit.value:>13,}  {outcome}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
