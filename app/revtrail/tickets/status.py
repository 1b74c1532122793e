"""The state of a ticket on one branch or tag."""

from collections import defaultdict
from collections.abc import Collection, Container, Sequence
from typing import Literal, NamedTuple, get_args

from sqlalchemy import Connection, bindparam, func

from revtrail.db.bulk import split_into_batches
from revtrail.history.columns import COMMIT, TICKET
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import join_tickets, prepare_commit_select
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params
from revtrail.messages.tickets import Relation
from revtrail.reviews.pulls import IS_COPY

State = Literal["resolved", "partial", "reverted", "mentioned", "unmerged"]
STATES: tuple[State, ...] = get_args(State)


class TicketCommit(NamedTuple):
    """A commit that references a ticket."""

    id: int
    number: int
    sha: str
    relation: Relation
    # The same for a commit and its cherry-picks.
    change: str


_CHANGE = func.coalesce(COMMIT.change_id, COMMIT.sha)
_TICKET_COMMITS = (
    join_tickets(prepare_commit_select(TICKET.key, *COMMIT["id", "number", "sha"], TICKET.relation, _CHANGE))
    .where(TICKET.key.in_(bindparam("keys", expanding=True)), ~IS_COPY)
    .order_by(TICKET.key, TICKET.commit_id)
)


def load_ticket_commits(
    connection: Connection, repo: Repository, keys: Collection[str]
) -> dict[str, list[TicketCommit]]:
    """Return the commits that reference each of `keys`, oldest first, without copies."""
    commits_by_key = defaultdict(list)
    for batch in split_into_batches(keys):
        for row in connection.execute(_TICKET_COMMITS, build_visibility_params(repo, keys=batch)).all():
            commits_by_key[row[0]].append(TicketCommit._make(row[1:]))
    return dict(commits_by_key)


def list_effective_claims(ticket_commits: Sequence[TicketCommit], reverted_shas: Container[str]) -> list[TicketCommit]:
    """Return the unreverted commits that fully or partly resolve the ticket."""
    return [commit for commit in ticket_commits if commit.relation != "mentions" and commit.sha not in reverted_shas]


def compute_ticket_state(
    history: IntervalSet, ticket_commits: Sequence[TicketCommit], reverted_shas: Container[str]
) -> State:
    """Return the state in `history`. The last unreverted commit that fully or partly resolves the ticket decides."""
    contained = [commit for commit in ticket_commits if commit.number in history]
    if effective_claims := list_effective_claims(contained, reverted_shas):
        return "resolved" if effective_claims[-1].relation == "resolves" else "partial"
    return "reverted" if list_effective_claims(contained, ()) else "mentioned" if contained else "unmerged"
