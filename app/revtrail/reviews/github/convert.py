"""Converts a GitHub pull request to the review models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import urlsplit

from revtrail.reviews.github import schemas
from revtrail.reviews.maintainers import Standing
from revtrail.reviews.models import (
    CODE_REVIEW,
    Account,
    Activity,
    ChangeHeader,
    Check,
    CheckStatus,
    Comment,
    CommentRange,
    Message,
    NameOrigin,
    PatchSet,
    Reviewer,
    ReviewerState,
    Source,
    Status,
    Thread,
    Vote,
)
from revtrail.reviews.threads import build_threads, is_done_reply

_VOTE_SIGNS = {"APPROVED": 1, "CHANGES_REQUESTED": -1, "DISMISSED": 0}
_REVIEW_TITLES = {"APPROVED": "Approved", "CHANGES_REQUESTED": "Requested changes", "DISMISSED": "Dismissed review"}
_MAINTAINER_ASSOCIATIONS = ("OWNER", "MEMBER", "COLLABORATOR")
_UNKNOWN_SHA = "0" * 40
# A diff hunk runs from its header to the commented line, and can be a whole new file. Its last lines are kept.
_MIN_HUNK_LINES = 4
_MAX_HUNK_LINES = 40
_MAX_HUNK_LINE_LENGTH = 500
_CHECK_STATUSES = {
    "success": CheckStatus.PASSED,
    "pending": CheckStatus.PENDING,
    **dict.fromkeys(("failure", "error", "timed_out", "action_required", "startup_failure"), CheckStatus.FAILED),
}


@dataclass(frozen=True, slots=True)
class ConvertedPull:
    header: ChangeHeader
    # Its votes are ±1, and its patch set numbers only distinguish the commits that it refers to. The head is number 1.
    activity: Activity
    standings: Mapping[Account, Standing]


def convert_pull(details: schemas.PullDetails) -> ConvertedPull:
    """Convert the fields of `details` that have been fetched."""
    return _PullConverter(details).convert_pull()


def _to_timestamp(value: datetime) -> int:
    return int(value.timestamp())


def _sanitize_url(url: str | None) -> str | None:
    """Return `url` only if it is HTTP(S): any app can set a check's URL, and a `javascript:` URL would allow XSS."""
    return url if url and url.startswith(("https://", "http://")) else None


def _shorten_hunk(diff_hunk: str, span: CommentRange | None) -> str | None:
    span_line_count = span.end_line - span.start_line + 1 if span else 1
    line_count = min(max(span_line_count, _MIN_HUNK_LINES), _MAX_HUNK_LINES)
    lines = diff_hunk.removesuffix("\n").split("\n")[-line_count:]
    return "\n".join(line.removesuffix("\r")[:_MAX_HUNK_LINE_LENGTH] for line in lines) or None


