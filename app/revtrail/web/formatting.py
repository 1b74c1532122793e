"""Formats values for pages: dates, counts, source code with visible control characters, and messages with links."""

import html
import re
import shlex
import time
from collections.abc import Callable, Collection, Iterable
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from itertools import islice

from markupsafe import Markup

from revtrail.formatting import DAY, HOUR, MINUTE, format_count, format_utc_time
from revtrail.messages.issues import ISSUE_KEY_PATTERN, normalize_ticket_key
from revtrail.messages.parser import Message
from revtrail.shas import SHA_PATTERN, abbreviate_sha, abbreviate_sha_for_text
from revtrail.web.charts import format_percentage
from revtrail.web.urls import UrlBuilder

_AGE_UNITS = ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"))
_MAX_RELATIVE_AGE_SECONDS = 30 * DAY

# Characters that are invisible, reorder the surrounding text, or represent a byte that is not UTF-8.
_INVISIBLE_PATTERN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\udc80-\udcff]"
)
# A name takes 45 bytes, and an image without a NUL byte, which git treats as text, has millions of such characters.
_MAX_NAMED_CHARACTERS = 5000
_FIRST_CONTROL_PICTURE = 0x2400
_PRINTABLE_BYTES = bytes([*b"\t\n", *range(0x20, 0x7F)])

_LINK_PATTERN = re.compile(
    r"(?P<url>https?://[^\s<>\"]+)"
    r"|\b(?P<change>I[0-9a-f]{8,40})\b"
    rf"|\b(?P<sha>{SHA_PATTERN})\b"
    r"|\b(?P<ticket>[A-Za-z][A-Za-z0-9]{1,30}-[0-9]+)\b"
    r"|\b(?P<prefix>[0-9a-f]{7,39})\b"
    rf"|{ISSUE_KEY_PATTERN}"
)


def format_full_date(timestamp: datetime) -> str:
    """Format `timestamp` as Gitiles does. Day and month names are English, because Revtrail sets no locale."""
    return timestamp.strftime("%a %b %d %H:%M:%S %Y %z")


def format_age(seconds: int, offset_minutes: int = 0) -> str:
    """Format a Unix time as "3 days ago", or as a date if it is in the future or at least 30 days old."""
    elapsed = int(time.time()) - seconds
    if not 0 <= elapsed < _MAX_RELATIVE_AGE_SECONDS:
        return _format_day((seconds + offset_minutes * 60) // DAY)
    for unit_seconds, unit in _AGE_UNITS:
        if elapsed >= unit_seconds:
            return f"{format_count(elapsed // unit_seconds, unit)} ago"
    return "just now"


@lru_cache(maxsize=8192)
def _format_day(days_since_1970: int) -> str:
    return (date(1970, 1, 1) + timedelta(days=days_since_1970)).isoformat()


FILTERS: dict[str, Callable[..., str]] = {
    "abbreviate_sha": abbreviate_sha,
    "abbreviate_sha_for_text": abbreviate_sha_for_text,
    "format_full_date": format_full_date,
    "format_count": format_count,
    "format_age": format_age,
    "format_utc_time": format_utc_time,
    "format_percentage": format_percentage,
    "quote_shell": shlex.quote,
    "format_number": "{:,}".format,
}


def escape_code(text: str) -> str:
    """Escape `text` for element content (not attributes), and replace invisible characters with their names.

    If it has more than `_MAX_NAMED_CHARACTERS` of them, each is replaced with one visible character instead.
    """
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # Fast path: most code is printable ASCII, and this check is several times faster than the regex.
    if text.isascii() and not text.encode().translate(None, _PRINTABLE_BYTES):
        return text
    if next(islice(_INVISIBLE_PATTERN.finditer(text), _MAX_NAMED_CHARACTERS, None), None):
        return text.translate(_build_placeholder_table())
    return _INVISIBLE_PATTERN.sub(_render_invisible_character, text)


@cache
def _build_placeholder_table() -> dict[int, str]:
    """Map a control character to its Unicode control picture, and any other invisible character to U+FFFD."""
    codes = map(ord, _INVISIBLE_PATTERN.findall("".join(map(chr, range(0x10000)))))
    return {code: chr(_FIRST_CONTROL_PICTURE + code) if code < ord(" ") else "\ufffd" for code in codes}


def escape_lines(lines: Iterable[str]) -> list[str]:
    return escape_code("\n".join(lines)).split("\n")


def _render_invisible_character(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code == ord("\r"):
        name = "CR"
    elif 0xDC80 <= code <= 0xDCFF:
        name = f"\\x{code & 0xFF:02x}"
    else:
        name = f"U+{code:04X}"
    return f'<span class="hidden-character">{name}</span>'


def linkify_message(text: str, message: Message, urls: UrlBuilder, named_shas: Collection[str] = ()) -> Markup:
    """Link the URLs, ids and tickets in `text`. An abbreviated sha is linked only if it is one of `named_shas`."""
    tickets = {ticket.key for ticket in message.tickets}
    parts, position = [], 0
    for match in _LINK_PATTERN.finditer(text):
        label = match[0]
        if match["url"]:
            target = label = _strip_trailing_punctuation(label)
        elif match["change"]:
            target = urls.build_review_url(label)
        elif match["sha"]:
            target = urls.build_search_url(label)
        elif match["prefix"] and (sha := next((sha for sha in named_shas if sha.startswith(label)), None)):
            target = urls.build_commit_url(sha)
        elif urls.repo and (key := normalize_ticket_key(label, urls.repo.issue_project)) in tickets:
            target = urls.repo.build_tracker_url(key) or urls.build_ticket_url(key)
        else:
            continue
        link = f'<a href="{html.escape(target)}">{html.escape(label)}</a>'
        parts += [html.escape(text[position : match.start()]), link]
        position = match.start() + len(label)
    return Markup("".join([*parts, html.escape(text[position:])]))


def _strip_trailing_punctuation(url: str) -> str:
    """Strip trailing punctuation and closing brackets, which belong to the sentence and not to `url`."""
    url = url.rstrip(".,;:!?'")
    return url if "(" in url or "[" in url else url.rstrip(")].,;:!?'")
