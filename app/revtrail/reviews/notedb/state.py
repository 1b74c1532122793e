"""Computes a change's current state and votes by applying its updates, oldest first."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from revtrail.reviews.models import (
    Account,
    Activity,
    ChangeHeader,
    Message,
    PatchSet,
    Reviewer,
    ReviewerState,
    Source,
    Status,
    Vote,
    VoteOrigin,
)
from revtrail.reviews.notedb.updates import (
    MalformedChangeError,
    Update,
    find_account,
    parse_account,
    parse_label,
    parse_number,
)
from revtrail.shas import CANONICAL_SHA

# Records who submitted the change. It is not a vote.
_SUBMIT_LABEL = "SUBM"


_STATUSES = {"new": Status.OPEN, "merged": Status.MERGED, "abandoned": Status.ABANDONED}


class VoteState:
    """The last vote per patch set, account and label. A vote of 0 is kept too, as it prevents restoring a copy."""

    def __init__(self) -> None:
        self._entries: dict[tuple[int, Account, str], Vote] = {}
        self._has_copies = False

    def record_votes(self, update: Update, patch_set: int, *, merged: bool) -> None:
        # Direct votes are applied second, so that they override copies made in the same update.
        for footer, origin in (("copied-label", VoteOrigin.COPIED), ("label", VoteOrigin.DIRECT)):
            for line in map(parse_label, update.get_footers(footer)):
                if not (voter := line.voter or update.actor):
                    raise MalformedChangeError("a vote has no voter")
                if line.label == _SUBMIT_LABEL:
                    continue
                copied = origin is VoteOrigin.COPIED
                self._has_copies |= copied
                self._entries[patch_set, voter, line.label] = Vote(
                    patch_set=patch_set,
                    account=voter,
                    label=line.label,
                    value=line.value,
                    time=update.time,
                    source=Source.GERRIT,
                    origin=origin,
                    tag=line.tag if copied else update.get_last_footer("tag"),
                    post_submit=merged and not copied,
                )

    def cancel_direct_votes(self, account: Account) -> None:
        self._entries = {
            key: vote
            for key, vote in self._entries.items()
            if vote.account != account or vote.origin is not VoteOrigin.DIRECT
        }

    def restore_copied_votes(self, submit_record: Sequence[str], current: int, patch_sets: Collection[int]) -> None:
        """Restore the votes in `submit_record` that an older server copied to `current` without recording it."""
        if self._has_copies:
            return
        for account, label in _parse_submit_record(submit_record):
            voted_on = [number for number in patch_sets if (number, account, label) in self._entries]
            if voted_on and current not in voted_on:
                vote = self._entries[max(voted_on), account, label]
                copy = replace(vote, patch_set=current, origin=VoteOrigin.SUBMIT_RECORD)
                self._entries[current, account, label] = copy

    def list_current_votes(self, patch_sets: Collection[int], removed: Collection[Account]) -> list[Vote]:
        votes = sorted(self._entries.values(), key=lambda vote: vote.time)
        return [vote for vote in votes if vote.value and vote.patch_set in patch_sets and vote.account not in removed]


def _parse_submit_record(submit_record: Sequence[str]) -> Iterator[tuple[Account, str]]:
    for line in submit_record:
        match line.split(": ", 2):
            case ["OK" | "MAY", label, ident] if account := find_account(ident):
                yield account, label


@dataclass(frozen=True, slots=True)
class ChangeState:
    header: ChangeHeader
    # Without inline comments, which are not in the updates.
    activity: Activity
    private: bool


def replay_updates(updates: Sequence[Update]) -> ChangeState:
    """Apply `updates` in order and return the resulting state. Raises `MalformedChangeError`."""
    state = _ChangeStateBuilder()
    for update in updates:
        state.apply_update(update)
    return state.build_state(updates)


class _ChangeStateBuilder:
    def __init__(self) -> None:
        self.latest_footers: dict[str, Sequence[str]] = {}
        self.patch_sets: dict[int, PatchSet] = {}
        # In the order in which they became current.
        self.current_numbers: list[int] = []
        self.messages: list[Message] = []
        self.reviewers: dict[Account, Reviewer] = {}
        self.vote_state = VoteState()
        self.submission: Update | None = None

    def apply_update(self, update: Update) -> None:
        number_text, _, suffix = (update.get_last_footer("patch-set") or "").partition(" ")
        number = parse_number(number_text, "Patch-set")
        self.latest_footers.update(update.footers)
        self._apply_patch_set(update, number, deleted=suffix.lower() == "(deleted)")
        self.vote_state.record_votes(update, number, merged=self.submission is not None)
        self._apply_reviewers(update)
        if (update.get_last_footer("status") or "").lower() == "merged" and not self.submission:
            self.submission = update
        if update.body:
            tag, real_author = update.get_last_footer("tag"), find_account(update.get_last_footer("real-user") or "")
            self.messages.append(
                Message(update.sha, number, update.actor, update.time, update.body, Source.GERRIT, tag, real_author)
            )

    def _apply_patch_set(self, update: Update, number: int, *, deleted: bool) -> None:
        if sha := update.get_last_footer("commit"):
            if not CANONICAL_SHA.fullmatch(sha):
                raise MalformedChangeError("a Commit footer has no valid sha")
            self.patch_sets[number] = PatchSet(number, sha, update.time, update.actor)
        if sha or (update.get_last_footer("current") or "").lower() == "true":
            self.current_numbers.append(number)
        description = update.get_last_footer("patch-set-description")
        if description is not None and (existing := self.patch_sets.get(number)):
            self.patch_sets[number] = PatchSet(number, existing.sha, existing.time, existing.uploader, description)
        if deleted:
            self.patch_sets.pop(number, None)

    def _apply_reviewers(self, update: Update) -> None:
        for state in (ReviewerState.REMOVED, ReviewerState.CC, ReviewerState.REVIEWER):
            for account in map(parse_account, update.get_footers(state.lower())):
                self.reviewers[account] = Reviewer(account, state, update.time, Source.GERRIT, update.actor)
                if state is ReviewerState.REMOVED:
                    self.vote_state.cancel_direct_votes(account)

    def _get_footer(self, key: str) -> str:
        return self.latest_footers.get(key, [""])[-1]

    def build_state(self, updates: Sequence[Update]) -> ChangeState:
        current = next((number for number in reversed(self.current_numbers) if number in self.patch_sets), None)
        if current is None:
            raise MalformedChangeError("it has no patch set")
        header = self._build_header(updates, self.patch_sets[current].sha)
        if header.status is not Status.OPEN:
            submit_record = self.latest_footers.get("submitted-with", ())
            self.vote_state.restore_copied_votes(submit_record, current, self.patch_sets)
        removed = {reviewer.account for reviewer in self.reviewers.values() if reviewer.state is ReviewerState.REMOVED}
        activity = Activity(
            patch_sets=[self.patch_sets[number] for number in sorted(self.patch_sets)],
            votes=self.vote_state.list_current_votes(self.patch_sets, removed),
            messages=[message for message in self.messages if message.patch_set in self.patch_sets],
            reviewers=sorted(self.reviewers.values(), key=lambda reviewer: reviewer.time),
        )
        # Any non-empty value other than "false" makes the change private.
        return ChangeState(header, activity, private=self._get_footer("private").lower() not in ("", "false"))

    def _build_header(self, updates: Sequence[Update], sha: str) -> ChangeHeader:
        owner = next((update.actor for update in updates if update.actor), None)
        status = _STATUSES.get(self._get_footer("status").lower() or "new")
        if not owner:
            raise MalformedChangeError("it has no owner")
        if not status:
            raise MalformedChangeError("its status is not new, merged or abandoned")
        if not self._get_footer("branch") or not self._get_footer("change-id"):
            raise MalformedChangeError("its history lacks the update that created it")
        submission = self.submission if status is Status.MERGED else None
        revert_of = self._get_footer("revert-of")
        hashtags = {tag.strip() for tag in self._get_footer("hashtags").split(",")}
        return ChangeHeader(
            source=Source.GERRIT,
            status=status,
            subject=self._get_footer("subject"),
            branch=self._get_footer("branch"),
            owner=owner,
            created=updates[0].time,
            updated=max(update.time for update in updates),
            sha=sha,
            change_id=self._get_footer("change-id"),
            topic=self._get_footer("topic") or None,
            hashtags=sorted(hashtags - {""}),
            wip=self._get_footer("work-in-progress").lower() == "true",
            submitted=submission.time if submission else None,
            submitter=submission.actor if submission else None,
            submission_id=self._get_footer("submission-id") or None,
            revert_of=parse_number(revert_of, "Revert-of") if revert_of else None,
        )
