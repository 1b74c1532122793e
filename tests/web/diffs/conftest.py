import threading

import pytest
from flask import render_template_string
from markupsafe import Markup
from werkzeug.serving import make_server

from revtrail.http.context import get_repository
from revtrail.web.diffs.components import Comparison, render_diff
from revtrail.web.urls import get_urls
from tests.support.diff_history import NOTES, build_history
from tests.support.repositories import Repository
from tests.support.service import create_service


@pytest.fixture(scope="package")
def history(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("diffs") / "source")
    build_history(source)
    return source


@pytest.fixture(scope="package")
def diff_service(history, tmp_path_factory):
    """A service that tracks `history` as `demo`. /review embeds the diff of `basic`, as a review page does."""
    object_ids = [history.get_sha(revision) for revision in ("root", "root^{tree}", "basic", "basic^{tree}")]

    def show_review():
        repo = get_repository("demo")
        notes = {location: Markup("<q>{} {} {}</q>").format(*location) for location in NOTES}
        return render_template_string(
            """<!doctype html><link rel="stylesheet" href="{{ urls.build_asset_url('site.css') }}">
            {% include "diffs/assets.html" %}{{ diff }}""",
            urls=get_urls(repo),
            diff=render_diff(Comparison(repo.git, *object_ids), get_urls(repo), notes=notes, commentable=True),
        )

    with create_service(tmp_path_factory) as service:
        service.app.add_url_rule("/review", view_func=show_review)
        service.add_repository(history)
        yield service


@pytest.fixture(scope="package")
def diff_service_url(diff_service):
    server = make_server("127.0.0.1", 0, diff_service.app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
