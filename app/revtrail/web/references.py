"""Turns the targets of a pasted reference into a redirect, or into links for the user to choose from."""

import re
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote

from revtrail.formatting import format_iso_date
from revtrail.history.refs import shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection, get_repositories
from revtrail.resolver.models import (
    BareReference,
    ChangeIdReference,
    ChangeTarget,
    CommitTarget,
    FileTarget,
    PageReference,
    PageTarget,
    PullReference,
    Reference,
    RefTarget,
    ReviewReference,
    ShaReference,
    Target,
    TicketReference,
    TicketTarget,
)
from revtrail.resolver.parser import parse_reference
from revtrail.resolver.queries import resolve_reference
from revtrail.reviews.models import FIRST_RESERVED_NUMBER
from revtrail.shas import abbreviate_sha
from revtrail.web.gitiles.urls import quote_path
from revtrail.web.urls import get_urls

# What a change's page accepts after its number. Gerrit's other views, such as `edit`, open the change itself.
_CHANGE_SUBPATH = re.compile(r"[0-9]{1,5}(?:\.\.[0-9]{1,5})?(?:/.*)?|comments?/.+", re.DOTALL)


class TargetLink(NamedTuple):
    repo: Repository
    kind: str
    title: str
    url: str
    detail: str = ""
    history_url: str | None = None


class Lookup(NamedTuple):
    """What the input of a search box refers to."""

    targets: list[Target]
    # A sentence, if the input is clearly a reference, and has no exact target.
    missing_message: str | None

    @property
    def is_exact(self) -> bool:
        return any(target.is_exact for target in self.targets)

    @property
    def links(self) -> list[TargetLink]:
        return list(map(build_target_link, self.targets))


NO_LOOKUP = Lookup([], None)


def look_up_reference(repos: list[Repository], text: str) -> Lookup:
    """Resolve `text` in `repos` or, if it is clearly a reference, in any visible repository."""
    connection, reference = get_read_connection(), parse_reference(text)
    targets = resolve_reference(connection, repos, text)
    if reference is None or isinstance(reference, BareReference) or any(target.is_exact for target in targets):
        return Lookup(targets, None)
    if len(repos) < len(all_repos := list(get_repositories().values())):
        elsewhere = resolve_reference(connection, all_repos, text)
        # A URL names its project, but `#12` means this repository's.
        if "://" in text and any(target.is_exact for target in elsewhere):
            return Lookup(elsewhere, None)
        targets = targets or [replace(target, is_exact=False) for target in elsewhere]
    location = repos[0].name if len(repos) == 1 else "any repository"
    return Lookup(targets, f"{_describe_reference(reference)} was not found in {location}.")


def _describe_reference(reference: Reference) -> str:
    match reference:
        case ShaReference(prefix):
            return f"The commit {prefix}"
        case ChangeIdReference(prefix):
            return f"The Change-Id {prefix}"
        case PullReference(number, project):
            return f"Pull request {project}#{number}"
        case ReviewReference(number, project, host):
            return f"Change {number} of {project or host}" if project or host else f"Change {number}"
        case TicketReference(key):
            return f"The ticket {key}"
    return "The target of this URL"


def build_target_url(target: Target) -> str:
    return build_target_link(target).url


def build_target_link(target: Target) -> TargetLink:
    repo, urls = target.repo, get_urls(target.repo)
    match target:
        case CommitTarget(commit=commit):
            detail = f"{commit.author_name}, committed {format_iso_date(commit.committer_time)}"
            kind = f"Commit {abbreviate_sha(commit.sha)}"
            return TargetLink(repo, kind, commit.subject or "(no message)", urls.build_commit_url(commit.sha), detail)
        case ChangeTarget():
            return _build_change_link(target)
        case TicketTarget(key=key):
            return TargetLink(repo, "Ticket", key, urls.build_ticket_url(key))
        case RefTarget(ref=ref, is_release=True):
            return TargetLink(repo, "Release", ref.short_name, urls.build_release_url(ref.short_name))
        case RefTarget(ref=ref):
            kind, history_url = "Tag" if ref.is_tag else "Branch", urls.build_log_url(ref.name)
            return TargetLink(repo, kind, ref.short_name, urls.build_commit_url(ref.name), history_url=history_url)
        case FileTarget(path=path, line=line):
            branch = repo.tracked or "HEAD"
            history_url = urls.build_log_url(branch, path)
            if target.is_deleted:
                return TargetLink(repo, "Deleted file", path, history_url, f"No longer on {shorten_ref_name(branch)}")
            url = f"{urls.build_source_url(branch, path)}#{line}" if line else urls.build_path_url(branch, path)
            return TargetLink(repo, "Path", path, url, history_url=history_url)
        case PageTarget(page=PageReference(command="find") as page):
            return TargetLink(repo, "File finder", "All matching files", _build_page_url(repo, page))
        case PageTarget(page=page):
            return TargetLink(repo, "Page", page.rest or repo.name, _build_page_url(repo, page))


def _build_change_link(target: ChangeTarget) -> TargetLink:
    change = target.change
    url = get_urls(target.repo).build_change_url(change)
    if _CHANGE_SUBPATH.fullmatch(target.subpath):
        url += f"/{quote_path(target.subpath)}{_format_fragment(target.fragment)}"
    if change.pull_number:
        kind = f"Pull request #{change.pull_number}"
    else:
        kind = f"Change {change.number}" if change.number < FIRST_RESERVED_NUMBER else "Change"
    detail = f"{change.owner.name}, updated {format_iso_date(change.updated)}"
    return TargetLink(target.repo, kind, change.subject or "(no subject)", url, detail)


def _build_page_url(repo: Repository, page: PageReference) -> str:
    urls = get_urls(repo)
    url = urls.build_command_url(page.command, page.rest) if page.command or page.rest else urls.repository
    return url + (f"?{quote(page.query, safe='%&=+')}" if page.query else "") + _format_fragment(page.fragment)


def _format_fragment(fragment: str) -> str:
    return f"#{quote(fragment, safe='%')}" if fragment else ""
