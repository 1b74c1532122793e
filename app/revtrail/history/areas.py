"""Assigns a commit to an area of the source tree, by which release notes group the commits without a type. No I/O."""

from collections import Counter
from collections.abc import Iterable

from revtrail.git.repository import decode_name

AREA_ATTRIBUTE = "area"
_AREA_DEPTH = 2
_MAX_AREA_LENGTH = 200
# A change to the code usually updates these too, so they decide only if it changes no other directory.
_SUPPORT_DIRECTORIES = frozenset({b"test", b"tests", b"doc", b"docs", b"documentation", b"examples"})


def find_area(paths: Iterable[bytes]) -> str | None:
    """Return the directory in which most of `paths` are: "" for the root, or None if there is no path."""
    path_counts: Counter[bytes] = Counter()
    for directory, path_count in Counter(path.rpartition(b"/")[0] for path in paths).items():
        names = directory.split(b"/")
        path_counts[names[0] if names[0].lower() in _SUPPORT_DIRECTORIES else b"/".join(names[:_AREA_DEPTH])] += (
            path_count
        )

    def rank_area(area: bytes) -> tuple[bool, bool, int, bytes]:
        return bool(area), area.lower() not in _SUPPORT_DIRECTORIES, path_counts[area], area

    return decode_name(max(path_counts, key=rank_area))[:_MAX_AREA_LENGTH] if path_counts else None
