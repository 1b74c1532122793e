"""Validates the patch set, file and position of a comment."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple

from sqlalchemy import Connection

from revtrail.browse.diffs.tree_diff import list_changed_files
from revtrail.errors import InvalidInputError
from revtrail.history.commits import Commit, find_commit
from revtrail.history.repositories import Repository
from revtrail.reviews.models import COMMIT_MESSAGE_PATH, PATCH_SET_LEVEL_PATH, Activity, CommentInput, PatchSet

_MAX_POSITION = 100_000_000
_VALID_SIDES = range(-100, 2)


def get_patch_set(activity: Activity, number: int) -> PatchSet:
    for patch_set in activity.patch_sets:
        if patch_set.number == number:
            return patch_set
    raise InvalidInputError(f"This change has no patch set {number}.")


def get_diff_base_sha(patch_set: PatchSet, commit: Commit) -> str:
    """Return the sha of the default diff base of `patch_set`, or "" for a root commit."""
    return patch_set.base or commit.first_parent or ""


def find_diff_base(connection: Connection, repo: Repository, patch_set: PatchSet, commit: Commit) -> Commit | None:
    return find_commit(connection, repo, get_diff_base_sha(patch_set, commit))


def check_comment_locations(
    connection: Connection,
    repo: Repository,
    activity: Activity,
    patch_set: PatchSet,
    comment_inputs: Iterable[CommentInput],
) -> None:
    paths = set()
    for comment in comment_inputs:
        if not comment.parent_id:
            _check_position(comment)
            paths.add(comment.path)
    paths -= {PATCH_SET_LEVEL_PATH, COMMIT_MESSAGE_PATH}
    path_sets = _iter_diff_paths(connection, repo, activity, patch_set)
    while paths:
        if (diff_paths := next(path_sets, None)) is None:
            raise InvalidInputError(f"Patch set {patch_set.number} does not change the file {min(paths)}.")
        paths -= diff_paths


def _check_position(comment: CommentInput) -> None:
    coordinates = astuple(comment.span) if comment.span else ()
    is_in_bounds = all(0 <= number <= _MAX_POSITION for number in (comment.line, *coordinates))
    if not is_in_bounds or comment.side not in _VALID_SIDES:
        raise InvalidInputError(
            f"Comment position out of bounds: line={comment.line}, range={coordinates}, side={comment.side}."
        )
    if coordinates and (coordinates[0] < 1 or coordinates[:2] > coordinates[2:]):
        raise InvalidInputError(
            f"A comment's range must start on line 1 or later, and before it ends; got {coordinates}."
        )
    if comment.path == PATCH_SET_LEVEL_PATH and (comment.line or coordinates):
        raise InvalidInputError(f"A comment on {PATCH_SET_LEVEL_PATH} cannot have a line or a range.")


def _iter_diff_paths(
    connection: Connection, repo: Repository, activity: Activity, patch_set: PatchSet
) -> Iterator[set[str]]:
    """Yield the paths in each diff of `patch_set`: against its base, then against each other patch set."""

    def list_changed_paths(old: Commit | None, new: Commit) -> set[str]:
        files = list_changed_files(repo.git, old.tree if old else None, new.tree)
        return {path for file in files for path in (file.label, file.old_label)} - {"/dev/null"}

    if commit := find_commit(connection, repo, patch_set.sha):
        yield list_changed_paths(find_diff_base(connection, repo, patch_set, commit), commit)
        for other in activity.patch_sets:
            if other_commit := find_commit(connection, repo, other.sha):
                yield list_changed_paths(other_commit, commit)
