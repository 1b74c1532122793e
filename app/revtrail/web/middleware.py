"""Applied to every request: reverse-proxy headers, metrics, request validation, and security headers."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response, request

from revtrail.errors import InvalidInputError
from revtrail.http.context import SiteSettings, get_app_state
from revtrail.web import health

# External images are allowed because READMEs embed them. The referrer is never sent to another origin.
_DEFAULT_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self' data: https:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
# An upload endpoint raises this limit with `request.max_content_length`.
_MAX_BODY_BYTES = 1 << 20
# Also served without the URL prefix, which crawlers and health probes do not know.
_UNPREFIXED_PATHS = ("/robots.txt", health.PATH)


def install_metrics(app: Flask) -> None:
    """Call this before any other `before_request`, so that the requests that those reject are timed too."""
    from revtrail.web.metrics import RequestMetrics

    RequestMetrics().attach_to_app(app)


def install_request_protection(app: Flask) -> None:
    app.config["MAX_CONTENT_LENGTH"] = _MAX_BODY_BYTES
    app.before_request(_check_request)
    app.after_request(_add_headers)


def _check_request() -> None:
    """Reject an unknown Host header, which prevents DNS rebinding, and a URL with a NUL character."""
    environ = request.environ
    if not is_host_allowed(get_app_state().settings, environ) and request.blueprint != "health":
        raise InvalidInputError(
            "This server does not accept that host name. Start it with --public-url URL or --allow-host NAME."
        )
    if "\0" in environ["PATH_INFO"] or "%00" in environ.get("QUERY_STRING", ""):
        raise InvalidInputError("A URL cannot contain a NUL character.")
    if environ.get("CONTENT_LENGTH"):
        # With this flag, werkzeug accepts a truncated body and rejects one of exactly the maximum size.
        environ.pop("wsgi.input_terminated", None)


def is_host_allowed(settings: SiteSettings, environ: WSGIEnvironment) -> bool:
    hosts = settings.allowed_hosts
    return hosts is None or _parse_host_name(environ.get("HTTP_HOST", "localhost")) in hosts


def _parse_host_name(header: str) -> str:
    name, colon, port = header.lower().rpartition(":")
    return (name if colon and port.isdigit() else header.lower()).removeprefix("[").removesuffix("]")


def _add_headers(response: Response) -> Response:
    existing_names = {name for name, _ in response.headers}
    for name, value in _DEFAULT_HEADERS.items():
        if name not in existing_names:
            response.headers.add(name, value)
    return response


def install_proxy_middleware(app: Flask) -> None:
    with app.app_context():
        settings = get_app_state().settings
    if settings.public_url or settings.trusted_proxies:
        app.wsgi_app = _ProxyMiddleware(app.wsgi_app, settings)  # type: ignore[method-assign]


class _ProxyMiddleware:
    """WSGI middleware that takes the scheme, host and prefix from the settings, because headers can be forged."""

    def __init__(self, app: WSGIApplication, settings: SiteSettings) -> None:
        self._app = app
        self._settings = settings
        self._prefix = unquote(settings.public_url.path, "latin-1") if settings.public_url else ""

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if forwarded := environ.get("HTTP_X_FORWARDED_FOR"):
            environ["REMOTE_ADDR"] = _find_client_ip(environ["REMOTE_ADDR"], forwarded, self._settings.trusted_proxies)
        public_url, path = self._settings.public_url, environ["PATH_INFO"]
        # A disallowed host is left unchanged, so that `_check_request` rejects it.
        if public_url and is_host_allowed(self._settings, environ):
            environ["wsgi.url_scheme"], environ["HTTP_HOST"] = public_url.scheme, public_url.netloc
        if f"{path}/".startswith(f"{self._prefix}/"):
            environ["SCRIPT_NAME"], environ["PATH_INFO"] = self._prefix, path.removeprefix(self._prefix)
        elif public_url and path not in _UNPREFIXED_PATHS:
            message = f"Revtrail is under {public_url.path}/. A proxy must forward the full path, with that prefix.\n"
            return Response(message, 404, mimetype="text/plain")(environ, start_response)
        return self._app(environ, start_response)


@lru_cache(maxsize=1024)
def _find_client_ip(peer: str, forwarded: str, proxies: tuple[IPv4Network | IPv6Network, ...]) -> str:
    """Return the last untrusted IP address in `forwarded` and `peer`. Earlier entries may be forged."""
    client = peer
    for hop in (peer, *reversed(forwarded.split(","))):
        try:
            hop_ip = ip_address(hop.strip().partition("%")[0])
        except ValueError:
            break
        client = str(hop_ip)
        if not any(hop_ip in network for network in proxies):
            break
    return client
