"""The blame page, with the review of each range of lines.

Its rows are built in Python, which is several times faster than a template. The page body is cached until the
reviewers that it shows change.
"""

import secrets
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flask import Response, request
from markupsafe import Markup, escape
from pydantic_core import from_json, to_json

from revtrail.browse.blame import (
    IGNORE_FILE,
    BlameOrigin,
    BlameRange,
    BlameUnavailableError,
    compute_blame,
    read_ignored_commits,
)
from revtrail.browse.files import ContentKind, FileText, read_text
from revtrail.browse.highlight import detect_language
from revtrail.browse.log.grafts import find_file_grafts
from revtrail.browse.trees import TreeEntry, find_entry, to_display_path
from revtrail.cache import BLAME_CACHE_DIRECTORY, SharedCache
from revtrail.errors import UnavailableError
from revtrail.history.commits import Commit, find_commits
from revtrail.history.people import Reviewer, load_reviewers
from revtrail.history.refs import load_ref_set
from revtrail.http.context import close_read_connection, get_read_connection
from revtrail.shas import abbreviate_sha
from revtrail.web.gitiles.errors import GitilesError
from revtrail.web.gitiles.file import NumberedLines
from revtrail.web.gitiles.line_slices import LineSlice, select_line_slice
from revtrail.web.gitiles.request import ResolvedRequest
from revtrail.web.gitiles.responses import (
    JsonObject,
    build_json_response,
    parse_flag,
    select_format,
    set_cache_headers,
    watch_client,
)
from revtrail.web.templating import render_fragment
from revtrail.web.urls import UrlBuilder

# Cache key shared by the workers of one server. Another server may run a release with different markup.
_SERVER_ID = secrets.token_hex(8)
# The markup around the lines of a run.
_RUN_MARKUP_BYTES = 32


class BlameCache:
    def __init__(self, view: ResolvedRequest, *, ignore_revs: bool) -> None:
        repo = view.repo
        # A reindex assigns new commit numbers and ids.
        index = repo.index_digest, repo.first_number
        page = view.urls.root, view.urls.repository, view.name, view.commit.sha, view.is_immutable, view.path
        options = ignore_revs, request.args.get("line")
        self._cache = SharedCache(repo.git.git_dir / BLAME_CACHE_DIRECTORY, (_SERVER_ID, index, page, options))

    def get_body(self) -> Markup | None:
        if not (cached_data := self._cache.read_value()):
            return None
        commit_ids, reviewers, body = cached_data.split(b"\n", 2)
        is_current = reviewers == to_json(load_reviewers(get_read_connection(), from_json(commit_ids)))
        return Markup(body.decode()) if is_current else None

    def store_body(self, body: Markup, reviewers: Mapping[int, list[Reviewer]]) -> None:
        self._cache.write_value(b"\n".join([to_json(list(reviewers)), to_json(reviewers), body.encode()]))


class BlameSource(NamedTuple):
    origin: BlameOrigin
    commit: Commit
    reviewers: list[Reviewer]

    @property
    def date(self) -> str:
        return self.commit.authored.strftime("%Y-%m-%d %H:%M:%S %z")


def render_runs(
    runs: Sequence[BlameRange], sources: Sequence[BlameSource], lines: NumberedLines, urls: UrlBuilder
) -> tuple[Markup, LineSlice]:
    """Return the HTML of the runs in the requested slice of the file, and that slice."""
    descriptions = [_render_origin(source, urls) for source in sources]
    previous_urls = [origin.previous and urls.build_blame_url(*origin.previous) for origin, _, _ in sources]

    def render_origin_cell(origin: int, line_in_origin: int) -> str:
        previous_link = ""
        if url := previous_urls[origin]:
            previous_link = f' <a href="{url}#{line_in_origin}" title="Blame from before this change">[blame]</a>'
        return f'<div class="run"><div class="origin">{descriptions[origin]}{previous_link}</span></div>\n'

    sizes = lines.list_html_sizes() if runs else []
    for start, _, origin, start_in_origin in runs:
        sizes[start - 1] += len(render_origin_cell(origin, start_in_origin)) + _RUN_MARKUP_BYTES
    line_slice = select_line_slice(sizes)
    numbers = line_slice.numbers
    html = [
        render_origin_cell(origin, start_in_origin + visible.start - start)
        + f'<div class="lines">{lines.render_html(visible)!s}</div></div>\n'
        for start, length, origin, start_in_origin in runs
        if (visible := range(max(start, numbers.start), min(start + length, numbers.stop)))
    ]
    return Markup("".join(html)), line_slice


