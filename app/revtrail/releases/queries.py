"""Reads releases, and the release status of commits. Commits are identified by their number in `repo`."""

from collections.abc import Iterable

from sqlalchemy import Connection

from revtrail.errors import NotFoundError
from revtrail.history.commits import Commit
from revtrail.history.intervals import IntervalSet
from revtrail.history.refs import TAGS, shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.releases.catalog import ReleaseCatalog, load_catalog
from revtrail.releases.models import Release, ReleaseStatus
from revtrail.releases.reapplications import find_reapplication
from revtrail.shas import abbreviate_sha


def list_releases(connection: Connection, repo: Repository) -> list[Release]:
    """Return the releases and pre-releases, newest first."""
    return load_catalog(connection, repo).releases[::-1]


def find_release(connection: Connection, repo: Repository, tag: str) -> Release | None:
    return load_catalog(connection, repo).by_tag.get(tag.removeprefix(TAGS))


def get_release(connection: Connection, repo: Repository, tag: str) -> Release:
    if release := find_release(connection, repo, tag):
        return release
    raise NotFoundError(f"{repo.name} has no release named {tag}.")


def find_latest_release(connection: Connection, repo: Repository) -> Release | None:
    """Return the final release that the unreleased commits follow."""
    return load_catalog(connection, repo).latest_release


def load_first_releases(connection: Connection, repo: Repository, numbers: Iterable[int]) -> dict[int, Release]:
    """Return the first final release in which each of `numbers` is in effect. Commits without one are absent."""
    catalog = load_catalog(connection, repo)
    return {number: release for number in numbers if (release := catalog.find_first_release(number))}


def get_first_released_numbers(connection: Connection, repo: Repository, release: Release) -> IntervalSet:
    """Return the commits whose first release is `release`."""
    catalog = load_catalog(connection, repo)
    return catalog.compute_first_released_numbers(catalog.by_tag[release.tag])


def get_unreleased_numbers(connection: Connection, repo: Repository) -> IntervalSet:
    """Return the commits of the tracked branch that no final release contains."""
    return load_catalog(connection, repo).unreleased_numbers


def get_bot_bump_numbers(connection: Connection, repo: Repository) -> IntervalSet:
    """Return the version bumps of the release bots. Anyone can forge an author, so only tagged commits count."""
    if not repo.settings.release_bots:
        return IntervalSet()
    return load_catalog(connection, repo).bot_bump_numbers


def get_unreleased_range_text(connection: Connection, repo: Repository) -> str | None:
    """Return `LATEST..BRANCH`, the tracked branch alone if it has no release, or None if no branch is tracked."""
    if not repo.tracked:
        return None
    latest, branch = find_latest_release(connection, repo), shorten_ref_name(repo.tracked)
    return f"{latest.tag}..{branch}" if latest else branch


def is_in_release(connection: Connection, repo: Repository, release: Release, number: int) -> bool | None:
    """Return whether the commit `number` is in effect in `release`, or None if that is unknown."""
    if number in release.contents.numbers:
        return not load_catalog(connection, repo).is_reverted(release, number)
    return None if release.contents.is_unknown or release.contents.is_pending else False


def load_release_status(connection: Connection, repo: Repository, commit: Commit) -> ReleaseStatus | None:
    """Return the status of `commit`; None if `repo` has no release, or neither one nor the tracked branch has it."""
    catalog, number = load_catalog(connection, repo), commit.number
    first = catalog.find_first_release(number)
    undecided = _find_undecided_release(catalog, commit, first)
    caveat = f" Whether {undecided.tag} has it is unknown. {_explain_undecided(undecided)}" if undecided else ""
    if first:
        evidence = catalog.explain_membership(first, number) + _explain_later_revert(catalog, first, number) + caveat
        return ReleaseStatus("released", first, evidence, first.contents.is_probable or undecided is not None)
    if containing := catalog.find_first_containing_release(number):
        evidence = "Every release that has this commit also has its revert."
        latest = catalog.latest_release
        if latest and (copy := find_reapplication(connection, repo, commit, latest)):
            first = catalog.find_first_release(copy.number) or latest
            evidence += f" It was applied again as {abbreviate_sha(copy.sha)}, which is released in {first.tag}."
        return ReleaseStatus("reverted", containing, evidence, containing.contents.is_probable)
    if not catalog.releases:
        return None
    prerelease = next((release for release in catalog.releases if catalog.is_in_effect(release, number)), None)
    if number not in catalog.merged_numbers and not prerelease:
        return None
    if undecided:
        return ReleaseStatus("unknown", None, caveat.strip())
    latest = catalog.latest_release
    evidence = f"The latest release, {latest.tag}, does not have it." if latest else "No release has it."
    return ReleaseStatus("unreleased", None, f"It is in the pre-release {prerelease.tag}." if prerelease else evidence)


def load_combined_status(connection: Connection, repo: Repository, commits: Iterable[Commit]) -> ReleaseStatus | None:
    """Return the status of a change that was merged as `commits`: that of the one that is released last."""
    releases = load_catalog(connection, repo).final_releases
    statuses = [status for commit in commits if (status := load_release_status(connection, repo, commit))]

    def get_position(status: ReleaseStatus) -> tuple[bool, int]:
        return status.state != "reverted", releases.index(status.release) if status.release else len(releases)

    return max(statuses, key=get_position, default=None)


def find_tagged_release(connection: Connection, repo: Repository, commit: Commit) -> Release | None:
    return load_catalog(connection, repo).by_sha.get(commit.sha)


def _find_undecided_release(catalog: ReleaseCatalog, commit: Commit, first: Release | None) -> Release | None:
    """Return a release before `first` that is newer than `commit`, and whose contents are not fully known."""
    for release in catalog.final_releases:
        if release is first:
            break
        if (release.contents.is_unknown or release.contents.is_pending) and release.time >= commit.author_time:
            return release
    return None


def _explain_undecided(release: Release) -> str:
    return release.contents.explanation if release.contents.is_unknown else "No sync has searched it for backports yet."


def _explain_later_revert(catalog: ReleaseCatalog, first: Release, number: int) -> str:
    if not catalog.latest_release or not catalog.is_reverted(catalog.latest_release, number):
        return ""
    releases = catalog.final_releases[catalog.final_releases.index(first) :]
    reverting = next((release for release in releases if catalog.is_reverted(release, number)), catalog.latest_release)
    return f" It is reverted in {reverting.tag}."
