"""Resolves a parsed URL to a revision or range and a path. The refs determine where the revision ends."""

import re
from dataclasses import dataclass, replace
from typing import Any

from flask import Response

from revtrail.browse.trees import TreeEntry, find_entry, to_display_path
from revtrail.errors import NotFoundError
from revtrail.history.commits import Commit
from revtrail.history.repositories import Repository
from revtrail.history.revisions import Revision, find_revision
from revtrail.http.context import get_read_connection
from revtrail.shas import SHA_PREFIX
from revtrail.web.gitiles.errors import GitilesError
from revtrail.web.gitiles.urls import ParsedUrl
from revtrail.web.templating import render_page
from revtrail.web.urls import UrlBuilder, get_urls

# Each segment that could belong to the revision costs one lookup.
_MAX_REVISION_SEGMENTS = 64
_ABBREVIATION_PATTERN = re.compile(r"\b([0-9a-f]{8})[0-9a-f]{32}\b|\brefs/(?:heads|tags)/")


@dataclass(frozen=True)
class ResolvedRequest:
    url: ParsedUrl
    repo: Repository
    urls: UrlBuilder
    # The revision or range as written in the URL.
    name: str
    # The only revision, or the end of the range.
    revision: Revision
    # None without a slash after the revision; empty for the root tree.
    path: str | None = None
    # "..", "..." or "^!" in a range.
    operator: str = ""
    # The start of the range; None also for `R^!` of a root commit.
    old: Revision | None = None

    @property
    def commit(self) -> Commit:
        return self.revision.commit

    @property
    def is_immutable(self) -> bool:
        """Whether the URL names only commit ids, so that its target never changes."""
        revisions = [self.revision, self.old] if self.operator.startswith(".") else [self.revision]
        return all(revision and not revision.ref and SHA_PREFIX.fullmatch(revision.name) for revision in revisions)

    @property
    def tab_revision(self) -> str | None:
        """The revision that the Log and Files tabs open, or None for the tracked branch.

        It is None on the page and the diff of a commit id, from which readers return to the branch's log.
        """
        is_commit_page = self.url.command != "log" and (self.path is None or bool(self.operator))
        return None if is_commit_page and not self.revision.ref else self.revision.name

    def has_path_on_either_side(self) -> bool:
        """Return whether `path` exists at the start or at the end of the range."""
        sides = (side for side in (self.revision, self.old) if side)
        return any(find_entry(self.repo.git, side.commit.tree, self.path or "") for side in sides)

    def get_entry(self) -> TreeEntry:
        if entry := find_entry(self.repo.git, self.commit.tree, self.path or ""):
            return entry
        raise NotFoundError(f"There is no {to_display_path(self.path or '')} in {self.revision.name}.")

    def build_breadcrumbs(self) -> list[tuple[str, str]]:
        """Return the label and URL of each parent directory of `path`. On a log page they link to logs."""
        build_url = self.urls.build_log_url if self.url.command == "log" else self.urls.build_path_url
        names = (self.path or "").split("/")[:-1]
        return [
            (to_display_path(name), build_url(self.name, "/".join(names[:depth])))
            for depth, name in enumerate(names, 1)
        ]

    def render_page(self, template: str, **values: Any) -> Response:
        values |= {"view": self, "path": self.path or "", "tab_revision": self.tab_revision}
        return render_page(template, repo=self.repo, urls=self.urls, **values)


def abbreviate_revision(name: str) -> str:
    """Abbreviate the full shas in `name`, and strip `refs/heads/` and `refs/tags/`."""
    return _ABBREVIATION_PATTERN.sub(r"\1", name)


def resolve_view(url: ParsedUrl, repo: Repository) -> ResolvedRequest:
    """Resolve `url`, taking the shortest prefix of its segments that names a revision or a range."""
    segments = url.rest.split("/")
    for count, segment in enumerate(segments[:_MAX_REVISION_SEGMENTS], 1):
        if not segment:
            break
        if view := _resolve_revision_or_range(url, repo, to_display_path("/".join(segments[:count]))):
            return replace(view, path="/".join(segments[count:]).rstrip("/")) if segments[count:] else view
    if not segments[0]:
        raise GitilesError("CANNOT_PARSE_GITILES_VIEW", "This URL needs a branch, a tag or a commit id.")
    raise NotFoundError(f"{repo.name} has no branch, tag or single commit that {url.rest} starts with.")


def _resolve_revision_or_range(url: ParsedUrl, repo: Repository, name: str) -> ResolvedRequest | None:
    def resolve_name(text: str) -> Revision | None:
        return find_revision(get_read_connection(), repo, text)

    if ".." in name:
        old_name, operator, new_name = name.partition("..." if "..." in name else "..")
        old = resolve_name(old_name)
        new = resolve_name(new_name) if old else None
    elif name.endswith("^!"):
        operator, new = "^!", resolve_name(name.removesuffix("^!"))
        old = resolve_name(new.commit.parent_shas[0]) if new and new.commit.parents else None
    else:
        operator, old, new = "", None, resolve_name(name)
    return ResolvedRequest(url, repo, get_urls(repo, url.mount), name, new, None, operator, old) if new else None
