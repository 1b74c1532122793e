"""Leaves out of a commit search the copies of merged commits under `refs/pull/`, unless the query asks for them."""

from sqlalchemy import and_

from revtrail.reviews.pulls import IS_COPY
from revtrail.search.commit_operators import MIN_BARE_ID_LENGTH
from revtrail.search.compiler import Condition
from revtrail.search.grammar import Node, Not, Term
from revtrail.shas import SHA_PREFIX

# Besides `include:copies`, the operators that select the same commits as git does.
_OPERATORS_WITH_COPIES = frozenset({"include", "commit", "branch", "tag", "range"})


def exclude_copies(condition: Condition, tree: Node) -> Condition:
    """Restrict `condition`, which was compiled from `tree`."""
    return condition if _requests_copies(tree, is_negated=False) else and_(condition, ~IS_COPY)


def _requests_copies(node: Node, *, is_negated: bool) -> bool:
    match node:
        case Not(operand):
            return _requests_copies(operand, is_negated=not is_negated)
        case Term(None, value):
            return not is_negated and len(value) >= MIN_BARE_ID_LENGTH and SHA_PREFIX.fullmatch(value) is not None
        case Term(field, value):
            return not is_negated and (field in _OPERATORS_WITH_COPIES or (field, value.lower()) == ("is", "copy"))
    return any(_requests_copies(operand, is_negated=is_negated) for operand in node.operands)
