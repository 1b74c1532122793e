import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.reviews.models import Account, Comment, Source
from revtrail.reviews.threads import build_threads, is_done_reply


def build_comments(links):
    """Build a comment from each (time, parent index) in `links`."""
    author = Account("user:1", "Mira")
    return [
        Comment(
            str(index), 1, author, time, "", Source.LOCAL, parent_id=None if parent_index is None else str(parent_index)
        )
        for index, (time, parent_index) in enumerate(links)
    ]


LINKS = st.lists(st.tuples(st.integers(0, 5), st.none() | st.integers(0, 12)), max_size=12)


@given(LINKS)
def test_every_comment_is_in_one_thread_even_when_parents_form_a_cycle(links):
    comments = build_comments(links)
    threaded_ids = [comment.id for thread in build_threads(comments) for comment in thread.comments]
    assert sorted(threaded_ids) == sorted(comment.id for comment in comments)


@given(LINKS)
def test_reply_follows_parent_regardless_of_timestamps(links):
    for thread in build_threads(build_comments(links)):
        ids = [comment.id for comment in thread.comments]
        assert all(reply.parent_id in ids[:index] for index, reply in enumerate(thread.comments) if index)


def test_branches_of_a_thread_are_merged_by_time():
    [thread] = build_threads(build_comments([(0, None), (1, 0), (3, 1), (2, 0)]))
    assert [comment.id for comment in thread.comments] == ["0", "1", "3", "2"]


@pytest.mark.parametrize(
    ("text", "expected"), [("Done", True), ("done.\r\nThanks", True), ("Not done", False), ("Done?", False)]
)
def test_done_reply_requires_done_as_entire_first_line(text, expected):
    assert is_done_reply(text) is expected
