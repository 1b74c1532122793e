"""The search operators for commits. Each builds a condition on the table `commits`."""

import re
from collections.abc import Callable
from typing import get_args

from sqlalchemy import ColumnElement, Connection, and_, exists, false, literal, or_, true

from revtrail.db.bulk import select_integers
from revtrail.db.fulltext import split_words
from revtrail.db.schema import build_range_filter
from revtrail.dco.models import REASONS, Verdict
from revtrail.dco.tables import verdicts
from revtrail.errors import RevtrailError
from revtrail.history.columns import COMMIT, REVIEW_LINK, TICKET
from revtrail.history.commits import build_hex_prefix_filter, normalize_change_id
from revtrail.history.expressions import (
    HAS_TICKET,
    build_attribute_filter,
    build_detail_filter,
    build_indexed_filter,
    build_link_filter,
    build_phrase_filter,
    build_review_link_filter,
    build_role_filter,
    build_ticket_filter,
)
from revtrail.history.indexer import format_footer_line
from revtrail.history.intervals import IntervalSet
from revtrail.history.people import Role
from revtrail.history.queries import select_commits
from revtrail.history.reachability import build_number_filter
from revtrail.history.refs import HEADS, TAGS, Ref, RefSet, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.history.reverts import select_revert_targets
from revtrail.messages.issues import normalize_ticket_key
from revtrail.messages.parser import parse_review_link
from revtrail.releases.lineage import load_tag_history
from revtrail.releases.queries import (
    find_release,
    get_bot_bump_numbers,
    get_first_released_numbers,
    get_unreleased_numbers,
    list_releases,
)
from revtrail.releases.ranges import resolve_range_numbers
from revtrail.results.status import STATUSES, has_test_status
from revtrail.reviews.evidence.coverage import HAS_REVIEW_SOURCE
from revtrail.reviews.evidence.merges import IS_MERGED_BY_OTHER
from revtrail.reviews.pulls import IS_COPY, build_pull_filter
from revtrail.search.compiler import (
    Condition,
    Operator,
    OperatorSet,
    QueryContext,
    ValueKind,
    find_closest_match,
    parse_choice,
    parse_sha_prefix,
    parse_time_span,
    resolve_repository_id,
    select_regex_matches,
)
from revtrail.search.grammar import Term
from revtrail.search.path_operators import compile_directory, compile_file, compile_path
from revtrail.shas import SHA_PREFIX
from revtrail.waivers.queries import FINDING_KINDS, get_waived_numbers, load_active_coverages

CHANGE_ID = re.compile(r"I[0-9a-fA-F]{4,64}")
_REVIEW_NUMBER = re.compile(r"[0-9]{1,9}")
# Shorter runs of hexadecimal digits are too often words or numbers.
MIN_BARE_ID_LENGTH = 7
_INCLUDE_CHOICES = ("copies",)
_VERDICTS = get_args(Verdict)


def _compile_repo(scope: QueryContext, term: Term) -> Condition:
    return COMMIT.repo_id == resolve_repository_id(scope, term)


def _build_ref_compiler(prefix: str, kind: str) -> Callable[[QueryContext, Term], Condition]:
    def compile_term(scope: QueryContext, term: Term) -> Condition:
        name = prefix + term.value.removeprefix(prefix)
        ref_sets = {repo: load_ref_set(scope.connection, repo) for repo in scope.repos}

        def find_named_ref(refs: RefSet) -> Ref | None:
            return refs.tracked if name == f"{HEADS}HEAD" else refs.by_name.get(name)

        conditions = [
            build_number_filter(
                repo, load_tag_history(scope.connection, repo, ref) if ref.is_tag else refs.get_reachable_numbers(ref)
            )
            for repo, refs in ref_sets.items()
            if (ref := find_named_ref(refs))
        ]
        if not conditions:
            ref_names = {ref_name for refs in ref_sets.values() for ref_name in refs.by_name}
            names = {ref_name.removeprefix(prefix) for ref_name in ref_names if ref_name.startswith(prefix)}
            suggestion = find_closest_match(term.value, names)
            raise term.build_value_error(f"There is no {kind} named {term.value}.", suggestion)
        return or_(*conditions)

    return compile_term


def _compile_range(scope: QueryContext, term: Term) -> Condition:
    ranges, problem = [], "There is no repository to search."
    for repo in scope.repos:
        try:
            numbers = resolve_range_numbers(scope.connection, repo, term.value)
            ranges.append(build_number_filter(repo, numbers))
        except RevtrailError as error:
            problem = str(error)
    if not ranges:
        raise term.build_value_error(problem)
    return or_(*ranges)


