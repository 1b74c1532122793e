"""Resolves a range for audits, search, logs, tickets, forks and notes. A release stands for its contents."""

from dataclasses import dataclass, field

from sqlalchemy import Connection

from revtrail.errors import ConflictError, InvalidInputError, NotFoundError
from revtrail.history import revisions
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.refs import load_ref_set, shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.releases.catalog import load_catalog
from revtrail.releases.lineage import Lineage, SnapshotBase, list_reachable_tags, load_lineage
from revtrail.releases.mappings import SnapshotMapping, sort_releases_first
from revtrail.releases.queries import get_unreleased_range_text, list_releases
from revtrail.releases.selections import Selection, build_selection
from revtrail.shas import FULL_SHA


class NoCommonHistoryError(ConflictError):
    """`tag`, in `snapshot_repo`, is the most likely snapshot; `development` is the other end of the range."""

    def __init__(self, connection: Connection, old: Lineage, new: Lineage) -> None:
        on_tracked = old.full_history & load_ref_set(connection, old.repo).merged_numbers
        detached, other = (new, old) if on_tracked else (old, new)
        tags = sort_releases_first(list_reachable_tags(connection, detached.repo, detached.reachable))
        self.snapshot_repo, self.development = detached.repo, other
        self.tag = tags[0].short_name if tags else None
        self.explanation = (
            f"{old.revision.name} and {new.revision.name} have no common history, so every commit would count as new. "
            f"If {self.tag or 'one of them'} is a squashed snapshot, a maintainer can map it to its development commit."
        )
        super().__init__(f"{self.explanation} See `revtrail snapshot suggest {self.tag or 'TAG'}`.")


@dataclass(frozen=True)
class CommitRange:
    """The commits that `new` contains and `old` does not."""

    repo: Repository
    text: str
    # The sha of each end as git resolves it.
    old: str | None
    new: str
    selection: Selection
    # The commits that `new` contains.
    history: IntervalSet
    numbers: IntervalSet
    # The snapshots that were replaced by their contents.
    bases: list[SnapshotBase] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def mappings(self) -> list[SnapshotMapping]:
        return [base.source for base in self.bases if isinstance(base.source, SnapshotMapping)]

    @property
    def query(self) -> str:
        """The search query, with full shas so that it selects the same commits after refs move."""
        if self.selection.is_compact:
            return self.selection.query
        return f"range:{self.old}..{self.new}" if self.old else build_contents_query(self.new)


def build_contents_query(sha: str) -> str:
    """Return the query for the contents of the snapshot `sha`. Without the suffix, it would select its ancestors."""
    return f"range:{sha}~0"


def resolve_range(connection: Connection, repo: Repository, text: str) -> CommitRange:
    """Resolve `text`: `A..B`, or a revision with all its history. Raise if the ends have no common history."""
    if repo.index_digest is None:
        raise NotFoundError(f"The first sync of {repo.name} has not finished, so no commit is indexed yet.")
    text = text.strip()
    ends = revisions.resolve_range(connection, repo, text)
    if ends.symmetric:
        raise InvalidInputError(f"Cannot use the three-dot range {text}: write A..B for the commits that B adds to A.")
    old, new = _load_lineages(connection, repo, ends)
    if old and not (new.development or new.reachable) & old.full_history:
        raise NoCommonHistoryError(connection, old, new)
    warnings = [*(old.warnings if old else ()), *new.warnings]
    if old and old.revision.commit != new.revision.commit and not new.full_history - old.full_history:
        warnings.append(
            f"{old.revision.name} contains all of {new.revision.name}. "
            f"For what it adds, write {new.revision.name}..{old.revision.name}."
        )
    if repo.tracked and not new.full_history & load_ref_set(connection, repo).merged_numbers:
        warnings.append(
            f"{new.revision.name} has no common history with {shorten_ref_name(repo.tracked)}. If it comes from "
            "squashed snapshots, these are not the commits that were reviewed: map the snapshots to audit those."
        )
    numbers = _subtract_lineage(connection, new, old)
    excluded = [*(old.tip_shas if old else ()), *(base.snapshot for base in new.bases)]
    return CommitRange(
        repo,
        text,
        old=old.revision.commit.sha if old else None,
        new=new.revision.commit.sha,
        selection=build_selection(connection, repo, new.tip_shas, excluded, numbers),
        history=new.full_history,
        numbers=numbers,
        bases=list(dict.fromkeys([*(old.bases if old else ()), *new.bases])),
        warnings=warnings,
    )


def resolve_range_numbers(connection: Connection, repo: Repository, text: str) -> IntervalSet:
    """Return the commits of `resolve_range`, but also accept `A...B` and ends without common history.

    A lone full sha selects its ancestors in git, which is what a `Selection` relies on.
    """
    ends = revisions.resolve_range(connection, repo, text)
    return ends.get_commit_numbers(connection) if FULL_SHA.fullmatch(text) else compute_numbers(connection, repo, ends)


def compute_numbers(connection: Connection, repo: Repository, ends: revisions.Range) -> IntervalSet:
    old, new = _load_lineages(connection, repo, ends)
    numbers = _subtract_lineage(connection, new, old)
    return numbers | _subtract_lineage(connection, old, new) if old and ends.symmetric else numbers


def _load_lineages(connection: Connection, repo: Repository, ends: revisions.Range) -> tuple[Lineage | None, Lineage]:
    new = load_lineage(connection, repo, ends.new, repo)
    old = load_lineage(connection, repo, ends.old, repo) if ends.old else None
    # The base alone would add all development history to what git sees as a short range.
    if old and not new.is_snapshot and not new.development & old.full_history and new.reachable & old.reachable:
        new = new.drop_bases()
    return old, new


def _subtract_lineage(connection: Connection, new: Lineage, old: Lineage | None) -> IntervalSet:
    numbers = new.full_history - new.snapshots
    if old is None:
        return numbers
    release = load_catalog(connection, old.repo).by_sha.get(old.revision.commit.sha)
    # A release on a branch also contains the originals of its backports, which git does not reach from it.
    return numbers - old.full_history - (release.contents.numbers if release else IntervalSet())


def list_recent_ranges(connection: Connection, repo: Repository, limit: int) -> list[str]:
    """Return the unreleased range, the ranges of up to `limit` releases, newest first, and the tracked branch."""
    if not (unreleased := get_unreleased_range_text(connection, repo)):
        return []
    ranges = [release.range_text for release in list_releases(connection, repo) if release.range_text][:limit]
    # With nothing unreleased, the first range would be empty.
    first = [unreleased] if load_catalog(connection, repo).unreleased_numbers else []
    return list(dict.fromkeys([*first, *ranges, shorten_ref_name(repo.tracked or "HEAD")]))


def resolve_single_commit_range(connection: Connection, repo: Repository, text: str) -> CommitRange:
    commit = revisions.resolve_revision(connection, repo, text.strip()).commit
    history = get_reachable_numbers(connection, commit.id)
    numbers = IntervalSet.from_range(commit.number, commit.number)
    selection = Selection([commit.sha], commit.parent_shas)
    return CommitRange(repo, text.strip(), None, commit.sha, selection, history, numbers)
