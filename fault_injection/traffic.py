"""Clients that push, upload, comment and read. They check each response and record acknowledged writes."""

import base64
import html
import http.client
import json
import random
import re
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from fault_injection.deployment import REPOSITORIES, USERS, Deployment, Response, send_request

TESTS_PER_RUN = 500


@dataclass
class RequestLog:
    """Outcomes of all requests. Writes are keyed by a unique marker string that is part of their content."""

    runs: dict[str, int] = field(default_factory=dict)
    # The marker and id of each run whose commit is never force-pushed away, which would hide it from readers.
    stable_runs: list[tuple[str, int]] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)
    # (request kind, seconds).
    timings: list[tuple[str, float]] = field(default_factory=list)
    rejections: list[tuple[str, Response]] = field(default_factory=list)
    broken_connections: list[str] = field(default_factory=list)
    invalid_responses: list[str] = field(default_factory=list)
    active_writers: set[int] = field(default_factory=set)

    @property
    def write_count(self) -> int:
        return len(self.runs) + len(self.comments)

    def count_rejections(self) -> Counter[str]:
        return Counter(
            f"{kind}: {response.status} {_extract_error_message(response)}" for kind, response in self.rejections
        )


def _extract_error_message(response: Response) -> str:
    if response.text.startswith("{"):
        return str(response.parse_json().get("detail"))
    paragraph = re.search(r"</h1>\s*<p>(.*?)</p>", response.text, re.DOTALL)
    return html.unescape(paragraph[1]) if paragraph else response.text.strip()[:300]


def build_junit_report(marker: str, *, is_failing: bool) -> str:
    """Return a report in which every test passes, except that with `is_failing` the one named `marker` fails."""
    passes = "".join(f'<testcase name="t{number}"/>' for number in range(TESTS_PER_RUN - 1))
    failure = f'<failure message="{marker}"/>' if is_failing else ""
    return f'<testsuite>{passes}<testcase name="{marker}">{failure}</testcase></testsuite>'


class _RequestRejected(Exception):  # noqa: N818
    pass


