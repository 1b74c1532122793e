"""A commit's test status, for queries over `commits`. `tree_keys.py` says which runs count for a commit."""

from sqlalchemy import ColumnElement, Select, case, exists, func, select, true

from revtrail.history.columns import COMMIT
from revtrail.history.expressions import build_record_filter
from revtrail.results.tables import commit_tests, pull_merges

STATUSES = ("passed", "failed", "incomplete", "reported", "none")
PASSED_ON_RETRY = "passed on retry"


def _select_value[T](value: ColumnElement[T]) -> ColumnElement[T]:
    def select_by_key(tree_key: ColumnElement[str]) -> ColumnElement[T]:
        is_match = (commit_tests.c.tree_key == tree_key) & (commit_tests.c.repo_id == COMMIT.repo_id)
        return select(value).where(is_match).correlate(None).scalar_subquery()

    return func.coalesce(select_by_key(COMMIT.sha), select_by_key(COMMIT.tree))


def select_merge_value[T](
    value: ColumnElement[T], repo_id: ColumnElement[int], head_sha: ColumnElement[str]
) -> Select[T]:
    """Select `value` of the newest test merge of `head_sha` that has a status.

    Each request with that head has its own newest one. The worst is selected, so that a pass hides no failure.
    """
    newer, newer_tests = pull_merges.alias(), commit_tests.alias()
    has_newer = (
        exists()
        .where(*(newer.c[name] == pull_merges.c[name] for name in ("head_sha", "repo_id", "pull_number")))
        .where(newer.c.id > pull_merges.c.id, newer_tests.c.tree_key == newer.c.tree)
        .where(newer_tests.c.repo_id == newer.c.repo_id)
        .correlate(pull_merges)
    )
    severity = case((commit_tests.c.status == "failed", 0), (commit_tests.c.status == "incomplete", 1), else_=2)
    is_tested = (commit_tests.c.tree_key == pull_merges.c.tree) & (commit_tests.c.repo_id == pull_merges.c.repo_id)
    return (
        select(value)
        .join_from(pull_merges, commit_tests, is_tested)
        .where(pull_merges.c.head_sha == head_sha, pull_merges.c.repo_id == repo_id, ~has_newer)
        .order_by(severity, pull_merges.c.id.desc())
        .limit(1)
        .correlate(None)
    )


# One of STATUSES. A Tested-by trailer is unverified, so it never gives `passed`.
TEST_STATUS = func.coalesce(_select_value(commit_tests.c.status), case((COMMIT.has_tester, "reported"), else_="none"))
# The display status of each configuration, by name. Null without runs or checks.
CONFIG_STATUSES = _select_value(commit_tests.c.configs)

_MERGE_STATUS = select_merge_value(commit_tests.c.status, COMMIT.repo_id, COMMIT.sha).scalar_subquery()
MERGE_CONFIG_STATUSES = select_merge_value(commit_tests.c.configs, COMMIT.repo_id, COMMIT.sha).scalar_subquery()
# The status of the change whose head is the commit: the worse of the commit's own and its test merge's.
CHANGE_TEST_STATUS = case(
    (_MERGE_STATUS == "failed", "failed"),
    (TEST_STATUS.in_(["failed", "incomplete"]), TEST_STATUS),
    else_=func.coalesce(_MERGE_STATUS, TEST_STATUS),
)


def has_test_status(status: str) -> ColumnElement[bool]:
    """Return the search condition for `status`. Few commits have runs, so it starts from `commit_tests` if possible."""
    stored_status = _select_value(commit_tests.c.status)
    if status in ("reported", "none"):
        return (COMMIT.has_tester if status == "reported" else ~COMMIT.has_tester) & stored_status.is_(None)
    return _has_tree_key(commit_tests.c.status == status) & (stored_status == status)


def has_change_test_status(status: str) -> ColumnElement[bool]:
    """Return the search condition that `CHANGE_TEST_STATUS` is `status`."""
    is_merge_head = build_record_filter(pull_merges.c.head_sha, true())
    return (has_test_status(status) | is_merge_head) & (status == CHANGE_TEST_STATUS)


def has_runs(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Match the commits that have runs, and whose row of `commit_tests` satisfies `condition`."""
    return _has_tree_key(condition & commit_tests.c.has_runs)


def _has_tree_key(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Select by id, or SQLite would scan the entire log."""
    return build_record_filter(commit_tests.c.tree_key, condition, ["sha", "tree"])
