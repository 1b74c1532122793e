"""The JSON of a repository."""

from dataclasses import asdict
from typing import Literal, Self

from pydantic import BaseModel, Field

from revtrail.dco.services import get_policy
from revtrail.formatting import format_iso_time
from revtrail.history.refs import shorten_ref_name
from revtrail.history.repositories import Repository, SyncStatus


class SyncState(BaseModel):
    state: Literal["waiting", "fetching", "indexing", "judging", "ready", "failed"]
    done: int
    total: int
    error: str | None = Field(description="Why the last sync failed. What was indexed before is still served.")
    synced_at: str | None = Field(description="When a sync last succeeded.")


class DcoPolicy(BaseModel):
    since: list[str]
    lost_since: list[str] = Field(description="Those of `since` that are no longer on the tracked branch.")
    merges: str
    bots: list[str]
    remediation: str
    mailmap: bool
    coauthors: str


class RepositorySchema(BaseModel):
    name: str
    description: str
    source: str = Field(description="Without credentials.")
    branch: str | None = Field(description="The tracked branch.")
    commits: int
    excluded_refs: list[str]
    ticket_url: str | None
    ticket_projects: list[str]
    review_evidence: str = Field(description="`approval`, or `merge` if the audit accepts a merge by someone else.")
    test_checks: list[str] = Field(description="Patterns for the GitHub checks that count as tests.")
    require_conventional_subject: bool
    require_single_commit: bool
    dco: DcoPolicy
    sync: SyncState

    @classmethod
    def from_repository(cls, repo: Repository, status: SyncStatus) -> Self:
        synced_at = format_iso_time(status.synced_at) if status.synced_at else None
        return cls(
            name=repo.name,
            description=repo.settings.description,
            source=repo.public_source,
            branch=repo.tracked and shorten_ref_name(repo.tracked),
            commits=repo.commit_count,
            excluded_refs=repo.settings.excluded_refs,
            ticket_url=repo.settings.ticket_url,
            ticket_projects=repo.settings.ticket_projects,
            review_evidence=repo.settings.review_evidence,
            test_checks=repo.settings.test_checks,
            require_conventional_subject=repo.settings.require_conventional_subject,
            require_single_commit=repo.settings.require_single_commit,
            dco=DcoPolicy(**asdict(get_policy(repo)), lost_since=repo.lost_dco_starts),
            sync=SyncState.model_validate(status._asdict() | {"synced_at": synced_at}),
        )
