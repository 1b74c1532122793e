"""The progress of a repository's GitHub import."""

from markupsafe import Markup

from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection
from revtrail.reviews.github.status import load_import_status
from revtrail.web.templating import render_fragment
from revtrail.web.urls import get_urls


def render_github_import(repo: Repository) -> Markup:
    if not (status := load_import_status(get_read_connection(), repo)):
        return Markup()
    return render_fragment("reviews/_github_import.html", status=status, urls=get_urls(repo))
