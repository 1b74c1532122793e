"""Tables of test runs. They are primary data, so they refer to commits by repository and sha. See `storage.py`."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    false,
    true,
)

from revtrail.accounts.tables import users
from revtrail.db.schema import ExactText, metadata
from revtrail.history.tables import build_repo_column


def _build_run_id_column() -> Column[int]:
    return Column("run_id", Integer, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True, autoincrement=False)


runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    build_repo_column(),
    Column("sha", ExactText, nullable=False),
    # A digest of config, mode, filter and environment, as a filter can be too long for an index.
    Column("series", ExactText, nullable=False),
    Column("config", Text, nullable=False),
    Column("mode", Text, nullable=False),
    Column("filter", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("passed", BigInteger, nullable=False),
    Column("failed", BigInteger, nullable=False),
    Column("crashed", BigInteger, nullable=False),
    Column("expected_failure", BigInteger, nullable=False),
    Column("skipped", BigInteger, nullable=False),
    Column("not_run", BigInteger, nullable=False),
    Column("unknown", BigInteger, nullable=False),
    Column("retried_tests", Integer, nullable=False),
    # Whether a test that the run does not list can be assumed not to exist.
    Column("is_complete", Boolean, nullable=False),
    # Whether at least one named test has a known outcome.
    Column("comparable", Boolean, nullable=False),
    Column("problems", JSON, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("build_url", Text),
    Column("user_id", Integer, ForeignKey(users.c.id), nullable=False),
    Column("uploaded_at", BigInteger, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    # See `invocation.py`. Null only until `backfill_runs`, in the transaction of an upgrade.
    Column("environment", Text),
    # The commits other than `sha` that the headers name, and their `TreeCheck`.
    Column("header_commits", JSON),
    Column("tree_check", Text, nullable=False, server_default="same"),
    Column("has_id_gap", Boolean, nullable=False, server_default=false()),
    # The number of tests that a JUnit suite declares and does not contain.
    Column("missing_test_count", BigInteger, nullable=False, server_default="0"),
    # Whether the log level prints a test that skips itself like one that passes.
    Column("hides_skips", Boolean, nullable=False, server_default=false()),
    # The run's `Resolution`. Rewritten with `commit_tests`.
    Column("open_status", Text),
    Column("open_failure_count", BigInteger, nullable=False, server_default="0"),
    Column("open_reason", Text),
    # Runs with the same key count as runs of one commit. See `tree_keys.py`.
    Column("tree_key", ExactText, nullable=False, server_default=""),
    Index(None, "tree_key", "repo_id"),
    Index(None, "tree_check"),
    UniqueConstraint("repo_id", "idempotency_key"),
    Index(None, "sha", "repo_id"),
    Index(None, "repo_id", "series", "sha"),
    sqlite_autoincrement=True,
)

run_overviews = Table(
    "run_overviews", metadata, _build_run_id_column(), Column("overview", LargeBinary, nullable=False)
)

run_blocks = Table(
    "run_blocks",
    metadata,
    _build_run_id_column(),
    Column("block", Integer, primary_key=True),
    Column("outcomes", LargeBinary, nullable=False),
    Column("messages", LargeBinary),
    Column("timings", LargeBinary),
    # A covering index, so that a test's history reads no timings.
    Index(None, "block", "run_id", "outcomes"),
)

# Append-only, so that a test's number never changes.
test_names = Table(
    "test_names",
    metadata,
    build_repo_column(primary_key=True),
    Column("block", Integer, primary_key=True),
    Column("names", LargeBinary, nullable=False),
)

# The aggregate status of the runs and checks of a tree key, for logs and search. Rewritten whenever they change.
commit_tests = Table(
    "commit_tests",
    metadata,
    Column("tree_key", ExactText, primary_key=True),
    build_repo_column(primary_key=True),
    Column("status", Text, nullable=False),
    Column("configs", JSON, nullable=False),
    Column("has_runs", Boolean, nullable=False, server_default=true()),
    Index(None, "status"),
    sqlite_with_rowid=False,
)

# Derived: the results of the GitHub checks that count as tests. See `checks.py`.
test_checks = Table(
    "test_checks",
    metadata,
    build_repo_column(primary_key=True),
    Column("tree_key", ExactText, primary_key=True),
    # The commit that the checks were reported on.
    Column("sha", ExactText, nullable=False),
    # Each as [name, `RunStatus`, URL].
    Column("checks", JSON, nullable=False),
)

# The commits that syncs have seen at refs/pull/N/merge. They are not indexed. See `pull_merges.py`.
pull_merges = Table(
    "pull_merges",
    metadata,
    Column("id", Integer, primary_key=True),
    build_repo_column(),
    Column("sha", ExactText, nullable=False),
    Column("tree", ExactText, nullable=False),
    Column("pull_number", Integer, nullable=False),
    Column("base_sha", ExactText, nullable=False),
    Column("head_sha", ExactText, nullable=False),
    Column("recorded_at", BigInteger, nullable=False),
    UniqueConstraint("sha", "repo_id"),
    Index(None, "head_sha"),
    sqlite_autoincrement=True,
)
