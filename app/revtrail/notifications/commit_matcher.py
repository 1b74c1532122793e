"""Evaluates many search queries against a few commits."""

import re
from contextlib import nullcontext
from functools import cached_property

from sqlalchemy import Connection

from revtrail.db.bulk import select_integers
from revtrail.db.database import limit_query_time
from revtrail.errors import RevtrailError
from revtrail.history.columns import COMMIT
from revtrail.history.intervals import IntervalSet
from revtrail.history.paths import load_commit_ids_by_path
from revtrail.history.queries import select_commits, select_commits_by_number
from revtrail.history.repositories import Repository
from revtrail.history.subqueries import correlate_subqueries
from revtrail.search.commit_operators import COMMIT_OPERATOR_SET
from revtrail.search.compiler import QueryContext, compile_query
from revtrail.search.grammar import AllOf, AnyOf, Node, Not, Term, parse_query

_LITERAL_PATH = re.compile(r"[\w./+-]+")
_TIMEOUT_SECONDS = 10
# For more commits than this, evaluating a subquery once over the whole history is faster.
_MAX_CORRELATED_COMMITS = 500


class CommitMatcher:
    """Runs one statement for each distinct term, and combines the results as sets, because queries share terms."""

    def __init__(self, connection: Connection, repo: Repository, repos: list[Repository], numbers: IntervalSet) -> None:
        """The candidates are the commits `numbers` of `repo`. A query may name any of `repos`, or their refs."""
        self._candidate_ids = frozenset(connection.scalars(select_commits_by_number(repo, numbers, COMMIT.id)))
        self._scope = QueryContext(connection, repos, candidate_ids=self._candidate_ids)
        is_candidate = COMMIT.id.in_(select_integers(connection, sorted(self._candidate_ids)))
        self._select_candidates = select_commits([repo], COMMIT.id, by_key=True).where(is_candidate)
        self._results: dict[tuple[str | None, str], frozenset[int] | RevtrailError] = {}

    def find_matches(self, query: str) -> frozenset[int]:
        """Return the ids of the candidates that match `query`."""
        return self._evaluate_node(parse_query(query))

    def _evaluate_node(self, node: Node) -> frozenset[int]:
        match node:
            case AllOf(operands):
                return self._candidate_ids.intersection(*map(self._evaluate_node, operands))
            case AnyOf(operands):
                return frozenset[int]().union(*map(self._evaluate_node, operands))
            case Not(operand):
                return self._candidate_ids - self._evaluate_node(operand)
        key = node.field, node.value
        if key not in self._results:
            try:
                self._results[key] = self._evaluate_term(node)
            except RevtrailError as error:
                self._results[key] = error
        if isinstance(result := self._results[key], RevtrailError):
            raise result
        return result

    @cached_property
    def _changed_paths_text(self) -> str:
        return "\n".join(load_commit_ids_by_path(self._scope.connection, self._candidate_ids)).casefold()

    def _has_unchanged_path(self, term: Term) -> bool:
        """Return whether `term` names a path segment that no candidate changes.

        This decides most path terms, for a hundredth of the time that building their statement takes.
        """
        if term.field not in ("path", "file", "dir") or not _LITERAL_PATH.fullmatch(term.value):
            return False
        return any(
            segment not in self._changed_paths_text for segment in term.value.casefold().split("/") if segment != "."
        )

    def _evaluate_term(self, term: Term) -> frozenset[int]:
        if self._has_unchanged_path(term):
            return frozenset()
        connection = self._scope.connection
        with correlate_subqueries() if len(self._candidate_ids) <= _MAX_CORRELATED_COMMITS else nullcontext():
            condition = compile_query(term, COMMIT_OPERATOR_SET, self._scope)
        # On PostgreSQL a timeout would otherwise abort the transaction, and with it the other queries.
        savepoint = connection.begin_nested() if connection.dialect.name == "postgresql" else nullcontext()
        with savepoint, limit_query_time(connection, _TIMEOUT_SECONDS):
            return frozenset(connection.scalars(self._select_candidates.where(condition)))
