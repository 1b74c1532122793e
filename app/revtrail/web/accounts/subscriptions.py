"""Following a search, switching review emails on and off, and the unsubscribe link of an email."""

from typing import Any

from flask import Blueprint, flash, redirect, request, url_for
from werkzeug import Response

from revtrail.accounts.services import User
from revtrail.history.repositories import Repository
from revtrail.http.auth import allow_anonymous
from revtrail.http.context import (
    close_read_connection,
    get_app_state,
    get_read_connection,
    get_repositories,
    get_repository,
)
from revtrail.notifications.models import Subscription
from revtrail.notifications.subscriptions import (
    find_subscription_by_token,
    follow_search,
    get_subscription,
    has_review_emails,
    list_followed_searches,
    remove_subscription,
    set_review_emails,
)
from revtrail.outbox.links import UNSUBSCRIBE_PATH
from revtrail.outbox.settings import has_mail_server
from revtrail.web.accounts.session import get_current_user, require_user, sanitize_next_url
from revtrail.web.templating import render_page

blueprint = Blueprint("subscriptions", __name__)


@blueprint.app_template_global()
def is_email_offered() -> bool:
    return has_mail_server(get_read_connection())


@blueprint.app_template_global()
def find_followed_search(repo: Repository | None, query: str) -> Subscription | None:
    """Return the signed-in user's subscription to `query` in `repo`, or in all repositories if it is None."""
    user, key = get_current_user(), (repo.id if repo else None, query)
    searches = list_followed_searches(get_read_connection(), user) if user else []
    return next((search for search in searches if (search.repo_id, search.query) == key), None)


def load_email_settings(user: User) -> dict[str, Any] | None:
    """Return the values of the settings page's email section, or None if the site has no mail server."""
    if not is_email_offered():
        return None
    repos_by_id = {None: None} | {repo.id: repo for repo in get_repositories().values()}
    searches = list_followed_searches(get_read_connection(), user)
    return {
        "has_review_emails": has_review_emails(get_read_connection(), user),
        "searches": [(search, repos_by_id[search.repo_id]) for search in searches if search.repo_id in repos_by_id],
    }


def _redirect_to_form_page() -> Response:
    return redirect(sanitize_next_url(request.form.get("next") or url_for("settings.show_settings")), 303)


@blueprint.post("/-/subscriptions")
def add_followed_search() -> Response:
    user, name = require_user(), request.form.get("repo")
    repo = get_repository(name) if name else None
    close_read_connection()
    follow_search(get_app_state().database, user, repo, request.form.get("q", "").strip())
    return _redirect_to_form_page()


@blueprint.post("/-/subscriptions/<int:subscription_id>/remove")
def remove_followed_search(subscription_id: int) -> Response:
    user = require_user()
    with get_app_state().database.open_transaction() as connection:
        remove_subscription(connection, get_subscription(connection, subscription_id, user))
    return _redirect_to_form_page()


@blueprint.post("/-/subscriptions/reviews")
def update_review_emails() -> Response:
    user, is_enabled = require_user(), request.form.get("enabled") == "true"
    with get_app_state().database.open_transaction() as connection:
        set_review_emails(connection, user, is_enabled=is_enabled)
    flash(f"Review emails are {'on' if is_enabled else 'off'}.")
    return _redirect_to_form_page()


@blueprint.route(UNSUBSCRIBE_PATH, methods=["GET", "POST"])
@allow_anonymous
def handle_unsubscribe() -> Response:
    """Confirm on GET, because mail scanners open links. A POST needs only the token, as RFC 8058 requires."""
    subscription = find_subscription_by_token(get_read_connection(), request.args.get("token", ""))
    is_post = request.method == "POST"
    if subscription and is_post:
        with get_app_state().database.open_transaction() as connection:
            remove_subscription(connection, subscription)
    response = render_page("accounts/unsubscribe.html", subscription=subscription, is_removed=is_post)
    response.headers["Cache-Control"] = "no-store"
    return response
