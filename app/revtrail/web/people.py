"""The list of people, a page for each, and the suggested .mailmap."""

from typing import get_args

from flask import Blueprint, Response, request

from revtrail.analytics.aliases import suggest_mailmap
from revtrail.analytics.contributors import Order, list_people, load_profile
from revtrail.analytics.overview import load_trends
from revtrail.http.context import get_read_connection, get_repository
from revtrail.search.commits import CommitSearch
from revtrail.summaries.commits import ROW_PROJECTION
from revtrail.web.charts import render_person_charts
from revtrail.web.commit_table import build_commit_list
from revtrail.web.templating import render_page

blueprint = Blueprint("people", __name__)

_PAGE_SIZE = 100
_LATEST_COMMIT_COUNT = 5
_MAX_FILTER_LENGTH = 200


@blueprint.get("/<repo:name>/+people")
def show_people(name: str) -> Response:
    repo = get_repository(name)
    text, cursor = request.args.get("name", "")[:_MAX_FILTER_LENGTH], request.args.get("cursor")
    order: Order = next((option for option in get_args(Order) if option == request.args.get("sort")), "authored")
    page = list_people(get_read_connection(), repo, text, order, _PAGE_SIZE, cursor)
    return render_page(
        "people/list.html", repo=repo, page=page, text=text or None, order=order, is_first_page=not cursor
    )


@blueprint.get("/<repo:name>/+person")
def show_person(name: str) -> Response:
    repo = get_repository(name)
    person = load_profile(get_read_connection(), repo, request.args.get("id", ""))
    rows = []
    if author_query := person.roles.get("author"):
        search = CommitSearch(get_read_connection(), [repo], author_query)
        rows = search.fetch_first(ROW_PROJECTION, _LATEST_COMMIT_COUNT)
    charts = render_person_charts(repo, person, load_trends(get_read_connection(), repo))
    latest = build_commit_list([repo], rows)
    return render_page("people/person.html", repo=repo, person=person, charts=charts, latest=latest)


@blueprint.get("/<repo:name>/+mailmap")
def show_mailmap(name: str) -> Response:
    repo = get_repository(name)
    return render_page("people/mailmap.html", repo=repo, suggestions=suggest_mailmap(get_read_connection(), repo))
