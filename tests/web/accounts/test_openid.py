import re
import secrets
from html import unescape

import httpx2
import pytest
from joserfc.jwk import RSAKey

from revtrail.accounts.oidc import Provider
from tests.support.account_helpers import SessionClient
from tests.support.oidc_provider import CLIENT_ID, CLIENT_SECRET, run_glewlwyd
from tests.support.service import reserve_unreachable_url

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with run_glewlwyd(tmp_path_factory.mktemp("provider")) as provider:
        provider.allow_site("http://localhost")
        yield provider


@pytest.fixture
def use_provider(service, provider):
    def configure_provider(**overrides):
        provider_kwargs = {
            "issuer": provider.issuer,
            "client_id": CLIENT_ID,
            "client_secret": CLIENT_SECRET,
        } | overrides
        service.configure_app(is_private=True, provider=Provider(**provider_kwargs))

    configure_provider(domains=frozenset({"example.org"}))
    return configure_provider


@pytest.fixture
def make_person(provider):
    def add_person(email, verified="yes"):
        name = f"p{secrets.token_hex(4)}"
        provider.add_person(name, email, verified)
        return name

    return add_person


@pytest.fixture
def sign_in(service, provider, use_provider):
    """Return a function that signs in, and returns the text of the settings page or the error page."""

    def sign_in_with_provider(name, status=303, modify_url=lambda url: url):
        session = SessionClient(service)
        response = session.get(provider.approve_authorization(modify_url(start_sign_in(session)), name), status)
        settings = session.get("/-/settings", 200 if status == 303 else 401)
        return (settings if status == 303 else response).text

    return sign_in_with_provider


def start_sign_in(session):
    return session.get("/-/sign-in/oidc", 302).location


def add_user(service, name, email, role="member"):
    service.run_command("user", "add", name, "--email", email, "--role", role, "--no-password")


def test_oidc_browser_sign_in_returns_to_link_and_logs_no_secret(service, provider, make_person, page, tmp_path):
    service.env["REVTRAIL_OIDC_CLIENT_SECRET"] = CLIENT_SECRET
    options = (f"--oidc-issuer={provider.issuer}/", f"--oidc-client-id={CLIENT_ID}", "--oidc-domain=Example.org")
    name, log = make_person("noor@example.org"), tmp_path / "requests.log"
    with service.run_server("--private", *options, "--oidc-label=Example ID", f"--request-log={log}") as url:
        provider.allow_site(url)
        page.goto(f"{url}/-/search?q=fix#main")
        link = page.get_by_role("link", name="Sign in with Example ID").evaluate("link => link.href")
        callback = provider.approve_authorization(page.request.get(link, max_redirects=0).headers["location"], name)
        page.goto(callback)
        assert page.url == f"{url}/-/search?q=fix#main"
        assert page.locator(".account summary").inner_text() == name
    assert "GET /-/sign-in/oidc/callback 303" in log.read_text()
    assert httpx2.URL(callback).params["code"] not in log.read_text()


def test_oidc_matches_user_by_email_then_by_subject(service, provider, make_person, sign_in):
    add_user(service, "mira", "mira@elsewhere.example", "maintainer")
    name = make_person("Mira@Elsewhere.example")
    assert "<td>maintainer</td>" in sign_in(name)
    provider.add_person(name, "renamed@elsewhere.example", method="PUT")
    assert "<td>mira</td>" in sign_in(name)

    second_identity = make_person("mira@elsewhere.example")
    assert "belongs to another identity" in sign_in(second_identity, 403)
    service.run_command("user", "set", "mira", "--unlink")
    assert "<td>mira</td>" in sign_in(second_identity)
    service.run_command("user", "set", "mira", "--disable")
    assert "is disabled" in sign_in(second_identity, 403)


def test_oidc_creates_user_only_for_allowed_domains(make_person, sign_in, use_provider):
    for email in ("a@example.com", "a@sub.example.org", "example.org@example.com"):
        assert "No user has the email" in sign_in(make_person(email), 403)
    name = make_person("b@example.org")
    use_provider()
    sign_in(name, 403)
    use_provider(domains=frozenset("*"))
    assert "<td>member</td>" in sign_in(name)


