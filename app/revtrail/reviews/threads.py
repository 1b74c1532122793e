"""Arranges comments into threads."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterable

from revtrail.reviews.model import Comment, Thread


def arrange_threads(comments: Iterable[Comment]) -> list[Thread]:
    """Oldest first, with no reply before its parent. Comments of the same second keep the order given."""
    by_age = sorted(comments, key=lambda comment: comment.time)
    known = {comment.id for comment in by_age}
    replies: defaultdict[str | None, list[int]] = defaultdict(list)
    for index, comment in enumerate(by_age):
        replies[comment.parent_id].append(index)
    starters = [index for index, comment in enumerate(by_age) if comment.parent_id not in known]

    threads = []
    placed: set[int] = set()
    # After the true starters, any comment left over is in a cycle of parents, or hangs from one.
    for starter in (*starters, *range(len(by_age))):
        members = []
        ready = [starter]
        while ready:
            index = heapq.heappop(ready)
            if index not in placed:
                placed.add(index)
                members.append(by_age[index])
                for reply in replies.pop(by_age[index].id, ()):
                    heapq.heappush(ready, reply)
        if members:
            threads.append(Thread(members))
    return threads


def thread_with(comments: Iterable[Comment], comment_id: str | None) -> Thread | None:
    threads = arrange_threads(comments)
    return next((each for each in threads if any(comment.id == comment_id for comment in each.comments)), None)


def get_thread_version(thread: Thread) -> str:
    """A digest that changes whenever the last comment or the state of `thread` does."""
    return hashlib.sha256(f"{thread.unresolved} {thread.last.id}".encode()).hexdigest()[:16]


def says_done(text: str) -> bool:
    """ComputeLibrary's way to mark a comment as addressed: a reply whose first line is "Done"."""
    return text.strip().partition("\n")[0].strip().rstrip(".!").lower() == "done"
