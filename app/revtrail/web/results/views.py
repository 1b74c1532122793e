"""The pages for runs, run comparisons, branch health and test history, and the SVG badges for READMEs."""

from dataclasses import dataclass
from itertools import chain

from flask import Blueprint, Response, flash, redirect, request
from markupsafe import Markup
from werkzeug import Response as AnyResponse

from revtrail.api.run_loaders import load_comparison, load_repository_run, load_test
from revtrail.history.commits import find_commit, find_commits
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.revisions import resolve_revision
from revtrail.http.context import close_read_connection, get_app_state, get_read_connection, get_repository
from revtrail.notifications.events import record_test_events
from revtrail.results.baseline import compare_with_baseline
from revtrail.results.grouping import get_suite_name
from revtrail.results.history import (
    BranchHealth,
    CommitHealth,
    TimedPoint,
    Timeline,
    find_off_branch_runs,
    load_branch_health,
    load_timelines,
    load_timings,
)
from revtrail.results.invocation import Invocation
from revtrail.results.listing import Result, ResultFilter, RunTests
from revtrail.results.models import DURATION, WALL_CLOCK
from revtrail.results.queries import Run, load_overview, load_run
from revtrail.results.rerun import select_rerun_command
from revtrail.results.series import list_open_reasons, load_commit_series
from revtrail.results.services import delete_run, has_delete_permission
from revtrail.results.status import PASSED_ON_RETRY
from revtrail.results.storage import TestRecord, search_tests
from revtrail.shas import abbreviate_sha
from revtrail.summaries.badges import load_badge_status
from revtrail.summaries.commits import ROW_PROJECTION, load_commit_summary
from revtrail.web import charts
from revtrail.web.accounts.session import get_current_user, require_user
from revtrail.web.commit_table import build_commit_list
from revtrail.web.results.components import format_duration
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

runs_blueprint = Blueprint("runs", __name__)
branch_health_blueprint = Blueprint("branch_health", __name__)
tests_blueprint = Blueprint("tests", __name__)
badges_blueprint = Blueprint("shields", __name__)

_RUN_PAGE_SIZE = 50
_BRANCH_PAGE_SIZE = 50
_HISTORY_PAGE_SIZE = 100
_MAX_BRANCHES = 100
_MAX_CHART_LINES = 6
_MAX_CHARTS = 6

_GREEN, _AMBER, _RED, _GREY = "#1a7f37", "#9a6700", "#cf222e", "#6e7781"
_BADGE_COLORS = {
    "pass": _GREEN,
    "passed": _GREEN,
    PASSED_ON_RETRY: _GREEN,
    "warn": _AMBER,
    "incomplete": _AMBER,
    "fail": _RED,
    "failed": _RED,
}


@runs_blueprint.get("/<repo:name>/+run/<int:run_id>")
def show_run(name: str, run_id: int) -> Response:
    repo = get_repository(name)
    run = load_repository_run(repo, run_id)
    arguments, start = request.args, _get_start_offset()
    status, text = arguments.get("status", ""), arguments.get("q", "")[:1000]
    statuses = status.split(",") if status else ()
    result_filter = ResultFilter(statuses, text, arguments.get("suite"), arguments.get("like"))
    is_listing = result_filter != ResultFilter() or "start" in arguments
    comparison = None if is_listing else compare_with_baseline(get_read_connection(), repo, run)
    tests = comparison.head_tests if comparison else RunTests(get_read_connection(), run)
    overview = load_overview(get_read_connection(), run)
    invocations = [Invocation.from_origin(source.origin) for source in overview.sources if source.origin.header]
    commit_series = load_commit_series(get_read_connection(), repo.id, [run.sha])[run.sha]
    return render_page(
        "results/run.html",
        repo=repo,
        run=run,
        commit=find_commit(get_read_connection(), repo, run.sha),
        history_rev=_get_history_revision(repo, run),
        series=next(item for item in commit_series if item.run.series == run.series),
        open_reasons=list_open_reasons(commit_series, run),
        can_delete=(user := get_current_user()) and has_delete_permission(user, run),
        overview=overview,
        seeds=list(dict.fromkeys(invocation.seed for invocation in invocations if invocation.seed)),
        origins=[source.origin for source in overview.sources],
        rerun_for=select_rerun_command,
        comparison=comparison,
        newly_failing=set(comparison.changes.newly_failing) if comparison else set(),
        is_listing=is_listing,
        result_filter=result_filter,
        status_text=status,
        page=tests.load_page(result_filter, start, _RUN_PAGE_SIZE),
        start=start,
        page_size=_RUN_PAGE_SIZE,
    )


