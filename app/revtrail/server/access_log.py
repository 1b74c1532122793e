"""The access log. It contains no headers, query strings, bodies or tokens."""

import logging
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any, BinaryIO

from gunicorn.glogging import Logger

from revtrail.accounts.services import TOKEN_PREFIX
from revtrail.http.auth import USER_ENVIRON_KEY

# Matches query strings (which can contain a sign-in code or a misplaced token), tokens and URL credentials.
_SECRET_PATTERN = re.compile(rf"(?<=\?)\S+|(?<={TOKEN_PREFIX})\w+|(?<=://)[^/\s]+(?=@)")


def _redact_secrets(text: str) -> str:
    return _SECRET_PATTERN.sub("*", text)


def _redact_record(record: logging.LogRecord) -> bool:
    """Redact `record` in place, because gunicorn logs the text of a request that it cannot parse."""
    record.msg, record.args = _redact_secrets(record.getMessage()), None
    return True


def create_logger_class(log_file: BinaryIO | None) -> type:
    """Return a gunicorn logger class that writes one line per request to `log_file`, unless it is None."""

    class RequestLogger(Logger):  # type: ignore[misc]
        def setup(self, cfg: Any) -> None:
            super().setup(cfg)
            self.error_log.addFilter(_redact_record)

        def access(self, resp: Any, req: Any, environ: Mapping[str, Any], request_time: timedelta) -> None:
            """Log with one lock-free write, as `logging` would add a tenth to a page's time. Ignore write errors."""
            if log_file:
                with suppress(OSError):
                    os.write(log_file.fileno(), _format_log_line(resp, environ, request_time))

    return RequestLogger


def _format_log_line(response: Any, environ: Mapping[str, Any], duration: timedelta) -> bytes:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    client = f"{environ.get('REMOTE_ADDR') or '-'} {environ.get(USER_ENVIRON_KEY, '-')}"
    path = _redact_secrets(environ.get("RAW_URI", "-").partition("?")[0])
    outcome = f"{str(response.status)[:3]} {response.sent} {duration.total_seconds() * 1000:.1f}ms"
    return f"{now} {client} {environ.get('REQUEST_METHOD', '-')} {path} {outcome}".encode("unicode_escape") + b"\n"
