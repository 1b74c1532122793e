"""What each kind of destination receives. Requests to chat services are intercepted, and reach no socket."""

import json

import cmarkgfm
import lxml.html
import pytest
import requests

from tests.support.notification_helpers import SITE_URL, add_subscription
from tests.support.repositories import build_signed_message
from tests.support.result_factories import CiJob

MARKUP = "@channel <!here> <@U1> <at>all</at> [a](http://x) <b>&amp;</b> =?utf-8?q?x?= \x1b[31m\rBcc: x"
MARKDOWN = "@channel **a** __init__ `b` ~~c~~ ||d|| [e](f) <b>g</b> &amp;"
SLACK_URL = "slack://T0INVENTED/B0INVENTED/invented"
TEAMS_URL = "workflows://teams.invalid/invented/invented"
DISCORD_URL = f"discord://{'1' * 24}/{'invented' * 8}"
MATTERMOST_URL = "mmosts://mattermost.invalid/invented"


@pytest.fixture
def payloads(monkeypatch):
    """The JSON bodies of all requests."""
    payloads = []

    def record_request(_session, request, **_options):
        payloads.append(json.loads(request.body))
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    monkeypatch.setattr(requests.Session, "send", record_request)
    return payloads


def push_commit(site, source, subject):
    sha = source.create_commit(build_signed_message(subject), {"clock": str(source.clock)})
    site.run_command("sync")
    return sha


def get_markdown(payload):
    """Return the text in a payload of Teams, Discord or Mattermost."""
    if attachments := payload.get("attachments"):
        return "\n\n".join(block["text"] for block in attachments[0]["content"]["body"])
    return payload.get("content") or payload["text"]


def test_commit_text_cannot_mention_or_link_in_webhook(site, source, webhook):
    add_subscription(site, "commit", webhook.url)
    push_commit(site, source, MARKUP)
    message = webhook.payloads[0]["message"]
    for markup in ("@channel", "<!here", "<@", "<at>", "](", "\x1b", "\r"):
        assert markup not in message
    assert "@channel <!here> <@U1> <at>all</at> [a](http://x)" in message.replace("\u200b", "")


def test_commit_text_is_escaped_in_html_email(site, source, mail_server):
    add_subscription(site, "commit", f"{mail_server.url}&to=team@example.org&format=html")
    push_commit(site, source, MARKUP)
    html = mail_server.pop_messages()["team@example.org"].get_body("html").get_content()
    assert "&lt;b&gt;&amp;amp;&lt;/b&gt;" in html
    assert "<b>" not in html


def test_commit_text_is_escaped_in_slack(site, source, payloads):
    add_subscription(site, "commit", SLACK_URL)
    push_commit(site, source, MARKUP)
    [payload] = payloads
    assert payload["mrkdwn"] is False
    for markup in ("@channel", "<"):
        assert markup not in payload["attachments"][0]["text"]


@pytest.mark.parametrize("url", [TEAMS_URL, DISCORD_URL, MATTERMOST_URL])
def test_markdown_message_has_text_verbatim_and_only_its_own_link(site, source, payloads, url):
    query = "-path:__init__.py -path:*a*"
    add_subscription(site, "commit", url, "--query", query)
    sha = push_commit(site, source, MARKDOWN)
    [markdown] = map(get_markdown, payloads)
    document = lxml.html.fromstring(cmarkgfm.github_flavored_markdown_to_html(markdown))
    assert {element.tag for element in document.iter()} <= {"div", "p", "a"}
    assert document.xpath("//a/@href") == [f"{SITE_URL}/demo/+/{sha}"]
    for expected in (query, MARKDOWN):
        assert expected in document.text_content().replace("\u200b", "")
    for markup in ("@channel", "||"):
        assert markup not in markdown


@pytest.mark.parametrize(("url", "is_truncated"), [(TEAMS_URL, False), (DISCORD_URL, True)])
def test_long_failure_message_keeps_suspects_and_reports_truncation(site, source, payloads, url, is_truncated):
    add_subscription(site, "tests-failed", url)
    ci, names = CiJob(site), [f"Suite/Case{number}{'x' * 180}" for number in range(10)]
    for subject, outcome in (("Good", "+"), ("Suspect", "-")):
        ci.upload_run(push_commit(site, source, subject), " ".join(outcome + name for name in names))
    site.run_command("sync")
    [markdown] = map(get_markdown, payloads)
    for expected in ("Suspect (Mira", names[0], f"({SITE_URL}/demo/+tests)"):
        assert expected in markdown
    assert markdown.endswith("(truncated)" if is_truncated else names[-1])
