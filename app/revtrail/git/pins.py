"""Keeps pinned commits in the object store, and deletes the objects of unpinned ones.

The store's packs contain every object that a pin ref reaches, except the blobs that a partial clone lacks. The caller
of each function that writes excludes other writers.
"""

import shutil
from collections.abc import Collection
from pathlib import Path

from revtrail.git import packs
from revtrail.git.command import Git, GitError, format_id_lines
from revtrail.git.repository import decode_name
from revtrail.git.store import ALTERNATES_FILE, filter_existing_commits, read_shallow_boundary

PIN_REF_PREFIX = "refs/revtrail/pins/"
_REVISION_OPTIONS = ("--revs", "--missing=allow-any")
# The shallow boundary down to which the store has the history of every pin ref. Without this file it is unknown.
_IMPORTED_BOUNDARY_FILE = "imported-shallow"


def create_pin_refs(store: Git, shas: Collection[str]) -> None:
    commands = "".join(f"update {PIN_REF_PREFIX}{sha} {sha}\n" for sha in shas)
    store.run_command("update-ref", "--stdin", stdin=commands.encode())


def delete_pin_refs(store: Git, kept_shas: Collection[str]) -> None:
    """Delete every pin ref but those of `kept_shas`."""
    commands = "".join(f"delete {PIN_REF_PREFIX}{sha}\n" for sha in _list_pinned_shas(store) if sha not in kept_shas)
    store.run_command("update-ref", "--stdin", stdin=commands.encode())


def _list_pinned_shas(store: Git) -> list[str]:
    return store.run_command("for-each-ref", "--format=%(refname:lstrip=-1)", PIN_REF_PREFIX).decode().split()


def list_refs_containing(store: Git, sha: str) -> list[str]:
    """Return the full names of the refs in `store`, pin refs included, that reach the commit `sha`."""
    return decode_name(store.run_command("for-each-ref", "--format=%(refname)", "--contains", sha)).split()


def import_commits(store: Git, shas: Collection[str]) -> list[str]:
    """Link or copy from a local source every object that `shas` reach. Return those of `shas` that exist."""
    try:
        return _import_existing_commits(store, shas)
    except GitError:
        # A stale link can have a commit whose tree or parent was in another file, which the source has deleted.
        if not packs.list_stale_links(store):
            raise
        _replace_stale_links(store)
        return _import_existing_commits(store, shas)


def _import_existing_commits(store: Git, shas: Collection[str]) -> list[str]:
    if existing_shas := filter_existing_commits(store, shas):
        _link_unless_shallow(store)
        if not (pinned_shas := _list_pinned_shas(store)):
            (store.git_dir / _IMPORTED_BOUNDARY_FILE).write_bytes(read_shallow_boundary(store))
        id_lines = format_id_lines(existing_shas, pinned_shas)
        packs.replace_packs(store, (), id_lines, *_REVISION_OPTIONS, kept_packs=packs.list_packs(store))
        packs.merge_small_packs(store)
    return existing_shas


def _link_unless_shallow(store: Git) -> None:
    """Link the source's packs, unless `_replace_stale_links` could never delete those links."""
    if not read_shallow_boundary(store):
        packs.link_source_packs(store)


def update_imported_objects(store: Git) -> None:
    """Import the history that pinned commits gained when a shallow source was deepened, and replace stale links."""
    boundary, boundary_file = read_shallow_boundary(store), store.git_dir / _IMPORTED_BOUNDARY_FILE
    if not boundary_file.exists() or boundary_file.read_bytes() != boundary:
        if _list_pinned_shas(store):
            _link_unless_shallow(store)
            _repack_reachable_objects(store, set(), ())
        boundary_file.write_bytes(boundary)
    _replace_stale_links(store)


def _replace_stale_links(store: Git) -> None:
    """Free the packs that the source has replaced: link its new packs, and copy the pinned objects that those lack."""
    # A traversal would stop at a shallow boundary, beyond which a link can have the history of an earlier source.
    if not packs.list_stale_links(store) or read_shallow_boundary(store):
        return
    if _list_pinned_shas(store):
        packs.link_source_packs(store)
    _repack_reachable_objects(store, packs.list_stale_links(store), ())


def dissociate_mirror(store: Git) -> None:
    """Link or copy the objects that a mirror borrows from its former local source, and delete its alternates."""
    alternates = store.git_dir / ALTERNATES_FILE
    if alternates.exists():
        packs.link_source_packs(store)
        _repack_reachable_objects(store, set(), ())
        alternates.unlink()


def prune_objects(store: Git, tips: Collection[str]) -> None:
    """Delete the objects that neither a ref of `store` nor one of `tips` reaches, except from the source's own packs.

    `git gc` cannot do this: it fails on the missing blobs of a partial clone, and keeps recent objects.
    """
    tips = filter_existing_commits(store, tips)
    shared_packs = set()
    if _list_pinned_shas(store):
        _link_unless_shallow(store)
        shared_packs = packs.list_links(store) - packs.list_stale_links(store)
    obsolete_packs = _find_packs_with_unreachable_objects(store, packs.list_packs(store) - shared_packs, tips)
    objects = store.git_dir / "objects"
    loose_objects = list(objects.glob("[0-9a-f][0-9a-f]/*"))
    # These may list deleted commits and packs. `revtrail serve` writes the commit-graph again.
    shutil.rmtree(objects / "info/commit-graphs", ignore_errors=True)
    for file in (objects / "info/commit-graph", *objects.glob("pack/multi-pack-index*"), *objects.glob("pack/*tmp*")):
        file.unlink(missing_ok=True)
    _repack_reachable_objects(store, obsolete_packs, tips)
    for file in loose_objects:
        file.unlink(missing_ok=True)


def _find_packs_with_unreachable_objects(store: Git, candidates: Collection[Path], tips: Collection[str]) -> set[Path]:
    """Return the `candidates` that have an object that neither a ref nor one of `tips` reaches, or have no index."""
    ids_by_pack = {pack: set(packs.list_packed_objects(store, pack)) for pack in candidates}
    if not (unreachable_ids := set[bytes]().union(*ids_by_pack.values())):
        return set(candidates)
    options = ("--objects", "--no-object-names", "--missing=allow-any", "--all", "--stdin")
    with store.stream_output("rev-list", *options, stdin=format_id_lines(tips)) as lines:
        unreachable_ids.difference_update(map(bytes.rstrip, lines))
    return {pack for pack, ids in ids_by_pack.items() if not ids or not ids.isdisjoint(unreachable_ids)}


def _repack_reachable_objects(store: Git, old_packs: set[Path], tips: Collection[str]) -> None:
    """Replace `old_packs` by a pack of the objects that a ref or one of `tips` reaches, and that no other pack has."""
    kept_packs = packs.list_packs(store) - old_packs
    packs.replace_packs(store, old_packs, format_id_lines(tips), *_REVISION_OPTIONS, "--all", kept_packs=kept_packs)
