"""Keeps a search of a repository that has no index yet from reading as "no matches"."""

from collections.abc import Collection

from revtrail.errors import UnavailableError
from revtrail.history.repositories import Repository


def list_unindexed(repos: Collection[Repository]) -> list[Repository]:
    return [repo for repo in repos if repo.index_digest is None]


def has_no_index(repos: Collection[Repository]) -> bool:
    return bool(repos) and len(list_unindexed(repos)) == len(repos)


def require_index(repos: Collection[Repository]) -> None:
    """Raise `UnavailableError` if none of `repos` has finished its first sync."""
    if has_no_index(repos):
        names = ", ".join(repo.name for repo in repos)
        raise UnavailableError(f"Nothing is indexed yet: the first sync of {names} has not finished.")
