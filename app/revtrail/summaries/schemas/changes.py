"""The JSON of a change, in a list and in detail."""

from typing import Any, Self

from pydantic import BaseModel, Field

from revtrail.formatting import format_iso_time
from revtrail.history.repositories import Repository
from revtrail.releases.schemas import ReleaseStatusSchema
from revtrail.reviews import models, submit_requirements
from revtrail.summaries.changes import ChangeDetail
from revtrail.summaries.schemas.activity import (
    AccountSchema,
    ChangeReviewer,
    CommentSchema,
    PatchSetSchema,
    ThreadSchema,
    VoteSchema,
)


class CheckSchema(BaseModel):
    name: str
    status: models.CheckStatus
    url: str | None


class RequirementSchema(BaseModel):
    name: str
    state: submit_requirements.RequirementState = Field(
        description="`doubtful` counts as met. `unknown` does not, except for Comments if the source is `refs`."
    )
    reason: str


class ReadinessSchema(BaseModel):
    ready: bool = Field(description="True for a merged change, whatever is on record.")
    requirements: list[RequirementSchema]

    @classmethod
    def from_readiness(cls, readiness: submit_requirements.SubmitStatus) -> Self:
        requirements = [
            RequirementSchema(name=requirement.name, state=requirement.state, reason=requirement.reason)
            for requirement in readiness.requirements
        ]
        return cls(ready=readiness.is_ready, requirements=requirements)


class ChangeSchema(BaseModel):
    repo: str
    number: int
    pull_request: int | None
    change_id: str | None
    source: models.Source
    status: models.Status = Field(description="`unknown`: not merged, and its source cannot tell open from closed.")
    subject: str
    branch: str
    topic: str | None
    hashtags: list[str]
    wip: bool
    owner: AccountSchema
    created: str
    updated: str
    merged: str | None
    review_url: str | None
    sha: str = Field(description="The commit of the current patch set.")
    patch_set: int
    reviewers: list[ChangeReviewer]
    testers: list[AccountSchema] = Field(description="From Tested-by trailers: a claim.")
    votes: list[VoteSchema] = Field(description="On the current patch set.")
    checks: list[CheckSchema] = Field(description="GitHub's, on the current patch set.")
    comment_count: int
    unresolved_count: int

    @classmethod
    def from_change(
        cls, repo: Repository, change: models.Change, activity: models.Activity, **extra_fields: Any
    ) -> Self:
        return cls(
            repo=repo.name,
            number=change.number,
            pull_request=change.pull_number,
            change_id=change.change_id,
            source=change.source,
            status=change.status,
            subject=change.subject,
            branch=change.short_branch,
            topic=change.topic,
            hashtags=list(change.hashtags),
            wip=change.wip,
            owner=AccountSchema.from_account(change.owner),
            created=format_iso_time(change.created),
            updated=format_iso_time(change.updated),
            merged=None if change.submitted is None else format_iso_time(change.submitted),
            review_url=change.url,
            sha=change.sha,
            patch_set=change.patch_set,
            reviewers=[
                ChangeReviewer(
                    account=AccountSchema.from_account(reviewer.account), state=reviewer.state, source=reviewer.source
                )
                for reviewer in activity.reviewers
                if reviewer.state is not models.ReviewerState.REMOVED
            ],
            testers=[AccountSchema.from_account(tester) for tester in activity.testers],
            votes=[VoteSchema.from_vote(vote) for vote in activity.get_votes(change.patch_set)],
            checks=[
                CheckSchema(name=check.name, status=check.status, url=check.url)
                for check in activity.get_checks(change.patch_set)
            ],
            comment_count=change.comment_count,
            unresolved_count=change.unresolved_count,
            **extra_fields,
        )


class ChangeDetailSchema(ChangeSchema):
    notice: str | None = Field(description="What could not be imported.")
    commits: list[str] = Field(description="The commits of the current patch set, newest first.")
    merged_commits: list[str] = Field(description="The commits that the merge, squash or rebase put on the branch.")
    release_status: ReleaseStatusSchema | None = Field(description="That of `merged_commits`.")
    readiness: ReadinessSchema | None = Field(description="Null for a change known only from trailers.")
    patch_sets: list[PatchSetSchema]
    earlier_votes: list[VoteSchema]
    messages: list[CommentSchema]
    threads: list[ThreadSchema]

    @classmethod
    def from_detail(cls, detail: ChangeDetail) -> Self:
        change, activity = detail.change, detail.activity
        return cls.from_change(
            detail.repo,
            change,
            activity,
            notice=change.notice,
            commits=[commit.sha for commit in detail.commits],
            merged_commits=[commit.sha for commit in detail.merged],
            release_status=ReleaseStatusSchema.from_status(detail.release_status),
            readiness=ReadinessSchema.from_readiness(detail.readiness) if detail.readiness else None,
            patch_sets=[
                PatchSetSchema(
                    number=patch_set.number,
                    sha=patch_set.sha,
                    base=patch_set.base,
                    time=format_iso_time(patch_set.time),
                    description=patch_set.description,
                )
                for patch_set in activity.patch_sets
            ],
            earlier_votes=[VoteSchema.from_vote(vote) for vote in activity.votes if vote.patch_set != change.patch_set],
            messages=[CommentSchema.from_comment(message) for message in activity.messages],
            threads=[ThreadSchema.from_thread(thread) for thread in detail.threads],
        )
