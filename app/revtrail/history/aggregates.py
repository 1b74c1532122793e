"""The blocks of commits with stored aggregates, which are deleted when the commits that they count change."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from revtrail.db.bulk import insert_rows, split_into_batches
from revtrail.history.repositories import update_repository
from revtrail.history.tables import aggregate_blocks, commits

# The count of consecutive commit numbers that are aggregated together.
BLOCK_SIZE = 4096


def invalidate_aggregates(connection: Connection, commit_ids: Collection[int]) -> None:
    """Delete the aggregates of `commit_ids`. Call it in the transaction that changes their verdicts or reviewers."""
    query = select(commits.c.repo_id, commits.c.number)
    blocks = {
        (repo_id, number // BLOCK_SIZE)
        for ids in split_into_batches(commit_ids)
        for repo_id, number in connection.execute(query.where(commits.c.id.in_(ids)))
    }
    for repo_id, block in blocks:
        if connection.execute(aggregate_blocks.delete().filter_by(repo_id=repo_id, block=block)).rowcount:
            update_repository(connection, repo_id)


def load_block_ids(connection: Connection, repo_id: int) -> dict[str, int]:
    """Return the id of each stored block, by fingerprint."""
    query = select(aggregate_blocks.c.fingerprint, aggregate_blocks.c.commit_id).filter_by(repo_id=repo_id)
    return dict(connection.execute(query).all())


def insert_block(connection: Connection, repo_id: int, last_number: int, fingerprint: str) -> int:
    """Insert the block that ends with the commit `last_number`, and return its id."""
    block_id: int = connection.execute(select(commits.c.id).filter_by(repo_id=repo_id, number=last_number)).scalar_one()
    insert_rows(connection, aggregate_blocks, [(block_id, repo_id, last_number // BLOCK_SIZE, fingerprint)])
    return block_id


def delete_blocks(connection: Connection, block_ids: Collection[int]) -> None:
    connection.execute(aggregate_blocks.delete().where(aggregate_blocks.c.commit_id.in_(block_ids)))
