"""Line and bar charts as inline SVG, styled by charts.css, and the activity charts that use them.

Positions are percentages, so a chart fills any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby
from weakref import WeakKeyDictionary

from flask import current_app, request
from markupsafe import Markup

from revtrail.analytics.contributors import CommitStats, Profile
from revtrail.analytics.overview import PeriodStats, ReviewLoad, Trends
from revtrail.history.refs import shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.search.commits import CommitCount, join_queries_with_and
from revtrail.search.periods import Period
from revtrail.web.urls import UrlBuilder, get_urls

_PALETTE_SIZE = 6
_MAX_X_LABELS = 5
_MAX_VISIBLE_DOTS = 60

# A lower y-axis maximum would produce fractional ticks.
_MIN_Y_MAX = 4


@dataclass(frozen=True, slots=True)
class Point:
    value: float
    href: str | None = None
    # Added to the tooltip.
    note: str = ""
    # Half the height of an error bar.
    margin: float = 0
    flagged: bool = False


@dataclass(frozen=True)
class Series:
    name: str
    # One per label; None where there is no value.
    points: Sequence[Point | None]
    # The indices at which the value is unknown. A line is not drawn across them.
    gaps: Collection[int] = ()


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def format_percentage(value: float) -> str:
    """Format `value`, from 0 to 1, as a percentage. Round down, so that only 1 gives 100%."""
    return f"{math.floor(value * 10_000 + 1e-6) / 100:g}%"


def render_line_chart(
    title: str,
    labels: Sequence[str],
    series: Sequence[Series],
    *,
    format_value: Callable[[float], str] = format_number,
    from_zero: bool = True,
    y_max: float | None = None,
) -> Markup:
    """Render a line chart. `format_value` formats ticks and tooltips; `y_max` fixes the top of the y-axis."""
    points = [point for data_series in series for point in data_series.points if point]
    minimum = 0 if from_zero else min((point.value for point in points), default=0)
    maximum = y_max or max((point.value + point.margin for point in points), default=1)
    plot = _Plot(labels, _compute_ticks(minimum, maximum, y_max), format_value)
    return plot.render_figure(title, series, [_render_line(plot, data_series) for data_series in series])


def render_bar_chart(
    title: str, labels: Sequence[str], series: Sequence[Series], *, format_value: Callable[[float], str] = format_number
) -> Markup:
    """Render a bar chart. Multiple series are stacked, the first at the bottom."""
    columns = zip(*(data_series.points for data_series in series), strict=True)
    maximum = max((sum(point.value for point in column if point) for column in columns), default=1)
    # Bars show counts, so avoid fractional ticks.
    ticks = _compute_ticks(0, max(maximum, _MIN_Y_MAX) if format_value is format_number else maximum, None)
    plot, baselines = _Plot(labels, ticks, format_value), [0.0] * len(labels)
    drawings = ["".join(_render_bars(plot, data_series, baselines)) for data_series in series]
    return plot.render_figure(title, series, drawings)


@dataclass(frozen=True)
class _Plot:
    labels: Sequence[str]
    ticks: list[float]
    format_value: Callable[[float], str]

    def compute_x(self, index: float) -> float:
        return round(100 * (index + 0.5) / len(self.labels), 2)

    def compute_y(self, value: float) -> float:
        return round(100 * (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0]), 2)

    def render_marker(self, shape: str, series: Series, index: int, point: Point) -> str:
        """Wrap `shape` with the tooltip and link of `point`."""
        note = f" ({point.note})" if point.note else ""
        tooltip = escape(f"{self.labels[index]}, {series.name}: {self.format_value(point.value)}{note}")
        if point.href:
            return f'<a href="{escape(point.href)}" tabindex="-1"><title>{tooltip}</title>{shape}</a>'
        return f"<g><title>{tooltip}</title>{shape}</g>"

    def render_figure(self, title: str, series: Sequence[Series], drawings: list[str]) -> Markup:
        css_classes = [f"chart-{index % _PALETTE_SIZE}" for index in range(len(series))]
        layers = "".join(
            f'<g class="{css_class}">{drawing}</g>' for css_class, drawing in zip(css_classes, drawings, strict=True)
        )
        legend_items = [
            f'<li class="{css_class}">{escape(data_series.name)}</li>'
            for css_class, data_series in zip(css_classes, series, strict=True)
        ]
        legend = f'<ul class="chart-legend">{"".join(legend_items)}</ul>' if len(legend_items) > 1 else ""
        gaps = sorted({index for data_series in series for index in data_series.gaps})
        layers = "".join(map(self._render_gap, gaps)) + layers
        return Markup(
            f'<figure class="chart"><figcaption>{escape(title)}</figcaption><div class="chart-plot">'
            f'<svg role="group" aria-label="{escape(title)}">{"".join(self._render_axes())}{layers}</svg>'
            f"</div>{legend}</figure>"
        )

    def _render_gap(self, index: int) -> str:
        left, width = self.compute_x(index - 0.5), 100 / len(self.labels)
        shape = f'<rect x="{left}%" width="{width:.2f}%" height="100%"/>'
        return f'<g class="chart-gap"><title>{escape(self.labels[index])}: unknown</title>{shape}</g>'

    def _render_axes(self) -> Iterator[str]:
        for tick in self.ticks:
            y = self.compute_y(tick)
            yield f'<line class="chart-grid" x2="100%" y1="{y}%" y2="{y}%"/>'
            yield f'<text class="chart-y" x="-6" y="{y}%" dy="4">{escape(self.format_value(tick))}</text>'
        step = math.ceil(len(self.labels) / _MAX_X_LABELS) or 1
        for count, index in enumerate(range(step // 2, len(self.labels), step)):
            style = "chart-x chart-x-minor" if count % 2 else "chart-x"
            label = escape(self.labels[index])
            yield f'<text class="{style}" x="{self.compute_x(index)}%" y="100%" dy="18">{label}</text>'


def _render_line(plot: _Plot, series: Series) -> str:
    points = [(index, point) for index, point in enumerate(series.points) if point]
    segments = groupby(points, key=lambda item: sum(gap < item[0] for gap in series.gaps))
    paths = (
        " ".join(f"{plot.compute_x(index)},{plot.compute_y(point.value)}" for index, point in segment)
        for _, segment in segments
    )
    polylines = "".join(f'<polyline points="{path}"/>' for path in paths)
    parts = [f'<svg viewBox="0 0 100 100" preserveAspectRatio="none">{polylines}</svg>']
    dot = "chart-dot" if len(points) <= _MAX_VISIBLE_DOTS else "chart-dot chart-dot-hidden"
    for index, point in points:
        x, y = plot.compute_x(index), plot.compute_y(point.value)
        if point.margin:
            top = plot.compute_y(point.value + point.margin)
            bottom = min(plot.compute_y(point.value - point.margin), 100)
            parts.append(f'<line class="chart-error-bar" x1="{x}%" x2="{x}%" y1="{top}%" y2="{bottom}%"/>')
        style, radius = ("chart-flag", 6) if point.flagged else (dot, 3)
        shape = f'<circle class="{style}" cx="{x}%" cy="{y}%" r="{radius}"/>'
        parts.append(plot.render_marker(shape, series, index, point))
    return "".join(parts)


def _render_bars(plot: _Plot, series: Series, baselines: list[float]) -> Iterator[str]:
    width = min(80 / len(plot.labels), 8) if plot.labels else 0
    for index, point in enumerate(series.points):
        if point and point.value:
            bottom = plot.compute_y(baselines[index])
            baselines[index] += point.value
            top, left = plot.compute_y(baselines[index]), plot.compute_x(index) - width / 2
            shape = f'<rect x="{left:.2f}%" y="{top}%" width="{width:.2f}%" height="{bottom - top:.2f}%"/>'
            yield plot.render_marker(shape, series, index, point)


def _compute_ticks(minimum: float, maximum: float, y_max: float | None) -> list[float]:
    """Return three to six round tick values that cover `minimum` to `maximum`."""
    value_range = (maximum - minimum) or abs(maximum) / 10 or 1
    magnitude = 10 ** math.floor(math.log10(value_range / 4))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor * 5 >= value_range)
    last = round(y_max / step) if y_max else math.ceil(maximum / step - 1e-9)
    first = min(math.floor(minimum / step + 1e-9), last - 1)
    if minimum >= 0 > first:
        first, last = 0, last + 1
    return [round(index * step, 10) for index in range(first, last + 1)]


def _build_count_point(urls: UrlBuilder, count: CommitCount) -> Point:
    return Point(count.commits, urls.build_search_url(count.query))


def _build_signoff_point(urls: UrlBuilder, record: CommitStats) -> Point | None:
    """Return the sign-off rate, linked to the failing commits if there are any, otherwise to all commits."""
    if record.signoff_rate is None:
        return None
    failed = record.dco["fail"]
    note = f"{failed.commits:,} of {record.commits - record.dco['exempt'].commits:,} are not"
    return Point(record.signoff_rate, urls.build_search_url((failed if failed.commits else record).query), note)


def _build_review_point(urls: UrlBuilder, record: PeriodStats) -> Point | None:
    if record.review_rate is None or record.is_review_gap:
        return None
    unreviewed_count = record.covered_count - record.review["independent"].commits
    query = join_queries_with_and(record.query, "(-has:review OR is:self-reviewed)" if unreviewed_count else "")
    note = f"{unreviewed_count:,} of {record.covered_count:,} are not"
    if uncovered_count := record.without_review_source.commits:
        query = join_queries_with_and(query, "has:review-source")
        note += f"; {uncovered_count:,} more have no source of reviews"
    return Point(record.review_rate, urls.build_search_url(query), note)


# Cached because their hundreds of links take longer to render than the rest of the repository page.
_trends_cache: WeakKeyDictionary[Repository, tuple[Trends, str, Markup]] = WeakKeyDictionary()


def render_trends(repo: Repository, trends: Trends) -> Markup:
    """Render the overview's charts and their data table."""
    root, cache_entry = request.script_root, _trends_cache.get(repo)
    if not cache_entry or cache_entry[0] is not trends or cache_entry[1] != root:
        urls, template = UrlBuilder(root, repo), current_app.jinja_env.get_template("overview/_trends.html")
        html = template.render(
            trends=trends,
            charts=_render_trend_charts(urls, trends),
            urls=urls,
            branch=shorten_ref_name(repo.tracked or ""),
        )
        cache_entry = _trends_cache[repo] = trends, root, Markup(html)
    return cache_entry[2]


