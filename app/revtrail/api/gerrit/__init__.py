"""Gerrit-compatible REST API for changes, projects and accounts."""

from flask import Flask

from revtrail.api.gerrit.routes import blueprint


def register_routes(app: Flask) -> None:
    app.register_blueprint(blueprint)
