"""Recognizes the URLs of Gerrit, Gitiles, GitHub, GitLab, cgit and ticket trackers, on any host. No I/O."""

import re
from urllib.parse import unquote

from revtrail.resolver.models import (
    BareReference,
    PageReference,
    PullReference,
    Reference,
    ReviewReference,
    ShaReference,
    TicketReference,
)

# Nine digits fit a database's integer.
NUMBER = "(?P<number>[0-9]{1,9})"
# Without a scheme, a host needs a top-level domain or a port.
_URL = re.compile(
    r"(?:https?://(?:[^\s/?#@]*+@)?|(?=[\w.-]+(?:\.[a-z]{2,}|:[0-9]+)/))(?P<host>[\w.-]++|\[[0-9a-f:]++\])(?::[0-9]++)?"
    r"(?P<path>/[^\s?#]*+)?(?:\?(?P<query>[^\s#]*+))?(?:#(?P<fragment>\S*+))?",
    re.IGNORECASE,
)

# Gerrit may be served below a prefix, such as /r or /gerrit.
_GERRIT_CHANGE = re.compile(rf"(?:/[^/]+)??/c/(?:(?P<project>.+?)/\+/)?{NUMBER}(?:/(?P<subpath>.*))?")
_GERRIT_NUMBER = re.compile(rf"(?:/r|/gerrit|/review)?/{NUMBER}(?:/(?P<subpath>[0-9].*)?)?")
_GERRIT_QUERY = re.compile(r"(?:/r|/gerrit|/review)?/[qr]/(?:change:|commit:)?(?P<text>[^/,]+)(?:,.*)?/?")
_GERRIT_PROJECT = re.compile(r"(?:/[^/]+)??/admin/(?:repos|projects)/(?P<project>[^,]+).*")
_GITILES = re.compile(
    r"(?:(?:/[^/]+)*?/plugins/gitiles|/a)?/(?P<project>.+?)/\+(?P<command>[a-z0-9-]*)(?:/(?P<rest>.*))?"
)
# GitHub's projects have two segments. GitLab's have any number, and end at /-/.
_HOSTED = re.compile(
    r"(?:/(?P<group_project>.+?)/-|(?:/api/v3)?(?:/repos)?/(?P<project>[^/]+/[^/]+))"
    r"/(?P<view>pulls?|merge_requests|issues|commits?|releases|tags|tree|blob|blame|raw|compare)/(?P<rest>.+?)/?"
)
_LEADING_NUMBER = re.compile(rf"{NUMBER}(?:[/.].*)?")
_SHA_FILE = re.compile(r"(?P<sha>[0-9a-fA-F]{4,40})(?:\.patch|\.diff)?")
_SHA_PARAMETER = re.compile(r"(?:^|[&;])(?:id|h)=(?P<sha>[0-9a-f]{7,40})(?:[&;]|$)")
_TICKET_PATH = re.compile(r".*/(?:browse|issues?)/(?P<key>[A-Za-z]\w{1,19}-[0-9]{1,9})(?:/.*)?")
_LINE_FRAGMENT = re.compile(r"L([0-9]{1,9})")
_COMMAND_BY_VIEW = {"tree": "", "blob": "", "raw": "", "blame": "blame", "commits": "log", "compare": "log"}


def parse_url_reference(text: str) -> Reference | None:
    """Return the reference that the URL `text` contains, or None if `text` is not a URL of a known form."""
    if not (url := _URL.fullmatch(text)):
        return None
    path, query, fragment = url["path"] or "/", url["query"] or "", url["fragment"] or ""
    if fragment.startswith("/"):  # Gerrit 2 has its routes in the fragment.
        path, fragment = fragment, ""
    path = unquote(path)
    if "\0" in path:
        return None
    if change := _GERRIT_CHANGE.fullmatch(path) or _GERRIT_NUMBER.fullmatch(path):
        project, subpath = change.groupdict().get("project") or "", (change["subpath"] or "").rstrip("/")
        return ReviewReference(int(change["number"]), project, url["host"].lower(), subpath, fragment)
    if page := _GITILES.fullmatch(path):
        return _parse_gitiles_page(PageReference(page["project"], page["command"], page["rest"] or "", query, fragment))
    if search := _GERRIT_QUERY.fullmatch(path):
        return BareReference(search["text"])
    if ticket := _TICKET_PATH.fullmatch(path):
        return TicketReference(ticket["key"].upper())
    if hosted := _HOSTED.fullmatch(path):
        project = hosted["group_project"] or hosted["project"]
        return _parse_hosted_page(project, hosted["view"], hosted["rest"], fragment)
    if parameter := _SHA_PARAMETER.search(query):
        return ShaReference(parameter["sha"])
    # A file path such as conf.d/README looks like a URL without a scheme.
    if "://" not in text:
        return None
    project = admin["project"] if (admin := _GERRIT_PROJECT.fullmatch(path)) else path.rpartition("/plugins/gitiles")[2]
    return PageReference(project.strip("/"))


def _parse_gitiles_page(page: PageReference) -> Reference:
    """Return `page`, or what it shows if it is one of Revtrail's own pages for a pull request or a ticket."""
    if page.command == "pull" and (pull := _LEADING_NUMBER.fullmatch(page.rest)):
        return PullReference(int(pull["number"]), page.project)
    return TicketReference(page.rest.upper()) if page.command == "ticket" else page


def _parse_hosted_page(project: str, view: str, rest: str, fragment: str) -> Reference | None:
    if view in ("pull", "pulls", "merge_requests", "issues"):
        number = _LEADING_NUMBER.fullmatch(rest)
        return PullReference(int(number["number"]), project, may_be_issue=view == "issues") if number else None
    if view in ("commit", "commits") and (commit := _SHA_FILE.fullmatch(rest)):
        return ShaReference(commit["sha"].lower(), project)
    if view in ("releases", "tags", "commit"):
        return PageReference(project, rest=rest.removeprefix("tag/"))
    if view == "compare":  # GitHub's A...B lists the commits of git's A..B.
        rest = rest.replace("...", "..")
    line = _LINE_FRAGMENT.match(fragment)
    return PageReference(project, _COMMAND_BY_VIEW[view], rest, fragment=line[1] if line else "")
