"""Reads the current refs and mailmap of a source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from sqlalchemy import Connection

from revtrail.browse.trees import find_entry
from revtrail.db.database import Database
from revtrail.git import store
from revtrail.git.command import Git, is_url, strip_credentials
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object, read_tree_id
from revtrail.git.repository import RawRef, list_refs, open_local_repository, read_head_branch, read_origin_url
from revtrail.history import refs as indexed_refs
from revtrail.history.refs import HEADS, TAGS, shorten_ref_name
from revtrail.history.repositories import Repository, load_repository, update_repository
from revtrail.reviews.importers.pipeline import REVIEW_REF_PREFIXES

_NOTES = "refs/notes/commits"
_DEFAULT_BRANCHES = (f"{HEADS}main", f"{HEADS}master")
_MAX_MAILMAP_BYTES = 8 << 20


@dataclass(frozen=True)
class SourceState:
    # The visible refs.
    refs: list[RawRef]
    tracked: RawRef | None
    notes: str | None
    mailmap: str
    # The repository in which the source's ref names resolve.
    git: Git
    # Change refs, which may be private. The public ones are added to `refs` after the import.
    review_refs: Sequence[RawRef] = ()

    @property
    def tracked_sha(self) -> str | None:
        return self.tracked.peeled if self.tracked else None


def read_source(repo: Repository, report: Callable[[int, int], None]) -> SourceState:
    """Fetch a mirror or open a local repository, and return its state."""
    if repo.is_mirror:
        source, head = repo.git, store.fetch_mirror(repo.git, repo.source, report)
    else:
        source = open_local_repository(Path(repo.source))
        store.configure_alternates(repo.git, source)
        head = read_head_branch(source)
    all_refs = list_refs(source, HEADS, TAGS, _NOTES, *REVIEW_REF_PREFIXES)
    included_refs = [ref for ref in all_refs if not _is_excluded(repo, ref.name)]
    visible_refs = [ref for ref in included_refs if ref.name.startswith((HEADS, TAGS))]
    review_refs = [ref for ref in included_refs if ref.name.startswith(REVIEW_REF_PREFIXES)]
    tracked = _choose_tracked_branch(repo, visible_refs, head)
    notes = next((ref.peeled for ref in all_refs if ref.name == _NOTES), None)
    return SourceState(visible_refs, tracked, notes, _read_mailmap(repo, tracked), source, review_refs)


def record_origin_url(database: Database, repo: Repository, source: SourceState) -> Repository:
    """Store the origin of a local clone, and return `repo` with it. The caller holds the sync lock."""
    url = "" if repo.is_mirror else read_origin_url(source.git)
    url = strip_credentials(url) if is_url(url) else ""
    if url == repo.settings.origin_url:
        return repo
    with database.open_transaction() as connection:
        update_repository(connection, repo.id, settings=replace(repo.settings, origin_url=url))
    return load_repository(database, repo.id)


def load_stored_source(connection: Connection, repo: Repository) -> SourceState:
    """Return the state that the last sync stored, with the current settings applied."""
    stored_refs = indexed_refs.list_refs(connection, repo)
    visible_refs = [RawRef(*ref[:-1]) for ref in stored_refs if not _is_excluded(repo, ref.name)]
    tracked = _choose_tracked_branch(repo, visible_refs, repo.tracked)
    is_same_branch = (tracked and tracked.name) == repo.tracked
    mailmap = repo.mailmap_text if is_same_branch and repo.mailmap_text is not None else _read_mailmap(repo, tracked)
    return SourceState(visible_refs, tracked, repo.notes, mailmap, repo.git)


def _is_excluded(repo: Repository, name: str) -> bool:
    patterns = repo.settings.excluded_refs
    return any(fnmatchcase(name, pattern) or fnmatchcase(shorten_ref_name(name), pattern) for pattern in patterns)


def _choose_tracked_branch(repo: Repository, refs: list[RawRef], head: str | None) -> RawRef | None:
    branches = {ref.name: ref for ref in refs if ref.name.startswith(HEADS)}
    if repo.settings.branch:
        return branches.get(HEADS + repo.settings.branch)
    # HEAD may be detached, or name a branch that was never pushed.
    previous = repo.tracked or repo.deleted_branch
    # The only branch that remains after the tracked one was deleted, such as gh-pages, is no substitute for it.
    only_branch = branches if len(branches) == 1 and not previous else ()
    candidates = (head, previous, *_DEFAULT_BRANCHES, *only_branch)
    return next((branches[name] for name in candidates if name in branches), None)


def _read_mailmap(repo: Repository, tracked: RawRef | None) -> str:
    """Return .mailmap, or "" if it is unavailable, as in a blobless clone. Verdicts can only get stricter."""
    if tracked is None:
        return ""
    try:
        tree = read_tree_id(repo.git, tracked.peeled)
        entry = find_entry(repo.git, tree, ".mailmap")
        if entry is None or not entry.is_file:
            return ""
        return read_object(repo.git, entry.id, _MAX_MAILMAP_BYTES).data.decode(errors="replace").replace("\0", "")
    except MissingObjectError, ObjectTooLargeError:
        return ""
