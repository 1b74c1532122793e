"""Changes, their review activity, and drafts.

Imported and local activity share tables, so that they are read and searched together. An import replaces only rows
whose source is not "local". Activity refers to its patch set by sha, and only `pull_copies` refers to the commit
index, so a reindex modifies no other. Drafts are original data. So is a change's number, and its row is never deleted.
"""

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
    text,
)

from revtrail.accounts.tables import users
from revtrail.db.fulltext import FullTextIndex
from revtrail.db.schema import BigId, ExactText, metadata
from revtrail.history.tables import build_commit_column, build_repo_column


def build_change_column(*, primary_key: bool = False) -> Column[int]:
    foreign_key = ForeignKey("changes.id", ondelete="CASCADE")
    return Column("change", BigId, foreign_key, nullable=False, primary_key=primary_key, autoincrement=False)


changes = Table(
    "changes",
    metadata,
    Column("id", BigId, primary_key=True, autoincrement=False),
    build_repo_column(),
    Column("key", ExactText, nullable=False),
    Column("number", BigInteger, nullable=False),
    # False once it is private, deleted from its source, or superseded by a change from another source.
    Column("visible", Boolean, nullable=False),
    Column("source", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("branch", Text, nullable=False),
    Column("owner", ExactText, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("updated", BigInteger, nullable=False),
    Column("sha", ExactText, nullable=False),
    Column("change_id", ExactText),
    Column("submitted", BigInteger),
    Column("url", Text),
    Column("patch_set", Integer, nullable=False, server_default="1"),
    Column("topic", Text),
    # Separated by newlines.
    Column("hashtags", Text, nullable=False, server_default=""),
    Column("wip", Boolean, nullable=False, server_default=text("false")),
    Column("submitter", ExactText),
    Column("submission_id", Text),
    Column("revert_of", BigInteger),
    Column("notice", Text),
    Column("lacks_reviews", Boolean, nullable=False, server_default=text("false")),
    Column("lacks_comments", Boolean, nullable=False, server_default=text("false")),
    Column("lacks_checks", Boolean, nullable=False, server_default=text("false")),
    Column("comment_count", Integer, nullable=False, server_default="0"),
    Column("unresolved_count", Integer, nullable=False, server_default="0"),
    # The time of the latest local activity, if there is any.
    Column("locally_updated", BigInteger),
    UniqueConstraint("repo_id", "key"),
    UniqueConstraint("number", "repo_id"),
    Index(None, "sha"),
    Index(None, "change_id"),
    Index(None, "updated", "number"),
    # Nearly all changes are merged, and the default list is of the others.
    Index(None, "status", sqlite_where=text("status <> 'merged'"), postgresql_where=text("status <> 'merged'")),
)

# A trailer change has no rows here. A pull request's rows are original data: the heads observed by syncs.
patch_sets = Table(
    "patch_sets",
    metadata,
    build_change_column(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("sha", ExactText, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("uploader", ExactText),
    Column("description", Text, nullable=False, default=""),
    Column("base", Text),
    Index(None, "sha"),
    sqlite_with_rowid=False,
)

votes = Table(
    "change_votes",
    metadata,
    build_change_column(primary_key=True),
    Column("sha", ExactText, primary_key=True),
    Column("account", ExactText, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("value", Integer, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("source", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("tag", Text),
    Column("post_submit", Boolean, nullable=False),
    Index(None, "account"),
    sqlite_with_rowid=False,
)

reviewers = Table(
    "change_reviewers",
    metadata,
    build_change_column(primary_key=True),
    Column("account", ExactText, primary_key=True),
    Column("state", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("source", Text, nullable=False),
    Column("set_by", ExactText),
    Index(None, "account"),
    sqlite_with_rowid=False,
)

messages = Table(
    "change_messages",
    metadata,
    # Orders messages with the same `time`.
    Column("serial", BigId, primary_key=True),
    build_change_column(),
    Column("id", Text, nullable=False),
    Column("sha", ExactText, nullable=False),
    Column("author", ExactText),
    Column("time", BigInteger, nullable=False),
    Column("text", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("tag", Text),
    Column("real_author", ExactText),
    Index(None, "change"),
)

comments = Table(
    "change_comments",
    metadata,
    Column("serial", BigId, primary_key=True),
    build_change_column(),
    Column("id", Text, nullable=False),
    Column("sha", ExactText, nullable=False),
    Column("author", ExactText, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("text", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("line", Integer, nullable=False),
    # Four space-separated numbers: the start line and character, and the end line and character.
    Column("span", Text),
    Column("side", Integer, nullable=False),
    Column("parent_id", Text),
    Column("unresolved", Boolean, nullable=False),
    Column("tag", Text),
    Column("diff_hunk", Text),
    Column("previous_versions", JSON(none_as_null=True)),
    Column("deleted_at", BigInteger),
    Index(None, "change"),
)

checks = Table(
    "change_checks",
    metadata,
    Column("serial", BigId, primary_key=True),
    build_change_column(),
    Column("sha", ExactText, nullable=False),
    Column("name", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("url", Text),
    Column("source", Text, nullable=False),
    Index(None, "change"),
)

# All the messages and comments of a change, under its id.
change_words = FullTextIndex("change_words")

# The commits of a change's current patch set, and those that its merge added to the branch. A trailer change has rows
# only once it has a vote.
change_commits = Table(
    "change_commits",
    metadata,
    build_change_column(primary_key=True),
    Column("sha", ExactText, primary_key=True),
    Column("member", Boolean, nullable=False),
    Column("is_merged", Boolean, nullable=False),
    Index(None, "sha"),
    sqlite_with_rowid=False,
)

# The commits that were merged through a pull request, or, for a superseded one, through the request `superseded_by`.
pull_matches = Table(
    "pull_matches",
    metadata,
    build_change_column(primary_key=True),
    Column("merged_sha", ExactText, primary_key=True),
    Column("reviewed_sha", ExactText, nullable=False),
    Column("evidence", Text, nullable=False),
    # NULL if the patches could not be compared.
    Column("differs", Boolean),
    Column("superseded_by", BigInteger),
    Index(None, "merged_sha"),
    sqlite_with_rowid=False,
)

# The commits of a pull request that merged commits replace. Every search reads it, so it is keyed by the index row.
pull_copies = Table(
    "pull_copies",
    metadata,
    build_commit_column(primary_key=True),
    build_change_column(primary_key=True),
    Index(None, "change"),
    sqlite_with_rowid=False,
)

# Changes that must be linked to their commits again. An interrupted sync leaves them for the next.
relink_queue = Table("relink_queue", metadata, build_change_column(primary_key=True))

accounts = Table(
    "review_accounts",
    metadata,
    build_repo_column(primary_key=True),
    Column("key", ExactText, primary_key=True),
    Column("name", Text, nullable=False),
    Column("email", Text),
    Column("username", Text),
    Column("name_origin", Text, nullable=False),
    Column("number", BigInteger, nullable=False),
    Column("search_text", Text, nullable=False),
    # The change that the name came from. The name is cleared if that change becomes private.
    Column("named_by", BigInteger),
    Index(None, "number"),
    sqlite_with_rowid=False,
)

# Original data: account names supplied by the operator. `handle` is a Gerrit id or a GitHub login.
account_name_overrides = Table(
    "account_name_overrides",
    metadata,
    build_repo_column(primary_key=True),
    Column("handle", ExactText, primary_key=True),
    Column("name", Text, nullable=False),
    Column("email", Text),
)

checkpoints = Table(
    "import_checkpoints",
    metadata,
    build_repo_column(primary_key=True),
    Column("name", ExactText, primary_key=True),
    Column("value", Text, nullable=False),
    sqlite_with_rowid=False,
)

github_pulls = Table(
    "github_pulls",
    metadata,
    build_change_column(primary_key=True),
    Column("updated", BigInteger, nullable=False),
    # The next poll time. Polling is needed because a check result does not change `updated`.
    Column("refresh_at", BigInteger),
    Column("merge_sha", ExactText),
    # Oldest first: each as [sha, author time, subject].
    Column("commits", JSON, nullable=False),
    Index(None, "merge_sha"),
)

# The pull requests that GitHub has listed, and whose details are still to be fetched.
github_queue = Table(
    "github_queue",
    metadata,
    build_change_column(primary_key=True),
    # The responses so far, as the JSON of `PullDetails`. NULL if the pull request itself must be fetched again.
    Column("details", Text),
    Column("failure_count", Integer, nullable=False, server_default="0"),
    Column("retry_at", BigInteger, nullable=False, server_default="0"),
    Column("error", Text),
)

# The voters of a pull request whose standing GitHub stated with their review.
github_standings = Table(
    "github_standings",
    metadata,
    build_change_column(primary_key=True),
    Column("account", ExactText, primary_key=True),
    Column("standing", Text, nullable=False),
)

# A `Diffstat`, which is valid while the change's current patch set has the same `TreePair`. Derived data.
diffstats = Table(
    "change_diffstats",
    metadata,
    build_change_column(primary_key=True),
    Column("base_tree", Text, nullable=False),
    Column("tree", Text, nullable=False),
    Column("insertions", Integer),
    Column("deletions", Integer),
    Column("missing_blob", Text),
    # A list of `FileStat` as zlib-compressed JSON. Null if it is too long, or if a blob is missing.
    Column("files", LargeBinary),
)

drafts = Table(
    "change_drafts",
    metadata,
    build_change_column(primary_key=True),
    Column("user_id", Integer, ForeignKey(users.c.id), primary_key=True),
    # A digest of the location. A user has one draft per location, so saving is idempotent.
    Column("id", ExactText, primary_key=True),
    Column("sha", ExactText, nullable=False),
    Column("text", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("line", Integer, nullable=False),
    Column("side", Integer, nullable=False),
    Column("parent_id", Text),
    Column("unresolved", Boolean, nullable=False),
    Column("time", BigInteger, nullable=False),
    # For a reply, the version of the thread that its author saw. NULL means the thread as it was at `time`.
    Column("thread_version", Text),
)
