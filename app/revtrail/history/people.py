"""People, their identity variants, and their roles in commits."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import BindParameter, Connection, Select, and_, bindparam, or_, select, tuple_

from revtrail.db.bulk import insert_rows, reserve_ids, split_into_batches
from revtrail.db.database import Database
from revtrail.db.fulltext import normalize_search_text
from revtrail.db.prepared import PreparedQuery
from revtrail.history.aggregates import invalidate_aggregates
from revtrail.history.repositories import Repository
from revtrail.history.tables import commit_people, commits, identities
from revtrail.messages.identities import Identity, Mailmap, is_same_name, normalize_email

Role = Literal["author", "committer", "reviewer", "tester", "signer", "coauthor"]
ReviewState = Literal["none", "self", "independent"]
# The `source` of a role that is read from the commit itself.
FROM_COMMIT = "commit"
# Sorts imported reviewers after those in the commit's trailers.
_FIRST_IMPORTED_POSITION = 1_000_000
REVIEWER_SOURCES = {
    FROM_COMMIT: "Reviewed-by trailer",
    "gerrit": "approved in Gerrit",
    "gerrit-inferred": "approved in Gerrit; name inferred",
    "github": "approved on GitHub",
    "github-earlier": "approved an earlier push on GitHub",
    "local": "approved in Revtrail",
}


class Person(NamedTuple):
    # The lower-case email after .mailmap, or the name if there is no email.
    key: str
    name: str


class Reviewer(NamedTuple):
    name: str
    email: str
    source: str

    @property
    def caption(self) -> str:
        return REVIEWER_SOURCES[self.source]


def resolve_person(identity: Identity, mailmap: Mailmap) -> Person:
    name, email = mailmap.map_identity(identity)
    return Person(normalize_email(email or name), name or email)


def compute_review_columns(author: Person, reviewers: Iterable[Person]) -> tuple[ReviewState, str]:
    """Return the `review_state` and `reviewer_names` columns of a commit."""
    names = dict(reviewers)
    if not names:
        return "none", ""
    # A reviewer without an email is compared with the author by name.
    is_other = (
        key != author.key and ("@" in key or not is_same_name(name, author.name)) for key, name in names.items()
    )
    return "independent" if any(is_other) else "self", "\n".join(names.values())


def _map_identity(identity: Identity, mailmap: Mailmap) -> tuple[str, str, str]:
    person = resolve_person(identity, mailmap)
    return person.key, person.name, normalize_search_text(" ".join([*identity, *person]))


class IdentityTable:
    """Assigns a row to each identity variant. The caller must hold the repository's sync lock."""

    def __init__(self, connection: Connection, repo: Repository) -> None:
        self._repo = repo
        rows = connection.execute(select(*identities.c["name", "email", "id"]).filter_by(repo_id=repo.id))
        self.ids = {Identity(name, email): identity_id for name, email, identity_id in rows}
        self._people: dict[Identity, Person] = {}

    def get_person(self, identity: Identity) -> Person:
        if (person := self._people.get(identity)) is None:
            person = self._people[identity] = resolve_person(identity, self._repo.mailmap)
        return person

    def add_identities(self, connection: Connection, variants: Iterable[Identity]) -> None:
        if not (new := sorted(set(variants) - self.ids.keys())):
            return
        self.ids.update(zip(new, reserve_ids(connection, "identities", len(new)), strict=True))
        repo_id, mailmap = self._repo.id, self._repo.mailmap
        rows = [
            (self.ids[variant], repo_id, *variant, normalize_email(variant.email), *_map_identity(variant, mailmap))
            for variant in new
        ]
        insert_rows(connection, identities, rows)


def apply_mailmap(database: Database, repo: Repository) -> None:
    """Remap every identity, and update the commits whose author or reviewers changed."""
    with database.open_transaction() as connection:
        stored = identities.c["id", "name", "email", "person", "person_name", "search_text"]
        for identity_id, name, email, *old in connection.execute(select(*stored).filter_by(repo_id=repo.id)).all():
            new = _map_identity(Identity(name, email), repo.mailmap)
            if new != tuple(old):
                values = dict(zip(("person", "person_name", "search_text"), new, strict=True))
                connection.execute(identities.update().filter_by(id=identity_id), values)
                affected_commits = select(commit_people.c.commit_id).where(
                    commit_people.c.identity_id == identity_id, commit_people.c.role.in_(["author", "reviewer"])
                )
                refresh_reviewers(connection, set(connection.scalars(affected_commits)))


