"""Changes and their review activity from any source, change keys, and the input of a local review.

Times are seconds since the Unix epoch. A key identifies a change within its repository: the change keeps its row, and
so its number, for as long as it keeps its key.
"""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from revtrail.accounts.services import User
from revtrail.errors import InvalidInputError

_MAX_HOST_LENGTH = 253


CODE_REVIEW = "Code-Review"
VERIFIED = "Verified"
LABEL_RANGES = {CODE_REVIEW: range(-2, 3), VERIFIED: range(-1, 2)}

# Gerrit's magic paths, for comments that are not on a file.
PATCH_SET_LEVEL_PATH = "/PATCHSET_LEVEL"
COMMIT_MESSAGE_PATH = "/COMMIT_MSG"

# The patch set number of activity on a commit that the source does not (or no longer) list as a patch set.
NO_PATCH_SET = 0

# Revtrail assigns numbers from this value up, to changes and accounts that have no Gerrit number.
FIRST_RESERVED_NUMBER = 900_000_000
_HASHED_NUMBERS = range(1_000_000_000, 2**31)
_MAX_EMAIL_LENGTH = 254


MAX_TEXT_LENGTH = 64_000
MAX_COMMENT_COUNT = 1000


def build_gerrit_key(number: int) -> str:
    return f"gerrit:{number}"


def build_pull_key(number: int) -> str:
    """Return the key of a pull or merge request. A repository has only one of the two kinds."""
    return f"pull:{number}"


def parse_pull_number(key: str) -> int | None:
    return int(key.removeprefix("pull:")) if key.startswith("pull:") else None


def build_link_key(host: str, number: int) -> str:
    """Return the key for a Reviewed-on link. It includes `host`, as numbers are unique only per server."""
    return f"link:{number}@{host[:_MAX_HOST_LENGTH]}"


def build_commit_key(change_id: str | None, sha: str) -> str:
    return change_id or sha


def build_patch_set_ref(number: int, patch_set: int) -> str:
    return f"refs/changes/{number % 100:02}/{number}/{patch_set}"


class Source(StrEnum):
    TRAILERS = "trailers"
    GERRIT = "gerrit"
    REFS = "refs"
    GITHUB = "github"
    LOCAL = "local"

    @property
    def caption(self) -> str:
        return _SOURCE_CAPTIONS[self]


_SOURCE_CAPTIONS = {
    Source.TRAILERS: "commit message",
    Source.GERRIT: "Gerrit",
    Source.REFS: "pull-request refs",
    Source.GITHUB: "GitHub",
    Source.LOCAL: "Revtrail",
}


