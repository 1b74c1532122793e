"""The HTTP session for outgoing requests."""

import requests
import truststore


def create_session(token: str | None = None) -> requests.Session:
    """Return a session that trusts the system's certificate authorities, and sends `token` as a bearer token."""
    truststore.inject_into_ssl()

    def add_authorization(request: requests.PreparedRequest) -> requests.PreparedRequest:
        if token:
            request.headers["Authorization"] = f"Bearer {token}"
        return request

    session = requests.Session()
    # Without `auth`, requests would replace the header with the credentials in ~/.netrc.
    session.auth = add_authorization
    return session


def describe_request_error(error: BaseException) -> str:
    """Return the root cause of `error`. The message of requests itself repeats the URL and its query."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error) or type(error).__name__
