"""Permissions for voting and for removing reviewers."""

from collections.abc import Mapping

from revtrail.accounts.services import Role, User
from revtrail.errors import ConflictError, InvalidInputError, NotAllowedError
from revtrail.reviews.models import CODE_REVIEW, LABEL_RANGES, VERIFIED, Account, Activity, Change, Status

_VOTE_RANGES_BY_ROLE: dict[Role, Mapping[str, range]] = {
    Role.MEMBER: {CODE_REVIEW: range(-1, 2)},
    Role.BOT: {VERIFIED: LABEL_RANGES[VERIFIED]},
    Role.MAINTAINER: LABEL_RANGES,
    Role.ADMIN: LABEL_RANGES,
}


def get_permitted_votes(user: User) -> Mapping[str, range]:
    return _VOTE_RANGES_BY_ROLE[user.role]


def has_remove_permission(user: User, reviewer: Account, added_by: Account | None) -> bool:
    return user.is_maintainer or user.id in (reviewer.user_id, added_by and added_by.user_id)


def get_user_votes(user: User, activity: Activity, patch_set: int) -> dict[str, int]:
    """Return the vote of `user` on `patch_set` for every label, or 0 where there is none."""
    user_votes = (vote for vote in activity.get_votes(patch_set) if vote.account.user_id == user.id)
    return dict.fromkeys(LABEL_RANGES, 0) | {vote.label: vote.value for vote in user_votes}


def get_vote_options(user: User, change: Change, activity: Activity) -> dict[str, tuple[int, list[int]]]:
    """Return (current vote, allowed values) for each label on which `user` has more than one choice."""
    current_votes = get_user_votes(user, activity, change.patch_set)
    choices = {label: sorted(_get_allowed_values(user, change, label, value)) for label, value in current_votes.items()}
    return {label: (current_votes[label], values) for label, values in choices.items() if len(values) > 1}


def _get_allowed_values(user: User, change: Change, label: str, current_value: int) -> set[int]:
    """Return the values that `check_vote` accepts."""
    values = {0, current_value, *get_permitted_votes(user).get(label, ())}
    return {
        value for value in values if value == current_value or not _find_status_conflict(change, value, current_value)
    }


def check_vote(user: User, change: Change, label: str, value: int, current_votes: Mapping[str, int]) -> None:
    if label not in LABEL_RANGES:
        raise InvalidInputError(f"There is no label named {label}. Use {' or '.join(LABEL_RANGES)}.")
    values = LABEL_RANGES[label]
    if value not in values:
        raise InvalidInputError(f"{label} takes a vote from {values[0]:+} to {values[-1]:+}, not {value:+}.")
    if value == current_votes[label]:
        return
    if value and value not in get_permitted_votes(user).get(label, ()):
        raise NotAllowedError(f"{user.name} is a {user.role} and may not vote {label}{value:+}.")
    if conflict := _find_status_conflict(change, value, current_votes[label]):
        raise ConflictError(conflict)


def _find_status_conflict(change: Change, value: int, current_value: int) -> str | None:
    if change.status is Status.ABANDONED:
        return "This change is abandoned, so it takes comments but no votes."
    if change.status is Status.MERGED and value < current_value:
        return "This change is merged, so a vote can be raised but not lowered."
    return None
