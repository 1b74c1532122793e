"""Sends serial, read-only requests to one host of GitHub's API. Retries server errors, and stops at a rate limit."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from pydantic import BaseModel
from urllib3.exceptions import ProtocolError, ReadTimeoutError
from urllib3.util import parse_url

from revtrail.errors import InvalidInputError, UnavailableError
from revtrail.http_client import create_session, describe_request_error
from revtrail.reviews.github.settings import TOKEN_VARIABLE

_TIMEOUT_SECONDS = 30
_RETRY_DELAYS_SECONDS = (0.2, 1.0)
_MAX_PAGE_SIZE = 100
_MAX_REDIRECTS = 5
# The delay that GitHub's documentation recommends when a response specifies none.
_DEFAULT_PAUSE_SECONDS = 60
_LOOPBACK_HOSTS = ("127.0.0.1", "[::1]", "localhost")
_DEFAULT_PORTS = {"http": 80, "https": 443}
# Without X-GitHub-Api-Version, a server uses its oldest version. No version is on every server permanently:
# GitHub Enterprise 3.20 has only 2022-11-28, which github.com will retire.
_HEADERS = {"Accept": "application/vnd.github+json", "User-Agent": "Revtrail"}


class GitHubError(UnavailableError):
    pass


class ResourceError(GitHubError):
    """The request for one resource failed. Others may be readable."""


class InaccessibleResourceError(ResourceError):
    """GitHub refused the request: the resource is deleted, too large, or not accessible with the token."""


class _TransientError(ResourceError):
    pass


class RateLimitedError(GitHubError):
    def __init__(self, until: int) -> None:
        resume_time = time.strftime("%H:%M UTC", time.gmtime(until))
        super().__init__(f"GitHub's rate limit is exceeded. The import resumes after {resume_time}.")
        self.until = until


class GitHubClient:
    def __init__(self, api_url: str, token: str) -> None:
        """An empty `token` makes the requests anonymous."""
        _validate_api_url(api_url)
        if not (token.isascii() and token.isprintable()) or " " in token:
            raise InvalidInputError("The GitHub token contains a space or a character that is not printable ASCII.")
        self.has_token = bool(token)
        self._api_url = api_url.rstrip("/")
        self._session = create_session(token)
        self._session.headers.update(_HEADERS)
        # Set when a response reports that the rate limit is exhausted.
        self.paused_until = 0
        # Of the rate limit, as of the last response.
        self.remaining_request_count: int | None = None

    def close(self) -> None:
        self._session.close()

    def fetch_item[Model: BaseModel](self, model: type[Model], path: str) -> Model:
        with wrap_parse_errors(path):
            return model.model_validate(self._fetch_url(self._api_url + path).json())

    def iter_items[Model: BaseModel](
        self, model: type[Model], path: str, items_key: str | None = None, **query: str
    ) -> Iterator[Model]:
        return chain.from_iterable(self.iter_pages(model, path, items_key, **query))

    def iter_pages[Model: BaseModel](
        self, model: type[Model], path: str, items_key: str | None = None, **query: str
    ) -> Iterator[list[Model]]:
        """Yield the pages of a list, fetching them lazily. `items_key` is the list's key in the payload."""
        response = self._fetch_url(self._api_url + path, {**query, "per_page": str(_MAX_PAGE_SIZE)})
        visited_urls = set()
        while True:
            with wrap_parse_errors(path):
                page = response.json()
                items = [model.model_validate(item) for item in (page[items_key] if items_key else page)]
            yield items
            if not (next_url := response.links.get("next", {}).get("url")):
                return
            if next_url in visited_urls:
                raise ResourceError(f"The pagination links of GitHub's {path} form a cycle.")
            visited_urls.add(next_url)
            response = self._fetch_url(urljoin(response.url, next_url))

    def run_query(self, query: str, variables: Mapping[str, object]) -> Any:
        """Return the data of a GraphQL `query`. Raises `InaccessibleResourceError` if GitHub refuses it."""
        # GitHub Enterprise serves REST at /api/v3 and GraphQL at /api/graphql.
        url = self._api_url.removesuffix("/v3") + "/graphql"

        def send_query() -> Any:
            response = self._send_request("POST", url, json={"query": query, "variables": variables})
            payload = response.json()
            if not (errors := payload.get("errors")):
                return payload["data"]
            if any(error.get("type") in ("RATE_LIMIT", "RATE_LIMITED") for error in errors):
                raise self._pause_requests(response)
            # An error with neither a type nor a code is a timeout or an internal error, not a refusal.
            is_refused = any(error.get("type") or error.get("extensions") for error in errors)
            raise (InaccessibleResourceError if is_refused else _TransientError)("A GraphQL query failed.")

        with wrap_parse_errors("a GraphQL query"):
            return _retry_transient_errors(send_query)

    def _fetch_url(self, url: str, query: Mapping[str, str] | None = None) -> requests.Response:
        response = _retry_transient_errors(lambda: self._send_request("GET", url, params=query))
        for _ in range(_MAX_REDIRECTS):
            if not response.is_redirect:
                return response
            location = urljoin(response.url, response.headers["Location"])
            response = _retry_transient_errors(partial(self._send_request, "GET", location))
        raise ResourceError(f"GitHub redirected {urlsplit(url).path} {_MAX_REDIRECTS} times.")

    def _send_request(self, method: str, url: str, **arguments: Any) -> requests.Response:
        if time.time() < self.paused_until:
            raise RateLimitedError(self.paused_until)
        with wrap_parse_errors("a link"):
            origin = _parse_origin(url)
        # Links and redirects to other hosts would otherwise receive the token.
        if origin != _parse_origin(self._api_url):
            raise GitHubError(f"GitHub's response points to another host, {origin[1]}; it was not contacted.")
        try:
            response = self._session.request(method, url, timeout=_TIMEOUT_SECONDS, allow_redirects=False, **arguments)
        except requests.RequestException as error:
            match error.args:
                case [ReadTimeoutError(), *_]:
                    raise ResourceError(f"GitHub sent no response within {_TIMEOUT_SECONDS} seconds.") from None
                case [ProtocolError(), *_]:
                    raise _TransientError("GitHub closed the connection before the end of its response.") from None
            cause = describe_request_error(error)
            raise GitHubError(f"GitHub's API at {origin[1]} cannot be reached: {cause}") from None
        self.remaining_request_count = _parse_count(response, "x-ratelimit-remaining")
        if self.remaining_request_count == 0:
            self.paused_until = (_parse_count(response, "x-ratelimit-reset") or 0) + 1
        if not response.ok:
            raise self._translate_error(response)
        return response

    def _translate_error(self, response: requests.Response) -> GitHubError:
        status = response.status_code
        has_limit_header = self.remaining_request_count == 0 or "retry-after" in response.headers
        if status == 429 or (status == 403 and (has_limit_header or "rate limit" in response.text.lower())):
            return self._pause_requests(response)
        if status == 401 and self.has_token:
            return GitHubError("GitHub rejected the token. It may have expired or been revoked.")
        message = f"GitHub returned {status} for {urlsplit(response.url).path}."
        if status >= 500:
            return _TransientError(message)
        if status in (401, 403, 404):
            message += " The token may lack access to it." if self.has_token else f" It may need {TOKEN_VARIABLE}."
        return InaccessibleResourceError(message)

    def _pause_requests(self, response: requests.Response) -> RateLimitedError:
        retry_seconds = _parse_count(response, "retry-after")
        if retry_seconds or self.paused_until <= time.time():
            self.paused_until = max(self.paused_until, int(time.time()) + (retry_seconds or _DEFAULT_PAUSE_SECONDS) + 1)
        return RateLimitedError(self.paused_until)


