"""The subprocess that tokenizes code for `highlight`. Each request and each response is one line of JSON.

Pygments is slow, and some of its patterns take unbounded time on unusual input while holding the GIL. In a subprocess
it delays no page, and a signal can interrupt it.

C, C++ and OpenCL C use one pattern that matches only highlighted tokens, including OpenCL and Neon vector types. It is
many times faster than Pygments' lexers, which try dozens of patterns at every token to find function definitions.
"""

import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from functools import cache
from html import escape
from itertools import groupby

from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType

C_LANGUAGES = ("c", "cpp")

_KEYWORDS = """
    alignas alignof asm auto break case catch class co_await co_return co_yield concept const const_cast consteval
    constexpr constinit continue decltype default delete do dynamic_cast else enum explicit export extern final for
    friend goto if inline mutable namespace new noexcept operator override private protected public register
    reinterpret_cast requires restrict return sizeof static static_assert static_cast struct switch template this
    thread_local throw try typedef typeid typename union using virtual volatile while
    __asm __asm__ __attribute__ __constant __global __kernel __local __private __restrict __volatile__
"""
_C_TOKEN = re.compile(
    r"""
    (?P<comment>//(?:\\\n|.)*+|/\*(?s:.*?)(?:\*/|\Z))
    |(?P<include>^[ \t]*+\#[ \t]*+include[ \t]*+)(?P<header><[^>\n]*+>)?
    |(?P<directive>^[ \t]*+\#[ \t]*+\w*+)
    |(?P<string>(?:u8|[uUL])?(?:R"(?P<fence>[^\s()\\]{0,16})\((?s:.*?)(?:\)(?P=fence)"|\Z)
        |"(?:[^"\\\n]|\\(?s:.))*+"?|'(?:[^'\\\n]|\\.){1,8}+'))
    |(?P<number>\.?\d(?:[eEpP][+-]|'?[\w.])*+)
    |(?P<declarer>class|struct|union|enum|namespace)[ ]++(?!class\b|struct\b)(?P<declared>\w++)
    |(?P<word>\w++)(?P<call>(?=\())?
    """,
    re.VERBOSE | re.MULTILINE,
)
_C_TYPE_NAME = re.compile(r"bool|(?:un)?signed|void|__fp16|(?:u?(?:char|short|int|long)|half|float|double)\d*|\w+_t")
_CONSTANTS = ("true", "false", "nullptr", "NULL")
_TOKEN_BY_WORD = dict.fromkeys(_KEYWORDS.split(), Token.Keyword) | dict.fromkeys(_CONSTANTS, Token.Keyword.Constant)
_TOKEN_BY_GROUP = {
    "comment": Token.Comment,
    "include": Token.Comment.Preproc,
    "header": Token.Comment.PreprocFile,
    "directive": Token.Comment.Preproc,
    "string": Token.Literal.String,
    "number": Token.Literal.Number,
    "declarer": Token.Keyword,
    "declared": Token.Name.Class,
}
_GROUP_PAIRS = {"header": ("include", "header"), "declared": ("declarer", "declared")}


CPU_TIMEOUT_SECONDS = 4.0

# The first match wins. Few classes keep the highlighting subtle and the responses small.
_CSS_CLASSES = (
    (Token.Comment.Preproc, "hl-meta"),
    (Token.Comment.PreprocFile, "hl-string"),
    (Token.Comment, "hl-comment"),
    (Token.Keyword.Type, "hl-type"),
    (Token.Keyword.Constant, "hl-number"),
    (Token.Keyword, "hl-keyword"),
    (Token.Operator.Word, "hl-keyword"),
    (Token.Literal.String, "hl-string"),
    (Token.Literal.Number, "hl-number"),
    (Token.Name.Builtin, "hl-type"),
    (Token.Name.Class, "hl-name"),
    (Token.Name.Function, "hl-name"),
    (Token.Name.Attribute, "hl-name"),
    (Token.Name.Decorator, "hl-meta"),
    (Token.Name.Tag, "hl-keyword"),
    (Token.Generic.Heading, "hl-name"),
    (Token.Generic.Subheading, "hl-name"),
    (Token.Generic.Inserted, "hl-inserted"),
    (Token.Generic.Deleted, "hl-deleted"),
)


def tokenize_c(text: str) -> Iterator[tuple[_TokenType, str]]:
    """Yield (token type, value) pairs whose values concatenate to `text`."""
    position = 0
    for match in _C_TOKEN.finditer(text):
        for group, token in _classify_groups(match):
            start, end = match.span(group)
            yield Token.Text, text[position:start]
            yield token, text[start:end]
            position = end
    yield Token.Text, text[position:]


def _classify_groups(match: re.Match[str]) -> list[tuple[str, _TokenType]]:
    if word := match["word"]:
        token = _TOKEN_BY_WORD.get(word) or (Token.Keyword.Type if _C_TYPE_NAME.fullmatch(word) else None)
        if token is None and match.lastgroup == "call":
            token = Token.Name.Function
        return [("word", token)] if token else []
    last = match.lastgroup or ""
    return [(group, _TOKEN_BY_GROUP[group]) for group in _GROUP_PAIRS.get(last, (last,))]


@cache
def _get_css_class(token: _TokenType) -> str:
    return next((name for token_type, name in _CSS_CLASSES if token[: len(token_type)] == token_type), "")


def _tokenize_text(text: str, language: str) -> list[tuple[_TokenType, str]]:
    if language in C_LANGUAGES:
        return list(tokenize_c(text))
    # `get_tokens` would strip the text and convert a lone carriage return to a line break.
    return [(token, value) for _, token, value in get_lexer_by_name(language).get_tokens_unprocessed(text)]


def _highlight_lines(text: str, language: str) -> list[str] | None:
    """Return HTML for each line of `text`, which ends in a line break, or None if the lexer altered the text."""
    tokens = _tokenize_text(text, language)
    if "".join(value for _, value in tokens) != text:
        return None
    fragments = []
    for css_class, token_group in groupby(tokens, key=lambda token: _get_css_class(token[0])):
        html = escape("".join(value for _, value in token_group), quote=False)
        if css_class:
            html = "\n".join(line and f'<span class="{css_class}">{line}</span>' for line in html.split("\n"))
        fragments.append(html)
    return "".join(fragments).split("\n")[:-1]


def _raise_timeout(*_: object) -> None:
    raise TimeoutError


def _serve_requests() -> None:
    os.nice(5)
    signal.signal(signal.SIGPROF, _raise_timeout)
    for request in sys.stdin:
        try:
            signal.setitimer(signal.ITIMER_PROF, CPU_TIMEOUT_SECONDS)
            lines = _highlight_lines(*json.loads(request))
            signal.setitimer(signal.ITIMER_PROF, 0)
        except TimeoutError:
            lines = None
        print(json.dumps(lines), flush=True)


if __name__ == "__main__":
    _serve_requests()
