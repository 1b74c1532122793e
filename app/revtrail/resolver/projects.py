"""Matches the project in a URL to tracked repositories, whose names the operator may have chosen freely."""

import re
from collections.abc import Sequence

from sqlalchemy import Connection

from revtrail.history.columns import COMMIT, REVIEW_LINK
from revtrail.history.queries import join_review_links, select_commits
from revtrail.history.repositories import Repository
from revtrail.history.settings import derive_repository_name, normalize_repository_name
from revtrail.resolver.models import ReviewReference
from revtrail.resolver.urls import parse_url_reference

_REVIEW_LINK_SAMPLE_SIZE = 50
_SOURCE_HOST = re.compile(r"(?:\w+://)?[^/:]+(?::[0-9]+(?=/))?[:/]")


def _normalize_project(name: str) -> str:
    return normalize_repository_name(name).lower()


def _get_upstream_project(repo: Repository) -> str | None:
    """Return the project's path on the server that `repo` mirrors, if that is known."""
    if repo.settings.github:
        return _normalize_project(repo.settings.github)
    is_remote = repo.is_mirror and not repo.source.startswith("file:")
    return _normalize_project(_SOURCE_HOST.sub("", repo.public_source, count=1)) if is_remote else None


def _load_project_names(connection: Connection, repo: Repository) -> set[str]:
    """Return the name of `repo`, its source's, and the projects in its newest Reviewed-on links."""
    query = join_review_links(select_commits([repo], REVIEW_LINK.url)).order_by(COMMIT.id.desc())
    links = map(parse_url_reference, connection.scalars(query.limit(_REVIEW_LINK_SAMPLE_SIZE)))
    names = {link.project for link in links if isinstance(link, ReviewReference)}
    names |= {repo.name, derive_repository_name(repo.source), _get_upstream_project(repo) or ""}
    return {_normalize_project(name) for name in names if name}


def find_project_repositories(connection: Connection, repos: Sequence[Repository], project: str) -> list[Repository]:
    """Return the members of `repos` that are named `project` or, failing that, share a name or its last segment."""
    project = _normalize_project(project)
    if named := [repo for repo in repos if project in (repo.name.lower(), _get_upstream_project(repo))]:
        return named
    names = {repo: _load_project_names(connection, repo) for repo in repos}
    last_segment = project.rpartition("/")[2]
    return [repo for repo in repos if project in names[repo]] or [
        repo for repo in repos if any(name.rpartition("/")[2] == last_segment for name in names[repo])
    ]


def is_other_fork(repo: Repository, project: str) -> bool:
    """Return whether `project` is known to differ from the upstream of `repo`. Each fork numbers its pull requests."""
    upstream = _get_upstream_project(repo)
    return upstream is not None and _normalize_project(project) not in (upstream, repo.name.lower())
