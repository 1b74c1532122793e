"""The branches of a repository, and the comparison of one with its upstream."""

from functools import partial
from typing import Any, get_args

from flask import Blueprint, Response, request

from revtrail.errors import NotFoundError, TooLargeError
from revtrail.forks.comparison import Comparison, compare_with_upstream
from revtrail.forks.divergence import compute_branch_distance, list_other_branches
from revtrail.forks.schemas import Group
from revtrail.forks.services import (
    build_fork_report,
    group_fork_commits,
    list_missing_upstream_commits,
    serialize_fork_commits,
)
from revtrail.history.refs import find_ref, load_ref_set, shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection, get_repositories, get_repository
from revtrail.matching.models import EVIDENCE_NAMES
from revtrail.pagination import paginate_items
from revtrail.summaries.commits import ROW_PROJECTION
from revtrail.web.commit_table import build_commit_list
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

blueprint = Blueprint("forks", __name__)

_BRANCH_PAGE_SIZE = 25
_FORK_COMMIT_PAGE_SIZE = 100
_MISSING_COMMIT_PAGE_SIZE = 20
_MAX_SUGGESTED_REFS = 100


@blueprint.get("/<repo:name>/+compare")
def show_comparison(name: str) -> Response:
    repo = get_repository(name)
    fork = get_repository(request.args.get("head_repo") or name)
    base, head = request.args.get("base") or shorten_ref_name(repo.tracked or ""), request.args.get("head", "").strip()
    form: dict[str, Any] = {
        "repo": repo,
        "params": {"base": base, "head": head, "head_repo": None if fork.id == repo.id else fork.name},
        "repo_names": list(get_repositories()),
        "ref_names": _list_suggested_refs(repo),
        "fork_ref_names": _list_suggested_refs(fork),
    }
    if not (base and head):
        return _render_branches(repo, form)
    try:
        comparison = compare_with_upstream(get_read_connection(), repo, base, fork, head)
    except (NotFoundError, TooLargeError) as error:
        others = _list_other_repos_with_ref(fork, head)
        return render_page("forks/branches.html", status=error.status, error=error, repos_with_head=others, **form)
    return _render_comparison(comparison, form)


def _list_suggested_refs(repo: Repository) -> list[str]:
    refs = load_ref_set(get_read_connection(), repo)
    return [ref.short_name for ref in (*refs.branches[:_MAX_SUGGESTED_REFS], *refs.tags[:_MAX_SUGGESTED_REFS])]


def _list_other_repos_with_ref(fork: Repository, head: str) -> list[str]:
    """Return the names of the repositories that have the ref `head`, unless `fork` has it."""
    names = [name for name, repo in get_repositories().items() if find_ref(get_read_connection(), repo, head)]
    return [] if fork.name in names else names


def _render_branches(repo: Repository, form: dict[str, Any]) -> Response:
    branches = list_other_branches(get_read_connection(), repo) if repo.tracked else []
    page = paginate_items(branches, _BRANCH_PAGE_SIZE, request.args.get("cursor"))
    divergences = [compute_branch_distance(get_read_connection(), repo, branch) for branch in page.items]
    return render_page("forks/branches.html", error=None, divergences=divergences, next_cursor=page.next, **form)


def _render_comparison(comparison: Comparison, form: dict[str, Any]) -> Response:
    upstream, fork = comparison.divergence.upstream.repo, comparison.divergence.fork.repo
    selected_group: Group = next((group for group in get_args(Group) if group == request.args.get("show")), "own")
    fork_commits = group_fork_commits(comparison)[selected_group]
    fork_page = paginate_items(fork_commits, _FORK_COMMIT_PAGE_SIZE, request.args.get("cursor"))
    missing = list_missing_upstream_commits(
        get_read_connection(), comparison, ROW_PROJECTION, _MISSING_COMMIT_PAGE_SIZE, request.args.get("missing")
    )
    return render_page(
        "forks/comparison.html",
        report=build_fork_report(get_read_connection(), comparison),
        selected_group=selected_group,
        fork_commits=serialize_fork_commits(get_read_connection(), comparison, fork_page.items),
        next_fork_cursor=fork_page.next,
        missing=build_commit_list([upstream], missing.items),
        next_missing_cursor=missing.next,
        build_comparison_url=partial(get_urls(upstream).build_page_url, "compare", **form["params"]),
        fork_urls=get_urls(fork),
        evidence_names=EVIDENCE_NAMES,
        **form,
    )
