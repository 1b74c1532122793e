"""The stages of a sync that update the commit index: plan, index, evaluate sign-offs, and publish.

New rows get numbers beyond the range that readers query. `publish_index` moves that range and the refs in one
transaction, so an interrupted sync leaves the last published state.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy import Connection

from revtrail.db.database import Database
from revtrail.dco.local import resolve_since
from revtrail.dco.services import DcoEvaluator, compute_policy_digest
from revtrail.git import store
from revtrail.git.command import Git
from revtrail.git.log import RawCommit, list_commits, read_log
from revtrail.history.commits import get_commit_locations
from revtrail.history.indexer import Indexer, delete_commits, delete_unpublished_commits, load_commit_ids
from revtrail.history.intervals import IntervalSet
from revtrail.history.people import apply_mailmap
from revtrail.history.pins import (
    acquire_pins_lock,
    deactivate_pins,
    delete_unused_pin_refs,
    load_pinned_commits,
    load_stored_pins,
    replace_pins,
)
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.refs import list_refs, load_ref_set, replace_refs, shorten_ref_name
from revtrail.history.relations import resolve_relations
from revtrail.history.repositories import Repository, load_repository, update_repository
from revtrail.history.settings import RepositorySettings
from revtrail.history.visibility import hide_private_shas, replace_restricted_commits
from revtrail.reviews.importers.gerrit import load_hidden_patch_set_shas, load_private_shas
from revtrail.reviews.importers.pull_refs import list_patch_set_shas
from revtrail.reviews.pulls import count_copies
from revtrail.sync.progress import Progress
from revtrail.sync.sources import SourceState

# Small batches let git and Python run in parallel. Large ones rewrite fewer pages, but block other writers longer.
_MIN_BATCH_SIZE = 1000
_MAX_BATCH_SIZE = 5000
_MIN_BATCH_COUNT = 20
_PREFETCH_BATCH_COUNT = 2
_ID_BYTES = 20

# Increment it when the data parsed from a commit changes, so that indexes are rebuilt.
_INDEX_VERSION = 2
_STATISTICS_REFRESH_COMMIT_COUNT = 1000


def index_new_commits(
    database: Database,
    repo: Repository,
    *,
    tracked: str | None,
    tips: Collection[str],
    indexed_tips: Collection[str],
    report: Callable[[int, int], None],
) -> Repository:
    """Index the commits reachable from `tips` but not from `indexed_tips`. Return the unpublished repository."""
    with database.open_reader() as connection:
        new_tips = set(tips) - get_commit_locations(connection, repo, tips).keys()
    if not new_tips:
        return repo
    report(0, 0)
    indexed_tips = store.filter_existing_commits(repo.git, indexed_tips)
    ids = b""
    # The tracked branch goes first, which makes its history one interval of numbers.
    if tracked in new_tips:
        ids = list_commits(repo.git, [tracked], indexed_tips)
        indexed_tips.append(tracked)
        new_tips.remove(tracked)
    tracked_count = len(ids) // _ID_BYTES
    if new_tips:
        ids += list_commits(repo.git, sorted(new_tips), indexed_tips)
    indexer = Indexer(database, repo)
    done, total = 0, len(ids) // _ID_BYTES
    report(done, total)
    for batch in _prefetch_batches(repo.git, ids):
        indexer.add_commits(batch, max(tracked_count - done, 0))
        done += len(batch)
        report(done, total)
    return indexer.pending_repo


def _prefetch_batches(git: Git, ids: bytes) -> Iterator[list[RawCommit]]:
    """Yield batches of commits. One process per batch bounds git's memory, and runs in parallel with Python."""
    step = max(_MIN_BATCH_SIZE, min(len(ids) // _ID_BYTES // _MIN_BATCH_COUNT, _MAX_BATCH_SIZE)) * _ID_BYTES

    def read_batch(start: int) -> list[RawCommit]:
        return read_log(git, ids[start : start + step].hex(" ", _ID_BYTES).split(), "--no-walk=unsorted", paths=True)

    with ThreadPoolExecutor(max_workers=_PREFETCH_BATCH_COUNT) as reader:
        yield from reader.map(read_batch, range(0, len(ids), step), buffersize=_PREFETCH_BATCH_COUNT)


def resolve_policy_start(settings: RepositorySettings, state: SourceState) -> RepositorySettings:
    """Resolve the policy's start date or revision to shas once, so that it does not move with a branch."""
    if "since" in settings.dco or not settings.dco_since:
        return settings
    tip = state.tracked_sha
    # The object store of a local repository has no refs, and the source may be unreachable.
    shas = {name: ref.peeled for ref in state.refs for name in (ref.name, shorten_ref_name(ref.name))}
    since = [resolve_since(state.git, shas.get(text, text), tip) for text in settings.dco_since]
    return replace(settings, dco={**settings.dco, "since": since})


@dataclass(frozen=True)
class SyncResult:
    repo: Repository
    added_count: int = 0
    removed_count: int = 0


@dataclass(frozen=True)
class PendingIndex:
    """The index that a sync is building. Readers see `published` until `publish_index` commits."""

    published: Repository
    source: SourceState
    settings: RepositorySettings
    index_digest: str
    first_number: int
    last_number: int
    is_rebuild: bool
    # Pinned commits that this publication removes.
    unpinned_shas: frozenset[str]

    @cached_property
    def ref_shas(self) -> set[str]:
        return {ref.peeled for ref in self.source.refs if ref.peeled_type == "commit"}

    @cached_property
    def pending_repo(self) -> Repository:
        """The repository as it will be published, for queries that must see the new rows."""
        published, tracked = self.published, self.source.tracked
        repo = replace(
            published,
            settings=self.settings,
            first_number=self.first_number,
            last_number=self.last_number,
            tracked=tracked.name if tracked else None,
            deleted_branch=None if tracked else published.tracked or published.deleted_branch,
            notes=self.source.notes,
            mailmap_text=self.source.mailmap,
            index_digest=self.index_digest,
            has_released_pins=False,
        )
        return replace(repo, policy_digest=compute_policy_digest(repo))

    def get_merged_numbers(self, connection: Connection) -> IntervalSet:
        """Return the numbers of the commits on the tracked branch."""
        tip = self.source.tracked_sha
        return _get_reachable_numbers(connection, self.pending_repo, [tip] if tip else [])


def compute_index_digest(repo: Repository) -> str:
    """Return a digest of the inputs whose change requires a rebuild. Deepening a shallow clone changes parents."""
    shallow_boundary = sorted(store.read_shallow_boundary(repo.git).split())
    inputs = (_INDEX_VERSION, shallow_boundary, repo.settings.ticket_projects, repo.issue_project)
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def update_index(
    database: Database,
    published: Repository,
    source: SourceState,
    progress: Progress,
    *,
    rebuild: bool = False,
    unpinned_shas: Collection[str] = (),
) -> SyncResult:
    """Run every stage, unless the index already matches `source`. The caller holds the sync lock."""
    pending = PendingIndex(
        published,
        source,
        settings=resolve_policy_start(published.settings, source),
        index_digest=compute_index_digest(published),
        first_number=published.last_number + 1 if rebuild else published.first_number,
        last_number=published.last_number,
        is_rebuild=rebuild,
        unpinned_shas=frozenset(unpinned_shas),
    )
    if not rebuild and _is_up_to_date(database, pending):
        return SyncResult(published)
    _begin_in_place_updates(database, pending)
    pending = _index_commits(database, pending, progress)
    added_count = pending.last_number - published.last_number
    _refresh_statistics(database, added_count)
    evaluator = _evaluate_signoffs(database, pending, progress)
    # The lock keeps a pin from being stored while its commit leaves the index.
    with acquire_pins_lock(database, published.id), database.open_transaction() as connection:
        removed_count = publish_index(connection, pending, evaluator)
    # Loaded again for its new generation: the old one has cached the refs from before this sync.
    repo = load_repository(database, published.id)
    delete_unpublished_commits(database, repo)
    if removed_count or published.has_released_pins:
        delete_unused_pin_refs(database, repo)
    _refresh_statistics(database, added_count)
    return SyncResult(repo, added_count, removed_count)


def _is_up_to_date(database: Database, pending: PendingIndex) -> bool:
    if pending.unpinned_shas or pending.pending_repo != pending.published:
        return False
    with database.open_reader() as connection:
        return {ref[:-1] for ref in list_refs(connection, pending.published)} == set(pending.source.refs)


def _refresh_statistics(database: Database, added_count: int) -> None:
    if added_count >= _STATISTICS_REFRESH_COMMIT_COUNT:
        database.refresh_statistics()


def _begin_in_place_updates(database: Database, pending: PendingIndex) -> None:
    """Clear the digests of identities and verdicts before they change, so that an interrupted sync recomputes them."""
    old, new = pending.published, pending.pending_repo
    if new.policy_digest == old.policy_digest:
        return
    has_new_mailmap = new.mailmap_text != old.mailmap_text
    with database.open_transaction() as connection:
        update_repository(connection, old.id, policy_digest=None, mailmap=None if has_new_mailmap else old.mailmap_text)
    if has_new_mailmap:
        apply_mailmap(database, new)


def _index_commits(database: Database, pending: PendingIndex, progress: Progress) -> PendingIndex:
    """Write the rows of the commits that the refs, the policy's start and, in a rebuild, the pins reach."""
    published = pending.published
    pinned_shas, indexed_tips = set(pending.settings.dco_start_shas), set()
    with database.open_reader() as connection:
        if pending.is_rebuild:
            pinned_shas |= load_stored_pins(connection, published) - load_hidden_patch_set_shas(connection, published)
        else:
            indexed_tips = {ref.peeled for ref in list_refs(connection, published) if ref.commit_id}
    indexed = index_new_commits(
        database,
        pending.pending_repo,
        tracked=pending.source.tracked_sha,
        tips=pending.ref_shas.union(store.filter_existing_commits(published.git, pinned_shas)),
        indexed_tips=indexed_tips,
        report=progress.create_reporter("indexing"),
    )
    return replace(pending, last_number=indexed.last_number)


def _evaluate_signoffs(database: Database, pending: PendingIndex, progress: Progress) -> DcoEvaluator:
    """Store the verdicts of the new commits, or of all commits if the policy or the mailmap has changed."""
    old, repo = pending.published, pending.pending_repo
    with database.open_reader() as connection:
        merged = pending.get_merged_numbers(connection)
        evaluator = DcoEvaluator(repo, merged, _get_reachable_numbers(connection, repo, repo.settings.dco_start_shas))
    first_number = old.last_number + 1 if repo.policy_digest == old.policy_digest else repo.first_number
    evaluator.evaluate_commits(database, range(first_number, repo.last_number + 1), progress.create_reporter("judging"))
    return evaluator


def _get_reachable_numbers(connection: Connection, repo: Repository, shas: Collection[str]) -> IntervalSet:
    locations = get_commit_locations(connection, repo, shas).values()
    return get_reachable_numbers(connection, *(location.id for location in locations))


def publish_index(connection: Connection, pending: PendingIndex, evaluator: DcoEvaluator) -> int:
    """Make the pending index visible. Return the number of commits that it deletes."""
    repo = pending.pending_repo
    replace_pins(connection, repo.id, repo.settings.dco_start_shas, "policy")
    deactivate_pins(connection, repo.id, pending.unpinned_shas)
    ref_ids = {sha: location.id for sha, location in get_commit_locations(connection, repo, pending.ref_shas).items()}
    public, restricted = _classify_commits(connection, pending, ref_ids.values())
    lost_dco_starts = _find_lost_dco_starts(connection, pending, public)
    unreachable = IntervalSet.from_range(repo.first_number, repo.last_number) - public - restricted
    deleted_ids = load_commit_ids(connection, repo.id, unreachable)
    delete_commits(connection, deleted_ids)
    replace_restricted_commits(connection, repo, load_commit_ids(connection, repo.id, restricted))
    hide_private_shas(connection, repo.id, load_private_shas(connection, repo))
    replace_refs(connection, repo, pending.source.refs, ref_ids)
    resolve_relations(connection, repo)
    evaluator.evaluate_provisional(connection)
    update_repository(
        connection,
        repo.id,
        settings=repo.settings,
        first_number=repo.first_number,
        last_number=repo.last_number,
        commit_count=len(public) - count_copies(connection, replace(repo, restricted_count=len(restricted))),
        restricted_count=len(restricted),
        tracked=repo.tracked,
        deleted_branch=repo.deleted_branch,
        lost_dco_starts=lost_dco_starts,
        notes=repo.notes,
        mailmap=repo.mailmap_text,
        index_digest=repo.index_digest,
        policy_digest=repo.policy_digest,
        has_released_pins=False,
    )
    return len(deleted_ids)


def _find_lost_dco_starts(connection: Connection, pending: PendingIndex, public: IntervalSet) -> list[str]:
    """Return the policy's start commits that have left the tracked branch, or that no ref reaches.

    A start that never was on the tracked branch, such as a tag on a release branch, is not lost.
    """
    old, new = pending.published, pending.pending_repo
    if not (start_shas := new.settings.dco_start_shas):
        return []

    def select_starts(repo: Repository, numbers: IntervalSet) -> set[str]:
        locations = get_commit_locations(connection, repo, start_shas)
        return {sha for sha, location in locations.items() if location.number in numbers}

    were_merged = select_starts(old, load_ref_set(connection, old).merged_numbers).union(old.lost_dco_starts)
    are_merged = select_starts(new, pending.get_merged_numbers(connection))
    are_public = select_starts(new, public)
    return [sha for sha in start_shas if sha not in are_public or sha in were_merged - are_merged]


def _classify_commits(
    connection: Connection, pending: PendingIndex, ref_ids: Collection[int]
) -> tuple[IntervalSet, IntervalSet]:
    """Return the numbers of the public commits, and of the restricted commits, which only a pin reaches."""
    repo = pending.pending_repo
    excluded_shas = load_hidden_patch_set_shas(connection, repo) | pending.unpinned_shas
    pinned_ids = {sha: id_ for sha, id_ in load_pinned_commits(connection, repo).items() if sha not in excluded_shas}
    public_pins = list_patch_set_shas(connection, repo, pending.source.refs) & pinned_ids.keys()
    public = get_reachable_numbers(connection, *ref_ids, *(pinned_ids[sha] for sha in public_pins))
    return public, get_reachable_numbers(connection, *pinned_ids.values()) - public
