"""Detects a vote or a reply that was written for an earlier state of the change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile, pairwise

from revtrail.accounts.services import User
from revtrail.errors import ConflictError, InvalidInputError
from revtrail.reviews.locations import get_patch_set
from revtrail.reviews.models import Activity, Change, CommentInput, PageState, ReviewInput, Thread
from revtrail.reviews.permissions import get_user_votes
from revtrail.reviews.threads import build_threads, get_thread_version, is_done_reply
from revtrail.shas import abbreviate_sha


class OutdatedVoteError(ConflictError):
    """`votes` were chosen for `old_patch_set` (None if it no longer exists), which is not the head of `change`."""

    def __init__(self, change: Change, old_patch_set: int | None, votes: Mapping[str, int]) -> None:
        target = f"patch set {old_patch_set}" if old_patch_set else "an earlier commit"
        super().__init__(
            f"You chose your vote for {target}, but patch set {change.patch_set} ({abbreviate_sha(change.sha)}) "
            "is now current. Nothing was published."
        )
        self.change, self.old_patch_set, self.votes = change, old_patch_set, votes


class StaleReplyError(ConflictError):
    """Replies would resolve or reopen `threads`, which have comments that the replies' author has not seen."""

    def __init__(self, threads: Sequence[Thread]) -> None:
        super().__init__(
            "Your reply would resolve or reopen a thread that changed after you loaded it. Nothing was published."
        )
        self.threads = threads


def check_votes_are_current(
    change: Change, activity: Activity, user: User, review: ReviewInput, page: PageState
) -> None:
    """Raise `OutdatedVoteError` if `review` votes on an outdated commit.

    An existing vote that was left selected counts too, as the user expects it to still apply.
    """
    vote_sha = page.vote_sha or get_patch_set(activity, review.patch_set).sha
    if vote_sha == change.sha:
        return
    old_patch_set = {patch_set.sha: patch_set.number for patch_set in activity.patch_sets}.get(vote_sha)
    existing = get_user_votes(user, activity, old_patch_set) if old_patch_set else {}
    selected = {label: existing.get(label, 0) for label in page.unchanged_labels} | dict(review.votes)
    if votes := {label: value for label, value in selected.items() if value}:
        raise OutdatedVoteError(change, old_patch_set, votes)


def determine_thread_states(
    comment_inputs: Iterable[CommentInput], activity: Activity, page: PageState
) -> list[CommentInput]:
    """Set `unresolved` of each reply to its thread's resulting state. Raise if a stale reply would change a state."""
    threads = {comment.id: thread for thread in build_threads(activity.comments) for comment in thread.comments}
    results, conflicts = [], []
    for comment_input in comment_inputs:
        if not comment_input.parent_id:
            results.append(comment_input)
            continue
        if not (thread := threads.get(comment_input.parent_id)):
            raise InvalidInputError(f"This change has no comment {comment_input.parent_id} to reply to.")
        requested = thread.unresolved if comment_input.unresolved is None else comment_input.unresolved
        unresolved = requested and not is_done_reply(comment_input.text)
        if unresolved != thread.unresolved:
            version = get_thread_version(thread)
            if comment_input.thread_version is None:
                _check_not_reopened(thread, comment_input.parent_id)
            elif version in page.kept_threads:
                unresolved = thread.unresolved
            elif version != comment_input.thread_version and version not in page.overridden_threads:
                conflicts.append(thread)
        results.append(replace(comment_input, unresolved=unresolved))
    if conflicts:
        raise StaleReplyError(conflicts)
    return results


def _check_not_reopened(thread: Thread, parent_id: str) -> None:
    """Raise if `thread` was reopened after `parent_id`, the last comment that a client without versions has seen."""
    since_parent = dropwhile(lambda comment: comment.id != parent_id, thread.comments)
    if thread.unresolved and any(new.unresolved and not old.unresolved for old, new in pairwise(since_parent)):
        raise ConflictError(
            f"The thread was reopened after comment {parent_id}. "
            f"To resolve it, set in_reply_to to {thread.last_comment.id}."
        )
