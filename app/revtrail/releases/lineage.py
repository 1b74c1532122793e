"""The history of a revision, with each snapshot in it replaced by the commits that it contains."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.history.commits import get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.refs import Ref, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.revisions import Revision, resolve_revision
from revtrail.releases.catalog import load_catalog
from revtrail.releases.mappings import SnapshotMapping, list_mappings
from revtrail.releases.models import Release


class SnapshotBase(NamedTuple):
    """A snapshot and its base commit, from a manual mapping or else from the inference of a release."""

    name: str
    snapshot: str
    sha: str
    source: SnapshotMapping | Release


@dataclass(frozen=True)
class Lineage:
    repo: Repository
    revision: Revision
    # The commits reachable from `revision` in git.
    reachable: IntervalSet
    bases: list[SnapshotBase] = field(default_factory=list)
    # The commits reachable from the snapshots of `bases`.
    snapshots: IntervalSet = field(default_factory=IntervalSet)
    # The commits that those snapshots contain, as numbers in the upstream repository.
    development: IntervalSet = field(default_factory=IntervalSet)
    warnings: list[str] = field(default_factory=list)

    @property
    def is_snapshot(self) -> bool:
        return self.revision.commit.number in self.snapshots

    @property
    def tip_shas(self) -> list[str]:
        return [self.revision.commit.sha, *(base.sha for base in self.bases)]

    @property
    def full_history(self) -> IntervalSet:
        """The git and development history. Valid only if both are in one repository."""
        return self.reachable | self.development

    def drop_bases(self) -> Lineage:
        return Lineage(self.repo, self.revision, self.reachable)


def load_lineage(connection: Connection, repo: Repository, revision: Revision, upstream: Repository) -> Lineage:
    """Load the history of `revision`. `upstream`, which may be `repo`, has the development history."""
    git_lineage = Lineage(repo, revision, get_reachable_numbers(connection, revision.commit.id))
    bases = _load_snapshot_bases(connection, git_lineage, upstream)
    snapshots = get_commit_locations(connection, repo, bases)
    applied, covered, development = [], IntervalSet(), IntervalSet()
    # Newest first, because a snapshot supersedes its ancestors.
    for sha, (commit_id, number) in sorted(snapshots.items(), key=lambda item: -item[1].number):
        is_applicable = number in git_lineage.reachable and number not in covered
        if is_applicable and (contents := _load_snapshot_contents(connection, upstream, bases[sha])):
            applied.append(bases[sha])
            covered |= get_reachable_numbers(connection, commit_id)
            development |= contents
    if not applied:
        return git_lineage
    series = {_get_series_prefix(base.name) for base in applied}
    unmapped_tags = list_reachable_tags(connection, repo, git_lineage.reachable - covered)
    later = [tag for tag in unmapped_tags if _get_series_prefix(tag.short_name) in series]
    if any(tag.peeled == revision.commit.sha for tag in later):
        return git_lineage  # An older snapshot's base does not apply to an unmapped snapshot.
    warnings = [
        f"{revision.name} also contains {tag.short_name}, a newer unmapped tag: it counts as an ordinary commit."
        for tag in later[:1]
    ]
    return Lineage(repo, revision, git_lineage.reachable, applied, covered, development, warnings)


def _load_snapshot_bases(connection: Connection, lineage: Lineage, upstream: Repository) -> dict[str, SnapshotBase]:
    """Return the bases that may apply to `lineage`, by snapshot sha. A mapping overrides an inference."""
    catalog, releases = load_catalog(connection, upstream), list[Release]()
    if lineage.repo.id != upstream.id:
        releases = catalog.releases
    elif lineage.revision.commit.number not in catalog.merged_numbers:
        releases = [release for release in catalog.releases if release.number in lineage.reachable]
    bases = {
        release.sha: SnapshotBase(release.tag, release.sha, release.base, release)
        for release in releases
        if release.base and release.contents.is_snapshot
    }
    for repo in dict.fromkeys((lineage.repo, upstream)):
        for mapping in list_mappings(connection, repo):
            bases[mapping.snapshot] = SnapshotBase(mapping.name, mapping.snapshot, mapping.sha, mapping)
    return bases


def _load_snapshot_contents(connection: Connection, upstream: Repository, base: SnapshotBase) -> IntervalSet:
    if isinstance(base.source, Release):
        return base.source.contents.numbers
    locations = get_commit_locations(connection, upstream, [base.sha]).values()
    return get_reachable_numbers(connection, *(location.id for location in locations))


def load_tag_history(connection: Connection, repo: Repository, tag: Ref) -> IntervalSet:
    """Return the commits that `tag` reaches in git, and those that it contains as a release or a snapshot."""
    if not tag.commit_id:
        return IntervalSet()
    history = load_lineage(connection, repo, resolve_revision(connection, repo, tag.name), repo).full_history
    release = load_catalog(connection, repo).by_sha.get(tag.peeled)
    return history | release.contents.numbers if release else history


def load_tag_contents(connection: Connection, repo: Repository) -> dict[Ref, IntervalSet]:
    """Return the commits that each tag contains: a release's contents, a mapped snapshot's history, or its own."""
    refs, releases = load_ref_set(connection, repo), load_catalog(connection, repo).by_sha
    contents_by_sha = {sha: release.contents.numbers for sha, release in releases.items() if release.base}
    for mapping in list_mappings(connection, repo):
        if mapping.snapshot not in contents_by_sha:
            base = SnapshotBase(mapping.name, mapping.snapshot, mapping.sha, mapping)
            contents_by_sha[mapping.snapshot] = _load_snapshot_contents(connection, repo, base)
    return {tag: contents_by_sha.get(tag.peeled) or refs.get_reachable_numbers(tag) for tag in refs.tags}


def _get_series_prefix(name: str) -> str:
    """Return the prefix of `name` before its first digit, which identifies a release series."""
    return re.split("[0-9]", name, maxsplit=1)[0]


def list_reachable_tags(connection: Connection, repo: Repository, numbers: IntervalSet) -> list[Ref]:
    """Return the tags on `numbers`, descendants first, regardless of dates."""
    if not numbers:
        return []
    refs = load_ref_set(connection, repo)
    # A commit's number is the highest in its history.
    tag_numbers = {tag: refs.get_reachable_numbers(tag).bounds[-1] - 1 for tag in refs.tags if tag.commit_id}
    return sorted((tag for tag in tag_numbers if tag_numbers[tag] in numbers), key=lambda tag: -tag_numbers[tag])
