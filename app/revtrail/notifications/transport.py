"""Sends a notification through Apprise. Import this module lazily: loading Apprise's plugins takes a second."""

import logging
from collections.abc import Mapping
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType, OverflowMode
from apprise.plugins import url_to_dict
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.email import NotifyEmail
from apprise.plugins.google_chat import NotifyGoogleChat
from apprise.plugins.mattermost import NotifyMattermost
from apprise.plugins.rocketchat import NotifyRocketChat
from apprise.plugins.webexteams import NotifyWebexTeams
from apprise.plugins.workflows import NotifyWorkflows

from revtrail.errors import InvalidInputError
from revtrail.notifications.errors import DeliveryError, build_delivery_error
from revtrail.notifications.rendering import Syntax, render_notification
from revtrail.outbox.models import Notification

_MAX_URL_LENGTH = 2000
# Apprise's default is 4 seconds, after which a slow receiver would get each message repeatedly.
_READ_TIMEOUT_SECONDS = 15
# Teams accepts 28 KB. Apprise would truncate at 1,000 characters, which hold four commits.
_MAX_TEAMS_LENGTH = 10_000
# These services render Markdown. Apprise either does not escape text for them, or escapes the links too.
_SYNTAX_BY_PLUGIN: dict[type[NotifyBase], Syntax] = {
    NotifyEmail: Syntax.EMAIL,
    NotifyDiscord: Syntax.MARKDOWN,
    NotifyGoogleChat: Syntax.MARKDOWN,
    NotifyMattermost: Syntax.MARKDOWN,
    NotifyRocketChat: Syntax.MARKDOWN,
    NotifyWebexTeams: Syntax.MARKDOWN_PARAGRAPHS,
    NotifyWorkflows: Syntax.MARKDOWN_PARAGRAPHS,
}
# Without `service_timeout`, Apprise sends in the calling thread. Slow destinations would exhaust its shared pool.
_ASSET = AppriseAsset(
    app_id="Revtrail", app_desc="Revtrail", app_url="", image_url_mask="", async_mode=False, service_timeout=0
)

# Apprise's records can contain parts of a URL, so they reach no log. A `DeliveryError` has a redacted summary.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").setLevel(logging.DEBUG)


def validate_url(url: str, *, is_mail_server: bool = False) -> None:
    plugin = _create_plugin(url, {}) if url.isprintable() and len(url) <= _MAX_URL_LENGTH else None
    if is_mail_server and not isinstance(plugin, NotifyEmail):
        raise InvalidInputError(
            "URL is not the Apprise URL of a mail server. Write it like "
            "mailtos://USER:PASSWORD@smtp.example.org?from=revtrail@example.org."
        )
    if plugin is None:
        raise InvalidInputError(
            "--to is not a valid Apprise URL. Write it like slack://TOKEN_A/TOKEN_B/TOKEN_C, "
            "mailtos://USER:PASSWORD@smtp.example.org?to=team@example.org or, for a webhook, jsons://HOST/PATH."
        )


def _create_plugin(url: str, overrides: Mapping[str, Any]) -> NotifyBase | None:
    try:
        arguments = url_to_dict(url)  # type: ignore[no-untyped-call]
    except ValueError:
        return None
    if not arguments:
        return None
    # A chat service rejects a message above its size limit, so that it would never be delivered.
    defaults = {"overflow": "truncate", "rto": _READ_TIMEOUT_SECONDS}
    is_email = arguments["schema"] in ("mailto", "mailtos")
    if is_email or arguments["schema"] in NotifyWorkflows.secure_protocol:
        defaults["overflow"] = "upstream"
    if is_email:
        headers = {"Auto-Submitted": "auto-generated", **arguments["headers"], **overrides.get("headers", {})}
        overrides = {**overrides, "headers": headers}
    return Apprise.instantiate({**defaults, **arguments, **overrides}, asset=_ASSET)


def send_notification(url: str, notification: Notification, site_url: str | None) -> None:
    _send_through_plugin(_create_plugin(url, {}), url, notification, site_url)


def send_email(
    mail_url: str, recipient: str, notification: Notification, site_url: str | None, headers: Mapping[str, str]
) -> None:
    """Send to `recipient` alone, ignoring the recipients in `mail_url`."""
    plugin = _create_plugin(mail_url, {"targets": [recipient], "cc": None, "bcc": None, "headers": headers})
    # Apprise splits an address at a comma, and would send to another mailbox.
    if isinstance(plugin, NotifyEmail) and [address for _, address in plugin.targets] != [recipient]:
        raise DeliveryError(f"{recipient!r} is not a valid email address.")
    _send_through_plugin(plugin, mail_url, notification, site_url)


def _send_through_plugin(plugin: NotifyBase | None, url: str, notification: Notification, site_url: str | None) -> None:
    if plugin is None:
        raise DeliveryError("The installed version of Apprise does not accept the destination's URL.")
    syntax = _SYNTAX_BY_PLUGIN.get(type(plugin), Syntax.TEXT)
    max_length = plugin.body_maxlen if plugin.overflow_mode == OverflowMode.TRUNCATE else None
    if isinstance(plugin, NotifyWorkflows) and plugin.overflow_mode == OverflowMode.UPSTREAM:
        max_length = _MAX_TEAMS_LENGTH
    title, body = render_notification(notification, site_url, syntax, max_length)
    # Apprise does not convert a body that is declared to be in the plugin's own format.
    body_format = plugin.resolve_format(NotifyFormat.TEXT) if syntax.is_markdown else NotifyFormat.TEXT
    result = Apprise(plugin, asset=_ASSET).notify(
        body, title, NotifyType(notification.severity), body_format=body_format, log_level=logging.DEBUG
    )
    if not result:
        raise build_delivery_error([(entry.level, entry.message) for entry in result.logs()], url)
