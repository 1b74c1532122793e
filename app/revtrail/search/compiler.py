"""Compiles a query's syntax tree into an SQL condition.

A value that starts with `^` is a regular expression, matched in linear time.
"""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import Enum, auto

import re2
from sqlalchemy import ColumnElement, Connection, Select, and_, not_, or_, true

from revtrail.db.bulk import select_integers
from revtrail.errors import NotAllowedError
from revtrail.history.repositories import Repository
from revtrail.history.settings import normalize_repository_name
from revtrail.search.grammar import AllOf, AnyOf, Node, Not, QueryError, Term, quote_value
from revtrail.search.periods import TimeSpan
from revtrail.shas import SHA_PREFIX

Condition = ColumnElement[bool]

_REGEX_TIMEOUT_SECONDS = 5
_KEYWORD_BY_SYMBOL = {"|": "OR", "||": "OR", "&": "AND", "&&": "AND", "!": "NOT"}


@dataclass(frozen=True)
class QueryContext:
    connection: Connection
    repos: list[Repository]
    # If set, the conditions are applied only to these commit ids.
    candidate_ids: frozenset[int] | None = field(default=None, kw_only=True)


class ValueKind(Enum):
    """What an operator's values name, if they come from the repository. `completion.py` completes each kind."""

    ACCOUNT = auto()
    BRANCH = auto()
    FILE_NAME = auto()
    PATH = auto()
    # The operator's name must be a `Role`.
    PERSON = auto()
    RANGE = auto()
    RELEASE = auto()
    REPOSITORY = auto()
    SCOPE = auto()
    TAG = auto()
    TICKET = auto()
    TYPE = auto()


@dataclass(frozen=True)
class Operator:
    # Its condition must never be NULL, or negating it would lose rows.
    compile: Callable[[QueryContext, Term], Condition]
    # For the help on the search page.
    example: str
    description: str
    # The values to suggest while the user types.
    values: Collection[str] | ValueKind = ()


@dataclass(frozen=True)
class OperatorSet:
    operators: Mapping[str, Operator]
    compile_bare_word: Callable[[QueryContext, Term], Condition]
    # Alternative operator names.
    aliases: Mapping[str, str]
    # Unsupported names that users try, mapped to the operator to suggest.
    hints: Mapping[str, str]

    def find_operator(self, name: str) -> Operator | None:
        return self.operators.get(self.aliases.get(name, name))

    def find_similar_name(self, name: str) -> str | None:
        """Return the name of the operator that the unknown `name` is probably meant to be."""
        match = find_closest_match(name.lower(), [*self.operators, *self.hints])
        return self.hints.get(match, match) if match else None


def compile_query(node: Node, operator_set: OperatorSet, scope: QueryContext) -> Condition:
    match node:
        case AllOf(operands):
            return and_(true(), *(compile_query(operand, operator_set, scope) for operand in operands))
        case AnyOf(operands):
            return or_(*(compile_query(operand, operator_set, scope) for operand in operands))
        case Not(operand):
            return not_(compile_query(operand, operator_set, scope))
        case Term(None):
            _reject_foreign_syntax(node, operator_set)
            return operator_set.compile_bare_word(scope, node)
    name = node.field or ""
    operator = operator_set.find_operator(name)
    if operator is None:
        raise _build_unknown_operator_error(node, name, operator_set, scope)
    if not node.value.strip():
        raise node.build_value_error(f"{name}: needs a value, as in {operator.example}.")
    return operator.compile(scope, node)


def _reject_foreign_syntax(term: Term, operator_set: OperatorSet) -> None:
    """Reject the logical operators of other languages, which would be searched for as words."""
    if term.end - term.start != len(term.value):  # It is quoted.
        return
    if keyword := _KEYWORD_BY_SYMBOL.get(term.value):
        raise QueryError(f"{term.value} is not an operator.", term.start, term.end, keyword)
    name, colon, _ = term.value[1:].partition(":")
    if term.value.startswith("!") and colon and operator_set.find_operator(name):
        raise QueryError("A term is negated with - or NOT.", term.start, term.start + 1, "-")


