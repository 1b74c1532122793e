"""Sets of commit numbers, stored as intervals. No I/O.

Commits are numbered parents first, so the ancestors of a commit form few intervals even in a long history.
"""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, slots=True)
class IntervalSet:
    # Ascending: the inclusive start and the exclusive stop of each interval.
    bounds: tuple[int, ...] = ()

    @classmethod
    def from_range(cls, first: int, last: int) -> Self:
        return cls((first, last + 1) if first <= last else ())

    @classmethod
    def from_union(cls, sets: Iterable[IntervalSet]) -> Self:
        bounds: list[int] = []
        for start, stop in sorted({interval for interval_set in sets for interval in interval_set.iter_intervals()}):
            if not bounds or start > bounds[-1]:
                bounds += (start, stop)
            elif stop > bounds[-1]:
                bounds[-1] = stop
        return cls(tuple(bounds))

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        return cls(struct.unpack(f"<{len(packed) // 4}I", packed))

    def to_bytes(self) -> bytes:
        return struct.pack(f"<{len(self.bounds)}I", *self.bounds)

    def iter_intervals(self) -> Iterator[tuple[int, int]]:
        """Yield (start, stop) pairs, like the arguments of `range`."""
        return zip(self.bounds[::2], self.bounds[1::2], strict=True)

    def add_maximum(self, number: int) -> IntervalSet:
        """Return a copy with `number` added, which must be greater than all members."""
        if self.bounds and self.bounds[-1] == number:
            return IntervalSet((*self.bounds[:-1], number + 1))
        return IntervalSet((*self.bounds, number, number + 1))

    def __contains__(self, number: int) -> bool:
        return bisect_right(self.bounds, number) % 2 == 1

    def __iter__(self) -> Iterator[int]:
        for start, stop in self.iter_intervals():
            yield from range(start, stop)

    def __len__(self) -> int:
        return sum(self.bounds[1::2]) - sum(self.bounds[::2])

    def __or__(self, other: IntervalSet) -> IntervalSet:
        return IntervalSet.from_union((self, other))

    def __and__(self, other: IntervalSet) -> IntervalSet:
        return self._select_by_membership(other, is_member=True)

    def __sub__(self, other: IntervalSet) -> IntervalSet:
        return self._select_by_membership(other, is_member=False)

    def _select_by_membership(self, other: IntervalSet, *, is_member: bool) -> IntervalSet:
        """Return the members that are in `other`, or that are not. An odd index in its bounds is inside an interval."""
        bounds: list[int] = []
        for start, stop in self.iter_intervals():
            start_index, stop_index = bisect_right(other.bounds, start), bisect_left(other.bounds, stop)
            if start_index % 2 == is_member:
                bounds.append(start)
            bounds += other.bounds[start_index:stop_index]
            if stop_index % 2 == is_member:
                bounds.append(stop)
        return IntervalSet(tuple(bounds))
