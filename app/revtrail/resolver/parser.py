"""Recognizes the reference in pasted text by its syntax. No I/O."""

import re
from collections.abc import Callable

from revtrail.resolver.models import (
    BareReference,
    ChangeIdReference,
    PullReference,
    Reference,
    ReviewReference,
    ShaReference,
    TicketReference,
)
from revtrail.resolver.urls import NUMBER, parse_url_reference
from revtrail.search.grammar import MAX_QUERY_LENGTH

TICKET_KEY = "[a-z][a-z0-9_]{1,19}-[0-9]{1,9}"
_SHA = "(?P<sha>[0-9a-f]{4,40})"
_LONG_SHA = "(?P<sha>[0-9a-f]{7,40})"
_PROJECT = r"(?P<project>[\w.-]+(?:/[\w.-]+)*)"
_TICKET_LABEL = "(?:(?:partially[ -])?resolve[sd]?|fixes|closes|bug|issue|ticket|jira):? "
# Zero-width characters, direction marks and soft hyphens, which come along when text is copied from a page.
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_NOT_STORABLE = re.compile("[\0\ud800-\udfff]")
_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\((https?://\S+)\)")
_URL_LABEL = re.compile(r"[a-z][a-z -]{0,30}: ?<?(?=https?://)", re.IGNORECASE)
_OPERATOR_WITH_URL = re.compile(r"[a-z]+:https?://")


def _build_sha(match: re.Match[str]) -> Reference:
    return ShaReference(match["sha"].lower(), match.groupdict().get("project") or "")


def _build_pull(match: re.Match[str]) -> Reference:
    return PullReference(int(match["number"]))


def _build_pull_or_issue(match: re.Match[str]) -> Reference:
    return PullReference(int(match["number"]), match["project"] or "", may_be_issue=True)


def _build_review(match: re.Match[str]) -> Reference:
    groups = match.groupdict(default="")
    return ReviewReference(int(match["number"]), groups.get("project", ""), subpath=groups.get("patch_set", ""))


_RULES: list[tuple[re.Pattern[str], Callable[[re.Match[str]], Reference]]] = [
    (re.compile(pattern, re.IGNORECASE | re.ASCII), build_reference)
    for pattern, build_reference in (
        # The first line of `git log`, `git show` or a patch, with whatever was copied after it.
        (rf"(?:commit:? |sha: ?){_SHA}", _build_sha),
        (rf"commit {_LONG_SHA} (?:\(|Author: |Merge: ).*", _build_sha),
        (rf"From {_LONG_SHA} Mon Sep 17 .*", _build_sha),
        (rf"(?:this reverts|cherry[ -]picked from) commit {_SHA}", _build_sha),
        (rf"Fixes: {_LONG_SHA}(?: \(.*)?", _build_sha),
        (rf"{_PROJECT}@{_LONG_SHA}", _build_sha),
        (r"(?:Change-Id:? ?|[^\s~]+~[^\s~]+~)(?P<id>I[0-9a-f]{4,64})", lambda match: ChangeIdReference(match["id"])),
        (r"(?P<id>I[0-9a-f]{40})", lambda match: ChangeIdReference(match["id"])),
        (rf"(?:!|(?:pr|mr|pull|(?:pull|merge)[ -]request)(?:: ?| ?)[#!]?){NUMBER}", _build_pull),
        (rf"(?:refs/)?(?:pull|merge-requests)/{NUMBER}(?:/head|/merge)?", _build_pull),
        (rf"(?:{_TICKET_LABEL})?(?:(?=[^#]*/){_PROJECT})?#{NUMBER}", _build_pull_or_issue),
        (rf"refs/changes/[0-9]{{2}}/{NUMBER}/(?:(?P<patch_set>[0-9]{{1,5}})|meta)", _build_review),
        (rf"(?:change|cl)[ /]{NUMBER}", _build_review),
        (
            rf"{_TICKET_LABEL}(?P<key>{TICKET_KEY})",
            lambda match: TicketReference(match["key"].upper()),
        ),
    )
]


def normalize_pasted_text(text: str) -> str:
    """Return `text` on one line, with single spaces and no invisible characters."""
    return " ".join(_INVISIBLE.sub("", text).split())


def parse_reference(text: str) -> Reference | None:
    """Return the reference that all of `text` is, or None if `text` is empty, too long, or not valid Unicode."""
    if len(text) > MAX_QUERY_LENGTH or _NOT_STORABLE.search(text) or not (text := normalize_pasted_text(text)):
        return None
    core = link[1] if (link := _MARKDOWN_LINK.fullmatch(text)) else strip_punctuation(text)
    if (label := _URL_LABEL.match(core)) and not _OPERATOR_WITH_URL.match(core):
        core = core[label.end() :]
    reference = parse_url_reference(core)
    if isinstance(reference, BareReference):  # The text of Gerrit's /q/TEXT.
        return _match_rules(reference.text) or reference
    return reference or _match_rules(core) or BareReference(text)


def _match_rules(text: str) -> Reference | None:
    return next((build(match) for pattern, build in _RULES if (match := pattern.fullmatch(text))), None)


def strip_punctuation(text: str) -> str:
    """Strip the brackets, backticks and sentence punctuation around `text`. Double quotes request a text search."""
    return text.lstrip("([<`'> ").rstrip(")]>`'.,;: ")