def _render_origin(source: BlameSource, urls: UrlBuilder) -> str:
    """Render the origin of a run. The last `<span>` is left open, for the caller to append a per-run link."""
    origin, commit, reviewers = source
    subject = escape(commit.subject)
    reviewer_names = ", ".join(reviewer.name for reviewer in reviewers)
    review = escape(f"Reviewed by {reviewer_names}" if reviewers else "No review on record")
    change = ""
    if commit.change_id:
        change_id = escape(commit.change_id)
        change_url = escape(urls.build_review_url(commit.change_id))
        change = f'<a class="mono" href="{change_url!s}" title="Change-Id: {change_id!s}">{change_id[:9]!s}</a> '
    return (
        f'<a class="subject" href="{urls.build_commit_url(commit.sha)}" title="{subject!s}">'
        f'<span class="mono">{abbreviate_sha(commit.sha)}</span> {subject!s}</a>\n'
        f'<span class="byline"><span>{escape(commit.author_name)!s} &middot; {source.date}</span> '
        f"<span>{review!s}</span></span>\n"
        f'<span class="actions">{change}<a href="{urls.build_diff_url(commit.sha, origin.path)}">[diff]</a>'
    )


def show_blame(view: ResolvedRequest) -> Response:
    response_format, ignore_revs = select_format("HTML", "JSON"), parse_flag("ignore-revs", default=True)
    if not view.path:
        raise GitilesError("CANNOT_PARSE_GITILES_VIEW", "Blame needs the path of a file after the revision.")
    cache, is_code = BlameCache(view, ignore_revs=ignore_revs), bool(detect_language(view.path))
    if response_format == "HTML" and (body := cache.get_body()):
        return view.render_page("gitiles/blame.html", body=body, has_runs=True, has_highlighting=is_code)
    entry, text = _read_file(view)
    ignore_file_shas = read_ignored_commits(view.repo.git, view.commit.tree)
    ignored_shas = ignore_file_shas if ignore_revs else ()
    if response_format == "JSON":
        if text.content != ContentKind.TEXT:
            raise GitilesError("BLAME_REGION_NOT_FOUND", f"{entry.label} is {text.content.value}.")
        runs, sources = _compute_blame(view, ignored_shas)
        regions = [_serialize_region(run, sources[run.origin]) for run in runs]
        return set_cache_headers(view, build_json_response({"regions": regions}))
    try:
        runs, sources = _compute_blame(view, ignored_shas) if text.content == ContentKind.TEXT else ([], [])
    except BlameUnavailableError:
        runs, sources = [], []
    runs_html, line_slice = render_runs(runs, sources, NumberedLines(text.lines), view.urls)
    body = render_fragment(
        "gitiles/_blame.html",
        view=view,
        entry=entry,
        text=text,
        runs=runs_html,
        line_slice=line_slice,
        ignore_rev_count=len(ignore_file_shas),
        is_ignoring=bool(ignored_shas),
        has_highlighting=is_code,
    )
    has_runs = bool(runs)
    response = view.render_page(
        "gitiles/blame.html", body=body, has_runs=has_runs, has_highlighting=is_code and has_runs
    )
    # Do not cache if the ignore file exists but gave no commits: its blob may be missing only temporarily.
    if runs and (ignore_file_shas or not find_entry(view.repo.git, view.commit.tree, IGNORE_FILE)):
        reviewers = {source.commit.id: source.reviewers for source in sources}
        response.call_on_close(lambda: cache.store_body(body, reviewers))
    return response


def _read_file(view: ResolvedRequest) -> tuple[TreeEntry, FileText]:
    entry = view.get_entry()
    if entry.type != "blob":
        raise GitilesError("UNSUPPORTED_OBJECT_TYPE", f"{entry.label} is not a file, so it has no blame.")
    text = read_text(view.repo.git, entry.id)
    if text.size == 0:
        raise GitilesError("BLAME_REGION_NOT_FOUND", f"{entry.label} is empty, so it has no blame.")
    return entry, text


def _compute_blame(view: ResolvedRequest, ignored_shas: tuple[str, ...]) -> tuple[list[BlameRange], list[BlameSource]]:
    path, connection = view.path or "", get_read_connection()
    grafts = find_file_grafts(connection, view.repo, view.revision, path)
    # Git accepts the id of an annotated tag for its commit.
    tagged_shas = (tag.peeled for tag in load_ref_set(connection, view.repo).tags if tag.target in ignored_shas)
    ignored_shas = (*ignored_shas, *tagged_shas) if ignored_shas else ()
    close_read_connection()
    origins, runs = compute_blame(view.repo, view.commit.sha, path, ignored_shas, watch_client(), grafts)
    shas = {origin.commit for origin in origins}
    commits = find_commits(get_read_connection(), view.repo, shas)
    if len(commits) < len(shas):
        raise UnavailableError("The repository's history is changing. Try again after its next sync.")
    reviewers = load_reviewers(get_read_connection(), [commit.id for commit in commits.values()])
    return runs, [BlameSource(origin, commit := commits[origin.commit], reviewers[commit.id]) for origin in origins]


def _serialize_region(run: BlameRange, source: BlameSource) -> JsonObject:
    commit = source.commit
    return {
        "start": run.start,
        "count": run.length,
        "path": to_display_path(source.origin.path),
        "commit": commit.sha,
        "author": {"name": commit.author_name, "email": commit.author_email, "time": source.date},
    }
