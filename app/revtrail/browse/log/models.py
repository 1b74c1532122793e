"""Parameters of a log query."""

from dataclasses import dataclass

from revtrail.history.intervals import IntervalSet
from revtrail.history.revisions import Range


@dataclass(frozen=True)
class WalkOptions:
    """The commits to traverse, and their order."""

    range: Range
    path: str = ""
    follow: bool = True
    first_parent: bool = False
    topo_order: bool = False

    @property
    def key(self) -> tuple[object, ...]:
        old, new = self.range.old, self.range.new
        ends = old and old.commit.id, new.commit.id, self.range.symmetric
        return ends, self.path, self.follow, self.first_parent, self.topo_order


@dataclass(frozen=True)
class Filters:
    """Filters on a walk's commits. `since` and `until` are inclusive commit timestamps."""

    author: str = ""
    committer: str = ""
    grep: str = ""
    since: int | None = None
    until: int | None = None
    no_merges: bool = False
    # The commits to keep, by number. None keeps all.
    numbers: IntervalSet | None = None


NO_FILTERS = Filters()
