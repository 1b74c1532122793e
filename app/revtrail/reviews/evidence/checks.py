"""Converts the GitHub checks that an operator has named as tests into test results."""

from collections import defaultdict
from fnmatch import fnmatchcase

from sqlalchemy import Connection, select

from revtrail.history.repositories import Repository
from revtrail.results.checks import CheckResult
from revtrail.results.models import RunStatus
from revtrail.results.tree_keys import resolve_tree_keys
from revtrail.reviews.models import CheckStatus
from revtrail.reviews.tables import changes, checks, patch_sets

# Any other status is incomplete.
_RUN_STATUSES: dict[str, RunStatus] = {CheckStatus.PASSED: RunStatus.PASSED, CheckStatus.FAILED: RunStatus.FAILED}


def is_matching_check(name: str, pattern: str) -> bool:
    """Equality comes first, because the name of a check can contain brackets."""
    return name == pattern or fnmatchcase(name, pattern)


def collect_check_results(connection: Connection, repo: Repository) -> dict[str, list[CheckResult]]:
    """Return the results of the named checks by tree key. Of several heads with one tree, the newest counts."""
    if not (patterns := repo.settings.test_checks):
        return {}
    query = (
        select(*checks.c["sha", "name", "status", "url"])
        .join_from(checks, changes)
        .where(changes.c.repo_id == repo.id, changes.c.visible)
    )
    all_names = connection.scalars(query.with_only_columns(checks.c.name).distinct())
    names = [name for name in all_names if any(is_matching_check(name, pattern) for pattern in patterns)]
    query = query.join(patch_sets, (patch_sets.c.change == checks.c.change) & (patch_sets.c.sha == checks.c.sha))
    query = query.where(checks.c.name.in_(names)).order_by(patch_sets.c.time, *patch_sets.primary_key, checks.c.serial)
    results_by_sha: dict[str, list[CheckResult]] = defaultdict(list)
    for sha, name, status, url in connection.execute(query):
        results_by_sha[sha].append(CheckResult(name, _RUN_STATUSES.get(status, RunStatus.INCOMPLETE), url, sha))
    tree_keys = resolve_tree_keys(connection, repo, results_by_sha)
    return {tree_keys[sha]: _complete_results(results, patterns) for sha, results in results_by_sha.items()}


def _complete_results(results: list[CheckResult], patterns: list[str]) -> list[CheckResult]:
    """Return the worst result for each name, and an incomplete one for each of `patterns` that matches none."""
    worst_last = sorted(results, key=lambda result: list(RunStatus).index(result.status), reverse=True)
    by_name = {result.name: result for result in worst_last}
    missing = [pattern for pattern in patterns if not any(is_matching_check(name, pattern) for name in by_name)]
    by_name |= {pattern: CheckResult(pattern, RunStatus.INCOMPLETE, None, results[0].sha) for pattern in missing}
    return sorted(by_name.values())
