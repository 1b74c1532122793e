"""Pagination of lists and iterators."""

from itertools import count

import pytest

from revtrail.pagination import MAX_TOTAL_COUNT, paginate_items, paginate_stream


@pytest.mark.parametrize("length", [0, 50, 51, MAX_TOTAL_COUNT, MAX_TOTAL_COUNT + 1, MAX_TOTAL_COUNT + 100])
@pytest.mark.parametrize(
    "cursor", [None, "50", str(MAX_TOTAL_COUNT - 50), str(MAX_TOTAL_COUNT), str(MAX_TOTAL_COUNT + 50)]
)
def test_stream_pagination_matches_list_pagination(length, cursor):
    assert paginate_stream(iter(range(length)), 50, cursor) == paginate_items(range(length), 50, cursor)


def test_stream_pagination_stops_reading_at_count_limit():
    infinite_stream = count()
    paginate_stream(infinite_stream, 50, None)
    assert next(infinite_stream) == MAX_TOTAL_COUNT + 1