@runs_blueprint.post("/<repo:name>/+run/<int:run_id>/delete")
def handle_run_deletion(name: str, run_id: int) -> AnyResponse:
    user, repo = require_user(), get_repository(name)
    run = load_repository_run(repo, run_id)
    close_read_connection()
    with record_test_events(database := get_app_state().database, repo.id):
        delete_run(database, user, run)
    flash(f"Run {run.id} is deleted.")
    return redirect(get_urls(repo).build_branch_health_url(), 303)


@runs_blueprint.get("/<repo:name>/+run/<int:run_id>/comparison")
def show_comparison(name: str, run_id: int) -> Response:
    repo = get_repository(name)
    run = load_repository_run(repo, run_id)
    base_id, change, start = request.args.get("base", type=int), request.args.get("change"), _get_start_offset()
    comparison = load_comparison(repo, run, base_id)
    sections = {}
    if comparison:
        kinds = comparison.changes.group_by_kind()
        page = slice(start, start + _RUN_PAGE_SIZE)
        visible = {kind: numbers[page] for kind, numbers in kinds.items() if numbers and change in (None, kind)}
        # One query for all kinds, because they share blocks of test names.
        results = iter(comparison.head_tests.load_results(list(chain.from_iterable(visible.values()))))
        sections = {kind: [next(results) for _ in numbers] for kind, numbers in visible.items()}
    return render_page(
        "results/comparison.html",
        repo=repo,
        run=run,
        comparison=comparison,
        commits=find_commits(get_read_connection(), repo, [run.sha, comparison.base.sha] if comparison else [run.sha]),
        history_rev=_get_history_revision(repo, run),
        sections=sections,
        base_id=base_id,
        change=change,
        start=start,
        page_size=_RUN_PAGE_SIZE,
    )


def _get_history_revision(repo: Repository, run: Run) -> str | None:
    """Return the revision for test history links: the run's sha if it is off the tracked branch, otherwise None."""
    connection = get_read_connection()
    commit = find_commit(connection, repo, run.sha)
    return commit.sha if commit and commit.number not in load_ref_set(connection, repo).merged_numbers else None


@branch_health_blueprint.get("/<repo:name>/+tests", defaults={"rev": "HEAD"})
@branch_health_blueprint.get("/<repo:name>/+tests/<path:rev>", endpoint="named")
def show_branch_health(name: str, rev: str) -> Response:
    repo = get_repository(name)
    revision = resolve_revision(get_read_connection(), repo, request.args.get("rev") or rev)
    page_start = request.args.get("s")
    start = resolve_revision(get_read_connection(), repo, page_start).commit if page_start else revision.commit
    health = load_branch_health(get_read_connection(), repo, revision.commit, start, _BRANCH_PAGE_SIZE)
    refs = load_ref_set(get_read_connection(), repo)
    return render_page(
        "results/branch.html",
        repo=repo,
        branch=revision.ref.short_name if revision.ref else revision.name,
        branches=[ref.short_name for ref in refs.branches[:_MAX_BRANCHES]],
        health=health,
        configs=health.configs,
        is_first_page=not page_start,
        chart=_render_pass_rate_chart(repo, health),
        other_runs=[] if page_start else find_off_branch_runs(get_read_connection(), repo, revision.commit),
        server=request.url_root.rstrip("/"),
        origin=request.host_url.rstrip("/"),
    )


def _render_pass_rate_chart(repo: Repository, health: BranchHealth) -> Markup | None:
    urls, tested_commits = get_urls(repo), [row for row in reversed(health.commits) if row.series]

    def build_point(row: CommitHealth, config: str) -> charts.Point | None:
        if (pass_rate := row.get_pass_rate(config)) is None:
            return None
        return charts.Point(pass_rate, urls.build_commit_url(row.commit.sha), row.sum_counts(config).format_summary())

    series = [charts.Series(config, [build_point(row, config) for row in tested_commits]) for config in health.configs]
    series = [line for line in series if any(line.points)]
    if len(tested_commits) < 2 or not series:
        return None
    title = "Pass rate"
    if len(series) > _MAX_CHART_LINES:
        title = f"Pass rate of the {_MAX_CHART_LINES} configurations with the most runs"
        series = sorted(series, key=lambda line: line.points.count(None))[:_MAX_CHART_LINES]
    labels = [abbreviate_sha(row.commit.sha) for row in tested_commits]
    return charts.render_line_chart(
        title, labels, series, format_value=charts.format_percentage, from_zero=False, y_max=1
    )


@dataclass(frozen=True)
class LatestResult:
    """A test's result in the newest run of the selected series."""

    result: Result
    rerun_command: str | None


@dataclass(frozen=True)
class TimingChart:
    figure: Markup
    slowdowns: list[TimedPoint]


