"""The visible refs."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import ColumnElement, Connection, bindparam, or_, select

from revtrail.db.bulk import insert_rows, split_into_batches
from revtrail.db.schema import build_range_filter
from revtrail.git.repository import RawRef
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import Reachability, load_reachabilities
from revtrail.history.repositories import Repository
from revtrail.history.tables import refs

HEADS = "refs/heads/"
TAGS = "refs/tags/"
_LOOKUP_ORDER = ("", "refs/", TAGS, HEADS, "refs/remotes/")
# Invalid UTF-8 in a URL or argument decodes to surrogates. No stored name has them, and the databases reject them.
_NOT_UTF8 = re.compile("[\ud800-\udfff]")


class Ref(NamedTuple):
    name: str
    target: str
    peeled: str
    peeled_type: str
    time: int
    # None if the ref points to a tree or a blob.
    commit_id: int | None

    @property
    def short_name(self) -> str:
        return shorten_ref_name(self.name)

    @property
    def is_tag(self) -> bool:
        return self.name.startswith(TAGS)

    @property
    def is_annotated(self) -> bool:
        return self.target != self.peeled


def shorten_ref_name(name: str) -> str:
    return name.removeprefix(HEADS) if name.startswith(HEADS) else name.removeprefix(TAGS)


class RefSet:
    """The branches (tracked first, then by name) and tags (newest first) of a repository, with reachability."""

    def __init__(self, all_refs: list[Ref], tracked: str | None, reachabilities: dict[int, Reachability]) -> None:
        self.by_name = {ref.name: ref for ref in all_refs}
        self.tracked = self.by_name.get(tracked or "")
        branches = (ref for ref in all_refs if not ref.is_tag)
        self.branches = sorted(branches, key=lambda ref: (ref.name != tracked, ref.name))
        self.tags = sorted((ref for ref in all_refs if ref.is_tag), key=lambda ref: (-ref.time, ref.name))
        self._reachabilities = reachabilities

    def get_reachable_numbers(self, ref: Ref | None) -> IntervalSet:
        return self._reachabilities[ref.commit_id].to_interval_set() if ref and ref.commit_id else IntervalSet()

    def filter_containing_refs(self, number: int, candidates: Iterable[Ref]) -> list[Ref]:
        # Inlines `IntervalSet.__contains__`, which is three times slower for 100 tags.
        return [
            ref
            for ref in candidates
            if ref.commit_id
            and (reachability := self._reachabilities[ref.commit_id])
            and (
                bisect_right(reachability.delta.bounds, number) & 1
                or bisect_right(reachability.base.bounds, number) & 1
            )
        ]

    @cached_property
    def merged_numbers(self) -> IntervalSet:
        return self.get_reachable_numbers(self.tracked)

    @cached_property
    def labels(self) -> Mapping[str, list[Ref]]:
        """The refs that point at each sha."""
        labels = defaultdict(list)
        for ref in (*self.branches, *self.tags):
            labels[ref.peeled].append(ref)
        return dict(labels)


def _build_prefix_filter(prefix: str) -> ColumnElement[bool]:
    return build_range_filter(refs.c.name, prefix, prefix + "\U0010ffff")


_REFS = select(*refs.c[Ref._fields]).where(refs.c.repo_id == bindparam("repo_id"))
_BRANCHES_AND_TAGS = _REFS.where(or_(_build_prefix_filter(HEADS), _build_prefix_filter(TAGS)))
_BY_NAME = _REFS.where(refs.c.name == bindparam("name"))
# A Repository represents one generation, so an entry is valid for the lifetime of its key.
_ref_set_cache: WeakKeyDictionary[Repository, RefSet] = WeakKeyDictionary()


def load_ref_set(connection: Connection, repo: Repository) -> RefSet:
    if (ref_set := _ref_set_cache.get(repo)) is None:
        all_refs = [Ref._make(row) for row in connection.execute(_BRANCHES_AND_TAGS, {"repo_id": repo.id})]
        reachabilities = load_reachabilities(connection, {ref.commit_id for ref in all_refs if ref.commit_id})
        ref_set = _ref_set_cache[repo] = RefSet(all_refs, repo.tracked, reachabilities)
    return ref_set


def list_refs(connection: Connection, repo: Repository, prefix: str = "refs/") -> list[Ref]:
    """Return all visible refs under `prefix`, including change refs, sorted by name."""
    rows = connection.execute(_REFS.where(_build_prefix_filter(prefix)).order_by(refs.c.name), {"repo_id": repo.id})
    return [Ref._make(row) for row in rows]


def has_refs(connection: Connection, repo: Repository, prefix: str) -> bool:
    query = _REFS.where(_build_prefix_filter(prefix)).limit(1)
    return connection.execute(query, {"repo_id": repo.id}).first() is not None


def find_ref(connection: Connection, repo: Repository, name: str) -> Ref | None:
    """Resolve `name` with git's lookup order."""
    ref_set = load_ref_set(connection, repo)
    if name == "HEAD":
        return ref_set.tracked
    for prefix in _LOOKUP_ORDER:
        if ref := ref_set.by_name.get(prefix + name):
            return ref
    if "/" not in name or _NOT_UTF8.search(name):
        return None
    full_name = name if name.startswith("refs/") else f"refs/{name}"
    row = connection.execute(_BY_NAME, {"repo_id": repo.id, "name": full_name}).first()
    return Ref._make(row) if row else None


def replace_refs(connection: Connection, repo: Repository, new_refs: list[RawRef], ids: Mapping[str, int]) -> None:
    """Replace the stored refs with `new_refs`. `ids` maps shas to commit ids."""
    new = {Ref(*ref, ids.get(ref.peeled)) for ref in new_refs}
    old = set(list_refs(connection, repo))
    for names in split_into_batches(ref.name for ref in old - new):
        connection.execute(refs.delete().where(refs.c.repo_id == repo.id, refs.c.name.in_(names)))
    insert_rows(connection, refs, [(repo.id, *ref) for ref in new - old])
