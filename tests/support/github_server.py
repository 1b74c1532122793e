"""A mock of GitHub's API on loopback.

Every REST response is validated against the models that githubkit generates from GitHub's OpenAPI description. Tests
specify the relevant fields; the other required ones get placeholder values.
"""

import json
import re
import threading
import time
import types
import typing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from urllib.parse import urlencode

from githubkit_schemas.v2026_03_10 import models
from pydantic import BaseModel
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

TOKEN = "invented-token"
REPOSITORY = "example/library"
START_TIME = 1_700_100_000
MAX_LISTED_COMMITS = 250
_PLACEHOLDERS = {
    type(None): None,
    str: "x",
    int: 1,
    bool: False,
    float: 1.0,
    datetime: "2020-01-01T00:00:00Z",
}
_ids = count(100)


def format_timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def build_user(login):
    return login and {"login": login, "id": int.from_bytes(login[:3].encode())}


def _fill_required_fields(annotation, value=...):
    """Return `value` with placeholders for the missing fields that `annotation` requires."""
    origin, choices = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        if value is None or (value is ... and type(None) in choices):
            return None
        concrete_types = (
            choice for choice in choices if choice is not type(None) and "UNSET" not in repr(choice).upper()
        )
        return _fill_required_fields(next(concrete_types), value)
    if origin is typing.Annotated:
        return _fill_required_fields(choices[0], value)
    if origin is list:
        return [] if value is ... else [_fill_required_fields(choices[0], item) for item in value]
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        value = {} if value is ... else value
        fields = {info.alias or name: info for name, info in annotation.model_fields.items()}
        assert set(value) <= set(fields), f"{annotation.__name__} has no {set(value) - set(fields)}"
        return {
            name: _fill_required_fields(info.annotation, value.get(name, ...))
            for name, info in fields.items()
            if name in value or info.is_required()
        }
    if value is not ...:
        return value
    return choices[0] if origin is typing.Literal else _PLACEHOLDERS[annotation]


def build_payload(model, fields):
    payload = _fill_required_fields(model, fields)
    model.model_validate_json(json.dumps(payload), strict=True)
    return payload


@dataclass
class MockPull:
    fields: dict
    commits: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    issue_comments: list = field(default_factory=list)
    events: list = field(default_factory=list)
    clock: int = START_TIME
    merge_commit_sha: str | None = None
    resolved_comment_ids: set = field(default_factory=set)

    def update_fields(self, **fields):
        self.clock += 60
        self.fields |= {"updated_at": format_timestamp(self.clock), **fields}
        return format_timestamp(self.clock)

    def push_commits(self, source, shas, login="mira"):
        self.commits = []
        for sha in shas:
            output = source.run_git("show", "--no-patch", "--format=%an%n%ae%n%at%n%P%n%B", sha)
            name, email, author_time, parents, message = output.split("\n", 4)
            author = {"name": name, "email": email, "date": format_timestamp(int(author_time))}
            self.commits.append(
                {
                    "sha": sha,
                    "author": build_user(login),
                    "parents": [{"sha": parent} for parent in parents.split()],
                    "commit": {"author": author, "message": message.strip()},
                }
            )
        self.update_fields(head={"sha": shas[-1], "ref": "topic"})
        source.run_git("update-ref", f"refs/pull/{self.fields['number']}/head", shas[-1])

    def add_review(self, login, state, body="", association="MEMBER"):
        submission_fields = {} if state == "PENDING" else {"submitted_at": self.update_fields()}
        review = {"id": next(_ids), "user": build_user(login), "state": state, "body": body}
        self.reviews.append(
            {**review, **submission_fields, "commit_id": self.fields["head"]["sha"], "author_association": association}
        )
        return review["id"]

    def add_review_comment(self, login, body, **fields):
        location = {"path": "a.txt", "original_line": 1, "original_commit_id": self.fields["head"]["sha"]}
        comment = {"id": next(_ids), "user": build_user(login), "body": body, "created_at": self.update_fields()}
        self.comments.append({**comment, **location, **fields})
        return comment["id"]

    def add_issue_comment(self, login, body):
        self.issue_comments.append(
            {"id": next(_ids), "user": build_user(login), "body": body, "created_at": self.update_fields()}
        )

    def mark_merged(self, sha, by="tobias"):
        merged_at = self.update_fields(state="closed", merged_at=format_timestamp(self.clock + 60))
        self.merge_commit_sha = sha
        event = {"actor": build_user(by), "created_at": merged_at}
        self.events += [{**event, "event": "closed"}, {**event, "event": "merged", "commit_id": sha}]


