"""Finds in the index the target commits that may match a source commit. Reads no git objects."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, func

from revtrail.db.bulk import split_into_batches
from revtrail.history.columns import COMMIT, COMMIT_PATH, LINK, PATH
from revtrail.history.commits import COMMIT_COLUMNS, Commit, find_commit, load_commits
from revtrail.history.path_chunks import load_chunked_changes, load_chunked_commits
from revtrail.history.paths import load_path_summaries
from revtrail.history.queries import join_links, join_paths, select_commits
from revtrail.history.reachability import build_indexed_number_filter
from revtrail.history.repositories import Repository
from revtrail.history.visibility import disable_index
from revtrail.matching.models import CommitSet

# Target commits by source commit id, oldest first.
Candidates = dict[int, list[Commit]]

# Prefixes that vendors add to an upstream subject: a ticket key, a [label], or a tag such as BACKPORT:.
_PREFIX = re.compile(r"(?:[A-Z][A-Z0-9]+-[0-9]+(?:-[0-9]+)?:?|\[[^\]]*\]:?|[A-Z]{4,}:)\s+")
_MAX_PREFIXES = 3
_MIN_SHA_LENGTH = 7


def find_by_change_id(connection: Connection, commits: Sequence[Commit], target: CommitSet) -> Candidates:
    return _find_by_column(connection, commits, target, COMMIT.change_id, _list_change_ids)


def find_by_subject(connection: Connection, commits: Sequence[Commit], target: CommitSet) -> Candidates:
    # The subject has no index, so the number filter limits the scan.
    in_target = build_indexed_number_filter(target.repo, target.numbers)
    return _find_by_column(connection, commits, target, COMMIT.subject, _list_subjects, in_target)


def _find_by_column(
    connection: Connection,
    commits: Sequence[Commit],
    target: CommitSet,
    column: ColumnElement[str],
    get_values: Callable[[Commit], list[str]],
    *conditions: ColumnElement[bool],
) -> Candidates:
    query = select_commits([target.repo], *COMMIT_COLUMNS, column, by_key=True).where(*conditions)
    values_by_id = {commit.id: get_values(commit) for commit in commits}
    commits_by_value = defaultdict(list)
    for batch in split_into_batches({value for values in values_by_id.values() for value in values}):
        for *fields, value in connection.execute(query.where(column.in_(batch))):
            if (commit := Commit._make(fields)).number in target.numbers:
                commits_by_value[value].append(commit)
    candidates = {
        key: [commit for value in values for commit in commits_by_value[value]] for key, values in values_by_id.items()
    }
    return {key: sorted(set(matches)) for key, matches in candidates.items() if matches}


def _list_change_ids(commit: Commit) -> list[str]:
    return [commit.change_id] if commit.change_id else []


def _list_subjects(commit: Commit) -> list[str]:
    subjects = [commit.subject]
    while len(subjects) <= _MAX_PREFIXES and (prefix := _PREFIX.match(subjects[-1])):
        subjects.append(subjects[-1][prefix.end() :])
    return [subject for subject in subjects if subject]


def _load_cherry_pick_lines(connection: Connection, repo: Repository) -> Sequence[tuple[int, int, str]]:
    """Return the commit id, the commit number and the named sha of each cherry-pick line in `repo`."""
    lines = join_links(select_commits([repo], COMMIT.id, COMMIT.number, LINK.named_sha, by_key=True))
    return connection.execute(lines.where(LINK.kind == "cherry-pick")).all()


def find_by_cherry_pick(
    connection: Connection, repo: Repository, commits: Sequence[Commit], target: CommitSet
) -> Candidates:
    """Find pairs in which one commit's cherry-pick line references the other, or both reference a third."""
    target_lines = defaultdict(list)
    for commit_id, number, sha in _load_cherry_pick_lines(connection, target.repo):
        if number in target.numbers:
            target_lines[sha[:_MIN_SHA_LENGTH]].append((commit_id, sha))
    shas_by_id = {commit.id: [commit.sha] for commit in commits}
    candidate_ids: dict[int, set[int]] = defaultdict(set)
    for commit_id, _, sha in _load_cherry_pick_lines(connection, repo):
        if commit_id in shas_by_id:
            shas_by_id[commit_id].append(sha)
            if (original := find_commit(connection, target.repo, sha)) and original.number in target.numbers:
                candidate_ids[commit_id].add(original.id)
    for commit_id, shas in shas_by_id.items():
        for sha in shas:
            for picked_id, named_sha in target_lines[sha[:_MIN_SHA_LENGTH]]:
                if sha.startswith(named_sha) or named_sha.startswith(sha):
                    candidate_ids[commit_id].add(picked_id)
    return _load_candidates(connection, target.repo, candidate_ids)


def find_by_paths(connection: Connection, summaries: Iterable[tuple[int, str, int]], target: CommitSet) -> Candidates:
    """Find patch-id candidates: commits that change as many files as a patch, including one given path.

    Each of `summaries` is the key of a patch in the result, one of its paths, and its path count.
    """
    keys_by_summary = defaultdict(list)
    for key, path, path_count in summaries:
        keys_by_summary[path, path_count].append(key)
    if not keys_by_summary or not target.numbers.bounds:
        return {}
    # A lower bound on the commit id lets the path index skip most of a frequently changed file's history.
    since = COMMIT.number >= target.numbers.bounds[0]
    min_commit_id = connection.scalar(select_commits([target.repo], func.min(disable_index(COMMIT.id))).where(since))
    if min_commit_id is None:
        return {}
    paths_by_id = defaultdict(list)
    changes = join_paths(select_commits([target.repo], COMMIT.id, PATH.path, COMMIT.number, by_key=True))
    changes = changes.where(PATH.repo_id == target.repo.id, COMMIT_PATH.commit_id >= min_commit_id)
    summary_paths, path_counts = {path for path, _ in keys_by_summary}, {count for _, count in keys_by_summary}
    for batch in split_into_batches(summary_paths):
        for commit_id, path, number in connection.execute(changes.where(PATH.path.in_(batch))).all():
            if number in target.numbers:
                paths_by_id[commit_id].append(path)
    chunked_ids = [
        commit_id
        for commit_id, chunked in load_chunked_commits(connection, target.repo).items()
        if chunked.path_count in path_counts and chunked.number in target.numbers
    ]
    for commit_id, status_by_path in load_chunked_changes(connection, chunked_ids, summary_paths).items():
        paths_by_id[commit_id].extend(status_by_path)
    candidate_ids: dict[int, set[int]] = defaultdict(set)
    for commit_id, _, path_count in load_path_summaries(connection, paths_by_id):
        for path in paths_by_id[commit_id]:
            for key in keys_by_summary.get((path, path_count), ()):
                candidate_ids[key].add(commit_id)
    return _load_candidates(connection, target.repo, candidate_ids)


def _load_candidates(connection: Connection, repo: Repository, candidate_ids: dict[int, set[int]]) -> Candidates:
    all_ids = set[int]().union(*candidate_ids.values())
    loaded = {commit.id: commit for commit in load_commits(connection, [repo], all_ids)}
    return {key: [loaded[commit_id] for commit_id in sorted(ids)] for key, ids in candidate_ids.items()}
