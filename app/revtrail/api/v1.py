"""The endpoints of /api/v1."""

from flask import Blueprint, Response, jsonify

from revtrail.api import analytics, audit, changes, commits, forks, releases, repos, runs, tickets, triage
from revtrail.api.openapi import PREFIX, describe_api

blueprint = Blueprint("api", __name__, url_prefix=PREFIX)
for resource in (
    repos.repos_blueprint,
    repos.webhook_blueprint,
    commits.blueprint,
    runs.blueprint,
    changes.blueprint,
    releases.blueprint,
    audit.blueprint,
    tickets.blueprint,
    triage.blueprint,
    forks.blueprint,
    analytics.blueprint,
):
    blueprint.register_blueprint(resource)


@blueprint.get("/openapi.json")
def get_openapi_description() -> Response:
    return jsonify(describe_api())
