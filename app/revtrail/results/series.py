"""Aggregates a commit's runs. Its status is the worst of its series, including their unresolved runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from sqlalchemy import Connection, bindparam, select, union

from revtrail.db.bulk import split_into_batches
from revtrail.db.prepared import PreparedQuery
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit, load_tree_ids
from revtrail.history.queries import prepare_commit_select
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params, disable_index, find_nonpublic_shas
from revtrail.results.checks import load_check_results
from revtrail.results.invocation import describe_difference
from revtrail.results.models import Counts, RunStatus, get_worst_status
from revtrail.results.queries import Run, derive_status, find_runs_unfiltered
from revtrail.results.resolution import resolve_runs
from revtrail.results.status import CONFIG_STATUSES, PASSED_ON_RETRY, select_merge_value
from revtrail.results.tables import commit_tests, pull_merges, runs, test_checks

_MAX_REASONS = 10
_OWN_TREE_KEYS = PreparedQuery(
    select(*runs.c["sha", "tree_key"]).where(
        runs.c.sha.in_(bindparam("shas", expanding=True)), disable_index(runs.c.repo_id) == bindparam("repo_id")
    )
)
_TESTED_TREE = PreparedQuery(
    prepare_commit_select(COMMIT.tree).where(COMMIT.sha == bindparam("head_sha"), CONFIG_STATUSES.is_not(None))
)
_MERGE_TREE = PreparedQuery(select_merge_value(pull_merges.c.tree, bindparam("repo_id"), bindparam("head_sha")))


@dataclass(frozen=True)
class SeriesStatus:
    # The newest run.
    run: Run
    earlier_runs: list[Run]
    # The build options and CPU features that distinguish it from the commit's other series of the same label.
    variant: str = ""

    @property
    def open_runs(self) -> list[Run]:
        """The runs that prevent the series from passing, newest first."""
        return [run for run in (self.run, *self.earlier_runs) if run.resolution.status]

    @property
    def status(self) -> RunStatus:
        return get_worst_status(run.resolution.status or RunStatus.PASSED for run in (self.run, *self.earlier_runs))

    @property
    def failure_count(self) -> int:
        return sum(run.resolution.failure_count for run in self.open_runs)

    @property
    def is_truncated(self) -> bool:
        return any(run.is_truncated for run in (self.run, *self.open_runs))

    @property
    def counts(self) -> Counts:
        """The counts of the newest run, with its failures replaced by all failures that are currently open."""
        counts = self.run.counts
        if self.failure_count == counts.failing_count:
            return counts
        closed_count = counts.failing_count - self.run.resolution.failure_count
        return replace(counts, passed=counts.passed + closed_count, failed=self.failure_count, crashed=0)

    @property
    def reasons(self) -> list[str]:
        """The reasons why `status` or `counts` differs from that of the newest run."""
        run = self.run
        open_runs = sorted(self.open_runs, key=lambda run: run.resolution.status is not RunStatus.FAILED)
        is_unchanged = (run.resolution.status, run.resolution.failure_count) == (run.status, run.counts.failing_count)
        reasons = [str(other.resolution.reason) for other in open_runs if other is not run or not is_unchanged]
        if run.status is not RunStatus.PASSED and not run.resolution.status:
            reasons.append(f"Run {run.id} was {run.status}, and runs with another filter have completed its tests.")
        return reasons

    @property
    def on_retry(self) -> bool:
        """Whether the series passed after an earlier run or attempt did not."""
        has_nonpassing_run = any(run.status is not RunStatus.PASSED for run in (self.run, *self.earlier_runs))
        return self.status is RunStatus.PASSED and (self.run.retried_tests > 0 or has_nonpassing_run)


def get_overall_status(series: Iterable[SeriesStatus]) -> RunStatus:
    return get_worst_status(item.status for item in series)


def sort_by_severity(series: Iterable[SeriesStatus]) -> list[SeriesStatus]:
    return sorted(series, key=lambda item: list(RunStatus).index(item.status))


def get_display_status(series: Collection[SeriesStatus]) -> str:
    """Return the overall status, or `PASSED_ON_RETRY`."""
    status = get_overall_status(series)
    return PASSED_ON_RETRY if status is RunStatus.PASSED and any(item.on_retry for item in series) else status


def load_tree_keys(connection: Connection, repo_id: int, shas: Collection[str]) -> dict[str, str]:
    """Return the key of the runs that count for each of `shas`. An unknown commit without runs has none."""
    keys: dict[str, str] = {}
    for batch in split_into_batches(shas):
        own_keys = _OWN_TREE_KEYS.fetch_rows(connection, {"repo_id": repo_id, "shas": batch})
        keys |= {row[0]: row[1] for row in own_keys}
        if other_shas := [sha for sha in batch if sha not in keys]:
            keys |= load_tree_ids(connection, repo_id, other_shas)
    return keys


def load_commit_series(connection: Connection, repo_id: int, shas: Collection[str]) -> dict[str, list[SeriesStatus]]:
    """Return the series of each commit that has runs, ordered by configuration. `shas` must be visible commits."""
    keys = load_tree_keys(connection, repo_id, shas)
    series = load_tree_series(connection, repo_id, set(keys.values()), shas)
    return {sha: series[tree_key] for sha, tree_key in keys.items() if tree_key in series}


def load_tree_series(
    connection: Connection, repo_id: int, tree_keys: Collection[str], visible_shas: Collection[str] = ()
) -> dict[str, list[SeriesStatus]]:
    """Return the series of each of `tree_keys` that has runs, ordered by configuration.

    A sync hides a commit before it changes the key of its runs, so those are omitted unless in `visible_shas`.
    """
    tree_runs = []
    for batch in split_into_batches(tree_keys):
        tree_runs += find_runs_unfiltered(connection, runs.c.tree_key.in_(batch), runs.c.repo_id == repo_id)
    hidden_shas = find_nonpublic_shas(connection, repo_id, {run.sha for run in tree_runs}.difference(visible_shas))
    return _group_series(run for run in tree_runs if run.sha not in hidden_shas)


def _group_series(newest_first: Iterable[Run]) -> dict[str, list[SeriesStatus]]:
    grouped: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in newest_first:
        grouped[run.tree_key, run.series.key].append(run)
    environments: dict[tuple[str, str], set[str]] = defaultdict(set)
    for newest, *_ in grouped.values():
        environments[newest.tree_key, newest.series.config].add(newest.series.environment)
    series_by_key: dict[str, list[SeriesStatus]] = {}
    for newest, *earlier in sorted(grouped.values(), key=lambda group: group[0].series.label):
        variant = describe_difference(newest.series.environment, environments[newest.tree_key, newest.series.config])
        series_by_key.setdefault(newest.tree_key, []).append(SeriesStatus(newest, earlier, variant))
    return series_by_key


def load_merge_series(connection: Connection, repo_id: int, head_sha: str) -> list[SeriesStatus]:
    """Return the series of the newest tested test merge of the visible commit `head_sha`."""
    rows = _MERGE_TREE.fetch_rows(connection, {"repo_id": repo_id, "head_sha": head_sha})
    return next(iter(load_tree_series(connection, repo_id, [tree for (tree,) in rows]).values()), [])


def load_pre_merge_series(
    connection: Connection, repo: Repository, commit: Commit, head_sha: str
) -> list[SeriesStatus]:
    """Return the series of a pull request's head and test merge, except those that count for `commit` itself."""
    params = build_visibility_params(repo, head_sha=head_sha)
    trees = {tree for query in (_TESTED_TREE, _MERGE_TREE) for (tree,) in query.fetch_rows(connection, params)}
    series = load_tree_series(connection, repo.id, trees - {commit.tree})
    return sort_by_severity(item for tree in sorted(series) for item in series[tree])


