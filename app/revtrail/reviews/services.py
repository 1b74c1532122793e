"""Stores drafts and publishes local reviews.

A draft is visible only to its author. A review's message, votes, comments and reviewers are published atomically.
"""

import hashlib
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace

from sqlalchemy import Connection, bindparam, select

from revtrail.accounts.services import User, get_user_by_name_or_email
from revtrail.db.bulk import upsert_rows
from revtrail.db.database import Database
from revtrail.errors import ConflictError, InvalidInputError, NotAllowedError, NotFoundError
from revtrail.history.repositories import Repository
from revtrail.reviews.conflicts import check_votes_are_current, determine_thread_states
from revtrail.reviews.emails import enqueue_review_emails
from revtrail.reviews.locations import check_comment_locations, get_patch_set
from revtrail.reviews.models import (
    CODE_REVIEW,
    LABEL_RANGES,
    MAX_COMMENT_COUNT,
    PATCH_SET_LEVEL_PATH,
    Account,
    Activity,
    Change,
    Comment,
    CommentInput,
    Message,
    PageState,
    Reviewer,
    ReviewerState,
    ReviewInput,
    Source,
    Status,
    Thread,
    Vote,
    VoteOrigin,
    build_user_account,
    normalize_text,
)
from revtrail.reviews.permissions import check_vote, get_user_votes, has_remove_permission
from revtrail.reviews.queries import list_changes, load_activity
from revtrail.reviews.storage import add_local_activity
from revtrail.reviews.tables import changes, drafts
from revtrail.reviews.threads import build_threads, find_thread, get_thread_version
from revtrail.shas import abbreviate_sha

_MAX_TAG_LENGTH = 200
_MAX_REVIEWER_COUNT = 100
_VETO = LABEL_RANGES[CODE_REVIEW][0]


@dataclass(frozen=True, slots=True)
class Draft:
    sha: str
    text: str
    path: str
    line: int
    side: int
    # For a reply, the id of the thread's first comment.
    parent_id: str | None
    unresolved: bool
    time: int
    thread_version: str | None

    @property
    def is_summary(self) -> bool:
        """Whether this is the change-level comment, which carries over to later patch sets."""
        return self.path == PATCH_SET_LEVEL_PATH and not self.parent_id

    @property
    def id(self) -> str:
        location = self.parent_id or ("" if self.is_summary else f"{self.sha} {self.side} {self.line} {self.path}")
        return hashlib.sha256(location.encode()).hexdigest()[:16]

    @property
    def version(self) -> str:
        """A digest of the content, like an ETag. The empty string means no draft."""
        content = f"{self.id} {self.unresolved} {self.text}"
        return hashlib.sha256(content.encode()).hexdigest()[:16] if self.text else ""


class DraftConflictError(ConflictError):
    """The stored draft is not the version that the client edited. `stored` is None if it no longer exists."""

    def __init__(self, stored: Draft | None) -> None:
        action = "saved a different draft here" if stored else "published or discarded this draft"
        super().__init__(f"Not saved: another tab or browser {action}.")
        self.stored = stored


_COLUMNS = [drafts.c[field.name] for field in fields(Draft)]
_USER_DRAFT_FILTERS = (drafts.c.change == bindparam("change_id"), drafts.c.user_id == bindparam("author_id"))
_SELECT_DRAFTS = select(*_COLUMNS).where(*_USER_DRAFT_FILTERS).order_by(drafts.c.path, drafts.c.line, drafts.c.time)


def list_drafts(connection: Connection, change: Change, user: User) -> list[Draft]:
    return [Draft(*row) for row in connection.execute(_SELECT_DRAFTS, {"change_id": change.id, "author_id": user.id})]


def list_published_summaries(activity: Activity, user: User) -> list[Comment]:
    """Return the change-level comments of `user` that start a thread, oldest first."""
    return [
        comment
        for comment in activity.comments
        if comment.author.user_id == user.id and comment.path == PATCH_SET_LEVEL_PATH and not comment.parent_id
    ]


def lock_change(connection: Connection, change: Change) -> None:
    """Serialize writers to `change` until the transaction ends."""
    connection.execute(changes.select().filter_by(id=change.id).with_for_update())


def build_draft(database: Database, repo: Repository, change: Change, comment: CommentInput) -> Draft:
    """Validate the location and the text of `comment`, and return it as a draft without storing it."""
    with database.open_reader() as connection:
        activity = load_activity(connection, repo, change)
        patch_set = get_patch_set(activity, change.patch_set if comment.patch_set is None else comment.patch_set)
        check_comment_locations(connection, repo, activity, patch_set, [comment])
    comment = _attach_to_thread(comment, activity) if comment.parent_id else comment
    location = (comment.path, comment.line, comment.side, comment.parent_id)
    text, unresolved = normalize_text(comment.text), bool(comment.unresolved)
    return Draft(patch_set.sha, text, *location, unresolved, int(time.time()), comment.thread_version)


