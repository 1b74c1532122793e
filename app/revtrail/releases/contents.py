"""Combines reachability, stored inferences and manual mappings into the contents of each release."""

from bisect import bisect_left
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, select

from revtrail.history.commits import get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import load_reachabilities
from revtrail.history.refs import load_ref_set, shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.releases.commit_numbers import build_interval_set, load_shas
from revtrail.releases.copies import load_backports_by_copy
from revtrail.releases.mappings import SnapshotMapping, list_mappings
from revtrail.releases.models import Backport, ReleaseContents
from revtrail.releases.tables import release_branch_commits, snapshot_inferences
from revtrail.releases.tags import ReleaseTag
from revtrail.shas import abbreviate_sha


class ContentsLoader:
    """Loads everything that the contents of `tags` depend on, in a fixed number of queries."""

    def __init__(self, connection: Connection, repo: Repository, tags: Collection[ReleaseTag]) -> None:
        self._branch = shorten_ref_name(repo.tracked or "HEAD")
        self._merged = load_ref_set(connection, repo).merged_numbers
        self._mappings = {mapping.snapshot: mapping for mapping in list_mappings(connection, repo)}
        inferences = connection.execute(select(snapshot_inferences).filter_by(repo_id=repo.id))
        self._inferences = {row.snapshot: row for row in inferences}
        branch_commits = connection.execute(select(release_branch_commits).filter_by(repo_id=repo.id)).all()
        self._searched_shas = {row.sha for row in branch_commits}
        bases = {row.base for row in self._inferences.values() if row.base}
        bases |= {mapping.sha for mapping in self._mappings.values()}
        shas = {sha for row in self._inferences.values() for sha in (*row.backports, *row.omissions)}
        locations = get_commit_locations(connection, repo, shas | bases)
        self._numbers = {sha: location.number for sha, location in locations.items()}
        reachabilities = load_reachabilities(connection, [locations[sha].id for sha in bases & locations.keys()])
        self._histories = {sha: reachabilities[locations[sha].id].to_interval_set() for sha in bases & locations.keys()}
        self._backports_by_copy = load_backports_by_copy(connection, repo, branch_commits, self._merged)
        self._copy_numbers = sorted(self._backports_by_copy)
        merge_bases = {shared.bounds[-1] - 1 for tag in tags if (shared := tag.reachable & self._merged)}
        self._merge_base_shas = load_shas(connection, repo, merge_bases)

    def build_contents(self, tag: ReleaseTag) -> ReleaseContents:
        sha = tag.commit.sha
        if tag.commit.number in self._merged or not self._merged:
            explanation = f"The tag is on {self._branch}." if self._merged else "No branch is tracked."
            backports = self._find_backports(tag)
            numbers = tag.reachable | build_interval_set(backports) if backports else tag.reachable
            return ReleaseContents(sha, "ancestry", explanation, numbers, tag.commit.number, backports)
        if (mapping := self._mappings.get(sha)) and mapping.sha in self._histories:
            return self._build_mapped_contents(mapping)
        if shared := tag.reachable & self._merged:
            return self._build_branch_contents(tag, shared)
        return self._build_snapshot_contents(self._inferences.get(sha))

    def _is_merged(self, sha: str) -> bool:
        return sha in self._numbers and self._numbers[sha] in self._merged

    def _build_mapped_contents(self, mapping: SnapshotMapping) -> ReleaseContents:
        base = mapping.sha
        explanation = f"The tag is a snapshot, which {mapping.mapped_by} mapped to {abbreviate_sha(base)}."
        return ReleaseContents(
            base, "manual", explanation, self._histories[base], self._numbers[base], is_snapshot=True
        )

    def _find_backports(self, tag: ReleaseTag) -> dict[int, Backport]:
        """Return by number the originals that `tag` does not reach, of the copies that it does."""
        copies = self._copy_numbers
        return {
            number: backport
            for start, stop in tag.reachable.iter_intervals()
            for copy_number in copies[bisect_left(copies, start) : bisect_left(copies, stop)]
            for number, backport in self._backports_by_copy[copy_number].items()
            if number not in tag.reachable
        }

    def _build_branch_contents(self, tag: ReleaseTag, shared: IntervalSet) -> ReleaseContents:
        base_number, backports = shared.bounds[-1] - 1, self._find_backports(tag)
        base = self._merge_base_shas[base_number]
        return ReleaseContents(
            base,
            "merge-base",
            f"The tag is on a branch that leaves {self._branch} at {abbreviate_sha(base)}.",
            tag.reachable | build_interval_set(backports),
            base_number,
            backports,
            is_pending=tag.commit.sha not in self._searched_shas,
        )

    def _build_snapshot_contents(self, row: Any) -> ReleaseContents:
        # A force-push may have removed the base since the inference.
        if row is None or (row.base and not self._is_merged(row.base)):
            explanation = f"The tag is a snapshot, which no sync has compared with {self._branch} yet."
            return ReleaseContents(None, "unknown", explanation, is_snapshot=True, is_pending=True)
        if row.base is None:
            explanation = f"The tag is a snapshot, and no commit of {self._branch} matches its files."
            return ReleaseContents(None, "unknown", explanation, is_snapshot=True)
        backports = {self._numbers[sha]: Backport(sha, "contents") for sha in row.backports if self._is_merged(sha)}
        omissions = {self._numbers[sha]: sha for sha in row.omissions if sha in self._numbers}
        explanation = (
            f"The tag is a snapshot of {abbreviate_sha(row.base)}: {row.same_file_count:,} of {row.file_count:,} "
            "files are identical"
        )
        explanation += ", and this clone lacks the contents of the others." if row.missing_blob else "."
        return ReleaseContents(
            row.base,
            "probable" if row.missing_blob else "contents",
            explanation,
            (self._histories[row.base] | build_interval_set(backports)) - build_interval_set(omissions),
            self._numbers[row.base],
            backports,
            omissions,
            is_snapshot=True,
        )
