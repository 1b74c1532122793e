"""The endpoints for changes, including POST review, the only write."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from operator import attrgetter
from typing import Annotated, Literal

from flask import Response, request
from pydantic import BaseModel, Field, ValidationError

from revtrail.api.gerrit.accounts import find_viewer_account, require_caller, select_account, serialize_account
from revtrail.api.gerrit.lookup import LoadedChange
from revtrail.api.gerrit.protocol import (
    Json,
    build_json_response,
    format_timestamp,
    omit_unset_fields,
    parse_int_parameter,
)
from revtrail.api.gerrit.serializers import (
    Options,
    parse_options,
    serialize_change,
    serialize_changes,
    serialize_included_in,
    serialize_message,
    serialize_reviewers,
)
from revtrail.errors import InvalidInputError, NotAllowedError, NotFoundError
from revtrail.history.commits import find_commits
from revtrail.http.context import close_read_connection, get_app_state, get_read_connection, get_repositories
from revtrail.http.problems import format_validation_error
from revtrail.reviews.models import Comment, CommentInput, CommentRange, ReviewInput
from revtrail.reviews.queries import list_merged_commits, load_activities
from revtrail.reviews.services import publish_review
from revtrail.search.changes import ChangeSearch
from revtrail.sync.review_updates import apply_review_updates

MAX_PAGE_SIZE = 500
MAX_QUERY_COUNT = 10
# Line counts that are not stored require a diff. After this timeout it is skipped, so that clients do not time out.
_DIFFSTAT_TIMEOUT_SECONDS = 2
_DETAIL_OPTIONS = ("LABELS", "DETAILED_LABELS", "DETAILED_ACCOUNTS", "MESSAGES", "REVIEWER_UPDATES")
# Any other list omits reviewers, which saves parsing each commit message.
_REVIEWER_OPTIONS = ("DETAILED_LABELS", "REVIEWER_UPDATES")

_Position = Annotated[int, Field(ge=0, lt=2**31)]


def query_changes() -> list[Json] | list[list[Json]]:
    queries = [*request.args.getlist("q"), *request.args.getlist("query")] or ["status:open"]
    if len(queries) > MAX_QUERY_COUNT:
        raise InvalidInputError(f"A request can have at most {MAX_QUERY_COUNT} queries; got {len(queries)}.")
    deadline = time.monotonic() + _DIFFSTAT_TIMEOUT_SECONDS
    results = [_run_query(query, parse_options(), deadline) for query in queries]
    return results if len(results) > 1 else results[0]


def _run_query(query: str, options: Options, deadline: float) -> list[Json]:
    connection, repos = get_read_connection(), {repo.id: repo for repo in get_repositories().values()}
    search = ChangeSearch(connection, list(repos.values()), query, find_viewer_account())
    limit = min(parse_int_parameter("n", "limit") or MAX_PAGE_SIZE, MAX_PAGE_SIZE)
    changes, has_more = search.fetch_at_offset(parse_int_parameter("S", "start"), limit)
    activities = load_activities(
        connection,
        repos.values(),
        changes,
        include_discussion="MESSAGES" in options,
        include_trailer_accounts=not options.isdisjoint(_REVIEWER_OPTIONS),
    )
    loaded_changes = [LoadedChange(repos[change.repo_id], change, activities[change.id]) for change in changes]
    infos = serialize_changes(loaded_changes, options, deadline)
    if has_more:
        infos[-1]["_more_changes"] = True
    return infos


def get_change(change: LoadedChange) -> Json:
    return serialize_change(change, parse_options())


def get_detail(change: LoadedChange) -> Json:
    return serialize_change(change, parse_options(*_DETAIL_OPTIONS))


def get_topic(change: LoadedChange) -> str:
    return change.change.topic or ""


def get_hashtags(change: LoadedChange) -> list[str]:
    return list(change.change.hashtags)


def get_included_in(change: LoadedChange) -> Json:
    """Include the merged commit, which differs from the current patch set's after a squash or a rebase."""
    current = find_commits(get_read_connection(), change.repo, [change.change.sha]).values()
    merged = list_merged_commits(get_read_connection(), change.repo, change.change)
    return serialize_included_in(change.repo, [*current, *merged[:1]])


def list_messages(change: LoadedChange) -> list[Json]:
    return [serialize_message(message) for message in change.activity.messages]


def get_message(change: LoadedChange, name: str) -> Json:
    for message in change.activity.messages:
        if message.id == name:
            return serialize_message(message)
    raise NotFoundError(f"Not found: {name}")