def find_draft(connection: Connection, change: Change, user: User, draft_id: str) -> Draft | None:
    row = connection.execute(select(*_COLUMNS).filter_by(change=change.id, user_id=user.id, id=draft_id)).first()
    return Draft(*row) if row else None


def save_draft(
    database: Database,
    repo: Repository,
    change: Change,
    user: User,
    draft: Draft,
    *,
    base_version: str,
    summary_count: int | None = None,
) -> Draft | None:
    """Replace the draft at the same location if its version is `base_version`. Empty text discards it.

    `summary_count` is the number of summaries that `user` had published when the client loaded the change. A summary
    that repeats a later one is a resubmission, and is not stored. Returns None if nothing is stored for the client.
    """
    if not draft.text:
        discard_draft(database, change, user, draft.id, base_version=base_version)
        return None
    with database.open_transaction() as connection:
        lock_change(connection, change)
        stored = find_draft(connection, change, user, draft.id)
        if draft.is_summary and summary_count is not None:
            published = list_published_summaries(load_activity(connection, repo, change), user)
            if any(comment.text == draft.text for comment in published[summary_count:]):
                if stored and stored.version == base_version:
                    _delete_draft(connection, change, user, draft.id)
                return None
        # A retry after a lost response finds its own content stored.
        if (stored.version if stored else "") not in (base_version, draft.version):
            raise DraftConflictError(stored)
        if not stored and len(list_drafts(connection, change, user)) >= MAX_COMMENT_COUNT:
            raise InvalidInputError(f"You have {MAX_COMMENT_COUNT:,} drafts on this change. Publish them first.")
        upsert_rows(connection, drafts, [{"change": change.id, "user_id": user.id, "id": draft.id, **asdict(draft)}])
    return draft


def _attach_to_thread(reply: CommentInput, activity: Activity) -> CommentInput:
    if not (thread := find_thread(activity.comments, reply.parent_id)):
        raise InvalidInputError(f"This change has no comment {reply.parent_id} to reply to.")
    first = thread.root_comment
    version = reply.thread_version or get_thread_version(thread)
    return replace(reply, path=first.path, line=first.line, side=first.side, parent_id=first.id, thread_version=version)


def discard_draft(
    database: Database, change: Change, user: User, draft_id: str, *, base_version: str, displayed_text: str = ""
) -> None:
    """Delete the draft only if the client has seen it: its version is `base_version`, or its text `displayed_text`."""
    with database.open_transaction() as connection:
        lock_change(connection, change)
        if not (stored := find_draft(connection, change, user, draft_id)):
            return
        if stored.version == base_version or stored.text == displayed_text:
            _delete_draft(connection, change, user, draft_id)
        elif base_version:
            raise DraftConflictError(stored)


def _delete_draft(connection: Connection, change: Change, user: User, draft_id: str) -> None:
    connection.execute(drafts.delete().filter_by(change=change.id, user_id=user.id, id=draft_id))


def pop_drafts(connection: Connection, change: Change, user: User, activity: Activity) -> list[CommentInput]:
    """Delete and return the drafts of `user` in one statement, so that concurrent requests cannot publish one twice."""
    statement = drafts.delete().filter_by(change=change.id, user_id=user.id).returning(*_COLUMNS)
    user_drafts = [Draft(*row) for row in connection.execute(statement)]
    user_drafts.sort(key=lambda draft: (draft.path, draft.line))
    numbers = {patch_set.sha: patch_set.number for patch_set in activity.patch_sets}
    threads = {thread.root_comment.id: thread for thread in build_threads(activity.comments)}

    def to_comment_input(draft: Draft) -> CommentInput:
        comment = CommentInput(draft.text, unresolved=draft.unresolved)
        if draft.is_summary:
            return comment
        if thread := threads.get(draft.parent_id or ""):
            return replace(comment, parent_id=thread.last_comment.id, thread_version=_get_seen_version(draft, thread))
        if draft.sha in numbers and not draft.parent_id:
            return replace(comment, path=draft.path, line=draft.line, side=draft.side, patch_set=numbers[draft.sha])
        # Its patch set or thread was deleted from the source. Keep the text as a change-level comment.
        line = f":{draft.line}" if draft.line else ""
        location = "" if draft.path == PATCH_SET_LEVEL_PATH else f", {draft.path}{line}"
        return replace(comment, text=f"On {abbreviate_sha(draft.sha)}{location}:\n\n{draft.text}")

    return [to_comment_input(draft) for draft in user_drafts]


def _get_seen_version(reply: Draft, thread: Thread) -> str:
    earlier_replies = (comment for comment in thread.comments[1:] if comment.time <= reply.time)
    return reply.thread_version or get_thread_version(Thread([thread.root_comment, *earlier_replies]))


