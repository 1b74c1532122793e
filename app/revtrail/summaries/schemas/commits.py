"""The JSON of a commit in a list."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import BaseModel, Field

from revtrail.dco.models import Verdict
from revtrail.history.people import Reviewer
from revtrail.messages.identities import Identity
from revtrail.results.models import RunStatus
from revtrail.results.schemas import SeriesStatusSchema
from revtrail.reviews.evidence.merges import MergeEvidence
from revtrail.summaries.commits import CommitSummary

PULL_REQUEST_FIELD = Field(description="The number of the pull request that it was merged through.")
MERGED_BY_FIELD = Field(description="The name of who merged that request. Null if it is unknown.")
MERGED_BY_OTHER_FIELD = Field(description="A person other than the author merged it. That is not an approval.")


class Person(BaseModel):
    name: str
    email: str


class Signature(Person):
    time: str = Field(description="ISO 8601, with the person's own offset.")


class TrailerSchema(BaseModel):
    key: str
    value: str


class TicketSchema(BaseModel):
    key: str
    relation: Literal["resolves", "partial", "mentions"]


class Dco(BaseModel):
    verdict: Verdict
    reasons: list[str]


class TestCheckSchema(BaseModel):
    name: str
    status: RunStatus
    url: str | None
    sha: str = Field(description="The head of the pull request that it was reported on.")


class TestStatusSchema(BaseModel):
    status: Literal["passed", "failed", "incomplete", "reported", "none"] = Field(
        description="`reported` is a Tested-by trailer without an uploaded run: a claim."
    )
    on_retry: bool = Field(description="It passed, but an earlier run or attempt did not.")
    series: list[SeriesStatusSchema] = Field(
        description="One for each configuration, mode and filter. The worst decides."
    )
    checks: list[TestCheckSchema] = Field(description="The GitHub checks that count as tests, like series.")


class CommitSchema(BaseModel):
    repo: str
    sha: str
    tree: str
    parents: list[str]
    subject: str
    message: str
    author: Signature
    committer: Signature
    change_id: str | None
    review_url: str | None = Field(description="The last Reviewed-on link.")
    pull_request: int | None = PULL_REQUEST_FIELD
    merged_by: str | None = MERGED_BY_FIELD
    merged_by_other: bool = MERGED_BY_OTHER_FIELD
    first_release: str | None = Field(description="The earliest release that has it, and not its revert.")
    reviewers: list[Person]
    review_sources: list[str] = Field(description="Where each reviewer is recorded; `commit` is a trailer.")
    testers: list[Person]
    signoffs: list[Person]
    coauthors: list[Person]
    comments_addressed: list[Person]
    benchmarks: list[Person]
    trailers: list[TrailerSchema]
    tickets: list[TicketSchema]
    dco: Dco
    tests: TestStatusSchema

    @classmethod
    def from_summary(cls, summary: CommitSummary) -> Self:
        return cls.model_validate(serialize_commit(summary))


def _serialize_people(people: Iterable[Identity | Reviewer]) -> list[dict[str, str]]:
    return [{"name": person.name, "email": person.email} for person in people]


def serialize_merge(merge: MergeEvidence | None) -> dict[str, object]:
    return {
        "pull_request": merge and merge.pull_number,
        "merged_by": merge and merge.merged_by,
        "merged_by_other": bool(merge and merge.is_merged_by_other),
    }


def serialize_commit(summary: CommitSummary) -> dict[str, object]:
    commit, message = summary.commit, summary.message
    return {
        "repo": summary.repo.name,
        "sha": commit.sha,
        "tree": commit.tree,
        "parents": commit.parent_shas,
        "subject": commit.subject,
        "message": commit.message,
        "author": {**commit.author._asdict(), "time": commit.authored.isoformat()},
        "committer": {**commit.committer._asdict(), "time": commit.committed_at.isoformat()},
        "change_id": message.change_id,
        "review_url": message.reviews[-1].url if message.reviews else None,
        **serialize_merge(summary.merge),
        "first_release": summary.first_release.tag if summary.first_release else None,
        "reviewers": _serialize_people(summary.reviewers),
        "review_sources": [reviewer.source for reviewer in summary.reviewers],
        "testers": _serialize_people(message.testers),
        "signoffs": _serialize_people(message.signoffs),
        "coauthors": _serialize_people(message.coauthors),
        "comments_addressed": _serialize_people(message.comments_addressed),
        "benchmarks": _serialize_people(message.benchmarks),
        "trailers": [{"key": key, "value": value} for key, value in message.trailers],
        "tickets": [{"key": key, "relation": relation} for key, relation in message.tickets],
        "dco": {"verdict": summary.dco.verdict, "reasons": summary.dco.reasons},
        "tests": {
            "status": summary.tests,
            "on_retry": summary.passed_on_retry,
            "series": [SeriesStatusSchema.from_status(series) for series in summary.test_series],
            "checks": [check._asdict() for check in summary.test_checks],
        },
    }
