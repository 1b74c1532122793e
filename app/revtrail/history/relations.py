"""Relations between commits: reverts, cherry-picks, fixes, mentions and shared Change-Ids."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, bindparam, case, func, literal, null, or_, select, union_all

from revtrail.db.bulk import split_into_batches
from revtrail.db.fulltext import split_words
from revtrail.db.prepared import PreparedQuery
from revtrail.history.commits import Commit, build_hex_prefix_filter, normalize_change_id
from revtrail.history.expressions import build_phrase_filter
from revtrail.history.queries import prepare_commit_select
from revtrail.history.reachability import Reachability, load_reachabilities
from revtrail.history.repositories import Repository
from revtrail.history.tables import commit_links, commits
from revtrail.history.visibility import build_parameterized_visibility_filter, build_visibility_params
from revtrail.messages.references import REFERENCE_KINDS, ReferenceKind

_MAX_RELATED_COMMITS = 100
_other = commits.alias("other")
_link = commit_links.c


class RelatedCommit(NamedTuple):
    # If the commit was not found, these are the values from the message.
    sha: str | None
    subject: str | None
    # sha, change-id or subject; None if the commit was not found.
    matched_by: str | None


@dataclass
class Relations:
    reverts: list[RelatedCommit] = field(default_factory=list)
    reverted_by: list[RelatedCommit] = field(default_factory=list)
    picked_from: list[RelatedCommit] = field(default_factory=list)
    picked_to: list[RelatedCommit] = field(default_factory=list)
    same_change_id: list[RelatedCommit] = field(default_factory=list)
    fixes: list[RelatedCommit] = field(default_factory=list)
    fixed_by: list[RelatedCommit] = field(default_factory=list)
    mentions: list[RelatedCommit] = field(default_factory=list)
    mentioned_by: list[RelatedCommit] = field(default_factory=list)

    @property
    def named_shas(self) -> list[str]:
        """The visible commits that the message names."""
        named = (*self.reverts, *self.picked_from, *self.fixes, *self.mentions)
        return [other.sha for other in named if other.sha and other.matched_by]


def _choose_kind(revert: str, cherry_pick: str, mention: str, fix: str) -> ColumnElement[str]:
    return case({"revert": revert, "cherry-pick": cherry_pick, "mention": mention}, value=_link.kind, else_=fix)


_RELATIONS = PreparedQuery(
    union_all(
        select(
            _choose_kind("reverts", "picked_from", "mentions", "fixes"),
            func.coalesce(_other.c.sha, _link.named_sha),
            func.coalesce(_other.c.subject, _link.named_subject),
            case((_other.c.id.is_not(None), _link.matched_by), else_=null()),
            _link.position.label("sort_key"),
        )
        .outerjoin_from(
            commit_links, _other, (_other.c.id == _link.target_id) & build_parameterized_visibility_filter(_other)
        )
        .where(
            _link.commit_id == bindparam("id"),
            # A reference that matches no commit may be any hexadecimal string.
            or_(_other.c.id.is_not(None), _link.kind == "revert", _link.kind == "cherry-pick"),
        ),
        select(
            _choose_kind("reverted_by", "picked_to", "mentioned_by", "fixed_by"),
            *_other.c["sha", "subject"],
            _link.matched_by,
            _other.c.id,
        )
        .join_from(commit_links, _other, _other.c.id == _link.commit_id)
        .where(_link.target_id == bindparam("id"), build_parameterized_visibility_filter(_other)),
        select(literal("same_change_id"), *_other.c["sha", "subject"], literal("change-id"), _other.c.id).where(
            _other.c.change_id == bindparam("change_id"),
            _other.c.id != bindparam("id"),
            build_parameterized_visibility_filter(_other),
        ),
    )
    .order_by("sort_key")
    .limit(_MAX_RELATED_COMMITS)
)


def load_relations(connection: Connection, repo: Repository, commit: Commit) -> Relations:
    relations = Relations()
    params = build_visibility_params(repo, id=commit.id, change_id=commit.change_id)
    for relation, sha, subject, matched_by, _ in _RELATIONS.fetch_rows(connection, params):
        related = getattr(relations, relation)
        # A message can name one commit by both its sha and its Change-Id.
        if not (matched_by and any(other.sha == sha for other in related)):
            related.append(RelatedCommit(sha, subject, matched_by))
    stronger = (relations.fixes, relations.fixed_by, relations.reverts, relations.reverted_by)
    linked_shas = {other.sha for related in stronger for other in related}
    for mentions in (relations.mentions, relations.mentioned_by):
        mentions[:] = [other for other in mentions if other.sha not in linked_shas]
    return relations


class Reference(NamedTuple):
    """A commit, and an earlier one that its message names."""

    kind: ReferenceKind
    id: int
    number: int
    sha: str
    subject: str
    target_id: int
    target_number: int
    target_sha: str
    target_subject: str


_REFERENCES = (
    select(_link.kind, *commits.c["id", "number", "sha", "subject"], *_other.c["id", "number", "sha", "subject"])
    .join_from(commit_links, commits, commits.c.id == _link.commit_id)
    .join(_other, _other.c.id == _link.target_id)
    .where(build_parameterized_visibility_filter(), build_parameterized_visibility_filter(_other))
    .where(_link.kind.in_(bindparam("kinds", expanding=True)))
)
_ALL_REFERENCES = PreparedQuery(_REFERENCES)
_REFERENCES_OF_COMMIT = PreparedQuery(
    _REFERENCES.where(or_(_link.commit_id == bindparam("id"), _link.target_id == bindparam("id")))
)


def load_references(
    connection: Connection, repo: Repository, kinds: Sequence[ReferenceKind], commit_id: int | None = None
) -> list[Reference]:
    """Return the references of `kinds` between visible commits, oldest first: all, or those to or from `commit_id`.

    A pair of commits is returned once, with its strongest kind.
    """
    query = _ALL_REFERENCES if commit_id is None else _REFERENCES_OF_COMMIT
    rows = query.fetch_rows(connection, build_visibility_params(repo, kinds=list(kinds), id=commit_id))
    weakest_first = sorted(map(Reference._make, rows), key=lambda reference: -REFERENCE_KINDS.index(reference.kind))
    by_pair = {(reference.id, reference.target_id): reference for reference in weakest_first}
    return [by_pair[pair] for pair in sorted(by_pair)]


_PICKED_SHAS = PreparedQuery(
    select(_link.commit_id, _other.c.sha)
    .join_from(commit_links, _other, _other.c.id == _link.target_id)
    .where(_link.commit_id.in_(bindparam("ids", expanding=True)), _link.kind == "cherry-pick")
    .where(build_parameterized_visibility_filter(_other))
)


def load_picked_shas(connection: Connection, repo: Repository, commit_ids: Collection[int]) -> list[tuple[int, str]]:
    """Return each of `commit_ids` with the sha of each visible commit that its cherry-pick lines name."""
    return [
        (commit_id, sha)
        for batch in split_into_batches(commit_ids)
        for commit_id, sha in _PICKED_SHAS.fetch_rows(connection, build_visibility_params(repo, ids=batch))
    ]


_NAMED_ID = (
    select(case((func.count() == 1, func.min(_other.c.id))))
    .where(build_hex_prefix_filter(_other.c.sha, _link.named_sha), build_parameterized_visibility_filter(_other))
    .scalar_subquery()
)
# Ancestors never change, so a link is resolved again only when the commit that it names is added or removed.
_UNRESOLVED_LINKS = (
    select(commit_links, _NAMED_ID.label("now_named_id"))
    .join_from(commit_links, commits)
    .where(
        build_parameterized_visibility_filter(),
        or_(_link.matched_by.is_(None), _link.named_id.is_distinct_from(_NAMED_ID)),
    )
)
_CANDIDATES = prepare_commit_select(*commits.c["id", "number", "change_id"])
_CANDIDATES_BY_ID = _CANDIDATES.where(commits.c.id.in_(bindparam("ids", expanding=True)))
_UPDATE_LINK = commit_links.update().filter_by(commit_id=bindparam("link_id"), position=bindparam("link_position"))


def resolve_relations(connection: Connection, repo: Repository) -> None:
    """Resolve the target commit of each link."""
    for links in split_into_batches(connection.execute(_UNRESOLVED_LINKS, build_visibility_params(repo)).all()):
        params = build_visibility_params(repo, ids=[link.now_named_id for link in links if link.now_named_id])
        named_commits = {row.id: row for row in connection.execute(_CANDIDATES_BY_ID, params)}
        reachabilities = load_reachabilities(connection, {link.commit_id for link in links})
        updates = []
        for link in links:
            match = None
            if link.kind != "cherry-pick":
                named = named_commits.get(link.now_named_id)
                match = _find_named_ancestor(connection, repo, link, named, reachabilities[link.commit_id])
            target_id, matched_by = match or (link.now_named_id, "sha")
            key = {"link_id": link.commit_id, "link_position": link.position}
            updates.append(key | {"named_id": link.now_named_id, "target_id": target_id, "matched_by": matched_by})
        connection.execute(_UPDATE_LINK, updates)


def _find_named_ancestor(
    connection: Connection, repo: Repository, link: Any, named: Any, reachability: Reachability
) -> tuple[int, str] | None:
    """Find the ancestor that `link` names by sha, Change-Id or subject, as a rebase changes the sha.

    `named` is the commit with the sha in `link`, if there is one.
    """

    def is_ancestor(number: int) -> bool:
        return number in reachability.delta or number in reachability.base

    def find_newest_ancestor(candidates: Select[Any, Any, Any]) -> int | None:
        rows = connection.execute(candidates.where(commits.c.id < link.commit_id), build_visibility_params(repo))
        return max((row.id for row in rows if is_ancestor(row.number)), default=None)

    if named and is_ancestor(named.number):
        return named.id, "sha"
    named_change_id = link.named_change_id and normalize_change_id(link.named_change_id)
    if change_id := (named and named.change_id) or named_change_id:
        has_change_id = build_hex_prefix_filter(commits.c.change_id, change_id)
        if match_id := find_newest_ancestor(_CANDIDATES.where(has_change_id)):
            return match_id, "change-id"
    if link.named_subject and (match_id := find_newest_ancestor(_select_by_subject(connection, link.named_subject))):
        return match_id, "subject"
    return None


def _select_by_subject(connection: Connection, subject: str) -> Select[Any, Any, Any]:
    phrase, subject_filter = split_words(subject), commits.c.subject == subject
    if subject.endswith("..."):  # Gerrit shortens a long subject, even in the middle of a word.
        phrase, subject_filter = phrase[:-1], commits.c.subject.startswith(subject.removesuffix("..."), autoescape=True)
    if phrase:
        return _CANDIDATES.where(subject_filter, build_phrase_filter(connection, phrase))
    return _CANDIDATES.where(commits.c.subject == subject)
