"""Finds the release that each release follows, and the range between them. No I/O."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator

from revtrail.releases.models import Release, ReleaseContents
from revtrail.releases.tags import ReleaseTag
from revtrail.releases.versions import Version, parse_component


class _ReleaseSequence:
    """Finds the release that each one follows, among those that were added before it."""

    def __init__(self) -> None:
        self._by_version: list[Release] = []
        self._newest: Release | None = None

    def add_release(self, release: Release) -> None:
        insort(self._by_version, release, key=lambda other: other.version)
        if self._newest is None or release.contents.base_number >= self._newest.contents.base_number:
            self._newest = release

    def find_previous(self, version: Version, contents: ReleaseContents) -> Release | None:
        """Return the highest lower version or, if the version scheme has changed, the release with the newest base."""
        newest = self._newest
        if newest and newest.version >= version:
            base_number = newest.contents.base_number
            is_descendant = base_number in contents.numbers and base_number < contents.base_number
            if is_descendant or newest.version == version:
                return newest
        index = bisect_left(self._by_version, version, key=lambda other: other.version)
        return self._by_version[index - 1] if index else None


def build_releases(entries: Iterable[tuple[ReleaseTag, ReleaseContents]]) -> Iterator[Release]:
    """Yield a release for each of `entries`, which are in chronological order. Components are independent."""
    entries = list(entries)
    has_final_release = any(tag.version.is_final for tag, _ in entries)
    sequences: dict[str, tuple[_ReleaseSequence, _ReleaseSequence]] = defaultdict(
        lambda: (_ReleaseSequence(), _ReleaseSequence())
    )
    known_starts: dict[str, Release | None] = {}
    previous_by_identity: dict[tuple[str, str, Version], Release | None] = {}
    for tag, contents in entries:
        component = parse_component(tag.name)
        all_releases, final_releases = sequences[component]
        is_prerelease = has_final_release and not tag.version.is_final
        previous = (all_releases if is_prerelease else final_releases).find_previous(tag.version, contents)
        # `v1.2` and `1.2` on one commit name one release, so neither follows the other.
        previous = previous_by_identity.setdefault((component, tag.commit.sha, tag.version), previous)
        # The range starts at the nearest previous release whose contents are known.
        start = known_starts[previous.tag] if previous else None
        range_text, numbers = None, contents.numbers
        if contents.base:
            range_text = tag.name
            if not contents.is_snapshot:
                numbers = tag.reachable  # A backport counts once, as its copy.
            if start and start.contents.numbers & numbers:
                range_text, numbers = f"{start.tag}..{tag.name}", numbers - start.contents.numbers
        previous_tag = previous.tag if previous else None
        release = Release(
            tag.name,
            tag.commit.sha,
            tag.commit.number,
            tag.time,
            tag.version,
            is_prerelease,
            contents,
            previous_tag,
            range_text,
            numbers,
        )
        known_starts[tag.name] = release if contents.base else start
        all_releases.add_release(release)
        if not is_prerelease:
            final_releases.add_release(release)
        yield release
