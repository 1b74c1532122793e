"""Renders a notification in the syntax of a destination, so that its text cannot become markup. No I/O."""

import re
from enum import Enum, auto

from revtrail.outbox.models import Line, Notification
from revtrail.release_notes import markdown

_ZERO_WIDTH_SPACE = "\u200b"
# Control characters other than tab, line separators, bidirectional overrides and surrogates.
_UNSAFE_CHARACTER = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Markup that has no escape, or that a webhook's receiver may interpret: @channel, Slack's <!here> and <URL|label>,
# Teams' <at>, Google Chat's <users/all>, Discord's ||spoiler||, and [label](URL).
_CHAT_MARKUP_START = re.compile(r"@|<(?=[!@#]|/?at\b|users/|[a-z]+:(?!:))|\|(?=\|)|\](?=\()", re.IGNORECASE)
# A mail client decodes an RFC 2047 encoded word in a subject, and would display other text than the commit's.
_ENCODED_WORD_START = re.compile(r"=(?=\?)")
_TRUNCATION_NOTICE = "… (truncated)"
# Apprise joins the title and the body for some services, and may add a heading marker.
_TITLE_SEPARATOR_LENGTH = 10


class Syntax(Enum):
    EMAIL = auto()
    # Plain text for any other service. Apprise converts it to HTML or Markdown where it knows that to be necessary.
    TEXT = auto()
    MARKDOWN = auto()
    # Markdown in which only an empty line breaks a line, as in Teams.
    MARKDOWN_PARAGRAPHS = auto()

    @property
    def is_markdown(self) -> bool:
        return self in (Syntax.MARKDOWN, Syntax.MARKDOWN_PARAGRAPHS)


def render_notification(
    notification: Notification, site_url: str | None, syntax: Syntax, max_length: int | None
) -> tuple[str, str]:
    """Return the title and the body. Without `site_url`, the body has no links.

    To fit both into `max_length`, it omits links from the last to the second, and then lines from the end.
    """
    title = _ENCODED_WORD_START.sub(f"={_ZERO_WIDTH_SPACE}", _escape_text(notification.title, syntax))
    has_paragraphs = syntax is Syntax.MARKDOWN_PARAGRAPHS
    lines = [line for line in notification.lines if line.text or not has_paragraphs]
    separator = "\n\n" if has_paragraphs else "\n"
    parts = [_render_line(line, site_url, syntax) for line in lines]

    def is_too_long(*extra_parts: str) -> bool:
        body_length = len(separator.join([*parts, *extra_parts]))
        return max_length is not None and len(title) + _TITLE_SEPARATOR_LENGTH + body_length > max_length

    optional_link_indexes = [index for index, line in enumerate(lines) if line.path][1:]
    while optional_link_indexes and is_too_long():
        index = optional_link_indexes.pop()
        parts[index] = _escape_text(lines[index].text, syntax)
    if is_too_long():
        while len(parts) > 1 and is_too_long(_TRUNCATION_NOTICE):
            parts.pop()
        parts.append(_TRUNCATION_NOTICE)
    return title, separator.join(parts)


def _render_line(line: Line, site_url: str | None, syntax: Syntax) -> str:
    text = _escape_text(line.text, syntax)
    if not (line.path and site_url):
        return text
    # The text is not the link's label, in which Discord would display the backslashes.
    return f"{text} [Open]({site_url}{line.path})" if syntax.is_markdown else f"{text}\n  {site_url}{line.path}"


def _escape_text(text: str, syntax: Syntax) -> str:
    text = _UNSAFE_CHARACTER.sub(" ", text)
    if syntax is not Syntax.EMAIL:
        text = _CHAT_MARKUP_START.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
    return markdown.escape_text(text) if syntax.is_markdown else text
