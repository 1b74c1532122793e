"""The endpoints that read, upload and delete test runs."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Annotated

import flask
from flask import Blueprint, request, url_for
from pydantic import BaseModel, BeforeValidator, Field
from spectree import Response
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge
from werkzeug.formparser import FormDataParser

from revtrail.api import test_history
from revtrail.api.openapi import TOKEN_SECURITY, PageSchema, RepositoryParams, spec
from revtrail.api.run_loaders import RUN_ID_DESCRIPTION, OffsetPaging, load_comparison, load_visible_run
from revtrail.errors import InvalidInputError, TooLargeError
from revtrail.history.pins import try_store_pinned_objects
from revtrail.history.repositories import load_repository
from revtrail.http.auth import authenticate_bearer
from revtrail.http.context import close_read_connection, get_app_state, get_read_connection, get_repository
from revtrail.notifications.events import record_test_events
from revtrail.pagination import limit_total_count
from revtrail.results import models, queries
from revtrail.results.comparison import Change
from revtrail.results.listing import ResultFilter, RunTests
from revtrail.results.models import Counts, RunStatus
from revtrail.results.rerun import build_rerun_command
from revtrail.results.schemas import ResultSchema, ResultStatus, RunOnCommitSchema, RunSchema
from revtrail.results.services import Upload, delete_run, require_uploader, resolve_tree_key, store_run

blueprint = Blueprint("runs", __name__)
blueprint.register_blueprint(test_history.blueprint)

_MAX_IN_MEMORY_BYTES = models.MB // 2  # Per file. A larger file is spooled to disk.


class UploadQuery(RepositoryParams):
    commit: str | None = Field(
        default=None,
        description="A sha, branch or tag; all 40 digits if it is not synced yet. By default, the file's header.",
    )
    config: str | None = Field(
        default=None, description="The build or machine. By default, named after the header's build options."
    )
    filter: str | None = Field(default=None, description="Names the selection of a partial JUnit run.")
    build_url: str | None = Field(default=None, description="The CI job's page.")


class UploadHeaders(BaseModel):
    key: str | None = Field(
        default=None, alias="Idempotency-Key", description="Send the same key with every retry of one upload."
    )


@blueprint.post("/runs")
@spec.validate(
    resp=Response(HTTP_201=RunOnCommitSchema, HTTP_200=RunOnCommitSchema),
    tags=["Test results"],
    security=TOKEN_SECURITY,
)
def upload_run(query: UploadQuery, headers: UploadHeaders) -> flask.Response:
    """Upload a run

    The body is a result file, or multipart/form-data with a file for each shard. ComputeLibrary's pretty and
    JSON output and JUnit XML are recognised, also in gzip or in a console log. A repeated Idempotency-Key
    returns 200, with the run that it first stored.
    """
    user, repo, database = authenticate_bearer(), get_repository(query.repo), get_app_state().database
    require_uploader(user)
    close_read_connection()
    with _receive_files() as files:
        upload = Upload(files, query.commit, query.config, query.filter, query.build_url, headers.key)
        with record_test_events(database, repo.id):
            run, is_new = store_run(database, repo, user, upload)
    # A sync may have fetched the commit during the upload.
    repo = load_repository(database, repo.id)
    with database.open_reader() as connection:
        body = RunOnCommitSchema.load_run(connection, repo, run).model_dump_json()
    response = flask.Response(body, 201 if is_new else 200, mimetype="application/json")
    response.location = url_for("api.runs.get_run", run_id=run.id)
    response.call_on_close(lambda: try_store_pinned_objects(database, repo))
    return response


@blueprint.delete("/runs/<int:run_id>")
@spec.validate(
    resp=Response("HTTP_204"),
    tags=["Test results"],
    security=TOKEN_SECURITY,
    path_parameter_descriptions=RUN_ID_DESCRIPTION,
)
def remove_run(run_id: int) -> flask.Response:
    """Delete a run

    Requires its uploader or a maintainer. The commit's status is recomputed from its other runs.
    """
    user = authenticate_bearer()
    _, run = load_visible_run(run_id, uploader=user.name)
    close_read_connection()
    with record_test_events(database := get_app_state().database, run.repo_id):
        delete_run(database, user, run)
    return flask.Response(status=204)


@contextmanager
def _receive_files() -> Iterator[list[tuple[str, IO[bytes]]]]:
    request.max_content_length = models.MAX_UPLOAD_BYTES
    with ExitStack() as spools:

        def create_spool(*_: object, **__: object) -> IO[bytes]:
            return spools.enter_context(tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES))

        try:
            is_multipart = request.mimetype == "multipart/form-data"
            files = _parse_files(create_spool) if is_multipart else [("The upload", _copy_body(create_spool()))]
        except ClientDisconnected:
            raise InvalidInputError(
                "The connection ended before the upload was complete. Nothing was stored."
            ) from None
        except RequestEntityTooLarge:
            raise TooLargeError(
                f"An upload may have {models.MAX_UPLOAD_BYTES // models.MB} MB and {models.MAX_REPORTS:,} files, "
                "each sent with a file name. Compress it with gzip, or send it as several runs."
            ) from None
        yield files


def _parse_files(create_spool: Callable[..., IO[bytes]]) -> list[tuple[str, IO[bytes]]]:
    """`request.files` would leak the files of a rejected upload, and treat a truncated body as an empty one."""
    parser = FormDataParser(
        create_spool, max_form_parts=models.MAX_REPORTS, max_form_memory_size=models.MB, silent=False
    )
    try:
        _, fields, files = parser.parse(
            request.stream, request.mimetype, request.content_length, request.mimetype_params
        )
    except ValueError:
        raise InvalidInputError("The multipart body is truncated or malformed. Nothing was stored.") from None
    if fields:
        raise InvalidInputError(
            f"The part “{next(iter(fields))}” is not a file. Parameters go in the URL; "
            "send each shard with a file name, as curl's -F file=@results.txt does."
        )
    return [
        ("".join(filter(str.isprintable, file.filename or field))[-200:], file.stream)
        for field, file in files.items(multi=True)
    ]


def _copy_body(spool: IO[bytes]) -> IO[bytes]:
    shutil.copyfileobj(request.stream, spool, models.MB)
    return spool


class RunQuery(OffsetPaging, RepositoryParams):
    commit: str | None = Field(default=None, description="Only the runs that count for this sha, branch or tag.")
    config: str | None = None
    status: RunStatus | None = None


class RunList(PageSchema):
    items: list[RunSchema]


@blueprint.get("/runs")
@spec.validate(resp=Response(HTTP_200=RunList), tags=["Test results"])
def list_runs(query: RunQuery) -> RunList:
    """List runs

    Newest first, with those whose commit is not synced yet.
    """
    repo = get_repository(query.repo)
    tree_key = resolve_tree_key(get_read_connection(), repo, query.commit) if query.commit else None
    before = int(query.cursor) if query.cursor else None
    column_values = {"tree_key": tree_key, "config": query.config, "status": query.status}
    page = queries.list_runs(get_read_connection(), repo, query.limit, before, **column_values)
    return RunList(items=[RunSchema.from_run(run, repo.name) for run in page.items], total=page.total, next=page.next)


class RunSource(BaseModel):
    file: str
    format: str = Field(description="acl-pretty, acl-json or junit.")
    runner: str
    tests: int
    header: dict[str, str] = Field(description="ComputeLibrary's header, with `Seed` and `CommandLine`.")


class FailureGroupSchema(BaseModel):
    suite: str
    status: str
    count: int
    message: str
    examples: list[str]
    rerun: str | None = Field(description="A shell command that runs the first example.")


class SuiteCounts(BaseModel):
    name: str
    counts: Counts


class RunDetailSchema(RunOnCommitSchema):
    sources: list[RunSource]
    failure_groups: list[FailureGroupSchema] = Field(description="By suite and similar message: the 50 largest.")
    suites: list[SuiteCounts] = Field(description="Up to 300, those with failures first.")


@blueprint.get("/runs/<int:run_id>")
@spec.validate(
    resp=Response(HTTP_200=RunDetailSchema), tags=["Test results"], path_parameter_descriptions=RUN_ID_DESCRIPTION
)
def get_run(run_id: int) -> RunDetailSchema:
    """Get one run"""
    repo, run = load_visible_run(run_id)
    overview = queries.load_overview(get_read_connection(), run)
    sources = [
        RunSource(
            file=source.file,
            format=source.origin.format,
            runner=source.origin.runner,
            tests=source.tests,
            header=source.origin.header,
        )
        for source in overview.sources
    ]
    groups = [
        FailureGroupSchema(
            suite=group.suite,
            status=group.outcome.status,
            count=group.count,
            message=group.message,
            examples=[example.name for example in group.examples],
            rerun=build_rerun_command(group.examples[0].name, overview.sources[group.report].origin, group.message),
        )
        for group in overview.groups
    ]
    suites = [SuiteCounts(name=suite.name, counts=suite.counts) for suite in overview.suites]
    return RunDetailSchema.load_run(
        get_read_connection(), repo, run, sources=sources, failure_groups=groups, suites=suites
    )


def _split_at_commas(values: list[str]) -> list[str]:
    return [word for value in values for word in value.split(",") if word]


class ResultQuery(OffsetPaging):
    status: Annotated[list[ResultStatus], BeforeValidator(_split_at_commas)] = Field(
        default=[], description="One or more, repeated or with commas."
    )
    q: str = Field(default="", max_length=1000, description="Words that the name must contain, ignoring case.")
    suite: str | None = None


class ResultList(PageSchema):
    items: list[ResultSchema]


@blueprint.get("/runs/<int:run_id>/results")
@spec.validate(
    resp=Response(HTTP_200=ResultList), tags=["Test results"], path_parameter_descriptions=RUN_ID_DESCRIPTION
)
def list_results(run_id: int, query: ResultQuery) -> ResultList:
    """List a run's tests

    Failures first. There are fewer than in `counts` if the file has totals for tests that it does not list.
    """
    _, run = load_visible_run(run_id)
    result_filter = ResultFilter(query.status, query.q, query.suite)
    page = RunTests(get_read_connection(), run).load_page(result_filter, query.start, query.limit)
    items = [ResultSchema.from_result(result) for result in page.results]
    return ResultList(items=items, total=limit_total_count(page.total), next=query.get_next_cursor(page.total))


class RunComparisonQuery(OffsetPaging):
    base: int | None = Field(default=None, description="The run to compare with, instead of the nearest ancestor's.")
    change: Change | None = Field(default=None, description="List only this kind.")


class ChangedResult(ResultSchema):
    change: Change
    base_status: ResultStatus | None


class RunComparison(PageSchema):
    base: RunSchema | None = Field(description="Null if no ancestor has a comparable run.")
    counts: dict[Change, int]
    not_rerun: int = Field(default=0, description="How many tests were last known to fail, and have no result here.")
    items: list[ChangedResult]


@blueprint.get("/runs/<int:run_id>/comparison")
@spec.validate(
    resp=Response(HTTP_200=RunComparison), tags=["Test results"], path_parameter_descriptions=RUN_ID_DESCRIPTION
)
def compare_run(run_id: int, query: RunComparisonQuery) -> RunComparison:
    """Compare a run

    Each test with its last known result in the ancestors' runs of the same configuration, mode and filter, of
    which `base` is the nearest. A new test that fails is listed both as added and as newly failing.
    """
    repo, run = load_visible_run(run_id)
    if not (comparison := load_comparison(repo, run, query.base)):
        return RunComparison(base=None, counts={}, items=[], total=0, next=None)
    changes = comparison.changes.group_by_kind()
    rows = [(kind, number) for kind, numbers in changes.items() if query.change in (None, kind) for number in numbers]
    page_rows = rows[query.start : query.start + query.limit]
    results = comparison.head_tests.load_results([number for _, number in page_rows])
    items = []
    for (kind, number), result in zip(page_rows, results, strict=True):
        base_outcome = comparison.get_base_outcome(number)
        base_status = base_outcome.status if base_outcome else None
        items.append(ChangedResult.from_result(result, change=kind, base_status=base_status))
    return RunComparison(
        base=RunSchema.from_run(comparison.base, repo.name),
        counts={kind: len(numbers) for kind, numbers in changes.items()},
        not_rerun=len(comparison.changes.not_rerun),
        items=items,
        total=limit_total_count(len(rows)),
        next=query.get_next_cursor(len(rows)),
    )
