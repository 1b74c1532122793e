"""Suggests how to continue a query: an operator's name, or its value."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from revtrail.search.compiler import OperatorSet, QueryContext, ValueKind
from revtrail.search.completion import MAX_VALUE_COUNT, Value, complete_value, filter_by_name
from revtrail.search.grammar import MAX_QUERY_LENGTH, quote_value, split_tokens

# A shorter word would match a value of too many operators.
_MIN_WORD_LENGTH = 3


class Suggestion(NamedTuple):
    label: str
    description: str
    # Replaces all the text that was completed.
    completion: str


def suggest_completions(scope: QueryContext, operator_set: OperatorSet, text: str) -> list[Suggestion]:
    """Return suggestions for the last term of `text`, which is a query up to the caret."""
    if len(text) > MAX_QUERY_LENGTH:
        return []
    token = next((token for token in split_tokens(text) if token.end() == len(text) and token[0] != "("), None)
    if token is None:
        suggestions = _suggest_operators(operator_set, "")
    elif token["field"]:
        suggestions = _suggest_values(scope, operator_set, token["field"], token["value"])
    else:
        suggestions = _suggest_for_word(scope, operator_set, token[0], is_whole_input=token.start() == 0)
    head = text[: token.start()] if token else text
    return [suggestion._replace(completion=head + suggestion.completion) for suggestion in suggestions]


def _suggest_operators(operator_set: OperatorSet, word: str) -> Iterable[Suggestion]:
    synonyms = {**operator_set.aliases, **operator_set.hints} if len(word) >= _MIN_WORD_LENGTH else {}
    names = {name: name for name in operator_set.operators} | synonyms
    for name in dict.fromkeys(name for written, name in names.items() if written.startswith(word.lower())):
        yield Suggestion(f"{name}:", operator_set.operators[name].description, f"{name}:")


def _suggest_values(scope: QueryContext, operator_set: OperatorSet, field: str, written: str) -> Iterable[Suggestion]:
    name = operator_set.aliases.get(field, field)
    if not (operator := operator_set.operators.get(name)):
        return ()
    typed = written.strip('"')
    if isinstance(operator.values, ValueKind):
        values = complete_value(scope, name, operator.values, typed)
    elif operator.values:
        values = list(map(Value, filter_by_name(operator.values, typed, str)))
    else:
        values = [] if typed else [Value(operator.example.partition(":")[2].strip('"'), "For example")]
    return (_build_term_suggestion(field, value) for value in values)


def _build_term_suggestion(field: str, value: Value) -> Suggestion:
    term = f"{field}:{quote_value(value.text)}"
    return Suggestion(term, value.description, term if value.is_partial else f"{term} ")


def _suggest_for_word(
    scope: QueryContext, operator_set: OperatorSet, word: str, *, is_whole_input: bool
) -> Iterable[Suggestion]:
    suggestions = list(_suggest_operators(operator_set, word))
    if len(word) >= _MIN_WORD_LENGTH:
        suggestions += (
            _build_term_suggestion(name, Value(choice))
            for name, operator in operator_set.operators.items()
            if not isinstance(operator.values, ValueKind)
            for choice in operator.values
            if choice.startswith(word.lower())
        )
        # Alone in the box, a tag or a path is a reference that opens or is offered.
        for kind in (ValueKind.TAG, ValueKind.PATH) if is_whole_input else ():
            values = complete_value(scope, "path", kind, word)
            suggestions += (Suggestion(value.text, value.description, value.text) for value in values)
    return islice(suggestions, MAX_VALUE_COUNT)
