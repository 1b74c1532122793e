"""Serves the stylesheet, scripts and icon at URLs that contain a hash of their content."""

import hashlib
import mimetypes
from functools import cache
from importlib.resources import files

from flask import Blueprint, Response

from revtrail.errors import NotFoundError
from revtrail.http.auth import allow_anonymous

blueprint = Blueprint("assets", __name__)


@cache
def _load_assets() -> dict[str, bytes]:
    """Return the static files by name. `site.css` concatenates all stylesheets, the shared `_*.css` first."""
    directory = files("revtrail.templates") / "static"
    assets = {file.name: file.read_bytes() for file in directory.iterdir() if file.is_file()}
    stylesheets = sorted((directory / "css").iterdir(), key=lambda file: (not file.name.startswith("_"), file.name))
    return assets | {"site.css": b"\n".join(stylesheet.read_bytes() for stylesheet in stylesheets)}


@cache
def _compute_version() -> str:
    return hashlib.sha256(b"".join(content for _, content in sorted(_load_assets().items()))).hexdigest()[:10]


def get_asset_path(name: str) -> str:
    return f"/-/static/{_compute_version()}/{name}"


@blueprint.get("/-/static/<version>/<name>")
@allow_anonymous
def serve_asset(version: str, name: str) -> Response:
    if name not in _load_assets():
        raise NotFoundError(f"There is no file named {name}.")
    response = Response(_load_assets()[name], mimetype=mimetypes.guess_type(name)[0])
    if version == _compute_version():
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    return response


@blueprint.get("/robots.txt")
@allow_anonymous
def serve_robots_txt() -> Response:
    """Disallow all crawling, which would otherwise request every archive and blame of every commit."""
    return Response("User-agent: *\nDisallow: /\n", mimetype="text/plain")