def publish_review(
    database: Database,
    repo: Repository,
    change: Change,
    user: User,
    review: ReviewInput,
    *,
    page: PageState | None = None,
) -> dict[str, int]:
    """Publish `review` and return its votes. A review that changes nothing stores nothing.

    With `page`, the user's drafts are published too, and a vote for an outdated patch set raises OutdatedVoteError.
    """
    _check_size(review)
    comment_inputs = [
        replace(comment, text=text) for comment in review.comments if (text := normalize_text(comment.text))
    ]
    with database.open_reader() as connection:
        activity = load_activity(connection, repo, change)
        check_comment_locations(connection, repo, activity, get_patch_set(activity, review.patch_set), comment_inputs)
        requested_reviewers = [
            build_user_account(get_user_by_name_or_email(connection, name)) for name in review.reviewers
        ]
    with database.open_transaction() as connection:
        update = begin_update(connection, repo, change, user, review.patch_set, review.tag)
        if page:
            check_votes_are_current(update.change, update.activity, user, review, page)
            comment_inputs += pop_drafts(connection, update.change, user, update.activity)
        votes = update.build_votes(review.votes)
        copied_votes = update.copy_veto(review.votes)
        comments = update.build_comments(determine_thread_states(comment_inputs, update.activity, page or PageState()))
        added_reviewers = [
            account
            for account in dict.fromkeys(requested_reviewers)
            if update.get_reviewer_state(account) is not ReviewerState.REVIEWER
        ]
        paragraphs = [
            f"({len(comments)} comment{'s' if comments[1:] else ''})" if comments else "",
            normalize_text(review.message),
            f"Added as reviewer: {', '.join(account.name for account in added_reviewers)}" if added_reviewers else "",
            *map(_describe_copied_vote, copied_votes),
        ]
        if votes or any(paragraphs):
            votes += copied_votes
            reviewer_states = dict.fromkeys(added_reviewers, ReviewerState.REVIEWER)
            if any(vote.value for vote in votes):
                reviewer_states[update.author] = ReviewerState.REVIEWER
            elif (comments or review.message) and update.get_reviewer_state(update.author) is ReviewerState.REMOVED:
                reviewer_states.setdefault(update.author, ReviewerState.CC)
            published = update.save_activity(connection, paragraphs, reviewer_states, votes, comments)
            has_message = bool(review.message.strip())
            enqueue_review_emails(
                connection, repo, update.change, user, update.activity, published, has_message=has_message
            )
    return dict(review.votes)


def remove_reviewer(database: Database, repo: Repository, change: Change, user: User, name: str) -> None:
    """Remove the local reviewer `name`. A reviewer who has voted cannot be removed, so nobody can clear a veto."""
    with database.open_transaction() as connection:
        update = begin_update(connection, repo, change, user, change.patch_set, None)
        active = (entry for entry in update.activity.reviewers if entry.state is not ReviewerState.REMOVED)
        reviewer = next((entry for entry in active if entry.account.user_id and entry.account.name == name), None)
        if reviewer is None:
            raise NotFoundError(f"{name} was not added to this change here.")
        if not has_remove_permission(user, reviewer.account, reviewer.set_by):
            raise NotAllowedError("Only a maintainer may remove a reviewer whom someone else added.")
        if any(vote.account == reviewer.account for vote in update.activity.get_votes(update.patch_set)):
            raise ConflictError(
                f"{name} has voted on this patch set, and cannot be removed until the vote is withdrawn."
            )
        update.save_activity(connection, [f"Removed as reviewer: {name}"], {reviewer.account: ReviewerState.REMOVED})


def _describe_copied_vote(vote: Vote) -> str:
    if vote.value:
        return f"{vote.label}{vote.value:+} was copied to patch set {vote.patch_set}."
    return f"The copied {vote.label} vote was removed from patch set {vote.patch_set}."


def _check_size(review: ReviewInput) -> None:
    if len(review.comments) > MAX_COMMENT_COUNT or len(review.reviewers) > _MAX_REVIEWER_COUNT:
        raise InvalidInputError(
            f"A review can have {MAX_COMMENT_COUNT:,} comments and add {_MAX_REVIEWER_COUNT} reviewers; "
            f"got {len(review.comments):,} comments and {len(review.reviewers):,} reviewers."
        )
    if review.tag and not (len(review.tag) <= _MAX_TAG_LENGTH and review.tag.isprintable()):
        raise InvalidInputError(
            f"tag must be one printable line of at most {_MAX_TAG_LENGTH} characters; got {review.tag!r}."
        )


