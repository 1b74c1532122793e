"""Application state and per-request database access, shared by pages and APIs."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from typing import cast
from urllib.parse import SplitResult

from flask import Flask, current_app, g, request
from sqlalchemy import Connection

from revtrail.accounts.oidc import Provider
from revtrail.accounts.services import User, authenticate_token
from revtrail.db.database import Database
from revtrail.errors import NotSignedInError
from revtrail.history.repositories import Repository, RepositoryCache, choose_repository

LOOPBACK_HOSTS = frozenset({"localhost", "127.0.0.1", "::1"})


@dataclass(frozen=True)
class SiteSettings:
    # Accepted values of the Host header. None accepts any.
    allowed_hosts: frozenset[str] | None = LOOPBACK_HOSTS
    # Labels every page as sample data.
    is_sample: bool = False
    is_private: bool = False
    # Has no trailing slash.
    public_url: SplitResult | None = None
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    provider: Provider | None = None


class AppState:
    def __init__(self, database: Database, settings: SiteSettings) -> None:
        self.database, self.settings = database, settings
        self.repository_cache = RepositoryCache(database)

    def attach_to_app(self, app: Flask) -> None:
        app.extensions["revtrail"] = self
        app.teardown_request(lambda _: close_read_connection())


def get_app_state() -> AppState:
    return cast("AppState", current_app.extensions["revtrail"])


def get_read_connection() -> Connection:
    """Return the request's read connection, on which all queries see one snapshot. Write with `open_transaction()`."""
    if "connection" not in g:
        g.connection = get_app_state().database.acquire_reader()
    return cast("Connection", g.connection)


def close_read_connection() -> None:
    """Release the request's snapshot. Call this before slow work, or so that later reads see a write."""
    g.pop("repositories", None)
    if connection := g.pop("connection", None):
        get_app_state().database.release_reader(connection)


def find_request_user() -> User | None:
    """Return the user of the request's session or valid token. A view that writes must authenticate instead."""
    user: User | None = g.get("user")
    if user is None and "HTTP_AUTHORIZATION" in request.environ and (credentials := request.authorization):
        with suppress(NotSignedInError):  # Public data can be read with an invalid token.
            user = authenticate_token(get_read_connection(), credentials.token or credentials.password or "")
    return user


def is_maintainer_request() -> bool:
    user = find_request_user()
    return user is not None and user.is_maintainer


def get_repositories() -> dict[str, Repository]:
    if "repositories" not in g:
        cache = get_app_state().repository_cache
        g.repositories = cache.get_repositories(get_read_connection(), is_maintainer=is_maintainer_request())
    return cast("dict[str, Repository]", g.repositories)


def get_repository(name: str | None) -> Repository:
    """Return the repository called `name`, or the only repository if `name` is None."""
    return choose_repository(get_repositories(), name)


def get_repository_by_id(repo_id: int) -> Repository:
    """Return the repository with `repo_id`, which must be visible to this request."""
    return next(repo for repo in get_repositories().values() if repo.id == repo_id)


def select_repositories(name: str | None) -> list[Repository]:
    return [get_repository(name)] if name else list(get_repositories().values())
