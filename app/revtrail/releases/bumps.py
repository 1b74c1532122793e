"""Recognizes version bumps. No I/O."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from revtrail.history.commits import Commit

_VERSION = r"v?[0-9]+(?:\.[0-9]+)+\S*"
# An optional Conventional Commits prefix for housekeeping, or a tool's label.
_PREFIX = r"(?:(?:chore|build|ci|release)(?:\((?!deps)[^)]*\))?:\ *|\[[\w -]*release[\w -]*\]\ *)?"
_BUMP_SUBJECT = re.compile(
    rf"""{_PREFIX}(?:
        (?:bump(?:ed)?|updated?|set|increment|increase)\ (?:the\ )?(?:(?:release|project|package|library)\ )?
            version(?:\ (?:number|string)s?)?(?:\ and\ \w+)?
            (?::?\ (?:(?:from\ )?{_VERSION}\ )?(?:(?:to|for|→|->)\ )?(?:release\ )?{_VERSION}(?:\ release)?)?
        | (?:bump\ to\ |version\ bump(?:\ to)?:?\ |(?:prepare\ (?:for\ )?)?(?:release:?\ )?(?:version\ )?)
            {_VERSION}(?:\ release)?
        | (?:start\ (?:version\ )?|this\ is\ ){_VERSION}
        | version\ bump
        | prepare\ for\ next\ development\ iteration
    )\.?(?:\ \(\#[0-9]+\)|\ \[skip\ ci\])*""",
    re.IGNORECASE | re.VERBOSE,
)
_MAX_SUBJECT_LENGTH = 200


def is_version_bump(subject: str) -> bool:
    """Return whether `subject` says only that the project's own version changes. A dependency update does not."""
    return len(subject) <= _MAX_SUBJECT_LENGTH and _BUMP_SUBJECT.fullmatch(subject) is not None


def is_release_bot(email: str, bot_patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(email.lower(), pattern.lower()) for pattern in bot_patterns)


def is_bot_bump(commit: Commit, bot_patterns: Iterable[str]) -> bool:
    """Return whether `commit` is a version bump whose author's email matches one of the shell `bot_patterns`."""
    is_by_bot = is_release_bot(commit.author_email, bot_patterns)
    return is_by_bot and not commit.is_merge and is_version_bump(commit.subject)
