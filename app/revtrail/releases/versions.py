"""Recognizes and orders version tags. No I/O."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

# The first run of several numbers or, in a name without one, the first number.
_VERSION_TAG = re.compile(r"(?P<prefix>.*?)(?<![0-9])(?P<numbers>[0-9]{1,14}(?:[._][0-9]{1,14})+)(?P<suffix>.*)")
_NUMBERED_TAG = re.compile(r"(?P<prefix>[^0-9]*)(?P<numbers>[0-9]{1,14})(?P<suffix>.*)")
_DEFAULT_PREFIX = re.compile(r"(?:(?:rel|releases?|version)[-_/])?v?", re.IGNORECASE)
# Build metadata, a post-release (`-2`, `.post1`, `-p1`), a patch letter (`1.1.1w`) or Maven's markers of a release.
_FINAL_SUFFIX = re.compile(
    r"(?:-[0-9]+|[-._]?(?:post|patch|hotfix|p|r)[-.]?[0-9]+|[a-z]|[-._](?:final|ga|release|stable|lts))?(?:\+.*)?",
    re.IGNORECASE,
)
# The prefixes of a monorepo's tags: `foo/v1.2.0`, `foo@1.2.0` and `foo-v1.2.0`.
_COMPONENT_PREFIX = re.compile(r"(.+)(?:[/@]v?|-v)")
_SUFFIX_PART = re.compile(r"([0-9]{1,14})|([a-z]+)")


class Version(NamedTuple):
    """Sorts in release order: 1.0-rc2 < 1.0-rc10 < 1.0 < 1.0.1."""

    # Without trailing zeros.
    numbers: tuple[int, ...]
    is_final: bool
    suffix_parts: tuple[tuple[str, int], ...]


def _match_version(tag: str) -> re.Match[str] | None:
    return _VERSION_TAG.fullmatch(tag) or _NUMBERED_TAG.fullmatch(tag)


def parse_version(tag: str) -> Version:
    """Parse `tag`. A name without digits, which only a pattern can select, sorts before every version."""
    if not (match := _match_version(tag)):
        return Version((), True, ())
    numbers = [int(part) for part in re.split("[._]", match["numbers"])]
    while numbers and not numbers[-1]:
        numbers.pop()
    suffix_parts = tuple((word, int(digits or 0)) for digits, word in _SUFFIX_PART.findall(match["suffix"].lower()))
    return Version(tuple(numbers), bool(_FINAL_SUFFIX.fullmatch(match["suffix"])), suffix_parts)


def parse_component(tag: str) -> str:
    """Return the part of a monorepo that `tag` versions, or "" for the entire repository."""
    match = _COMPONENT_PREFIX.fullmatch(_get_series(tag) or "")
    return match[1] if match else ""


def select_release_tags(tags: Iterable[str], patterns: Collection[str]) -> list[str]:
    """Return the `tags` that match one of the shell `patterns` or, without patterns, the version tags.

    Version tags are named like `v1.2`, `1.2.3` or `release-1.2`. Vendors and subprojects tag their own versions in the
    same repository, so another prefix, as in `curl-8_5_0`, is selected only if it has more than twice as many tags.
    """
    if patterns:
        return [
            tag for tag in tags if any(fnmatchcase(tag, pattern.removeprefix("refs/tags/")) for pattern in patterns)
        ]
    series_by_tag = {tag: series for tag in tags if (series := _get_series(tag)) is not None}
    tag_counts = Counter(series_by_tag.values())
    if "" in tag_counts and tag_counts[""] * 2 >= max(tag_counts.values()):
        selected_series = ""
    else:
        selected_series = min(tag_counts, key=lambda series: (-tag_counts[series], series), default="")
    return [tag for tag, series in series_by_tag.items() if series == selected_series]


def _get_series(tag: str) -> str | None:
    """Return the prefix of the version tag `tag` ("" for every default prefix), or None if it has no version."""
    # `1.2.x` marks a maintenance line.
    if not (match := _match_version(tag)) or match["suffix"].lower() == ".x":
        return None
    is_default = _DEFAULT_PREFIX.fullmatch(match["prefix"])
    # A lone number is a version in `v255`, but not in `build-255` or `2024-01-05`.
    if match["numbers"].isdigit() and not (is_default and match["prefix"]):
        return None
    return "" if is_default else match["prefix"]
