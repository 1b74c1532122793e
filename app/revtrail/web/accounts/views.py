"""Password sign-in, sign-out, and the settings page for a user's email, tokens and password."""

from flask import Blueprint, flash, redirect, request, url_for
from werkzeug import Response

from revtrail.accounts.passwords import MIN_PASSWORD_LENGTH, hash_password
from revtrail.accounts.rate_limit import TooManyAttemptsError, authenticate_with_rate_limit, clear_lockout
from revtrail.accounts.services import User, create_token_once, has_passwords, list_tokens, revoke_token, update_user
from revtrail.errors import InvalidInputError
from revtrail.http.auth import allow_anonymous
from revtrail.http.context import get_app_state, get_read_connection
from revtrail.web.accounts.session import (
    check_csrf,
    get_current_user,
    require_user,
    sanitize_next_url,
    sign_in,
    sign_out,
)
from revtrail.web.accounts.subscriptions import load_email_settings
from revtrail.web.templating import render_page

sign_in_blueprint = Blueprint("sign_in", __name__)

settings_blueprint = Blueprint("settings", __name__, url_prefix="/-/settings")


@sign_in_blueprint.get("/-/sign-in")
@allow_anonymous
def show_form() -> Response:
    if get_current_user():
        return redirect(sanitize_next_url(request.args.get("next")))
    return render_sign_in_page()


@sign_in_blueprint.post("/-/sign-in")
@allow_anonymous
def submit_form() -> Response:
    check_csrf()
    name, password = request.form.get("name", "").strip(), request.form.get("password", "")
    try:
        user = authenticate_with_rate_limit(get_app_state().database, name, password, request.remote_addr or "")
    except TooManyAttemptsError as error:
        response = render_sign_in_page(name, str(error), error.status)
        response.headers["Retry-After"] = str(error.retry_after_seconds)
        return response
    if user is None:
        return render_sign_in_page(name, "The user name or the password is wrong.", 403)
    sign_in(user)
    return redirect(sanitize_next_url(request.form.get("next")), 303)


@sign_in_blueprint.post("/-/sign-out")
@allow_anonymous
def submit_sign_out() -> Response:
    if get_current_user():
        check_csrf()
        sign_out()
    return redirect(sanitize_next_url(None), 303)


def render_sign_in_page(
    name: str = "", error: str | None = None, status: int = 200, next_url: str | None = None
) -> Response:
    response = render_page(
        "accounts/sign_in.html",
        status=status,
        name=name,
        error=error,
        next=sanitize_next_url(next_url or request.values.get("next")),
        is_private=get_app_state().settings.is_private,
        provider=get_app_state().settings.provider,
        has_accounts=has_passwords(get_read_connection()),
    )
    response.headers["Cache-Control"] = "no-store"
    return response


@settings_blueprint.get("")
def show_settings() -> Response:
    return _render_settings_page(require_user())


@settings_blueprint.post("/tokens")
def add_token() -> Response:
    """Create a token and render the page directly, as a redirect would have to pass the token in a cookie."""
    user = require_user()
    label = request.form.get("label", "").strip()
    with get_app_state().database.open_transaction() as connection:
        secret = create_token_once(connection, user, label, request.form.get("last_token_id", 0, type=int))
    if secret is None:
        flash(f"The token “{label}” was already created, and is not shown again. If you did not copy it, revoke it.")
        return redirect(url_for(".show_settings"), 303)
    return _render_settings_page(user, new_token=secret)


@settings_blueprint.post("/tokens/<int:token_id>/revoke")
def submit_revocation(token_id: int) -> Response:
    user = require_user()
    with get_app_state().database.open_transaction() as connection:
        revoke_token(connection, token_id, user)
    flash("The token is revoked.")
    return redirect(url_for(".show_settings"), 303)


@settings_blueprint.post("/password")
def change_password() -> Response:
    user = require_user()
    try:
        password_hash = _hash_new_password(user)
    except (InvalidInputError, TooManyAttemptsError) as error:
        return _render_settings_page(user, password_error=str(error), status=error.status)
    with get_app_state().database.open_transaction() as connection:
        update_user(connection, user, password_hash=password_hash)
        clear_lockout(connection, user)
    sign_in(user)
    flash("Your password is changed, and your other browsers are signed out.")
    return redirect(url_for(".show_settings"), 303)


def _hash_new_password(user: User) -> str:
    current, new, repeated = (request.form.get(field, "") for field in ("current", "new", "repeated"))
    if new != repeated:
        raise InvalidInputError("The two new passwords differ.")
    if not authenticate_with_rate_limit(get_app_state().database, user.name, current, request.remote_addr or ""):
        raise InvalidInputError("The current password is wrong.")
    return hash_password(new)


def _render_settings_page(
    user: User, *, new_token: str | None = None, password_error: str | None = None, status: int = 200
) -> Response:
    tokens = list_tokens(get_read_connection(), user)
    response = render_page(
        "accounts/settings.html",
        status=status,
        user=user,
        tokens=[token for token in tokens if token.revoked_at is None],
        last_token_id=max((token.id for token in tokens), default=0),
        email=load_email_settings(user),
        new_token=new_token,
        password_error=password_error,
        min_password_length=MIN_PASSWORD_LENGTH,
    )
    response.headers["Cache-Control"] = "no-store"
    return response
