"""Events, and the content of a notification. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self


class Event(StrEnum):
    COMMIT = "commit"
    TESTS_FAILED = "tests-failed"
    TESTS_FIXED = "tests-fixed"
    RELEASE = "release"
    SYNC_FAILED = "sync-failed"
    # Only for users, by email.
    REVIEW = "review"


class Line(NamedTuple):
    # Plain text, which may be untrusted.
    text: str = ""
    # The URL path of a related page. The site's URL is prepended when the notification is sent.
    path: str | None = None


@dataclass(frozen=True)
class Notification:
    title: str
    lines: Sequence[Line]
    # Chat services display it as a colour or an icon.
    severity: Literal["info", "success", "failure"] = "info"
    # The `Change.id` of a review email. It selects the thread, and is checked for visibility before sending.
    change: int | None = None

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(content["title"], [Line(*line) for line in content["lines"]], content["severity"], content["change"])


def truncate_text(text: str, max_length: int = 200) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
