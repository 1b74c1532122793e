"""Formats release notes as GitHub-flavoured Markdown. No I/O."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from revtrail.formatting import format_count
from revtrail.release_notes.models import NoteEntry, ReleaseNotes
from revtrail.shas import abbreviate_sha

# Inline syntax, and the `:` of an emoji. `_` inside a word is no emphasis.
_SYNTAX = re.compile(r"[\\`*\[\]<>&~$#]|(?<![^\W_])_|_(?![^\W_])|(?<![\w:]):(?=[\w+-]++:)")
_LIST_MARKER = re.compile(r"\A([0-9]++(?=[.)](?: |\Z))|(?=[-+]))")
# GitHub links URLs, emails, @mentions and #references even if they are escaped, but not in a code span.
_AUTOLINKED_WORD = re.compile(r"((?<![^\s(])(?=[^\s(]*?(?:@\w|://|www\.|#\d))[^\s(]*[^\s(.,;:!?)])", re.IGNORECASE)
# Control characters, line separators and bidirectional overrides.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_UNSAFE_IN_URL = re.compile(r"[^\w%/:?#=@+,;!$*'~.-]", re.ASCII)
_PLAIN_TEXT = re.compile(r"[A-Za-z](?: ?[A-Za-z0-9,/()'-])*+")


def escape_text(text: str) -> str:
    """Return Markdown that renders as `text`, on one line."""
    if _PLAIN_TEXT.fullmatch(text):  # A fast path for most tickets and many subjects.
        return text
    parts = _AUTOLINKED_WORD.split(" ".join(_UNPRINTABLE.sub(" ", text).split()))
    escaped_parts = (
        _format_code(part) if index % 2 else _SYNTAX.sub(r"\\\g<0>", part) for index, part in enumerate(parts)
    )
    return _LIST_MARKER.sub(r"\1\\", "".join(escaped_parts))


def _format_code(text: str) -> str:
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"


def _format_link(label: str, url: str | None) -> str:
    """Link `label`, which is Markdown, to `url` if there is one."""
    if not url:
        return label
    destination = _UNSAFE_IN_URL.sub(lambda match: "&amp;" if match[0] == "&" else quote(match[0]), url)
    return f"[{label}]({destination})"


def format_markdown(notes: ReleaseNotes, site_url: str | None = None) -> str:
    """Format `notes`. A link goes to GitHub, Gerrit or the tracker if that URL is known, and else to `site_url`."""
    repo_url = site_url and f"{site_url.rstrip('/')}/{quote(notes.repo)}"
    return "\n\n".join(_format_blocks(notes, repo_url)) + "\n"


def _format_blocks(notes: ReleaseNotes, repo_url: str | None) -> Iterator[str]:
    yield f"# {escape_text(notes.release or notes.range)}" + (f" ({notes.date})" if notes.date else "")
    yield from (f"> {escape_text(warning)}" for warning in notes.warnings)
    if suggestion := notes.next_version:
        yield f"Suggested version: **{escape_text(suggestion.version)}**. {suggestion.reason}"
    if not notes.sections and not notes.warnings:
        yield "No changes."
    for section in notes.sections:
        yield f"## {escape_text(section.title)}"
        yield "\n".join(_format_entry(entry, notes.github_url, repo_url) for entry in section.entries)
    if first_timers := [contributor for contributor in notes.contributors if contributor.first_time]:
        yield "## First-time contributors"
        yield "\n".join(
            f"- {escape_text(contributor.name)} ({format_count(contributor.commits, 'commit')})"
            for contributor in first_timers
        )


def _format_entry(entry: NoteEntry, github_url: str | None, repo_url: str | None) -> str:
    def choose_url(github_path: str, site_path: str) -> str | None:
        return f"{github_url}/{github_path}" if github_url else repo_url and f"{repo_url}/{site_path}"

    links = [_format_link(abbreviate_sha(entry.sha), choose_url(f"commit/{entry.sha}", f"+/{entry.sha}"))]
    if number := entry.pull_request:
        links.append(_format_link(f"#{number}", choose_url(f"pull/{number}", f"+pull/{number}")))
    elif entry.review_url:
        links.append(_format_link(f"review {entry.review_number}", entry.review_url))
    links += [
        _format_link(escape_text(ticket.key), ticket.url or (repo_url and f"{repo_url}/+ticket/{quote(ticket.key)}"))
        for ticket in entry.tickets
    ]
    scopes = f"**{escape_text(', '.join(entry.scopes))}:** " if entry.scopes else ""
    line = f"- {scopes}{escape_text(entry.description) or '(no message)'} ({', '.join(links)})"
    return f"{line}\n  - {escape_text(entry.breaking_description)}" if entry.breaking_description else line