def _build_load_series(urls: UrlBuilder, reviewer: ReviewLoad, gap_months: Collection[str]) -> Series:
    points = [
        None if month in gap_months else _build_count_point(urls, count) for month, count in reviewer.months.items()
    ]
    return Series(reviewer.name, points, [index for index, point in enumerate(points) if point is None])


def _render_trend_charts(urls: UrlBuilder, trends: Trends) -> list[Markup]:
    periods, review_load = trends.periods, trends.review_load
    labels = [record.period for record in periods]
    commits = Series("commits", [_build_count_point(urls, record) for record in periods])
    signoffs = Series("signed off", [_build_signoff_point(urls, record) for record in periods])
    gaps = [index for index, record in enumerate(periods) if record.is_review_gap]
    reviews = Series("reviewed by someone else", [_build_review_point(urls, record) for record in periods], gaps)
    charts = [render_bar_chart("Commits", labels, [commits])]
    charts += [
        render_line_chart(title, labels, [series], format_value=format_percentage, from_zero=False, y_max=1)
        for title, series in (("Sign-off rate", signoffs), ("Review coverage", reviews))
        if any(series.points)
    ]
    if review_load:
        series = [_build_load_series(urls, reviewer, trends.review_load_gaps) for reviewer in review_load]
        max_count = max(count.commits for reviewer in review_load for count in reviewer.months.values())
        y_max = _MIN_Y_MAX if max_count < _MIN_Y_MAX else None
        if any(any(line.points) for line in series):
            months = list(review_load[0].months)
            charts.append(render_line_chart("Review load of the busiest reviewers", months, series, y_max=y_max))
    return charts


def _list_review_gaps(person: Profile, trends: Trends) -> list[int]:
    """Return the indices of the periods in which `person` has no review, and which start in a gap of `trends`."""
    gaps = [Period.from_name(record.period) for record in trends.periods if record.is_review_gap]
    return [
        index
        for index, record in enumerate(person.periods)
        if not record.reviewed.commits
        and (period := Period.from_name(record.period))
        and any(gap and gap.start <= period.start < gap.stop for gap in gaps)
    ]


def render_person_charts(repo: Repository, person: Profile, trends: Trends) -> list[Markup]:
    urls, labels = get_urls(repo), [record.period for record in person.periods]
    authored = [_build_count_point(urls, record.authored) for record in person.periods]
    reviewed = [_build_count_point(urls, record.reviewed) for record in person.periods]
    return [
        render_bar_chart(series.name.capitalize(), labels, [series])
        for series in (
            Series("authored", authored),
            Series("reviewed for others", reviewed, _list_review_gaps(person, trends)),
        )
        if any(point and point.value for point in series.points)
    ]
