"""Builds the report of a fork comparison, and its pick list as a todo list for `git rebase -i`."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from sqlalchemy import Connection

from revtrail.db.bulk import select_integers
from revtrail.forks.comparison import Comparison
from revtrail.forks.divergence import Side
from revtrail.forks.schemas import (
    AppliedMapping,
    CommitRefSchema,
    CommitWithFollowUpsSchema,
    ComparedRevision,
    FollowUpSchema,
    ForkCommit,
    ForkReport,
    Group,
    RevertedUpstream,
    Selection,
    UpstreamMatchSchema,
)
from revtrail.forks.upstream_changes import find_follow_ups, find_reverted_commits
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit
from revtrail.history.reachability import build_bounds_filter
from revtrail.matching.models import EVIDENCE_NAMES, CommitEvidence, Match
from revtrail.pagination import Page, limit_total_count
from revtrail.releases.queries import load_release_status
from revtrail.releases.schemas import ReleaseStatusSchema
from revtrail.search.commits import CommitSearch, Projection, join_queries_with_and, join_queries_with_or
from revtrail.search.grammar import MAX_QUERY_LENGTH
from revtrail.shas import abbreviate_sha_for_text
from revtrail.summaries.schemas.commits import Signature

_QUERY_SHA_LENGTH = 12

_PATCH_NOTES = {False: "", True: " The patches differ.", None: " The patches could not be compared."}
# A line break in a subject would start a new rebase command.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def group_fork_commits(comparison: Comparison) -> dict[Group, list[Commit]]:
    """Return the fork-only commits of each group, newest first."""
    fork_commits = comparison.fork_commits[::-1]
    unmatched = [commit for commit in fork_commits if not comparison.get_upstream_match(commit)]
    return {
        "own": fork_commits,
        "upstream": _filter_by_match(comparison, lambda match: match.is_certain),
        "probable": _filter_by_match(comparison, lambda match: not match.is_certain),
        "local": [commit for commit in unmatched if not commit.is_merge],
        "merges": [commit for commit in unmatched if commit.is_merge],
        "differing": _filter_by_match(comparison, lambda match: match.is_certain and match.differs is True),
        "uncompared": _filter_by_match(comparison, lambda match: match.is_certain and match.differs is None),
        "unchecked": comparison.matches.unchecked[::-1],
    }


def _filter_by_match(comparison: Comparison, predicate: Callable[[Match], bool]) -> list[Commit]:
    return [
        commit
        for commit in reversed(comparison.fork_commits)
        if (match := comparison.get_upstream_match(commit)) and predicate(match)
    ]


def _filter_by_evidence(comparison: Comparison, evidence: CommitEvidence) -> list[Commit]:
    return _filter_by_match(comparison, lambda match: match.matched_by == evidence)


def _build_commit_term(commit: Commit) -> str:
    return f"commit:{commit.sha[:_QUERY_SHA_LENGTH]}"


def _build_exclusion_query(side: Side, excluded: Collection[Commit]) -> str:
    return join_queries_with_and(side.query, *("-" + _build_commit_term(commit) for commit in excluded))


def _build_selection(count: int, *queries: str) -> Selection:
    return Selection(commits=count, query=next((query for query in queries if len(query) <= MAX_QUERY_LENGTH), None))


def _select_fork_commits(comparison: Comparison, selected: list[Commit]) -> Selection:
    fork, ids = comparison.divergence.fork, {commit.id for commit in selected}
    by_exclusion = _build_exclusion_query(fork, [commit for commit in comparison.fork_commits if commit.id not in ids])
    by_sha = join_queries_with_or(map(_build_commit_term, selected)) if selected else f"{fork.query} is:merge -is:merge"
    return _build_selection(len(selected), *sorted((by_exclusion, by_sha), key=len))


def _serialize_side(side: Side) -> ComparedRevision:
    return ComparedRevision(repo=side.repo.name, name=side.revision.name, sha=side.revision.commit.sha)


def build_fork_report(connection: Connection, comparison: Comparison) -> ForkReport:
    divergence, upstream, copied = comparison.divergence, comparison.divergence.upstream, comparison.copied_commits
    reverted = find_reverted_commits(connection, comparison)
    followed = find_follow_ups(connection, comparison, {item.revert.id for item in reverted})
    return ForkReport(
        base=_serialize_side(upstream),
        head=_serialize_side(divergence.fork),
        counts={
            group: _select_fork_commits(comparison, selected)
            for group, selected in group_fork_commits(comparison).items()
        },
        matched_by={
            evidence: _select_fork_commits(comparison, _filter_by_evidence(comparison, evidence))
            for evidence in get_args(CommitEvidence)
        },
        missing=_build_selection(len(upstream.numbers) - len(copied), _build_exclusion_query(upstream, copied)),
        reverted=[
            RevertedUpstream.from_commit(
                item.commit,
                taken_as=item.copy and item.copy.sha,
                reverted_by=CommitRefSchema.from_commit(item.revert),
                restored_by=item.restored_by and CommitRefSchema.from_commit(item.restored_by),
            )
            for item in reverted
        ],
        followed_up=[
            CommitWithFollowUpsSchema.from_commit(
                item.commit,
                taken_as=item.copy and item.copy.sha,
                total=item.total,
                follow_ups=[FollowUpSchema.from_commit(**follow_up._asdict()) for follow_up in item.follow_ups],
            )
            for item in followed
        ],
        mappings=[AppliedMapping(name=base.name, sha=base.sha) for base in divergence.bases],
        cautions=divergence.warnings,
    )


def serialize_fork_commits(
    connection: Connection, comparison: Comparison, selected: Sequence[Commit]
) -> list[ForkCommit]:
    upstream = comparison.divergence.upstream.repo

    def serialize_match(match: Match) -> UpstreamMatchSchema:
        fields = {"matched_by": match.matched_by, "probable": not match.is_certain, "differs": match.differs}
        status = ReleaseStatusSchema.from_status(load_release_status(connection, upstream, match.commit))
        since = status.tag if status and status.state == "released" else None
        return UpstreamMatchSchema.from_commit(match.commit, since=since, release_status=status, **fields)

    return [
        ForkCommit.from_commit(
            commit,
            author=Signature(name=commit.author_name, email=commit.author_email, time=commit.authored.isoformat()),
            is_merge=commit.is_merge,
            upstream=serialize_match(match) if (match := comparison.get_upstream_match(commit)) else None,
        )
        for commit in selected
    ]


def list_missing_upstream_commits[T](
    connection: Connection, comparison: Comparison, projection: Projection[T], limit: int, cursor: str | None
) -> Page[T]:
    """Return a page of the upstream commits that the fork lacks, newest first."""
    upstream, copied = comparison.divergence.upstream, [commit.id for commit in comparison.copied_commits]
    not_copied = COMMIT.id.not_in(select_integers(connection, copied))
    missing = replace(projection, conditions=[not_copied, build_bounds_filter(upstream.numbers)])
    items, next_cursor = CommitSearch(connection, [upstream.repo], upstream.query).fetch_items(missing, limit, cursor)
    total = len(upstream.numbers) - len(copied)
    return Page(items, limit_total_count(total), next_cursor)


def build_rebase_todo(connection: Connection, comparison: Comparison) -> str:
    """Return the rebase todo list, oldest first. Only commits with a certain upstream match are dropped."""
    reverted = find_reverted_commits(connection, comparison)
    reverts = {item.copy: item.revert for item in reverted if not item.restored_by}
    divergence = comparison.divergence
    lines = [f"# The commits of {_format_side(divergence.fork)}, to apply on {_format_side(divergence.upstream)}."]
    for commit in comparison.fork_commits:
        lines += _format_todo_lines(commit, comparison.get_upstream_match(commit), reverts.get(commit))
    return "".join(_CONTROL_CHARACTERS.sub(" ", line) + "\n" for line in lines)


def _format_side(side: Side) -> str:
    return f"{side.revision.name} ({abbreviate_sha_for_text(side.revision.commit.sha)})"


def _format_todo_lines(commit: Commit, match: Match | None, revert: Commit | None) -> Iterator[str]:
    if commit.is_merge:
        yield f"# A merge, left out with any changes of its own: {commit.sha} {commit.subject}"
        return
    if match:
        claim = "Upstream" if match.is_certain else "Probably upstream"
        evidence = EVIDENCE_NAMES[match.matched_by]
        yield f"# {claim} as {abbreviate_sha_for_text(match.commit.sha)}, by {evidence}.{_PATCH_NOTES[match.differs]}"
    if revert:
        yield f"# Upstream reverted it in {abbreviate_sha_for_text(revert.sha)}."
    yield f"{'drop' if match and match.is_certain else 'pick'} {commit.sha} {commit.subject}"
