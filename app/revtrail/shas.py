"""The syntax and the abbreviation of git's SHA-1 object ids."""

import re

# As git prints it.
SHA_PATTERN = "[0-9a-f]{40}"
CANONICAL_SHA = re.compile(SHA_PATTERN)
# As users may type it.
FULL_SHA = re.compile(SHA_PATTERN, re.IGNORECASE | re.ASCII)
SHA_PREFIX = re.compile("[0-9a-fA-F]{4,40}")


def abbreviate_sha(sha: str) -> str:
    """Return a prefix of `sha` for a page, where a link has the full sha."""
    return sha[:8]


def abbreviate_sha_for_text(sha: str) -> str:
    """Return a prefix of `sha` for plain text, long enough to stay unique when it is pasted into a command."""
    return sha[:12]
