"""The JSON schema of a release status, for commits, changes, tickets and fork comparisons."""

from typing import Self

from pydantic import BaseModel, Field

from revtrail.releases.models import ReleaseState, ReleaseStatus


class ReleaseStatusSchema(BaseModel):
    state: ReleaseState = Field(
        description="`reverted` if every release with it also has its revert; `partial` for a partly resolved ticket."
    )
    tag: str | None = Field(description="The first release that has it, with or without its revert.")
    is_probable: bool
    headline: str = Field(description="Such as `Released in v21.02`.")
    evidence: str

    @classmethod
    def from_status(cls, status: ReleaseStatus | None) -> Self | None:
        if status is None:
            return None
        fields = {"is_probable": status.is_probable, "headline": status.headline, "evidence": status.evidence}
        return cls.model_validate({"state": status.state, "tag": status.tag, **fields})
