"""Repositories and pins are original data. The other tables are derived from git."""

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
)

from revtrail.db.fulltext import FullTextIndex
from revtrail.db.schema import BigId, ExactText, metadata


def build_repo_column(*, primary_key: bool = False) -> Column[int]:
    foreign_key = ForeignKey("repositories.id", ondelete="CASCADE")
    return Column("repo_id", Integer, foreign_key, nullable=False, primary_key=primary_key)


def build_commit_column(*, primary_key: bool = False) -> Column[int]:
    """Build the foreign key of a row that is deleted with its commit. It must be the first column of an index."""
    foreign_key = ForeignKey("commits.id", ondelete="CASCADE")
    return Column("commit_id", BigId, foreign_key, nullable=False, primary_key=primary_key, autoincrement=False)


repositories = Table(
    "repositories",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("source", Text, nullable=False),
    Column("store", Text, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    Column("removed", Boolean, nullable=False, default=False),
    # Incremented by every update that readers must notice, which excludes sync progress.
    Column("generation", BigInteger, nullable=False, default=0),
    # The range that the last completed sync published. Commits outside it belong to another sync.
    Column("first_number", Integer, nullable=False, default=1),
    Column("last_number", Integer, nullable=False, default=0),
    Column("commit_count", Integer, nullable=False, default=0),
    Column("tracked", Text),
    Column("notes", Text),
    Column("mailmap", Text),
    # Digests of the other inputs of the index and the verdicts. A sync recomputes them if a digest differs.
    Column("index_digest", Text),
    Column("policy_digest", Text),
    Column("sync_state", Text, nullable=False, default="waiting"),
    Column("sync_done", Integer, nullable=False, default=0),
    Column("sync_total", Integer, nullable=False, default=0),
    Column("sync_error", Text),
    Column("synced_at", BigInteger),
    Column("restricted_count", Integer, nullable=False, server_default="0"),
    # A pin was released since the last publication, so the next sync must publish even if no ref has moved.
    Column("has_released_pins", Boolean, nullable=False, server_default=false()),
    # The branch that was tracked until the source deleted it, while no other branch is tracked.
    Column("deleted_branch", Text),
    # The start commits of the DCO policy that a force-push has removed from the tracked branch.
    Column("lost_dco_starts", JSON, nullable=False, server_default="[]"),
    sqlite_autoincrement=True,
)

pins = Table(
    "pins",
    metadata,
    build_repo_column(primary_key=True),
    Column("sha", ExactText, primary_key=True),
    # A `PinReason`.
    Column("reason", Text, primary_key=True),
    # The commit was seen in the index, and its objects are in the object store.
    Column("is_stored", Boolean, nullable=False),
)

# The shas that records such as test runs may not reveal. Original data: a row outlives its commit.
hidden_shas = Table(
    "hidden_shas",
    metadata,
    build_repo_column(primary_key=True),
    Column("sha", ExactText, primary_key=True),
    # A patch set of a private change is hidden from maintainers too.
    Column("is_private", Boolean, nullable=False),
)

commits = Table(
    "commits",
    metadata,
    # Sorts by commit time, and every commit after its parents: see `indexer.py`.
    Column("id", BigId, primary_key=True, autoincrement=False),
    build_repo_column(),
    # Sequential within the repository, parents first: see `intervals.py`.
    Column("number", Integer, nullable=False),
    Column("sha", ExactText, nullable=False),
    Column("subject", Text, nullable=False),
    Column("author_id", BigInteger, nullable=False),
    Column("author_name", Text, nullable=False),
    Column("author_email", Text, nullable=False),
    Column("author_time", BigInteger, nullable=False),
    Column("author_offset", Integer, nullable=False),
    Column("committer_name", Text, nullable=False),
    Column("committer_email", Text, nullable=False),
    Column("committer_time", BigInteger, nullable=False),
    Column("committer_offset", Integer, nullable=False),
    Column("review_state", Text, nullable=False),
    Column("reviewer_names", Text, nullable=False),
    Column("has_tester", Boolean, nullable=False),
    Column("change_id", ExactText),
    Column("tree", ExactText, nullable=False),
    Column("parents", Text, nullable=False),
    Column("parent_numbers", Text, nullable=False),
    # The commit reaches the numbers in `reach` and those in the `reach` of the commit `reach_base`.
    Column("reach_base", BigInteger),
    Column("reach", LargeBinary, nullable=False),
    Column("footers", Text, nullable=False),
    Column("message", Text, nullable=False),
    UniqueConstraint("repo_id", "number"),
    Index(None, "repo_id", "id", "number"),
    Index(None, "sha"),
    Index(None, "change_id"),
    Index(None, "tree"),
)

# The indexed commits that only a pin reaches. See `visibility.py`.
restricted_commits = Table("restricted_commits", metadata, build_commit_column(primary_key=True), build_repo_column())

commit_words = FullTextIndex("commit_words")

refs = Table(
    "refs",
    metadata,
    build_repo_column(primary_key=True),
    Column("name", ExactText, primary_key=True),
    Column("target", Text, nullable=False),
    Column("peeled", Text, nullable=False),
    Column("peeled_type", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("commit_id", BigInteger),
    sqlite_with_rowid=False,
)

# One variant of a name and email. All variants of a person have the same `person`.
identities = Table(
    "identities",
    metadata,
    Column("id", BigId, primary_key=True, autoincrement=False),
    build_repo_column(),
    Column("name", Text, nullable=False),
    Column("email", Text, nullable=False),
    Column("email_key", Text, nullable=False),
    Column("person", Text, nullable=False),
    Column("person_name", Text, nullable=False),
    Column("search_text", Text, nullable=False),
    Index(None, "repo_id"),
    # Hash indexes, because PostgreSQL's B-tree rejects long values.
    Index(None, "email_key", postgresql_using="hash"),
    Index(None, "person", postgresql_using="hash"),
)

commit_people = Table(
    "commit_people",
    metadata,
    build_commit_column(primary_key=True),
    Column("role", Text, primary_key=True),
    Column("identity_id", BigInteger, primary_key=True),
    # "commit" for the commit itself, or the review system that the fact came from.
    Column("source", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Index(None, "identity_id", "role", "commit_id"),
    sqlite_with_rowid=False,
)

paths = Table(
    "paths",
    metadata,
    Column("id", BigId, primary_key=True, autoincrement=False),
    build_repo_column(),
    Column("path", ExactText, nullable=False),
    # PostgreSQL's B-tree rejects long values.
    Index(None, "path", postgresql_using="spgist"),
)

# The largest table by far, so it has no foreign keys; `indexer.py` deletes its rows explicitly.
commit_paths = Table(
    "commit_paths",
    metadata,
    Column("commit_id", BigInteger, primary_key=True),
    Column("path_id", BigInteger, primary_key=True),
    Column("status", Text, nullable=False),
    Index(None, "path_id", "commit_id", "status"),
    sqlite_with_rowid=False,
)

# The paths of a commit that has no rows in `commit_paths`, because it has too many: see `path_chunks.py`.
path_chunks = Table(
    "path_chunks",
    metadata,
    build_commit_column(primary_key=True),
    # The chunks of a commit, and the paths in each, are sorted by path.
    Column("position", Integer, primary_key=True),
    Column("first_path", ExactText, nullable=False),
    Column("last_path", ExactText, nullable=False),
    # One letter for each path.
    Column("statuses", Text, nullable=False),
    # Separated by NUL, and compressed with Zstandard.
    Column("compressed_paths", LargeBinary, nullable=False),
)

# See `chunk_filters.py`.
path_chunk_filters = Table(
    "path_chunk_filters",
    metadata,
    build_commit_column(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("segment_hashes", LargeBinary, nullable=False),
)

commit_tickets = Table(
    "commit_tickets",
    metadata,
    build_commit_column(primary_key=True),
    Column("key", ExactText, primary_key=True),
    Column("relation", Text, nullable=False),
    Index(None, "key", "commit_id"),
    sqlite_with_rowid=False,
)

# The Conventional Commits attributes of a commit: its `type`, each `scope`, and `breaking` with an empty value.
# A commit without a standard type has an `area` instead: see `areas.py`.
commit_attributes = Table(
    "commit_attributes",
    metadata,
    build_commit_column(primary_key=True),
    Column("name", Text, primary_key=True),
    # In lower case, except for an area.
    Column("value", ExactText, primary_key=True),
    Index(None, "name", "value", "commit_id"),
    sqlite_with_rowid=False,
)

# Reviewed-on links. The one with the highest position is the primary.
commit_reviews = Table(
    "commit_reviews",
    metadata,
    build_commit_column(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("host", Text, nullable=False),
    Column("number", BigInteger),
    Column("url", Text, nullable=False),
    Index(None, "number"),
    sqlite_with_rowid=False,
)

# The revert and cherry-pick references in a commit message, and the commits that they resolve to.
commit_links = Table(
    "commit_links",
    metadata,
    build_commit_column(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("named_sha", ExactText),
    Column("named_change_id", Text),
    Column("named_subject", Text),
    Column("named_id", BigInteger),
    Column("target_id", BigInteger),
    Column("matched_by", Text),
    Index(None, "target_id"),
    sqlite_with_rowid=False,
)

# A block of commit numbers with stored monthly counts: see `analytics/aggregation.py`. `commit_id` is its last.
aggregate_blocks = Table(
    "aggregate_blocks",
    metadata,
    build_commit_column(primary_key=True),
    build_repo_column(),
    Column("block", Integer, nullable=False),
    Column("fingerprint", Text, nullable=False),
)