class Status(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    ABANDONED = "abandoned"
    # Not merged, and the source does not distinguish open from closed.
    UNKNOWN = "unknown"


class NameOrigin(StrEnum):
    """Where an account's name came from, most trusted first."""

    OPERATOR = "operator"
    RECORDED = "recorded"
    INFERRED = "inferred"
    NONE = "none"


@dataclass(frozen=True, slots=True)
class Account:
    """A review participant. Accounts of different sources are never merged by name or email."""

    # "gerrit:<id>@<server>", "github:<id>@<host>", "email:<email>" or "user:<id>"
    key: str
    name: str = field(compare=False)
    email: str | None = field(default=None, compare=False)
    username: str | None = field(default=None, compare=False)
    name_origin: NameOrigin = field(default=NameOrigin.RECORDED, compare=False)

    @property
    def number(self) -> int:
        """Gerrit's account id, or a number that is stable across repositories and reindexes."""
        kind, _, identity = self.key.partition(":")
        if kind == "gerrit":
            return int(identity.partition("@")[0])
        if kind == "user":
            return FIRST_RESERVED_NUMBER + int(identity)
        return _HASHED_NUMBERS[zlib.crc32(self.key.encode()) % len(_HASHED_NUMBERS)]

    @property
    def user_id(self) -> int | None:
        """The user id of a local account, otherwise None."""
        kind, _, identity = self.key.partition(":")
        return int(identity) if kind == "user" else None


def build_email_account(name: str, email: str) -> Account:
    """Build the account of a person who appears only in commits."""
    return Account(f"email:{(email or name).lower()[:_MAX_EMAIL_LENGTH]}", name or email, email.lower() or None)


def build_local_account(user_id: int, username: str, email: str | None) -> Account:
    return Account(f"user:{user_id}", username, email.lower() if email else None, username)


@dataclass(frozen=True, slots=True)
class PatchSet:
    number: int
    sha: str
    time: int
    uploader: Account | None = None
    description: str = ""
    # A pull request's fork point. None for a single commit, which is compared with its parent.
    base: str | None = None


class VoteOrigin(StrEnum):
    DIRECT = "direct"
    # Gerrit copied it from an earlier patch set, and recorded the copy.
    COPIED = "copied"
    # An older Gerrit copied it without recording that, and the submit record shows that it counted.
    SUBMIT_RECORD = "submit-record"


@dataclass(frozen=True, slots=True)
class Vote:
    """`value` is never 0: a withdrawn vote is deleted."""

    patch_set: int
    account: Account
    label: str
    value: int
    time: int
    source: Source
    origin: VoteOrigin = VoteOrigin.DIRECT
    tag: str | None = None
    post_submit: bool = False


@dataclass(frozen=True, slots=True)
class Message:
    """An entry of the timeline. One without an author was written by the server."""

    id: str
    patch_set: int
    author: Account | None
    time: int
    text: str
    source: Source
    tag: str | None = None
    # The acting account, if it acted on behalf of `author`.
    real_author: Account | None = None


@dataclass(frozen=True, slots=True)
class CommentRange:
    """Lines count from 1 and characters from 0."""

    start_line: int
    start_character: int
    end_line: int
    end_character: int


@dataclass(frozen=True, slots=True)
class Comment:
    id: str
    patch_set: int
    author: Account
    time: int
    text: str
    source: Source
    path: str = PATCH_SET_LEVEL_PATH
    # 0 for a file-level comment.
    line: int = 0
    span: CommentRange | None = None
    # 1 is the patch set, 0 its diff base, and -n parent n of a merge.
    side: int = 1
    parent_id: str | None = None
    unresolved: bool = False
    tag: str | None = None
    # The diff lines that end at the commented line. GitHub keeps them after a force-push has removed the commit.
    diff_hunk: str | None = None
    # The time of each edit of a local comment and the text that it replaced, oldest first.
    previous_versions: Sequence[tuple[int, str]] | None = field(default=None, hash=False)
    # When its author deleted it. `text` is then a notice.
    deleted_at: int | None = None


@dataclass(frozen=True, slots=True)
class Thread:
    comments: Sequence[Comment]

    @property
    def root_comment(self) -> Comment:
        """The root comment, which defines the thread's location."""
        return self.comments[0]

    @property
    def last_comment(self) -> Comment:
        return self.comments[-1]

    @property
    def unresolved(self) -> bool:
        return self.last_comment.unresolved


class ReviewerState(StrEnum):
    REVIEWER = "REVIEWER"
    CC = "CC"
    REMOVED = "REMOVED"


@dataclass(frozen=True, slots=True)
class Reviewer:
    """An account's latest reviewer state on a change, and who set it."""

    account: Account
    state: ReviewerState
    time: int
    source: Source
    set_by: Account | None = None


class CheckStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    PENDING = "pending"
    # Skipped, cancelled or neutral: neither a pass nor a failure.
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, slots=True)
class Check:
    """The latest result of one of GitHub's checks on a patch set."""

    patch_set: int
    name: str
    status: CheckStatus
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Activity:
    """The activity on all patch sets of a change, oldest first."""

    patch_sets: Sequence[PatchSet] = ()
    votes: Sequence[Vote] = ()
    messages: Sequence[Message] = ()
    comments: Sequence[Comment] = ()
    reviewers: Sequence[Reviewer] = ()
    checks: Sequence[Check] = ()
    # From the commit's Tested-by trailers. They do not count as votes.
    testers: Sequence[Account] = ()

    def get_votes(self, patch_set: int) -> list[Vote]:
        return [vote for vote in self.votes if vote.patch_set == patch_set]

    def get_checks(self, patch_set: int) -> list[Check]:
        return [check for check in self.checks if check.patch_set == patch_set]


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangeHeader:
    """The summary fields of a change, as shown in lists."""

    source: Source
    status: Status
    subject: str
    # A full ref name. Empty if the source does not provide it.
    branch: str
    owner: Account
    created: int
    updated: int
    # The commit of the current patch set.
    sha: str
    change_id: str | None = None
    topic: str | None = None
    hashtags: Sequence[str] = ()
    wip: bool = False
    submitted: int | None = None
    submitter: Account | None = None
    submission_id: str | None = None
    revert_of: int | None = None
    # The review on the server that it was imported from.
    url: str | None = None
    # A warning about data that could not be imported, displayed on the change.
    notice: str | None = None
    # Whether the source's data of that kind is unreadable, or its latest state is not imported yet.
    lacks_reviews: bool = False
    lacks_comments: bool = False
    lacks_checks: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Change(ChangeHeader):
    """A stored, visible change."""

    id: int
    repo_id: int
    # Identifies it within its repository: see the key functions in this module.
    key: str
    number: int
    # The number of the current patch set.
    patch_set: int
    comment_count: int
    unresolved_count: int

    @property
    def pull_number(self) -> int | None:
        return parse_pull_number(self.key)

    @property
    def url_name(self) -> str:
        """Its number, or its key if Revtrail assigned the number, which then means nothing to a reader."""
        return str(self.number) if self.number < FIRST_RESERVED_NUMBER else self.key

    @property
    def page_name(self) -> str | None:
        """Its page within its repository, unescaped. None if it has a number from Gerrit, and so Gerrit's URL."""
        if number := self.pull_number:
            return f"pull/{number}"
        return f"change/{self.key}" if self.number >= FIRST_RESERVED_NUMBER else None

    @property
    def short_branch(self) -> str:
        return self.branch.removeprefix("refs/heads/")