@tests_blueprint.get("/<repo:name>/+test")
def show_test_search(name: str) -> AnyResponse:
    repo, query_text, start = get_repository(name), request.args.get("q", "")[:1000], _get_start_offset()
    urls, revision = get_urls(repo), request.args.get("rev") or None
    tests, total = search_tests(get_read_connection(), repo, query_text, start, _HISTORY_PAGE_SIZE)
    if total == 1 and tests:
        return redirect(urls.build_test_url(tests[0].number, rev=revision))
    return render_page(
        "results/search.html",
        repo=repo,
        query_text=query_text,
        revision=revision,
        tests=tests,
        total=total,
        start=start,
        page_size=_HISTORY_PAGE_SIZE,
    )


@tests_blueprint.get("/<repo:name>/+test/<int:number>")
def show_test_history(name: str, number: int) -> Response:
    repo = get_repository(name)
    test, requested_revision = load_test(repo, number), request.args.get("rev") or None
    revision = resolve_revision(get_read_connection(), repo, requested_revision or "HEAD")
    test_timelines = load_timelines(get_read_connection(), repo, test, revision.commit)
    test_timelines.sort(key=lambda timeline: timeline.series.key != request.args.get("series"))
    selected = test_timelines[0] if test_timelines else None
    regression = selected.regression if selected else None
    row_query = ROW_PROJECTION.build_query([repo])
    suspects = regression.load_newest_suspects(get_read_connection(), repo, row_query) if regression else []
    return render_page(
        "results/history.html",
        repo=repo,
        test=test,
        suite=get_suite_name(test.name),
        revision=revision,
        requested_revision=requested_revision,
        timelines=test_timelines,
        selected=selected,
        suspects=build_commit_list([repo], [ROW_PROJECTION.build_item(row) for row in suspects]),
        latest=_load_latest_result(repo, test, selected) if selected else None,
        timing_charts=_build_timing_charts(repo, test, selected) if selected else [],
    )


def _load_latest_result(repo: Repository, test: TestRecord, timeline: Timeline) -> LatestResult:
    run = load_run(get_read_connection(), repo, timeline.points[0].run_id)
    [result] = RunTests(get_read_connection(), run).load_results([test.number])
    origins = [source.origin for source in load_overview(get_read_connection(), run).sources]
    report, message = (result.message.report, result.message.text) if result.message else (None, "")
    return LatestResult(result, select_rerun_command(test.name, origins, report, message))


def _build_timing_charts(repo: Repository, test: TestRecord, timeline: Timeline) -> list[TimingChart]:
    """Build the timing charts of `test`: its total duration first, then the timers that have a slowdown."""

    def get_sort_key(timer: str) -> tuple[bool, bool]:
        return timer not in (WALL_CLOCK, DURATION), not any(sample.slowdown for sample in by_timer[timer])

    by_timer, urls = load_timings(get_read_connection(), test, timeline), get_urls(repo)
    timing_charts = []
    for timer in sorted(by_timer, key=get_sort_key)[:_MAX_CHARTS]:
        samples = by_timer[timer]
        points = [
            charts.Point(
                sample.timing.mean,
                href=urls.build_commit_url(sample.point.sha),
                note=f"{sample.slowdown:.2f} times as long as before" if sample.slowdown else "",
                margin=sample.timing.deviation,
                flagged=sample.slowdown is not None,
            )
            for sample in samples
        ]
        labels = [abbreviate_sha(sample.point.sha) for sample in samples]
        title = "Wall clock time" if timer == WALL_CLOCK else timer
        figure = charts.render_line_chart(title, labels, [charts.Series("mean", points)], format_value=format_duration)
        timing_charts.append(TimingChart(figure, [sample for sample in samples if sample.slowdown]))
    return timing_charts


@badges_blueprint.get("/<repo:name>/+badge/<any(dco, tests):kind>.svg")
def show_badge(name: str, kind: str) -> Response:
    """Return the SVG badge of the commit or branch that `rev` names (default: the tracked branch)."""
    repo = get_repository(name)
    connection, config = get_read_connection(), request.args.get("config")
    revision = resolve_revision(connection, repo, request.args.get("rev") or "HEAD")
    summary = load_commit_summary(connection, repo, revision.commit)
    label = "DCO" if kind == "dco" else "tests"
    value = summary.dco.verdict if kind == "dco" else load_badge_status(connection, revision, summary, config)
    response = render_page("results/badge.svg", label=label, value=value, color=_BADGE_COLORS.get(value, _GREY))
    response.mimetype = "image/svg+xml"
    return response


def _get_start_offset() -> int:
    """Return the `start` query parameter: the offset of the first row, clamped to 0..10**9."""
    return min(max(request.args.get("start", 0, type=int), 0), 10**9)
