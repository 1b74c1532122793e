"""A set of commits in terms of shas, which selects the same commits after refs move or releases are inferred again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from revtrail.history.commits import CommitLocation, get_commit_locations
from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import get_reachable_numbers
from revtrail.history.repositories import Repository
from revtrail.releases.commit_numbers import build_interval_set, load_shas

_MAX_LISTED_COMMITS = 4


class Selection(NamedTuple):
    """The commits that `tips` reach in git and `excluded` do not, without `removed`, and with `added`."""

    tips: Sequence[str]
    excluded: Sequence[str] = ()
    added: Sequence[str] = ()
    removed: Sequence[str] = ()

    @property
    def is_compact(self) -> bool:
        """Whether `query` leaves room for the terms that an audit or a comparison adds to it."""
        return len(self.added) + len(self.removed) <= _MAX_LISTED_COMMITS

    @property
    def query(self) -> str:
        terms = [
            _join_alternatives(f"range:{sha}" for sha in self.tips),
            *(f"-range:{sha}" for sha in dict.fromkeys(self.excluded)),
            *(f"-commit:{sha}" for sha in self.removed),
        ]
        query = " ".join(terms)
        return _join_alternatives([f"({query})", *(f"commit:{sha}" for sha in self.added)]) if self.added else query

    def compute_numbers(self, connection: Connection, locations: Mapping[str, CommitLocation]) -> IntervalSet:
        """Return the selected commits. Shas that are not in `locations` are ignored."""
        tips, excluded, added, removed = ([locations[sha] for sha in shas if sha in locations] for shas in self)
        numbers = get_reachable_numbers(connection, *(location.id for location in tips))
        numbers -= get_reachable_numbers(connection, *(location.id for location in excluded))
        numbers -= build_interval_set(location.number for location in removed)
        return numbers | build_interval_set(location.number for location in added)


def _join_alternatives(queries: Iterable[str]) -> str:
    operands = list(queries)
    return operands[0] if len(operands) == 1 else f"({' OR '.join(operands)})"


def build_selection(
    connection: Connection, repo: Repository, tips: Sequence[str], excluded: Sequence[str], numbers: IntervalSet
) -> Selection:
    """Return the selection of exactly `numbers`, which `tips` and `excluded` approximate."""
    locations = get_commit_locations(connection, repo, [*tips, *excluded])
    approximation = Selection(tips, excluded).compute_numbers(connection, locations)
    added, removed = numbers - approximation, approximation - numbers
    shas = load_shas(connection, repo, added | removed)
    return Selection(tips, excluded, [shas[number] for number in added], [shas[number] for number in removed])
