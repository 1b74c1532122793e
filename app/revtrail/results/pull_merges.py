"""Records test merges: the commits at refs/pull/N/merge, which CI checks out by default.

The forge replaces a test merge whenever the request or its target branch moves. A run names one by sha, so its tree
and parents are stored while the ref still points to it.
"""

import re
import time
from collections.abc import Iterable

from sqlalchemy import Connection, select

from revtrail.db.bulk import split_into_batches
from revtrail.db.database import Database
from revtrail.formatting import DAY
from revtrail.git.log import read_log
from revtrail.git.repository import RawRef
from revtrail.history.repositories import Repository
from revtrail.history.visibility import build_sha_filter
from revtrail.results.tables import commit_tests, pull_merges, runs

_MERGE_REF = re.compile(r"(?:refs/)?(?:pull|merge-requests)/([1-9][0-9]{0,8})/merge")
# How long a test merge without a run is kept.
_RETENTION_DAYS = 30


def record_pull_merges(database: Database, repo: Repository, refs: Iterable[RawRef]) -> None:
    """Store the test merges among `refs` that are new, and then delete expired ones."""
    numbers = {
        ref.peeled: int(match[1])
        for ref in refs
        if ref.peeled_type == "commit" and (match := _MERGE_REF.fullmatch(ref.name))
    }
    known = select(pull_merges.c.sha).filter_by(repo_id=repo.id)
    with database.open_reader() as connection:
        batch_queries = (known.where(pull_merges.c.sha.in_(batch)) for batch in split_into_batches(numbers))
        new_shas = numbers.keys() - {sha for query in batch_queries for sha in connection.scalars(query)}
    now = int(time.time())
    rows = [
        {"sha": commit.sha, "tree": commit.tree, "pull_number": numbers[commit.sha]}
        | dict(zip(("base_sha", "head_sha"), commit.parents, strict=True))
        for commit in read_log(repo.git, sorted(new_shas), "--no-walk=unsorted")
        if len(commit.parents) == 2
    ]
    if not rows:
        return
    expired = known.where(
        pull_merges.c.recorded_at < now - _RETENTION_DAYS * DAY,
        pull_merges.c.sha.not_in(select(runs.c.sha).filter_by(repo_id=repo.id)),
        pull_merges.c.tree.not_in(select(commit_tests.c.tree_key).filter_by(repo_id=repo.id)),
    )
    with database.open_transaction() as connection:
        connection.execute(pull_merges.insert().values(repo_id=repo.id, recorded_at=now), rows)
        for shas in split_into_batches(set(connection.scalars(expired)) - numbers.keys()):
            connection.execute(pull_merges.delete().filter_by(repo_id=repo.id).where(pull_merges.c.sha.in_(shas)))


def resolve_merge_ref(connection: Connection, repo: Repository, name: str) -> str | None:
    """Return the newest recorded sha of the ref `name`, such as refs/pull/12/merge. None for any other `name`."""
    if not (match := _MERGE_REF.fullmatch(name)):
        return None
    query = select(pull_merges.c.sha).filter_by(repo_id=repo.id, pull_number=int(match[1]))
    query = query.where(build_sha_filter(repo, pull_merges.c.head_sha))
    sha: str | None = connection.scalar(query.order_by(pull_merges.c.id.desc()).limit(1))
    return sha
