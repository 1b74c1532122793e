import time

import pytest
from werkzeug.wrappers import Response

from revtrail.errors import InvalidInputError
from revtrail.reviews.github.client import GitHubClient, GitHubError, RateLimitedError, ResourceError
from revtrail.reviews.github.reader import PullReader
from tests.support.github_server import REPOSITORY, TOKEN, GitHubServer, build_error_response


@pytest.fixture
def reader(github):
    for number in range(1, 6):
        github.open_pull(number)
    github.page_size = 2
    return PullReader(GitHubClient(github.url, TOKEN), REPOSITORY)


def fetch_pull_numbers(reader, since=0):
    return [pull.number for page in reader.iter_pull_pages(since) for pull in page]


def test_reader_fetches_pages_lazily(github, reader):
    assert fetch_pull_numbers(reader) == [5, 4, 3, 2, 1]
    assert len(github.requests) == 3
    assert fetch_pull_numbers(reader, since=github.pulls[5].clock) == [5]
    assert len(github.requests) == 4


@pytest.mark.parametrize("mechanism", ["link", "redirect"])
def test_client_sends_no_request_to_another_host(github, reader, mechanism):
    with GitHubServer() as other_server:
        link = Response("[]", headers={"Link": f'<{other_server.url}/next>; rel="next"'})
        redirect = Response(status=301, headers={"Location": f"{other_server.url}/moved"})
        github.response_hook = lambda request, response: link if mechanism == "link" else redirect
        with pytest.raises(GitHubError, match="another host"):
            fetch_pull_numbers(reader)
        assert other_server.requests == []


def test_client_follows_redirect_of_renamed_repository(github, reader):
    def redirect_renamed_repository(request, response):
        location = request.url.replace("old/name", REPOSITORY)
        return Response(status=301, headers={"Location": location}) if "old/name" in request.path else response

    github.response_hook = redirect_renamed_repository
    assert fetch_pull_numbers(PullReader(GitHubClient(github.url, TOKEN), "old/name")) == [5, 4, 3, 2, 1]


def test_client_rejects_unencrypted_api_url():
    with pytest.raises(InvalidInputError, match="https://"):
        GitHubClient("http://github.example.org/api/v3", TOKEN)


@pytest.mark.parametrize(
    ("status", "message", "header_case", "delay_seconds"),
    [
        (403, "API rate limit exceeded", "exhausted", 900),
        (429, "You have exceeded a secondary rate limit", "retry-after", 120),
        (403, "You have exceeded a secondary rate limit", "unspecified", 60),
    ],
)
def test_client_sends_no_request_while_rate_limited(github, reader, status, message, header_case, delay_seconds):
    now = int(time.time())
    headers = {
        "exhausted": {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(now + delay_seconds)},
        "retry-after": {"retry-after": str(delay_seconds)},
        "unspecified": {"x-ratelimit-remaining": "4000"},
    }
    github.response_hook = lambda request, response: build_error_response(status, message, headers[header_case])
    for _ in range(2):
        with pytest.raises(RateLimitedError) as raised:
            fetch_pull_numbers(reader)
        assert now + delay_seconds <= raised.value.until <= time.time() + delay_seconds + 2
    assert len(github.requests) == 1


def test_client_stops_after_response_that_exhausts_rate_limit(github, reader):
    def exhaust_rate_limit(request, response):
        response.headers.update({"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 900})
        return response

    github.response_hook = exhaust_rate_limit
    pages = reader.iter_pull_pages(0)
    assert [pull.number for pull in next(pages)] == [5, 4]
    with pytest.raises(RateLimitedError):
        next(pages)
    assert len(github.requests) == 1


@pytest.mark.parametrize("body", ["<html>", "{}x", '[{"number": "one"}]', "7"])
def test_client_reports_malformed_response(github, reader, body):
    github.response_hook = lambda request, response: Response(body)
    with pytest.raises(GitHubError, match="does not match GitHub's API schema"):
        fetch_pull_numbers(reader)


def test_client_reports_pull_with_malformed_url(github, reader):
    github.open_pull(6, html_url="https://git[hub.com/a/b/pull/6")
    with pytest.raises(GitHubError, match="does not match GitHub's API schema"):
        fetch_pull_numbers(reader)


def test_authentication_error_omits_token(github):
    with pytest.raises(GitHubError, match="rejected the token") as raised:
        fetch_pull_numbers(PullReader(GitHubClient(github.url, "expired-secret"), REPOSITORY))
    assert "expired-secret" not in str(raised.value)


def test_client_retries_server_error(github, reader):
    github.response_hook = lambda request, response: response if github.requests[1:] else Response(status=502)
    assert fetch_pull_numbers(reader) == [5, 4, 3, 2, 1]


def test_client_retries_truncated_response(github, reader):
    def truncate_first_response(request, response):
        if not github.requests[1:]:
            response.headers["Content-Length"] = len(response.data) + 1
        return response

    github.response_hook = truncate_first_response
    assert fetch_pull_numbers(reader) == [5, 4, 3, 2, 1]
    assert len(github.requests) == 4


def test_client_stops_at_redirect_cycle(github, reader):
    github.response_hook = lambda request, response: Response(status=301, headers={"Location": request.url})
    with pytest.raises(ResourceError, match="redirected"):
        fetch_pull_numbers(reader)


def test_anonymous_client_ignores_netrc(github, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login mira password invented\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    fetch_pull_numbers(PullReader(GitHubClient(github.url, ""), REPOSITORY))
    assert "Authorization" not in github.requests[0].headers


def test_enterprise_client_sends_query_to_api_graphql(github):
    github.response_hook = lambda request, response: Response('{"data": {}}')
    GitHubClient(f"{github.url}/api/v3/", TOKEN).run_query("query { viewer { login } }", {})
    assert [request.path for request in github.requests] == ["/api/graphql"]
