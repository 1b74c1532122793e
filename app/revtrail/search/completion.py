"""Completes the value of an operator from the repositories, for each `ValueKind`."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, cast

from sqlalchemy import exists, or_, select

from revtrail.db.fulltext import normalize_search_text
from revtrail.formatting import format_iso_date
from revtrail.history.lookups import find_attribute_values, find_people, find_ticket_keys, has_visible_email
from revtrail.history.people import Role
from revtrail.history.refs import Ref, RefSet, load_ref_set
from revtrail.releases.queries import list_releases
from revtrail.reviews.models import NameOrigin
from revtrail.reviews.queries import build_change_visibility_filter
from revtrail.reviews.tables import accounts, changes, reviewers
from revtrail.search.compiler import QueryContext, ValueKind
from revtrail.search.file_names import MAX_INDEXED_REPOSITORIES, FileNameIndex, load_file_name_index
from revtrail.search.participant_operators import ChangeScope

MAX_VALUE_COUNT = 8


class Value(NamedTuple):
    text: str
    description: str = ""
    # The user will probably continue it, as with a directory.
    is_partial: bool = False


def complete_value(scope: QueryContext, name: str, kind: ValueKind, typed: str) -> list[Value]:
    """Return the best values of the operator `name` for the text `typed`. All are visible to the reader."""
    values: dict[str, Value] = {}
    for value in _COMPLETERS[kind](scope, name, typed):
        values.setdefault(value.text, value)
        if len(values) == MAX_VALUE_COUNT:
            break
    return list(values.values())


def filter_by_name[Item](items: Iterable[Item], typed: str, get_name: Callable[[Item], str]) -> Iterator[Item]:
    """Yield the `items` whose name starts with `typed`, then those that contain it, ignoring case."""
    typed, later = typed.lower(), []
    for item in items:
        if (position := get_name(item).lower().find(typed)) == 0:
            yield item
        elif position > 0:
            later.append(item)
    yield from later


def _complete_person(scope: QueryContext, name: str, typed: str) -> Iterable[Value]:
    people = find_people(scope.connection, scope.repos, cast("Role", name), typed, MAX_VALUE_COUNT)
    return (Value(person.key, person.name) for person in people)


def _complete_account(scope: QueryContext, _: str, typed: str) -> Iterable[Value]:
    if isinstance(scope, ChangeScope) and scope.viewer and "self".startswith(typed.lower()):
        yield Value("self", scope.viewer.name)
    is_change_visible = build_change_visibility_filter(scope.repos)
    is_visible = or_(
        has_visible_email(scope.repos, accounts.c.email),
        exists().where(changes.c.id == accounts.c.named_by, is_change_visible),
        exists().where(reviewers.c.account == accounts.c.key, changes.c.id == reviewers.c.change, is_change_visible),
    )
    words = normalize_search_text(typed).split()
    query = select(*accounts.c["name", "email", "username"]).where(
        accounts.c.repo_id.in_([repo.id for repo in scope.repos]),
        accounts.c.name_origin != NameOrigin.NONE.value,
        *(accounts.c.search_text.contains(word, autoescape=True) for word in words),
        is_visible,
    )
    for name, email, username in scope.connection.execute(query.limit(2 * MAX_VALUE_COUNT)).all():
        yield Value(email or username or name, name)


def _build_ref_completer(list_refs: Callable[[RefSet], list[Ref]]) -> _Completer:
    def complete_ref(scope: QueryContext, _: str, typed: str) -> Iterable[Value]:
        refs = (ref for repo in scope.repos for ref in list_refs(load_ref_set(scope.connection, repo)) if ref.commit_id)
        matches = filter_by_name(refs, typed, lambda ref: ref.short_name)
        return (Value(ref.short_name, format_iso_date(ref.time)) for ref in matches)

    return complete_ref


_complete_any_ref = _build_ref_completer(lambda refs: [*refs.branches[:1], *refs.tags, *refs.branches[1:]])


def _complete_range(scope: QueryContext, name: str, typed: str) -> Iterable[Value]:
    old, dots, new = typed.rpartition("..")
    ends = _complete_any_ref(scope, name, new)
    if dots:
        return (end._replace(text=f"{old}..{end.text}") for end in ends)
    return (end._replace(text=f"{end.text}..", is_partial=True) for end in ends)


def _complete_release(scope: QueryContext, _: str, typed: str) -> Iterable[Value]:
    releases = (release for repo in scope.repos for release in list_releases(scope.connection, repo))
    matches = filter_by_name(releases, typed, lambda release: release.tag)
    return (Value(release.tag, format_iso_date(release.time)) for release in matches)


def _load_indexes(scope: QueryContext) -> list[FileNameIndex]:
    repos = scope.repos if len(scope.repos) <= MAX_INDEXED_REPOSITORIES else []
    return [load_file_name_index(scope.connection, repo) for repo in repos]


def _complete_path(scope: QueryContext, name: str, typed: str) -> Iterable[Value]:
    """Complete the last segment in its directory. Without a directory, also offer that name anywhere."""
    directory, _, segment = typed.rpartition("/")
    for index in _load_indexes(scope):
        children = filter_by_name(
            index.list_children(directory), segment, lambda path: path[len(directory) :].strip("/")
        )
        paths = chain(children, islice(index.iter_paths(segment), MAX_VALUE_COUNT) if segment == typed != "" else ())
        for path in paths:
            is_directory = path.endswith("/") or bool(index.list_children(path))
            if is_directory:
                yield Value(path.rstrip("/") + "/", is_partial=True)
            elif name != "dir":
                yield Value(path)


def _complete_file_name(scope: QueryContext, _: str, typed: str) -> Iterable[Value]:
    for index in _load_indexes(scope):
        for path in index.iter_paths(typed):
            directory, _, name = path.rpartition("/")
            yield Value(name, directory)


def _complete_repository(scope: QueryContext, _: str, typed: str) -> Iterable[Value]:
    repos = filter_by_name(scope.repos, typed, lambda repo: repo.name)
    return (Value(repo.name, repo.settings.description) for repo in repos)


def _complete_ticket(scope: QueryContext, _: str, typed: str) -> Iterable[Value]:
    return map(Value, find_ticket_keys(scope.connection, scope.repos, typed, MAX_VALUE_COUNT))


def _complete_attribute(scope: QueryContext, name: str, typed: str) -> Iterable[Value]:
    return map(Value, find_attribute_values(scope.connection, scope.repos, name, typed, MAX_VALUE_COUNT))


type _Completer = Callable[[QueryContext, str, str], Iterable[Value]]

_COMPLETERS: dict[ValueKind, _Completer] = {
    ValueKind.ACCOUNT: _complete_account,
    ValueKind.BRANCH: _build_ref_completer(lambda refs: refs.branches),
    ValueKind.FILE_NAME: _complete_file_name,
    ValueKind.PATH: _complete_path,
    ValueKind.PERSON: _complete_person,
    ValueKind.RANGE: _complete_range,
    ValueKind.RELEASE: _complete_release,
    ValueKind.REPOSITORY: _complete_repository,
    ValueKind.SCOPE: _complete_attribute,
    ValueKind.TAG: _build_ref_completer(lambda refs: refs.tags),
    ValueKind.TICKET: _complete_ticket,
    ValueKind.TYPE: _complete_attribute,
}