def _compile_release(scope: QueryContext, term: Term) -> Condition:
    conditions = [
        build_number_filter(repo, get_first_released_numbers(scope.connection, repo, release))
        for repo in scope.repos
        if (release := find_release(scope.connection, repo, term.value))
    ]
    if not conditions:
        tags = {release.tag for repo in scope.repos for release in list_releases(scope.connection, repo)}
        raise term.build_value_error(f"There is no release named {term.value}.", find_closest_match(term.value, tags))
    return or_(*conditions)


def _build_role_operator(role: Role, example: str, description: str) -> Operator:
    return Operator(
        lambda scope, term: build_role_filter(scope.connection, role, term.value),
        example,
        description,
        ValueKind.PERSON,
    )


def _build_period_compiler(column: ColumnElement[int]) -> Callable[[QueryContext, Term], Condition]:
    def compile_term(_: QueryContext, term: Term) -> Condition:
        span = parse_time_span(term)
        return column.between(span.first, span.last)

    return compile_term


def _build_attribute_compiler(name: str) -> Callable[[QueryContext, Term], Condition]:
    return lambda _, term: build_attribute_filter(name, term.value)


def _compile_waived(scope: QueryContext, term: Term) -> Condition:
    kind = parse_choice(term, FINDING_KINDS)
    waived = {repo: get_waived_numbers(load_active_coverages(scope.connection, repo), kind) for repo in scope.repos}
    return or_(false(), *(build_number_filter(repo, numbers) for repo, numbers in waived.items()))


def _compile_change(_: QueryContext, term: Term) -> Condition:
    if CHANGE_ID.fullmatch(term.value):
        prefix = normalize_change_id(term.value)
        return build_indexed_filter(build_hex_prefix_filter(COMMIT.change_id, prefix))
    if _REVIEW_NUMBER.fullmatch(term.value):
        return build_review_link_filter(REVIEW_LINK.number == int(term.value))
    if not (link := parse_review_link(term.value)):
        raise term.build_value_error("change: takes a Change-Id, a review's number or a Reviewed-on URL.")
    if link.number is None:
        return build_review_link_filter(REVIEW_LINK.number.is_(None), REVIEW_LINK.url == link.url)
    # One review has several URL forms: /c/PROJECT/+/4892, /c/4892 and /4892.
    return build_review_link_filter(REVIEW_LINK.number == link.number, REVIEW_LINK.host == link.host)


def _compile_pull(scope: QueryContext, term: Term) -> Condition:
    if not _REVIEW_NUMBER.fullmatch(number := term.value.lstrip("#!")):
        raise term.build_value_error(f"pr: takes the number of a pull or merge request; got {term.value}.")
    return build_pull_filter(scope.repos, int(number))


def _compile_include(_: QueryContext, term: Term) -> Condition:
    """Match every commit. The term takes effect in `copies.py`."""
    parse_choice(term, _INCLUDE_CHOICES)
    return true()


def _compile_commit(_: QueryContext, term: Term) -> Condition:
    return build_indexed_filter(build_hex_prefix_filter(COMMIT.sha, parse_sha_prefix(term)))


def _compile_ticket(scope: QueryContext, term: Term) -> Condition:
    key = normalize_ticket_key(term.value)
    if key[-1].isdigit():
        keys = {key, *(normalize_ticket_key(key, repo.issue_project) for repo in scope.repos)}
        return build_ticket_filter(TICKET.key.in_(keys))
    project = key.removesuffix("-")
    return build_ticket_filter(build_range_filter(TICKET.key, f"{project}-", f"{project}-a"))


def _compile_phrase(scope: QueryContext, term: Term) -> Condition:
    if not (phrase := split_words(term.value)):
        raise term.build_value_error("Messages are searched by word, and this has no letter or digit.")
    return build_phrase_filter(scope.connection, phrase)


def _compile_message(scope: QueryContext, term: Term) -> Condition:
    if not term.value.startswith("^"):
        return _compile_phrase(scope, term)
    rows = select_commits(scope.repos, COMMIT.id, COMMIT.message, by_key=scope.candidate_ids is not None)
    if scope.candidate_ids is not None:
        rows = rows.where(COMMIT.id.in_(select_integers(scope.connection, sorted(scope.candidate_ids))))
    return COMMIT.id.in_(select_regex_matches(scope, term, rows))


