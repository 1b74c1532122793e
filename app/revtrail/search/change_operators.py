"""The search operators for changes. Each builds a condition on the table `changes`."""

import re
import time
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import Column, Select, and_, false, func, literal, or_, select, true, union

from revtrail.db.fulltext import split_words
from revtrail.dco.models import WORST_VERDICT_FIRST
from revtrail.dco.tables import verdicts
from revtrail.formatting import DAY, HOUR, MINUTE
from revtrail.history.columns import COMMIT
from revtrail.history.commits import build_hex_prefix_filter, normalize_change_id
from revtrail.history.expressions import build_detail_filter
from revtrail.history.queries import select_commits
from revtrail.history.refs import HEADS
from revtrail.history.visibility import disable_index
from revtrail.messages.parser import parse_review_link
from revtrail.results.status import STATUSES, has_change_test_status
from revtrail.reviews.models import ReviewerState, Source, Status
from revtrail.reviews.queries import (
    CHANGE_ID_PREFIX,
    CHANGE_NUMBER,
    IS_UNMERGED,
    build_commit_filter,
    build_open_filter,
    find_changes_by_link,
    find_changes_by_number,
)
from revtrail.reviews.tables import change_commits, change_words, changes
from revtrail.search import participant_operators as people
from revtrail.search.commit_operators import COMMIT_OPERATOR_SET, HAS_FLAGS, IS_FLAGS, MIN_BARE_ID_LENGTH
from revtrail.search.compiler import (
    Condition,
    Operator,
    OperatorSet,
    QueryContext,
    ValueKind,
    parse_choice,
    parse_sha_prefix,
    parse_time_span,
    resolve_repository_id,
    select_regex_matches,
)
from revtrail.search.grammar import Term
from revtrail.shas import SHA_PREFIX

TermCompiler = Callable[[QueryContext, Term], Condition]

_COMMIT_OPERATORS = COMMIT_OPERATOR_SET.operators
_SOURCES = [source.value for source in Source if source is not Source.LOCAL]
_AMOUNT = re.compile(rf"{people.COMPARISON}?(?P<amount>[0-9]{{1,9}})")
_AGE = re.compile(r"([0-9]{1,9}) ?([a-z]+)")
_AGE_UNITS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
    **dict.fromkeys(("mon", "month", "months"), 30 * DAY),
    **dict.fromkeys(("y", "year", "years"), 365 * DAY),
}


def _select_by_head_commit(scope: QueryContext, on_commit: Condition) -> Select[int]:
    change = changes.alias()
    is_head = and_(change.c.sha == COMMIT.sha, disable_index(change.c.repo_id) == COMMIT.repo_id)
    return select_commits(scope.repos, change.c.id, by_key=True).join(change, is_head).where(on_commit)


def match_head_commit(scope: QueryContext, on_commit: Condition) -> Condition:
    return changes.c.id.in_(_select_by_head_commit(scope, on_commit))


def _compile_tests(scope: QueryContext, term: Term) -> Condition:
    return match_head_commit(scope, has_change_test_status(parse_choice(term, STATUSES)))


def match_any_commit(scope: QueryContext, on_commit: Condition, *join_conditions: Condition) -> Condition:
    """Match changes with any commit that satisfies `on_commit`. A pull request's patch set has several."""
    change = changes.alias()
    containing_changes = (
        select_commits(scope.repos, change.c.id, by_key=True)
        .join(change_commits, change_commits.c.sha == COMMIT.sha)
        .join(change, and_(change.c.id == change_commits.c.change, disable_index(change.c.repo_id) == COMMIT.repo_id))
        .where(on_commit, *join_conditions)
    )
    return changes.c.id.in_(union(_select_by_head_commit(scope, on_commit), containing_changes))


def adapt_commit_operator(
    name: str, match_commits: Callable[[QueryContext, Condition], Condition] = match_any_commit
) -> Operator:
    operator = COMMIT_OPERATOR_SET.operators[name]
    return replace(operator, compile=lambda scope, term: match_commits(scope, operator.compile(scope, term)))


def compile_worst_verdict(scope: QueryContext, term: Term) -> Condition:
    """Match the verdict of a patch set, which is the worst verdict of its commits."""

    def match_any_verdict(verdict_values: tuple[str, ...]) -> Condition:
        has_verdict = build_detail_filter(verdicts, verdicts.c.verdict.in_(verdict_values))
        return match_any_commit(scope, has_verdict, change_commits.c.member)

    verdict = parse_choice(term, WORST_VERDICT_FIRST)
    worse = WORST_VERDICT_FIRST[: WORST_VERDICT_FIRST.index(verdict)]
    return and_(match_any_verdict((verdict,)), ~match_any_verdict(worse) if worse else true())


