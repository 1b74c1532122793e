"""Renders the page of a change."""

from collections import Counter
from dataclasses import dataclass, replace
from difflib import unified_diff
from functools import partial
from itertools import islice

from markupsafe import Markup
from werkzeug import Response

from revtrail.accounts.services import Role, list_users
from revtrail.errors import InvalidInputError, NotFoundError, UnavailableError
from revtrail.git.objects import MissingObjectError
from revtrail.history.commits import Commit, find_commit
from revtrail.history.repositories import Repository
from revtrail.http.context import (
    close_read_connection,
    get_read_connection,
)
from revtrail.reviews.commit_message import build_commit_message_lines
from revtrail.reviews.locations import find_diff_base, get_patch_set
from revtrail.reviews.models import (
    Change,
    PatchSet,
    Source,
)
from revtrail.reviews.permissions import get_vote_options
from revtrail.reviews.pulls import load_pull_match
from revtrail.reviews.queries import (
    list_commits_with_change_id,
)
from revtrail.reviews.services import list_drafts, list_published_summaries
from revtrail.reviews.threads import build_timeline
from revtrail.summaries.changes import (
    ChangeDetail,
    DcoProblem,
    add_test_merge_runs,
    build_dco_problem,
    get_worst_verdict,
    load_change_detail,
)
from revtrail.summaries.commits import CommitSummary, load_commit_rows, load_commit_summary
from revtrail.triage.queries import load_triages
from revtrail.web.accounts.session import get_current_user
from revtrail.web.commit_table import CommitList, build_commit_list
from revtrail.web.diffs.components import Comparison, render_diff
from revtrail.web.formatting import linkify_message
from revtrail.web.reviews.components import DiffSides, Discussion
from revtrail.web.templating import render_page
from revtrail.web.urls import UrlBuilder, get_urls

_MAX_COMMIT_ROWS = 100
_MAX_SUGGESTED_FIXES = 3
# Bounds the message diff, which takes superlinear time.
_MAX_MESSAGE_LINES = 1000


@dataclass(frozen=True)
class _PatchSetView:
    """The displayed patch set. It exists only if the repository has the patch set's commits."""

    summary: CommitSummary
    # True if the squashed or rebased commits on the branch substitute for the originals. Line numbers may differ.
    uses_merged_commits: bool
    message_html: Markup
    comparison: Comparison
    # Diff of the commit message against that of the base patch set.
    message_edits: list[str]
    commit_count: int
    # Set for a pull request with several commits.
    commit_list: CommitList | None
    verdicts: Counter[str]
    flagged_commits: list[DcoProblem]

    @property
    def verdict(self) -> str:
        return get_worst_verdict(self.verdicts)


def render_change_page(
    repo: Repository, change: Change, number: int | None = None, base_number: int | None = None, path: str = ""
) -> Response:
    connection, user = get_read_connection(), get_current_user()
    detail = load_change_detail(connection, repo, change)
    patch_set = _get_patch_set(detail, change.patch_set if number is None else number)
    base = _get_patch_set(detail, base_number) if base_number else None
    urls = get_urls(repo)
    view = _build_patch_set_view(detail, patch_set, base, path, urls)
    drafts = list_drafts(connection, change, user) if user else []
    discussion = Discussion(detail, drafts, urls, user)
    sides = DiffSides(patch_set, base, path)
    message_threads = discussion.collect_message_threads(patch_set) if view else []
    message_lines = []
    if view and any(thread.root_comment.line for thread in message_threads):
        message_lines = build_commit_message_lines(connection, repo, view.summary.commit)
    displayed_shas = {commit.sha for commit in detail.merged} | {item.sha for item in detail.activity.patch_sets}
    related_commits = list_commits_with_change_id(connection, repo, change)
    is_current = patch_set.number == change.patch_set
    return render_page(
        "reviews/change.html",
        repo=repo,
        detail=detail,
        change=change,
        match=load_pull_match(connection, repo, change),
        user=user,
        sides=sides,
        view=view,
        message_lines=message_lines,
        triage=load_triages(connection, repo, [change]).get(change.id),
        same_change_id_commits=[commit for commit in related_commits if commit.sha not in displayed_shas],
        reviewer_names=_list_reviewer_names() if user else [],
        summary_count=len(list_published_summaries(detail.activity, user)) if user else 0,
        vote_options=get_vote_options(user, change, detail.activity) if user and is_current else {},
        # Last of the queries, as it closes the read connection.
        diff=_render_change_diff(repo, change, view, discussion, sides) if view else None,
        discussion=discussion,
        message_threads=message_threads,
        events=build_timeline(detail.activity, with_pushes=change.source in (Source.REFS, Source.GITHUB)),
    )


