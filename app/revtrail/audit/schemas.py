"""The JSON schemas of audits, waivers and snapshots, for the API and the command line."""

from dataclasses import asdict
from typing import Self

from pydantic import BaseModel, Field

from revtrail.audit import services
from revtrail.audit.formatting import compute_mailmap_digest
from revtrail.audit.models import Requirement
from revtrail.audit.services import Audit
from revtrail.audit.totals import FindingStatus, OutcomeCount, Result
from revtrail.dco.services import get_policy
from revtrail.formatting import format_iso_time
from revtrail.releases import mappings
from revtrail.releases.models import BaseEvidence, Release
from revtrail.releases.similarity import Candidate
from revtrail.search.commits import CommitCount
from revtrail.summaries.schemas.commits import (
    MERGED_BY_FIELD,
    MERGED_BY_OTHER_FIELD,
    PULL_REQUEST_FIELD,
    Dco,
    Person,
    Signature,
    serialize_merge,
)
from revtrail.waivers import queries
from revtrail.waivers.queries import FindingKind


class WaiverSchema(BaseModel):
    id: int
    target: str = Field(description="The commit or range as it was typed.")
    tips: list[str]
    excluded: list[str] | None = Field(description="Null for one commit. Else, shas whose history is not covered.")
    added: list[str] = Field(description="Covered as well: a release's backports.")
    removed: list[str] = Field(description="Not covered, although `tips` reach them.")
    kinds: list[FindingKind]
    reason: str
    waived_by: str
    waived_at: str
    withdrawn_by: str | None
    withdrawn_at: str | None

    @classmethod
    def from_waiver(cls, waiver: queries.Waiver) -> Self:
        withdrawn = waiver.withdrawn_at and format_iso_time(waiver.withdrawn_at)
        times = {"waived_at": format_iso_time(waiver.waived_at), "withdrawn_at": withdrawn}
        return cls.model_validate(waiver._asdict() | times)


class SnapshotSchema(BaseModel):
    name: str
    sha: str
    mapped_to: str | None = Field(default=None, description="The development commit that it represents.")
    mapped_by: str | None = None
    mapped_at: str | None = None

    @classmethod
    def from_snapshot(cls, snapshot: mappings.Snapshot) -> Self:
        return cls.from_mapping(snapshot.mapping) if snapshot.mapping else cls(name=snapshot.name, sha=snapshot.sha)

    @classmethod
    def from_mapping(cls, mapping: mappings.SnapshotMapping) -> Self:
        name, snapshot, sha, mapped_by, mapped_at = mapping
        return cls(name=name, sha=snapshot, mapped_to=sha, mapped_by=mapped_by, mapped_at=format_iso_time(mapped_at))


class InferredSnapshotSchema(BaseModel):
    name: str
    sha: str
    base: str | None
    base_evidence: BaseEvidence
    backports: list[str]
    omissions: list[str]

    @classmethod
    def from_release(cls, release: Release) -> Self:
        return cls(
            name=release.tag,
            sha=release.sha,
            base=release.base,
            base_evidence=release.base_evidence,
            backports=[backport.sha for backport in release.contents.backports.values()],
            omissions=list(release.contents.omissions.values()),
        )


class FormerMappingSchema(SnapshotSchema):
    ended_by: str
    ended_at: str

    @classmethod
    def from_former_mapping(cls, former: mappings.MappingHistoryEntry) -> Self:
        mapping = dict(SnapshotSchema.from_mapping(former.mapping))
        return cls(**mapping, ended_by=former.ended_by, ended_at=format_iso_time(former.ended_at))


class SnapshotCandidate(BaseModel):
    sha: str
    subject: str
    likeness: float = Field(description="The fraction of the commit's files that are the same in the snapshot.")
    same: int
    changed: int
    missing: int = Field(description="Files that only the commit has.")
    extra: int = Field(description="Files that only the snapshot has.")

    @classmethod
    def from_candidate(cls, candidate: Candidate) -> Self:
        commit = candidate.commit
        fields = {"sha": commit.sha, "subject": commit.subject, "likeness": candidate.similarity}
        return cls.model_validate(candidate._asdict() | fields)


class FindingSchema(BaseModel):
    requirement: Requirement
    kind: FindingKind
    reason: str
    waiver: int | None = Field(description="The id of the waiver that covers it. Null while it is open.")


