"""The list of the tracked branch's authors and reviewers, and each person's profile."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row

from revtrail.analytics.aggregation import (
    PersonTotals,
    build_commit_count_query,
    choose_periods,
    format_month,
    load_person_totals,
)
from revtrail.analytics.aliases import PersonRef, choose_display_name, load_display_names
from revtrail.audit.models import MERGED_BY_OTHER_QUERY, NO_REVIEW_SOURCE_QUERY, OUTCOMES
from revtrail.db.bulk import select_integers
from revtrail.db.database import limit_query_time
from revtrail.errors import NotFoundError
from revtrail.history.columns import COMMIT, IDENTITY
from revtrail.history.identities import (
    IdentityVariant,
    count_commits_by_person,
    count_uses,
    find_person_keys,
    load_identity_variants,
    load_roles,
)
from revtrail.history.paths import load_commit_ids_by_path
from revtrail.history.people import Role, select_matching_identities
from revtrail.history.refs import shorten_ref_name
from revtrail.history.repositories import Repository
from revtrail.messages.identities import normalize_email
from revtrail.pagination import Page, paginate_items
from revtrail.reviews.evidence.coverage import load_covered_ranges
from revtrail.search.commits import AGGREGATE_TIMEOUT_SECONDS, CommitCount, join_queries_with_and, select_matches
from revtrail.search.grammar import quote_value
from revtrail.search.periods import MONTH, Period
from revtrail.summaries.schemas.commits import Person

Order = Literal["authored", "reviewed", "recent", "id"]
_SORT_KEYS: dict[Order, Callable[[PersonTotals], tuple[int, ...]]] = {
    "authored": lambda totals: (-totals.authored, -totals.reviewed),
    "reviewed": lambda totals: (-totals.reviewed, -totals.authored),
    "recent": lambda totals: (-totals.last_month, -totals.authored),
    "id": lambda _: (),
}

_MAX_PROFILE_ITEMS = 10
_AREA_DEPTH = 2


def build_tracked_branch_query(repo: Repository) -> str:
    return f"branch:{quote_value(shorten_ref_name(repo.tracked))}" if repo.tracked else "is:merged"


class PersonQueries(NamedTuple):
    repo: Repository
    key: str

    def build_role_query(self, role: str) -> str:
        return f"{role}:{quote_value('=' + self.key)}"

    @property
    def authored_query(self) -> str:
        return join_queries_with_and(build_tracked_branch_query(self.repo), self.build_role_query("author"))

    @property
    def reviewed_query(self) -> str:
        """The query for reviewed commits, excluding self-reviews."""
        reviewer_query, author_query = self.build_role_query("reviewer"), self.build_role_query("author")
        return join_queries_with_and(build_tracked_branch_query(self.repo), reviewer_query, f"-{author_query}")


class CommitStats(BaseModel, CommitCount):
    dco: dict[str, CommitCount] = Field(description="By verdict: fail, warn, pass and exempt.")
    review: dict[str, CommitCount] = Field(description="By review: none, self and independent.")
    merged_by_other: CommitCount = Field(description="Those with no review that someone other than the author merged.")
    without_review_source: CommitCount = Field(description="Those that no source of reviews covers. Rates omit them.")

    @property
    def signoff_rate(self) -> float | None:
        """The fraction of non-exempt commits that do not fail the DCO check."""
        evaluated_count = self.commits - self.dco["exempt"].commits
        return 1 - self.dco["fail"].commits / evaluated_count if evaluated_count else None

    @property
    def covered_count(self) -> int:
        """The number of commits that a source of reviews covers."""
        return self.commits - self.without_review_source.commits

    @property
    def unreviewed(self) -> CommitCount:
        """The commits with no review, although a source covers them."""
        count, uncovered_count = self.review["none"], self.without_review_source.commits
        query = join_queries_with_and(count.query, "has:review-source" if uncovered_count else "")
        return CommitCount(commits=count.commits - uncovered_count, query=query)

    @property
    def review_rate(self) -> float | None:
        return self.review["independent"].commits / self.covered_count if self.covered_count else None


def _has_review_source(row: Row[Any], covered_ranges: Sequence[range]) -> bool:
    """Evaluate `HAS_REVIEW_SOURCE` for a row of counts."""
    if row.review_state != "none" or row.pull_reviews:
        return bool(row.review_state != "none" or row.pull_reviews == "imported")
    month_start = Period(row.month, MONTH).start
    return any(month_start in times for times in covered_ranges)


def build_commit_stats(rows: Iterable[Row[Any]], query: str, covered_ranges: Sequence[range]) -> CommitStats:
    """Aggregate `rows`, the result of `build_commit_count_query` for the commits that match `query`."""
    verdicts: Counter[str] = Counter()
    reviews: Counter[str] = Counter()
    merged_count = uncovered_count = 0
    for row in rows:
        verdicts[row.verdict] += row.commits
        reviews[row.review_state] += row.commits
        merged_count += row.commits if row.is_merged_by_other and row.review_state == "none" else 0
        uncovered_count += 0 if _has_review_source(row, covered_ranges) else row.commits

    def build_counts(requirement: str, count_by_state: Counter[str]) -> dict[str, CommitCount]:
        return {
            outcome.state: CommitCount(
                commits=count_by_state[outcome.state], query=join_queries_with_and(query, outcome.query)
            )
            for outcome in OUTCOMES
            if outcome.requirement == requirement
        }

    return CommitStats(
        commits=verdicts.total(),
        query=query,
        dco=build_counts("dco", verdicts),
        review=build_counts("review", reviews),
        merged_by_other=CommitCount(
            commits=merged_count, query=join_queries_with_and(query, "-has:review", MERGED_BY_OTHER_QUERY)
        ),
        without_review_source=CommitCount(
            commits=uncovered_count, query=join_queries_with_and(query, NO_REVIEW_SOURCE_QUERY)
        ),
    )


def group_by_period(rows: Iterable[Row[Any]], periods: Sequence[Period]) -> dict[Period, list[Row[Any]]]:
    """Group `rows` by their first column, a month that must be in one of `periods`."""
    grouped: dict[Period, list[Row[Any]]] = {period: [] for period in periods}
    for row in rows:
        grouped[Period.from_month(row[0], periods[0].months)].append(row)
    return grouped


def restrict_to_period(query: str, period: Period) -> str:
    return join_queries_with_and(query, f"authored:{period.name}")


class Contributor(PersonRef):
    authored: CommitCount
    reviewed: CommitCount = Field(description="Commits by others.")
    first_month: str = Field(description="The author month, in UTC, of the first commit that they wrote or reviewed.")
    last_month: str


def list_people(
    connection: Connection, repo: Repository, text: str, order: Order, limit: int, cursor: str | None
) -> Page[Contributor]:
    """Return a page of contributors, filtered by `text`: an email or parts of a name, as for `author:`."""
    totals = load_person_totals(connection, repo)
    keys = set(totals)
    if text.strip():
        name_filter = IDENTITY.id.in_(select_matching_identities(text).correlate(None))
        keys &= set(find_person_keys(connection, repo, name_filter))
    page = paginate_items(sorted(keys, key=lambda key: (_SORT_KEYS[order](totals[key]), key)), limit, cursor)
    names = load_display_names(connection, repo, page.items)
    return Page([_build_contributor(repo, key, names[key], totals[key]) for key in page.items], page.total, page.next)


def _build_contributor(repo: Repository, key: str, name: str, totals: PersonTotals) -> Contributor:
    queries = PersonQueries(repo, key)
    return Contributor(
        id=key,
        name=name,
        authored=CommitCount(commits=totals.authored, query=queries.authored_query),
        reviewed=CommitCount(commits=totals.reviewed, query=queries.reviewed_query),
        first_month=format_month(totals.first_month),
        last_month=format_month(totals.last_month),
    )


class Collaborator(PersonRef, CommitCount):
    pass


class DirectoryCommitCount(BaseModel, CommitCount):
    path: str


class PersonPeriod(BaseModel):
    period: str = Field(description="A month, quarter or year of author dates, in UTC.")
    authored: CommitCount
    reviewed: CommitCount


class Profile(PersonRef):
    spellings: list[Person] = Field(description="Identity variants in commits, most used first.")
    roles: dict[Role, str] = Field(description="The search query for each of their roles on any branch.")
    authored: CommitStats
    reviewed: CommitCount = Field(description="Commits by others.")
    authored_elsewhere: CommitCount = Field(description="Off the tracked branch. Other fields count only that branch.")
    periods: list[PersonPeriod]
    reviews_for: list[Collaborator] = Field(description=f"The {_MAX_PROFILE_ITEMS} authors whom they review most.")
    reviewed_by: list[Collaborator]
    areas: list[DirectoryCommitCount] = Field(description="The paths with most of their commits.")


def load_profile(connection: Connection, repo: Repository, name: str) -> Profile:
    """Return the profile of the person whose id or email is `name`."""
    key, variants = _find_person(connection, repo, name)
    queries = PersonQueries(repo, key)
    elsewhere_query = join_queries_with_and(queries.build_role_query("author"), "-" + build_tracked_branch_query(repo))
    with limit_query_time(connection, AGGREGATE_TIMEOUT_SECONDS):
        authored_ids, reviewed_ids, elsewhere_ids = (
            connection.scalars(select_matches(connection, repo, query, COMMIT.id)).all()
            for query in (queries.authored_query, queries.reviewed_query, elsewhere_query)
        )
        uses = count_uses(connection, variants if variants[1:] else ())
        authored, reviewed = (
            connection.execute(
                build_commit_count_query(connection, repo, COMMIT.id.in_(select_integers(connection, ids)))
            ).all()
            for ids in (authored_ids, reviewed_ids)
        )
        return Profile(
            id=key,
            name=choose_display_name(variants, uses),
            spellings=[
                Person(name=variant.name, email=variant.email)
                for variant in sorted(variants, key=lambda variant: (-uses[variant.id], variant.identity))
            ],
            roles={role: queries.build_role_query(role) for role in load_roles(connection, variants)},
            authored=build_commit_stats(authored, queries.authored_query, load_covered_ranges(connection, repo.id)),
            reviewed=CommitCount(commits=sum(row.commits for row in reviewed), query=queries.reviewed_query),
            authored_elsewhere=CommitCount(commits=len(elsewhere_ids), query=elsewhere_query),
            periods=_build_person_periods(queries, authored, reviewed),
            reviews_for=_load_collaborators(connection, queries, "author", reviewed_ids, queries.reviewed_query),
            reviewed_by=_load_collaborators(connection, queries, "reviewer", authored_ids, queries.authored_query),
            areas=_load_areas(connection, authored_ids, queries.authored_query),
        )


def _find_person(connection: Connection, repo: Repository, name: str) -> tuple[str, list[IdentityVariant]]:
    email_key = normalize_email(name)
    keys = [email_key, *(find_person_keys(connection, repo, IDENTITY.email_key == email_key) if email_key else ())]
    variants_by_key = load_identity_variants(connection, repo, keys)
    if (key := next((key for key in keys if key in variants_by_key), None)) is None:
        raise NotFoundError(f"No commit in {repo.name} names {name or 'nobody'}.")
    return key, variants_by_key[key]


def _build_person_periods(
    queries: PersonQueries, authored: Sequence[Row[Any]], reviewed: Sequence[Row[Any]]
) -> list[PersonPeriod]:
    periods = choose_periods({row.month for row in (*authored, *reviewed)})

    def count_by_period(rows: Sequence[Row[Any]], query: str) -> dict[Period, CommitCount]:
        return {
            period: CommitCount(commits=sum(row.commits for row in group), query=restrict_to_period(query, period))
            for period, group in group_by_period(rows, periods).items()
        }

    authored_counts = count_by_period(authored, queries.authored_query)
    reviewed_counts = count_by_period(reviewed, queries.reviewed_query)
    return [
        PersonPeriod(period=period.name, authored=authored_counts[period], reviewed=reviewed_counts[period])
        for period in periods
    ]


def _load_collaborators(
    connection: Connection, queries: PersonQueries, role: Role, commit_ids: Sequence[int], query: str
) -> list[Collaborator]:
    """Return the other people who most often have `role` in `commit_ids`."""
    counts = count_commits_by_person(connection, commit_ids, role)
    counts.pop(queries.key, None)
    rows = sorted(counts.items(), key=lambda row: (-row[1], row[0]))[:_MAX_PROFILE_ITEMS]
    names = load_display_names(connection, queries.repo, [key for key, _ in rows])
    return [
        Collaborator(
            id=key,
            name=names[key],
            commits=count,
            query=join_queries_with_and(query, queries._replace(key=key).build_role_query(role)),
        )
        for key, count in rows
    ]


def _load_areas(connection: Connection, commit_ids: Sequence[int], query: str) -> list[DirectoryCommitCount]:
    id_lists_by_area: dict[str, list[str]] = defaultdict(list)
    for path, ids in load_commit_ids_by_path(connection, commit_ids).items():
        id_lists_by_area["/".join(path.split("/", _AREA_DEPTH)[:_AREA_DEPTH])].append(ids)
    counts = {area: len(set(" ".join(ids).split())) for area, ids in id_lists_by_area.items()}
    return [
        DirectoryCommitCount(
            path=area, commits=counts[area], query=join_queries_with_and(query, _build_path_query(area))
        )
        for area in sorted(counts, key=lambda area: (-counts[area], area))[:_MAX_PROFILE_ITEMS]
    ]


def _build_path_query(path: str) -> str:
    return f"path:{quote_value('./' + path if path.startswith('^') else path)}"
