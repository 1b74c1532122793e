"""`revtrail upload`. It runs in CI jobs, so it needs no data directory and imports no database code."""

import gzip
import io
import os
import re
import shutil
import time
import uuid
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import click
import requests

from revtrail.cli.terminal import print_text
from revtrail.errors import InvalidInputError, UnavailableError
from revtrail.git.repository import open_local_repository
from revtrail.git.revisions import find_commit
from revtrail.http_client import create_session, describe_request_error
from revtrail.results.models import Counts
from revtrail.shas import abbreviate_sha_for_text

_RETRY_DELAYS_SECONDS = (1, 3, 8, 20)
# The first also bounds each write, which stalls while the server is busy; the second bounds each read.
_TIMEOUT_SECONDS = (60, 300)
_RETRYABLE_STATUS_CODES = {408, 429, 500, 502, 503, 504}
_LOCAL_REVISION = re.compile(r"(?:@|(?:[A-Z]+_)?HEAD)(?:[~^][0-9]*)*")


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--url", required=True, envvar="REVTRAIL_URL", show_envvar=True, help="The server's URL.")
@click.option("--repo", envvar="REVTRAIL_REPO", show_envvar=True, help="Needed if the server tracks several.")
@click.option(
    "--commit", metavar="REV", help="By default, the one in the file's header. HEAD is that of the current directory."
)
@click.option("--config", help="The build or machine. By default, named after the header's build options.")
@click.option("--filter", "selection", help="Names the selection of a partial JUnit run.")
@click.option("--build-url", help="The CI job's page, to link to.")
@click.option("--idempotency-key", "key", help="Makes the command itself safe to repeat. By default a new one.")
@click.option(
    "--retries",
    type=click.IntRange(0, len(_RETRY_DELAYS_SECONDS)),
    default=3,
    show_default=True,
    help="How often to retry if the server is unavailable.",
)
@click.option(
    "--check", is_flag=True, help="Exit with 1 unless the run, and the commit under this --config, is passed."
)
def upload(
    files: tuple[str, ...],
    url: str,
    repo: str | None,
    commit: str | None,
    config: str | None,
    selection: str | None,
    build_url: str | None,
    key: str | None,
    retries: int,
    check: bool,
) -> None:
    """Send FILES as the shards of one test run. The token is read from REVTRAIL_TOKEN.

    Each is ComputeLibrary's pretty or JSON output or JUnit XML, bare, in gzip or in a console log.
    A dash is standard input.
    """
    token = os.environ.get("REVTRAIL_TOKEN", "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidInputError("Set REVTRAIL_TOKEN. On the server, `revtrail token create USER` makes one.")
    if key and not (key.isascii() and key.isprintable()):
        raise InvalidInputError(f"--idempotency-key must be one line of ASCII; got {key!r}.")
    url = _normalize_server_url(url)
    commit = _resolve_local_revision(commit)
    query = {"repo": repo, "commit": commit, "config": config, "filter": selection, "build_url": build_url}
    request = requests.Request(
        "POST",
        f"{url}/api/v1/runs",
        params={name: value for name, value in query.items() if value},
        headers={"Idempotency-Key": key or str(uuid.uuid4())},
        files=[
            ("file", ("standard input" if name == "-" else Path(name).name, _compress_file(name))) for name in files
        ],
    )
    run = _parse_run_response(_send_with_retries(request, token, retries))
    print_text(f"Run {run['id']} of {abbreviate_sha_for_text(run['commit'])} ({run['config']}): {run['status']}")
    print_text(Counts(**run["counts"]).format_summary() + (" (truncated)" if run["truncated"] else ""))
    if run["config_status"] != run["status"]:
        print_text(f"With its other runs on {run['config']}, the commit is {run['config_status']}.")
    # A failed run's first reason only repeats the counts.
    for note in [*run["reasons"][run["status"] == "failed" :], *run["config_reasons"], *run["warnings"]]:
        print_text(f"Warning: {note}", err=True)
    print_text(f"{url}/{quote(run['repo'])}/+run/{run['id']}")
    if check and {run["status"], run["config_status"]} != {"passed"}:
        raise SystemExit(1)


def _normalize_server_url(url: str) -> str:
    if not url.lower().startswith(("http://", "https://")):
        raise InvalidInputError("--url must start with http:// or https://.")
    try:
        requests.Request("POST", url).prepare()
    except requests.RequestException as error:
        raise InvalidInputError(f"--url is not a valid URL: {error}") from None
    return url.rstrip("/").removesuffix("/api/v1")


def _resolve_local_revision(revision: str | None) -> str | None:
    """Resolve a HEAD-relative `revision` locally: on the server, HEAD is the tracked branch, not the tested commit."""
    if not revision or not _LOCAL_REVISION.fullmatch(revision):
        return revision
    if sha := find_commit(open_local_repository(Path(), search_parents=True), revision):
        return sha
    raise InvalidInputError(f"{revision} names no commit in the current directory's repository.")


def _compress_file(name: str) -> bytes:
    """Return the file gzipped, which shrinks test output tenfold. `mtime=0` makes the result deterministic."""
    buffer = io.BytesIO()
    with click.open_file(name, "rb") as source:
        magic_bytes = source.read(2)
        is_gzipped = magic_bytes == b"\x1f\x8b"
        with nullcontext(buffer) if is_gzipped else gzip.GzipFile("", "wb", 1, buffer, mtime=0) as target:
            target.write(magic_bytes)
            shutil.copyfileobj(source, target)
    return buffer.getvalue()


def _send_with_retries(request: requests.Request, token: str, retries: int) -> requests.Response:
    delays = iter(_RETRY_DELAYS_SECONDS[:retries])
    with create_session(token) as session:
        prepared, url = session.prepare_request(request), str(request.url)
        settings = session.merge_environment_settings(url, {}, None, None, None)
        while True:
            try:
                response = session.send(prepared, timeout=_TIMEOUT_SECONDS, allow_redirects=False, **settings)
                if response.status_code not in _RETRYABLE_STATUS_CODES:
                    return response
                cause = _format_response_error(response)
            except requests.RequestException as error:
                host = urlsplit(url).netloc.rpartition("@")[2]
                cause = f"Cannot reach {host}: {describe_request_error(error)}"
            if (delay_seconds := next(delays, None)) is None:
                raise UnavailableError(cause)
            print_text(f"{cause}\nTrying again in {delay_seconds} s.", err=True)
            time.sleep(delay_seconds)


def _parse_run_response(response: requests.Response) -> dict[str, Any]:
    if response.status_code < 300 and response.headers.get("Content-Type") == "application/json":
        return dict(response.json())
    raise InvalidInputError(_format_response_error(response))


def _format_response_error(response: requests.Response) -> str:
    if response.headers.get("Content-Type") == "application/problem+json":
        return str(response.json()["detail"])
    redirect = f", to {response.headers['Location']}" if response.is_redirect else ""
    return f"The server responded with {response.status_code} {response.reason}{redirect}. Is --url right?"
