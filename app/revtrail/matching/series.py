"""Finds the commits that the series of a pull request became, if it was rebased or squashed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection

from revtrail.db.bulk import split_into_batches
from revtrail.formatting import HOUR
from revtrail.history.commits import Commit, list_commits
from revtrail.history.expressions import build_any_word_filter
from revtrail.history.intervals import IntervalSet
from revtrail.history.paths import load_path_summaries
from revtrail.history.reachability import load_reachabilities
from revtrail.matching.candidates import find_by_paths
from revtrail.matching.matcher import has_same_authorship, match_commits
from revtrail.matching.models import (
    CommitSet,
    Evidence,
    Match,
    MergedCommit,
    Series,
    SeriesMatch,
    SeriesMatches,
    Strength,
)
from revtrail.matching.patches import Patch, PatchComparator
from revtrail.matching.pull_numbers import parse_merged_number
from revtrail.messages.bots import is_web_flow
from revtrail.messages.identities import is_same_email, is_same_name

# A longer series is usually one that was opened against the wrong branch. It is matched only by its number.
MAX_SERIES_COMMITS = 250
_MAX_CLOCK_SKEW_SECONDS = HOUR
_WORD_BATCH_SIZE = 250


def is_committed_before(commit: Commit, source: Commit) -> bool:
    """Return whether `commit` is too old to have been made from `source`, as a backport's original is."""
    # `git am --committer-date-is-author-date` leaves no record of when the commit was made.
    has_no_date = commit.committer_time == commit.author_time and has_same_authorship(commit, source)
    return commit.committer_time < source.committer_time - _MAX_CLOCK_SKEW_SECONDS and not has_no_date


def match_series(
    connection: Connection, all_series: Sequence[Series], target: CommitSet, *, is_gitlab: bool
) -> SeriesMatches:
    matcher = _SeriesMatcher(connection, all_series, target, is_gitlab=is_gitlab)
    return SeriesMatches({series.number: matcher.list_matches(series) for series in all_series}, matcher.has_read_error)


