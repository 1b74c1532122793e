"""The pages and forms for audits, waivers and snapshot mappings."""

from typing import Any

from flask import Blueprint, redirect, request
from werkzeug import Response

from revtrail.accounts.services import Role
from revtrail.audit.formatting import format_headline, format_policy_lines
from revtrail.audit.models import REQUIREMENTS
from revtrail.audit.services import Audit
from revtrail.audit.totals import FINDING_STATUSES
from revtrail.audit.waivers import (
    MAX_REASON_LENGTH,
    build_target_audit,
    compute_scope_digests,
    get_waiver,
    record_withdrawal,
    waive_findings,
)
from revtrail.errors import ConflictError, InvalidInputError, NotFoundError, RevtrailError
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository
from revtrail.http.context import close_read_connection, get_app_state, get_read_connection, get_repository
from revtrail.pagination import paginate_items
from revtrail.releases.catalog import load_catalog
from revtrail.releases.mappings import list_former_mappings, list_mappings, list_snapshots, map_by_name, unmap_snapshot
from revtrail.releases.ranges import NoCommonHistoryError, list_recent_ranges, resolve_range
from revtrail.releases.similarity import suggest_development_commits
from revtrail.waivers.queries import list_waivers
from revtrail.web import errors
from revtrail.web.accounts.session import get_current_user, require_user, sanitize_next_url
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

blueprint = Blueprint("audit", __name__)

_AUDIT_PAGE_SIZE = 50
_WAIVER_PAGE_SIZE = 100
_SNAPSHOT_PAGE_SIZE = 200
_MAX_SUGGESTED_RANGES = 12
_MAX_LISTED_COMMITS = 50


def is_current_user_maintainer() -> bool:
    """Return whether to show the buttons for waivers and mappings."""
    user = get_current_user()
    return user is not None and user.is_maintainer


def require_maintainer(action: str) -> str:
    """Return the name of the signed-in user, who must be a maintainer to perform `action`."""
    user = require_user()
    user.require_role(action, Role.MAINTAINER)
    return user.name


def build_mapping_url(error: NoCommonHistoryError) -> str:
    upstream = error.development.repo
    fork = error.snapshot_repo.name if error.snapshot_repo.id != upstream.id else None
    return get_urls(upstream).build_page_url("snapshots", tag=error.tag, fork=fork)


def show_no_common_history(error: NoCommonHistoryError) -> Response:
    if request.path.startswith("/api/"):
        return errors.build_error_response(error)
    # The fork list links here, so the explanation is a normal page with status 200.
    mapping_url = build_mapping_url(error)
    return render_page("audit/unrelated.html", repo=error.development.repo, error=error, mapping=mapping_url)


@blueprint.get("/<repo:name>/+snapshots")
def show_snapshots(name: str) -> Response:
    repo = get_repository(name)
    if _get_tag_param():
        return _render_candidates(repo)
    page = paginate_items(list_snapshots(get_read_connection(), repo), _SNAPSHOT_PAGE_SIZE, request.args.get("cursor"))
    former = list_former_mappings(get_read_connection(), repo)
    releases, fork = load_catalog(get_read_connection(), repo).by_sha, request.args.get("fork")
    return render_page("audit/snapshots.html", repo=repo, page=page, former=former, releases=releases, fork=fork)


def _get_tag_param() -> str:
    return request.args.get("tag", "").strip()


def _get_snapshot_repo(repo: Repository) -> Repository:
    return get_repository(request.args.get("fork") or repo.name)


def _render_candidates(repo: Repository, error: RevtrailError | None = None) -> Response:
    connection, snapshot_repo, branch = get_read_connection(), _get_snapshot_repo(repo), request.args.get("branch")
    snapshot, candidates = suggest_development_commits(connection, repo, snapshot_repo, _get_tag_param(), branch)
    branches = [ref.short_name for ref in load_ref_set(connection, repo).branches]
    mappings = {mapping.snapshot: mapping for mapping in list_mappings(connection, repo)}
    return render_page(
        "audit/snapshot.html",
        status=error.status if error else 200,
        repo=repo,
        error=error,
        snapshot=snapshot,
        fork=snapshot_repo.name if snapshot_repo.id != repo.id else None,
        candidates=candidates,
        mapping=mappings.get(snapshot.commit.sha),
        branch=branch or branches[0],
        branches=branches,
    )


@blueprint.post("/<repo:name>/+snapshots")
def map_tag(name: str) -> Response:
    user_name, repo = require_maintainer("map a snapshot"), get_repository(name)
    snapshot_repo, revision = _get_snapshot_repo(repo), request.form.get("commit", "")
    close_read_connection()
    try:
        map_by_name(get_app_state().database, repo, snapshot_repo, _get_tag_param(), revision, user_name)
    except (InvalidInputError, NotFoundError) as error:
        return _render_candidates(repo, error)
    return redirect(get_urls(repo).build_page_url("snapshots"), 303)


@blueprint.post("/<repo:name>/+snapshots/unmap")
def unmap_tag(name: str) -> Response:
    user_name, repo = require_maintainer("unmap a snapshot"), get_repository(name)
    close_read_connection()
    with get_app_state().database.open_transaction() as connection:
        unmap_snapshot(connection, repo, _get_tag_param(), user_name)
    return redirect(get_urls(repo).build_page_url("snapshots"), 303)