def load_change_test_status(connection: Connection, repo_id: int, head_sha: str) -> RunStatus | None:
    """Return the worse status of `head_sha`, which need not be indexed, and its test merge. None without evidence."""
    keys = [load_tree_keys(connection, repo_id, [head_sha]).get(head_sha, head_sha)]
    keys += [tree for (tree,) in _MERGE_TREE.fetch_rows(connection, {"repo_id": repo_id, "head_sha": head_sha})]
    query = select(commit_tests.c.status).filter_by(repo_id=repo_id).where(commit_tests.c.tree_key.in_(keys))
    statuses = [RunStatus(status) for status in connection.scalars(query)]
    return get_worst_status(statuses) if statuses else None


def list_open_reasons(series: Iterable[SeriesStatus], run: Run) -> list[str]:
    """Return the reasons, other than the results of `run`, why its commit does not pass under its `config` label."""
    reasons = []
    for item in sort_by_severity(item for item in series if item.run.series.config == run.series.config):
        for other in item.open_runs:
            if other.id != run.id or run.status is RunStatus.PASSED:
                is_variant = other.series.environment != run.series.environment
                difference = describe_difference(other.series.environment, [run.series.environment])
                suffix = f" Run {other.id} differs from this one: {difference}." if is_variant else ""
                reasons.append(f"{other.resolution.reason}{suffix}")
    return reasons[:_MAX_REASONS]