def _compile_project(scope: QueryContext, term: Term) -> Condition:
    if term.value.startswith("^"):
        raise term.build_value_error("project: takes a complete name. For a prefix, use projects:.")
    return disable_index(changes.c.repo_id) == resolve_repository_id(scope, term)


def _compile_projects(scope: QueryContext, term: Term) -> Condition:
    return disable_index(changes.c.repo_id).in_([repo.id for repo in scope.repos if repo.name.startswith(term.value)])


def _compile_branch(scope: QueryContext, term: Term) -> Condition:
    if not term.value.startswith("^"):
        return changes.c.branch == _expand_branch_name(term.value)
    pattern = term.value if term.value.startswith("^refs/") else f"^{HEADS}(?:{term.value[1:]})"
    rows = select(changes.c.id, changes.c.branch).where(changes.c.repo_id.in_([repo.id for repo in scope.repos]))
    return changes.c.id.in_(select_regex_matches(scope, replace(term, value=pattern), rows))


def _expand_branch_name(branch: str) -> str:
    return branch if branch.startswith("refs/") else HEADS + branch


def _build_equality_compiler(column: Column[str]) -> TermCompiler:
    return lambda _, term: func.coalesce(column, "") == term.value


def _build_substring_compiler(column: Column[str]) -> TermCompiler:
    return lambda _, term: func.coalesce(column, "").icontains(term.value, autoescape=True)


def _compile_hashtag(_: QueryContext, term: Term) -> Condition:
    lines = literal("\n") + changes.c.hashtags + "\n"
    return lines.icontains(f"\n{term.value.removeprefix('#')}\n", autoescape=True)


def _compile_change(scope: QueryContext, term: Term) -> Condition:
    match term.value.rsplit("~", 2):
        case [number] if CHANGE_NUMBER.fullmatch(number):
            matches = find_changes_by_number(scope.connection, scope.repos, int(number))
            return changes.c.id.in_([change.id for change in matches])
        case [change_id] if CHANGE_ID_PREFIX.fullmatch(change_id):
            has_prefix = build_hex_prefix_filter(changes.c.change_id, normalize_change_id(change_id))
            return and_(changes.c.change_id.is_not(None), has_prefix)
        case [url] if link := parse_review_link(url):
            linked = find_changes_by_link(scope.connection, scope.repos, link.number, link.host) if link.number else []
            return or_(changes.c.id.in_([change.id for change in linked]), func.coalesce(changes.c.url, "") == link.url)
        case [project, *branch, name] if name:
            scope = replace(scope, repos=[repo for repo in scope.repos if repo.name == project])
            on_branch = [changes.c.branch == _expand_branch_name(branch_name) for branch_name in branch]
            in_project = _compile_projects(scope, replace(term, value=""))
            return and_(in_project, _compile_change(scope, replace(term, value=name)), *on_branch)
    raise term.build_value_error("change: takes a number, a Change-Id, project~branch~Change-Id or a review's URL.")


def _compile_commit(_: QueryContext, term: Term) -> Condition:
    return build_commit_filter(parse_sha_prefix(term))


def _compile_reviewer(scope: QueryContext, term: Term) -> Condition:
    is_reviewer = people.build_reviewer_compiler(ReviewerState.REVIEWER)(scope, term)
    if term.value != "self":
        in_commits = replace(term, value=people.to_commit_identity(scope, term.value))
        is_reviewer |= match_head_commit(scope, _COMMIT_OPERATORS["reviewer"].compile(scope, in_commits))
    return and_(is_reviewer, ~changes.c.wip)


def _compile_comment(scope: QueryContext, term: Term) -> Condition:
    if not (phrase := split_words(term.value)):
        raise term.build_value_error("Comments are searched by word, and this has no letter or digit.")
    return changes.c.id.in_(change_words.select_phrase_matches(scope.connection, phrase))


def _compile_unresolved(_: QueryContext, term: Term) -> Condition:
    if not (match := _AMOUNT.fullmatch(term.value)):
        raise term.build_value_error("unresolved: takes a number of threads, as in unresolved:0 or unresolved:>2.")
    return people.COMPARISONS[match["comparison"] or "="](changes.c.unresolved_count, int(match["amount"]))


def _compile_source(_: QueryContext, term: Term) -> Condition:
    return changes.c.source == parse_choice(term, _SOURCES)


def _compile_age(_: QueryContext, term: Term) -> Condition:
    match = _AGE.fullmatch(term.value.lower())
    if not match or match[2] not in _AGE_UNITS:
        raise term.build_value_error("age: takes a number and one of s, m, h, d, w, mon or y, as in age:2w.")
    return changes.c.updated <= int(time.time()) - int(match[1]) * _AGE_UNITS[match[2]]


