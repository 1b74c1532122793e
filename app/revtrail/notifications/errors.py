"""Derives the error of a failed attempt from Apprise's log entries, which are its only report of the cause."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from urllib.parse import unquote

from revtrail.errors import UnavailableError
from revtrail.outbox.models import truncate_text

_MIN_SECRET_LENGTH = 4
_MAX_ERROR_LENGTH = 300
_NETWORK_ERROR = r"\[Errno -?\d+\] [A-Za-z ]+|timed out|certificate verify failed"
# Apprise logs a network error or an SMTP reply only at the debug level, in a line that can also contain the URL.
_CAUSE_PATTERN = re.compile(rf"{_NETWORK_ERROR}|(?<=\()[45]\d\d, b['\"][^'\"]*")
# HTTP statuses, as Apprise's plugins format them, and SMTP replies.
_DESTINATION_FAILURE = re.compile(rf"{_NETWORK_ERROR}|error=(401|429|50[234])\b|\b(421|53\d), b")
_NOTIFICATION_FAILURE = re.compile(r"error=(400|413|422)\b|\b55[0-4], b")


class FailureScope(Enum):
    # Every notification would fail.
    DESTINATION = auto()
    # The destination has rejected this notification, and may accept others.
    NOTIFICATION = auto()
    UNKNOWN = auto()


class DeliveryError(UnavailableError):
    """Its message contains no part of the destination's URL."""

    def __init__(self, message: str, scope: FailureScope = FailureScope.DESTINATION) -> None:
        super().__init__(message)
        self.scope = scope


def build_delivery_error(log_entries: Sequence[tuple[str, str]], url: str) -> DeliveryError:
    """`log_entries` are the (level, message) pairs of an attempt to send to `url`."""
    warnings = [message for level, message in log_entries if level in ("WARNING", "ERROR")]
    exceptions = (message for _, message in log_entries if message.startswith("Socket Exception"))
    causes = [match[0].strip() for text in exceptions if (match := _CAUSE_PATTERN.search(text))]
    message = " ".join([*warnings[:1], *causes[:1]]) or "The destination rejected the message."
    scope = FailureScope.UNKNOWN
    if _DESTINATION_FAILURE.search(message):
        scope = FailureScope.DESTINATION
    elif _NOTIFICATION_FAILURE.search(message):
        scope = FailureScope.NOTIFICATION
    message = re.sub(r"(?<=\d{3}), b['\"]", " ", message)
    return DeliveryError(truncate_text(_redact_url_parts(message, url), _MAX_ERROR_LENGTH), scope)


def _redact_url_parts(text: str, url: str) -> str:
    """Replace each component of `url` in `text`, other than the scheme, because any of them can be a secret."""
    parts = {variant for part in re.split(r"[/:@?&=#]", url.partition("://")[2]) for variant in (part, unquote(part))}
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= _MIN_SECRET_LENGTH:
            text = re.sub(re.escape(part), "***", text, flags=re.IGNORECASE)
    return text