class _SeriesMatcher:
    """Reads the index and git once for all series, as each read has a high fixed cost."""

    def __init__(
        self, connection: Connection, all_series: Sequence[Series], target: CommitSet, *, is_gitlab: bool
    ) -> None:
        self._git = target.repo.git
        self._patches = PatchComparator()
        reachabilities = load_reachabilities(connection, {series.head.id for series in all_series})
        ancestors = {series.number: reachabilities[series.head.id].to_interval_set() for series in all_series}
        self._ancestors = ancestors
        short_series = [series for series in all_series if len(series.commits) <= MAX_SERIES_COMMITS]
        commits = {commit for series in short_series for commit in series.commits if not commit.is_merge}
        self._matches = match_commits(connection, target.repo, commits, target, exhaustive=True)
        self._nonempty_ids = {row[0] for row in load_path_summaries(connection, (commit.id for commit in commits))}
        self._named = _find_naming_commits(connection, target, ancestors, is_gitlab=is_gitlab)
        squashable = [series for series in short_series if series.base and len(series.commits) > 1]
        self._patches.load_edits(map(self._build_squashed_patch, squashable))
        path_sets = {series.number: self._get_series_paths(series) for series in squashable}
        summaries = ((number, max(paths), len(paths)) for number, paths in path_sets.items() if paths)
        self._same_paths = find_by_paths(connection, summaries, target)
        self._patches.load_pairs(
            (self._build_squashed_patch(series), Patch(self._git, commit.sha))
            for series in all_series
            for commit in (*self._list_squash_candidates(series), *self._named.get(series.number, ()))
            if not commit.is_merge
        )

    @property
    def has_read_error(self) -> bool:
        return self._patches.has_read_error or self._matches.has_read_error

    def _build_squashed_patch(self, series: Series) -> Patch:
        return Patch(self._git, series.head.sha, series.base)

    def _get_series_paths(self, series: Series) -> set[str]:
        return self._patches.get_paths(self._build_squashed_patch(series))

    def _get_commit_paths(self, commit: Commit) -> set[str]:
        return self._patches.get_paths(Patch(self._git, commit.sha))

    def _list_squash_candidates(self, series: Series) -> list[Commit]:
        ancestors = self._ancestors[series.number]
        return [commit for commit in self._same_paths.get(series.number, ()) if commit.number not in ancestors]

    def _build_squash(self, series: Series, commit: Commit, evidence: Evidence) -> MergedCommit:
        differs = self._patches.is_different(self._build_squashed_patch(series), Patch(self._git, commit.sha))
        return MergedCommit(commit, series.head.sha, evidence, differs)

    def _list_copies(self, series: Series, source: Commit) -> list[MergedCommit]:
        matches = (match for match in self._matches.ranked.get(source.id, ()) if _is_same_change(source, match))
        return [
            MergedCommit(commit, source.sha, "patch-id" if differs is False else evidence, differs)
            for commit, evidence, differs in matches
            if commit.number not in self._ancestors[series.number]
        ]

    def list_matches(self, series: Series) -> list[SeriesMatch]:
        # A rebase drops merges and empty commits.
        sources = [commit for commit in series.commits if commit.id in self._nonempty_ids]
        sources = sources or [commit for commit in series.commits if not commit.is_merge]
        rebased = list(self._iter_rebased(series, sources)) if sources else []
        matches = [*rebased, *self._iter_squashed(series, sources)]
        return [*matches, *self._iter_named(series, matches)]

    def _iter_rebased(self, series: Series, sources: Sequence[Commit]) -> Iterator[SeriesMatch]:
        """Yield a match for each copy of the last commit. There are several if it was reverted and applied again."""
        for tip in self._list_copies(series, sources[0]):
            copies, strength = {tip.commit.id: tip}, Strength.COMPLETE
            for source in sources[1:]:
                if not (options := self._list_copies(series, source)):
                    strength = Strength.PARTIAL
                    continue
                nearest = min(options, key=lambda option: abs(option.commit.number - tip.commit.number))
                if not is_committed_before(nearest.commit, source):
                    copies.setdefault(nearest.commit.id, nearest)
            match = SeriesMatch(strength, list(copies.values()))
            # Exact copies cannot contain the commits that have none.
            if strength is Strength.COMPLETE or match.differs is not False:
                yield match

    def _iter_squashed(self, series: Series, sources: Sequence[Commit]) -> Iterator[SeriesMatch]:
        # `git rebase --interactive` gives a squashed commit the author date and message of the first commit.
        first_copies = {copy.commit.id: copy for source in sources[-1:] for copy in self._list_copies(series, source)}
        for commit in self._list_squash_candidates(series):
            squash, first_copy = self._build_squash(series, commit, "squashed-patch-id"), first_copies.get(commit.id)
            has_same_paths = self._get_commit_paths(commit) == self._get_series_paths(series)
            if squash.differs is False:
                yield SeriesMatch(Strength.COMPLETE, [squash])
            elif first_copy and first_copy.differs is not False and has_same_paths:
                yield SeriesMatch(Strength.PARTIAL, [squash._replace(evidence=first_copy.evidence)])

    def _iter_named(self, series: Series, matches: Sequence[SeriesMatch]) -> Iterator[SeriesMatch]:
        """Yield the matches in which a commit message has the request's number.

        The number alone is not enough: a commit that was imported from another project has that project's numbers.
        """
        complete = [match for match in matches if match.strength is Strength.COMPLETE]
        for commit in self._named.get(series.number, ()):
            if commit.is_merge:
                merge = MergedCommit(commit, series.head.sha, "pull-number", False)
                merged = (match for match in matches if match.tip.sha in commit.parent_shas[1:])
                yield from (SeriesMatch(Strength.NAMED, [merge, *match.commits]) for match in merged)
            elif containing := [match for match in complete if commit in (copy.commit for copy in match.commits)]:
                for match in containing:
                    copies = [copy._replace(evidence="pull-number") for copy in match.commits]
                    yield SeriesMatch(Strength.NAMED, copies)
            elif (squash := self._build_squash(series, commit, "pull-number")).differs is False:
                yield SeriesMatch(Strength.NAMED, [squash])
            elif self._is_probable_squash(series, commit):
                # An exact copy outranks it, as a follow-up commit can name the request too.
                is_named = squash.differs is None and is_web_flow(commit.committer_email)
                yield SeriesMatch(Strength.NAMED if is_named else Strength.COMPLETE, [squash])

    def _is_probable_squash(self, series: Series, commit: Commit) -> bool:
        """Return whether `commit` has two of a path, an author and a subject of `series`, or is GitHub's squash."""
        paths, series_paths = self._get_commit_paths(commit), self._get_series_paths(series)
        if paths and paths == series_paths and is_web_flow(commit.committer_email):
            return True
        sources = [source for source in series.commits if not source.is_merge]
        has_author = any(
            is_same_email(commit.author_email, source.author_email)
            or is_same_name(commit.author_name, source.author_name)
            for source in sources
        )
        subject = commit.subject.rpartition(" (")[0]
        has_subject = any(source.subject in (subject, commit.subject) for source in sources)
        return bool(paths & series_paths) + has_author + has_subject >= 2


def _is_same_change(source: Commit, match: Match) -> bool:
    """Return whether `match` is strong enough to call a request merged. Unrelated commits can share a Change-Id."""
    if match.differs is False or match.matched_by != "change-id":
        return match.is_certain
    return source.subject == match.commit.subject or is_same_email(source.author_email, match.commit.author_email)


def _find_naming_commits(
    connection: Connection, target: CommitSet, ancestors: Mapping[int, IntervalSet], *, is_gitlab: bool
) -> dict[int, set[Commit]]:
    """Return the commits of `target` that name each request number in `ancestors`, except that request's ancestors."""
    named = defaultdict(set)
    for words in split_into_batches(map(str, ancestors), _WORD_BATCH_SIZE):
        for commit in list_commits(connection, target.repo, build_any_word_filter(connection, words)):
            number = parse_merged_number(commit.message, is_gitlab=is_gitlab) or 0
            if number in ancestors and commit.number in target.numbers and commit.number not in ancestors[number]:
                named[number].add(commit)
    return named