@dataclass(frozen=True, slots=True)
class CommentInput:
    """An unpublished comment. A reply takes its thread's location, and its location fields are ignored."""

    text: str
    path: str = PATCH_SET_LEVEL_PATH
    line: int = 0
    span: CommentRange | None = None
    side: int = 1
    parent_id: str | None = None
    # None keeps a thread's state, and starts a new thread as resolved.
    unresolved: bool | None = None
    # None means `ReviewInput.patch_set`.
    patch_set: int | None = None
    # For a reply, the version of the thread that its author saw. None if the client did not send one.
    thread_version: str | None = None


@dataclass(frozen=True, slots=True)
class ReviewInput:
    patch_set: int
    message: str = ""
    # A value of 0 withdraws the vote.
    votes: Mapping[str, int] = field(default_factory=dict)
    comments: Sequence[CommentInput] = ()
    # Local users to add, by username or email.
    reviewers: Sequence[str] = ()
    tag: str | None = None


@dataclass(frozen=True, slots=True)
class PageState:
    """What the page that submits a review displayed, and which conflicts its user has decided."""

    # The commit that the votes were chosen for. None is that of `ReviewInput.patch_set`.
    vote_sha: str | None = None
    # Labels on which the user left their existing vote selected.
    unchanged_labels: Collection[str] = ()
    # Versions of threads whose state a stale reply must keep, and of those whose state it may change.
    kept_threads: Collection[str] = ()
    overridden_threads: Collection[str] = ()


def build_user_account(user: User) -> Account:
    return build_local_account(user.id, user.name, user.email)


def normalize_text(text: str) -> str:
    """Normalize `text` for storage. Browsers send CRLF, and PostgreSQL cannot store NUL or a lone surrogate."""
    text = text.replace("\r\n", "\n").replace("\0", "\ufffd").encode(errors="replace").decode()
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidInputError(f"A comment can have up to {MAX_TEXT_LENGTH:,} characters, and this has {len(text):,}.")
    return text.lstrip("\n").rstrip()