def _build_after_compiler(column: Column[int]) -> TermCompiler:
    return lambda _, term: and_(column.is_not(None), column >= parse_time_span(term).first)


def _build_before_compiler(column: Column[int]) -> TermCompiler:
    return lambda _, term: and_(column.is_not(None), column <= parse_time_span(term).start)


def parse_positive_number(term: Term) -> int:
    if not CHANGE_NUMBER.fullmatch(term.value) or not int(term.value):
        raise term.build_value_error(f"{term.field}: takes a number above 0.")
    return int(term.value)


def _build_status_filter(*statuses: Status) -> Condition:
    has_status = changes.c.status.in_([status.value for status in statuses])
    return has_status if Status.MERGED in statuses else and_(IS_UNMERGED, has_status)


_STATUSES: dict[str, Callable[[], Condition]] = {
    **dict.fromkeys(("open", "new", "pending"), build_open_filter),
    "merged": lambda: _build_status_filter(Status.MERGED),
    "abandoned": lambda: _build_status_filter(Status.ABANDONED),
    "closed": lambda: _build_status_filter(Status.MERGED, Status.ABANDONED),
    "unknown": lambda: _build_status_filter(Status.UNKNOWN),
}
_ROLES: dict[str, TermCompiler] = {
    "owner": people.compile_owner,
    "reviewer": _compile_reviewer,
    "cc": people.build_reviewer_compiler(ReviewerState.CC),
}
_IS_CHOICES = list(dict.fromkeys([*_STATUSES, "wip", "private", *_ROLES, *IS_FLAGS]))
_HAS_CHOICES = ["unresolved", "draft", *HAS_FLAGS]


def _compile_is_flag(scope: QueryContext, term: Term) -> Condition:
    flag = parse_choice(term, _IS_CHOICES)
    if flag in _STATUSES:
        return _STATUSES[flag]()
    if flag in _ROLES:
        return _ROLES[flag](scope, replace(term, value="self"))
    if flag in IS_FLAGS:
        return match_head_commit(scope, IS_FLAGS[flag](scope))
    return changes.c.wip == true() if flag == "wip" else false()


def _compile_has_flag(scope: QueryContext, term: Term) -> Condition:
    flag = parse_choice(term, _HAS_CHOICES)
    if flag == "draft":
        return people.has_draft(scope)
    return changes.c.unresolved_count > 0 if flag == "unresolved" else match_any_commit(scope, HAS_FLAGS[flag](scope))


def is_change_name(text: str) -> bool:
    """Return whether `text` is a change number, a Change-Id, a sha or a review URL."""
    if SHA_PREFIX.fullmatch(text) or CHANGE_ID_PREFIX.fullmatch(text):
        return len(text) >= MIN_BARE_ID_LENGTH or text.isdigit()
    return bool(CHANGE_NUMBER.fullmatch(text) or parse_review_link(text))


def _compile_bare_word(scope: QueryContext, term: Term) -> Condition:
    text = term.value
    if text.startswith("refs/"):
        return _compile_branch(scope, term)
    if is_change_name(text):
        is_sha = bool(SHA_PREFIX.fullmatch(text)) and len(text) >= MIN_BARE_ID_LENGTH
        # Scripts use the first result for a number, so a sha with that prefix must not precede the change.
        if is_sha and CHANGE_NUMBER.fullmatch(text):
            is_sha = not find_changes_by_number(scope.connection, scope.repos, int(text))
        return build_commit_filter(text) if is_sha else _compile_change(scope, term)
    return or_(
        match_any_commit(scope, _COMMIT_OPERATORS["message"].compile(scope, term)),
        _compile_comment(scope, term),
        changes.c.owner.in_(people.select_matching_accounts(scope, text)),
        _build_equality_compiler(changes.c.topic)(scope, term),
        and_(changes.c.source == Source.GITHUB.value, _build_substring_compiler(changes.c.subject)(scope, term)),
    )


