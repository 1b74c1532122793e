"""Atom feeds of a log or a search."""

import re
from collections.abc import Sequence
from urllib.parse import urljoin

from flask import Response, request

from revtrail.formatting import to_datetime
from revtrail.history.commits import load_commits
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection, get_repository, select_repositories
from revtrail.search.commits import CommitSearch
from revtrail.search.first_sync import require_index
from revtrail.summaries.commits import ROW_PROJECTION, load_commit_rows
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

FEED_SIZE = 50
# XML forbids these characters even when escaped, so one ANSI code in a message would invalidate the feed.
_INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def show_search_feed() -> Response:
    query, name = request.args.get("q", "").strip(), request.args.get("repo")
    repos = select_repositories(name)
    require_index(repos)
    rows = CommitSearch(get_read_connection(), repos, query).fetch_page(ROW_PROJECTION, FEED_SIZE).items
    page_url = get_urls(get_repository(name) if name else None).build_search_url(query)
    return build_feed_response(query or "All commits", page_url, repos, [row.id for row in rows])


def build_feed_response(
    title: str, page_url: str, repos: list[Repository], commit_ids: Sequence[int], mount: str = ""
) -> Response:
    """Return an Atom feed of `commit_ids`. `page_url` is the HTML page that lists the same commits."""
    commits = load_commits(get_read_connection(), repos, commit_ids)
    response = render_page(
        "gitiles/feed.xml",
        title=title,
        page_url=urljoin(request.host_url, page_url),
        feed_url=request.url,
        updated=to_datetime(max((commit.committer_time for commit in commits), default=0)),
        entries=zip(commits, load_commit_rows(get_read_connection(), repos, commit_ids), strict=True),
        prefixes={repo.id: urljoin(request.host_url, get_urls(repo, mount).build_commit_url("")) for repo in repos},
    )
    response.set_data(_INVALID_XML_PATTERN.sub("\ufffd", response.get_data(as_text=True)))
    response.content_type = "application/atom+xml; charset=utf-8"
    response.headers["Cache-Control"] = "no-cache"
    response.add_etag()
    response.make_conditional(request)
    return response
