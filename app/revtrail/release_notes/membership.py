"""Answers whether a release contains a commit, a change or the resolution of a ticket."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import Connection

from revtrail.formatting import format_count
from revtrail.history.commits import Commit, load_commits
from revtrail.history.repositories import Repository
from revtrail.matching.matcher import match_commits
from revtrail.matching.models import EVIDENCE_NAMES, CommitSet
from revtrail.releases.catalog import load_catalog
from revtrail.releases.models import Release
from revtrail.releases.queries import is_in_release, load_release_status
from revtrail.releases.reapplications import find_reapplication
from revtrail.reviews.models import FIRST_RESERVED_NUMBER, Change, Status
from revtrail.reviews.pulls import load_pull_match
from revtrail.reviews.queries import find_changes_by_sha, list_merged_commits
from revtrail.shas import abbreviate_sha
from revtrail.tickets.status import State, compute_ticket_state, load_ticket_commits

Answer = Literal["yes", "no", "unknown"]

MAX_LISTED_COMMITS = 20
_ANSWERS: dict[bool | None, Answer] = {True: "yes", False: "no", None: "unknown"}
_TICKET_EVIDENCE: dict[State, str] = {
    "resolved": "{tag} has a commit that resolves the ticket.",
    "partial": "The commits in {tag} resolve only a part of the ticket.",
    "reverted": "Every commit in {tag} that resolves the ticket is reverted.",
    "mentioned": "Commits in {tag} mention the ticket, but none says that it resolves it.",
    "unmerged": "{tag} has none of the ticket's commits.",
}


@dataclass(frozen=True)
class CommitMembership:
    sha: str
    subject: str
    answer: Answer
    first_release: str | None


@dataclass(frozen=True)
class Membership:
    kind: Literal["commit", "change", "ticket"]
    name: str = field(metadata={"description": "What the reference was resolved to."})
    release: str
    answer: Answer
    probable: bool = field(metadata={"description": "The contents of the release are only probable."})
    first_release: str | None = field(metadata={"description": "The first final release for which it is `yes`."})
    evidence: str
    commits: list[CommitMembership] = field(
        metadata={"description": f"The newest {MAX_LISTED_COMMITS} of the commits that decide the answer."}
    )


class MembershipChecker:
    def __init__(self, connection: Connection, repo: Repository, release: Release) -> None:
        self._connection, self._repo, self._release = connection, repo, release
        self._catalog = load_catalog(connection, repo)

    def check_commit(self, commit: Commit) -> Membership:
        """A commit that is not on the tracked branch also counts if its copy there is in the release."""
        name = abbreviate_sha(commit.sha)
        if commit.number in self._catalog.merged_numbers or self._check_number(commit.number):
            return self._check_all_commits("commit", name, [commit])
        target = CommitSet(self._repo, self._catalog.merged_numbers)
        match = match_commits(self._connection, self._repo, [commit], target).get_best(commit)
        if match and match.is_certain:
            evidence = f"It was merged as {abbreviate_sha(match.commit.sha)}, by {EVIDENCE_NAMES[match.matched_by]}."
            return self._check_all_commits("commit", name, [match.commit], evidence)
        for change in find_changes_by_sha(self._connection, [self._repo], commit.sha):
            if merged := list_merged_commits(self._connection, self._repo, change):
                return self._check_all_commits("commit", name, merged, f"It was merged with {_format_change(change)}.")
        if match:
            evidence = (
                f"It is not on the tracked branch, and only its subject matches {abbreviate_sha(match.commit.sha)}."
            )
            return self._build_membership("commit", name, None, None, evidence, [match.commit])
        return self._check_all_commits("commit", name, [commit], "No copy of it was found on the tracked branch.")

    def check_change(self, change: Change) -> Membership:
        name = _format_change(change)
        if merged := list_merged_commits(self._connection, self._repo, change):
            return self._check_all_commits("change", name, merged)
        if (match := load_pull_match(self._connection, self._repo, change)) and match.superseded_by:
            origin = f"It was superseded by pull request #{match.superseded_by}."
            return self._check_all_commits("change", name, match.commits, origin)
        if change.status in (Status.OPEN, Status.ABANDONED):
            return self._build_membership("change", name, False, None, f"It is {change.status}.", [])
        return self._build_membership("change", name, None, None, "No merged commit was found for it.", [])

    def check_ticket(self, key: str) -> Membership:
        ticket_commits = load_ticket_commits(self._connection, self._repo, [key]).get(key, [])

        def compute_state(release: Release) -> State:
            reverted = {commit.sha for commit in ticket_commits if self._catalog.is_reverted(release, commit.number)}
            return compute_ticket_state(release.contents.numbers, ticket_commits, reverted)

        state, contents = compute_state(self._release), self._release.contents
        first_release = self._find_first_release(lambda release: compute_state(release) == "resolved")
        is_resolved: bool | None = state == "resolved"
        evidence = _TICKET_EVIDENCE[state].format(tag=self._release.tag)
        if not is_resolved and (contents.is_unknown or contents.is_pending):
            is_resolved, evidence = None, self._explain_unknown()
        elif state == "mentioned" and all(commit.relation == "mentions" for commit in ticket_commits):
            is_resolved = None
        merged_ids = [commit.id for commit in ticket_commits if commit.number in self._catalog.merged_numbers]
        commit_ids = (merged_ids or [commit.id for commit in ticket_commits])[::-1][:MAX_LISTED_COMMITS]
        commits = load_commits(self._connection, [self._repo], commit_ids)
        return self._build_membership("ticket", key, is_resolved, first_release, evidence, commits)

    def _check_number(self, number: int) -> bool | None:
        return is_in_release(self._connection, self._repo, self._release, number)

    def _find_first_release(self, predicate: Callable[[Release], bool]) -> Release | None:
        return next(filter(predicate, self._catalog.final_releases), None)

    def _check_all_commits(
        self, kind: Literal["commit", "change"], name: str, commits: Sequence[Commit], origin: str = ""
    ) -> Membership:
        """Answer yes if each of `commits` is in effect. `origin` says how they were found."""
        commits = list(commits)
        for index, commit in enumerate(commits):
            if copy := find_reapplication(self._connection, self._repo, commit, self._release):
                origin += (
                    f" {abbreviate_sha(commit.sha)} was reverted, and applied again as {abbreviate_sha(copy.sha)}."
                )
                commits[index] = copy
        results = [self._check_number(commit.number) for commit in commits]
        is_member = False if False in results else None if None in results else True
        first_release = self._find_first_release(
            lambda release: all(self._catalog.is_in_effect(release, commit.number) for commit in commits)
        )
        if is_member is None:
            evidence = self._explain_unknown()
        elif commits[1:]:
            evidence = (
                f"{self._release.tag} has {sum(map(bool, results))} of its {format_count(len(commits), 'commit')}."
            )
        else:
            evidence = self._explain_commit(commits[0])
        return self._build_membership(kind, name, is_member, first_release, f"{origin} {evidence}".strip(), commits)

    def _explain_commit(self, commit: Commit) -> str:
        release = self._release
        if self._catalog.is_in_effect(release, commit.number):
            return self._catalog.explain_membership(release, commit.number)
        if commit.number in release.contents.numbers:
            return f"{release.tag} has the commit, and also its revert."
        if commit.number in release.contents.omissions:
            return f"It precedes the base of {release.tag}, but the files of that snapshot lack its changes."
        status = load_release_status(self._connection, self._repo, commit)
        suffix = f" {status.headline}." if status and status.state != "released" else ""
        return f"It is neither in the history of {release.tag} nor backported to it.{suffix}"

    def _explain_unknown(self) -> str:
        contents = self._release.contents
        return (
            contents.explanation
            if contents.is_unknown
            else f"No sync has searched {self._release.tag} for backports yet."
        )

    def _build_membership(
        self,
        kind: Literal["commit", "change", "ticket"],
        name: str,
        is_member: bool | None,
        first_release: Release | None,
        evidence: str,
        commits: Sequence[Commit],
    ) -> Membership:
        listed_commits = [
            CommitMembership(
                commit.sha,
                commit.subject,
                _ANSWERS[self._check_number(commit.number)],
                first.tag if (first := self._catalog.find_first_release(commit.number)) else None,
            )
            for commit in commits[:MAX_LISTED_COMMITS]
        ]
        return Membership(
            kind=kind,
            name=name,
            release=self._release.tag,
            answer=_ANSWERS[is_member],
            probable=self._release.contents.is_probable and bool(commits) and is_member is not None,
            first_release=first_release.tag if first_release else None,
            evidence=evidence,
            commits=listed_commits,
        )


def _format_change(change: Change) -> str:
    if change.pull_number:
        return f"pull request #{change.pull_number}"
    return f"change {change.number}" if change.number < FIRST_RESERVED_NUMBER else "the change"
