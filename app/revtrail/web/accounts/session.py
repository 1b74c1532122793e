"""The signed-in user of a request, and CSRF protection. Every sign-in method calls `sign_in`."""

import re
from typing import cast
from urllib.parse import quote, urlsplit

from flask import Flask, Request, abort, g, redirect, request, session
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask_wtf.csrf import generate_csrf, validate_csrf
from markupsafe import Markup

from revtrail.accounts.services import User, hash_secret
from revtrail.accounts.sessions import (
    SESSION_LIFETIME_SECONDS,
    create_session,
    delete_session,
    find_user_by_session,
    get_signing_key,
)
from revtrail.db.database import Database
from revtrail.errors import InvalidInputError, NotSignedInError
from revtrail.http.auth import USER_ENVIRON_KEY
from revtrail.http.context import get_app_state

# Browsers read a backslash as a slash and drop tabs and line breaks, so "/\host" and "/<tab>/host" are external.
_LOCAL_PATH_PATTERN = re.compile(r"/(?![/\\])[^\x00-\x1f\x7f]*")


class InvalidCsrfTokenError(InvalidInputError):
    """The form's `csrf_token` does not belong to the session of the request."""


class _CookieSessionInterface(SecureCookieSessionInterface):
    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        """Return an empty session for a request without cookies, which needs no signature check."""
        return super().open_session(app, request) if "HTTP_COOKIE" in request.environ else self.session_class()

    def get_cookie_path(self, app: Flask) -> str:
        return request.script_root or "/"

    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure


def install_sessions(app: Flask, database: Database) -> None:
    key = get_signing_key(database)
    app.config.update(
        SECRET_KEY=key,
        # Browsers share cookies among the ports of a host, where two sites would sign each other out.
        SESSION_COOKIE_NAME=f"revtrail-{hash_secret(key)[:6]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=SESSION_LIFETIME_SECONDS,
        # A review may stay open in a tab for days. The token still ends with the session.
        WTF_CSRF_TIME_LIMIT=None,
    )
    app.session_interface = _CookieSessionInterface()
    app.before_request(_load_user)
    app.jinja_env.globals.update(
        get_current_user=get_current_user,
        render_csrf_field=render_csrf_field,
        build_sign_in_url=build_sign_in_url,
        has_read_access=has_read_access,
    )


def _load_user() -> None:
    """Load the user before the view, so that an error page can render its header without the database."""
    if request.blueprint not in ("assets", "health") and (secret := session.get("secret")):
        with get_app_state().database.open_reader() as connection:
            g.user = find_user_by_session(connection, secret)
        if g.user:
            request.environ[USER_ENVIRON_KEY] = g.user.name


def get_current_user() -> User | None:
    """Return the signed-in user, for display only. A view that writes must call `require_user`."""
    return cast("User | None", g.get("user"))


def has_read_access() -> bool:
    """Return whether the request may read the site. If not, the page header shows only the sign-in link."""
    return not get_app_state().settings.is_private or USER_ENVIRON_KEY in request.environ


def require_user() -> User:
    """Return the signed-in user and check the CSRF token of a write. An anonymous GET is redirected to sign-in."""
    if not (user := get_current_user()):
        if request.method in ("GET", "HEAD"):
            abort(redirect(build_sign_in_url()))
        raise NotSignedInError("You are not signed in, or your session has expired, so nothing was saved.")
    if request.method not in ("GET", "HEAD"):
        check_csrf()
    return user


def check_csrf() -> None:
    try:
        validate_csrf(request.form.get("csrf_token"))
    except ValueError:
        raise InvalidCsrfTokenError(
            "This form is from another site or an earlier session, so nothing was saved."
        ) from None


def render_csrf_field() -> Markup:
    return Markup('<input type="hidden" name="csrf_token" value="{}">').format(generate_csrf())


def sign_in(user: User) -> None:
    """Start a session for `user`. The previous session is cleared, which prevents session fixation."""
    sign_out()
    with get_app_state().database.open_transaction() as connection:
        session["secret"] = create_session(connection, user)
    session.permanent = True
    # Generate the token now: tabs that open concurrently would each generate one, and only one would stay valid.
    generate_csrf()


def sign_out() -> None:
    if secret := session.get("secret"):
        with get_app_state().database.open_transaction() as connection:
            delete_session(connection, secret)
    session.clear()
    g.pop("csrf_token", None)


def build_sign_in_url() -> str:
    """Return the sign-in URL, with `next` set to this page or to the page that submitted this form."""
    if request.method in ("GET", "HEAD"):
        path, query = (quote(request.script_root + request.path, safe="/+"), request.query_string.decode("latin-1"))
    else:
        _, _, path, query, _ = urlsplit(_get_local_referrer())
    next_url = quote(f"{path}?{query}" if query else path)
    return f"{request.script_root}/-/sign-in?next={next_url}"


def _get_local_referrer() -> str:
    referrer = request.referrer or ""
    return referrer if referrer.startswith(request.root_url) else ""


def sanitize_next_url(next_url: str | None) -> str:
    """Return `next_url` if it is a path on this site, else the home page's path."""
    home = f"{request.script_root}/"
    return next_url if next_url and _LOCAL_PATH_PATTERN.fullmatch(next_url) and next_url.startswith(home) else home
