"""Ticket keys for numbered issues: `#12` in the repository's own project, and `owner/name#12` in another.

A project is a lower-case `owner/name` on GitHub, or `host/path` on another server. A GitHub owner has no dot.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_NUMBER = r"(?P<number>[1-9][0-9]{0,8}+)(?![^\W_]|[-.][0-9])"
_SEGMENT = r"(?!\.++[/#])[A-Za-z0-9_.-]{1,100}+"
ISSUE_KEY_PATTERN = rf"(?<![\w/&#.-])(?:[A-Za-z0-9-]{{1,39}}+/{_SEGMENT})?#[1-9][0-9]{{0,8}}+(?![^\W_]|[-.][0-9])"
_ISSUE_KEY = re.compile(ISSUE_KEY_PATTERN)
_ISSUE_URL = re.compile(rf"https?://(?P<project>[a-z0-9-]++\.{_SEGMENT}(?:/{_SEGMENT}){{0,8}}?)/issues/{_NUMBER}", re.I)
_CLONE_URL = re.compile(r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[\w-]+\.[\w.-]+)(?::\d+)?[:/](?P<path>[\w./-]+?)(?:\.git)?/?")
_ISSUE_HOST_LABELS = frozenset({"github", "gitlab", "codeberg"})


class IssueReference(NamedTuple):
    key: str
    start: int
    end: int
    # A URL or `owner/name#12`. An unqualified `#12` can also number a build or a list item.
    is_qualified: bool


def find_issue_references(text: str, own_project: str | None) -> list[IssueReference]:
    """Return the issue URLs and keys in `text`, in order. An issue of `own_project` gets the key `#12`."""
    return sorted(_iter_references(text, own_project), key=lambda reference: reference.start)


def _iter_references(text: str, own_project: str | None) -> Iterator[IssueReference]:
    for match in _ISSUE_URL.finditer(text) if "/issues/" in text else ():
        key = f"{_normalize_project(match['project'])}#{match['number']}"
        yield IssueReference(normalize_ticket_key(key, own_project), *match.span(), is_qualified=True)
    for match in _ISSUE_KEY.finditer(text) if "#" in text else ():
        yield IssueReference(normalize_ticket_key(match[0], own_project), *match.span(), "/" in match[0])


def _normalize_project(host_and_path: str) -> str:
    return host_and_path.lower().removeprefix("www.").removeprefix("github.com/").removesuffix("/-")


def parse_project(clone_url: str) -> str | None:
    """Return the project of `clone_url`, or None if its host is not known to have issues."""
    match = _CLONE_URL.fullmatch(clone_url)
    if not match or _ISSUE_HOST_LABELS.isdisjoint(match["host"].lower().split(".")):
        return None
    return _normalize_project(f"{match['host']}/{match['path']}")


def normalize_ticket_key(key: str, own_project: str | None = None) -> str:
    """Return `key` as it is indexed: `ABC-12` in upper case, and an issue in lower case without `own_project`."""
    project, separator, number = key.lower().rpartition("#")
    if not separator:
        return key.upper()
    return f"{'' if project == own_project else project}#{number}"


def build_issue_url(key: str, own_project: str | None) -> str | None:
    """Return the URL of the issue `key`, or None if it is unqualified and `own_project` is unknown."""
    project, _, number = key.rpartition("#")
    if not (project := project or own_project or ""):
        return None
    host = project.partition("/")[0]
    separator = "/-" if "gitlab" in host.split(".")[:-1] else ""
    return f"https://{'' if '.' in host else 'github.com/'}{project}{separator}/issues/{number}"