def _retry_transient_errors[Result](send: Callable[[], Result]) -> Result:
    for delay_seconds in _RETRY_DELAYS_SECONDS:
        try:
            return send()
        except _TransientError:
            time.sleep(delay_seconds)
    return send()


def _parse_count(response: requests.Response, header: str) -> int | None:
    value = response.headers.get(header, "")
    return int(value) if value.isdecimal() else None


def _parse_origin(url: str) -> tuple[str | None, str | None, int | None]:
    """Return the scheme, host and port of `url`, with the parser that requests uses. Raises `ValueError`."""
    parts = parse_url(url)
    return parts.scheme, parts.host, parts.port or _DEFAULT_PORTS.get(parts.scheme or "")


def _validate_api_url(api_url: str) -> None:
    try:
        scheme, host, _ = _parse_origin(api_url)
    except ValueError:
        raise InvalidInputError("The GitHub API URL is invalid.") from None
    if not (scheme == "https" and host) and not (scheme == "http" and host in _LOOPBACK_HOSTS):
        raise InvalidInputError("The GitHub API URL must start with https://, as the token is sent to it.")


@contextmanager
def wrap_parse_errors(resource: str) -> Iterator[None]:
    try:
        yield
    except ValueError, KeyError, TypeError, AttributeError:
        raise ResourceError(f"The response for {resource} does not match GitHub's API schema.") from None
