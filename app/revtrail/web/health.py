"""The health check for load balancers and monitors."""

import logging

from flask import Blueprint, Response, jsonify
from sqlalchemy import select

from revtrail.accounts.tables import site_secrets
from revtrail.errors import UnavailableError
from revtrail.http.auth import allow_anonymous
from revtrail.http.context import get_app_state

PATH = "/-/health"

blueprint = Blueprint("health", __name__)
_log = logging.getLogger(__name__)


@blueprint.get(PATH)
@allow_anonymous
def check_health() -> tuple[Response, int, dict[str, str]]:
    """Report whether the database is reachable. The endpoint is public, so a failure's cause is only logged."""
    headers = {"Cache-Control": "no-store"}
    try:
        with get_app_state().database.open_reader() as connection:
            connection.scalar(select(site_secrets.c.name).limit(1))
    except UnavailableError as error:
        _log.error("%s", error)
        return jsonify(status="unavailable"), error.status, headers
    return jsonify(status="ok"), 200, headers
