"""Evaluates the indexed commits, and stores their verdicts."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, select, union

from revtrail.db.bulk import insert_rows, split_into_batches
from revtrail.db.database import Database
from revtrail.dco.contribution_rules import ContributionRules, RuleViolation
from revtrail.dco.models import CommitContext, CommitInput, Policy
from revtrail.dco.rules import Remediation, evaluate_commit, is_remediation_valid, read_remediations
from revtrail.dco.tables import remediation_claims, verdicts
from revtrail.git.merges import MergeOutcome, classify_merges
from revtrail.git.scratch import create_merge_directory
from revtrail.history.aggregates import invalidate_aggregates
from revtrail.history.columns import COMMIT
from revtrail.history.commits import COMMIT_COLUMNS, Commit
from revtrail.history.expressions import build_detail_filter
from revtrail.history.intervals import IntervalSet
from revtrail.history.queries import prepare_commit_select, select_commits
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params
from revtrail.messages.identities import Mailmap
from revtrail.shas import SHA_PATTERN

# Increment on any change to the rules, so that stored verdicts are recomputed.
_RULES_VERSION = 1
_CLAIMED_TARGET = re.compile(rf"to this commit: ({SHA_PATTERN})")
_COMMITS_WITH_OUTCOME_QUERY = prepare_commit_select(*COMMIT_COLUMNS, verdicts.c.merge_outcome).outerjoin(verdicts)


def get_policy(repo: Repository) -> Policy:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in repo.settings.dco.items()
    }
    return Policy(**fields)


def get_contribution_rules(repo: Repository) -> ContributionRules:
    return ContributionRules(repo.settings.require_conventional_subject, repo.settings.require_single_commit)


def find_rule_violations(repo: Repository, commits: Sequence[Commit]) -> list[RuleViolation]:
    """Apply the contribution rules of `repo` to the `commits` of one patch set, newest first."""
    non_merge_commits = [(commit.sha, commit.message) for commit in commits if not commit.is_merge]
    return get_contribution_rules(repo).find_violations(non_merge_commits)


def build_commit_input(commit: Commit) -> CommitInput:
    return CommitInput(commit.sha, commit.author, commit.committer, commit.message)


def compute_policy_digest(repo: Repository) -> str:
    """Return a digest of all inputs of the verdicts other than commits and refs."""
    return hashlib.sha256(repr((_RULES_VERSION, get_policy(repo), repo.mailmap_text)).encode()).hexdigest()


class _RemediationCandidate(NamedTuple):
    """A remediation, with the ancestors and merge status of the commit that contains it."""

    ancestors: IntervalSet
    is_merged: bool
    remediation: Remediation


@dataclass
class DcoEvaluator:
    repo: Repository
    merged: IntervalSet
    before_policy: IntervalSet

    def __post_init__(self) -> None:
        self._policy = get_policy(self.repo)
        self._mailmap = self.repo.mailmap if self._policy.mailmap else Mailmap()

    def evaluate_commits(self, database: Database, numbers: range, on_progress: Callable[[int, int], None]) -> None:
        """Evaluate `numbers` in short transactions. Call `evaluate_provisional` next, to apply their remediations."""
        with database.open_reader() as connection:
            remediations = self._load_remediations(connection)
        for batch in split_into_batches(numbers):
            on_progress(batch[0] - numbers.start, len(numbers))
            in_batch = COMMIT.repo_id == self.repo.id, COMMIT.number.between(batch[0], batch[-1])
            with database.open_reader() as connection:
                batch_commits, outcomes = self._load_commits(connection, *in_batch)
            outcomes |= self._compute_merge_outcomes(batch_commits, outcomes)
            rows = [self._build_verdict_row(commit, outcomes, remediations) for commit in batch_commits]
            claims = {
                (commit.id, target)
                for commit in batch_commits
                for target in _CLAIMED_TARGET.findall(commit.message.lower())
            }
            ids = select_commits([self.repo.maintainer_view], COMMIT.id, by_key=True).where(*in_batch)
            with database.open_transaction(durable=False) as connection:
                for table, table_rows in ((verdicts, rows), (remediation_claims, list(claims))):
                    connection.execute(table.delete().where(table.c.commit_id.in_(ids)))
                    insert_rows(connection, table, table_rows)

    def evaluate_provisional(self, connection: Connection) -> None:
        """Re-evaluate the commits whose verdict depends on the positions of refs."""
        is_claim_target = COMMIT.sha.in_(select(remediation_claims.c.target))
        provisional = union(
            select(verdicts.c.commit_id).filter_by(is_provisional=True),
            select_commits([self.repo], COMMIT.id, by_key=True).where(is_claim_target),
        )
        provisional_commits, outcomes = self._load_commits(connection, COMMIT.id.in_(provisional))
        remediations = self._load_remediations(connection)
        for batch in split_into_batches(provisional_commits):
            outdated = verdicts.delete().where(verdicts.c.commit_id.in_(commit.id for commit in batch))
            old_verdicts = dict(connection.execute(outdated.returning(verdicts.c.commit_id, verdicts.c.verdict)).all())
            rows = [self._build_verdict_row(commit, outcomes, remediations) for commit in batch]
            insert_rows(connection, verdicts, rows)
            changed_ids = [commit_id for commit_id, verdict, *_ in rows if verdict != old_verdicts.get(commit_id)]
            invalidate_aggregates(connection, changed_ids)

    def _load_commits(
        self, connection: Connection, *conditions: ColumnElement[bool]
    ) -> tuple[list[Commit], dict[str, MergeOutcome]]:
        params = build_visibility_params(self.repo.maintainer_view)
        rows = connection.execute(_COMMITS_WITH_OUTCOME_QUERY.where(*conditions), params).all()
        outcomes = {row.sha: MergeOutcome(row[-1]) for row in rows if row[-1]}
        return [Commit._make(row[:-1]) for row in rows], outcomes

    def _compute_merge_outcomes(
        self, candidates: Sequence[Commit], cached_outcomes: dict[str, MergeOutcome]
    ) -> dict[str, MergeOutcome]:
        if self._policy.merges == "check":
            return {}
        undecided = [
            (commit.sha, commit.tree, commit.parent_shas)
            for commit in candidates
            if commit.is_merge
            and commit.number not in self.before_policy
            and cached_outcomes.get(commit.sha, MergeOutcome.UNKNOWN) is MergeOutcome.UNKNOWN
        ]
        return classify_merges(self.repo.git, undecided, create_merge_directory(self.repo.git))

    def _load_remediations(self, connection: Connection) -> dict[str, list[_RemediationCandidate]]:
        carriers, _ = self._load_commits(connection, build_detail_filter(remediation_claims))
        by_target = defaultdict(list)
        for commit in sorted(carriers):
            ancestors = get_reachable_numbers(connection, commit.id)
            for remediation in read_remediations(build_commit_input(commit), self._mailmap):
                candidate = _RemediationCandidate(ancestors, commit.number in self.merged, remediation)
                by_target[remediation.target].append(candidate)
        return dict(by_target)

    def _build_verdict_row(
        self, commit: Commit, outcomes: dict[str, MergeOutcome], remediations: dict[str, list[_RemediationCandidate]]
    ) -> tuple[Any, ...]:
        outcome = outcomes.get(commit.sha)
        context = CommitContext(
            before_policy=commit.number in self.before_policy,
            clean_merge=outcome is MergeOutcome.CLEAN,
            merged=commit.number in self.merged,
        )
        valid = [
            remediation
            for ancestors, is_merged, remediation in remediations.get(commit.sha, ())
            if is_remediation_valid(
                is_target_ancestor=commit.number in ancestors,
                is_target_merged=context.merged,
                is_carrier_merged=is_merged,
            )
        ]
        commit_input = build_commit_input(commit)
        verdict, reasons, line = evaluate_commit(commit_input, context, self._policy, self._mailmap, valid)
        is_provisional = commit.sha in remediations or self._policy.is_bot(commit.author_email)
        return commit.id, verdict, " ".join(reasons), line, outcome and outcome.value, is_provisional
