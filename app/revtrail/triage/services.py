"""Analyses the unmerged changes during a sync, so that their list needs no git process."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

from sqlalchemy import Connection, select

from revtrail.browse.diffs.file_diff import DiffState, compute_diff_stats
from revtrail.browse.diffs.tree_diff import list_changed_files
from revtrail.db.database import Database
from revtrail.dco.services import find_rule_violations, get_contribution_rules
from revtrail.errors import UnavailableError
from revtrail.formatting import DAY
from revtrail.git import store
from revtrail.git.command import GitError
from revtrail.git.merges import find_conflicts
from revtrail.git.objects import MissingObjectError
from revtrail.git.scratch import create_merge_directory
from revtrail.history.columns import COMMIT
from revtrail.history.commits import Commit, find_commits, list_commits
from revtrail.history.expressions import build_role_filter
from revtrail.history.people import resolve_person
from revtrail.history.reachability import build_number_filter, get_reachable_numbers
from revtrail.history.refs import Ref, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.reviews.locations import find_diff_base, get_patch_set
from revtrail.reviews.models import Change, PatchSet, Status
from revtrail.reviews.queries import (
    IS_UNMERGED,
    build_open_filter,
    list_changes,
    list_patch_set_commits,
    load_activities,
)
from revtrail.reviews.tables import changes
from revtrail.triage.diffs import BranchHistory, read_edited_lines
from revtrail.triage.line_ranges import EditedLines, find_overlap
from revtrail.triage.models import ChangeAnalysis, Overlap
from revtrail.triage.tables import change_analyses

# Increment it when the analysis changes, so that stored ones are recomputed.
_ANALYSIS_VERSION = 1
MAX_ANALYSED_CHANGES = 200
# A change of unknown status is analysed if it was updated at most this long before the tracked branch's last commit.
_MAX_IDLE_SECONDS = 90 * DAY
_MAX_FOLLOWED_COMMITS = 200


def update_change_analyses(database: Database, repo: Repository) -> None:
    """Analyse the changes whose patch set or target branch has moved. The caller must hold the sync lock of `repo`."""
    stored_rows = select(change_analyses).filter_by(repo_id=repo.id)
    with database.open_reader() as connection:
        candidates = _list_candidates(connection, repo)
        analyzer = _Analyzer(connection, repo, candidates)
        digests = {change.id: analyzer.compute_input_digest(change) for change in candidates}
        stored_digests = stored_rows.with_only_columns(*change_analyses.c["change", "input_digest"])
        if digests == dict(connection.execute(stored_digests).all()):
            return
        rows_by_digest = {row.input_digest: row._asdict() for row in connection.execute(stored_rows)}
        rows = {
            change.id: rows_by_digest.get(digests[change.id]) or analyzer.build_row(change) for change in candidates
        }
    overlaps = _find_change_overlaps(repo, candidates, {key: row["edited_lines"] for key, row in rows.items()})
    with database.open_transaction() as connection:
        connection.execute(change_analyses.delete().filter_by(repo_id=repo.id))
        if rows:
            new_rows = [row | {"change_overlaps": overlaps[change_id]} for change_id, row in rows.items()]
            connection.execute(change_analyses.insert(), new_rows)


def _list_candidates(connection: Connection, repo: Repository) -> list[Change]:
    """Return the open changes, then the recent ones of unknown status, which may be open too."""
    candidates = list_changes(connection, [repo], build_open_filter(), limit=MAX_ANALYSED_CHANGES)
    if tracked := load_ref_set(connection, repo).tracked:
        is_unknown = IS_UNMERGED & (changes.c.status == Status.UNKNOWN.value)
        is_recent = changes.c.updated >= tracked.time - _MAX_IDLE_SECONDS
        limit = MAX_ANALYSED_CHANGES - len(candidates)
        candidates += list_changes(connection, [repo], is_unknown, is_recent, limit=limit)
    return candidates


def _find_change_overlaps(
    repo: Repository, candidates: Sequence[Change], edited_lines: Mapping[int, EditedLines]
) -> dict[int, dict[str, Overlap]]:
    """Return each change's overlaps with the others for the same branch. The inner keys are change ids, as in JSON."""
    overlaps: dict[int, dict[str, Overlap]] = {change.id: {} for change in candidates}
    for first, second in combinations(candidates, 2):
        has_same_target = (first.branch or repo.tracked) == (second.branch or repo.tracked)
        if has_same_target and (overlap := find_overlap(edited_lines[first.id], edited_lines[second.id])):
            overlaps[first.id][str(second.id)] = overlaps[second.id][str(first.id)] = overlap
    return overlaps


