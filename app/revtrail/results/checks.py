"""The stored results of the GitHub checks that an operator has named as tests."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, select

from revtrail.db.bulk import split_into_batches
from revtrail.results.models import RunStatus
from revtrail.results.tables import test_checks


class CheckResult(NamedTuple):
    name: str
    status: RunStatus
    url: str | None
    # The head of the pull request that it was reported on.
    sha: str

    @property
    def config(self) -> str:
        """Its name among the configurations of a commit."""
        return f"{self.name} (GitHub)"


def load_check_results(
    connection: Connection, repo_id: int, tree_keys: Collection[str] | None = None
) -> dict[str, list[CheckResult]]:
    """Return the results of `tree_keys`, or of all keys if it is None."""
    query = select(*test_checks.c["tree_key", "sha", "checks"]).filter_by(repo_id=repo_id)
    batch_queries = [query.where(test_checks.c.tree_key.in_(batch)) for batch in split_into_batches(tree_keys or ())]
    return {
        tree_key: [CheckResult(name, RunStatus(status), url, sha) for name, status, url in checks]
        for batch_query in ([query] if tree_keys is None else batch_queries)
        for tree_key, sha, checks in connection.execute(batch_query)
    }


def replace_check_results(connection: Connection, repo_id: int, tree_key: str, results: list[CheckResult]) -> None:
    """Replace the results of `tree_key`. All `results` have the same `sha`."""
    connection.execute(test_checks.delete().filter_by(repo_id=repo_id, tree_key=tree_key))
    if results:
        checks = [[result.name, result.status, result.url] for result in results]
        row = {"repo_id": repo_id, "tree_key": tree_key, "sha": results[0].sha, "checks": checks}
        connection.execute(test_checks.insert(), row)
