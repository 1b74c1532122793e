"""URL converter for routes of the form `/<repo:name>/+command`."""

from flask import Flask
from werkzeug.routing import PathConverter


class RepositoryConverter(PathConverter):
    """Matches a repository name, which ends before the first segment that starts with `+`."""

    regex = r"[^/+][^/]*(?:/[^/+][^/]*)*"
    part_isolating = False
    # Tried before the Gitiles route, which matches any path.
    weight = PathConverter.weight - 1


def configure_routing(app: Flask) -> None:
    """Configure the URL map. Call it before any route is added."""
    app.url_map.converters["repo"] = RepositoryConverter
    app.url_map.merge_slashes = False
