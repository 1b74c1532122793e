"""Schemas for the fields of GitHub's responses that the import uses.

The client library's models require every documented field, so one unused field could fail a page's validation.
"""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field

from revtrail.reviews.maintainers import DELETED_LOGIN
from revtrail.shas import SHA_PATTERN

Sha = Annotated[str, Field(pattern=f"^{SHA_PATTERN}$")]


def _validate_url(url: str) -> str:
    urlsplit(url)  # Raises `ValueError` for a malformed host.
    return url


class UserSchema(BaseModel):
    # This object can be empty for a commit whose author has no GitHub account.
    id: int = 0
    login: str = DELETED_LOGIN


class LabelSchema(BaseModel):
    name: str


class PullRefSchema(BaseModel):
    ref: str
    sha: Sha


class PullSchema(BaseModel):
    number: int
    html_url: Annotated[str, AfterValidator(_validate_url)]
    state: str
    title: str
    body: str | None
    user: UserSchema | None
    draft: bool = False
    labels: list[LabelSchema]
    requested_reviewers: list[UserSchema] | None = None
    head: PullRefSchema
    base: PullRefSchema
    created_at: AwareDatetime
    updated_at: AwareDatetime
    merged_at: AwareDatetime | None
    # Absent since API version 2026-03-10. It can be GitHub's test merge, even for a merged pull request.
    merge_commit_sha: str | None = None


class ReviewSchema(BaseModel):
    id: int
    user: UserSchema | None
    state: str
    body: str
    commit_id: Sha | None
    author_association: str
    # None for a pending review.
    submitted_at: AwareDatetime | None = None


class ReviewCommentSchema(BaseModel):
    id: int
    pull_request_review_id: int | None
    in_reply_to_id: int | None = None
    user: UserSchema | None
    body: str
    path: str
    side: str | None = None
    start_side: str | None = None
    diff_hunk: str = ""
    # Where GitHub places the comment now. `line` is None if the commented code has changed.
    commit_id: str | None = None
    line: int | None = None
    start_line: int | None = None
    original_commit_id: Sha
    original_line: int | None = None
    original_start_line: int | None = None
    subject_type: str | None = None
    created_at: AwareDatetime


class IssueCommentSchema(BaseModel):
    id: int
    user: UserSchema | None
    body: str = ""
    created_at: AwareDatetime


class IssueEventSchema(BaseModel):
    event: str
    actor: UserSchema | None = None
    commit_id: str | None = None
    created_at: AwareDatetime


class SignatureSchema(BaseModel):
    name: str = ""
    email: str = ""
    date: AwareDatetime | None = None


class CommitContentSchema(BaseModel):
    author: SignatureSchema | None
    committer: SignatureSchema | None = None
    message: str


class ParentSchema(BaseModel):
    sha: Sha


class CommitSchema(BaseModel):
    sha: Sha
    commit: CommitContentSchema
    parents: list[ParentSchema]
    # The account that the author's email belongs to.
    author: UserSchema | None


class IdSchema(BaseModel):
    id: int = 0


class CheckRunSchema(BaseModel):
    id: int
    name: str
    status: str
    conclusion: str | None
    html_url: str | None
    started_at: AwareDatetime | None = None
    completed_at: AwareDatetime | None = None
    app: IdSchema | None = None
    check_suite: IdSchema | None = None


class WorkflowRunSchema(BaseModel):
    workflow_id: int
    event: str
    check_suite_id: int | None = None


class CommitStatusSchema(BaseModel):
    context: str
    state: str
    target_url: str | None


class PullDetails(BaseModel):
    """The responses for one pull request. A field is None until it is fetched."""

    pull: PullSchema
    commits: list[CommitSchema] | None = None
    events: list[IssueEventSchema] | None = None
    reviews: list[ReviewSchema] | None = None
    # The reviews whose authors have push access. Empty without GraphQL.
    pusher_review_ids: list[int] | None = None
    review_comments: list[ReviewCommentSchema] | None = None
    # Whether each thread is resolved, by the id of its first comment. Empty without GraphQL.
    thread_resolutions: dict[int, bool] | None = None
    issue_comments: list[IssueCommentSchema] | None = None
    # Without superseded runs.
    check_runs: list[CheckRunSchema] | None = None
    # Newest first.
    statuses: list[CommitStatusSchema] | None = None
    # True if GitHub refused the check runs or the statuses, which are then empty.
    has_inaccessible_checks: bool = False

    @property
    def has_reviews(self) -> bool:
        return self.events is not None and self.reviews is not None

    @property
    def has_comments(self) -> bool:
        return self.reviews is not None and self.review_comments is not None and self.issue_comments is not None

    @property
    def has_checks(self) -> bool:
        return self.check_runs is not None and self.statuses is not None

    @property
    def merge_event(self) -> IssueEventSchema | None:
        return next((event for event in self.events or () if event.event == "merged"), None)
