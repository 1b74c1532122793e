"""JSON schemas of test runs."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from revtrail.history.commits import find_commit
from revtrail.history.repositories import Repository
from revtrail.results import listing, models, queries, series

ResultStatus = Literal["passed", "failed", "crashed", "expected_failure", "skipped", "not_run", "unknown"]
TRUNCATED_DESCRIPTION = "The output is not complete, so the counts may lack tests and failures."


class RunSchema(BaseModel):
    id: int
    repo: str
    commit: str = Field(description="Where it ran. It counts for every commit with the same tree.")
    pull_request: int | None = Field(description="Set if `commit` is a test merge, from refs/pull/N/merge.")
    config: str
    mode: str = Field(description="ComputeLibrary's dataset mode. Empty for JUnit.")
    filter: str = Field(description="Empty if every test was selected.")
    status: models.RunStatus
    counts: models.Counts
    truncated: bool = Field(description=TRUNCATED_DESCRIPTION)
    reasons: list[str] = Field(description="Why the status is not `passed`.")
    warnings: list[str]
    build_url: str | None
    uploader: str
    uploaded: datetime

    @classmethod
    def from_run(cls, run: queries.Run, repo: str, **extra_fields: object) -> Self:
        failures = models.Counts(failed=run.counts.failed, crashed=run.counts.crashed)
        fields = {
            "id": run.id,
            "repo": repo,
            "commit": run.sha,
            "pull_request": run.pull_number,
            "config": run.series.config,
            "mode": run.series.mode,
            "filter": run.series.filter,
            "status": run.status,
            "counts": run.counts,
            "truncated": run.is_truncated,
            "reasons": [f"{failures.format_summary()}.", *run.problems] if failures.failing_count else run.problems,
            "warnings": run.warnings,
            "build_url": run.build_url,
            "uploader": run.uploader,
            "uploaded": run.uploaded_at,
        }
        return cls.model_validate(fields | extra_fields)


class RunOnCommitSchema(RunSchema):
    commit_known: bool = Field(description="False if the repository has no such commit, or has not synced it yet.")
    commit_status: models.RunStatus = Field(description="Of all runs on the commit's tree.")
    config_status: models.RunStatus = Field(description="Of the commit's runs with this `config`. Gate on this.")
    config_reasons: list[str] = Field(description="What other runs with this `config` leave open: up to 10.")

    @classmethod
    def load_run(cls, connection: Connection, repo: Repository, run: queries.Run, **extra_fields: object) -> Self:
        commit_series = series.load_commit_series(connection, repo.id, [run.sha]).get(run.sha, [])
        config_series = [item for item in commit_series if item.run.series.config == run.series.config]
        if not config_series:
            raise queries.build_missing_run_error(run.id)
        is_synced = run.pull_number is not None or find_commit(connection, repo, run.sha) is not None
        unknown_warning = (
            f"{repo.name} has no commit {run.sha}. The run is stored, and counts once a sync brings that commit. "
            "Check the id if it was pushed already. A sync must see a test merge before refs/pull/N/merge moves on."
        )
        return cls.from_run(
            run,
            repo.name,
            warnings=run.warnings if is_synced else [*run.warnings, unknown_warning],
            commit_known=is_synced,
            commit_status=series.get_overall_status(commit_series),
            config_status=series.get_overall_status(config_series),
            config_reasons=series.list_open_reasons(commit_series, run),
            **extra_fields,
        )


class SeriesStatusSchema(BaseModel):
    config: str
    mode: str
    filter: str
    variant: str = Field(description="The build options and CPU features that differ within this `config`.")
    status: models.RunStatus
    reasons: list[str] = Field(description="Why `status` or `counts` differs from that of the newest run.")
    on_retry: bool = Field(description="It passed, but an earlier run or attempt did not.")
    counts: models.Counts = Field(description="Those of the newest run, with the failures that are open now.")
    truncated: bool = Field(description=TRUNCATED_DESCRIPTION)
    run: int = Field(description="The newest run.")
    commit: str = Field(description="Where that ran: this commit, another with the same tree, or a test merge.")
    earlier_runs: list[int]

    @classmethod
    def from_status(cls, status: series.SeriesStatus) -> Self:
        run = status.run
        return cls(
            config=run.series.config,
            mode=run.series.mode,
            filter=run.series.filter,
            variant=status.variant,
            status=status.status,
            reasons=status.reasons,
            on_retry=status.on_retry,
            counts=status.counts,
            truncated=status.is_truncated,
            run=run.id,
            commit=run.sha,
            earlier_runs=[earlier.id for earlier in status.earlier_runs],
        )


class ResultSchema(BaseModel):
    test: int = Field(description="The test's number in its repository, for `/tests/{test}`.")
    name: str
    status: ResultStatus | None = Field(description="Null only for a test that a comparison lists as removed.")
    on_retry: bool
    message: str | None

    @classmethod
    def from_result(cls, result: listing.Result, **extra_fields: object) -> Self:
        fields = {
            "test": result.test.number,
            "name": result.test.name,
            "status": result.outcome.status if result.outcome else None,
            "on_retry": result.outcome is models.Outcome.PASSED_ON_RETRY,
            "message": result.message.text if result.message else None,
        }
        return cls.model_validate(fields | extra_fields)