def test_oidc_preferred_name_does_not_match_existing_user(service, make_person, sign_in):
    name = make_person("new@example.org")
    add_user(service, name, "admin@example.org", "admin")
    add_user(service, "ci", "new@example.org", "bot")
    page = sign_in(name)
    assert f"<td>{name}-2</td>" in page
    assert "<td>member</td>" in page


def test_oidc_requires_verified_and_unique_email(service, make_person, sign_in, use_provider):
    add_user(service, "kim", "kim@example.org")
    unverified, without_claim = make_person("kim@example.org", "no"), make_person("kim@example.org", None)
    for name in (unverified, without_claim):
        assert "is verified" in sign_in(name, 403)
    use_provider(trusts_email=True)
    sign_in(unverified, 403)
    sign_in(make_person("\N{KELVIN SIGN}im@example.org"), 403)
    add_user(service, "kim2", "kim@example.org")
    assert "Several users" in sign_in(without_claim, 403)
    service.run_command("user", "set", "kim2", "--disable")
    assert "<td>kim</td>" in sign_in(without_claim)


def test_oidc_callback_works_once_in_originating_browser(service, provider, make_person, use_provider):
    session, other = SessionClient(service), SessionClient(service)
    callback = provider.approve_authorization(start_sign_in(session), make_person("c@example.org"))
    other_state = httpx2.URL(start_sign_in(other)).params["state"]
    assert "began in another browser" in other.get(callback, 400).text
    session.get(callback, 303)
    session.get(callback, 400)
    other.get(str(httpx2.URL(callback).copy_set_param("state", other_state)), 403)
    other.get("/", 401)


@pytest.mark.parametrize("parameter", ["nonce", "code_challenge"])
def test_oidc_rejects_response_to_another_request(make_person, sign_in, parameter):
    page = sign_in(
        make_person("d@example.org"), 403, lambda url: str(httpx2.URL(url).copy_set_param(parameter, "A" * 43))
    )
    assert "was not accepted" in page


def test_oidc_rejects_token_with_invalid_signature(service, make_person, sign_in):
    name = make_person("e@example.org")
    sign_in(name)
    client = service.app.extensions["authlib.integrations.flask_client"].provider
    client.server_metadata["jwks"]["keys"][0]["n"] = RSAKey.generate_key(2048).as_dict()["n"]
    assert "was not accepted" in sign_in(name, 403)


def test_oidc_reports_wrong_client_secret_only_in_log(make_person, sign_in, use_provider, caplog):
    use_provider(client_secret="a-wrong-secret")
    assert "was not accepted" in sign_in(make_person("f@example.org"), 403)
    assert "_client" in caplog.text
    assert "a-wrong-secret" not in caplog.text


def test_oidc_error_page_preserves_next_url(service, use_provider):
    session = SessionClient(service)
    session.get("/-/sign-in/oidc", 302, next="/demo/")
    page = session.get("/-/sign-in/oidc/callback", 403, error="Call 555-0100").text
    assert "555" not in page
    assert unescape(re.search(r'provider" href="([^"]+)"', page)[1]) == "/-/sign-in/oidc?next=/demo/"


def test_oidc_reports_unavailable_provider(service, use_provider):
    with reserve_unreachable_url() as url:
        use_provider(issuer=url)
        assert "is unavailable" in SessionClient(service).get("/-/sign-in/oidc", 503).text


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        (["--oidc-issuer=http://id.example.org", "--oidc-client-id=x"], "must use https"),
        (["--oidc-issuer=https://id.example.org"], "needs both"),
        (["--public-url=review.example.org"], "must look like"),
        (["--public-url=https://example.org/a/../b"], "must look like"),
        (["--trusted-proxy=nginx"], "IPv4 or IPv6"),
    ],
)
def test_serve_rejects_invalid_site_option(service, options, expected_error):
    assert expected_error in service.run_command("serve", *options, exit_code=2).output
