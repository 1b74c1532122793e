"""The fork-only commits and their upstream matches."""

from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection

from revtrail.forks.divergence import Divergence, compute_divergence
from revtrail.history.commits import COMMIT_COLUMNS, Commit
from revtrail.history.queries import select_commits
from revtrail.history.repositories import Repository
from revtrail.matching.matcher import match_commits
from revtrail.matching.models import CommitSet, Match, Matches


@dataclass(frozen=True)
class Comparison:
    divergence: Divergence
    # Parents first.
    fork_commits: list[Commit]
    matches: Matches

    def get_upstream_match(self, commit: Commit) -> Match | None:
        return self.matches.get_best(commit)

    @cached_property
    def copies_by_upstream_commit(self) -> dict[Commit, Commit]:
        """Maps each upstream commit with a certain match to its copy in the fork."""
        return {
            match.commit: commit
            for commit in self.fork_commits
            if (match := self.get_upstream_match(commit)) and match.is_certain
        }

    @cached_property
    def copied_commits(self) -> list[Commit]:
        """The upstream-only commits that the fork has a copy of. They are not reported as missing."""
        upstream_numbers = self.divergence.upstream.numbers
        return [commit for commit in self.copies_by_upstream_commit if commit.number in upstream_numbers]


def compare_with_upstream(
    connection: Connection, upstream: Repository, base: str, fork: Repository, head: str
) -> Comparison:
    divergence = compute_divergence(connection, upstream, base.strip(), fork, head.strip())
    rows = connection.execute(select_commits([fork], *COMMIT_COLUMNS, by_key=True).where(divergence.fork.condition))
    fork_commits = sorted(map(Commit._make, rows), key=lambda commit: commit.number)
    # A fork that merged upstream after copying a commit contains both, so common commits are searched too.
    target = CommitSet(upstream, divergence.upstream.numbers | divergence.shared)
    return Comparison(divergence, fork_commits, match_commits(connection, fork, fork_commits, target))