class AuditedCommitSchema(BaseModel):
    sha: str
    subject: str
    author: Signature
    standing: FindingStatus
    findings: list[FindingSchema]
    notes: list[str] = Field(description="Warnings, Tested-by claims and accepted merges, which do not fail the audit.")
    requirements: list[Requirement] = Field(description="Those that apply to this commit.")
    dco: Dco
    review: str = Field(description="`independent`, `self`, `none`, or `merged` if the policy accepts its merge.")
    reviewers: list[Person]
    review_url: str | None
    pull_request: int | None = PULL_REQUEST_FIELD
    merged_by: str | None = MERGED_BY_FIELD
    merged_by_other: bool = MERGED_BY_OTHER_FIELD
    tests: str = Field(description="A commit's `tests.status`.")

    @classmethod
    def from_commit(cls, commit: services.AuditedCommit) -> Self:
        findings = [
            {"requirement": outcome.requirement, "kind": outcome.kind, "reason": reason, "waiver": waiver and waiver.id}
            for outcome, reason, waiver in commit.findings
        ]
        fields = {
            "author": {"name": commit.author_name, "email": commit.author_email, "time": commit.author_time},
            "standing": commit.standing,
            "findings": findings,
            "dco": {"verdict": commit.facts.dco, "reasons": commit.dco_reasons},
            "review": commit.facts.review,
            "tests": commit.facts.tests,
            **serialize_merge(commit.merge),
        }
        return cls.model_validate(commit._asdict() | fields, from_attributes=True)


class OutcomeCountSchema(BaseModel, CommitCount):
    requirement: Requirement
    state: str
    kind: FindingKind | None = Field(description="Set where this state is a finding.")
    waived: CommitCount | None
    open: int


class StartPointSchema(BaseModel):
    text: str = Field(description="As it was typed.")
    shas: list[str] = Field(description="The requirement skips these commits and their ancestors.")
    before: CommitCount


class AuditPolicy(BaseModel):
    require: list[Requirement]
    starts: dict[Requirement, StartPointSchema]
    dco: dict[str, str | bool | list[str]] = Field(description="The repository's sign-off policy.")
    review_evidence: str = Field(description="`approval`, or `merge` if a merge by someone else is accepted.")
    test_checks: list[str] = Field(description="Patterns for the GitHub checks that count as tests.")
    mailmap_sha256: str | None
    release_bots: list[str] = Field(description="Their version bumps need neither a review nor tests.")


class AuditSummary(BaseModel):
    repo: str
    range: str
    old: str | None = Field(description="The sha of the range's lower end. Null for a full history.")
    new: str
    result: Result = Field(
        description="`waived` if there are findings, but none is open. `incomplete` if evidence is outdated or missing."
    )
    incomplete_reasons: list[str] = Field(description="Why evidence is outdated or missing. Empty if it is not.")
    policy: AuditPolicy
    snapshots: list[SnapshotSchema] = Field(description="The mappings that were applied.")
    inferred_snapshots: list[InferredSnapshotSchema] = Field(description="The snapshots without a mapping.")
    exempt_bumps: dict[Requirement, CommitCount] = Field(description="The version bumps of `policy.release_bots`.")
    cautions: list[str]
    commits: CommitCount
    standings: dict[FindingStatus, CommitCount]
    tallies: list[OutcomeCountSchema]
    merged_by_other: CommitCount = Field(description="The `no-review` findings on commits that someone else merged.")
    without_review_source: CommitCount = Field(description="The `no-review` findings that no source of reviews covers.")
    advice: list[str] = Field(description="Why reviews are not on record, and what an operator can do.")
    waivers: list[WaiverSchema] = Field(description="Active waivers that overlap the range.")

    @classmethod
    def from_audit(cls, audit: Audit, **extra_fields: object) -> Self:
        commit_range, totals = audit.commit_range, audit.totals
        starts = {
            requirement: StartPointSchema(text=start.text, shas=start.shas, before=totals.before_start[requirement])
            for requirement, start in audit.start_points.items()
        }
        policy = AuditPolicy(
            require=audit.requirements,
            starts=starts,
            dco=asdict(get_policy(audit.repo)),
            review_evidence=audit.repo.settings.review_evidence,
            test_checks=audit.repo.settings.test_checks,
            mailmap_sha256=compute_mailmap_digest(audit.repo),
            release_bots=audit.repo.settings.release_bots,
        )
        return cls(
            repo=audit.repo.name,
            range=commit_range.text,
            old=commit_range.old,
            new=commit_range.new,
            result=totals.result,
            incomplete_reasons=totals.incomplete_reasons,
            policy=policy,
            snapshots=[SnapshotSchema.from_mapping(mapping) for mapping in commit_range.mappings],
            inferred_snapshots=[
                InferredSnapshotSchema.from_release(base.source)
                for base in commit_range.bases
                if isinstance(base.source, Release)
            ],
            exempt_bumps=totals.exempt_bumps,
            cautions=commit_range.warnings,
            commits=totals.commits,
            standings=totals.status_counts,
            tallies=[_serialize_outcome_count(outcome_count) for outcome_count in totals.outcome_counts],
            merged_by_other=totals.merged_by_other,
            without_review_source=totals.without_review_source,
            advice=audit.advice,
            waivers=[WaiverSchema.from_waiver(waiver) for waiver in audit.waivers],
            **extra_fields,
        )


def _serialize_outcome_count(outcome_count: OutcomeCount) -> OutcomeCountSchema:
    outcome = outcome_count.outcome
    return OutcomeCountSchema(
        commits=outcome_count.total.commits,
        query=outcome_count.total.query,
        requirement=outcome.requirement,
        state=outcome.state,
        kind=outcome.kind,
        waived=outcome_count.waived if outcome.kind else None,
        open=outcome_count.open,
    )
