"""Parses Gerrit's query syntax into a syntax tree. No I/O."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from revtrail.errors import InvalidInputError

MAX_QUERY_LENGTH = 2000
MAX_TERMS = 100
MAX_NESTING_DEPTH = 12

# Gerrit also forbids ! $ % & ' ; ? [ ] in words. They have no syntactic meaning here, and occur in names and paths.
_GRAMMAR = r"""
?start: any_of
?any_of: all_of (_OR all_of)*
?all_of: factor (_AND? factor)*
?factor: atom | _NOT atom -> negation
?atom: _OPEN any_of _CLOSE | FIELD value -> field_term | value -> bare_term
?value: WORD | QUOTED | BRACED

_OR.3: /OR(?![^\s(")])/
_AND.3: /AND(?![^\s(")])/
_NOT.3: /NOT(?![^\s(")])/ | "-"
FIELD.2: /[A-Za-z_][A-Za-z0-9_-]*:(?!\/\/|:)/
WORD: /[^\s"(){}-][^\s"(){}]*/
QUOTED: /"(?:[^"\\]|\\.)*"/s
BRACED: /\{[^{}]*\}/
_OPEN: "("
_CLOSE: ")"
%ignore /\s+/
"""
_ESCAPE = re.compile(r'\\(["\\])')
_PLAIN_VALUE = re.compile(r'[^\s"(){}-][^\s"(){}]*')
_QUOTED_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"|\{[^{}]*\}|[()]', re.DOTALL)
# Unlike the grammar, this accepts any text, such as a query that is still being typed.
_TOKEN = re.compile(
    r"""
    (?:(?P<field>[A-Za-z_][A-Za-z0-9_-]*+):(?!//|:))?
    (?P<value>"(?:[^"\\]|\\.)*+"?|\{[^{}]*+\}|[^\s"(){}-][^\s"(){}]*+|(?(field)|[()]))
    """,
    re.DOTALL | re.VERBOSE,
)
KEYWORDS = ("AND", "OR", "NOT")


class QueryError(InvalidInputError):
    """`start` and `end` are offsets in the query. `suggestion` is a replacement for that range."""

    def __init__(self, problem: str, start: int, end: int, suggestion: str | None = None) -> None:
        super().__init__(f"{problem} Did you mean {suggestion}?" if suggestion else problem)
        self.problem = problem
        self.start = start
        self.end = end
        self.suggestion = suggestion

    def apply_suggestion(self, query: str) -> str | None:
        return query[: self.start] + self.suggestion + query[self.end :] if self.suggestion else None


@dataclass(frozen=True)
class Term:
    # None for a bare word.
    field: str | None
    value: str
    start: int
    value_start: int
    end: int

    def build_value_error(self, problem: str, suggestion: str | None = None) -> QueryError:
        return QueryError(problem, self.value_start, self.end, suggestion and quote_value(suggestion))


@dataclass(frozen=True)
class Not:
    operand: Node


@dataclass(frozen=True)
class AllOf:
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class AnyOf:
    operands: tuple[Node, ...]


type Node = Term | Not | AllOf | AnyOf


def quote_value(value: str) -> str:
    """Return `value`, quoted and escaped if a query requires it."""
    if _PLAIN_VALUE.fullmatch(value) and value not in KEYWORDS and not value.startswith((":", "//")):
        return value
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Node]):
    def any_of(self, *operands: Node) -> Node:
        return AnyOf(operands)

    def all_of(self, *operands: Node) -> Node:
        return AllOf(operands)

    def negation(self, operand: Node) -> Node:
        return Not(operand)

    def bare_term(self, value: Token) -> Node:
        return self.field_term(None, value)

    def field_term(self, field: Token | None, value: Token) -> Node:
        text = str(value) if value.type == "WORD" else value[1:-1]
        if value.type == "QUOTED":
            text = _ESCAPE.sub(r"\1", text)
        value_start = value.start_pos or 0
        start = (field.start_pos or 0) if field else value_start
        return Term(field[:-1] if field else None, text, start, value_start, value_start + len(value))


@cache
def get_parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_TreeBuilder())


@lru_cache(maxsize=32)  # The search page needs the tree three times.
def parse_query(query: str) -> Node:
    """Parse `query`. An empty query matches everything."""
    _check_size(query)
    if not query.strip():
        return AllOf(())
    query = _capitalize_keywords(query)
    try:
        tree: Node = get_parser().parse(query)  # type: ignore[assignment]  # The transformer makes it a Node.
    except UnexpectedCharacters as error:
        raise _build_syntax_error(query, error.pos_in_stream or 0, error.char) from None
    except UnexpectedToken as error:
        if error.token.type != "$END":
            raise _build_syntax_error(query, error.token.start_pos or 0, error.token) from None
        problem = "A bracket is not closed." if "_CLOSE" in error.expected else "A value or term is missing at the end."
        raise QueryError(problem, len(query), len(query)) from None
    if len(all_terms := list_terms(tree)) > MAX_TERMS:
        raise QueryError(f"A query can have at most {MAX_TERMS} terms.", all_terms[MAX_TERMS].start, len(query))
    return tree


def split_tokens(query: str) -> list[re.Match[str]]:
    """Return the terms, keywords and parentheses of `query`, valid or not, with the groups `field` and `value`."""
    return list(_TOKEN.finditer(query))


def _capitalize_keywords(query: str) -> str:
    """Capitalize each `and`, `or` and `not` that joins or negates an operator. Among bare words it stays a word."""
    tokens = split_tokens(query)
    operands = [token for token in tokens if token[0] not in ("(", ")")]
    for index, token in enumerate(operands):
        keyword, before = token[0].upper(), operands[index - 1] if index else None
        is_operand = (before and before["field"] and not before["value"]) or query.endswith("-", 0, token.start())
        if keyword not in KEYWORDS or is_operand:
            continue
        after = next((other for other in operands[index + 1 :] if other[0].upper() != "NOT"), None)
        if after and (after["field"] if keyword == "NOT" else before and (before["field"] or after["field"])):
            query = query[: token.start()] + keyword + query[token.end() :]
    return query


def list_terms(node: Node) -> list[Term]:
    if isinstance(node, Term):
        return [node]
    operands = (node.operand,) if isinstance(node, Not) else node.operands
    return [term for operand in operands for term in list_terms(operand)]


def _check_size(query: str) -> None:
    if len(query) > MAX_QUERY_LENGTH:
        raise QueryError(f"A query can have at most {MAX_QUERY_LENGTH:,} characters.", MAX_QUERY_LENGTH, len(query))
    if invalid_character := re.search("[\0\ud800-\udfff]", query):
        raise QueryError("A query must be UTF-8 text without NUL.", invalid_character.start(), invalid_character.end())
    depth = 0
    for match in _QUOTED_OR_BRACKET.finditer(query):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if depth > MAX_NESTING_DEPTH:
            raise QueryError(f"Brackets can be nested at most {MAX_NESTING_DEPTH} deep.", match.start(), match.end())


def _build_syntax_error(query: str, start: int, token: str) -> QueryError:
    if token in ('"', "{"):
        return QueryError(f"This {token} is not closed.", start, len(query))
    problem = f"{token} is not allowed here. To search for it, put the value in quotes."
    return QueryError(problem, start, start + len(token))
