"""Generates events with a known outcome during the kill scenario, and checks the notifications that arrive."""

import http.client
import re
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import func, select

from benchmarks.harness import run_git
from benchmarks.receivers import run_mail_server, run_webhook_receiver
from fault_injection.deployment import USERS, Deployment, ScenarioError, send_request, wait_until
from fault_injection.traffic import build_junit_report
from revtrail.accounts.services import Role, add_user
from revtrail.db.database import Database
from revtrail.notifications.subscriptions import add_subscription, set_mail_server
from revtrail.outbox.models import Event
from revtrail.outbox.tables import notifications
from revtrail.reviews.tables import comments

_REPOSITORY = "events"
# The receiver responds this slowly, so that kills interrupt sends.
_RESPONSE_SECONDS = 0.5
# A receiver can read a message shortly after its sender was killed.
_RECEIPT_DELAY_SECONDS = 2
_EVENT_BY_SEVERITY = {"info": Event.COMMIT, "failure": Event.TESTS_FAILED, "success": Event.TESTS_FIXED}


class NotificationProbe:
    """Each step pushes a tagged commit to a separate repository, and uploads a run that flips its branch's state."""

    def __init__(self, deployment: Deployment, path: Path, stack: ExitStack) -> None:
        self._deployment, self._path = deployment, path
        self._database = stack.enter_context(closing(Database(deployment.data_directory, deployment.database_url)))
        self._webhook, self._mail = stack.enter_context(run_webhook_receiver()), stack.enter_context(run_mail_server())
        self._webhook.response_seconds = _RESPONSE_SECONDS
        self._expected_events: set[str] = set()
        self._errors: list[str] = []
        self.completed_step_count = 0
        run_git(path.parent, "init", "--quiet", "--initial-branch=main", path.name)
        self._create_commit(0)
        repo = deployment.add_repository(_REPOSITORY, path)
        for event in (Event.COMMIT, Event.RELEASE, Event.TESTS_FAILED, Event.TESTS_FIXED):
            add_subscription(self._database, event, self._webhook.url, repo)
        # Every comment is then emailed to the owner of its change.
        shas = [commit.sha for commit in deployment.upstream.stable_commits]
        emails = set(run_git(deployment.upstream.path, "log", "--no-walk", "--format=%ae", *shas))
        with self._database.open_transaction() as connection:
            set_mail_server(connection, self._mail.url)
            for index, email in enumerate(emails):
                add_user(connection, f"owner{index}", email, Role.MEMBER)

    @property
    def is_receiving(self) -> bool:
        """Whether a sender is waiting for the webhook's response."""
        return any(
            time.monotonic() - received_at < _RESPONSE_SECONDS for received_at in self._webhook.receipt_times[-1:]
        )

    def _create_commit(self, step: int) -> str:
        (self._path / "step").write_text(str(step))
        run_git(self._path, "add", "step")
        run_git(
            self._path, "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-qm", f"Step {step}"
        )
        run_git(self._path, "tag", f"v1.{step}")
        return run_git(self._path, "rev-parse", "HEAD")[0]

    @contextmanager
    def generate_events(self) -> Iterator[None]:
        stopped = threading.Event()

        def run_steps() -> None:
            step = 0
            try:
                while not stopped.wait(1):
                    self._run_step(step := step + 1)
            except ScenarioError as error:
                self._errors.append(str(error))

        (thread := threading.Thread(target=run_steps)).start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _run_step(self, step: int) -> None:
        sha, is_failing, marker = self._create_commit(step), step % 2 == 1, f"step{step}"

        def is_synced() -> bool:
            self._try_request(f"/api/v1/sync?repo={_REPOSITORY}", "")
            time.sleep(0.3)
            return self._try_request(f"/api/v1/commits/{sha}?repo={_REPOSITORY}", None)

        wait_until(is_synced, f"step {step} to be synced")
        path, report = (
            f"/api/v1/runs?repo={_REPOSITORY}&commit={sha}",
            build_junit_report(marker, is_failing=is_failing),
        )
        wait_until(lambda: self._try_request(path, report, Idempotency_Key=marker), f"the run of step {step}")
        self._expected_events |= {
            f"commit {sha}",
            f"release v1.{step}",
            f"{Event.TESTS_FAILED if is_failing else Event.TESTS_FIXED} {sha}",
        }
        self.completed_step_count = step

    def _try_request(self, path: str, body: str | None, **headers: str) -> bool:
        headers["Authorization"] = f"Bearer {self._deployment.tokens[USERS[0]]}"
        try:
            with closing(self._deployment.open_connection()) as connection:
                return send_request(connection, "GET" if body is None else "POST", path, body, **headers).status < 300
        except OSError, http.client.HTTPException:
            return False

    def find_faults(self) -> list[str]:
        """Return the lost, unexpected and repeated events. Call this after the last write."""

        def count_pending() -> int:
            with self._database.open_reader() as connection:
                return connection.scalar(select(func.count()).select_from(notifications))

        # Waits for a running sync, which may not have stored its notifications yet.
        if self._deployment.run_command("sync", _REPOSITORY).returncode:
            raise ScenarioError(f"The last sync of {_REPOSITORY} failed.")
        wait_until(lambda: not count_pending(), "the notifications to be sent")
        with self._database.open_reader() as connection:
            expected = self._expected_events | {
                f"review {text}" for text in connection.scalars(select(comments.c.text))
            }
        deliveries = self._list_deliveries()
        faults, received, duplicate_count = list(self._errors), set(), 0
        for messages in deliveries.values():
            previous_time, previous_events = 0.0, set()
            for received_at, events in messages:
                if repeated := events & received:
                    duplicate_count += 1
                    window = previous_time - _RECEIPT_DELAY_SECONDS, received_at
                    was_killed = any(
                        window[0] <= killed_at <= window[1] for killed_at in self._deployment.sender_kill_times
                    )
                    if events != previous_events or not was_killed:
                        faults.append(f"{sorted(repeated)} was repeated without a kill in mid-send.")
                received |= events
                previous_time, previous_events = received_at, events
        print(f"Events: {len(expected):,}; delivered: {len(received):,}; repeated messages: {duplicate_count:,}")
        counts_by_kind = Counter(event.split()[0] for event in expected)
        print(f"By kind: {', '.join(f'{kind} {count:,}' for kind, count in sorted(counts_by_kind.items()))}")
        faults += [f"The event {event} was not delivered." for event in sorted(expected - received)]
        return faults + [
            f"The event {event} was delivered, but did not happen." for event in sorted(received - expected)
        ]

    def _list_deliveries(self) -> dict[str, list[tuple[float, set[str]]]]:
        """Return the time and the events of each message, by destination."""
        deliveries = defaultdict(list)
        for received_at, payload in zip(self._webhook.receipt_times, self._webhook.payloads, strict=True):
            kind = _EVENT_BY_SEVERITY[payload["type"]]
            events = {f"{kind} {sha}" for sha in re.findall(r"/\+/([0-9a-f]{40})", payload["message"])}
            events |= {f"release {tag}" for tag in re.findall(r"/\+release/(\S+)", payload["message"])}
            deliveries["webhook"].append((received_at, events))
        for received_at, ([recipient], email) in zip(self._mail.receipt_times, self._mail.deliveries, strict=True):
            markers = re.findall(r"\bw[0-9a-f]{16}\b", email.get_content())
            deliveries[recipient].append((received_at, {f"review {marker}" for marker in markers}))
        return deliveries