class _PullConverter:
    def __init__(self, details: schemas.PullDetails) -> None:
        self.details = details
        self.pull = details.pull
        self.host = urlsplit(self.pull.html_url).hostname
        self.merged_at = _to_timestamp(self.pull.merged_at) if self.pull.merged_at else None
        self.patch_set_numbers = {self.pull.head.sha: 1}
        commits = details.commits or ()
        self.signatures = {commit.author.id: commit.commit.author for commit in commits if commit.author}
        self.earliest_review_times = self._find_earliest_review_times()
        # The response includes the pending reviews of the token's owner.
        self.reviews = sorted(
            ((_to_timestamp(review.submitted_at), review) for review in details.reviews or () if review.submitted_at),
            key=lambda entry: entry[0],
        )

    def _find_earliest_review_times(self) -> dict[str | None, int]:
        """Return, by sha, the time before which a commit was not in the pull request."""
        times: dict[str | None, int] = {
            commit.sha: _to_timestamp(committer.date)
            for commit in self.details.commits or ()
            if (committer := commit.commit.committer) and committer.date
        }
        # A commit's first force-push overrides its date, which comes from the committer's clock.
        for event in sorted(self.details.events or (), key=lambda event: event.created_at, reverse=True):
            if event.event == "head_ref_force_pushed":
                times[event.commit_id] = _to_timestamp(event.created_at)
        return times

    def _get_reviewed_sha(self, review: schemas.ReviewSchema, time: int) -> str | None:
        """Return the sha that `review` saw, or None. GitHub can move `commit_id` to the commit of a later push."""
        return review.commit_id if time >= self.earliest_review_times.get(review.commit_id, 0) else None

    def _is_after_merge(self, time: int) -> bool:
        return self.merged_at is not None and time > self.merged_at

    def convert_pull(self) -> ConvertedPull:
        header = self._build_header()
        votes = self._build_votes()
        messages = sorted(self._build_messages(), key=lambda message: message.time)
        comments = self._build_comments(votes, header.status)
        patch_sets = [
            PatchSet(number, sha, header.updated, header.owner) for sha, number in self.patch_set_numbers.items()
        ]
        reviewers = self._build_reviewers(header)
        activity = Activity(patch_sets, votes, messages, comments, reviewers, self._build_checks())
        return ConvertedPull(header, activity, dict(self._iter_standings()))

    def _iter_standings(self) -> Iterator[tuple[Account, Standing]]:
        pusher_review_ids = set(self.details.pusher_review_ids or ())
        for _, review in self.reviews:
            if review.id in pusher_review_ids:
                yield self._build_account(review.user), Standing.PUSH_ACCESS
            elif review.author_association in _MAINTAINER_ASSOCIATIONS:
                yield self._build_account(review.user), Standing.ASSOCIATION

    def _assign_patch_set_number(self, sha: str | None) -> int:
        # GitHub omits a review's commit once it has been garbage-collected.
        return self.patch_set_numbers.setdefault(sha or _UNKNOWN_SHA, len(self.patch_set_numbers) + 1)

    def _build_account(self, user: schemas.UserSchema | None) -> Account:
        user = user or schemas.UserSchema()
        account = Account(f"github:{user.id}@{self.host}", user.login, None, user.login, NameOrigin.NONE)
        if user.id and (signature := self.signatures.get(user.id)):
            name, email = signature.name or user.login, signature.email.lower() or None
            return replace(account, name=name, email=email, name_origin=NameOrigin.RECORDED)
        return account

    def _build_header(self) -> ChangeHeader:
        pull, details, merge = self.pull, self.details, self.details.merge_event
        closed_status = Status.MERGED if pull.merged_at else Status.ABANDONED
        return ChangeHeader(
            source=Source.GITHUB,
            status=Status.OPEN if pull.state == "open" else closed_status,
            subject=pull.title,
            branch=f"refs/heads/{pull.base.ref}",
            owner=self._build_account(pull.user),
            created=_to_timestamp(pull.created_at),
            updated=_to_timestamp(pull.updated_at),
            sha=pull.head.sha,
            hashtags=sorted(label.name for label in pull.labels),
            wip=pull.draft,
            submitted=self.merged_at,
            submitter=self._build_account(merge.actor) if merge else None,
            url=_sanitize_url(pull.html_url),
            lacks_reviews=not details.has_reviews,
            lacks_comments=not details.has_comments,
            lacks_checks=not details.has_checks or details.has_inaccessible_checks,
        )

    def _build_votes(self) -> list[Vote]:
        """Return each reviewer's latest vote. A review after the merge does not replace a vote from before it."""
        latest: dict[Account, Vote] = {}
        for time, review in self.reviews:
            account, is_after_merge = self._build_account(review.user), self._is_after_merge(time)
            previous = latest.get(account)
            is_final = is_after_merge and previous and previous.value and not previous.post_submit
            if review.state in _VOTE_SIGNS and not is_final:
                latest[account] = Vote(
                    patch_set=self._assign_patch_set_number(self._get_reviewed_sha(review, time)),
                    account=account,
                    label=CODE_REVIEW,
                    value=_VOTE_SIGNS[review.state],
                    time=time,
                    source=Source.GITHUB,
                    post_submit=is_after_merge,
                )
        return [vote for vote in latest.values() if vote.value]

    def _build_messages(self) -> Iterator[Message]:
        def build_message(name: str, sha: str | None, user: schemas.UserSchema | None, time: int, text: str) -> Message:
            patch_set = self._assign_patch_set_number(sha)
            return Message(name, patch_set, self._build_account(user), time, text, Source.GITHUB)

        pull = self.pull
        if pull.body:
            yield build_message("description", pull.head.sha, pull.user, _to_timestamp(pull.created_at), pull.body)
        for comment in self.details.issue_comments or ():
            time = _to_timestamp(comment.created_at)
            yield build_message(f"issuecomment-{comment.id}", pull.head.sha, comment.user, time, comment.body)
        for time, review in self.reviews:
            title = _REVIEW_TITLES.get(review.state, "")
            title += " after the merge" if title and self._is_after_merge(time) else ""
            if text := f"{title}\n\n{review.body}".strip():
                sha = self._get_reviewed_sha(review, time)
                yield build_message(f"pullrequestreview-{review.id}", sha, review.user, time, text)

    def _build_comments(self, votes: list[Vote], status: Status) -> list[Comment]:
        pending_review_ids = {review.id for review in self.details.reviews or () if not review.submitted_at}
        comments = [
            self._build_comment(comment)
            for comment in self.details.review_comments or ()
            if comment.pull_request_review_id not in pending_review_ids
        ]
        approved_at = {vote.account: vote.time for vote in votes if vote.value > 0}
        resolutions = {f"r{root_id}": value for root_id, value in (self.details.thread_resolutions or {}).items()}

        def is_resolved(thread: Thread) -> bool:
            """Return the state that GraphQL gave, or else infer it from later activity."""
            return resolutions.get(
                thread.root_comment.id,
                status is not Status.OPEN
                or is_done_reply(thread.last_comment.text)
                or approved_at.get(thread.root_comment.author, 0) >= thread.last_comment.time,
            )

        unresolved_ids = {thread.last_comment.id for thread in build_threads(comments) if not is_resolved(thread)}
        return [replace(comment, unresolved=comment.id in unresolved_ids) for comment in comments]

    def _build_comment(self, comment: schemas.ReviewCommentSchema) -> Comment:
        # After a force-push the original commit is rarely in any clone, but the head is.
        if comment.commit_id == self.pull.head.sha and comment.line:
            sha, start_line, line = self.pull.head.sha, comment.start_line, comment.line
        else:
            sha, start_line, line = comment.original_commit_id, comment.original_start_line, comment.original_line or 0
        line = 0 if comment.subject_type == "file" else line
        # A start on the other side, or after the end, is a line number in another version of the file.
        is_on_one_side = (comment.start_side or comment.side) == comment.side
        span = CommentRange(start_line, 0, line, 0) if start_line and start_line <= line and is_on_one_side else None
        return Comment(
            id=f"r{comment.id}",
            patch_set=self._assign_patch_set_number(sha),
            author=self._build_account(comment.user),
            time=_to_timestamp(comment.created_at),
            text=comment.body,
            source=Source.GITHUB,
            path=comment.path,
            line=line,
            span=span,
            side=0 if comment.side == "LEFT" else 1,
            parent_id=f"r{comment.in_reply_to_id}" if comment.in_reply_to_id else None,
            diff_hunk=_shorten_hunk(comment.diff_hunk, span),
        )

    def _build_reviewers(self, header: ChangeHeader) -> list[Reviewer]:
        added_at = {self._build_account(user): header.created for user in self.pull.requested_reviewers or ()}
        for time, review in self.reviews:
            added_at.setdefault(self._build_account(review.user), time)
        added_at.pop(header.owner, None)
        return [Reviewer(account, ReviewerState.REVIEWER, time, Source.GITHUB) for account, time in added_at.items()]

    def _build_checks(self) -> list[Check]:
        def build_check(name: str, outcome: str | None, url: str | None) -> Check:
            return Check(1, name, _CHECK_STATUSES.get(outcome or "", CheckStatus.INCONCLUSIVE), _sanitize_url(url))

        runs = [
            build_check(run.name, run.conclusion if run.status == "completed" else "pending", run.html_url)
            for run in self.details.check_runs or ()
        ]
        latest_statuses = {status.context: status for status in reversed(self.details.statuses or ())}
        return runs + [build_check(name, status.state, status.target_url) for name, status in latest_statuses.items()]
