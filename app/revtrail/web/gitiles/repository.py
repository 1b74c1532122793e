"""The list of repositories, and a repository's index page."""

from contextlib import suppress

from flask import Response, request

from revtrail.analytics.overview import load_overview
from revtrail.browse.markdown import render_readme
from revtrail.errors import UnavailableError
from revtrail.git.objects import MissingObjectError
from revtrail.history.commits import load_commit
from revtrail.history.refs import find_ref, load_ref_set
from revtrail.history.repositories import Repository, load_sync_statuses
from revtrail.http.context import get_read_connection, get_repositories
from revtrail.search.commits import CommitSearch
from revtrail.summaries.commits import ROW_PROJECTION
from revtrail.web.charts import render_trends
from revtrail.web.commit_table import build_commit_list
from revtrail.web.gitiles.errors import GitilesError, Reason
from revtrail.web.gitiles.responses import (
    JsonObject,
    build_json_response,
    build_text_response,
    drop_none_values,
    select_format,
)
from revtrail.web.gitiles.urls import ParsedUrl, quote_path
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

_COMMIT_COUNT_WITHOUT_README = 10
_COMMIT_COUNT_WITH_README = 5

_MISSING_BRANCH_PLACEHOLDER = "-" * 40


def get_requested_branches(repo: Repository) -> dict[str, str | None]:
    """Return the tip of each branch named by `b` or `show-branch`, or None for one that does not exist."""
    names = [*request.args.getlist("b"), *request.args.getlist("show-branch")]
    return {name: ref.target if (ref := find_ref(get_read_connection(), repo, name)) else None for name in names}


def serialize_repository(repo: Repository) -> JsonObject:
    branches = get_requested_branches(repo)
    return drop_none_values(
        name=repo.name,
        clone_url=repo.public_source,
        description=repo.settings.description or None,
        branches={name: tip for name, tip in branches.items() if tip} if branches else None,
    )


def show_repository(url: ParsedUrl, repo: Repository) -> Response:
    if select_format("HTML", "JSON") == "JSON":
        return build_json_response(serialize_repository(repo))
    urls = get_urls(repo, url.mount)
    refs = load_ref_set(get_read_connection(), repo)
    readme = None
    if refs.tracked and refs.tracked.commit_id:
        tip = load_commit(get_read_connection(), repo, refs.tracked.commit_id)
        with suppress(MissingObjectError, UnavailableError):  # Git is unavailable: serve from the index.
            readme = render_readme(repo.git, tip.tree, "", urls.build_path_url(refs.tracked.name))
    count = _COMMIT_COUNT_WITH_README if readme else _COMMIT_COUNT_WITHOUT_README
    query = "is:merged" if refs.tracked else ""
    latest = CommitSearch(get_read_connection(), [repo], query).fetch_first(ROW_PROJECTION, count)
    overview = load_overview(get_read_connection(), repo) if repo.tracked else None
    return render_page(
        "gitiles/repository.html",
        repo=repo,
        urls=urls,
        refs=refs,
        readme=readme,
        overview=overview,
        trends=render_trends(repo, overview.trends) if overview and overview.trends else None,
        commits=build_commit_list([repo], latest, url.mount),
        sync=load_sync_statuses(get_read_connection())[repo.id],
    )


def show_host_index(url: ParsedUrl) -> Response:
    prefix = f"{url.repo}/" if url.repo else ""
    repos = {name.removeprefix(prefix): repo for name, repo in get_repositories().items() if name.startswith(prefix)}
    if url.command is not None or (prefix and not repos):
        reason: Reason = "REPOSITORY_NOT_FOUND" if url.command is None else "CANNOT_PARSE_GITILES_VIEW"
        raise GitilesError(reason, "There is no repository or page at this URL.")
    match select_format("HTML", "JSON", "TEXT"):
        case "JSON":
            return build_json_response({name: serialize_repository(repo) for name, repo in repos.items()})
        case "TEXT":
            return build_text_response("".join(_format_repository_line(name, repo) for name, repo in repos.items()))
    statuses = load_sync_statuses(get_read_connection())
    rows = [(repo, get_urls(repo, url.mount), statuses[repo.id]) for repo in repos.values()]
    return render_page("gitiles/host.html", prefix=prefix, rows=rows, urls=get_urls(None, url.mount))


def _format_repository_line(name: str, repo: Repository) -> str:
    tips = [tip or _MISSING_BRANCH_PLACEHOLDER for tip in get_requested_branches(repo).values()]
    return " ".join([*tips, quote_path(name)]) + "\n"