_REVIEWERS = PreparedQuery(
    select(commit_people.c.commit_id, commit_people.c.source, *identities.c["name", "email", "person", "person_name"])
    .join_from(commit_people, identities, identities.c.id == commit_people.c.identity_id)
    .where(commit_people.c.commit_id.in_(bindparam("ids", expanding=True)), commit_people.c.role == "reviewer")
    .order_by(commit_people.c.position)
)
_AUTHORS = select(commits.c.id, identities.c.person, identities.c.person_name).join_from(
    commits, identities, identities.c.id == commits.c.author_id
)


def refresh_reviewers(connection: Connection, commit_ids: Collection[int]) -> None:
    """Recompute the denormalized reviewer columns of `commit_ids` from `commit_people`."""
    invalidate_aggregates(connection, commit_ids)
    for ids in split_into_batches(commit_ids):
        reviewers = defaultdict(list)
        for commit_id, *_, person, person_name in _REVIEWERS.fetch_rows(connection, {"ids": ids}):
            reviewers[commit_id].append(Person(person, person_name))
        changes = []
        for commit_id, *author in connection.execute(_AUTHORS.where(commits.c.id.in_(ids))).all():
            state, names = compute_review_columns(Person(*author), reviewers[commit_id])
            changes.append({"commit_id": commit_id, "review_state": state, "reviewer_names": names})
        if changes:
            connection.execute(commits.update().where(commits.c.id == bindparam("commit_id")), changes)


def replace_imported_reviewers(
    connection: Connection, repo: Repository, commit_ids: Collection[int], sources: Mapping[tuple[int, Identity], str]
) -> None:
    """Replace the reviewers of `commit_ids` that are not from trailers. `sources` is by commit id and reviewer."""
    is_imported = and_(commit_people.c.role == "reviewer", commit_people.c.source != FROM_COMMIT)
    removal = commit_people.delete().where(is_imported, commit_people.c.commit_id.in_(commit_ids))
    cleared_ids = set(connection.scalars(removal.returning(commit_people.c.commit_id)))
    if sources:
        table = IdentityTable(connection, repo)
        table.add_identities(connection, (identity for _, identity in sources))
        rows = [
            (commit_id, "reviewer", table.ids[identity], source, position)
            for position, ((commit_id, identity), source) in enumerate(sources.items(), _FIRST_IMPORTED_POSITION)
        ]
        insert_rows(connection, commit_people, rows)
    refresh_reviewers(connection, cleared_ids | {commit_id for commit_id, _ in sources})


def load_reviewers(connection: Connection, commit_ids: Sequence[int]) -> dict[int, list[Reviewer]]:
    """Return the reviewers of each commit, using the first recorded variant of each person."""
    reviewers_by_commit: dict[int, dict[str, Reviewer]] = {commit_id: {} for commit_id in commit_ids}
    for ids in split_into_batches(commit_ids):
        for commit_id, source, name, email, person, _ in _REVIEWERS.fetch_rows(connection, {"ids": ids}):
            reviewers_by_commit[commit_id].setdefault(person, Reviewer(name, email, source))
    return {commit_id: list(reviewers.values()) for commit_id, reviewers in reviewers_by_commit.items()}


_variant = identities.alias("variant")


def _parse_email(text: str) -> str | None:
    email = normalize_email(text.rpartition("<")[2].strip("> "))
    local_part, _, domain = email.partition("@")
    return email if local_part and "." in domain and " " not in email else None


def _select_variants(email: str | BindParameter[str]) -> Select[int]:
    person_keys = select(_variant.c.person).where(_variant.c.email_key == email)
    # A .mailmap applies only to its repository. The redundant `person IN` lets the planner use an index.
    keys_and_repos = person_keys.add_columns(_variant.c.repo_id)
    in_its_repository = tuple_(identities.c.person, identities.c.repo_id).in_(keys_and_repos)
    matches = or_(identities.c.person == email, and_(identities.c.person.in_(person_keys), in_its_repository))
    return select(identities.c.id).where(matches)


_VARIANTS = PreparedQuery(_select_variants(bindparam("email")))


def find_variant_ids(connection: Connection, text: str) -> list[int] | None:
    """Return the result of `select_matching_identities` if `text` is an email, in a tenth of the time to build it."""
    if not (email := _parse_email(text)):
        return None
    return [identity_id for (identity_id,) in _VARIANTS.fetch_rows(connection, {"email": email})]


def select_matching_identities(text: str) -> Select[int]:
    """Select all variants of a person if `text` is an email, else the identities that contain all its words."""
    if email := _parse_email(text):
        return _select_variants(email)
    words = normalize_search_text(text).split()
    return select(identities.c.id).where(
        and_(*(identities.c.search_text.contains(word, autoescape=True) for word in words))
    )
