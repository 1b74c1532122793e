"""Parses a commit message that follows Conventional Commits 1.0.0: `type(scope)!: description`."""

import re
from typing import NamedTuple

# The types of Angular's convention and of Commitizen.
STANDARD_TYPES = ("build", "bump", "chore", "ci", "docs", "feat", "fix", "perf", "refactor", "revert", "style", "test")

_SUBJECT = re.compile(
    r"(?P<type>[A-Za-z]{1,30}+)(?:\((?P<scopes>[^()\n]{1,200}+)\))?(?P<breaking>!)?:[ ]++(?P<description>\S.*+)"
)
# Unlike the other elements, this token must be in upper case. Its value may start on the next line.
_BREAKING_FOOTER = re.compile(r"^BREAKING[ -]CHANGE:\s++(?=\S)", re.MULTILINE)
_NEXT_FOOTER = re.compile(r"^(?:(?:BREAKING CHANGE|[A-Za-z][\w-]*+): |[A-Za-z][\w-]*+ #\d)", re.MULTILINE)


class ConventionalCommit(NamedTuple):
    # In lower case.
    type: str
    # As written. `fix(NEON,SVE)` has two.
    scopes: tuple[str, ...]
    is_breaking: bool
    description: str
    # The value of the first `BREAKING CHANGE` footer.
    breaking_description: str | None


def parse_conventional_commit(message: str) -> ConventionalCommit | None:
    """Parse `message`, or return None if its subject is not conventional.

    The specification allows any noun as a type. One outside `STANDARD_TYPES` must be in lower case or have a scope or
    `!`, because a prefix such as `GEMM:` names a component.
    """
    subject, _, body = message.removeprefix("\ufeff").lstrip().partition("\n")
    if not (match := _SUBJECT.fullmatch(subject)):
        return None
    commit_type = match["type"].lower()
    if commit_type not in STANDARD_TYPES and not (match["type"].islower() or match["scopes"] or match["breaking"]):
        return None
    scopes = tuple(dict.fromkeys(filter(None, map(str.strip, (match["scopes"] or "").split(",")))))
    breaking_description = _parse_breaking_footer(body)
    is_breaking = bool(match["breaking"] or breaking_description)
    return ConventionalCommit(commit_type, scopes, is_breaking, match["description"].rstrip(), breaking_description)


def _parse_breaking_footer(body: str) -> str | None:
    """Return the value of the first `BREAKING CHANGE` footer, which ends at the next footer."""
    if not (token := _BREAKING_FOOTER.search(body)):
        return None
    next_footer = _NEXT_FOOTER.search(body, token.end() + 1)
    return body[token.end() : next_footer.start() if next_footer else None].replace("\r\n", "\n").rstrip()
