"""Splits a long list on a page, such as a generated directory, into slices that a query parameter selects."""

from collections.abc import Sequence

from flask import request
from markupsafe import Markup

from revtrail.errors import NotFoundError
from revtrail.web.diffs.options import parse_int_parameter
from revtrail.web.urls import encode_query

MAX_LIST_ITEMS = 1000


def select_slice[T](items: Sequence[T], parameter: str, noun: str) -> tuple[Sequence[T], Markup]:
    """Return the slice of `items` that starts at the index in `parameter`, and the links to its neighbours."""
    if len(items) <= MAX_LIST_ITEMS:
        return items, Markup()
    start = parse_int_parameter(parameter, 0) or 0
    if start >= len(items):
        raise NotFoundError(f"“{parameter}” must be below {len(items):,}, the number of {noun}; got {start:,}.")
    stop = min(start + MAX_LIST_ITEMS, len(items))
    previous_start = max(start - MAX_LIST_ITEMS, 0)
    pager = render_pager(
        noun, range(start, stop), len(items), parameter, previous_value=previous_start, next_value=stop
    )
    return items[start:stop], pager


def render_pager(
    noun: str, indexes: range, total_count: int, parameter: str, *, previous_value: int, next_value: int
) -> Markup:
    """Render the position of the slice `indexes`, and links that set `parameter` to the value of each neighbour."""

    def render_link(label: str, value: int) -> Markup:
        query = encode_query({**request.args.to_dict(), parameter: value})
        return Markup('<a class="button" rel="nofollow" href="{}">{}</a>').format(query, label)

    return Markup(
        '<nav class="pager box-body" aria-label="More {}" data-total-count="{}">{}<span class="muted">{}</span>{}</nav>'
    ).format(
        noun,
        total_count,
        render_link("Previous", previous_value) if indexes.start else "",
        f"{indexes.start + 1:,} to {indexes.stop:,} of {total_count:,} {noun}",
        render_link("Next", next_value) if indexes.stop < total_count else "",
    )
