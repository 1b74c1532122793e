"""Reads identities and their roles. An id that is passed in must come from a query over visible commits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from typing import NamedTuple, get_args

from sqlalchemy import ColumnElement, Connection, and_, bindparam, exists, func, or_, select, true

from revtrail.db.bulk import select_integers, split_into_batches
from revtrail.history.people import FROM_COMMIT, Role
from revtrail.history.queries import Statement
from revtrail.history.repositories import Repository
from revtrail.history.tables import commit_people, commits, identities
from revtrail.history.visibility import disable_index, is_unrestricted
from revtrail.messages.identities import Identity


class IdentityVariant(NamedTuple):
    id: int
    name: str
    email: str
    # `person` and `person_name` have .mailmap applied.
    person: str
    person_name: str

    @property
    def identity(self) -> Identity:
        return Identity(self.name, self.email)


def load_identity_variants(
    connection: Connection, repo: Repository, keys: Collection[str] | None
) -> dict[str, list[IdentityVariant]]:
    """Return the identity variants of the people in `keys` (None: all), omitting variants without a visible commit."""
    is_visible = is_unrestricted(commit_people.c.commit_id) if repo.hides_restricted else true()
    in_use = exists().where(commit_people.c.identity_id == identities.c.id, is_visible)
    query = select(*identities.c[IdentityVariant._fields]).where(identities.c.repo_id == repo.id, in_use)
    queries = (
        [query] if keys is None else [query.where(identities.c.person.in_(batch)) for batch in split_into_batches(keys)]
    )
    variants_by_person = defaultdict(list)
    for batch_query in queries:
        for row in connection.execute(batch_query):
            variants_by_person[row.person].append(IdentityVariant._make(row))
    return dict(variants_by_person)


def count_uses(connection: Connection, variants: Iterable[IdentityVariant]) -> Counter[int]:
    """Return the number of references from commits to each of `variants`, by identity id."""
    identity_id = commit_people.c.identity_id
    uses: Counter[int] = Counter()
    for ids in split_into_batches(variant.id for variant in variants):
        counts = select(identity_id, func.count()).where(identity_id.in_(ids)).group_by(identity_id)
        uses.update(dict(connection.execute(counts).all()))
    return uses


def find_person_keys(connection: Connection, repo: Repository, condition: ColumnElement[bool]) -> Sequence[str]:
    """Return the person of each `IDENTITY` that satisfies `condition`, visible or not, oldest identity first."""
    query = select(identities.c.person).filter_by(repo_id=repo.id).where(condition)
    return connection.scalars(query.order_by(disable_index(identities.c.id))).all()


_HAS_IDENTITY = commit_people.c.identity_id.in_(bindparam("ids", expanding=True))
_ROLE_FLAGS = select(*(exists().where(_HAS_IDENTITY, commit_people.c.role == role) for role in get_args(Role)))


def load_roles(connection: Connection, variants: Iterable[IdentityVariant]) -> list[Role]:
    role_flags = connection.execute(_ROLE_FLAGS, {"ids": [variant.id for variant in variants]}).one()
    return list(compress(get_args(Role), role_flags))


def join_identities(query: Statement, identity_id: ColumnElement[int]) -> Statement:
    """Make the `IDENTITY` of `identity_id` available in `query`."""
    return query.join(identities, identities.c.id == identity_id)


def count_commits_by_person(connection: Connection, commit_ids: Sequence[int], role: Role) -> dict[str, int]:
    """Return for each person the number of `commit_ids` in which they have `role`."""
    counts = select(identities.c.person, func.count(commit_people.c.commit_id.distinct())).select_from(commit_people)
    query = join_identities(counts, commit_people.c.identity_id).where(
        commit_people.c.commit_id.in_(select_integers(connection, commit_ids)), commit_people.c.role == role
    )
    return dict(connection.execute(query.group_by(identities.c.person)).all())


def join_contributors(query: Statement) -> Statement:
    """Join each commit in `query` to the `COMMIT_PERSON` and `IDENTITY` of its author and its other reviewers."""
    author, role = identities.alias(), commit_people.c.role
    return (
        join_identities(query.join(commit_people), commit_people.c.identity_id)
        .join(author, author.c.id == commits.c.author_id)
        .where(or_(role == "author", and_(role == "reviewer", identities.c.person != author.c.person)))
    )


def list_trailer_identities(connection: Connection, repo: Repository) -> list[Identity]:
    """Return the reviewers and testers in the trailers of all indexed commits, oldest identity first."""
    in_trailers = exists().where(
        commit_people.c.identity_id == identities.c.id,
        commit_people.c.role.in_(["reviewer", "tester"]),
        commit_people.c.source == FROM_COMMIT,
    )
    query = select(identities.c.name, identities.c.email).filter_by(repo_id=repo.id).where(in_trailers)
    return [Identity(*row) for row in connection.execute(query.order_by(identities.c.id))]
