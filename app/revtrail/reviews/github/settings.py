"""The GitHub API URL, repository name and token for a repository."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from revtrail.history.repositories import Repository

TOKEN_VARIABLE = "REVTRAIL_GITHUB_TOKEN"
API_URL_VARIABLE = "REVTRAIL_GITHUB_API_URL"
_DISABLED = "off"
_DEFAULT_API_URL = "https://api.github.com"
_CLONE_URL = re.compile(r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?::\d+)?[:/](?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?/?")


@dataclass(frozen=True, slots=True)
class GitHubSettings:
    api_url: str
    # "owner/name"
    repository: str
    # Empty for anonymous access.
    token: str = field(repr=False)


def load_github_settings(repo: Repository) -> GitHubSettings | None:
    """Return the GitHub settings of `repo`, or None if the import is disabled or `repo` is not on that GitHub host.

    The token is read only from the environment, so that it appears in neither the process list nor a backup.
    """
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    api_url = os.environ.get(API_URL_VARIABLE) or _DEFAULT_API_URL
    if api_url == _DISABLED:
        return None
    name = repo.settings.github or (parse_repository_name(repo.public_source, api_url) if repo.is_mirror else None)
    return GitHubSettings(api_url, name, token) if name else None


def parse_repository_name(clone_url: str, api_url: str) -> str | None:
    """Return the "owner/name" in `clone_url`, or None if its host does not match `api_url`."""
    match = _CLONE_URL.fullmatch(clone_url)
    host = (urlsplit(api_url).hostname or "").removeprefix("api.")
    return match["name"] if match and match["host"].lower().removeprefix("www.") == host else None
