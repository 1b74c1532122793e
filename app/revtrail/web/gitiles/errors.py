"""Errors with the reason codes that Gitiles sends in `X-Gitiles-Error`."""

from typing import Literal

from revtrail.errors import RevtrailError

Reason = Literal[
    "BLAME_REGION_NOT_FOUND",
    "CANNOT_PARSE_GITILES_VIEW",
    "INCORRECT_OBJECT_TYPE",
    "REPOSITORY_NOT_FOUND",
    "UNSUPPORTED_OBJECT_TYPE",
    "UNSUPPORTED_RESPONSE_FORMAT",
]
_BAD_REQUEST_REASONS = ("INCORRECT_OBJECT_TYPE", "UNSUPPORTED_RESPONSE_FORMAT")
# For errors from lower layers, which carry no Gitiles reason.
_REASON_BY_STATUS = {400: "INCORRECT_PARAMETER", 404: "OBJECT_NOT_FOUND", 413: "OBJECT_TOO_LARGE"}


class GitilesError(RevtrailError):
    def __init__(self, reason: Reason, message: str = "There is no page at this URL.") -> None:
        super().__init__(message)
        self.reason = reason
        self.status = 400 if reason in _BAD_REQUEST_REASONS else 404


def get_error_reason(error: RevtrailError) -> str | None:
    return error.reason if isinstance(error, GitilesError) else _REASON_BY_STATUS.get(error.status)
