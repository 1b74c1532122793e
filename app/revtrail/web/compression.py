"""Reduces the bytes on the wire: 304 for an unchanged response, and compression where it cannot reveal a secret."""

from flask import Flask, Response, request, session
from flask_compress import Compress

_CONFIG = {
    "COMPRESS_REGISTER": False,
    "COMPRESS_EVALUATE_CONDITIONAL_REQUEST": False,
    # A stream is an archive or a large file, and reports errors by closing the connection.
    "COMPRESS_STREAMS": False,
    "COMPRESS_MIMETYPES": [
        *("text/html", "text/css", "text/javascript", "text/plain", "text/csv", "text/markdown"),
        *("application/json", "application/atom+xml", "image/svg+xml"),
    ],
    # At these levels a log page takes under 0.5 ms.
    "COMPRESS_ALGORITHM": ["zstd", "gzip"],
    "COMPRESS_ZSTD_LEVEL": 1,
    "COMPRESS_LEVEL": 1,
}


def install_compression(app: Flask) -> None:
    """Call this first: Flask runs `after_request` functions in reverse order, and these need the final response."""
    app.config.update(_CONFIG)
    compress = Compress(app)

    @app.after_request
    def reduce_response(response: Response) -> Response:
        if request.method not in ("GET", "HEAD") or response.status_code != 200 or response.is_streamed:
            return response
        # Weak, because it is the same for every encoding.
        response.add_etag(weak=True)
        if "HTTP_IF_NONE_MATCH" in request.environ:
            response.make_conditional(request)
        return response if _is_exposed_to_breach() else compress.after_request(response)


def _is_exposed_to_breach() -> bool:
    """Return whether another site may have made a browser send this request with its user's credentials.

    BREACH recovers a secret, such as a CSRF token, from the compressed sizes of many responses to URLs that the
    attacker chooses. Browsers set `Sec-Fetch-Site` themselves, and never add a bearer token.
    """
    if request.blueprint == "assets" or request.environ.get("HTTP_SEC_FETCH_SITE") in ("same-origin", "none"):
        return False
    return bool(session) or request.environ.get("HTTP_AUTHORIZATION", "").lower().startswith("basic")
