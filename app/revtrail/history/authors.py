"""Finds the people, after .mailmap, who authored a set of commits."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, literal_column, or_, select

from revtrail.db.prepared import PreparedQuery
from revtrail.history.intervals import IntervalSet
from revtrail.history.people import Person
from revtrail.history.repositories import Repository
from revtrail.history.tables import commit_people, commits, identities

_NUMBERS = select(commits.c.number).join_from(commit_people, commits).where(commit_people.c.role == "author")
_OLDEST_NUMBER = (
    _NUMBERS.where(commit_people.c.identity_id == identities.c.id)
    .order_by(commit_people.c.commit_id)
    .limit(literal_column("1"))
    .scalar_subquery()
)
_IDENTITIES = PreparedQuery(
    select(*identities.c["id", "person", "person_name"], _OLDEST_NUMBER).where(
        identities.c.repo_id == bindparam("repo_id"),
        or_(
            identities.c.person.in_(bindparam("keys", expanding=True)),
            identities.c.person_name.in_(bindparam("names", expanding=True)),
        ),
    )
)
_AUTHORED_NUMBERS = PreparedQuery(
    _NUMBERS.where(
        commit_people.c.identity_id == bindparam("identity_id"), commit_people.c.commit_id < bindparam("stop_id")
    )
)


def find_authors_in(
    connection: Connection, repo: Repository, people: Collection[Person], numbers: IntervalSet, stop_id: int
) -> set[Person]:
    """Return those of `people` who authored one of the visible commits `numbers`, under their key or their name.

    The search for a person's commits ends at the commit id `stop_id`.
    """

    def has_authored(identity_id: int) -> bool:
        rows = _AUTHORED_NUMBERS.fetch_rows(connection, {"identity_id": identity_id, "stop_id": stop_id})
        return any(number in numbers for (number,) in rows)

    params = {"repo_id": repo.id, "keys": [key for key, _ in people], "names": [name for _, name in people]}
    rows = [row for row in _IDENTITIES.fetch_rows(connection, params) if row[-1] is not None]
    keys, names = set(), set()
    # An identity's oldest commit usually decides, which avoids reading all commits of a frequent author.
    for identity_id, key, name, oldest_number in sorted(rows, key=lambda row: row[-1] not in numbers):
        if oldest_number in numbers or (not (key in keys and name in names) and has_authored(identity_id)):
            keys.add(key)
            names.add(name)
    return {person for person in people if person.key in keys or person.name in names}