class _Analyzer:
    def __init__(self, connection: Connection, repo: Repository, candidates: Sequence[Change]) -> None:
        self._connection = connection
        self._repo = repo
        self._refs = load_ref_set(connection, repo)
        activities = load_activities(connection, [repo], candidates, include_discussion=False)
        self._patch_sets = {change.id: get_patch_set(activities[change.id], change.patch_set) for change in candidates}
        self._heads = find_commits(connection, repo, {change.sha for change in candidates})
        self._histories: dict[Ref, BranchHistory] = {}

    def _get_target(self, change: Change) -> Ref | None:
        return self._refs.by_name.get(change.branch) if change.branch else self._refs.tracked

    def compute_input_digest(self, change: Change) -> str:
        repo = self._repo
        change_inputs = (change.id, change.sha, change.sha in self._heads, self._patch_sets[change.id].base)
        # The policy digest covers .mailmap, and `first_number` changes with each reindex.
        repo_inputs = (self._refs.tracked, repo.first_number, repo.policy_digest, get_contribution_rules(repo))
        inputs = (_ANALYSIS_VERSION, change_inputs, self._get_target(change), repo_inputs)
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    def build_row(self, change: Change) -> dict[str, Any]:
        analysis, patch_set = ChangeAnalysis(), self._patch_sets[change.id]
        input_digest = self.compute_input_digest(change)
        edited_lines: EditedLines = {}
        if head := self._heads.get(change.sha):
            commits = list_patch_set_commits(self._connection, self._repo, change, patch_set)
            violations = find_rule_violations(self._repo, commits)
            analysis.rule_violations = list(dict.fromkeys(violation.message for violation in violations))
            authored_commit = next((commit for commit in reversed(commits) if not commit.is_merge), head)
            analysis.is_first_contribution = self._is_new_author(authored_commit)
            try:
                edited_lines = self._analyze_diff(analysis, patch_set, head, self._get_target(change))
            except GitError, MissingObjectError, UnavailableError:
                # The remaining fields stay unknown, and the next sync retries.
                input_digest = ""
        return {
            "change": change.id,
            "repo_id": self._repo.id,
            "sha": change.sha,
            "input_digest": input_digest,
            "analysis": asdict(analysis),
            "edited_lines": edited_lines,
        }

    def _is_new_author(self, commit: Commit) -> bool:
        """Return whether the tracked branch is complete, and has no commit with the email or name of the author."""
        repo = self._repo
        if not self._refs.tracked or store.read_shallow_boundary(repo.git):
            return False
        is_merged = build_number_filter(repo, self._refs.merged_numbers)
        person_key = resolve_person(commit.author, repo.mailmap).key
        is_same_person = build_role_filter(self._connection, "author", f"={person_key}")
        has_same_name = build_role_filter(self._connection, "author", commit.author_name)
        has_same_name &= COMMIT.author_name == commit.author_name
        conditions = [is_same_person, has_same_name] if commit.author_name.strip() else [is_same_person]
        return not any(list_commits(self._connection, repo, condition & is_merged, 1) for condition in conditions)

    def _analyze_diff(
        self, analysis: ChangeAnalysis, patch_set: PatchSet, head: Commit, target: Ref | None
    ) -> EditedLines:
        """Set the size, conflicts and commit overlaps of `analysis`, and return the edited lines of `target`."""
        git, base = self._repo.git, find_diff_base(self._connection, self._repo, patch_set, head)
        base_tree = base.tree if base else None
        files = list_changed_files(git, base_tree, head.tree)
        analysis.file_count = len(files)
        text_diffs = [diff for diff in compute_diff_stats(git, files) if diff.state is not DiffState.BINARY]
        if all(diff.added is not None for diff in text_diffs):
            analysis.added_line_count = sum(diff.added or 0 for diff in text_diffs)
            analysis.removed_line_count = sum(diff.removed or 0 for diff in text_diffs)
        ancestors = get_reachable_numbers(self._connection, head.id)
        # A change to a squashed snapshot shares no history with the branch.
        if not target or not ancestors & self._refs.get_reachable_numbers(target):
            return {}
        analysis.conflicting_paths = find_conflicts(git, target.peeled, head.sha, create_merge_directory(git))
        edited_lines, analysis.commit_overlaps = self._load_history(target).follow_lines(
            read_edited_lines(git, files), base_tree, ancestors
        )
        return edited_lines

    def _load_history(self, target: Ref) -> BranchHistory:
        if target not in self._histories:
            options = ("--first-parent", f"--max-count={_MAX_FOLLOWED_COMMITS + 1}")
            shas = self._repo.git.run_command("rev-list", *options, target.peeled).decode().split()
            commits = find_commits(self._connection, self._repo, shas)
            self._histories[target] = BranchHistory(self._repo.git, [commits[sha] for sha in shas if sha in commits])
        return self._histories[target]
