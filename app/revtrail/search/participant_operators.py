"""The search operators for the participants and votes of changes."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Select, and_, false, func, or_, select, union

from revtrail.errors import NotAllowedError
from revtrail.reviews.accounts import build_account_filter
from revtrail.reviews.models import CODE_REVIEW, LABEL_RANGES, Account, NameOrigin, ReviewerState
from revtrail.reviews.tables import accounts, changes, comments, drafts, messages, patch_sets, reviewers, votes
from revtrail.search.compiler import Condition, QueryContext
from revtrail.search.grammar import Term

COMPARISONS: dict[str, Callable[..., Condition]] = {
    "=": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
COMPARISON = r"(?P<comparison>[<>]=?|=)"
_LABEL = re.compile(
    rf"(?P<label>[\w-]+?)(?:{COMPARISON}|(?=[+-]))(?P<value>[+-]?[0-9]{{1,4}}|MAX|MIN|ANY)", re.IGNORECASE
)
_COUNT = re.compile(rf"count{COMPARISON}(?P<count>[0-9]{{1,4}})")
_LABEL_HELP = "Write label:Code-Review=+2 or label:Verified>=1, perhaps with ,user=NAME or ,count>=2 after it."


@dataclass(frozen=True)
class ChangeScope(QueryContext):
    viewer: Account | None = None


def select_matching_accounts(scope: QueryContext, text: str) -> Select[str]:
    in_scope = accounts.c.repo_id.in_([repo.id for repo in scope.repos])
    return select(accounts.c.key).where(in_scope, build_account_filter(text))


def to_commit_identity(scope: QueryContext, text: str) -> str:
    """Convert the generated account id of a person who appears only in commits to their email."""
    if not text.isdigit():
        return text
    query = select_matching_accounts(scope, text).where(accounts.c.key.startswith("email:"))
    key = scope.connection.scalar(query.limit(1))
    return key.removeprefix("email:") if key else text


def _resolve_accounts(scope: QueryContext, term: Term, text: str) -> Select[str]:
    if text == "self":
        return _select_viewer_accounts(scope)
    keys = select_matching_accounts(scope, text)
    if scope.connection.scalar(keys.limit(1)) is None:
        raise term.build_value_error(f"No account here matches {text}.")
    return keys


def _require_viewer(scope: QueryContext, description: str) -> Account:
    if not (isinstance(scope, ChangeScope) and scope.viewer):
        raise NotAllowedError(f"Sign in to search for {description}.")
    return scope.viewer


def has_draft(scope: QueryContext) -> Condition:
    return changes.c.id.in_(select(drafts.c.change).filter_by(user_id=_require_viewer(scope, "your drafts").user_id))


def _select_viewer_accounts(scope: QueryContext) -> Select[str]:
    """Select the viewer's account, and those with the viewer's email from commits or from an operator's mapping."""
    viewer = _require_viewer(scope, "`self`")
    is_trusted = or_(accounts.c.key.startswith("email:"), accounts.c.name_origin == NameOrigin.OPERATOR.value)
    has_same_email = and_(accounts.c.email == viewer.email, is_trusted) if viewer.email else false()
    return select(accounts.c.key).where(or_(accounts.c.key == viewer.key, has_same_email))


def compile_owner(scope: QueryContext, term: Term) -> Condition:
    return changes.c.owner.in_(_resolve_accounts(scope, term, term.value))


def compile_uploader(scope: QueryContext, term: Term) -> Condition:
    uploaded = patch_sets.c.uploader.in_(_resolve_accounts(scope, term, term.value))
    is_current = and_(patch_sets.c.change == changes.c.id, patch_sets.c.number == changes.c.patch_set)
    return select(patch_sets).where(is_current, uploaded).exists()


def build_reviewer_compiler(state: ReviewerState) -> Callable[[QueryContext, Term], Condition]:
    def compile_term(scope: QueryContext, term: Term) -> Condition:
        is_account = reviewers.c.account.in_(_resolve_accounts(scope, term, term.value))
        return changes.c.id.in_(select(reviewers.c.change).where(is_account, reviewers.c.state == state.value))

    return compile_term


def compile_commenter(scope: QueryContext, term: Term) -> Condition:
    keys = _resolve_accounts(scope, term, term.value)
    queries = (select(table.c.change).where(table.c.author.in_(keys)) for table in (messages, comments))
    return changes.c.id.in_(union(*queries))


def compile_label(scope: QueryContext, term: Term) -> Condition:
    vote_text, *suffixes = term.value.split(",")
    if not (match := _LABEL.fullmatch(vote_text)) or len(suffixes) > 1:
        raise term.build_value_error(_LABEL_HELP)
    name, value = match["label"].lower(), match["value"].upper()
    count = _COUNT.fullmatch(suffixes[0]) if suffixes else None
    label_votes = select(votes.c.change).where(
        votes.c.change == changes.c.id, votes.c.sha == changes.c.sha, func.lower(votes.c.label) == name
    )
    if suffixes and not count:
        label_votes = label_votes.where(_build_voter_filter(scope, term, suffixes[0].removeprefix("user=")))
    compare, score = COMPARISONS[match["comparison"] or "="], None if value == "ANY" else _parse_score(name, value)
    matching_votes = label_votes if score is None else label_votes.where(compare(votes.c.value, score))
    if count:
        number = matching_votes.with_only_columns(func.count()).correlate(changes).scalar_subquery()
        return COMPARISONS[count["comparison"]](number, int(count["count"]))
    # A score of 0 is the absence of a vote.
    if score is not None and compare(0, score):
        return or_(matching_votes.exists(), ~label_votes.exists())
    return matching_votes.exists()


def _parse_score(name: str, value: str) -> int:
    if value not in ("MAX", "MIN"):
        return int(value)
    # A mirror does not contain the label ranges. Gerrit's default is -1 to +1.
    max_score = LABEL_RANGES[CODE_REVIEW][-1] if name == CODE_REVIEW.lower() else 1
    return max_score if value == "MAX" else -max_score


def _build_voter_filter(scope: QueryContext, term: Term, voter: str) -> Condition:
    if voter == "owner":
        return votes.c.account == changes.c.owner
    if voter == "non_uploader":
        uploaded = select(patch_sets).where(
            patch_sets.c.change == votes.c.change,
            patch_sets.c.sha == votes.c.sha,
            patch_sets.c.uploader == votes.c.account,
        )
        return ~uploaded.correlate(votes).exists()
    return votes.c.account.in_(_resolve_accounts(scope, term, voter))