def _get_patch_set(detail: ChangeDetail, number: int) -> PatchSet:
    try:
        return get_patch_set(detail.activity, number)
    except InvalidInputError as error:
        # A URL may name an earlier patch set of the review, but trailers record only the last one.
        if detail.change.source is Source.TRAILERS:
            return detail.activity.patch_sets[-1]
        raise NotFoundError(str(error)) from None


def _build_patch_set_view(
    detail: ChangeDetail, patch_set: PatchSet, base: PatchSet | None, path: str, urls: UrlBuilder
) -> _PatchSetView | None:
    connection, repo = get_read_connection(), detail.repo
    commits = detail.load_patch_set_commits(connection, patch_set)
    if uses_merged_commits := bool(not commits and detail.merged and patch_set.sha == detail.change.sha):
        commits = detail.merged
        patch_set = replace(patch_set, sha=commits[0].sha, base=commits[-1].first_parent)
    head = commits[0] if commits else find_commit(connection, repo, patch_set.sha)
    base_commit = find_commit(connection, repo, base.sha) if base else None
    if not head or (base and not base_commit):
        return None
    commits = commits or [head]
    summary = add_test_merge_runs(connection, load_commit_summary(connection, repo, head))
    rows = load_commit_rows(connection, [repo], [commit.id for commit in commits]) if commits[1:] else []
    verdicts = [row.dco for row in rows] or [summary.dco.verdict]
    flagged = [commits[index] for level in ("fail", "warn") for index, value in enumerate(verdicts) if value == level]
    summaries = (
        summary if commit is head else load_commit_summary(connection, repo, commit)
        for commit in flagged[:_MAX_SUGGESTED_FIXES]
    )
    old = (base, base_commit) if base and base_commit else None
    return _PatchSetView(
        summary=summary,
        uses_merged_commits=uses_merged_commits,
        message_html=linkify_message(head.message, summary.message, urls),
        comparison=_build_comparison(repo, (patch_set, head), old, path),
        message_edits=_compare_messages(base_commit, head) if base_commit else [],
        commit_count=len(commits),
        commit_list=build_commit_list([repo], rows[:_MAX_COMMIT_ROWS]) if rows else None,
        verdicts=Counter(verdicts),
        flagged_commits=[build_dco_problem(detail, patch_set, commit) for commit in summaries],
    )


def _build_comparison(
    repo: Repository, new: tuple[PatchSet, Commit], old: tuple[PatchSet, Commit] | None, path: str
) -> Comparison:
    head, start, bases = new[1], find_diff_base(get_read_connection(), repo, *new), None
    if old:
        old_start = find_diff_base(get_read_connection(), repo, *old)
        bases = (old_start, start) if old_start and start and old_start.tree != start.tree else None
        start = old[1]
    old_sha, old_tree = (start.sha, start.tree) if start else (None, None)
    return Comparison(repo.git, old_sha, old_tree, head.sha, head.tree, path, bases)


def _compare_messages(old: Commit, new: Commit) -> list[str]:
    before, after = (commit.message.splitlines()[:_MAX_MESSAGE_LINES] for commit in (old, new))
    return [line for line in islice(unified_diff(before, after, n=0), 2, None) if not line.startswith("@@")]


def _render_change_diff(
    repo: Repository, change: Change, view: _PatchSetView, discussion: Discussion, sides: DiffSides
) -> Markup | None:
    """Render the diff, or return None if git cannot read the trees. The threads then stay in the timeline."""
    close_read_connection()
    urls = get_urls(repo)
    base_number = sides.base.number if sides.base else None
    build_path_url = partial(urls.build_patch_set_url, change, sides.patch_set.number, base_number)
    render_patch_set_diff = partial(render_diff, view.comparison, urls, build_path_url=build_path_url)
    try:
        if view.uses_merged_commits:
            return render_patch_set_diff()
        notes = discussion.render_diff_notes(sides)
        html = render_patch_set_diff(notes=notes, commentable=get_current_user() is not None)
    except MissingObjectError, UnavailableError:
        return None
    discussion.record_inline_ids(sides)
    return html


def _list_reviewer_names() -> list[str]:
    return [user.name for user in list_users(get_read_connection()) if not user.disabled and user.role is not Role.BOT]
