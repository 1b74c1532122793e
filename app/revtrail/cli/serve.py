"""`revtrail serve` and its options."""

import os
import re
from dataclasses import replace
from functools import wraps
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import SplitResult, urlsplit

import click

from revtrail.accounts.oidc import Provider
from revtrail.cli.options import add_storage_options, open_command_database
from revtrail.cli.repository_options import add_repository_options
from revtrail.cli.settings import Command, add_options, define_setting, poll_option
from revtrail.db.database import SQLITE_FILE
from revtrail.http.context import LOOPBACK_HOSTS, SiteSettings
from revtrail.outbox.settings import store_site_url
from revtrail.sync.services import SettingsUpdate, register_repository
from revtrail.web.gitiles.urls import quote_path

_SECRET_VARIABLE = "REVTRAIL_OIDC_CLIENT_SECRET"
_HTTP_URL_PATTERN = re.compile(
    r"(?i)https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?(/(?!\.+(/|$))[\w.~%-]+)*/?", re.A
)

_MAX_DEFAULT_WORKERS = 4


def _parse_http_url(text: str) -> SplitResult:
    if not _HTTP_URL_PATTERN.fullmatch(text):
        raise ValueError(f"The URL must look like https://HOST or https://HOST/PATH; got {text!r}.")
    return urlsplit(text.rstrip("/"))


def _parse_issuer_url(text: str) -> str:
    url = _parse_http_url(text.removesuffix("/.well-known/openid-configuration"))
    if url.scheme != "https" and url.hostname not in LOOPBACK_HOSTS:
        raise ValueError(f"The issuer must use https, except on loopback; got {text!r}.")
    return url.geturl()


_OPTIONS = (
    define_setting("--private", is_flag=True, help="Require a session or a token for all access."),
    define_setting("--public-url", type=_parse_http_url, metavar="URL", help="The site's URL behind a proxy."),
    define_setting(
        "--trusted-proxy",
        type=ip_network,
        multiple=True,
        metavar="NETWORK",
        help="Trust X-Forwarded-For from this IP address or network. Repeatable.",
    ),
    define_setting("--allow-host", multiple=True, metavar="NAME", help="Also accept this host name. Repeatable."),
    define_setting(
        "--oidc-issuer", type=_parse_issuer_url, metavar="URL", help="Sign in through this OpenID Connect provider."
    ),
    define_setting("--oidc-client-id", metavar="ID", help=f"The client id. Its secret is in {_SECRET_VARIABLE}."),
    define_setting(
        "--oidc-label", default=Provider.label, metavar="TEXT", help="The provider’s name on the sign-in button."
    ),
    define_setting(
        "--oidc-domain",
        multiple=True,
        metavar="DOMAIN",
        help="Create a member for anyone who signs in with an email in this domain; * for all. Repeatable.",
    ),
    define_setting("--oidc-trust-email", is_flag=True, help="Treat emails as verified if the claim is absent."),
)


def add_site_options(command: Command) -> Command:
    """Add the site options, passed as `settings`. Its `allowed_hosts` has only the hosts that the options name."""

    @wraps(command)
    def run_command(
        private: bool,
        public_url: SplitResult | None,
        trusted_proxy: tuple[IPv4Network | IPv6Network, ...],
        allow_host: tuple[str, ...],
        oidc_issuer: str | None,
        oidc_client_id: str | None,
        oidc_label: str,
        oidc_domain: tuple[str, ...],
        oidc_trust_email: bool,
        **options: Any,
    ) -> Any:
        provider = None
        if oidc_issuer and oidc_client_id:
            domains = frozenset(domain.lower().removeprefix("@") for domain in oidc_domain)
            secret = os.environ.get(_SECRET_VARIABLE, "").strip() or None
            provider = Provider(oidc_issuer, oidc_client_id, secret, oidc_label, domains, oidc_trust_email)
        elif oidc_issuer or oidc_client_id or oidc_domain:
            raise click.UsageError("Signing in through a provider needs both --oidc-issuer and --oidc-client-id.")
        hosts = (*allow_host, public_url and public_url.hostname)
        settings = SiteSettings(
            allowed_hosts=frozenset(host.lower() for host in hosts if host),
            is_private=private,
            public_url=public_url,
            trusted_proxies=trusted_proxy,
            provider=provider,
        )
        return command(settings=settings, **options)

    return add_options(run_command, _OPTIONS)


@click.command()
@click.argument("source", required=False)
@click.option("--sample", is_flag=True, help="Serve a small invented history, from a separate data directory.")
@click.option("--or-sample", is_flag=True, hidden=True, help="For bin/serve: the sample, unless there is a SOURCE.")
@click.option("--name", help="The source's name in URLs, such as ml/ComputeLibrary.")
@add_repository_options
@define_setting("--host", default="127.0.0.1", show_default=True, help="The IP address to listen on.")
@define_setting("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free port.")
@add_site_options
@define_setting("--sync/--no-sync", default=True, help="Use --no-sync where `revtrail worker` does the syncing.")
@poll_option
@define_setting("--workers", type=click.IntRange(min=1), help="Web processes. By default one for each core, up to 4.")
@define_setting(
    "--request-log", type=click.File("ab", lazy=False), help="Append a line for each request; - for stdout."
)
@add_storage_options
def serve(
    source: str | None,
    sample: bool,
    or_sample: bool,
    name: str | None,
    changes: SettingsUpdate,
    host: str,
    port: int,
    settings: SiteSettings,
    sync: bool,
    poll: float,
    workers: int | None,
    request_log: BinaryIO | None,
    data: Path,
    database_url: str | None,
) -> None:
    """Serve the pages and the API, and keep every repository in sync. SOURCE is added if it is new."""
    sample = sample or (or_sample and not source)
    if sample and source:
        raise click.UsageError("Give a SOURCE or --sample, not both.")
    if name and not source:
        raise click.UsageError("--name needs a SOURCE.")
    from revtrail.server import main as server  # Lazy import: it loads every view, which `--help` does not need.

    listener = server.create_listener(host, port)
    start_path, messages = "", []
    if sample:
        from revtrail.sample.builder import build_sample

        built_sample = build_sample(data / "sample")
        database, start_path, messages = built_sample.database, f"{built_sample.name}/", built_sample.messages
        if or_sample and (database_url or (data / SQLITE_FILE).exists()):
            messages = [*messages, "To serve your own repositories instead, run .venv/bin/revtrail serve"]
    else:
        database = open_command_database(data, database_url)
    if source:
        start_path = f"{quote_path(register_repository(database, source, name, changes)[0].name)}/"

    named_hosts = settings.allowed_hosts or frozenset()
    hosts = named_hosts | LOOPBACK_HOSTS | {host.lower()} if named_hosts or listener.is_loopback else None
    settings = replace(settings, allowed_hosts=hosts, is_sample=sample)
    site_url = settings.public_url.geturl() if settings.public_url else listener.build_client_url(named_hosts)
    store_site_url(database, site_url)
    location = f"{listener.url}{start_path}"
    if public_url := settings.public_url:
        location = f"{listener.url.rstrip('/')}{public_url.path}/{start_path}, behind {public_url.geturl()}/"
    click.echo("\n".join([f"Revtrail is at {location}", f"Its data is in {database.data_directory}", *messages]))
    workers = workers or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
    server.run_server(
        database, listener, settings, worker_count=workers, poll_seconds=poll if sync else None, request_log=request_log
    )
