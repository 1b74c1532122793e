"""The JSON of review activity: accounts, votes, patch sets, comments and threads."""

from typing import Self

from pydantic import BaseModel, Field

from revtrail.formatting import format_iso_time
from revtrail.reviews import models

_PATCH_SET = Field(description="Null for a commit that is not, or no longer, one of its patch sets.")


class AccountSchema(BaseModel):
    id: int
    name: str
    email: str | None
    name_origin: models.NameOrigin = Field(description="An `inferred` name is a guess.")

    @classmethod
    def from_account(cls, account: models.Account) -> Self:
        return cls(id=account.number, name=account.name, email=account.email, name_origin=account.name_origin)


class ChangeReviewer(BaseModel):
    account: AccountSchema
    state: models.ReviewerState
    source: models.Source


class VoteSchema(BaseModel):
    label: str
    value: int
    account: AccountSchema
    patch_set: int | None = _PATCH_SET
    time: str
    source: models.Source
    origin: models.VoteOrigin = Field(description="Whether Gerrit carried it over from an earlier patch set.")
    post_submit: bool

    @classmethod
    def from_vote(cls, vote: models.Vote) -> Self:
        return cls(
            label=vote.label,
            value=vote.value,
            account=AccountSchema.from_account(vote.account),
            patch_set=vote.patch_set or None,
            time=format_iso_time(vote.time),
            source=vote.source,
            origin=vote.origin,
            post_submit=vote.post_submit,
        )


class PatchSetSchema(BaseModel):
    number: int
    sha: str
    base: str | None = Field(description="The merge base of a pull request and its target branch.")
    time: str
    description: str


class CommentSchema(BaseModel):
    id: str
    author: AccountSchema | None = Field(description="Null for the review server itself.")
    patch_set: int | None = _PATCH_SET
    time: str
    text: str
    source: models.Source

    @classmethod
    def from_comment(cls, comment: models.Message | models.Comment) -> Self:
        author = AccountSchema.from_account(comment.author) if comment.author else None
        time, patch_set = format_iso_time(comment.time), comment.patch_set or None
        return cls(
            id=comment.id, author=author, patch_set=patch_set, time=time, text=comment.text, source=comment.source
        )


class ThreadCommentSchema(CommentSchema):
    edited: list[str] = Field(description="The time of each edit by its author.")
    deleted: str | None = Field(description="When its author deleted it. `text` is then a notice.")

    @classmethod
    def from_thread_comment(cls, comment: models.Comment) -> Self:
        return cls(
            **dict(CommentSchema.from_comment(comment)),
            edited=[format_iso_time(time) for time, _ in comment.previous_versions or ()],
            deleted=format_iso_time(comment.deleted_at) if comment.deleted_at else None,
        )


class ThreadSchema(BaseModel):
    path: str = Field(description="A file, `/COMMIT_MSG`, or `/PATCHSET_LEVEL` for the whole change.")
    line: int | None
    on_old_side: bool
    diff_hunk: str | None = Field(description="For a thread from GitHub, the diff lines that end at its line.")
    unresolved: bool
    comments: list[ThreadCommentSchema]

    @classmethod
    def from_thread(cls, thread: models.Thread) -> Self:
        return cls(
            path=thread.root_comment.path,
            line=thread.root_comment.line or None,
            on_old_side=thread.root_comment.side < 1,
            diff_hunk=thread.root_comment.diff_hunk,
            unresolved=thread.unresolved,
            comments=[ThreadCommentSchema.from_thread_comment(comment) for comment in thread.comments],
        )
