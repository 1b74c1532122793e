"""Loads the runs, comparisons and tests that a request refers to. Shared by the pages and the API."""

from pydantic import Field

from revtrail.api.openapi import PaginationParams
from revtrail.errors import InvalidInputError, NotFoundError
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection, get_repositories
from revtrail.results.baseline import Comparison, compare_runs, compare_with_baseline
from revtrail.results.queries import MAX_ID, Run, load_run, locate_run
from revtrail.results.storage import TestRecord, find_test

RUN_ID_DESCRIPTION = {"run_id": "The run's `id`."}


class OffsetPaging(PaginationParams):
    """Offset pagination. A run is immutable, so an offset into it is a stable cursor."""

    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,9}$", description="The `next` of the previous page.")

    @property
    def start(self) -> int:
        return int(self.cursor or 0)

    def get_next_cursor(self, total: int) -> str | None:
        return str(self.start + self.limit) if self.start + self.limit < total else None


def load_visible_run(run_id: int, uploader: str | None = None) -> tuple[Repository, Run]:
    return locate_run(get_read_connection(), get_repositories().values(), run_id, uploader)


def load_repository_run(repo: Repository, run_id: int) -> Run:
    return load_run(get_read_connection(), repo, run_id)


def load_comparison(repo: Repository, run: Run, base_id: int | None) -> Comparison | None:
    """Compare `run` with the run `base_id` or, if that is None, with its baseline. Return None without a baseline."""
    if base_id is None:
        return compare_with_baseline(get_read_connection(), repo, run)
    base = load_repository_run(repo, base_id)
    for operand in (base, run):
        if not operand.comparable:
            raise InvalidInputError(f"Run {operand.id} has no per-test outcomes, so it cannot be compared.")
    return compare_runs(get_read_connection(), base, run)


def load_test(repo: Repository, number: int) -> TestRecord:
    if number <= MAX_ID and (test := find_test(get_read_connection(), repo, number)):
        return test
    raise NotFoundError(f"{repo.name} has no test number {number}.")