@blueprint.get("/<repo:name>/+audit")
def show_audit(name: str) -> Response:
    repo, connection, args = get_repository(name), get_read_connection(), request.args
    ranges = list_recent_ranges(connection, repo, _MAX_SUGGESTED_RANGES)
    text = args.get("range", "").strip() or next(iter(ranges), "HEAD")
    since, require = read_start_points(), args.getlist("require")
    values: dict[str, Any] = {"repo": repo, "text": text, "ranges": ranges, "since": since}
    try:
        commit_range = resolve_range(connection, repo, text)
        audit = Audit(get_app_state().database, connection, commit_range, require, since)
    except (InvalidInputError, NotFoundError, NoCommonHistoryError) as error:
        mapping = build_mapping_url(error) if isinstance(error, NoCommonHistoryError) else None
        required = [entry for entry in REQUIREMENTS if not require or entry in ",".join(require).split(",")]
        return render_page(
            "audit/invalid_range.html", status=error.status, error=error, mapping=mapping, required=required, **values
        )
    statuses = [status for status in FINDING_STATUSES if status == args.get("standing")]
    return render_page(
        "audit/report.html",
        audit=audit,
        required=audit.requirements,
        headline=format_headline(audit.totals),
        policy=format_policy_lines(audit),
        page=audit.get_page(_AUDIT_PAGE_SIZE, args.get("cursor"), statuses or FINDING_STATUSES),
        standing=statuses[0] if statuses else None,
        is_first_page="cursor" not in args,
        parameters={"range": audit.commit_range.text, **build_policy_parameters(audit)},
        policy_parameters=build_policy_parameters(audit),
        **values,
    )


def read_start_points() -> dict[str, str]:
    """Return the query parameters `dco_since`, `review_since` and `tests_since`, by requirement."""
    return {requirement: request.args.get(f"{requirement}_since", "").strip() for requirement in REQUIREMENTS}


def build_policy_parameters(audit: Audit) -> dict[str, str]:
    """Return the query parameters for the requirements and start points of `audit`."""
    require = {"require": ",".join(audit.requirements)} if len(audit.requirements) < len(REQUIREMENTS) else {}
    return {**require, **{f"{name}_since": start.text for name, start in audit.start_points.items()}}


@blueprint.get("/<repo:name>/+waivers")
def show_waivers(name: str) -> Response:
    repo = get_repository(name)
    newest_first = list_waivers(get_read_connection(), repo)[::-1]
    page = paginate_items(newest_first, _WAIVER_PAGE_SIZE, request.args.get("cursor"))
    return render_page("audit/waivers.html", repo=repo, page=page)


@blueprint.get("/<repo:name>/+waive")
def show_waiver_form(name: str) -> Response:
    require_maintainer("waive findings")
    return _render_waiver_form(get_repository(name))


@blueprint.post("/<repo:name>/+waive")
def submit_waiver_form(name: str) -> Response:
    user_name, repo, form = require_maintainer("waive findings"), get_repository(name), request.form
    close_read_connection()
    if not (require := form.getlist("waive")):
        return _render_waiver_form(repo, InvalidInputError("Choose at least one requirement to waive."))
    try:
        waive_findings(
            get_app_state().database,
            repo,
            _get_target_param(),
            require,
            form.get("reason", ""),
            user_name,
            since=read_start_points(),
            expected_digests=form.getlist("scope"),
        )
    except (InvalidInputError, ConflictError, NotFoundError) as error:
        return _render_waiver_form(repo, error)
    back = request.args.get("back")
    return redirect(sanitize_next_url(back) if back else get_urls(repo).build_page_url("waivers"), 303)


def _get_target_param() -> str:
    return request.args.get("target", "").strip()


def _render_waiver_form(repo: Repository, error: RevtrailError | None = None) -> Response:
    """Render a preview of the findings to waive, preserving the submitted reason."""
    audit, target = None, _get_target_param()
    try:
        if target:
            require, since = request.args.getlist("require"), read_start_points()
            audit = build_target_audit(get_app_state().database, get_read_connection(), repo, target, require, since)
    except (InvalidInputError, NotFoundError) as target_error:
        error = target_error
    return render_page(
        "audit/waive.html",
        status=error.status if error else 200,
        repo=repo,
        error=error,
        target=target,
        audit=audit,
        scope=compute_scope_digests(audit) if audit else [],
        open_commits=audit.get_page(_MAX_LISTED_COMMITS, statuses=["open"]) if audit else None,
        policy_parameters=build_policy_parameters(audit) if audit else {},
        selected=request.form.getlist("waive"),
        reason=request.form.get("reason", ""),
        max_reason_length=MAX_REASON_LENGTH,
        back=request.args.get("back"),
    )


@blueprint.get("/<repo:name>/+waivers/<int:waiver_id>/withdraw")
def confirm_withdrawal(name: str, waiver_id: int) -> Response:
    require_maintainer("withdraw a waiver")
    repo = get_repository(name)
    return render_page("audit/withdraw.html", repo=repo, waiver=get_waiver(get_read_connection(), repo, waiver_id))


@blueprint.post("/<repo:name>/+waivers/<int:waiver_id>/withdraw")
def submit_withdrawal(name: str, waiver_id: int) -> Response:
    user_name, repo = require_maintainer("withdraw a waiver"), get_repository(name)
    close_read_connection()
    record_withdrawal(get_app_state().database, repo, waiver_id, user_name)
    return redirect(get_urls(repo).build_page_url("waivers"), 303)
