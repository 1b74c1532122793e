"""Suggests the next semantic version. No I/O."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from revtrail.formatting import format_count
from revtrail.release_notes.models import NoteEntry, VersionSuggestion

# A leading zero, or a major version of four digits, indicates a calendar version.
_SEMANTIC_VERSION = re.compile(
    r"(?P<prefix>(?:.*[^\d.])?)(?P<major>0|[1-9]\d{0,2})\.(?P<minor>0|[1-9]\d{0,8})\.(?P<patch>0|[1-9]\d{0,8})"
    r"(?P<prerelease>-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?",
    re.ASCII,
)


def suggest_version(previous_tag: str, entries: Sequence[NoteEntry], tags: Collection[str]) -> VersionSuggestion | None:
    """Return the version that follows `previous_tag` by the changes in `entries`. `tags` are those of all releases."""
    if not entries or not (match := _SEMANTIC_VERSION.fullmatch(previous_tag)):
        return None
    prefix, major, minor, patch = match["prefix"], int(match["major"]), int(match["minor"]), int(match["patch"])
    # v24.11.1 after v24.11 is a patch release of another scheme.
    if patch and f"{prefix}{major}.{minor}" in tags and f"{prefix}{major}.{minor}.0" not in tags:
        return None
    level: Literal["major", "minor", "patch"]
    if breaking_count := sum(entry.breaking for entry in entries):
        level = "major" if major else "minor"
        reason = f"{format_count(breaking_count, 'breaking change')}{'' if major else ', before version 1.0.0'}."
    elif feature_count := sum(entry.type == "feat" for entry in entries):
        level, reason = "minor", f"{format_count(feature_count, 'feature')}, and no change is marked as breaking."
    else:
        level, reason = "patch", "No change is marked as a feature or as breaking."
    if level != "major" and (untyped_count := sum(entry.type is None for entry in entries)):
        reason += f" Check the {format_count(untyped_count, 'commit')} without a type."
    # A pre-release precedes its own version, which therefore may still be used.
    step = 0 if match["prerelease"] else 1
    numbers = {
        "major": (major + (1 if minor or patch else step), 0, 0),
        "minor": (major, minor + (1 if patch else step), 0),
        "patch": (major, minor, patch + step),
    }
    return VersionSuggestion(prefix + ".".join(map(str, numbers[level])), level, reason)
