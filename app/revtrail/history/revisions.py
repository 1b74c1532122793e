"""Resolves revisions and ranges, in git and Gitiles syntax, to visible commits."""

import re
from dataclasses import dataclass

from sqlalchemy import Connection

from revtrail.errors import InvalidInputError, NotFoundError
from revtrail.history.commits import Commit, find_commit, load_commit
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.refs import Ref, find_ref
from revtrail.history.repositories import Repository
from revtrail.shas import FULL_SHA

MAX_ANCESTOR_STEPS = 10_000
_REVISION = re.compile(r"(?P<name>[^~^:]+)(?P<steps>(?:[~^][0-9]{0,9})*)")
_STEP = re.compile(r"([~^])([0-9]*)")


@dataclass(frozen=True)
class Revision:
    # The revision as the user entered it.
    name: str
    commit: Commit
    # The ref that `name` resolves to, unless it is a sha or has a suffix.
    ref: Ref | None = None


def find_revision(connection: Connection, repo: Repository, text: str) -> Revision | None:
    """Resolve `text` as a full sha, a ref or an abbreviated sha, in that order, then apply any `^N` and `~N`."""
    parts = _REVISION.fullmatch(text)
    if not parts or parts["name"] == "@":  # To git, a lone @ is HEAD.
        return None
    name = parts["name"]
    ref = None if FULL_SHA.fullmatch(name) else find_ref(connection, repo, name)
    if ref:
        commit = load_commit(connection, repo, ref.commit_id) if ref.commit_id else None
    else:
        commit = find_commit(connection, repo, name)
    if commit and parts["steps"]:
        commit, ref = _find_ancestor(connection, repo, commit, parts["steps"]), None
    return Revision(text, commit, ref) if commit else None


def _find_ancestor(connection: Connection, repo: Repository, start: Commit, suffixes: str) -> Commit | None:
    positions: list[int] = []
    for sign, digits in _STEP.findall(suffixes):
        count = int(digits or 1)
        if len(positions) + count > MAX_ANCESTOR_STEPS:
            return None
        positions += [1] * count if sign == "~" else [count] * min(count, 1)
    commit: Commit | None = start
    for position in positions:
        if commit is None or position > len(commit.parent_shas):
            return None
        commit = find_commit(connection, repo, commit.parent_shas[position - 1])
    return commit


def resolve_revision(connection: Connection, repo: Repository, text: str) -> Revision:
    if revision := find_revision(connection, repo, text):
        return revision
    if text == "HEAD":
        raise NotFoundError(
            f"{repo.name} has no tracked branch, as the source's HEAD names no branch with commits. "
            "Name a revision, or choose a branch with `revtrail repo set --branch`."
        )
    raise NotFoundError(f"{repo.name} has no branch, tag or single commit named {text}.")


@dataclass(frozen=True)
class Range:
    """The commits reachable from `new` but not from `old`; if `symmetric`, also the reverse."""

    old: Revision | None
    new: Revision
    symmetric: bool = False

    def get_commit_numbers(self, connection: Connection) -> IntervalSet:
        included = get_reachable_numbers(connection, self.new.commit.id)
        if self.old is None:
            return included
        excluded = get_reachable_numbers(connection, self.old.commit.id)
        return (included - excluded) | (excluded - included) if self.symmetric else included - excluded


def resolve_range(connection: Connection, repo: Repository, text: str) -> Range:
    """Resolve `A..B`, `A...B`, or a single revision with all its ancestors."""
    old, dots, new = text.partition("..." if "..." in text else "..")
    if not dots:
        return Range(None, resolve_revision(connection, repo, text))
    if not old or not new:
        raise InvalidInputError(f"{text} is not a range. Name both ends, as in v23.08..main.")
    return Range(resolve_revision(connection, repo, old), resolve_revision(connection, repo, new), dots == "...")
