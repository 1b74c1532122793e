"""Token authentication, and the registry of views that a private site serves without it."""

from collections.abc import Callable

from flask import current_app, request

from revtrail.accounts.services import User, authenticate_token
from revtrail.errors import NotSignedInError
from revtrail.http.context import get_app_state

# WSGI environ key of the user name that is written to the access log.
USER_ENVIRON_KEY = "revtrail.user"

_anonymous_views: set[Callable[..., object]] = set()


def allow_anonymous[View: Callable[..., object]](view: View) -> View:
    """Exempt `view` from a private site's sign-in check. Put this directly below the route decorator.

    The view must expose no private data, or verify a secret itself.
    """
    _anonymous_views.add(view)
    return view


def is_anonymous_allowed() -> bool:
    return current_app.view_functions.get(request.endpoint or "") in _anonymous_views


def authenticate_bearer() -> User:
    """Return the user of the request's bearer token. Call `.require(...)` on it to check a role."""
    credentials = request.authorization
    if credentials is None or credentials.type != "bearer" or not credentials.token:
        raise NotSignedInError(
            "This needs the header `Authorization: Bearer TOKEN`. Create a token with `revtrail token create USER`."
        )
    return _authenticate_token(credentials.token)


def authenticate_bearer_or_basic() -> User:
    """Return the user of a bearer token, or of one sent as the HTTP Basic password (Gerrit clients, feed readers)."""
    credentials = request.authorization
    if not credentials or credentials.type not in ("basic", "bearer"):
        raise NotSignedInError("Unauthorized: give your user name, and a token as the password.")
    user = _authenticate_token(credentials.token or credentials.password or "")
    if credentials.type == "basic" and (credentials.username or "").lower() != user.name:
        raise NotSignedInError("Unauthorized: the token is not this user's.")
    return user


def _authenticate_token(token: str) -> User:
    # Use a separate connection: the request's snapshot would otherwise predate any write that the view makes.
    with get_app_state().database.open_reader() as connection:
        user = authenticate_token(connection, token)
    request.environ[USER_ENVIRON_KEY] = user.name
    return user
