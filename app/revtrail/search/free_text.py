"""Decides whether the input of a search box is a query or pasted text, and rewrites text as a query."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from sqlalchemy import Connection

from revtrail.db.fulltext import split_words
from revtrail.history.repositories import Repository
from revtrail.messages.conventional import STANDARD_TYPES
from revtrail.search.change_operators import CHANGE_OPERATOR_SET
from revtrail.search.commit_operators import COMMIT_OPERATOR_SET
from revtrail.search.commits import CommitSearch
from revtrail.search.grammar import KEYWORDS, MAX_QUERY_LENGTH, QueryError, split_tokens
from revtrail.search.subjects import find_commits_by_subject

_SYNTAX = re.compile(r'["(){}:]|(?<!\S)(?:-|(?:AND|OR|NOT)(?!\S))')
# The start of a subject such as `fix: ` or `fix(NEON,SVE)!: `.
_CONVENTIONAL_PREFIX = re.compile(rf"(?:(?:{'|'.join(STANDARD_TYPES)})|\w+\([^()]*\))!?:(?: |$)", re.IGNORECASE)
# Either box accepts a query that was meant for the other.
_OPERATOR_SETS = (COMMIT_OPERATOR_SET, CHANGE_OPERATOR_SET)
# A shorter prefix of a subject, such as `Fix -padding`, is as likely a query.
_MIN_PREFIX_WORD_COUNT = 3


@dataclass(frozen=True)
class InputInterpreter:
    connection: Connection
    repos: list[Repository]

    def build_search[Search](self, text: str, build: Callable[[str], Search]) -> tuple[str, Search]:
        """Return the query that `text` stands for, and `build(query)`. A faulty query raises `QueryError`."""
        if self._is_subject(text):
            query = _quote_phrase(text)
            return query, build(query)
        try:
            return text, build(text)
        except QueryError as error:
            if not (rewritten := self._rewrite_text(text)):
                raise
            try:
                return rewritten, build(rewritten)
            except QueryError:
                raise error from None

    def _is_subject(self, text: str) -> bool:
        """Return whether `text` is a subject that a query would misread, as it would `Remove -Werror flag`."""
        if len(text) > MAX_QUERY_LENGTH or not _SYNTAX.search(text):
            return False
        tokens = [token for token in split_tokens(text) if token[0] != "("]
        if not tokens or _is_operator_term(tokens[0]):
            return False
        is_prefix = len(text.split()) >= _MIN_PREFIX_WORD_COUNT
        return bool(find_commits_by_subject(self.connection, self.repos, text, 1, is_prefix=is_prefix))

    def _rewrite_text(self, text: str) -> str | None:
        """Return the query for `text`, which is not a valid query, or None if it looks like an attempt at one."""
        if len(text) > MAX_QUERY_LENGTH // 2:
            return None
        leading, prose, trailing = _split_operator_terms(text)
        tokens, words = split_tokens(prose), split_words(prose)
        is_joined = (leading or trailing) and any(token[0].upper() in KEYWORDS for token in tokens[:1] + tokens[-1:])
        if not words or is_joined:
            return None
        fields = [token for token in tokens if token["field"]]
        similar = [token for token in fields if _resembles_operator(token["field"])]
        is_conventional = bool(_CONVENTIONAL_PREFIX.match(prose))
        if not is_conventional and any(token["value"] for token in similar):
            return None
        if CommitSearch(self.connection, self.repos, _quote_phrase(prose)).has_matches():
            return f"{leading} {_quote_phrase(prose)} {trailing}".strip()
        # A colon and a space is punctuation, unless it follows what may be an operator's name.
        if is_conventional or (fields and not similar and not any(token["value"] for token in fields)):
            return " ".join([leading, *(word for word in words if word.upper() not in KEYWORDS), trailing]).strip()
        return None


def has_only_operator_terms(text: str) -> bool:
    return all(map(_is_operator_term, split_tokens(text)))


def _is_operator_term(token: re.Match[str]) -> bool:
    name = token["field"]
    return bool(name and token["value"]) and any(operators.find_operator(name) for operators in _OPERATOR_SETS)


def _resembles_operator(name: str) -> bool:
    return any(operators.find_operator(name) or operators.find_similar_name(name) for operators in _OPERATOR_SETS)


def _split_operator_terms(text: str) -> tuple[str, str, str]:
    """Split `text` into its leading operator terms, the rest, and its trailing operator terms."""
    tokens = split_tokens(text)
    leading = list(takewhile(_is_operator_term, tokens))
    trailing = list(takewhile(_is_operator_term, reversed(tokens[len(leading) :])))
    start, end = leading[-1].end() if leading else 0, trailing[-1].start() if trailing else len(text)
    end -= text.endswith(" -", 0, end)
    return text[:start], text[start:end].strip(), text[end:]


def _quote_phrase(text: str) -> str:
    # Only the words of a phrase count, so quotes inside it need not be kept.
    return '"' + text.replace('"', "'").replace("\\", "/") + '"'
