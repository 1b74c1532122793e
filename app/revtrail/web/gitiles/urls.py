"""Parses Gitiles URLs: `[mount]/<repo>[/+<command>[/<revision>[/<path>]]]`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from revtrail.browse.trees import encode_path

_MOUNT_PATTERN = re.compile(r"(/a(?=/|\Z))?(/plugins/gitiles(?=/|\Z))?")
_COMMAND_PATTERN = re.compile(r"/\+([a-z0-9-]*)(?:/|\Z)")
_NEEDS_ESCAPING = re.compile(r"[^A-Za-z0-9._*/+-]")


@lru_cache(maxsize=1024)  # A page quotes the same revision and path dozens of times.
def quote_path(text: str) -> str:
    """Percent-encode a repository name, revision or path for a URL."""
    if not _NEEDS_ESCAPING.search(text):
        return text
    return quote(encode_path(text), safe="*/+").replace("~", "%7E")


@dataclass(frozen=True)
class ParsedUrl:
    mount: str
    # Without `.git`. Empty for the host index; may also be a prefix of repository names.
    repo: str
    # None without a command; empty for a lone `+`.
    command: str | None = None
    # Everything after the command and its slash. Splitting it into revision and path needs the refs.
    rest: str = ""


def parse_url(path: str) -> ParsedUrl:
    """Parse `path`, which must be percent-decoded and have no query string."""
    mount = match[0] if (match := _MOUNT_PATTERN.match(path)) else ""
    path = path[len(mount) :]
    if command := _COMMAND_PATTERN.search(path):
        repo = path[: command.start()].lstrip("/")
        return ParsedUrl(mount, repo.removesuffix(".git"), command[1], path[command.end() :])
    return ParsedUrl(mount, path.strip("/").removesuffix(".git"))
