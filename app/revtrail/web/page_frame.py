"""Renders the parts of `base.html` that are the same on every page of a repository, once per process."""

from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached
from flask import current_app
from markupsafe import Markup

from revtrail.web.urls import UrlBuilder


class PageFrame(NamedTuple):
    asset_links: Markup
    empty_search_box: Markup
    site_links: Markup
    repo_links: Markup


@cached(LRUCache(256), key=lambda urls, host: (urls.root, urls.host, urls.repository, host), lock=Lock())
def render_page_frame(urls: UrlBuilder, host: str) -> PageFrame:
    module = current_app.jinja_env.get_template("_frame.html").make_module({"urls": urls, "host": host})
    return PageFrame._make(getattr(module, name) for name in PageFrame._fields)
