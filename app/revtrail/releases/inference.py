"""The sync stage that infers the contents of releases. It follows the publication of the index."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sqlalchemy import Connection, select

from revtrail.db.bulk import split_into_batches, upsert_rows
from revtrail.db.database import Database
from revtrail.git.objects import read_object_infos
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit, get_commit_locations, load_commit
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import select_commits_by_number
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository, load_repository, update_repository
from revtrail.releases.backports import update_backports
from revtrail.releases.first_parents import FirstParentChain
from revtrail.releases.similarity import DATE_TOLERANCE_SECONDS
from revtrail.releases.snapshot_files import LineReader
from revtrail.releases.snapshots import infer_snapshot, read_snapshot_tree
from revtrail.releases.tables import snapshot_inferences
from revtrail.releases.tags import list_release_tags

# Increment it when the inference of snapshots changes, so that the next sync repeats it.
_INFERENCE_VERSION = 1


def update_releases(database: Database, repo: Repository) -> Repository:
    """Infer the releases whose inputs have changed, under the sync lock. Return `repo` at its new generation."""
    with database.open_reader() as connection:
        refs, tags = load_ref_set(connection, repo), list_release_tags(connection, repo)
        if not refs.tracked or not refs.tracked.commit_id:
            return repo
        tip, merged = load_commit(connection, repo, refs.tracked.commit_id), refs.merged_numbers
    detached = {tag.commit.sha: tag.commit for tag in tags if not tag.reachable & merged}
    update_backports(database, repo, [tag for tag in tags if tag.commit.sha not in detached], tip.sha, merged)
    _update_snapshots(database, repo, list(detached.values()), tip, merged)
    return load_repository(database, repo.id)


def _update_snapshots(
    database: Database, repo: Repository, snapshots: list[Commit], tip: Commit, merged: IntervalSet
) -> None:
    with database.open_reader() as connection:
        query = select(snapshot_inferences).filter_by(repo_id=repo.id)
        stored = {row.snapshot: row for row in connection.execute(query)}
        digests = _compute_input_digests(connection, repo, snapshots, tip, merged)
        unchanged = [row for sha, row in stored.items() if row.input_digest == digests.get(sha)]
        current_shas = _filter_current_rows(connection, repo, unchanged, merged)
        pending = [snapshot for snapshot in reversed(snapshots) if snapshot.sha not in current_shas]
        chain = FirstParentChain(connection, repo, tip) if pending else None
    for shas in split_into_batches(stored.keys() - digests.keys()):
        with database.open_transaction() as connection:
            is_obsolete = snapshot_inferences.c.snapshot.in_(shas)
            connection.execute(snapshot_inferences.delete().filter_by(repo_id=repo.id).where(is_obsolete))
    if chain is None:
        return
    rows, reader = [], LineReader(repo.git)
    # Git lists the next tree while Python compares the current one.
    with ThreadPoolExecutor(max_workers=1) as executor:
        trees = executor.map(partial(read_snapshot_tree, repo), pending, buffersize=1)
        for snapshot, tree in zip(pending, trees, strict=True):
            if reader.missing_blob:  # It has stopped reading blobs, but those of another snapshot may be present.
                reader = LineReader(repo.git)
            with database.open_reader() as connection:
                row = infer_snapshot(connection, repo, chain, reader, tree, snapshot)._asdict()
            rows.append(row | {"repo_id": repo.id, "snapshot": snapshot.sha, "input_digest": digests[snapshot.sha]})
    with database.open_transaction() as connection:
        upsert_rows(connection, snapshot_inferences, rows)
        update_repository(connection, repo.id)


def _compute_input_digests(
    connection: Connection, repo: Repository, snapshots: list[Commit], tip: Commit, merged: IntervalSet
) -> dict[str, str]:
    """Return by sha a digest of each snapshot's inputs: the tracked branch, up to some time after the snapshot."""
    end_times = {snapshot.sha: snapshot.committer_time + DATE_TOLERANCE_SECONDS for snapshot in snapshots}
    pending_shas = sorted(end_times, key=end_times.__getitem__, reverse=True)
    # The first later commit stands for the history before it, and no commit that is added afterwards replaces it.
    end_shas = dict.fromkeys(end_times, tip.sha)
    if pending_shas:
        query = select_commits_by_number(repo, merged, COMMIT.sha, COMMIT.committer_time).order_by(COMMIT.id)
        with connection.execute(query.execution_options(yield_per=1000)) as result:
            for sha, time in result:
                while pending_shas and end_times[pending_shas[-1]] < time:
                    end_shas[pending_shas.pop()] = sha
                if not pending_shas:
                    break
    return {snapshot: f"{_INFERENCE_VERSION}:{sha}" for snapshot, sha in end_shas.items()}


def _filter_current_rows(connection: Connection, repo: Repository, rows: list[Any], merged: IntervalSet) -> set[str]:
    """Return the snapshots of the `rows` whose base is still merged, and whose missing blob is still missing."""
    bases = get_commit_locations(connection, repo, {row.base for row in rows if row.base})
    merged_bases = {None, *(sha for sha, location in bases.items() if location.number in merged)}
    infos = read_object_infos(repo.git, [row.missing_blob for row in rows if row.missing_blob])
    fetched_blobs = {object_id for object_id, info in infos if info}
    return {row.snapshot for row in rows if row.base in merged_bases and row.missing_blob not in fetched_blobs}
