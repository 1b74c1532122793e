"""Removes pinned commits from the index and the object store."""

import shutil
from collections.abc import Collection

from sqlalchemy import Connection

from revtrail.browse import blame
from revtrail.cache import BLAME_CACHE_DIRECTORY
from revtrail.db.database import Database
from revtrail.errors import InvalidInputError
from revtrail.git.pins import PIN_REF_PREFIX, list_refs_containing, prune_objects
from revtrail.git.store import filter_existing_commits
from revtrail.history.commits import find_commit, get_commit_locations
from revtrail.history.indexer import delete_unused_paths
from revtrail.history.locks import acquire_sync_lock
from revtrail.history.pins import acquire_pins_lock, delete_unused_pin_refs, store_pinned_objects
from revtrail.history.reachability import load_reachabilities
from revtrail.history.refs import list_refs
from revtrail.history.repositories import Repository, load_repository
from revtrail.history.visibility import hide_shas
from revtrail.reviews.importers.pipeline import update_changes_from_index
from revtrail.reviews.redaction import redact_commits
from revtrail.shas import FULL_SHA
from revtrail.sync.evidence_updates import update_test_evidence
from revtrail.sync.index_update import update_index
from revtrail.sync.progress import Progress
from revtrail.sync.sources import load_stored_source


def unpin_commits(database: Database, repo_id: int, revisions: Collection[str]) -> list[str]:
    """Remove the commits that `revisions` name, and return their shas. Comments, runs and waivers are kept.

    An interrupted call can be repeated with the full shas.
    """
    with acquire_sync_lock(database, repo_id):
        repo = load_repository(database, repo_id)
        if repo.index_digest is None:
            raise InvalidInputError(f"{repo.name} is not indexed yet. Run `revtrail sync` first.")
        store_pinned_objects(database, repo)
        delete_unused_pin_refs(database, repo)
        with database.open_reader() as connection:
            shas = sorted({_resolve_sha(connection, repo, revision) for revision in revisions})
            for sha in shas:
                _check_removable(connection, repo, sha, shas)
            source = load_stored_source(connection, repo)
        repo = update_index(database, repo, source, Progress(database, repo, None), unpinned_shas=shas).repo
        update_test_evidence(database, repo)
        update_changes_from_index(database, repo)
        with database.open_transaction() as connection:
            redact_commits(connection, repo.id, shas)
            hide_shas(connection, repo.id, shas)
            delete_unused_paths(connection, repo.id)
        delete_unused_pin_refs(database, repo)
        with acquire_pins_lock(database, repo.id):
            # After a failed sync, the refs of a mirror can be ahead of the published refs.
            prune_objects(repo.git, [ref.peeled for ref in source.refs] if repo.is_mirror else [])
        for directory in (BLAME_CACHE_DIRECTORY, blame.CACHE_DIRECTORY):
            shutil.rmtree(repo.git.git_dir / directory, ignore_errors=True)
    return shas


def _resolve_sha(connection: Connection, repo: Repository, revision: str) -> str:
    """Return the sha of an indexed commit, or of one that has left the index but is still in the object store."""
    if commit := find_commit(connection, repo, revision):
        return commit.sha
    if FULL_SHA.fullmatch(revision) and filter_existing_commits(repo.git, [revision]):
        return revision.lower()
    raise InvalidInputError(f"{repo.name} has no single commit with the sha {revision}.")


def _check_removable(connection: Connection, repo: Repository, sha: str, removed_shas: Collection[str]) -> None:
    if sha in repo.settings.dco_start_shas:
        raise InvalidInputError(
            f"The DCO policy starts at {sha}. Set another start with `revtrail repo set --dco-since` first."
        )
    store_refs = list_refs_containing(repo.git, sha) if filter_existing_commits(repo.git, [sha]) else []
    source_refs = [name for name in store_refs if not name.startswith(PIN_REF_PREFIX)]
    if source_refs := source_refs or _list_published_refs_containing(connection, repo, sha):
        raise InvalidInputError(
            f"{source_refs[0]} reaches {sha}, so it cannot be removed. Remove it at the source, then sync."
        )
    if descendants := sorted({name.removeprefix(PIN_REF_PREFIX) for name in store_refs}.difference(removed_shas)):
        raise InvalidInputError(
            f"{sha} is an ancestor of other pinned commits. To remove those too, add their shas: "
            + " ".join(descendants)
        )


def _list_published_refs_containing(connection: Connection, repo: Repository, sha: str) -> list[str]:
    if not (location := get_commit_locations(connection, repo, [sha]).get(sha)):
        return []
    refs = [(ref.name, ref.commit_id) for ref in list_refs(connection, repo) if ref.commit_id]
    reachabilities = load_reachabilities(connection, {commit_id for _, commit_id in refs})
    return [name for name, commit_id in refs if location.number in reachabilities[commit_id].to_interval_set()]
