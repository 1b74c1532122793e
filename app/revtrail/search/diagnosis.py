"""Explains why a valid query has no matches, and finds similar queries that have some."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from revtrail.errors import RevtrailError
from revtrail.history.lookups import list_person_names
from revtrail.search.compiler import OperatorSet, QueryContext, ValueKind, find_closest_match
from revtrail.search.grammar import AllOf, AnyOf, Node, Not, Term, parse_query, quote_value

_MAX_CHECKED_TERMS = 6
# A shorter word is part of too many names and emails.
_MIN_NAME_LENGTH = 4
_ROLE_OPERATORS = ("author", "committer", "reviewer")
_ASSIGNMENT = re.compile(r"(?P<name>[a-z]+)=(?P<value>.+)")
_LIST_SEPARATOR = re.compile(r"[,|]")


class EmptyTerm(NamedTuple):
    """A term that matches nothing, even without the rest of its query."""

    text: str
    # The whole query with the term corrected, if a correction has matches.
    corrected_query: str | None


def find_empty_terms(
    scope: QueryContext, query: str, operator_set: OperatorSet, has_matches: Callable[[str], bool]
) -> list[EmptyTerm]:
    """Return the terms that are a cause of `query` having no matches."""

    def is_useful(candidate: str) -> bool:
        with suppress(RevtrailError):
            return has_matches(candidate)
        return False

    terms, empty_terms = _list_required_terms(parse_query(query)), []
    for term in terms[:_MAX_CHECKED_TERMS]:
        text = query[term.start : term.end]
        if text != query and has_matches(text):
            continue
        correction = next(filter(is_useful, _iter_corrections(scope, term, operator_set)), None)
        empty_terms.append(EmptyTerm(text, correction and query[: term.start] + correction + query[term.end :]))
    return empty_terms


def _list_required_terms(node: Node) -> list[Term]:
    match node:
        case AllOf(operands) | AnyOf(operands):
            return [term for operand in operands for term in _list_required_terms(operand)]
        case Not():
            return []
    return [node]


def _iter_corrections(scope: QueryContext, term: Term, operator_set: OperatorSet) -> Iterator[str]:
    if term.field is None:
        if (assignment := _ASSIGNMENT.fullmatch(term.value)) and operator_set.find_operator(assignment["name"]):
            yield f"{assignment['name']}:{quote_value(assignment['value'])}"
        if len(term.value) >= _MIN_NAME_LENGTH:
            yield f"author:{quote_value(term.value)}"
        return
    if len(values := list(filter(None, _LIST_SEPARATOR.split(term.value)))) > 1:
        yield "(" + " OR ".join(f"{term.field}:{quote_value(value)}" for value in values) + ")"
    operator, value = operator_set.find_operator(term.field), quote_value(term.value)
    kind = operator.values if operator else None
    if kind in (ValueKind.PATH, ValueKind.FILE_NAME):
        if "*" in term.value and not term.value.startswith("^"):
            pattern = ".*".join(map(re.escape, f"*{term.value}".replace("**", "*").split("*")))
            yield f"path:{quote_value(f'^{pattern}')}"
        yield from (f"{name}:{value}" for name in ("file", "dir") if name != term.field)
    elif kind is ValueKind.PERSON:
        yield from (f"{name}:{value}" for name in _ROLE_OPERATORS if name != term.field)
        words = {word for name in list_person_names(scope.connection, scope.repos) for word in name.lower().split()}
        if word := find_closest_match(term.value.lower(), words):
            yield f"{term.field}:{quote_value(word)}"


def suggest_keyword_query(query: str) -> str | None:
    """Return `query` with `OR` for each `or` between two bare words, or None if it has none."""
    terms = _list_required_terms(parse_query(query))
    corrected = query
    for term in terms[1:-1]:
        if query[term.start : term.end] == "or":
            corrected = f"{corrected[: term.start]}OR{corrected[term.end :]}"
    return corrected if corrected != query else None
