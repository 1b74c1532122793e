"""Signing in, and a user's settings."""

from flask import Flask

from revtrail.http.context import get_app_state
from revtrail.web.accounts import subscriptions, views
from revtrail.web.accounts.access import install_private_site_guard
from revtrail.web.accounts.session import install_sessions


def install_accounts(app: Flask) -> None:
    with app.app_context():
        database, site_settings = get_app_state().database, get_app_state().settings
    install_sessions(app, database)
    install_private_site_guard(app, is_private=site_settings.is_private)
    if site_settings.provider:
        from revtrail.web.accounts.openid import install_openid  # Authlib is slow to import.

        install_openid(app, site_settings.provider)
    app.register_blueprint(views.sign_in_blueprint)
    app.register_blueprint(views.settings_blueprint)
    app.register_blueprint(subscriptions.blueprint)
