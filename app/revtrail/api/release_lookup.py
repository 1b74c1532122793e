"""Resolves a reference, and checks each of its targets against a release. Shared by the page and the API."""

from sqlalchemy import Connection

from revtrail.errors import NotFoundError
from revtrail.history.repositories import Repository
from revtrail.release_notes.membership import Membership, MembershipChecker
from revtrail.releases.queries import find_latest_release, get_release
from revtrail.resolver.models import ChangeTarget, CommitTarget, TicketTarget
from revtrail.resolver.queries import resolve_reference

_MAX_TARGET_COUNT = 10


def look_up_reference(connection: Connection, repo: Repository, text: str, tag: str | None) -> list[Membership]:
    """Return an answer for each target of `text`. `tag` defaults to the latest release."""
    release = get_release(connection, repo, tag) if tag else find_latest_release(connection, repo)
    if release is None:
        raise NotFoundError(f"{repo.name} has no release whose commits are known.")
    checker, memberships = MembershipChecker(connection, repo, release), []
    for target in resolve_reference(connection, [repo], text)[:_MAX_TARGET_COUNT]:
        match target:
            case CommitTarget():
                memberships.append(checker.check_commit(target.commit))
            # An inexact change has the same number in another project.
            case ChangeTarget(is_exact=True):
                memberships.append(checker.check_change(target.change))
            case TicketTarget():
                memberships.append(checker.check_ticket(target.key))
    if not memberships:
        raise NotFoundError(f"{text.strip()} names no commit, review, pull request or ticket in {repo.name}.")
    return memberships
