"""Fetches what only GitHub's GraphQL API tells: who has push access, and which threads are resolved."""

from collections.abc import Iterator
from typing import Any

from revtrail.reviews.github.client import GitHubClient, InaccessibleResourceError, wrap_parse_errors

REVIEWS_QUERY = """
query ($owner: String!, $name: String!, $number: Int!, $cursor: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      items: reviews(first: 100, after: $cursor, states: [APPROVED, CHANGES_REQUESTED]) {
        nodes { fullDatabaseId authorCanPushToRepository }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}
"""
THREADS_QUERY = """
query ($owner: String!, $name: String!, $number: Int!, $cursor: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      items: reviewThreads(first: 100, after: $cursor) {
        nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}
"""


class GraphQLReader:
    """Returns empty results without a token, which GraphQL requires, and once GitHub has refused a query."""

    def __init__(self, client: GitHubClient, repository: str) -> None:
        self._client = client
        self._owner, _, self._name = repository.partition("/")
        self._is_available = client.has_token

    def fetch_pusher_review_ids(self, number: int) -> list[int]:
        with wrap_parse_errors("a GraphQL query"):
            reviews = self._iter_nodes(REVIEWS_QUERY, number)
            return [int(review["fullDatabaseId"]) for review in reviews if review["authorCanPushToRepository"]]

    def fetch_thread_resolutions(self, number: int) -> dict[int, bool]:
        """Return whether each thread is resolved, by the id of its first comment."""
        with wrap_parse_errors("a GraphQL query"):
            return {
                int(comment["fullDatabaseId"]): bool(thread["isResolved"])
                for thread in self._iter_nodes(THREADS_QUERY, number)
                for comment in filter(None, thread["comments"]["nodes"] or ())
            }

    def _iter_nodes(self, query: str, number: int) -> Iterator[dict[str, Any]]:
        cursors: list[str | None] = [None]
        while self._is_available:
            variables = {"owner": self._owner, "name": self._name, "number": number, "cursor": cursors[-1]}
            try:
                page = self._client.run_query(query, variables)["repository"]["pullRequest"]["items"]
            except InaccessibleResourceError:
                self._is_available = False
                return
            yield from filter(None, page["nodes"] or ())
            if not page["pageInfo"]["hasNextPage"] or page["pageInfo"]["endCursor"] in cursors:
                return
            cursors.append(page["pageInfo"]["endCursor"])