def list_comments(change: LoadedChange, revision: str | None = None) -> Json:
    by_path = defaultdict(list)
    for comment in sorted(_filter_comments(change, revision), key=attrgetter("path", "patch_set", "line")):
        by_path[comment.path].append(_serialize_comment(change, comment))
    return dict(by_path)


def get_comment(change: LoadedChange, revision: str, name: str) -> Json:
    for comment in _filter_comments(change, revision):
        if comment.id == name:
            return {"path": comment.path, **_serialize_comment(change, comment)}
    raise NotFoundError(f"Not found: {name}")


def _filter_comments(change: LoadedChange, revision: str | None) -> Iterable[Comment]:
    number = revision and change.resolve_revision(revision).number
    return [comment for comment in change.activity.comments if not number or comment.patch_set == number]


def _serialize_comment(change: LoadedChange, comment: Comment) -> Json:
    shas = (patch_set.sha for patch_set in change.activity.patch_sets if patch_set.number == comment.patch_set)
    return omit_unset_fields(
        id=comment.id,
        patch_set=comment.patch_set or None,
        side="PARENT" if comment.side < 1 else None,
        parent=-comment.side if comment.side < 0 else None,
        line=comment.line or None,
        range=asdict(comment.span) if comment.span else None,
        in_reply_to=comment.parent_id,
        message=comment.text,
        updated=format_timestamp(comment.time),
        author=serialize_account(comment.author),
        commit_id=next(shas, None),
        tag=comment.tag,
        source=comment.source,
    ) | {"unresolved": comment.unresolved}


def get_empty_comment_map(change: LoadedChange, revision: str | None = None) -> Json:
    """Return an empty map: this API does not expose drafts, and robot comments are not imported."""
    return {}


def list_reviewers(change: LoadedChange, revision: str = "current", account: str | None = None) -> list[Json]:
    """Return a list, even if `account` selects a single reviewer."""
    infos = serialize_reviewers(change.activity, change.resolve_revision(revision).number)
    return [infos[select_account(account, list(infos))]] if account else list(infos.values())


def list_votes(change: LoadedChange, account: str, revision: str = "current") -> dict[str, int]:
    votes = change.activity.get_votes(change.resolve_revision(revision).number)
    reviewers = [reviewer.account for reviewer in change.activity.reviewers]
    voter = select_account(account, reviewers + [vote.account for vote in votes])
    return {vote.label: vote.value for vote in votes if vote.account == voter}


class _RangeSchema(BaseModel):
    start_line: _Position
    start_character: _Position = 0
    end_line: _Position
    end_character: _Position = 0


class _CommentInputSchema(BaseModel):
    message: str | None = None
    line: _Position | None = None
    range: _RangeSchema | None = None
    side: Literal["REVISION", "PARENT"] | None = None
    in_reply_to: str | None = None
    unresolved: bool | None = None

    def to_comment_input(self, path: str) -> CommentInput:
        return CommentInput(
            text=self.message or "",
            path=path,
            line=self.line or 0,
            span=CommentRange(**self.range.model_dump()) if self.range else None,
            side=0 if self.side == "PARENT" else 1,
            parent_id=self.in_reply_to,
            unresolved=self.unresolved,
        )


class _ReviewerInputSchema(BaseModel):
    reviewer: str | int


class _ReviewInputSchema(BaseModel):
    message: str | None = None
    tag: str | None = None
    labels: dict[str, int] | None = None
    comments: dict[str, list[_CommentInputSchema]] | None = None
    reviewers: list[_ReviewerInputSchema] | None = None
    on_behalf_of: str | int | None = None


def post_review(change: LoadedChange, revision: str) -> Response:
    user, body = require_caller(), _read_body()
    if body.on_behalf_of is not None:
        raise NotAllowedError("A review cannot be posted on behalf of another account.")
    review = ReviewInput(
        patch_set=change.resolve_revision(revision).number,
        message=body.message or "",
        votes=body.labels or {},
        tag=body.tag or None,
        reviewers=[str(entry.reviewer) for entry in body.reviewers or ()],
        comments=[
            comment.to_comment_input(path) for path, comments in (body.comments or {}).items() for comment in comments
        ],
    )
    database = get_app_state().database
    close_read_connection()
    applied_votes = publish_review(database, change.repo, change.change, user, review)
    response = build_json_response(omit_unset_fields(labels=applied_votes or None))
    response.call_on_close(lambda: apply_review_updates(database, change.repo, has_votes=bool(review.votes)))
    return response


def _read_body() -> _ReviewInputSchema:
    if not request.is_json:
        raise InvalidInputError("Send the review as JSON, with Content-Type: application/json.")
    try:
        return _ReviewInputSchema.model_validate_json(request.get_data())
    except ValidationError as error:
        raise InvalidInputError(format_validation_error(error.errors()[0])) from None
