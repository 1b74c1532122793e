"""Fetches the list of a repository's pull requests, and the details of each."""

from collections.abc import Callable, Iterator

from pydantic import BaseModel

from revtrail.reviews.github import schemas
from revtrail.reviews.github.check_runs import drop_superseded_runs, has_repeated_names
from revtrail.reviews.github.client import GitHubClient, InaccessibleResourceError, ResourceError
from revtrail.reviews.github.graphql import GraphQLReader

# After this many failed lists of one pull request, its other lists are assumed to fail too.
_MAX_ERRORS_PER_PULL = 2
_VOTING_STATES = ("APPROVED", "CHANGES_REQUESTED")


class PullReader:
    def __init__(self, client: GitHubClient, repository: str) -> None:
        """`repository` is "owner/name"."""
        self._client = client
        self._graphql = GraphQLReader(client, repository)
        self._repo_path = f"/repos/{repository}"

    def iter_pull_pages(self, since: int, first_page: int = 1) -> Iterator[list[schemas.PullSchema]]:
        """Yield the pages of pull requests updated at or after `since`, newest first.

        A concurrent update moves a pull request to the front, so others may repeat but none is skipped.
        """
        query = {"state": "all", "sort": "updated", "direction": "desc", "page": str(first_page)}
        for page in self._client.iter_pages(schemas.PullSchema, f"{self._repo_path}/pulls", None, **query):
            pulls = [pull for pull in page if pull.updated_at.timestamp() >= since]
            yield pulls
            if len(pulls) < len(page):
                return

    def fetch_pull(self, number: int) -> schemas.PullSchema:
        return self._client.fetch_item(schemas.PullSchema, f"{self._repo_path}/pulls/{number}")

    def fill_details(self, details: schemas.PullDetails, *, reviews_only: bool) -> None:
        """Fetch the missing fields of `details` in place, so that it keeps what was fetched before an error.

        A `ResourceError` is raised only after the other fields were tried.
        """
        errors: list[ResourceError] = []
        for field_name, fetch in self._iter_fetchers(details, reviews_only=reviews_only):
            if getattr(details, field_name) is None and len(errors) < _MAX_ERRORS_PER_PULL:
                try:
                    setattr(details, field_name, fetch())
                except ResourceError as error:
                    errors.append(error)
        if errors:
            raise errors[0]

    def _iter_fetchers(
        self, details: schemas.PullDetails, *, reviews_only: bool
    ) -> Iterator[tuple[str, Callable[[], object]]]:
        """Yield each field's name and the function that fetches it. Which are needed depends on the earlier ones."""
        number, head = details.pull.number, details.pull.head.sha
        # Commits and events precede reviews: they tell whether an approval is by an author, or of an earlier push.
        yield "commits", lambda: self._fetch_list(schemas.CommitSchema, f"pulls/{number}/commits")
        yield "events", lambda: self._fetch_list(schemas.IssueEventSchema, f"issues/{number}/events")
        yield "reviews", lambda: self._fetch_list(schemas.ReviewSchema, f"pulls/{number}/reviews")
        if any(review.state in _VOTING_STATES for review in details.reviews or ()):
            yield "pusher_review_ids", lambda: self._graphql.fetch_pusher_review_ids(number)
        if reviews_only:
            return
        yield "review_comments", lambda: self._fetch_list(schemas.ReviewCommentSchema, f"pulls/{number}/comments")
        if details.review_comments:
            yield "thread_resolutions", lambda: self._graphql.fetch_thread_resolutions(number)
        yield "issue_comments", lambda: self._fetch_list(schemas.IssueCommentSchema, f"issues/{number}/comments")

        def fetch_if_accessible(fetch: Callable[[str], object]) -> object:
            try:
                return fetch(head)
            except InaccessibleResourceError:
                details.has_inaccessible_checks = True
                return []

        yield "check_runs", lambda: fetch_if_accessible(self._fetch_check_runs)
        yield "statuses", lambda: fetch_if_accessible(self._fetch_statuses)

    def _fetch_list[Model: BaseModel](
        self, model: type[Model], path: str, items_key: str | None = None, **query: str
    ) -> list[Model]:
        return list(self._client.iter_items(model, f"{self._repo_path}/{path}", items_key, **query))

    def _fetch_statuses(self, sha: str) -> list[schemas.CommitStatusSchema]:
        return self._fetch_list(schemas.CommitStatusSchema, f"commits/{sha}/statuses")

    def _fetch_check_runs(self, sha: str) -> list[schemas.CheckRunSchema]:
        runs = self._fetch_list(schemas.CheckRunSchema, f"commits/{sha}/check-runs", "check_runs")
        if not has_repeated_names(runs):
            return runs
        try:
            workflow_runs = self._fetch_list(schemas.WorkflowRunSchema, "actions/runs", "workflow_runs", head_sha=sha)
        except InaccessibleResourceError:
            workflow_runs = []
        return drop_superseded_runs(runs, workflow_runs)