_CHANGE_OPERATORS = {
    "status": Operator(
        lambda _, term: _STATUSES[parse_choice(term, _STATUSES)](),
        "status:open",
        "open, merged, abandoned, closed or unknown",
        _STATUSES,
    ),
    "is": Operator(
        _compile_is_flag, "is:wip", f"A status, or one of wip, {', '.join([*_ROLES, *IS_FLAGS])}", _IS_CHOICES
    ),
    "has": Operator(
        _compile_has_flag, "has:unresolved", f"One of unresolved, draft, {', '.join(HAS_FLAGS)}", _HAS_CHOICES
    ),
    "owner": Operator(people.compile_owner, "owner:self", "An account's id, email or name, or self", ValueKind.ACCOUNT),
    "uploader": Operator(
        people.compile_uploader, "uploader:mira", "The uploader of the current patch set", ValueKind.ACCOUNT
    ),
    "reviewer": Operator(
        _compile_reviewer, "reviewer:priya", "A reviewer, unless the change is work in progress", ValueKind.ACCOUNT
    ),
    "cc": Operator(_ROLES["cc"], "cc:tobias", "An account in CC", ValueKind.ACCOUNT),
    "commentby": Operator(
        people.compile_commenter, "commentby:priya", "The author of a message or comment", ValueKind.ACCOUNT
    ),
    "label": Operator(people.compile_label, "label:Code-Review=+2", "A vote on the current patch set"),
    "unresolved": Operator(_compile_unresolved, "unresolved:>2", "The number of unresolved threads"),
    "comment": Operator(_compile_comment, 'comment:"add a test"', "These words, in a message or comment"),
    "subject": Operator(_build_substring_compiler(changes.c.subject), "subject:padding", "This text, in the subject"),
    "topic": Operator(_build_equality_compiler(changes.c.topic), "topic:fp16", "Exactly this topic"),
    "intopic": Operator(_build_substring_compiler(changes.c.topic), "intopic:fp", "This text, in the topic"),
    "hashtag": Operator(_compile_hashtag, "hashtag:perf", "This hashtag, or label on GitHub"),
    "project": Operator(_compile_project, "project:ml/ComputeLibrary", "In this repository", ValueKind.REPOSITORY),
    "projects": Operator(_compile_projects, "projects:ml/", "In a repository whose name has this prefix"),
    "branch": Operator(_compile_branch, "branch:main", "Targets this branch", ValueKind.BRANCH),
    "change": Operator(_compile_change, "change:4892", "A number, a Change-Id or a review's URL"),
    "commit": Operator(_compile_commit, "commit:0094c023", "The sha of any patch set"),
    "source": Operator(_compile_source, "source:github", "Imported from trailers, gerrit, refs or github", _SOURCES),
    "age": Operator(_compile_age, "age:2w", "Not updated for this long"),
    "after": Operator(_build_after_compiler(changes.c.updated), "after:2021-01-27", "Updated then or later"),
    "before": Operator(_build_before_compiler(changes.c.updated), "before:2022-01-01", "Updated before that day"),
    "until": Operator(
        lambda _, term: changes.c.updated <= parse_time_span(term).last,
        "until:2021-12-31",
        "Updated on that day or earlier",
    ),
    "mergedafter": Operator(
        _build_after_compiler(changes.c.submitted), "mergedafter:2021-01-27", "Merged then or later"
    ),
    "mergedbefore": Operator(
        _build_before_compiler(changes.c.submitted), "mergedbefore:2022-01-01", "Merged before that day"
    ),
    "revertof": Operator(
        lambda _, term: func.coalesce(changes.c.revert_of, 0) == parse_positive_number(term),
        "revertof:4892",
        "Made in Gerrit to revert this change",
    ),
    "submissionid": Operator(
        _build_equality_compiler(changes.c.submission_id), "submissionid:4892", "Submitted together in Gerrit"
    ),
    "dco": replace(_COMMIT_OPERATORS["dco"], compile=compile_worst_verdict),
    "tests": replace(_COMMIT_OPERATORS["tests"], compile=_compile_tests),
    # The limit is read before the query is compiled, and filters nothing.
    "limit": Operator(lambda _, term: true(), "limit:10", "At most this many"),
}
_INHERITED_OPERATORS = [name for name in _COMMIT_OPERATORS if name not in _CHANGE_OPERATORS and name != "repo"]
CHANGE_OPERATOR_SET = OperatorSet(
    operators=_CHANGE_OPERATORS | {name: adapt_commit_operator(name) for name in _INHERITED_OPERATORS},
    compile_bare_word=_compile_bare_word,
    aliases={
        **{alias: name for alias, name in COMMIT_OPERATOR_SET.aliases.items() if name != "repo"},
        "repo": "project",
        "p": "project",
        "o": "owner",
        "ref": "branch",
    },
    hints={hint: name for hint, name in COMMIT_OPERATOR_SET.hints.items() if hint not in _CHANGE_OPERATORS},
)


def is_only_for_changes(term: Term) -> bool:
    if flags := {"is": IS_FLAGS, "has": HAS_FLAGS}.get(term.field or ""):
        return term.value.lower() not in flags
    return term.field not in (None, *COMMIT_OPERATOR_SET.operators, *COMMIT_OPERATOR_SET.aliases)
