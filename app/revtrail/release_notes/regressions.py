"""Known regressions: commits that a later fix names as the cause of a bug."""

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from revtrail.history.commits import Commit
from revtrail.history.relations import Reference, load_references
from revtrail.history.repositories import Repository
from revtrail.messages.references import FIX_KINDS
from revtrail.releases.catalog import ReleaseCatalog, load_catalog
from revtrail.releases.models import Release


class Regression(NamedTuple):
    # From the fix to the commit that caused the bug.
    reference: Reference
    introduced_in: Release | None
    fixed_in: Release | None
    # False for a fix that is neither on the tracked branch nor in a release, such as a pull request's.
    is_fix_merged: bool
    # A release has the fix together with its revert.
    is_fix_reverted: bool

    @property
    def is_implied(self) -> bool:
        return self.reference.kind == "implied-fix"


def _build_regression(catalog: ReleaseCatalog, reference: Reference, fixed_in: Release | None) -> Regression:
    is_released = catalog.find_first_containing_release(reference.number) is not None
    return Regression(
        reference,
        introduced_in=catalog.find_first_release(reference.target_number),
        fixed_in=fixed_in,
        is_fix_merged=is_released or reference.number in catalog.merged_numbers,
        is_fix_reverted=not fixed_in
        and any(catalog.is_reverted(release, reference.number) for release in catalog.releases),
    )


def list_commit_regressions(connection: Connection, repo: Repository, commit: Commit) -> list[Regression]:
    """Return the regressions that `commit` introduces or fixes, oldest fix first."""
    catalog = load_catalog(connection, repo)
    return [
        _build_regression(catalog, reference, catalog.find_first_release(reference.number))
        for reference in load_references(connection, repo, FIX_KINDS, commit.id)
    ]


# A Repository represents one generation, so an entry is valid for the lifetime of its key.
_fix_cache: WeakKeyDictionary[Repository, list[Reference]] = WeakKeyDictionary()


def _load_merged_fixes(connection: Connection, repo: Repository, catalog: ReleaseCatalog) -> Iterable[Reference]:
    """Return the fixes on the tracked branch or in a release. A backport is represented by its original."""
    if (fixes := _fix_cache.get(repo)) is None:
        copies = {backport.copy for release in catalog.releases for backport in release.contents.backports.values()}
        fixes = _fix_cache[repo] = [
            fix
            for fix in load_references(connection, repo, FIX_KINDS)
            if fix.sha not in copies
            and (fix.number in catalog.merged_numbers or catalog.find_first_containing_release(fix.number))
        ]
    return fixes


def list_known_regressions(connection: Connection, repo: Repository, release: Release) -> list[Regression]:
    """Return the regressions whose cause is in effect in `release` and whose fix is not, oldest fix first.

    `fixed_in` is the first later release with the fix, preferably on the same maintenance line.
    """
    catalog = load_catalog(connection, repo)
    later_releases = [
        other
        for other in catalog.releases[catalog.releases.index(release) + 1 :]
        if not other.is_prerelease and other.contents.base_number >= release.contents.base_number
    ]
    later_releases.sort(key=lambda other: other.contents.base_number)
    fixes = [
        fix for fix in _load_merged_fixes(connection, repo, catalog) if catalog.is_in_effect(release, fix.target_number)
    ]
    # A fix that was reverted and applied again has two commits.
    applied = {(fix.target_id, fix.subject) for fix in fixes if catalog.is_in_effect(release, fix.number)}
    return [
        _build_regression(
            catalog, fix, next((other for other in later_releases if catalog.is_in_effect(other, fix.number)), None)
        )
        for fix in fixes
        if (fix.target_id, fix.subject) not in applied
    ]
