"""The tags that are releases, in chronological order."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.history.commits import Commit, load_commits
from revtrail.history.intervals import IntervalSet
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository
from revtrail.releases.mappings import list_mappings
from revtrail.releases.versions import Version, parse_version, select_release_tags


class ReleaseTag(NamedTuple):
    name: str
    time: int
    version: Version
    commit: Commit
    # The commits that it reaches in git.
    reachable: IntervalSet


def list_release_tags(connection: Connection, repo: Repository) -> list[ReleaseTag]:
    """Return the release tags, oldest first."""
    ref_set = load_ref_set(connection, repo)
    refs = {ref.short_name: ref for ref in ref_set.tags if ref.commit_id}
    names = set(select_release_tags(refs, repo.settings.release_tags))
    if not repo.settings.release_tags:  # By mapping a tag, a maintainer has said that it is a release.
        names |= {mapping.name for mapping in list_mappings(connection, repo)}
    selected = [ref for name, ref in refs.items() if name in names]
    commit_ids = {ref.commit_id for ref in selected if ref.commit_id}
    commits = {commit.sha: commit for commit in load_commits(connection, [repo], commit_ids)}
    tags = [
        ReleaseTag(
            ref.short_name,
            ref.time,
            parse_version(ref.short_name),
            commits[ref.peeled],
            ref_set.get_reachable_numbers(ref),
        )
        for ref in selected
        if ref.peeled in commits
    ]
    return _sort_chronologically(_correct_late_dates(_remove_aliases(tags)))


def _sort_chronologically(tags: list[ReleaseTag]) -> list[ReleaseTag]:
    return sorted(tags, key=lambda tag: (tag.time, tag.version, tag.name))


def _remove_aliases(tags: list[ReleaseTag]) -> list[ReleaseTag]:
    """Remove each tag such as `v2` that is on the same commit as a more specific one such as `v2.1.3`."""
    names_by_sha = defaultdict(list)
    for tag in tags:
        names_by_sha[tag.commit.sha].append(tag.name)
    return [tag for tag in tags if not any(name.startswith(f"{tag.name}.") for name in names_by_sha[tag.commit.sha])]


def _correct_late_dates(tags: list[ReleaseTag]) -> list[ReleaseTag]:
    """Date a tag that was created after a tag on a descendant by its commit, and no later than that other tag."""
    corrected: list[ReleaseTag] = []
    ancestors = IntervalSet()
    for tag in _sort_chronologically(tags):
        number, time = tag.commit.number, tag.time
        if number in ancestors:
            time = min(tag.commit.committer_time, *(other.time for other in corrected if number in other.reachable))
        corrected.append(tag._replace(time=time))
        ancestors |= tag.reachable - IntervalSet.from_range(number, number)
    return corrected
