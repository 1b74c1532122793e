"""Reads a submodule's URL, and finds the tracked repository that it names."""

import posixpath
import re
from collections.abc import Collection
from urllib.parse import urljoin

from revtrail.browse.trees import decode_path, find_entry
from revtrail.git.command import Git, GitError
from revtrail.history.repositories import Repository

_CONFIG_TIMEOUT_SECONDS = 5.0
# The scheme, user, host and port of a URL, or the user and host of git's scp-like syntax.
_AUTHORITY = re.compile(r"\w[\w+.-]*://(?:[^/]*@)?([^/:]*)(?::\d*)?|(?:[^/]*@)?([^/:]+):")
_WEB_SCHEMES = ("https://", "http://")


def read_submodule_url(git: Git, root_tree_id: str, path: str) -> str | None:
    modules = find_entry(git, root_tree_id, ".gitmodules")
    if not modules or not modules.is_file:
        return None
    try:
        options = (f"--blob={modules.id}", "--no-includes", "-lz")
        listing = git.run_command("config", *options, timeout=_CONFIG_TIMEOUT_SECONDS)
    except GitError:  # The file is missing or malformed.
        return None
    settings = {key: value for key, _, value in (item.partition(b"\n") for item in listing.split(b"\0"))}
    for key, value in settings.items():
        if key.startswith(b"submodule.") and key.endswith(b".path") and decode_path(value) == path:
            url = settings.get(key.removesuffix(b"path") + b"url")
            return url.decode(errors="replace") if url else None
    return None


def _is_relative(url: str) -> bool:
    return url.startswith(("./", "../"))


def _normalize_source(source: str, relative_url: str = "") -> str:
    """Return the host and path of `source` joined with `relative_url`, which are the same for every transport."""
    if authority := _AUTHORITY.match(source):
        source = f"{(authority[1] or authority[2] or '').lower()}/{source[authority.end() :].lstrip('/')}"
    source = source.rstrip("/").removesuffix("/.git")
    return posixpath.normpath(posixpath.join(source, relative_url)).removesuffix(".git")


def find_submodule_repository(repo: Repository, url: str, repos: Collection[Repository]) -> Repository | None:
    """Return the one of `repos` that the submodule `url` of `repo` names.

    Git resolves a relative URL against the superproject's source. If no source matches, as with local clones in
    unrelated directories, it is resolved against the superproject's name.
    """
    by_source = {_normalize_source(other.source): other for other in repos}
    if not _is_relative(url):
        return by_source.get(_normalize_source(url))
    name = posixpath.normpath(posixpath.join(repo.name, url)).removesuffix(".git")
    by_name = (other for other in repos if other.name == name)
    return by_source.get(_normalize_source(repo.source, url)) or next(by_name, None)


def build_submodule_web_url(repo: Repository, url: str) -> str | None:
    """Return the absolute form of the submodule `url` of `repo`, or None if it is not an HTTP URL."""
    if _is_relative(url) and repo.public_source.startswith(_WEB_SCHEMES):
        return urljoin(f"{repo.public_source.rstrip('/')}/", url)
    return url if url.startswith(_WEB_SCHEMES) else None
