"""The sync pipeline: recover, fetch, import changes, update the index, and update derived data."""

from dataclasses import replace

from revtrail.analytics.aggregation import store_block_counts
from revtrail.db.database import Database
from revtrail.errors import RevtrailError, UnavailableError, translate_disk_full_errors
from revtrail.git import store
from revtrail.git.command import require_recent_git
from revtrail.git.scratch import delete_stale_scratch_files
from revtrail.history.chunk_filters import store_chunk_filters
from revtrail.history.indexer import delete_unpublished_commits
from revtrail.history.locks import acquire_sync_lock
from revtrail.history.pins import acquire_pins_lock, store_pinned_objects, try_update_shared_objects
from revtrail.history.refs import shorten_ref_name
from revtrail.history.repositories import Repository, load_repository
from revtrail.releases.inference import update_releases
from revtrail.results.pull_merges import record_pull_merges
from revtrail.reviews.importers.pipeline import prepare_changes, sync_github_pulls, update_changes_from_index
from revtrail.sync.evidence_updates import update_pull_evidence, update_test_evidence
from revtrail.sync.index_update import SyncResult, compute_index_digest, update_index
from revtrail.sync.move_updates import update_moves
from revtrail.sync.progress import Progress, ProgressListener
from revtrail.sync.sources import SourceState, load_stored_source, read_source, record_origin_url
from revtrail.triage.services import update_change_analyses


def sync_repository(
    database: Database, repo_id: int, listener: ProgressListener | None = None, *, rebuild: bool = False
) -> SyncResult:
    """Sync `repo_id` under its sync lock. With `rebuild`, the old index is served until the new one is complete."""
    require_recent_git()
    with acquire_sync_lock(database, repo_id):
        repo = load_repository(database, repo_id)
        progress = Progress(database, repo, listener)
        try:
            with translate_disk_full_errors(repo.git.git_dir):
                result = _run_stages(database, repo, progress, is_reindex=rebuild)
        except RevtrailError as error:
            progress.record_failure(error.public_text)
            raise
        except Exception as error:
            progress.record_failure(f"The sync stopped on an unexpected {type(error).__name__}; see the log.")
            raise
        progress.record_success()
        return result


def _run_stages(database: Database, repo: Repository, progress: Progress, *, is_reindex: bool) -> SyncResult:
    _recover_from_interruption(database, repo, is_reindex=is_reindex)
    source = _fetch_source(database, repo, progress)
    repo = record_origin_url(database, repo, source)
    rebuild = is_reindex or repo.index_digest != compute_index_digest(repo)
    report = progress.create_reporter("indexing")
    change_refs = prepare_changes(database, repo, source.review_refs, report, force=rebuild)
    result = update_index(database, repo, replace(source, refs=source.refs + change_refs), progress, rebuild=rebuild)
    record_pull_merges(database, repo, source.review_refs)
    _update_derived_data(database, result.repo, progress, is_reindex=is_reindex, is_source_reachable=True)
    try_update_shared_objects(database, result.repo)
    _check_tracked_branch(result.repo)
    # Matching has updated the commit count.
    return replace(result, repo=load_repository(database, repo.id))


def _recover_from_interruption(database: Database, repo: Repository, *, is_reindex: bool) -> None:
    """Delete what an interrupted sync left behind, and finish the work that follows a publication."""
    # An upload may be pinning a commit, and the temporary files of its git process would look stale.
    with acquire_pins_lock(database, repo.id):
        store.prepare_store(repo.git)
    delete_stale_scratch_files(repo.git)
    delete_unpublished_commits(database, repo)
    # Before the fetch, whose garbage collection may delete what a force-push has made unreachable.
    store_pinned_objects(database, repo)
    if repo.index_digest and not is_reindex:
        # An interrupted sync may have created changes, without a checkpoint, for commits that this sync removes.
        update_changes_from_index(database, repo)


def _fetch_source(database: Database, repo: Repository, progress: Progress) -> SourceState:
    """Return the source's refs. If the source is unreachable, apply changed settings to the stored refs, and raise."""
    report = progress.create_reporter("fetching")
    report(0, 0)
    try:
        return read_source(repo, report)
    except RevtrailError:
        if repo.index_digest == compute_index_digest(repo):
            with database.open_reader() as connection:
                source = load_stored_source(connection, repo)
            repo = update_index(database, repo, source, progress).repo
            _update_derived_data(database, repo, progress, is_reindex=False, is_source_reachable=False)
        raise


def _update_derived_data(
    database: Database, repo: Repository, progress: Progress, *, is_reindex: bool, is_source_reachable: bool
) -> None:
    """Update test evidence, changes, releases, pins, pull requests, counts, triage and renames from the index."""
    update_test_evidence(database, repo)
    update_changes_from_index(database, repo)
    repo = update_releases(database, repo)
    if is_reindex:
        # Imported here because it loads the test result parsers, which other syncs do not need.
        from revtrail.sync.reindex import recompute_derived_data

        recompute_derived_data(database, repo)
    store_pinned_objects(database, repo)
    try:
        if is_source_reachable:
            sync_github_pulls(database, repo, progress.create_reporter("fetching"))
    finally:
        update_pull_evidence(database, repo)
        store_block_counts(database, repo.id)
        update_change_analyses(database, repo)
        update_moves(database, repo)
        store_chunk_filters(database, repo)


def _check_tracked_branch(repo: Repository) -> None:
    """Fail the sync if the source has deleted the tracked branch, because pages without a revision then give 404."""
    if repo.deleted_branch:
        raise UnavailableError(
            f"The tracked branch {shorten_ref_name(repo.deleted_branch)} is deleted at the source, or excluded. "
            f"Other refs are up to date. Restore it, or run `revtrail repo set {repo.name} --branch BRANCH`."
        )
