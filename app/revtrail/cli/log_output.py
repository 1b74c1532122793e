"""Sanitizes log messages, which can contain untrusted text."""

import logging

from revtrail.cli.terminal import sanitize_text


def sanitize_default_log_output() -> None:
    """Sanitize `logging.lastResort`, which prints the warnings of every logger that has no handler."""
    if logging.lastResort:
        logging.lastResort.setFormatter(_SanitizingFormatter())


class _SanitizingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return sanitize_text(super().format(record))
