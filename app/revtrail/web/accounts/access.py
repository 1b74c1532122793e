"""Requires authentication on a private site, and keeps per-user responses out of shared caches."""

from flask import Flask, redirect, request
from werkzeug import Response

from revtrail.errors import NotSignedInError
from revtrail.http.auth import authenticate_bearer_or_basic, is_anonymous_allowed
from revtrail.http.context import get_app_state
from revtrail.web.accounts.session import build_sign_in_url, get_current_user


def install_private_site_guard(app: Flask, *, is_private: bool) -> None:
    if is_private:
        app.before_request(_reject_anonymous_request)
        app.after_request(_add_auth_challenge)
    app.after_request(_set_private_cache_headers)


def _reject_anonymous_request() -> Response | None:
    """Reject anonymous requests before any view, 404 or redirect, so that names cannot be probed."""
    if get_current_user() or is_anonymous_allowed():
        return None
    if request.authorization:
        authenticate_bearer_or_basic()
        return None
    accepts_html = request.headers.get("Accept", "").startswith("text/html") and not request.path.startswith("/a/")
    if accepts_html and request.method in ("GET", "HEAD"):
        return redirect(build_sign_in_url())
    raise NotSignedInError(
        "This site is private. Sign in, or send a token: as `Authorization: Bearer TOKEN`, or as your HTTP password."
    )


def _add_auth_challenge(response: Response) -> Response:
    """Add a challenge to a 401. Feed readers need Basic; browsers get Bearer, as Basic would open a dialog."""
    if response.status_code == NotSignedInError.status:
        scheme = "Bearer" if "Sec-Fetch-Mode" in request.headers else "Basic"
        response.headers.setdefault("WWW-Authenticate", f'{scheme} realm="Revtrail"')
    return response


def _set_private_cache_headers(response: Response) -> Response:
    """Override the view's Cache-Control. Pages show the user's name, so browsers must not reuse them after sign-out."""
    is_personal = get_current_user() or "HTTP_AUTHORIZATION" in request.environ or get_app_state().settings.is_private
    if not is_personal or request.blueprint == "assets":
        return response
    cache_control = response.headers.get("Cache-Control", "")
    if "no-store" in cache_control:
        response.headers["Cache-Control"] = "private, no-store"
    elif response.mimetype == "text/html" or not cache_control.startswith("private"):
        response.headers["Cache-Control"] = "private, no-cache"
    return response