def _build_unknown_operator_error(term: Term, name: str, operator_set: OperatorSet, scope: QueryContext) -> QueryError:
    """Build the error for the operator `name`. Its suggestion, if any, is a valid term."""
    problem, name_end = f"There is no operator {name}:.", term.start + len(name) + 1
    if not (similar := operator_set.find_similar_name(name)):
        phrase = quote_value(f"{name}: {term.value}")
        return QueryError(f"{problem} Put text with a colon in quotes.", term.start, term.end, phrase)
    try:
        compile_query(replace(term, field=similar), operator_set, scope)
    except QueryError as error:
        if error.suggestion:
            return QueryError(problem, term.start, term.end, f"{similar}:{error.suggestion}")
        return QueryError(f"{problem} The closest is {similar}:. {error.problem}", term.start, term.end)
    except NotAllowedError:
        pass  # The term is valid, and only requires a signed-in user.
    return QueryError(problem, term.start, name_end, f"{similar}:")


def find_closest_match(text: str, choices: Collection[str]) -> str | None:
    prefix_matches = [choice for choice in choices if len(text) > 2 and choice.startswith(text)]
    return next(iter(get_close_matches(text, choices, n=1, cutoff=0.7) or prefix_matches), None)


def parse_choice(term: Term, choices: Collection[str]) -> str:
    """Return the value of `term`, which must be one of `choices`."""
    value = term.value.lower()
    if value not in choices:
        suggestion = find_closest_match(value, choices)
        raise term.build_value_error(f"{term.field}: takes one of {', '.join(choices)}.", suggestion)
    return value


def parse_time_span(term: Term) -> TimeSpan:
    try:
        return TimeSpan.from_text(term.value)
    except ValueError:
        raise term.build_value_error(
            f'{term.value} is not a date. Write 2021, 2021-Q1, 2021-01, 2021-01-27 or "2021-01-27 10:48:43 +0100".'
        ) from None


def resolve_repository_id(scope: QueryContext, term: Term) -> int:
    ids = {repo.name: repo.id for repo in scope.repos}
    name = normalize_repository_name(term.value)
    if name not in ids:
        suffix_matches = (repo_name for repo_name in ids if repo_name.endswith(f"/{name}"))
        suggestion = next(suffix_matches, None) or find_closest_match(name, ids)
        raise term.build_value_error(f"No repository named {name} is being searched.", suggestion)
    return ids[name]


def parse_sha_prefix(term: Term) -> str:
    if not SHA_PREFIX.fullmatch(term.value):
        raise term.build_value_error("commit: takes a sha, or its first 4 or more digits.")
    return term.value.lower()


class TermPattern:
    """The regular expression in `term`, followed by `suffix`. All its matches together have one timeout."""

    def __init__(self, term: Term, *, suffix: str = "", ignore_case: bool = False) -> None:
        options = re2.Options()
        options.log_errors, options.dot_nl, options.case_sensitive = False, True, not ignore_case
        options.never_capture = True
        try:
            re2.compile(term.value, options)
            # With text instead of UTF-8, the library would convert the offsets of each match.
            self._text_pattern = re2.compile(f"(?:{term.value}){suffix}".encode(), options)
            self._line_pattern = re2.compile(f"(?m)^(?:{term.value}){suffix}$".encode(), options)
        except re2.error as error:
            reason = error.args[0].decode(errors="replace")
            raise term.build_value_error(f"This is not a regular expression: {reason}.") from None
        self._term = term
        self._deadline = time.monotonic() + _REGEX_TIMEOUT_SECONDS

    def matches_text(self, text: str) -> bool:
        """Return whether the pattern matches all of `text`."""
        self._check_deadline()
        return self._text_pattern.fullmatch(text.encode()) is not None

    def matches_lines(self, text: str) -> bool:
        """Return whether the pattern matches one or more complete, consecutive lines of `text`."""
        self._check_deadline()
        return self._line_pattern.search(text.encode()) is not None

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise self._term.build_value_error(
                f"This pattern was stopped after {_REGEX_TIMEOUT_SECONDS} seconds. Search by words."
            )


def select_pattern_matches(scope: QueryContext, pattern: TermPattern, rows: Select[int, str]) -> Select[int]:
    """Select the keys of the (key, text) `rows` whose text fully matches `pattern`."""
    with scope.connection.execute(rows.execution_options(yield_per=1000)) as result:
        keys = [row_key for row_key, row_text in result if pattern.matches_text(row_text)]
    return select_integers(scope.connection, keys)


def select_regex_matches(scope: QueryContext, term: Term, rows: Select[int, str]) -> Select[int]:
    return select_pattern_matches(scope, TermPattern(term), rows)