def _compile_footer(scope: QueryContext, term: Term) -> Condition:
    key, value = [*re.split(r"\s*[=:]\s*", term.value.strip(), maxsplit=1), ""][:2]
    line = format_footer_line(key, value) + ("\n" if value else "")
    has_line = COMMIT.footers.contains(line, autoescape=True)
    # The full-text index preselects candidates, and the column gives the exact match.
    return and_(_compile_phrase(scope, term), has_line) if value else has_line


def _match_verdict(*conditions: Condition) -> Condition:
    return exists().where(verdicts.c.commit_id == COMMIT.id, *conditions).correlate(None)


def _compile_dco(_: QueryContext, term: Term) -> Condition:
    verdict = parse_choice(term, _VERDICTS)
    # Rare verdicts are read from their index, and common ones are checked per row.
    if verdict in ("warn", "fail"):
        return build_detail_filter(verdicts, verdicts.c.verdict == verdict)
    return _match_verdict(verdicts.c.verdict == verdict)


def _compile_reason(_: QueryContext, term: Term) -> Condition:
    return _match_verdict((literal(" ") + verdicts.c.reasons + " ").contains(f" {parse_choice(term, REASONS)} "))


def _match_numbers(scope: QueryContext, get_numbers: Callable[[Connection, Repository], IntervalSet]) -> Condition:
    return or_(false(), *(build_number_filter(repo, get_numbers(scope.connection, repo)) for repo in scope.repos))


def _is_merged(scope: QueryContext) -> Condition:
    return _match_numbers(scope, lambda connection, repo: load_ref_set(connection, repo).merged_numbers)


Flags = dict[str, Callable[[QueryContext], Condition]]
IS_FLAGS: Flags = {
    "merge": lambda _: COMMIT.parents.contains(" "),
    "merged": _is_merged,
    "unreleased": lambda scope: _match_numbers(scope, get_unreleased_numbers),
    "bot-bump": lambda scope: _match_numbers(scope, get_bot_bump_numbers),
    "revert": lambda _: build_link_filter("revert"),
    "reverted": lambda scope: COMMIT.id.in_(select_revert_targets(scope.repos)),
    "cherry-pick": lambda _: build_link_filter("cherry-pick"),
    "breaking": lambda _: build_attribute_filter("breaking"),
    "copy": lambda _: IS_COPY,
    "self-reviewed": lambda _: COMMIT.review_state == "self",
    "merged-by-other": lambda _: IS_MERGED_BY_OTHER,
}
HAS_FLAGS: Flags = {
    "review": lambda _: COMMIT.review_state != "none",
    "review-source": lambda _: HAS_REVIEW_SOURCE,
    "change-id": lambda _: COMMIT.change_id.is_not(None),
    "ticket": lambda _: HAS_TICKET,
}


def build_flag_compiler(flags: Flags) -> Callable[[QueryContext, Term], Condition]:
    return lambda scope, term: flags[parse_choice(term, flags)](scope)


def _is_commit_identifier(text: str) -> bool:
    """Return whether `text` is a sha, a Change-Id or a review URL."""
    if SHA_PREFIX.fullmatch(text) or CHANGE_ID.fullmatch(text):
        return len(text) >= MIN_BARE_ID_LENGTH
    return parse_review_link(text) is not None


def _compile_identifier(scope: QueryContext, term: Term) -> Condition:
    """Match the commits that the id in `term` identifies, not those whose messages mention it."""
    return _compile_commit(scope, term) if SHA_PREFIX.fullmatch(term.value) else _compile_change(scope, term)


def _compile_bare_word(scope: QueryContext, term: Term) -> Condition:
    if _is_commit_identifier(term.value):
        condition = _compile_identifier(scope, term)
        if scope.connection.scalar(select_commits(scope.repos, COMMIT.id, by_key=True).where(condition).limit(1)):
            return condition
    return _compile_phrase(scope, term)


