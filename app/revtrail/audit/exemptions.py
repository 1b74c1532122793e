"""The commits that a repository's policy exempts from a requirement of its audits."""

from collections.abc import Iterable

from sqlalchemy import Connection

from revtrail.audit.models import Requirement
from revtrail.history.intervals import IntervalSet
from revtrail.history.repositories import Repository
from revtrail.releases.queries import get_bot_bump_numbers


def load_exempt_bumps(
    connection: Connection, repo: Repository, requirements: Iterable[Requirement], numbers: IntervalSet
) -> dict[Requirement, IntervalSet]:
    """Return by requirement the release bots' version bumps among `numbers`. They still need their sign-off."""
    bumps = get_bot_bump_numbers(connection, repo) & numbers
    return {requirement: bumps for requirement in requirements if bumps and requirement != "dco"}
