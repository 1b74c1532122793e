"""Reads changes from a Gerrit mirror in batches, to limit the number of git processes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from revtrail.db.bulk import split_into_batches
from revtrail.git.command import Git
from revtrail.git.diff import list_blobs_by_tree
from revtrail.git.log import RawCommit, read_log
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object
from revtrail.reviews.models import Comment
from revtrail.reviews.notedb.notes import parse_note
from revtrail.reviews.notedb.state import ChangeState, replay_updates
from revtrail.reviews.notedb.updates import MalformedChangeError, parse_update

_CHANGE_BATCH_SIZE = 250
UNSUPPORTED_NOTES_NOTICE = "Some inline comments are in an unsupported format, and are not shown."
MISSING_NOTES_NOTICE = "Some inline comments are not in this clone, and are not shown."


@dataclass(frozen=True, slots=True)
class ReadResult:
    number: int
    meta_sha: str
    # None for a malformed change, and for a private one, so that none of its data can be stored.
    change: ChangeState | None
    error: str | None = None


def read_changes(git: Git, meta_shas: Mapping[int, str]) -> Iterator[list[ReadResult]]:
    """Yield batches of results for `meta_shas`, which maps a change number to its meta commit."""
    for batch in map(dict, split_into_batches(meta_shas.items(), _CHANGE_BATCH_SIZE)):
        commits = {commit.sha: commit for commit in read_log(git, batch.values())}
        notes = list_blobs_by_tree(git, {commits[sha].tree for sha in batch.values() if sha in commits})
        yield [_read_change(git, number, sha, commits, notes) for number, sha in batch.items()]


def _read_change(
    git: Git, number: int, tip: str, commits: Mapping[str, RawCommit], notes: Mapping[str, Sequence[str]]
) -> ReadResult:
    try:
        change = replay_updates([parse_update(commit) for commit in _list_meta_commits(tip, commits)])
    except MalformedChangeError as error:
        return ReadResult(number, tip, None, f"Change {number} was left out: {error}.")
    if change.private:
        return ReadResult(number, tip, None)
    return ReadResult(number, tip, _attach_comments(git, change, notes.get(commits[tip].tree, ())))


def _list_meta_commits(tip: str, commits: Mapping[str, RawCommit]) -> list[RawCommit]:
    chain = []
    commit = commits.get(tip)
    while commit:
        chain.append(commit)
        commit = commits.get(commit.parents[0]) if commit.parents else None
    return chain[::-1]


def _attach_comments(git: Git, change: ChangeState, blobs: Iterable[str]) -> ChangeState:
    server = change.header.owner.key.partition("@")[2]
    patch_sets = {patch_set.number for patch_set in change.activity.patch_sets}
    comments_by_id: dict[str, Comment] = {}
    notice = None
    for blob in blobs:
        try:
            comments_by_id |= {comment.id: comment for comment in parse_note(read_object(git, blob).data, server)}
        except MissingObjectError:
            notice = MISSING_NOTES_NOTICE
        except ValueError, ObjectTooLargeError:
            notice = UNSUPPORTED_NOTES_NOTICE
    comments = [comment for comment in comments_by_id.values() if comment.patch_set in patch_sets]
    comments.sort(key=lambda comment: (comment.time, comment.id))
    header = replace(change.header, notice=notice, lacks_comments=notice is not None)
    activity = replace(change.activity, comments=comments)
    return replace(change, header=header, activity=activity)
