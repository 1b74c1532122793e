"""The endpoints for a repository's overview and contributors."""

from typing import Literal

import flask
from flask import Blueprint
from pydantic import Field
from spectree import Response

from revtrail.analytics.aliases import MailmapSuggestion, format_mailmap, suggest_mailmap
from revtrail.analytics.contributors import Contributor, Order, Profile, list_people, load_profile
from revtrail.analytics.overview import Overview, load_overview
from revtrail.api.openapi import PageSchema, PaginationParams, RepositoryParams, spec
from revtrail.http.context import get_read_connection, get_repository
from revtrail.pagination import paginate_items

blueprint = Blueprint("analytics", __name__)


@blueprint.get("/overview")
@spec.validate(resp=Response(HTTP_200=Overview), tags=["Repositories"])
def get_overview(query: RepositoryParams) -> Overview:
    """Get a repository's overview

    What needs attention on the tracked branch, and its commits, sign-offs and reviews over time.
    """
    return load_overview(get_read_connection(), get_repository(query.repo))


class PeopleQuery(RepositoryParams, PaginationParams):
    q: str = Field(default="", max_length=200, description="An email, or parts of a name.")
    sort: Order = "authored"


class ContributorList(PageSchema):
    items: list[Contributor]


class MailmapQuery(RepositoryParams, PaginationParams):
    format: Literal["json", "plain"] = Field(default="json", description="`plain` returns all lines, as a file.")


class SuggestionList(PageSchema):
    items: list[MailmapSuggestion]


@blueprint.get("/people")
@spec.validate(resp=Response(HTTP_200=ContributorList), tags=["People"])
def get_people(query: PeopleQuery) -> ContributorList:
    """List people

    Everyone who wrote or reviewed a commit on the tracked branch.
    """
    repo = get_repository(query.repo)
    page = list_people(get_read_connection(), repo, query.q, query.sort, query.limit, query.cursor)
    return ContributorList.from_page(page)


@blueprint.get("/people/<path:person>")
@spec.validate(
    resp=Response(HTTP_200=Profile),
    tags=["People"],
    path_parameter_descriptions={"person": "A person's id, or any of their emails."},
)
def get_person(person: str, query: RepositoryParams) -> Profile:
    """Get one person

    Their identity variants, sign-off record and areas, what they wrote and reviewed over time, and collaborators.
    """
    return load_profile(get_read_connection(), get_repository(query.repo), person)


@blueprint.get("/mailmap")
@spec.validate(resp=Response(HTTP_200=SuggestionList), tags=["People"])
def get_mailmap(query: MailmapQuery) -> SuggestionList | flask.Response:
    """Suggest a .mailmap

    Lines to append to the repository's .mailmap, from the aliases that its commits use.
    """
    suggestions = suggest_mailmap(get_read_connection(), get_repository(query.repo))
    if query.format == "plain":
        return flask.Response(format_mailmap(suggestions), mimetype="text/plain")
    return SuggestionList.from_page(paginate_items(suggestions, query.limit, query.cursor))