def list_tested_keys(connection: Connection, repo_id: int) -> list[str]:
    """Return the tree keys that have runs, checks or a stored status."""
    tested = (select(table.c.tree_key).filter_by(repo_id=repo_id) for table in (runs, test_checks, commit_tests))
    return list(connection.scalars(union(*tested)))


def assign_tree_key(connection: Connection, repo_id: int, sha: str, tree_key: str) -> None:
    """Move the runs of `sha` to `tree_key`, and recompute the status of each key that gains or loses runs."""
    conditions = runs.c.sha == sha, runs.c.repo_id == repo_id, runs.c.tree_key != tree_key
    if old_keys := set(connection.scalars(select(runs.c.tree_key).where(*conditions))):
        connection.execute(runs.update().where(*conditions), {"tree_key": tree_key})
        for key in (*old_keys, tree_key):
            refresh_tree_status(connection, repo_id, key)


def refresh_tree_status(connection: Connection, repo_id: int, tree_key: str, *, is_append: bool = False) -> None:
    """Recompute all data derived from the runs and checks of `tree_key`. `is_append` is passed to `resolve_runs`."""
    conditions = runs.c.tree_key == tree_key, runs.c.repo_id == repo_id
    commit_runs = find_runs_unfiltered(connection, *conditions)[::-1]
    # The tree check can add or remove a problem after the upload.
    checked_runs = [replace(run, status=derive_status(run.counts, run.problems)) for run in commit_runs]
    resolutions = resolve_runs(connection, checked_runs, is_append=is_append)
    for stored, run in zip(commit_runs, checked_runs, strict=True):
        resolution = resolutions[run.id]
        if (run.status, resolution) != (stored.status, stored.resolution):
            values = {
                "status": run.status,
                "open_status": resolution.status,
                "open_failure_count": resolution.failure_count,
                "open_reason": resolution.reason,
            }
            connection.execute(runs.update().filter_by(id=run.id), values)
    series_by_config: dict[str, list[SeriesStatus]] = defaultdict(list)
    series = _group_series(find_runs_unfiltered(connection, *conditions)).get(tree_key, [])
    for item in series:
        series_by_config[item.run.series.config].append(item)
    checks = load_check_results(connection, repo_id, [tree_key]).get(tree_key, [])
    connection.execute(commit_tests.delete().filter_by(repo_id=repo_id, tree_key=tree_key))
    if statuses := [*(item.status for item in series), *(check.status for check in checks)]:
        configs = {config: get_display_status(config_series) for config, config_series in series_by_config.items()}
        configs |= {check.config: check.status for check in checks}
        row = {"repo_id": repo_id, "tree_key": tree_key, "status": get_worst_status(statuses), "configs": configs}
        connection.execute(commit_tests.insert(), row | {"has_runs": bool(series)})
