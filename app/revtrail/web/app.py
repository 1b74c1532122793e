"""Creates the Flask application, and warms its caches in the background."""

import time
from threading import Thread

from flask import Flask

from revtrail.api import gerrit, v1
from revtrail.browse.highlight import detect_language
from revtrail.db.database import Database
from revtrail.http.context import AppState, SiteSettings
from revtrail.web import (
    accounts,
    api_docs,
    assets,
    audit,
    compression,
    errors,
    forks,
    health,
    merged_diff,
    middleware,
    people,
    releases,
    results,
    reviews,
    routing,
    search,
    templating,
    tickets,
)
from revtrail.web.gitiles import router

# Rendered with a separate Jinja environment: see `audit/exports.py`.
_EXPORT_TEMPLATE = "audit/export.html"
_PAUSE_SECONDS = 0.01


def create_app(database: Database, settings: SiteSettings | None = None) -> Flask:
    app = Flask("revtrail", static_folder=None, template_folder=None)
    AppState(database, settings or SiteSettings()).attach_to_app(app)
    for install in (
        compression.install_compression,
        routing.configure_routing,
        templating.configure_templates,
        middleware.install_proxy_middleware,
        middleware.install_metrics,
        middleware.install_request_protection,
        errors.register_error_handlers,
        accounts.install_accounts,
        gerrit.register_routes,
        releases.register_pages,
        results.register_pages,
        reviews.register_pages,
        audit.register_audit_pages,
    ):
        install(app)
    for routes in (v1, api_docs, assets, forks, health, merged_diff, people, search, tickets, router):
        app.register_blueprint(routes.blueprint)
    return app


def warm_caches_in_background(app: Flask) -> None:
    """Warm the caches in a thread. Compiling all templates before the fork would delay startup by over 0.5 s."""
    Thread(target=_warm_caches, args=[app], name="warming", daemon=True).start()


def _warm_caches(app: Flask) -> None:
    for name in sorted(app.jinja_env.list_templates(["html", "svg", "xml"]), key=lambda name: name.count("/")):
        if name != _EXPORT_TEMPLATE:
            app.jinja_env.get_template(name)
            time.sleep(_PAUSE_SECONDS)  # Releases the GIL to request threads.
    detect_language("any.c")  # Pygments compiles the file patterns of all its languages.
