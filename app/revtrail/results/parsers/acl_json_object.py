"""Parses the JSON object of one ComputeLibrary test, in any key order. Unknown keys are ignored.

The printer escapes nothing, so an object that `json` rejects or would misread is parsed member by member.
"""

import contextlib
import json
import re
from typing import Any

from revtrail.results.parsers import acl

MESSAGE_KEYS = ("errors", "expected_errors", "warnings", "infos")
# "warnings" exists from v52.8.0 on.
_REQUIRED_KEYS = frozenset({"errors", "expected_errors", "infos"})
_MAX_MEMBER_COUNT = 100

# The value of a key in MESSAGE_KEYS is a list of bytes. A nested object is a tuple of (key, value) pairs.
type Members = dict[str, Any]

# `tuple` preserves duplicate keys, which reveal a deleted range of text.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=float, strict=False)


def compile_tokens(pattern: str) -> re.Pattern[bytes]:
    """Compile `pattern` so that a space matches any whitespace, such as the indentation that jq adds."""
    return re.compile(pattern.replace(" ", r"\s*+").encode())


_MEMBER_KEY = compile_tokens(r' [{,] "([^"\n]{1,200})" : ')
_OBJECT_END = compile_tokens(r" \}")
_EMPTY_LIST = compile_tokens(r"\[ \]")
_NEXT_MEMBER = r' , "\w[\w\x20./-]*+" : [\[{"\w-]'
_NEXT_MEMBER_OR_END = rf'{_NEXT_MEMBER}| \}} (?:Rerun|, "|\}}|\Z)'
_VALUE_END = compile_tokens(r' (?:, "[^"\n]++" :|\})')
_UNESCAPED_VALUE = r'(?s:\[ "(?P<strings>.*?)" \]|".*?")'
_UNESCAPED_INNER_VALUE = compile_tokens(rf"{_UNESCAPED_VALUE}(?={_NEXT_MEMBER})")
_UNESCAPED_LAST_VALUE = compile_tokens(rf"{_UNESCAPED_VALUE}(?={_NEXT_MEMBER_OR_END})")
_UNESCAPED_LAYER_DATA = compile_tokens(r'\{ "(?s:.*?)\}(?= , "measurements")')
_STRUCTURAL_KEY = compile_tokens(rf'"(?:{"|".join(MESSAGE_KEYS)}|measurements|raw|unit|tests)" :')
_STRING_SEPARATOR = re.compile(rb'(?<=; )"\s*,\s*"|^"\s*,\s*"')
_NON_FINITE_SAMPLE = re.compile(rb"(?<=[\[,])-?(?:nan|inf)(?=[,\]])")


def parse_test_object(data: bytes, *, is_escaped: bool) -> tuple[Members, int] | None:
    """Return the members and byte length of the object at the start of `data`; None if it is truncated or corrupt."""
    if decoded := decode_value(data):
        pairs, length = decoded
        members = dict(pairs)
        if not members:  # At --log-level=tests.
            return members, length
        if len(members) < len(pairs) or not members.keys() >= _REQUIRED_KEYS:
            return None
        if not (members["errors"] or members["expected_errors"] or members["infos"] or members.get("warnings")):
            return members, length
    return _parse_members(data, is_escaped=is_escaped)


def decode_value(data: bytes) -> tuple[Any, int] | None:
    """Return the valid JSON value at the start of `data` and its byte length, or None."""
    try:
        # In Latin-1, character offsets equal byte offsets.
        value, length = _DECODER.raw_decode(data.decode("latin-1"))
        return value if data.isascii() else _DECODER.decode(acl.decode_text(data[:length])), length
    except ValueError, RecursionError:
        return None


def split_messages(strings: bytes, *, is_escaped: bool) -> list[bytes]:
    """Split `strings`, a list's content without its outer quotes. The printer ends each line of a message with "; "."""
    messages = _STRING_SEPARATOR.split(strings, maxsplit=_MAX_MEMBER_COUNT)
    return [unescape_string(message, is_escaped=is_escaped).replace(b"; ", b"\n") for message in messages]


def unescape_string(text: bytes, *, is_escaped: bool) -> bytes:
    """Decode the escape sequences in `text` if `is_escaped`, which means that a JSON library has rewritten the file."""
    if is_escaped and b"\\" in text:
        with contextlib.suppress(ValueError):
            return str(json.loads(b'"' + text + b'"')).encode(errors="replace")
    return text


def _parse_members(data: bytes, *, is_escaped: bool) -> tuple[Members, int] | None:
    members: Members = {}
    position = 0
    while len(members) < _MAX_MEMBER_COUNT and (member := _MEMBER_KEY.match(data, position)):
        key, position = acl.decode_text(member[1]), member.end()
        if key in members:
            return None
        members[key] = []
        if empty_list := _EMPTY_LIST.match(data, position):
            position = empty_list.end()
            continue
        if key not in MESSAGE_KEYS and (decoded := decode_value(_NON_FINITE_SAMPLE.sub(_to_nan, data[position:]))):
            value, length = decoded
            if _VALUE_END.match(data, position + length):
                members[key], position = value, position + length
                continue
        if key == "layer_data":
            pattern = _UNESCAPED_LAYER_DATA
        else:
            pattern = _UNESCAPED_LAST_VALUE if members.keys() >= _REQUIRED_KEYS else _UNESCAPED_INNER_VALUE
        unescaped = pattern.match(data, position)
        # A deleted range of text makes one value span the keys that followed it.
        if not unescaped or _STRUCTURAL_KEY.search(unescaped[0]):
            return None
        if key in MESSAGE_KEYS:
            if unescaped["strings"] is None:
                return None
            members[key] = split_messages(unescaped["strings"], is_escaped=is_escaped)
        position = unescaped.end()
    end = _OBJECT_END.match(data, position)
    return (members, end.end()) if end and members.keys() >= _REQUIRED_KEYS else None


def _to_nan(sample: re.Match[bytes]) -> bytes:
    """C++ prints `nan` and `inf`, which `json` rejects. The replacement has the same length."""
    return b"NaN".rjust(len(sample[0]))
