"""Parses and compares names and emails, and applies git's `.mailmap`."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import NamedTuple

_CACHE_ENTRIES = 8192
_MAX_CACHED_LENGTH = 256
# Unicode normalization is quadratic in a sequence of combining marks, and no real name or email is this long.
_MAX_NORMALIZED_LENGTH = 1000
_COMMENT = re.compile(r"\([^()]*\)")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")
_COMMENT_OPENERS = ("(", "[", "#")
# The second line of a `Name <email>` that an editor has wrapped.
WRAPPED_EMAIL_PATTERN = r"[ \t]*+<[^<>\n]*+>"
_WRAPPED_EMAIL = re.compile(WRAPPED_EMAIL_PATTERN)


_ENTRY = re.compile(r"([^<]*)<([^>]+)>(?:([^<]*)<([^>]*)>)?")
_WHITESPACE = " \t\r\n"
# Git ignores the case of ASCII letters only.
_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class Identity(NamedTuple):
    """A name and an email. Either is empty if a trailer omits it."""

    name: str
    email: str

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>".lstrip() if self.email else self.name


class ParsedIdentity(NamedTuple):
    """`is_malformed` means that the value could be parsed, but is not in the form `Name <email>`."""

    identity: Identity
    is_malformed: bool


def wrap_with_cache[T](function: Callable[[str], T]) -> Callable[[str], T]:
    """Memoize `function`, as a history repeats few names. Long arguments are not cached, which bounds memory."""
    cached = lru_cache(maxsize=_CACHE_ENTRIES)(function)

    @wraps(function)
    def call_cached(text: str) -> T:
        return cached(text) if len(text) <= _MAX_CACHED_LENGTH else function(text)

    return call_cached


def normalize_email(email: str) -> str:
    """Return `email` in NFC and lower case, for comparison."""
    return (unicodedata.normalize("NFC", email) if len(email) <= _MAX_NORMALIZED_LENGTH else email).lower()


def is_same_email(first: str, second: str) -> bool:
    return bool(first) and normalize_email(first) == normalize_email(second)


def is_email(text: str) -> bool:
    return _EMAIL.fullmatch(text) is not None


def is_wrapped_email(line: str) -> bool:
    return _WRAPPED_EMAIL.fullmatch(line) is not None


@wrap_with_cache
def split_name_words(name: str) -> tuple[str, ...]:
    """Return the words of `name`, without case, accents, punctuation and (comments)."""
    folded = _COMMENT.sub(" ", unicodedata.normalize("NFKD", name[:_MAX_NORMALIZED_LENGTH]).casefold())
    characters = []
    for character in folded:
        category = unicodedata.category(character)
        if "\u0300" <= character <= "\u036f" or category == "Cf":
            continue
        characters.append(character if category[0] in "LM" or category == "Nd" else " ")
    return tuple("".join(characters).split())


def is_same_name(first: str, second: str) -> bool:
    """Return whether the names have the same words in any order, or are equal without word separators."""
    words, other_words = split_name_words(first), split_name_words(second)
    if not words:
        return False
    return sorted(words) == sorted(other_words) or "".join(words) == "".join(other_words)


@wrap_with_cache
def parse_identity(value: str) -> ParsedIdentity:
    """Parse `Name <email>`, or a common malformed variant of it."""
    name, open_bracket, rest = value.partition("<")
    email, close_bracket, suffix = rest.partition(">")
    if open_bracket and close_bracket:
        suffix = suffix.strip()
        is_malformed = bool(suffix) and not suffix.startswith(_COMMENT_OPENERS)
        return ParsedIdentity(Identity(name.strip(), email.strip()), is_malformed)
    *words, last = value.replace("<", " ").replace(">", " ").split() or [""]
    if "@" in last:
        return ParsedIdentity(Identity(" ".join(words), last), is_malformed=True)
    return ParsedIdentity(Identity(value.strip(), ""), is_malformed=True)


_NO_CHANGE = Identity("", "")


def _to_ascii_lower(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_ASCII_LOWER)


class Mailmap:
    def __init__(self, text: str = "") -> None:
        # An empty name or email in a replacement leaves that field unchanged.
        self._by_email: dict[str, Identity] = {}
        self._by_email_and_name: dict[tuple[str, str], Identity] = {}
        # No name in a commit contains NUL, and no shell command can.
        for line in text.removeprefix("\ufeff").replace("\0", "").split("\n"):
            if not line.startswith("#") and (entry := _ENTRY.match(line)):
                self._add_entry(*entry.groups())

    def _add_entry(self, name: str, email: str, old_name: str | None, old_email: str | None) -> None:
        name, old_name = name.strip(_WHITESPACE), (old_name or "").strip(_WHITESPACE)
        if old_email is None:
            old_email, email = email, ""
        email_key = _to_ascii_lower(old_email)
        if old_name:
            self._by_email_and_name[email_key, _to_ascii_lower(old_name)] = Identity(name, email)
        else:
            previous = self._by_email.get(email_key, _NO_CHANGE)
            self._by_email[email_key] = Identity(name or previous.name, email or previous.email)

    def _find_replacement(self, identity: Identity) -> Identity:
        if not (self._by_email or self._by_email_and_name):
            return _NO_CHANGE
        email_key = _to_ascii_lower(identity.email)
        exact = self._by_email_and_name.get((email_key, _to_ascii_lower(identity.name)))
        return exact or self._by_email.get(email_key, _NO_CHANGE)

    def map_identity(self, identity: Identity) -> Identity:
        replacement = self._find_replacement(identity)
        if replacement is _NO_CHANGE:
            return identity
        return Identity(replacement.name or identity.name, replacement.email or identity.email)

    def has_mapped_name(self, identity: Identity) -> bool:
        return bool(self._find_replacement(identity).name)
