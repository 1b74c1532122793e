"""Rows of the shared commit table. They are built in Python, which is three times faster than a template."""

import html
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup, escape

from revtrail.history.intervals import IntervalSet
from revtrail.history.refs import Ref, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection
from revtrail.shas import abbreviate_sha
from revtrail.summaries.commits import CommitRow
from revtrail.web.components import DCO_BADGES, REVIEW_BADGES, render_ref_labels, render_tests_badge
from revtrail.web.formatting import format_age
from revtrail.web.urls import UrlBuilder, get_urls

_MAX_REF_LABELS = 4


class _RepositoryContext(NamedTuple):
    urls: UrlBuilder
    # Append a sha to get the commit's URL.
    commit_prefix: str
    name_label: str
    refs_by_sha: Mapping[str, list[Ref]]
    merged_numbers: IntervalSet
    # For a commit that the tracked branch lacks.
    off_branch_label: str


class CommitList(NamedTuple):
    rows: Sequence[CommitRow]
    html: Markup


def build_commit_list(
    repos: list[Repository], rows: Sequence[CommitRow], mount: str = "", notes: Mapping[int, str] | None = None
) -> CommitList:
    """Render `rows` as table rows. `notes` maps a commit id to text that follows its subject."""
    repo_ids = {row.repo_id for row in rows}
    contexts = {repo.id: _build_context(repo, mount, is_named=len(repos) > 1) for repo in repos if repo.id in repo_ids}
    html_rows = []
    for row in rows:
        commit_id, repo_id, number, sha, subject, author, _, _, time, state, reviewers, dco, tests, configs, *_ = row
        urls, prefix, after_subject, refs_by_sha, merged_numbers, off_branch_label = contexts[repo_id]
        merge = _render_merge_link(urls, row) if row.pull_number else ""
        if number not in merged_numbers:
            after_subject += off_branch_label
        if notes and commit_id in notes:
            after_subject += f' <span class="muted">{escape(notes[commit_id])}</span>'
        if sha in refs_by_sha:
            after_subject += _render_first_labels(refs_by_sha[sha], urls)
        html_rows.append(
            f'<tr><td class="sha">{abbreviate_sha(sha)}<td class="subject">'
            f'<a href="{prefix}{sha}">{html.escape(subject or "(no message)", quote=False)}</a>{after_subject}\n'
            f'<td class="author">{_escape_name(author)}<td class="date">{format_age(time)}'
            f'<td class="reviewers">{_render_reviewers(state, reviewers, bool(merge))}{merge}'
            f'<td class="dco">{DCO_BADGES[dco]!s}<td class="tests">{render_tests_badge(tests, configs)!s}\n'
        )
    return CommitList(rows, Markup("".join(html_rows)))


def _build_context(repo: Repository, mount: str, *, is_named: bool) -> _RepositoryContext:
    urls = get_urls(repo, mount)
    name_label = f' <span class="label">{escape(repo.name)}</span>' if is_named else ""
    refs, prefix = load_ref_set(get_read_connection(), repo), str(escape(urls.build_commit_url("")))
    off_branch_label = f' <span class="label">not on {escape(refs.tracked.short_name)}</span>' if refs.tracked else ""
    return _RepositoryContext(urls, prefix, name_label, refs.labels, refs.merged_numbers, off_branch_label)


def _render_first_labels(refs: list[Ref], urls: UrlBuilder) -> str:
    labels = f" {render_ref_labels(refs[:_MAX_REF_LABELS], urls)}"
    return labels + (f' <span class="label">+{len(refs) - _MAX_REF_LABELS}</span>' if refs[_MAX_REF_LABELS:] else "")


@lru_cache(maxsize=4096)
def _escape_name(name: str) -> str:
    return str(escape(name))


@lru_cache(maxsize=4096)
def _render_reviewers(review_state: str, reviewers: str, has_pull_request: bool) -> str:
    if review_state == "independent":
        return str(escape(reviewers.replace("\n", ", ")))
    if reviewers:
        return str(REVIEW_BADGES["self"])
    return "" if has_pull_request else '<span class="muted">none on record</span>'


def _render_merge_link(urls: UrlBuilder, row: CommitRow) -> str:
    """Render "merged through #1331 by NAME", with links to the pull request and to any difference from it."""
    prefix = _escape_name(urls.build_page_url(""))
    link = f'merged through <a href="{prefix}pull/{row.pull_number}">#{row.pull_number}</a>'
    if row.merged_by:
        link += f" by {_escape_name(row.merged_by)}"
    if row.merge_differs:
        link += f', <a href="{prefix}merged-diff/{row.sha}">with changes</a>'
    return f' <span class="merged-through">{link}</span>'
