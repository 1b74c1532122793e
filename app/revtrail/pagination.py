"""Cursor-based pagination."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from revtrail.errors import InvalidInputError

MAX_TOTAL_COUNT = 10_000


class InvalidCursorError(InvalidInputError):
    def __init__(self) -> None:
        super().__init__("The cursor is invalid. Pass the `next` value of the previous page.")


@dataclass(frozen=True)
class Page[T]:
    items: list[T]
    # None if there are more than `MAX_TOTAL_COUNT` items.
    total: int | None
    next: str | None


def limit_total_count(total: int) -> int | None:
    """Return `total`, or None above `MAX_TOTAL_COUNT`, where searches stop counting."""
    return total if total <= MAX_TOTAL_COUNT else None


def _parse_offset(cursor: str | None) -> int:
    if cursor and not re.fullmatch("[0-9]{1,9}", cursor):
        raise InvalidCursorError
    return int(cursor or 0)


def paginate_stream[T](items: Iterable[T], limit: int, cursor: str | None) -> Page[T]:
    """Return one page of `items`, consuming only as many as the page and its total require."""
    return paginate_items(list(islice(items, max(_parse_offset(cursor) + limit, MAX_TOTAL_COUNT) + 1)), limit, cursor)


def paginate_items[T](items: Sequence[T], limit: int, cursor: str | None) -> Page[T]:
    """Return one page of the complete list `items`. `cursor` is an offset."""
    stop = _parse_offset(cursor) + limit
    return Page(
        list(items[stop - limit : stop]), limit_total_count(len(items)), str(stop) if stop < len(items) else None
    )