class GitHubServer:
    def __init__(self):
        self.pulls = {}
        self.check_runs = {}
        self.statuses = {}
        self.workflow_runs = []
        self.page_size = 100
        # The default of unversioned requests, and the only version that the server has.
        self.api_version = "2026-03-10"
        # The logins with push access, or None for a server that refuses GraphQL.
        self.pusher_logins = None
        # The anonymous requests that remain until `reset_time`.
        self.anonymous_request_count = 60
        self.reset_time = int(time.time()) + 3600
        self.requests = []
        # Takes a request and its default response, and returns the response to send.
        self.response_hook = lambda request, response: response
        self._server = make_server("127.0.0.1", 0, Request.application(self._handle_request))
        self.url = f"http://127.0.0.1:{self._server.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def open_pull(self, number, title="Add it", login="mira", **fields):
        pull = self.pulls[number] = MockPull({}, clock=START_TIME + 10_000 * number)
        pull.update_fields(
            number=number,
            html_url=f"https://github.example.org/{REPOSITORY}/pull/{number}",
            state="open",
            title=title,
            user=build_user(login),
            created_at=format_timestamp(pull.clock),
            head={"sha": f"{number:040x}", "ref": "topic"},
            base={"sha": "b" * 40, "ref": "main"},
        )
        pull.fields |= fields
        return pull

    def _handle_request(self, request):
        request.get_data()  # Caches the body, for assertions after the connection has closed.
        self.requests.append(request)
        if request.headers.get("X-GitHub-Api-Version", self.api_version) != self.api_version:
            return build_error_response(400, "Unsupported API version")
        if "Authorization" not in request.headers:
            return self._handle_anonymous_request(request)
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return build_error_response(401, "Bad credentials")
        response = self._run_query(request.json) if request.path == "/graphql" else self._route_request(request)
        return self.response_hook(request, response)

    def _handle_anonymous_request(self, request):
        if self.anonymous_request_count:
            self.anonymous_request_count -= 1
            response = self.response_hook(request, self._route_request(request))
        else:
            response = build_error_response(403, "API rate limit exceeded")
        response.headers["x-ratelimit-remaining"] = self.anonymous_request_count
        response.headers["x-ratelimit-reset"] = self.reset_time
        return response

    def _run_query(self, body):
        if self.pusher_logins is None:
            return build_json_response({"errors": [{"type": "FORBIDDEN", "message": "Resource not accessible"}]})
        pull = self.pulls[body["variables"]["number"]]
        if "reviewThreads" in body["query"]:
            nodes = [
                {"isResolved": item["id"] in pull.resolved_comment_ids, "comments": {"nodes": [_build_node(item)]}}
                for item in pull.comments
                if "in_reply_to_id" not in item
            ]
        else:
            nodes = [
                _build_node(item) | {"authorCanPushToRepository": item["user"]["login"] in self.pusher_logins}
                for item in pull.reviews
            ]
        start = int(body["variables"]["cursor"] or 0)
        stop = start + self.page_size
        page = {"nodes": nodes[start:stop], "pageInfo": {"hasNextPage": stop < len(nodes), "endCursor": str(stop)}}
        return build_json_response({"data": {"repository": {"pullRequest": {"items": page}}}})

    def _route_request(self, request):
        path = request.path.removeprefix(f"/repos/{REPOSITORY}/")
        pull = self.pulls.get(int(match[1])) if (match := re.match(r"\w+/(\d+)\b", path)) else None
        match path.split("/"):
            case ["pulls"]:
                assert [request.args[key] for key in ("state", "sort", "direction")] == [
                    "all",
                    "updated",
                    "desc",
                ]
                pulls = sorted(self.pulls.values(), key=lambda candidate: candidate.clock, reverse=True)
                return self._paginate_items(
                    request, models.PullRequestSimple, [candidate.fields for candidate in pulls]
                )
            case ["pulls", _] if pull:
                return build_json_response(build_payload(models.PullRequest, pull.fields))
            case ["pulls", _, "commits"] if pull:
                return self._paginate_items(request, models.Commit, pull.commits[:MAX_LISTED_COMMITS])
            case ["pulls", _, "reviews"] if pull:
                return self._paginate_items(request, models.PullRequestReview, pull.reviews)
            case ["pulls", _, "comments"] if pull:
                return self._paginate_items(request, models.PullRequestReviewComment, pull.comments)
            case ["issues", _, "comments"] if pull:
                return self._paginate_items(request, models.IssueComment, pull.issue_comments)
            case ["issues", _, "events"] if pull:
                return self._paginate_items(request, models.StateChangeIssueEvent, pull.events)
            case ["commits", sha, "check-runs"]:
                return self._paginate_items(request, models.CheckRun, self.check_runs.get(sha, []), "check_runs")
            case ["commits", sha, "statuses"]:
                return self._paginate_items(request, models.Status, self.statuses.get(sha, []))
            case ["actions", "runs"]:
                return self._paginate_items(request, models.WorkflowRun, self.workflow_runs, "workflow_runs")
        return build_error_response(404, "Not Found")

    def _paginate_items(self, request, model, items, items_key=None):
        page_size = min(request.args.get("per_page", 30, int), self.page_size)
        page = request.args.get("page", 1, int)
        page_items = [build_payload(model, item) for item in items[(page - 1) * page_size : page * page_size]]
        if model is models.PullRequestSimple and self.api_version == "2022-11-28":
            page_items = [
                item | {"merge_commit_sha": self.pulls[item["number"]].merge_commit_sha} for item in page_items
            ]
        response = build_json_response({"total_count": len(items), items_key: page_items} if items_key else page_items)
        if page * page_size < len(items):
            query = urlencode({**request.args, "page": page + 1})
            response.headers["Link"] = f'<{request.base_url}?{query}>; rel="next"'
        return response


def _build_node(item):
    return {"fullDatabaseId": str(item["id"])}


def build_json_response(value, status=200, headers=None):
    return Response(json.dumps(value), status, headers, content_type="application/json")


def build_error_response(status, message, headers=None):
    return build_json_response(build_payload(models.BasicError, {"message": message}), status, headers)


def run_with_github(service, github, *command, token=TOKEN, exit_code=0):
    """Run `command` (default: `sync`) against the server `github`, and assert that it only reads."""
    env = {"REVTRAIL_GITHUB_TOKEN": token, "REVTRAIL_GITHUB_API_URL": github.url}
    github.requests.clear()
    result = service.run_command(*(command or ["sync"]), env=env, exit_code=exit_code)
    assert all(request.method == "GET" or request.json["query"].split()[0] == "query" for request in github.requests)
    return result