@dataclass(frozen=True)
class ChangeUpdate:
    """Builds and stores one user's update to a change, validated against its activity while the change is locked."""

    change: Change
    activity: Activity
    user: User
    patch_set: int
    tag: str | None
    time: int

    @property
    def author(self) -> Account:
        return build_user_account(self.user)

    def get_reviewer_state(self, account: Account) -> ReviewerState:
        states = (reviewer.state for reviewer in self.activity.reviewers if reviewer.account == account)
        return next(states, ReviewerState.REMOVED)

    def build_votes(self, requested: Mapping[str, int]) -> list[Vote]:
        """Validate the `requested` votes, and return those that differ from the user's current votes."""
        current_votes = get_user_votes(self.user, self.activity, self.patch_set)
        for label, value in requested.items():
            check_vote(self.user, self.change, label, value, current_votes)
        merged = self.change.status is Status.MERGED
        return [
            Vote(self.patch_set, self.author, label, value, self.time, Source.LOCAL, tag=self.tag, post_submit=merged)
            for label, value in sorted(requested.items())
            if value != current_votes[label]
        ]

    def copy_veto(self, requested: Mapping[str, int]) -> list[Vote]:
        """As in Gerrit, a veto on an outdated patch set also applies to the current one, until it is withdrawn.

        A vote that the user cast directly on the current patch set takes precedence.
        """
        current = self.change.patch_set
        if self.patch_set == current or CODE_REVIEW not in requested:
            return []
        votes = self.activity.get_votes(current)
        existing = next((vote for vote in votes if (vote.account, vote.label) == (self.author, CODE_REVIEW)), None)
        value = _VETO if requested[CODE_REVIEW] == _VETO else 0
        is_direct = existing is not None and existing.origin is VoteOrigin.DIRECT
        if is_direct or value == (existing.value if existing else 0):
            return []
        check_vote(self.user, self.change, CODE_REVIEW, value, get_user_votes(self.user, self.activity, current))
        return [Vote(current, self.author, CODE_REVIEW, value, self.time, Source.LOCAL, VoteOrigin.COPIED, self.tag)]

    def build_comments(self, comment_inputs: Iterable[CommentInput]) -> list[Comment]:
        comments_by_id = {comment.id: comment for comment in self.activity.comments}
        return [
            self._build_reply(comment, comments_by_id[comment.parent_id])
            if comment.parent_id
            else self._build_comment(comment)
            for comment in comment_inputs
        ]

    def _build_comment(self, comment: CommentInput) -> Comment:
        return Comment(
            id=secrets.token_hex(12),
            patch_set=comment.patch_set or self.patch_set,
            author=self.author,
            time=self.time,
            text=comment.text,
            source=Source.LOCAL,
            path=comment.path,
            line=comment.span.end_line if comment.span else comment.line,
            span=comment.span,
            side=comment.side,
            unresolved=bool(comment.unresolved),
            tag=self.tag,
        )

    def _build_reply(self, comment: CommentInput, parent: Comment) -> Comment:
        located_input = CommentInput(
            comment.text, parent.path, parent.line, parent.span, parent.side, patch_set=parent.patch_set
        )
        return replace(self._build_comment(located_input), parent_id=parent.id, unresolved=bool(comment.unresolved))

    def save_activity(
        self,
        connection: Connection,
        paragraphs: Iterable[str],
        reviewer_states: Mapping[Account, ReviewerState],
        votes: Sequence[Vote] = (),
        comments: Sequence[Comment] = (),
    ) -> Activity:
        direct_votes = (vote for vote in votes if vote.origin is VoteOrigin.DIRECT)
        scores = (f"{vote.label}{vote.value:+}" if vote.value else f"-{vote.label}" for vote in direct_votes)
        title = " ".join([f"Patch Set {self.patch_set}:", *scores])
        text = "\n\n".join(filter(None, [title, *paragraphs]))
        message = Message(secrets.token_hex(20), self.patch_set, self.author, self.time, text, Source.LOCAL, self.tag)
        reviewers = [
            Reviewer(account, state, self.time, Source.LOCAL, self.author) for account, state in reviewer_states.items()
        ]
        activity = Activity(self.activity.patch_sets, votes, [message], comments, reviewers)
        add_local_activity(connection, self.change, activity, self.time)
        return activity


def begin_update(
    connection: Connection, repo: Repository, change: Change, user: User, patch_set: int, tag: str | None
) -> ChangeUpdate:
    """Lock and reload `change`, as a sync may have merged or hidden it since the request began."""
    lock_change(connection, change)
    if not (matches := list_changes(connection, [repo], changes.c.id == change.id)):
        raise NotFoundError(f"There is no change {change.url_name}.")
    activity = load_activity(connection, repo, matches[0])
    # Activity is stored by sha, so of several patch sets with the same commit only the last can receive votes.
    numbers = {entry.sha: entry.number for entry in activity.patch_sets}
    number = numbers[get_patch_set(activity, patch_set).sha]
    return ChangeUpdate(matches[0], activity, user, number, tag, int(time.time()))
