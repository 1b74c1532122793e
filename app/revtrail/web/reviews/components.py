"""HTML for change pages: statuses, votes, accounts, comment text, thread and draft locations, and conflict prompts.

Comments are not rendered as Markdown, which would drop the `<T>` and `*p` of code and could load external images.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple
from urllib.parse import urlencode

from flask import get_template_attribute
from markupsafe import Markup

from revtrail.accounts.services import User
from revtrail.errors import RevtrailError
from revtrail.formatting import DAY, format_count
from revtrail.messages.parser import parse_message
from revtrail.reviews.conflicts import OutdatedVoteError, StaleReplyError
from revtrail.reviews.models import (
    CODE_REVIEW,
    COMMIT_MESSAGE_PATH,
    FIRST_RESERVED_NUMBER,
    LABEL_RANGES,
    NO_PATCH_SET,
    PATCH_SET_LEVEL_PATH,
    VERIFIED,
    Account,
    Change,
    CheckStatus,
    Comment,
    Message,
    NameOrigin,
    PatchSet,
    Source,
    Status,
    Thread,
    Vote,
    VoteOrigin,
)
from revtrail.reviews.services import Draft, DraftConflictError
from revtrail.reviews.submit_requirements import RequirementState
from revtrail.reviews.threads import get_thread_version
from revtrail.shas import abbreviate_sha
from revtrail.summaries.changes import ChangeDetail
from revtrail.web.components import render_badge
from revtrail.web.diffs.components import LineLocation
from revtrail.web.formatting import linkify_message
from revtrail.web.urls import UrlBuilder

_STATUS_LABEL = Markup('<span class="change-status {}" title="{}">{}</span>')
STATUS_LABELS = {
    Status.OPEN: _STATUS_LABEL.format("open", "Under review", "Open"),
    Status.MERGED: _STATUS_LABEL.format("merged", "On its branch", "Merged"),
    Status.ABANDONED: _STATUS_LABEL.format("abandoned", "Closed without being merged", "Abandoned"),
    Status.UNKNOWN: _STATUS_LABEL.format("unknown", "Its refs do not show whether it is open or closed", "Unknown"),
}
REQUIREMENT_BADGES = {
    RequirementState.MET: render_badge("success", "met", "Nothing is missing"),
    RequirementState.MET_WITH_WARNING: render_badge("warning", "met, with a warning", "Met, but needs a manual check"),
    RequirementState.MISSING: render_badge("unverified", "missing", "Still needed"),
    RequirementState.BLOCKED: render_badge("danger", "blocked", "This requirement blocks the merge"),
}
CHECK_BADGES = {
    CheckStatus.PASSED: render_badge("success", "passed", "As GitHub reports it"),
    CheckStatus.FAILED: render_badge("danger", "failed", "As GitHub reports it"),
    CheckStatus.PENDING: render_badge("unverified", "pending", "Not finished when GitHub was last synced"),
    CheckStatus.INCONCLUSIVE: render_badge("none", "inconclusive", "Skipped, cancelled or neutral"),
}
VOTE_DESCRIPTIONS = {
    CODE_REVIEW: {-2: "Must not be merged", -1: "Needs work", 0: "No vote", 1: "Looks good", 2: "Approved"},
    VERIFIED: {-1: "Fails", 0: "No vote", 1: "Verified"},
}
_SCORE = re.compile(r" (?:(\w[\w-]{0,60}?)([+-][0-9]{1,2})|-(\w[\w-]{0,60}))(?!\S)")
_PATCH_SET_HEADER = re.compile(rf"Patch Set [0-9]+:(?:(?P<scores>(?:{_SCORE.pattern})+)$| ?)", re.MULTILINE)
_COMMENT_COUNT = re.compile(r"^\([0-9]+ (?:inline )?comments?\)$\n*", re.MULTILINE)
_SPECIAL_PATH_LABELS = {PATCH_SET_LEVEL_PATH: "The entire change", COMMIT_MESSAGE_PATH: "Commit message"}

_FENCE = re.compile(r"^ {0,3}```[^`\n]*$\n?", re.MULTILINE)
_CODE = re.compile(r"`([^`\n]+)`")
_QUOTE = re.compile(r" ?> ?")
_NO_TICKETS = parse_message("")

# Fields that resolve a draft conflict. Their effect is applied to the form, so they must not be sent again.
_DRAFT_DECISIONS = ("version", "revert")


def render_vote_badge(vote: Vote) -> Markup:
    notes = [f"Given in {vote.source.caption}"]
    notes += ["carried over from an earlier patch set"] * (vote.origin is not VoteOrigin.DIRECT)
    notes += ["after the merge"] * vote.post_submit
    return render_score_badge(vote.label, vote.value, ", ".join(notes))


@lru_cache(maxsize=4096)
def render_score_badge(label: str, value: int, tooltip: str = "") -> Markup:
    css_class, sign = ("positive", "+") if value > 0 else ("negative", "−")
    text = f"{label} {sign}{abs(value)}".lstrip()
    return Markup('<span class="vote {}" title="{}">{}</span>').format(css_class, tooltip, text)


def render_account_name(account: Account) -> str:
    return _render_inferred_name(account.name) if account.name_origin is NameOrigin.INFERRED else account.name


@lru_cache(maxsize=4096)
def _render_inferred_name(name: str) -> Markup:
    tooltip = "Inferred from the commits that this account uploaded"
    return Markup('<span class="inferred" title="{}">{}?</span>').format(tooltip, name)


def format_location(comment: Comment | Draft) -> str:
    return _SPECIAL_PATH_LABELS.get(comment.path, comment.path) + (f":{comment.line}" if comment.line else "")


def format_change_number(change: Change) -> str:
    """Return the pull request or change number, or the abbreviated sha if Revtrail assigned the number."""
    if number := change.pull_number:
        return f"#{number}"
    return str(change.number) if change.number < FIRST_RESERVED_NUMBER else abbreviate_sha(change.sha)


def format_elapsed_days(start_time: int) -> str:
    days = (int(time.time()) - start_time) // DAY
    return format_count(days, "day") if days > 0 else "under a day"


def split_message(message: Message) -> tuple[Markup, str]:
    """Return the leading votes of `message` as badges, and its text without the title and the comment count."""
    if message.source is Source.GITHUB or not (title := _PATCH_SET_HEADER.match(message.text)):
        return Markup(), message.text
    badges = [
        render_score_badge(label, int(value))
        if value
        else Markup('<span class="vote">{} withdrawn</span>').format(withdrawn)
        for label, value, withdrawn in _SCORE.findall(title["scores"] or "")
    ]
    return Markup(" ").join(badges), _COMMENT_COUNT.sub("", message.text[title.end() :], count=1)


def render_comment_text(text: str, urls: UrlBuilder) -> Markup:
    """Render fenced code, inline code, quoted lines and links in `text`. Everything else is escaped unchanged."""
    blocks = []
    for index, part in enumerate(_FENCE.split(text.replace("\r\n", "\n"))):
        if index % 2:
            blocks.append(Markup("<pre>{}</pre>").format(part.rstrip("\n")))
            continue
        for is_quote, lines in groupby(part.split("\n"), lambda line: bool(_QUOTE.match(line))):
            paragraph = "\n".join(_QUOTE.sub("", line, count=1) if is_quote else line for line in lines)
            if paragraph := paragraph.strip("\n"):
                block = Markup("<blockquote>{}</blockquote>" if is_quote else "<p>{}</p>")
                blocks.append(block.format(_render_inline_text(paragraph, urls)))
    return Markup().join(blocks)


def _render_inline_text(text: str, urls: UrlBuilder) -> Markup:
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else linkify_message(part, _NO_TICKETS, urls)
        for index, part in enumerate(_CODE.split(text))
    )


class DiffSides(NamedTuple):
    """The two sides of a diff. If `base` is None, the old side is the base commit of `patch_set`."""

    patch_set: PatchSet
    base: PatchSet | None
    # The file or directory that the diff is restricted to.
    path: str

    def locate_comment(self, comment: Comment | Draft, patch_set: int) -> LineLocation | None:
        if comment.path in (PATCH_SET_LEVEL_PATH, COMMIT_MESSAGE_PATH):
            return None
        if self.path and not f"{comment.path}/".startswith(f"{self.path}/"):
            return None
        if comment.side == 1 and patch_set == self.patch_set.number:
            return LineLocation(comment.path, "new", comment.line)
        if self.base:
            is_old = comment.side == 1 and patch_set == self.base.number
        else:
            is_old = comment.side in (0, -1) and patch_set == self.patch_set.number
        return LineLocation(comment.path, "old", comment.line) if is_old else None


class Discussion:
    def __init__(self, detail: ChangeDetail, drafts: list[Draft], urls: UrlBuilder, user: User | None) -> None:
        self.change, self.urls, self.user = detail.change, urls, user
        self.drafts = drafts
        self.summary = next((draft for draft in drafts if draft.is_summary), None)
        # Keyed by the id of the thread's first comment.
        self.threads = {thread.root_comment.id: thread for thread in detail.threads}
        self.replies = {draft.parent_id: draft for draft in drafts if draft.parent_id}
        # Ids of the threads and drafts that are rendered inline, in the diff or under the commit message.
        self.inline_ids: set[str] = set()
        self._patch_set_by_sha = {patch_set.sha: patch_set.number for patch_set in detail.activity.patch_sets}

    @property
    def unresolved_threads(self) -> list[Thread]:
        return [thread for thread in self.threads.values() if thread.unresolved]

    @property
    def non_inline_drafts(self) -> list[Draft]:
        """The drafts that this view does not render inline. They are published with the others."""
        drafts = (draft for draft in self.drafts if not draft.is_summary and draft.parent_id not in self.threads)
        return [draft for draft in drafts if draft.id not in self.inline_ids]

    def get_patch_set_number(self, draft: Draft) -> int:
        return self._patch_set_by_sha.get(draft.sha, NO_PATCH_SET)

    def collect_message_threads(self, patch_set: PatchSet) -> list[Thread]:
        threads = [
            thread
            for thread in self.threads.values()
            if thread.root_comment.path == COMMIT_MESSAGE_PATH and thread.root_comment.patch_set == patch_set.number
        ]
        self.inline_ids.update(thread.root_comment.id for thread in threads)
        return sorted(threads, key=lambda thread: thread.root_comment.line)

    def render_diff_notes(self, sides: DiffSides) -> dict[LineLocation, Markup]:
        render_thread = get_template_attribute("reviews/_threads.html", "render_thread_box")
        render_draft = get_template_attribute("reviews/_threads.html", "render_draft_form")
        parts = defaultdict(list)
        for location, item in self._iter_diff_items(sides):
            parts[location].append(render_thread(self, item) if isinstance(item, Thread) else render_draft(self, item))
        return {location: Markup().join(html) for location, html in parts.items()}

    def record_inline_ids(self, sides: DiffSides) -> None:
        self.inline_ids.update(
            item.root_comment.id if isinstance(item, Thread) else item.id for _, item in self._iter_diff_items(sides)
        )

    def _iter_diff_items(self, sides: DiffSides) -> Iterator[tuple[LineLocation, Thread | Draft]]:
        for thread in self.threads.values():
            if location := sides.locate_comment(thread.root_comment, thread.root_comment.patch_set):
                yield location, thread
        for draft in self.drafts:
            if not draft.parent_id and (location := sides.locate_comment(draft, self.get_patch_set_number(draft))):
                yield location, draft


def render_conflict_prompt(
    error: RevtrailError, urls: UrlBuilder, change: Change, decisions: Mapping[str, str], *, is_publishing: bool
) -> Markup | None:
    """Render the prompt for the conflict `error`, or return None if it has none.

    Each button submits `decision`: a query string of fields to override, which includes the earlier `decisions`.
    """
    previous = {name: value for name, value in decisions.items() if name not in _DRAFT_DECISIONS}

    def encode_decision(**fields: object) -> str:
        return urlencode(previous | fields)

    def render_macro(name: str, **values: object) -> Markup:
        return Markup(get_template_attribute("reviews/_prompts.html", name)(**values))

    match error:
        case DraftConflictError(stored=stored):
            return render_macro(
                "render_draft_conflict",
                stored=stored,
                is_publishing=is_publishing,
                overwrite=encode_decision(version=stored.version if stored else ""),
                revert=encode_decision(revert="on"),
            )
        case OutdatedVoteError(change=change, old_patch_set=old_patch_set, votes=votes):
            no_votes = dict.fromkeys(LABEL_RANGES, "")
            base = old_patch_set if old_patch_set != change.patch_set else None
            return render_macro(
                "render_outdated_vote",
                change=change,
                votes=votes,
                diff_url=urls.build_patch_set_url(change, change.patch_set, base),
                confirm=encode_decision(**{**no_votes, **votes}, patch_set=change.patch_set, vote_sha=change.sha),
                abstain=encode_decision(**no_votes),
            )
        case StaleReplyError(threads=threads):
            versions = " ".join(map(get_thread_version, threads))
            return render_macro(
                "render_stale_reply",
                threads=threads,
                urls=urls,
                change=change,
                keep=encode_decision(kept_threads=f"{previous.get('kept_threads', '')} {versions}"),
                override=encode_decision(overridden_threads=f"{previous.get('overridden_threads', '')} {versions}"),
            )
    return None
