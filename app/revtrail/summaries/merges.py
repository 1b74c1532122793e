"""Loads the pull request that a commit was merged through, for the commit's page and JSON."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from revtrail.db.prepared import PreparedQuery
from revtrail.history.repositories import Repository
from revtrail.matching.models import EVIDENCE_NAMES
from revtrail.reviews.evidence.merges import MergeEvidence
from revtrail.reviews.models import Source, Thread, Vote, build_pull_key
from revtrail.reviews.queries import load_activity, load_pull
from revtrail.reviews.tables import changes
from revtrail.reviews.threads import build_threads

_DISCUSSION = PreparedQuery(
    select(*changes.c["comment_count", "unresolved_count", "locally_updated"]).where(
        changes.c.repo_id == bindparam("repo_id"), changes.c.key == bindparam("key"), changes.c.visible
    )
)


@dataclass(frozen=True)
class MergeDetail:
    evidence: MergeEvidence
    # From all sources.
    comment_count: int
    unresolved_count: int
    # The votes cast in Revtrail on the patch set that was merged, and the threads with a comment written there.
    local_votes: list[Vote]
    local_threads: list[Thread]

    @property
    def match_caption(self) -> str:
        return EVIDENCE_NAMES[self.evidence.matched_by]


def load_merge_detail(connection: Connection, repo: Repository, evidence: MergeEvidence) -> MergeDetail | None:
    """Return None if the pull request is no longer visible. Its activity is read only if some is local."""
    if not (
        rows := _DISCUSSION.fetch_rows(connection, {"repo_id": repo.id, "key": build_pull_key(evidence.pull_number)})
    ):
        return None
    [(comment_count, unresolved_count, locally_updated)] = rows
    if locally_updated is None:
        return MergeDetail(evidence, comment_count, unresolved_count, [], [])
    change = load_pull(connection, repo, evidence.pull_number)
    activity = load_activity(connection, repo, change)
    votes = [vote for vote in activity.get_votes(change.patch_set) if vote.source is Source.LOCAL]
    threads = [
        thread
        for thread in build_threads(activity.comments)
        if any(comment.source is Source.LOCAL for comment in thread.comments)
    ]
    threads.sort(key=lambda thread: not thread.unresolved)
    return MergeDetail(evidence, comment_count, unresolved_count, votes, threads)
