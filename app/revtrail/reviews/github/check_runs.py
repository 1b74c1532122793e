"""Drops the check runs that a later run of the same check has superseded.

GitHub's `filter=latest` applies within a check suite, and each new run of a workflow on a commit is a new suite. The
name alone does not identify a check: two workflows can each have a job named "build".
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from revtrail.reviews.github.schemas import CheckRunSchema, WorkflowRunSchema


def has_repeated_names(runs: Sequence[CheckRunSchema]) -> bool:
    return len({run.name for run in runs}) < len(runs)


def drop_superseded_runs(
    runs: Iterable[CheckRunSchema], workflow_runs: Iterable[WorkflowRunSchema]
) -> list[CheckRunSchema]:
    workflow_by_suite = {run.check_suite_id: (run.workflow_id, run.event) for run in workflow_runs}
    runs_by_check = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.id):
        workflow = workflow_by_suite.get(run.check_suite.id) if run.check_suite else None
        runs_by_check[run.name, run.app.id if run.app else None, workflow].append(run)
    return [
        run
        for (_, _, workflow), (*earlier_runs, latest) in runs_by_check.items()
        for run in (*earlier_runs, latest)
        if run is latest or not ((workflow and run.check_suite != latest.check_suite) or _ends_before(run, latest))
    ]


def _ends_before(run: CheckRunSchema, later_run: CheckRunSchema) -> bool:
    """Return whether `later_run` can be a repetition of `run`. Concurrent runs are different checks."""
    if run.completed_at and later_run.started_at:
        return run.completed_at <= later_run.started_at
    return run.status == "completed"