class Client:
    def __init__(self, deployment: Deployment, request_log: RequestLog, seed: int) -> None:
        self._deployment, self._request_log, self._seed = deployment, request_log, seed
        self._rng = random.Random(seed)
        self._user = USERS[seed % len(USERS)]
        self._connection = deployment.open_connection()

    def run_action(self, action: Action) -> bool:
        """Run `action`, and return whether it got a successful response."""
        self._repo = self._rng.choice(list(REPOSITORIES))
        self._commit = self._rng.choice(self._deployment.upstream.stable_commits)
        self._marker = f"w{secrets.token_hex(8)}"
        self._kind = action.__name__
        try:
            action(self)
        except (OSError, http.client.HTTPException) as error:
            self._request_log.broken_connections.append(f"{self._kind}: {error!r}")
        except _RequestRejected:
            pass
        else:
            return True
        self.close()
        self._connection = self._deployment.open_connection()
        time.sleep(0.1)
        return False

    def close(self) -> None:
        self._connection.close()

    def push_commits(self) -> None:
        self._deployment.upstream.push_refs()
        self.close()  # The connection has been idle for longer than the server's keep-alive timeout.
        self.send_webhook()
        time.sleep(self._rng.uniform(0.2, 1))

    def send_webhook(self) -> None:
        for repo in REPOSITORIES:
            self._send_request(f"/api/v1/sync?repo={repo}", "", Authorization=self._bearer)

    def upload_run(self) -> None:
        # The tip may not be synced yet, and may be force-pushed away.
        sha = self._rng.choice([self._commit.sha, self._deployment.upstream.tip])
        path, body = f"/api/v1/runs?repo={self._repo}&commit={sha}", build_junit_report(self._marker, is_failing=True)
        response = self._send_write(path, body, Authorization=self._bearer, Idempotency_Key=self._marker)
        self._check_response(response.text, sha, self._user)
        self._request_log.runs[self._marker] = response.parse_json()["id"]
        if sha == self._commit.sha:
            self._request_log.stable_runs.append((self._marker, self._request_log.runs[self._marker]))

    def post_comment(self) -> None:
        change = f"/changes/{self._repo}~{self._commit.change}"
        review = {"message": self._marker, "comments": {self._commit.path: [{"line": 1, "message": self._marker}]}}
        path = f"/a{change}/revisions/current/review"
        self._send_write(path, json.dumps(review), Authorization=self._basic, Content_Type="application/json")
        self._request_log.comments[self._marker] = change

    def read_page(self) -> None:
        repo, (sha, subject, change, path, line) = self._repo, self._commit
        pages = {
            f"/api/v1/commits/{sha}?repo={repo}": (sha, subject, f'"{repo}"'),
            f"/api/v1/commits?repo={repo}&q=commit:{sha}": (sha, subject),
            f"/{repo}/+/{sha}": (sha, subject),
            f"/{repo}/+/{sha}%5E%21/": (sha[:7], path, line.rstrip(";").split()[-1]),
            f"/{repo}/+/{sha}/{path}?format=TEXT": (base64.b64encode(f"// Invented.\n{line}\n".encode()).decode(),),
            f"/{repo}/+blame/{sha}/{path}": (sha[:7], path),
            f"/{repo}/+log/{sha}": (subject,),
            f"/{repo}/+log/main/{path}": (path.rpartition("/")[2],),
            f"/{repo}/": (repo,),
            f"/changes/{repo}~{change}/detail": (subject, f'"{repo}"'),
            "/a/accounts/self": (f"{self._user}@example.org",),
        }
        if self._request_log.stable_runs:
            marker, run = self._rng.choice(self._request_log.stable_runs)
            pages[f"/api/v1/runs/{run}/results?status=failed"] = (marker,)
        page, expected = self._rng.choice(list(pages.items()))
        headers = {"Authorization": self._basic} if page.startswith("/a/") else {}
        self._check_response(self._send_request(page, None, **headers).text, *expected)

    @property
    def _bearer(self) -> str:
        return f"Bearer {self._deployment.tokens[self._user]}"

    @property
    def _basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self._user}:{self._deployment.tokens[self._user]}".encode()).decode()

    def _send_write(self, path: str, body: str, **headers: str) -> Response:
        self._request_log.active_writers.add(self._seed)
        try:
            return self._send_request(path, body, **headers)
        finally:
            self._request_log.active_writers.remove(self._seed)

    def _send_request(self, path: str, body: str | None, **headers: str) -> Response:
        self._path, started = path, time.perf_counter()
        response = send_request(self._connection, "GET" if body is None else "POST", path, body, **headers)
        self._request_log.timings.append((self._kind, time.perf_counter() - started))
        if response.status >= 300:
            self._request_log.rejections.append((self._kind, response))
            raise _RequestRejected
        return response

    def _check_response(self, text: str, *parts: str) -> None:
        if missing := [part for part in parts if part not in text]:
            self._request_log.invalid_responses.append(f"The response to {self._path} lacks {missing}.")


Action = Callable[[Client], None]
WRITERS: Sequence[Sequence[Action]] = [
    [Client.upload_run],
    [Client.post_comment],
    [Client.upload_run, Client.post_comment, Client.read_page],
]


@contextmanager
def generate_traffic(
    deployment: Deployment, request_log: RequestLog, clients: Sequence[Sequence[Action]], max_pause_seconds: float = 0
) -> Iterator[None]:
    """Run one pushing client, and one thread per entry of `clients`, for the duration of the block.

    Each thread repeats random actions from its entry, up to `max_pause_seconds` seconds apart.
    """
    stopped = threading.Event()

    def run_client(seed: int, actions: Sequence[Action]) -> None:
        rng = random.Random(seed)
        with closing(Client(deployment, request_log, seed)) as client:
            while not stopped.wait(rng.uniform(0, max_pause_seconds)):
                try:
                    client.run_action(rng.choice(actions))
                except Exception as error:
                    request_log.invalid_responses.append(f"A client failed: {error!r}")
                    raise

    threads = [
        threading.Thread(target=run_client, args=arguments)
        for arguments in enumerate([[Client.push_commits], *clients], 1)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopped.set()
        for thread in threads:
            thread.join()
