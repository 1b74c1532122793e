"""The schemas of a fork comparison, for its page, the API and the command line."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from revtrail.forks.upstream_changes import MAX_FOLLOW_UPS
from revtrail.history.commits import Commit
from revtrail.matching.models import CommitEvidence
from revtrail.releases.schemas import ReleaseStatusSchema
from revtrail.summaries.schemas.commits import Signature

Group = Literal["own", "upstream", "probable", "local", "merges", "differing", "uncompared", "unchecked"]


class CommitRefSchema(BaseModel):
    sha: str
    subject: str

    @classmethod
    def from_commit(cls, commit: Commit, **extra_fields: object) -> Self:
        return cls.model_validate({"sha": commit.sha, "subject": commit.subject, **extra_fields})


class UpstreamMatchSchema(CommitRefSchema):
    matched_by: CommitEvidence
    probable: bool = Field(description="Only the subject matches.")
    differs: bool | None = Field(description="Whether the two patches differ. Null if unknown.")
    since: str | None = Field(description="The first release that contains it.")
    release_status: ReleaseStatusSchema | None


class ForkCommit(CommitRefSchema):
    author: Signature
    is_merge: bool
    upstream: UpstreamMatchSchema | None


class RevertedUpstream(CommitRefSchema):
    """The upstream commit that was reverted."""

    taken_as: str | None = Field(description="The sha of the fork's copy. Null if it has the commit itself.")
    reverted_by: CommitRefSchema
    restored_by: CommitRefSchema | None = Field(description="The commit that reverted the revert.")


class FollowUpSchema(CommitRefSchema):
    names_it: bool = Field(description="Its message contains the sha or the Change-Id of the commit that it follows.")
    fixes_it: bool = Field(description="Its message names that commit as the cause of a bug.")
    tickets: list[str] = Field(description="The tickets that both commits reference.")
    shared_paths: list[str]

    @property
    def is_likely(self) -> bool:
        return self.names_it or bool(self.shared_paths)


class CommitWithFollowUpsSchema(CommitRefSchema):
    """An upstream commit that the fork has copied or inherited."""

    taken_as: str | None = Field(description="The sha of the fork's copy. Null if it has the commit itself.")
    follow_ups: list[FollowUpSchema] = Field(description=f"The {MAX_FOLLOW_UPS} likeliest, best first.")
    total: int


class Selection(BaseModel):
    commits: int
    query: str | None = Field(description="The search that lists them. Null if it would be too long for a query.")


class ComparedRevision(BaseModel):
    repo: str
    name: str
    sha: str


class AppliedMapping(BaseModel):
    name: str
    sha: str = Field(description="The development commit that the snapshot represents.")


class ForkReport(BaseModel):
    base: ComparedRevision
    head: ComparedRevision
    counts: dict[Group, Selection] = Field(
        description="Of the fork's `own` commits, each is `upstream` for certain, `probable`, `local` or one of the "
        "other `merges`. `differing` and `uncompared` are upstream with a patch that differs, or that could not be "
        "compared. For the `unchecked`, no patch-id could be computed, so they may be upstream after all."
    )
    matched_by: dict[CommitEvidence, Selection]
    missing: Selection = Field(
        description="The upstream commits that the fork contains neither directly nor as a copy."
    )
    reverted: list[RevertedUpstream]
    followed_up: list[CommitWithFollowUpsSchema]
    mappings: list[AppliedMapping]
    cautions: list[str]
