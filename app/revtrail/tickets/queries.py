"""Reads the tickets that a search's commits reference, and one ticket's commits, branches and tags."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, Select, func

from revtrail.db.bulk import split_into_batches
from revtrail.db.database import limit_query_time
from revtrail.errors import InvalidInputError, NotFoundError
from revtrail.history.columns import COMMIT, TICKET
from revtrail.history.commits import load_commit
from revtrail.history.expressions import MAY_BE_RESOLVED, build_ticket_key_filter
from revtrail.history.queries import Statement, join_tickets
from revtrail.history.refs import Ref, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.reverts import Revert, exclude_partial_reverts, find_effective_reverts, load_revert_chains
from revtrail.messages.issues import normalize_ticket_key
from revtrail.pagination import Page, paginate_stream
from revtrail.releases.catalog import load_catalog
from revtrail.releases.lineage import load_tag_contents
from revtrail.releases.models import Release, ReleaseStatus
from revtrail.releases.queries import load_release_status
from revtrail.search.commits import AGGREGATE_TIMEOUT_SECONDS, CommitCount, select_matches
from revtrail.search.compiler import Condition
from revtrail.search.grammar import quote_value
from revtrail.summaries.commits import CommitRow, load_commit_rows
from revtrail.tickets.status import (
    STATES,
    State,
    TicketCommit,
    compute_ticket_state,
    list_effective_claims,
    load_ticket_commits,
)

_KEY_BATCH_SIZE = 1000


class TicketRow(NamedTuple):
    key: str
    state: State
    commits: CommitCount
    newest: CommitRow


def list_tickets(
    connection: Connection, repo: Repository, query: str, state: str | None, limit: int, cursor: str | None
) -> Page[TicketRow]:
    """Return a page of tickets, most recently active first. States are those on the tracked branch, for any `query`."""
    if state and state not in STATES:
        raise InvalidInputError(f"{state} is not the state of a ticket. Choose from {', '.join(STATES)}.")
    all_keys = join_tickets(select_matches(connection, repo, query, TICKET.key))
    candidates = _select_candidate_keys(connection, repo, all_keys, state)
    newest_first = candidates.execution_options(yield_per=_KEY_BATCH_SIZE)
    with limit_query_time(connection, AGGREGATE_TIMEOUT_SECONDS), connection.scalars(newest_first) as result:
        keys = _deduplicate_keys(result.partitions())
        page = paginate_stream(_filter_by_state(connection, repo, keys, state) if state else keys, limit, cursor)
    counts = all_keys.add_columns(func.count(), func.max(COMMIT.id)).where(TICKET.key.in_(page.items))
    with limit_query_time(connection, AGGREGATE_TIMEOUT_SECONDS):
        counts_by_key = {key: (count, newest) for key, count, newest in connection.execute(counts.group_by(TICKET.key))}
    states = _load_states(connection, repo, page.items)
    suffix = f" ({query})" if query.strip() else ""
    newest_commits = load_commit_rows(connection, [repo], [counts_by_key[key][1] for key in page.items])
    items = [
        TicketRow(key, states[key], CommitCount(commits=counts_by_key[key][0], query=f"ticket:{key}{suffix}"), row)
        for key, row in zip(page.items, newest_commits, strict=True)
    ]
    return Page(items, page.total, page.next)


def _select_candidate_keys(connection: Connection, repo: Repository, keys: Statement, state: str | None) -> Select[str]:
    """Select candidate keys, possibly repeated. If most tickets qualify, the history scan can stop early."""
    if state == "resolved":
        keys = keys.where(MAY_BE_RESOLVED)
    elif state:
        candidates = keys.where(build_ticket_key_filter(_build_state_filter(connection, repo, state)))
        return candidates.group_by(TICKET.key).order_by(func.max(COMMIT.id).desc(), TICKET.key)
    return keys.order_by(COMMIT.id.desc(), TICKET.key)


def _build_state_filter(connection: Connection, repo: Repository, state: str) -> Condition:
    """Match references to a superset of the keys in `state`. Those are rare, and one commit identifies each."""
    if query := {"unmerged": "-is:merged", "reverted": "is:reverted"}.get(state):
        return TICKET.commit_id.in_(select_matches(connection, repo, query, COMMIT.id))
    return TICKET.relation == ("mentions" if state == "mentioned" else "partial")


def _deduplicate_keys(key_batches: Iterable[Sequence[str]]) -> Iterator[str]:
    seen = set[str]()
    for keys in key_batches:
        yield from (key for key in dict.fromkeys(keys) if key not in seen)
        seen.update(keys)


def _filter_by_state(connection: Connection, repo: Repository, keys: Iterable[str], state: str) -> Iterator[str]:
    for batch in split_into_batches(keys, _KEY_BATCH_SIZE):
        states = _load_states(connection, repo, batch)
        yield from (key for key in batch if states[key] == state)


def _load_states(connection: Connection, repo: Repository, keys: Sequence[str]) -> dict[str, State]:
    merged = load_ref_set(connection, repo).merged_numbers
    commits_by_key = load_ticket_commits(connection, repo, keys)
    claims = {commit.id for commits in commits_by_key.values() for commit in commits if commit.relation != "mentions"}
    reverts = exclude_partial_reverts(connection, load_revert_chains(connection, repo, claims))
    effective_reverts = find_effective_reverts(reverts, merged)
    return {key: compute_ticket_state(merged, commits, effective_reverts) for key, commits in commits_by_key.items()}


class RefGroup(NamedTuple):
    """Refs that contain the same commits of a ticket, in the same state. Branches, then tags, oldest first."""

    refs: list[Ref]
    commits: CommitCount
    # The number of distinct changes among those commits.
    change_count: int
    state: State


@dataclass(frozen=True)
class Ticket:
    key: str
    tracker_url: str | None
    # On the tracked branch.
    state: State
    ticket_commits: list[TicketCommit]
    # Oldest first, including those that are not in effect.
    reverts: list[Revert]
    ref_groups: list[RefGroup]
    # The first final release in which it is resolved.
    first_release: Release | None
    # That of the commit that fully or partly resolves it. None if none does, or the repository has no release.
    release_status: ReleaseStatus | None

    @property
    def commits(self) -> CommitCount:
        return CommitCount(commits=len(self.ticket_commits), query=f"ticket:{self.key}")

    @property
    def change_count(self) -> int:
        return len({commit.change for commit in self.ticket_commits})


def load_ticket(connection: Connection, repo: Repository, key: str) -> Ticket:
    key = normalize_ticket_key(key, repo.issue_project)
    if not (ticket_commits := load_ticket_commits(connection, repo, [key]).get(key)):
        raise NotFoundError(f"No commit of {repo.name} names the ticket {key}.")
    reverts = load_revert_chains(connection, repo, [commit.id for commit in ticket_commits])
    complete_reverts = exclude_partial_reverts(connection, reverts)
    refs = load_ref_set(connection, repo)
    groups: dict[tuple[tuple[TicketCommit, ...], State], list[Ref]] = defaultdict(list)
    tag_contents, catalog = load_tag_contents(connection, repo), load_catalog(connection, repo)
    claims_by_tag: dict[str, TicketCommit] = {}
    for ref in (*refs.branches, *reversed(refs.tags)):
        history = tag_contents[ref] if ref.is_tag else refs.get_reachable_numbers(ref)
        if contained := tuple(commit for commit in ticket_commits if commit.number in history):
            reverted_shas = set(find_effective_reverts(complete_reverts, history))
            if release := ref.is_tag and catalog.by_tag.get(ref.short_name):
                # A revert of a backport also reverts the original.
                reverted_shas |= {commit.sha for commit in contained if catalog.is_reverted(release, commit.number)}
            state = compute_ticket_state(history, contained, reverted_shas)
            groups[contained, state].append(ref)
            if release and state == "resolved":
                claims_by_tag[release.tag] = list_effective_claims(contained, reverted_shas)[-1]
    ref_groups = [
        RefGroup(
            group_refs,
            CommitCount(commits=len(contained), query=f"ticket:{key} {_build_ref_query(group_refs[0])}"),
            len({commit.change for commit in contained}),
            state,
        )
        for (contained, state), group_refs in groups.items()
    ]
    ref_groups.sort(key=lambda group: (group.refs[0] != refs.tracked, -group.change_count))
    merged = refs.merged_numbers
    merged_reverts = find_effective_reverts(complete_reverts, merged)
    state = compute_ticket_state(merged, ticket_commits, merged_reverts)
    first_release = next((release for release in catalog.final_releases if release.tag in claims_by_tag), None)
    claim = claims_by_tag[first_release.tag] if first_release else None
    if claim is None and state in ("resolved", "partial"):
        merged_commits = [commit for commit in ticket_commits if commit.number in merged]
        claim = list_effective_claims(merged_commits, merged_reverts)[-1]
    status = _load_claim_status(connection, repo, claim, first_release) if claim else None
    tracker_url = repo.build_tracker_url(key)
    return Ticket(key, tracker_url, state, ticket_commits, sorted(reverts), ref_groups, first_release, status)


def _load_claim_status(
    connection: Connection, repo: Repository, claim: TicketCommit, release: Release | None
) -> ReleaseStatus | None:
    """Return the status of a ticket by its last `claim`. `release` is the first in which the ticket is resolved."""
    status = load_release_status(connection, repo, load_commit(connection, repo, claim.id))
    if status is None or status.release is release or (release is None and status.state == "reverted"):
        return status
    if claim.relation != "resolves":
        return status._replace(state="partial")
    # `claim` was also in an earlier release, beside a later partial fix.
    if release:
        evidence = release.explain_membership(claim.number)
        return ReleaseStatus("released", release, evidence, release.contents.is_probable)
    return ReleaseStatus("unreleased", None, "It is not fully resolved in any release.")


def _build_ref_query(ref: Ref) -> str:
    return f"{'tag' if ref.is_tag else 'branch'}:{quote_value(ref.short_name)}"
