"""Parses the log's query parameters, and builds its filter form and query strings."""

from functools import lru_cache
from typing import NamedTuple

from flask import request
from markupsafe import Markup

from revtrail.browse.log.models import NO_FILTERS, Filters, WalkOptions
from revtrail.errors import InvalidInputError
from revtrail.history.revisions import Range
from revtrail.search.periods import TimeSpan
from revtrail.web.gitiles.request import ResolvedRequest
from revtrail.web.gitiles.responses import parse_flag
from revtrail.web.templating import render_fragment
from revtrail.web.urls import encode_query

MAX_PAGE_SIZE = 10_000
_TEXT_FIELDS = (("author", "Author"), ("committer", "Committer"), ("grep", "Message matches"))
_DATE_FIELDS = (("after", "since", "Committed since"), ("before", "until", "Committed until"))
_CHECKBOXES = (
    ("no-merges", "No merges"),
    ("first-parent", "First parent only"),
    ("topo-order", "Keep branches together"),
    ("reverse", "Oldest first"),
)


def parse_page_size(default: int) -> int:
    size = request.args.get("n", default, type=int)
    if size < 1:
        raise InvalidInputError(f"n (commits per page) must be 1 or more; got {size}.")
    return min(size, MAX_PAGE_SIZE)


def read_walk(view: ResolvedRequest) -> WalkOptions:
    return WalkOptions(
        Range(view.old, view.revision, symmetric=view.operator == "..."),
        view.path or "",
        follow=parse_flag("follow", default=True),
        first_parent=parse_flag("first-parent"),
        topo_order=parse_flag("topo-order"),
    )


def read_filters() -> Filters:
    if not (arguments := request.args):
        return NO_FILTERS
    since, until = (arguments.get(name) or arguments.get(alias) for name, alias, _ in _DATE_FIELDS)
    return Filters(
        author=arguments.get("author", "").strip(),
        committer=arguments.get("committer", "").strip(),
        grep=arguments.get("grep", ""),
        since=_parse_time_span(since).first if since else None,
        until=_parse_time_span(until).last if until else None,
        no_merges=parse_flag("no-merges"),
    )


def _parse_time_span(text: str) -> TimeSpan:
    try:
        return TimeSpan.from_text(text)
    except ValueError:
        raise InvalidInputError(f"{text} is not a date. Write 2021-01-27 or 2021-01-27T10:48:43Z.") from None


def build_query_string(**changes: str | None) -> str:
    """Return the request's query string with `changes` applied. A value of None removes the parameter."""
    return encode_query({**request.args.to_dict(), **changes})


class Field(NamedTuple):
    name: str
    label: str
    type: str
    value: str


class Checkbox(NamedTuple):
    name: str
    label: str
    value: str
    is_checked: bool


class LogForm(NamedTuple):
    fields: tuple[Field, ...]
    checkboxes: tuple[Checkbox, ...]
    pretty: str
    page_size: str | None

    @property
    def is_used(self) -> bool:
        return any(field.value for field in self.fields) or any(checkbox.is_checked for checkbox in self.checkboxes)


def render_log_form(*, has_path: bool, keeps_ancestry: bool) -> Markup:
    """Render the form with the request's values. With `keeps_ancestry`, submitting it keeps `ancestry=1`."""
    return _render_form(_build_form(has_path), keeps_ancestry)


@lru_cache(maxsize=16)  # Most requests get the empty form.
def _render_form(form: LogForm, keeps_ancestry: bool) -> Markup:
    return render_fragment("gitiles/_log_form.html", form=form, keeps_ancestry=keeps_ancestry)


def _build_form(has_path: bool) -> LogForm:
    arguments = request.args.to_dict()
    fields = [Field(name, label, "text", arguments.get(name, "")) for name, label in _TEXT_FIELDS]
    for name, alias, label in _DATE_FIELDS:
        value = arguments.get(name) or arguments.get(alias, "")
        # A date input would drop the time of day.
        fields.append(Field(name, label, "date" if len(value) in (0, len("2021-01-27")) else "text", value))
    checkboxes = [Checkbox(name, label, "1", name in arguments and parse_flag(name)) for name, label in _CHECKBOXES]
    if has_path:
        checkboxes.append(Checkbox("follow", "Stop at a rename", "0", not parse_flag("follow", default=True)))
    return LogForm(tuple(fields), tuple(checkboxes), arguments.get("pretty", ""), arguments.get("n"))
