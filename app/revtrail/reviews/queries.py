"""Reads changes, their commits, and their imported and local activity. Change lookups apply the visibility filter."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    Table,
    and_,
    bindparam,
    literal_column,
    or_,
    select,
    true,
    union,
)

from revtrail.db.bulk import split_into_batches
from revtrail.errors import NotFoundError
from revtrail.history.columns import COMMIT, REVIEW_LINK
from revtrail.history.commits import (
    COMMIT_COLUMNS,
    Commit,
    build_hex_prefix_filter,
    find_commit,
    find_commits,
    list_commits,
    normalize_change_id,
)
from revtrail.history.expressions import build_review_link_filter
from revtrail.history.queries import join_review_links, prepare_commit_select, select_commits
from revtrail.history.reachability import build_number_filter, get_reachable_numbers
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_visibility_params, disable_index, is_restricted_sha
from revtrail.messages.parser import parse_message
from revtrail.reviews import tables
from revtrail.reviews.accounts import find_accounts, load_accounts
from revtrail.reviews.models import (
    FIRST_RESERVED_NUMBER,
    NO_PATCH_SET,
    Account,
    Activity,
    Change,
    Check,
    CheckStatus,
    Comment,
    CommentRange,
    Message,
    PatchSet,
    Reviewer,
    ReviewerState,
    Source,
    Status,
    Vote,
    VoteOrigin,
    build_commit_key,
    build_email_account,
    build_link_key,
    build_pull_key,
)
from revtrail.reviews.tables import change_commits, changes, patch_sets
from revtrail.shas import SHA_PREFIX

CHANGE_NUMBER = re.compile(r"[0-9]{1,10}")
CHANGE_ID_PREFIX = re.compile(r"[iI][0-9a-fA-F]{4,40}")
NEWEST_FIRST = (changes.c.updated.desc(), changes.c.number.desc(), changes.c.id.desc())
_PREFIXED_KEY = re.compile(r"(?:gerrit|link|pull):[^\0\ud800-\udfff]+")
_MAX_CHANGE_NUMBER = 2**31 - 1
# A shorter string of digits is a change number, even if a sha starts with it.
_MIN_NUMERIC_SHA_LENGTH = 10

# A literal, as SQLite would not use the partial index with a bound parameter.
IS_UNMERGED = changes.c.status != literal_column("'merged'")


# A change whose current commit is restricted would reveal that commit's sha and subject.
_HAS_HIDDEN_COMMIT = is_restricted_sha(changes.c.repo_id, changes.c.sha)

_MENTION = re.compile(r"<GERRIT_ACCOUNT_([0-9]{1,9})>")
_COLUMN_NAMES: Sequence[str] = changes.c.keys()


def _build_filter(repo_ids: Any, maintainer_repo_ids: Any) -> ColumnElement[bool]:
    repo_id = disable_index(changes.c.repo_id)
    return and_(changes.c.visible, repo_id.in_(repo_ids), or_(repo_id.in_(maintainer_repo_ids), ~_HAS_HIDDEN_COMMIT))


def build_change_visibility_params(repos: Collection[Repository]) -> dict[str, list[int]]:
    return {
        "repo_ids": [repo.id for repo in repos],
        "maintainer_repo_ids": [repo.id for repo in repos if repo.is_maintainer_view],
    }


def build_change_visibility_filter(repos: Iterable[Repository]) -> ColumnElement[bool]:
    return _build_filter(**build_change_visibility_params(list(repos)))


def build_open_filter() -> ColumnElement[bool]:
    return and_(IS_UNMERGED, changes.c.status == Status.OPEN.value)


# Bind it with `build_change_visibility_params`.
PREPARED_VISIBILITY_FILTER = _build_filter(
    bindparam("repo_ids", expanding=True), bindparam("maintainer_repo_ids", expanding=True)
)
_SELECT_VISIBLE = select(changes).where(PREPARED_VISIBILITY_FILTER)
_BY_NUMBER = _SELECT_VISIBLE.where(
    or_(changes.c.number == bindparam("number"), changes.c.id == bindparam("reserved_id"))
).order_by(*NEWEST_FIRST)
_BY_KEY = _SELECT_VISIBLE.where(changes.c.repo_id == bindparam("repo_id"), changes.c.key == bindparam("key"))
_CHANGE_IDS_BY_SHA = union(
    select(patch_sets.c.change).where(patch_sets.c.sha == bindparam("sha")),
    select(change_commits.c.change).where(change_commits.c.sha == bindparam("sha")),
    select(changes.c.id).where(changes.c.sha == bindparam("sha")),
)
_BY_SHA = _SELECT_VISIBLE.where(changes.c.id.in_(_CHANGE_IDS_BY_SHA)).order_by(*NEWEST_FIRST)
_BY_CHANGE_ID = _SELECT_VISIBLE.where(changes.c.change_id == bindparam("change_id")).order_by(*NEWEST_FIRST)
_PRIMARY_LINK = (
    join_review_links(prepare_commit_select(REVIEW_LINK.host, REVIEW_LINK.number))
    .where(REVIEW_LINK.commit_id == bindparam("commit_id"))
    .order_by(REVIEW_LINK.position.desc())
    .limit(1)
)


def list_changes(
    connection: Connection,
    repos: Iterable[Repository],
    *conditions: ColumnElement[bool],
    limit: int | None = None,
    offset: int = 0,
) -> list[Change]:
    """Return the visible changes that match `conditions` on the `changes` table, most recently updated first."""
    query = select(changes).where(build_change_visibility_filter(repos), *conditions).order_by(*NEWEST_FIRST)
    return _load_changes(connection, query.limit(limit).offset(offset))


def find_changes_by_name(connection: Connection, repos: Collection[Repository], name: str) -> list[Change]:
    """Find changes by `name`: a number, a key, or a prefix of a Change-Id or a sha."""
    if _PREFIXED_KEY.fullmatch(name):
        return [change for repo in repos for change in _find_changes_by_key(connection, repo, name)]
    if CHANGE_NUMBER.fullmatch(name) and (matches := find_changes_by_number(connection, repos, int(name))):
        return matches
    if len(name) < _MIN_NUMERIC_SHA_LENGTH and name.isdigit():
        return []
    return find_changes_by_change_id(connection, repos, name) or find_changes_by_sha(connection, repos, name)


def find_changes_by_number(connection: Connection, repos: Collection[Repository], number: int) -> list[Change]:
    """Return the changes with `number`, at most one per repository, or else those with a Reviewed-on link to it."""
    if not 0 <= number <= _MAX_CHANGE_NUMBER:
        return []
    # A change that was renumbered to its Gerrit number is still found by its former reserved number.
    params = {"number": number, "reserved_id": number - FIRST_RESERVED_NUMBER, **build_change_visibility_params(repos)}
    return _load_changes(connection, _BY_NUMBER, params) or find_changes_by_link(connection, repos, number)


def find_changes_by_link(
    connection: Connection, repos: Collection[Repository], number: int, host: str | None = None
) -> list[Change]:
    """Return the changes of the commits that have a Reviewed-on link, primary or not, with `number`."""
    by_id = {repo.id: repo for repo in repos}
    has_link = build_review_link_filter(REVIEW_LINK.number == number, REVIEW_LINK.host == host if host else true())
    rows = connection.execute(select_commits(repos, *COMMIT_COLUMNS, by_key=True).where(has_link)).all()
    match_lists = (find_changes_for_commit(connection, by_id[row.repo_id], Commit._make(row)) for row in rows)
    return list({matches[0].id: matches[0] for matches in match_lists if matches}.values())


def load_change_by_url_name(connection: Connection, repo: Repository, name: str) -> Change:
    """Return the change whose `Change.url_name` or number is `name`."""
    matches = []
    if CHANGE_NUMBER.fullmatch(name):
        matches = find_changes_by_number(connection, [repo], int(name))
    elif _PREFIXED_KEY.fullmatch(name) or name.isalnum():
        matches = _find_changes_by_key(connection, repo, name)
    if len(matches) != 1:
        raise NotFoundError(f"There is no change {name}.")
    return matches[0]


def load_pull(connection: Connection, repo: Repository, number: int) -> Change:
    if matches := _find_changes_by_key(connection, repo, build_pull_key(number)):
        return matches[0]
    raise NotFoundError(f"{repo.name} has no pull request {number}.")


def find_changes_by_change_id(connection: Connection, repos: Collection[Repository], prefix: str) -> list[Change]:
    if not CHANGE_ID_PREFIX.fullmatch(prefix):
        return []
    return list_changes(connection, repos, build_hex_prefix_filter(changes.c.change_id, normalize_change_id(prefix)))


def find_changes_by_sha(connection: Connection, repos: Collection[Repository], prefix: str) -> list[Change]:
    """Return the changes with a patch set commit or a merged commit whose sha starts with `prefix`."""
    return list_changes(connection, repos, build_commit_filter(prefix)) if SHA_PREFIX.fullmatch(prefix) else []


def build_commit_filter(prefix: str) -> ColumnElement[bool]:
    prefix = prefix.lower()
    changes_alias = changes.alias()
    return changes.c.id.in_(
        union(
            select(patch_sets.c.change).where(build_hex_prefix_filter(patch_sets.c.sha, prefix)),
            select(change_commits.c.change).where(build_hex_prefix_filter(change_commits.c.sha, prefix)),
            select(changes_alias.c.id).where(build_hex_prefix_filter(changes_alias.c.sha, prefix)),
        )
    )


def find_changes_for_commit(connection: Connection, repo: Repository, commit: Commit) -> list[Change]:
    """Return the changes that `commit` belongs to, starting with the one that reviewed it."""
    if matches := _load_changes(connection, _BY_SHA, {"sha": commit.sha, **build_change_visibility_params([repo])}):
        return sorted(matches, key=lambda change: (change.status is not Status.MERGED, change.sha != commit.sha))
    link = connection.execute(_PRIMARY_LINK, build_visibility_params(repo, commit_id=commit.id)).first()
    key = build_link_key(*link) if link else build_commit_key(commit.change_id, commit.sha)
    params = {"change_id": commit.change_id, **build_change_visibility_params([repo])}
    return _find_changes_by_key(connection, repo, key) or _load_changes(connection, _BY_CHANGE_ID, params)


def _find_changes_by_key(connection: Connection, repo: Repository, key: str) -> list[Change]:
    return _load_changes(
        connection, _BY_KEY, {**build_change_visibility_params([repo]), "repo_id": repo.id, "key": key}
    )


def _load_changes(connection: Connection, query: Select[Any], parameters: dict[str, Any] | None = None) -> list[Change]:
    rows = connection.execute(query, parameters).all()
    keys: dict[int, set[str | None]] = defaultdict(set)
    for row in rows:
        keys[row.repo_id].update((row.owner, row.submitter))
    accounts = {repo_id: load_accounts(connection, repo_id, repo_keys) for repo_id, repo_keys in keys.items()}
    return [_build_change(row, accounts[row.repo_id]) for row in rows]


def _build_change(row: Row[Any], accounts: dict[str, Account]) -> Change:
    fields = dict(zip(_COLUMN_NAMES, row, strict=True))
    del fields["visible"], fields["locally_updated"]
    fields["source"], fields["status"] = Source(fields["source"]), Status(fields["status"])
    fields["owner"], fields["submitter"] = accounts[fields["owner"]], accounts.get(fields["submitter"])
    fields["hashtags"] = fields["hashtags"].splitlines()
    return Change(**fields)


def list_patch_set_commits(
    connection: Connection, repo: Repository, change: Change, patch_set: PatchSet, limit: int | None = None
) -> list[Commit]:
    """Return the commits of `patch_set`, newest first. Only a pull request has several. Empty if they are missing."""
    head = find_commit(connection, repo, patch_set.sha)
    if head and change.pull_number:
        return list_commits_between(connection, repo, patch_set.base, head, limit)
    return [head] if head else []


def list_commits_between(
    connection: Connection, repo: Repository, base: str | None, head: Commit, limit: int | None
) -> list[Commit]:
    numbers = get_reachable_numbers(connection, head.id)
    if start := find_commit(connection, repo, base or ""):
        numbers -= get_reachable_numbers(connection, start.id)
    return list_commits(connection, repo, build_number_filter(repo, numbers), limit)


def list_merged_commits(connection: Connection, repo: Repository, change: Change) -> list[Commit]:
    """Return the commits that `change` added to its branch, newest first. A squash or rebase gives them new shas."""
    if change.status is not Status.MERGED:
        return []
    merged_shas = select(change_commits.c.sha).filter_by(change=change.id, is_merged=True)
    shas = [change.sha] if change.source is Source.TRAILERS else merged_shas
    return list_commits(connection, repo, COMMIT.sha.in_(shas))


def list_commits_with_change_id(connection: Connection, repo: Repository, change: Change) -> list[Commit]:
    """Return the patch set commits and cherry-picks that have the Change-Id of `change`, newest first."""
    return list_commits(connection, repo, COMMIT.change_id == change.change_id) if change.change_id else []


def _build_activity_query(table: Table, *order: str) -> Select[Any]:
    change_filter = table.c.change.in_(bindparam("changes", expanding=True))
    return select(table).where(change_filter).order_by(*table.c[order])


_PATCH_SETS = _build_activity_query(tables.patch_sets, "number")
_VOTES = _build_activity_query(tables.votes, "time", "label", "account")
_REVIEWERS = _build_activity_query(tables.reviewers, "time", "account")
_MESSAGES = _build_activity_query(tables.messages, "time", "serial")
_COMMENTS = _build_activity_query(tables.comments, "time", "serial")
_CHECKS = _build_activity_query(tables.checks, "name", "serial")
_ACCOUNT_COLUMNS = {
    _PATCH_SETS: ("uploader",),
    _VOTES: ("account",),
    _REVIEWERS: ("account", "set_by"),
    _MESSAGES: ("author", "real_author"),
    _COMMENTS: ("author",),
    _CHECKS: (),
}


def load_activity(connection: Connection, repo: Repository, change: Change) -> Activity:
    return load_activities(connection, [repo], [change])[change.id]


def load_activities(
    connection: Connection,
    repos: Iterable[Repository],
    changes: Collection[Change],
    *,
    include_discussion: bool = True,
    include_trailer_accounts: bool = True,
) -> dict[int, Activity]:
    """Return the activity by change id. Lists disable `include_discussion` to skip messages and comments.

    Without `include_trailer_accounts`, the reviewers and testers that only a commit message names are omitted.
    """
    activities: dict[int, Activity] = {}
    for repo in repos:
        for batch in split_into_batches(change for change in changes if change.repo_id == repo.id):
            loader = _ActivityLoader(connection, repo, batch, include_discussion=include_discussion)
            activities |= {change.id: loader.build_activity(change) for change in batch}
            if include_trailer_accounts:
                activities |= _add_trailer_accounts(connection, repo, batch, activities)
    return activities


class _ActivityLoader:
    def __init__(
        self, connection: Connection, repo: Repository, changes: Sequence[Change], *, include_discussion: bool
    ) -> None:
        self._rows: dict[tuple[Select[Any], int], list[Row[Any]]] = defaultdict(list)
        ids = [change.id for change in changes]
        keys: set[str | None] = set()
        for query, account_columns in _ACCOUNT_COLUMNS.items():
            if include_discussion or query not in (_MESSAGES, _COMMENTS):
                for row in connection.execute(query, {"changes": ids}):
                    self._rows[query, row.change].append(row)
                    keys.update(getattr(row, column) for column in account_columns)
        self._accounts_by_key = load_accounts(connection, repo.id, keys)
        texts = [row.text for change in ids for row in self._rows[_MESSAGES, change]]
        self._mentioned_names = _load_mentioned_names(connection, repo, texts)

    def build_activity(self, change: Change) -> Activity:
        accounts = self._accounts_by_key
        patch_sets = [
            PatchSet(row.number, row.sha, row.time, accounts.get(row.uploader), row.description, row.base)
            for row in self._rows[_PATCH_SETS, change.id]
        ] or [PatchSet(change.patch_set, change.sha, change.submitted or change.created)]
        numbers = defaultdict(lambda: NO_PATCH_SET, {patch_set.sha: patch_set.number for patch_set in patch_sets})
        numbers[change.sha] = change.patch_set
        return Activity(
            patch_sets=patch_sets,
            votes=[self._build_vote(row, numbers[row.sha]) for row in self._rows[_VOTES, change.id]],
            messages=[self._build_message(row, numbers[row.sha]) for row in self._rows[_MESSAGES, change.id]],
            comments=[self._build_comment(row, numbers[row.sha]) for row in self._rows[_COMMENTS, change.id]],
            reviewers=[self._build_reviewer(row) for row in self._rows[_REVIEWERS, change.id]],
            checks=[
                Check(numbers[row.sha], row.name, CheckStatus(row.status), row.url)
                for row in self._rows[_CHECKS, change.id]
            ],
        )

    def _build_reviewer(self, row: Sequence[Any]) -> Reviewer:
        _, account, state, time, source, set_by = row
        accounts = self._accounts_by_key
        return Reviewer(accounts[account], ReviewerState(state), time, Source(source), accounts.get(set_by))

    def _build_vote(self, row: Sequence[Any], patch_set: int) -> Vote:
        _, _, account, label, value, time, source, origin, tag, post_submit = row
        voter = self._accounts_by_key[account]
        return Vote(patch_set, voter, label, value, time, Source(source), VoteOrigin(origin), tag, post_submit)

    def _build_message(self, row: Sequence[Any], patch_set: int) -> Message:
        _, _, message_id, _, author, time, text, source, tag, real_author = row
        if source == Source.GERRIT:
            text = _MENTION.sub(lambda match: self._mentioned_names.get(int(match[1]), f"Gerrit User {match[1]}"), text)
        accounts = self._accounts_by_key
        return Message(
            message_id, patch_set, accounts.get(author), time, text, Source(source), tag, accounts.get(real_author)
        )

    def _build_comment(self, row: Sequence[Any], patch_set: int) -> Comment:
        _, _, comment_id, _, author_key, time, text, source, path, line, span, *rest = row
        author = self._accounts_by_key[author_key]
        comment_range = CommentRange(*map(int, span.split())) if span else None
        return Comment(comment_id, patch_set, author, time, text, Source(source), path, line, comment_range, *rest)


def _load_mentioned_names(connection: Connection, repo: Repository, texts: Iterable[str]) -> dict[int, str]:
    numbers = {int(number) for text in texts for number in _MENTION.findall(text)}
    columns = tables.accounts.c
    return {
        account.number: account.name
        for batch in split_into_batches(numbers)
        for account in find_accounts(connection, columns.repo_id == repo.id, columns.number.in_(batch))
    }


def _add_trailer_accounts(
    connection: Connection, repo: Repository, changes: Sequence[Change], activities: Mapping[int, Activity]
) -> dict[int, Activity]:
    """Return the activities of changes without review data, with reviewers and testers from the commit's trailers."""
    trailer_only_changes = [change for change in changes if change.source in (Source.TRAILERS, Source.REFS)]
    commits = find_commits(connection, repo, {change.sha for change in trailer_only_changes})
    updated_activities = {}
    for change in trailer_only_changes:
        if commit := commits.get(change.sha):
            message, activity = parse_message(commit.message), activities[change.id]
            testers = [build_email_account(*tester) for tester in message.testers]
            reviewers = [
                Reviewer(build_email_account(*reviewer), ReviewerState.REVIEWER, commit.committer_time, Source.TRAILERS)
                for reviewer in message.reviewers
            ]
            updated_activities[change.id] = replace(
                activity, reviewers=[*reviewers, *activity.reviewers], testers=testers
            )
    return updated_activities