_committed = COMMIT.committer_time
COMMIT_OPERATOR_SET = OperatorSet(
    operators={
        "repo": Operator(_compile_repo, "repo:ml/ComputeLibrary", "In this repository", ValueKind.REPOSITORY),
        "branch": Operator(_build_ref_compiler(HEADS, "branch"), "branch:main", "On this branch", ValueKind.BRANCH),
        "tag": Operator(_build_ref_compiler(TAGS, "tag"), "tag:v23.08", "In this tag's history", ValueKind.TAG),
        "release": Operator(_compile_release, "release:v23.08", "First released in this release", ValueKind.RELEASE),
        "range": Operator(
            _compile_range, "range:v23.08..main", "In the second revision and not the first", ValueKind.RANGE
        ),
        "author": _build_role_operator("author", "author:mira@example.org", "An email, or parts of a name"),
        "committer": _build_role_operator("committer", "committer:tobias", "The committer's email or name"),
        "reviewer": _build_role_operator("reviewer", 'reviewer:"Priya Venkat"', "A reviewer's email or name"),
        "tester": _build_role_operator("tester", "tester:jenkins", "An email or name in Tested-by"),
        "signer": _build_role_operator("signer", "signer:mira", "An email or name in Signed-off-by"),
        "coauthor": _build_role_operator("coauthor", "coauthor:priya", "A co-author's email or name"),
        "change": Operator(_compile_change, "change:4892", "A Change-Id, a review's number or its URL"),
        "pr": Operator(_compile_pull, "pr:1331", "Merged through this pull request, or proposed in it"),
        "include": Operator(
            _compile_include,
            "include:copies",
            "Also the commits of pull requests that were rebased or squashed",
            _INCLUDE_CHOICES,
        ),
        "commit": Operator(_compile_commit, "commit:0094c023", "A sha, or a prefix of it"),
        "ticket": Operator(
            _compile_ticket, "ticket:COMPMID-4003", "Names this ticket, or any of this project", ValueKind.TICKET
        ),
        "path": Operator(
            compile_path, "path:src/core/Utils.cpp", "Changes this file, or one under this path", ValueKind.PATH
        ),
        "file": Operator(
            compile_file, "file:SConstruct", "Changes a file or directory of this name, anywhere", ValueKind.FILE_NAME
        ),
        "dir": Operator(
            compile_directory, "dir:core/NEON", "Changes a file under these directories, anywhere", ValueKind.PATH
        ),
        "type": Operator(
            _build_attribute_compiler("type"), "type:fix", "This Conventional Commits type", ValueKind.TYPE
        ),
        "scope": Operator(
            _build_attribute_compiler("scope"), "scope:neon", "This Conventional Commits scope", ValueKind.SCOPE
        ),
        "message": Operator(_compile_message, 'message:"remove padding"', "These words, in sequence"),
        "footer": Operator(_compile_footer, "footer:Resolves=COMPMID-4003", "Has this trailer; the value is optional"),
        "after": Operator(
            lambda _, term: _committed >= parse_time_span(term).first, "after:2021-01-27", "Committed then or later"
        ),
        "before": Operator(
            lambda _, term: _committed <= parse_time_span(term).start,
            "before:2022-01-01",
            "Committed before that day",
        ),
        "until": Operator(
            lambda _, term: _committed <= parse_time_span(term).last,
            "until:2021-12-31",
            "Committed on that day or earlier",
        ),
        "committed": Operator(
            _build_period_compiler(_committed), "committed:2021", "Committed in this year, quarter, month or day (UTC)"
        ),
        "authored": Operator(
            _build_period_compiler(COMMIT.author_time),
            "authored:2021-Q1",
            "Authored in this year, quarter, month or day",
        ),
        "waived": Operator(
            _compile_waived, "waived:dco-fail", f"Under a waiver of {', '.join(FINDING_KINDS)}", FINDING_KINDS
        ),
        "dco": Operator(_compile_dco, "dco:fail", f"Sign-off verdict: {', '.join(_VERDICTS)}", _VERDICTS),
        "reason": Operator(_compile_reason, "reason:no-signoff", "A reason for that verdict", REASONS),
        "tests": Operator(
            lambda _, term: has_test_status(parse_choice(term, STATUSES)),
            "tests:failed",
            f"Status: {', '.join(STATUSES)}",
            STATUSES,
        ),
        "has": Operator(build_flag_compiler(HAS_FLAGS), "-has:review", f"One of {', '.join(HAS_FLAGS)}", HAS_FLAGS),
        "is": Operator(build_flag_compiler(IS_FLAGS), "is:revert", f"One of {', '.join(IS_FLAGS)}", IS_FLAGS),
    },
    compile_bare_word=_compile_bare_word,
    aliases={
        "project": "repo",
        "p": "repo",
        "r": "reviewer",
        "f": "file",
        "directory": "dir",
        "hasfooter": "footer",
        "bug": "ticket",
        "tr": "ticket",
        "since": "after",
    },
    hints={
        "reviewed-by": "reviewer",
        "tested-by": "tester",
        "signed-off-by": "signer",
        "co-authored-by": "coauthor",
        "change-id": "change",
        "reviewed-on": "change",
        "owner": "author",
        "from": "author",
        "sha": "commit",
        "subject": "message",
        "grep": "message",
        "trailer": "footer",
        "issue": "ticket",
        "resolves": "ticket",
        "verdict": "dco",
        "date": "committed",
        "ref": "range",
    },
)
