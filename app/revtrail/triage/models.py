"""The stored analysis of an unmerged change, and its next step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Overlap(NamedTuple):
    paths: Sequence[str]
    # False if the two only edit the same `paths`, whose lines cannot be read.
    is_certain: bool


@dataclass
class ChangeAnalysis:
    """The facts about a patch set that need git, or many queries. None means unknown."""

    file_count: int | None = None
    added_line_count: int | None = None
    removed_line_count: int | None = None
    is_first_contribution: bool = False
    # The messages of the violated contribution rules.
    rule_violations: list[str] = field(default_factory=list)
    conflicting_paths: list[str] | None = None
    # The commits that the target branch has gained since the patch set's base, by sha, newest first.
    commit_overlaps: dict[str, Overlap] = field(default_factory=dict)


class NextStep(StrEnum):
    """In the order of the sections of the list."""

    MERGE = "merge"
    REVIEW = "review"
    AUTHOR = "author"
