"""Configures Jinja and renders templates."""

from typing import Any

from flask import Flask, Response, current_app, request
from jinja2 import PackageLoader, StrictUndefined
from markupsafe import Markup

from revtrail.dco.models import explain_reason
from revtrail.history.repositories import Repository
from revtrail.http.context import get_app_state
from revtrail.web import formatting
from revtrail.web.components import (
    DCO_BADGES,
    REVIEW_BADGES,
    TEST_BADGES,
    render_ref_labels,
    render_repo_tabs,
    render_tests_badge,
)
from revtrail.web.page_frame import render_page_frame
from revtrail.web.urls import UrlBuilder, get_urls


def configure_templates(app: Flask) -> None:
    app.jinja_options = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True, "cache_size": -1}
    app.jinja_env.loader = PackageLoader("revtrail.templates", "")
    app.jinja_env.filters.update(formatting.FILTERS, explain_reason=explain_reason)
    app.jinja_env.globals.update(
        get_urls=get_urls,
        render_ref_labels=render_ref_labels,
        render_repo_tabs=render_repo_tabs,
        DCO_BADGES=DCO_BADGES,
        REVIEW_BADGES=REVIEW_BADGES,
        TEST_BADGES=TEST_BADGES,
        render_tests_badge=render_tests_badge,
    )


def render_fragment(template: str, **values: Any) -> Markup:
    """Render part of a page with only `values` as its context."""
    return Markup(current_app.jinja_env.get_template(template).render(values))


def render_page(
    template: str, *, status: int = 200, repo: Repository | None = None, urls: UrlBuilder | None = None, **values: Any
) -> Response:
    """Render a page with `repo` (or None) and its `urls` in the context."""
    urls = urls or get_urls(repo)
    frame = render_page_frame(urls, request.environ.get("HTTP_HOST", "Repositories"))
    values |= {"repo": repo, "urls": urls, "frame": frame, "is_sample": get_app_state().settings.is_sample}
    return Response(current_app.jinja_env.get_template(template).render(values), status)
