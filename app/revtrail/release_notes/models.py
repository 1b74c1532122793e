"""The contents of release notes. These dataclasses are also their JSON. No I/O."""

import string
from dataclasses import dataclass, field
from typing import Literal

OmissionReason = Literal["reverted", "revert", "version-bump", "merge"]


@dataclass(frozen=True, slots=True)
class NoteTicket:
    key: str
    url: str | None = field(metadata={"description": "In the tracker, if the repository has a ticket URL."})


# Not frozen, which would triple the time to construct the hundreds of entries of a release.
@dataclass(slots=True)
class NoteEntry:
    sha: str
    subject: str
    description: str = field(metadata={"description": "The subject without its type, scopes and `(#N)` suffix."})
    type: str | None
    scopes: tuple[str, ...]
    breaking: bool
    breaking_description: str | None = field(metadata={"description": "The `BREAKING CHANGE` footer."})
    author: str
    pull_request: int | None
    pull_request_evidence: str | None = field(
        metadata={"description": "How the request was matched; `subject-suffix` if only a `(#N)` suffix names it."}
    )
    review_url: str | None
    review_number: int | None
    tickets: list[NoteTicket]


@dataclass(frozen=True, slots=True)
class NoteSection:
    kind: Literal["breaking", "type", "area"]
    title: str
    entries: list[NoteEntry] = field(metadata={"description": "Newest first."})


@dataclass(frozen=True, slots=True)
class NoteContributor:
    id: str = field(metadata={"description": "For `/people/{id}`."})
    name: str
    commits: int
    first_time: bool


@dataclass(frozen=True, slots=True)
class OmittedCommit:
    sha: str
    subject: str
    reason: OmissionReason


@dataclass(frozen=True, slots=True)
class VersionSuggestion:
    version: str
    level: Literal["major", "minor", "patch"]
    reason: str


@dataclass(frozen=True, slots=True)
class ReleaseNotes:
    repo: str
    range: str
    release: str | None = field(metadata={"description": "The tag, if the range is one release."})
    date: str | None = field(metadata={"description": "Of that release."})
    query: str = field(metadata={"description": "The search that lists the commits of the range."})
    commit_count: int = field(metadata={"description": "The entries and the omitted commits."})
    sections: list[NoteSection]
    contributors: list[NoteContributor] = field(metadata={"description": "The authors, most commits first."})
    omitted: list[OmittedCommit]
    next_version: VersionSuggestion | None = field(
        metadata={"description": "Only for unreleased work after a semantic version."}
    )
    warnings: list[str]
    github_url: str | None

    @property
    def entries(self) -> list[NoteEntry]:
        return [entry for section in self.sections for entry in section.entries]

    @property
    def ticket_keys(self) -> list[str]:
        """The tickets of all entries, by project and then by number."""
        keys = {ticket.key for entry in self.entries for ticket in entry.tickets}
        return sorted(keys, key=lambda key: (key.rstrip(string.digits), len(key), key))
