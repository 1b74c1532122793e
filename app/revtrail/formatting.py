"""Formats counts, and converts timestamps, which are stored as seconds since the Unix epoch."""

from datetime import UTC, datetime, timedelta, timezone

MINUTE, HOUR, DAY = 60, 3600, 86_400


def format_count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def to_datetime(seconds: int, offset_minutes: int = 0) -> datetime:
    return datetime.fromtimestamp(seconds, timezone(timedelta(minutes=offset_minutes)))


def format_iso_time(seconds: int, offset_minutes: int = 0) -> str:
    return to_datetime(seconds, offset_minutes).isoformat()


def format_iso_date(seconds: int, offset_minutes: int = 0) -> str:
    return to_datetime(seconds, offset_minutes).date().isoformat()


def format_utc_time(seconds: int) -> str:
    """Format a timestamp for display, with minute precision."""
    return to_datetime(seconds).strftime("%Y-%m-%d %H:%M UTC")


def parse_time(text: str) -> float:
    """Parse ISO 8601 `text`, in UTC unless it has an offset. Raises `ValueError`."""
    parsed = datetime.fromisoformat(text)
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
