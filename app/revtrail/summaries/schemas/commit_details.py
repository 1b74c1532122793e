"""The JSON of one commit, with its relations and its pull request's activity."""

from typing import Literal, Self
from urllib.parse import quote

from pydantic import BaseModel, Field

from revtrail.matching.models import Evidence
from revtrail.releases.schemas import ReleaseStatusSchema
from revtrail.results.schemas import SeriesStatusSchema
from revtrail.reviews.evidence.merges import describe_merge
from revtrail.summaries.commits import CommitDetail, CommitSummary
from revtrail.summaries.merges import MergeDetail
from revtrail.summaries.schemas.activity import ThreadSchema, VoteSchema
from revtrail.summaries.schemas.commits import CommitSchema, serialize_commit


class RelatedCommit(BaseModel):
    sha: str | None
    subject: str | None
    matched_by: Literal["sha", "change-id", "subject"] | None = Field(
        description="How it was found. If null it was not, and the other fields are what the message gave."
    )


class SuggestedFixSchema(BaseModel):
    text: str
    command: str | None


class MergeSchema(BaseModel):
    summary: str = Field(description="Such as `merged through #1331 by Pablo Marquez Tello`.")
    matched_by: Evidence = Field(description="How the commit was matched to the pull request.")
    head: str
    reviewed_commit: str = Field(description="The commit of the pull request that corresponds to this one.")
    differs: bool | None = Field(description="Whether the merged patch differs from the reviewed one. Null if unknown.")
    diff_path: str | None = Field(description="The page that compares the two, below the site's URL. Null if equal.")
    reviews_imported: bool = Field(description="False if the request's upstream reviews are unknown.")
    comment_count: int
    unresolved_count: int
    local_votes: list[VoteSchema] = Field(description="Cast in Revtrail on the patch set that was merged.")
    local_threads: list[ThreadSchema] = Field(description="Those with a comment written in Revtrail.")

    @classmethod
    def from_detail(cls, detail: MergeDetail, summary: CommitSummary) -> Self:
        evidence = detail.evidence
        return cls(
            summary=describe_merge(evidence.pull_number, evidence.merged_by),
            matched_by=evidence.matched_by,
            head=evidence.head_sha,
            reviewed_commit=evidence.reviewed_sha,
            differs=evidence.differs,
            diff_path=None
            if evidence.differs is False
            else f"/{quote(summary.repo.name)}/+merged-diff/{summary.commit.sha}",
            reviews_imported=evidence.pull_reviews == "imported",
            comment_count=detail.comment_count,
            unresolved_count=detail.unresolved_count,
            local_votes=[VoteSchema.from_vote(vote) for vote in detail.local_votes],
            local_threads=[ThreadSchema.from_thread(thread) for thread in detail.local_threads],
        )


class CommitDetailSchema(CommitSchema):
    branches: list[str]
    tags: list[str] = Field(description="Those that contain the commit, oldest first.")
    paths: list[str] = Field(description="Changed against its parent. A merge has none.")
    reverts: list[RelatedCommit]
    reverted_by: list[RelatedCommit]
    cherry_picked_from: list[RelatedCommit]
    cherry_picked_to: list[RelatedCommit]
    same_change_id: list[RelatedCommit]
    fixes: list[RelatedCommit] = Field(description="The commits that its message names as the cause of a bug.")
    fixed_by: list[RelatedCommit]
    mentions: list[RelatedCommit] = Field(description="The other commits that its message names.")
    mentioned_by: list[RelatedCommit]
    release_status: ReleaseStatusSchema | None = Field(description="Null if it is neither merged nor in a release.")
    dco_line: str | None = Field(description="The line that decided the verdict.")
    dco_remedy: SuggestedFixSchema | None
    merge: MergeSchema | None = Field(description="Set if `pull_request` is.")
    pre_merge_tests: list[SeriesStatusSchema] = Field(
        description="The results of its pull request on other trees. They are not part of `tests`."
    )

    @classmethod
    def from_detail(cls, detail: CommitDetail, paths: list[str]) -> Self:
        relations = detail.relations
        fields = {
            "branches": [ref.short_name for ref in detail.branches],
            "tags": [ref.short_name for ref in detail.tags],
            "paths": paths,
            "release_status": ReleaseStatusSchema.from_status(detail.release_status),
            "reverts": relations.reverts,
            "reverted_by": relations.reverted_by,
            "cherry_picked_from": relations.picked_from,
            "cherry_picked_to": relations.picked_to,
            "same_change_id": relations.same_change_id,
            "fixes": relations.fixes,
            "fixed_by": relations.fixed_by,
            "mentions": relations.mentions,
            "mentioned_by": relations.mentioned_by,
            "dco_line": detail.summary.dco.line,
            "dco_remedy": detail.suggested_fix,
            "merge": detail.merge and MergeSchema.from_detail(detail.merge, detail.summary),
            "pre_merge_tests": [SeriesStatusSchema.from_status(series) for series in detail.pre_merge_series],
        }
        return cls.model_validate(serialize_commit(detail.summary) | fields, from_attributes=True)
