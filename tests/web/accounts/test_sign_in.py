import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from html import unescape

import pytest

from revtrail.accounts.rate_limit import MAX_ATTEMPTS_PER_IP, MAX_ATTEMPTS_PER_NAME, MAX_ATTEMPTS_PER_NAME_AND_IP
from revtrail.accounts.tables import sessions, sign_in_attempts
from tests.support.account_helpers import PASSWORD, SessionClient, add_user, sign_in
from tests.support.service import Service

pytestmark = pytest.mark.slow


def is_signed_in(session):
    return session.client.get("/-/settings").status_code == 200


def open_second_service(service):
    return closing(Service(service.data_directory, service.env["REVTRAIL_DATABASE_URL"] or None))


def update_rows(service, table, **values):
    with service.database.open_transaction() as connection:
        connection.execute(table.update().values(**values))


def test_anonymous_request_sets_no_cookie(service):
    for url in ("/", "/-/search", "/api/v1/repos"):
        assert "Set-Cookie" not in service.get_response(url).headers


def test_sign_in_page_without_users_explains_user_add(service):
    page = service.get_response("/-/sign-in").text
    assert "revtrail user add" in page
    assert 'type="password"' not in page


def test_header_sign_in_link_returns_to_page(service):
    add_user(service, "mira")
    session = SessionClient(service)
    link = re.search(r'href="([^"]+)"[^>]*>Sign In', session.get("/-/search?q=a+b%26c").text)[1]
    next_url = re.search(r'name="next" value="([^"]+)"', session.get(unescape(link)).text)[1]
    response = session.sign_in("Mira", next=unescape(next_url))
    assert response.location == "/-/search?q=a+b%26c"
    assert {"HttpOnly", "SameSite=Lax"} <= set(response.headers["Set-Cookie"].split("; "))
    for url, cache_control in (("/", "private, no-cache"), ("/-/search", "private, no-cache")):
        page = session.get(url)
        assert "<summary>mira</summary>" in page.text
        assert page.headers["Cache-Control"] == cache_control
    assert "Cookie" in service.get_response("/").vary


def test_cookie_is_secure_and_scoped_to_prefix_over_https(service):
    add_user(service, "mira")
    response = service.client.get("/-/sign-in", base_url="https://localhost/review")
    assert {"Secure", "Path=/review"} <= set(response.headers["Set-Cookie"].split("; "))


def test_sign_in_redirects_only_to_local_path(service):
    mira = sign_in(service, "mira")
    for target in (
        "https://a.invalid/",
        "//a.invalid",
        "/\\a.invalid",
        "/\t/a.invalid",
        "javascript:1",
        "/a\nb",
        "",
    ):
        assert mira.get("/-/sign-in", 302, next=target).location == "/"
    assert SessionClient(service).sign_in("mira", next="//a.invalid").location == "/"


def test_sign_in_error_is_same_for_wrong_name_and_password(service):
    add_user(service, "mira")
    session = SessionClient(service)
    for name, password in (("mira", "wrong"), ("nobody", PASSWORD), ("a\0b", "")):
        assert "user name or the password is wrong" in session.sign_in(name, password, 403).text
    assert not is_signed_in(session)


def test_form_requires_csrf_token_of_same_session(service):
    mira, other = sign_in(service, "mira"), SessionClient(service)
    for token in ("", other.get_csrf_token()):
        mira.post("/-/settings/tokens", 400, label="x", csrf_token=token)
        mira.post("/-/sign-out", 400, csrf_token=token)
    other.sign_in("mira", status=400, csrf_token=mira.get_csrf_token())
    other.post("/-/settings/tokens", 401, label="x")
    assert is_signed_in(mira)


def test_sign_in_renews_csrf_token(service):
    add_user(service, "mira")
    session = SessionClient(service)
    old_csrf_token = session.get_csrf_token()
    session.sign_in("mira")
    session.post("/-/settings/tokens", 400, label="x", csrf_token=old_csrf_token)


def test_session_is_valid_in_another_process_until_sign_out(service):
    mira = sign_in(service, "mira")
    cookie = mira.client.get_cookie(service.app.config["SESSION_COOKIE_NAME"])
    with open_second_service(service) as other:
        copy = SessionClient(other)
        copy.client.set_cookie(cookie.key, cookie.value)
        assert is_signed_in(copy)
        mira.post("/-/sign-out")
        assert not is_signed_in(copy)


def test_signing_key_differs_between_sites(make_service):
    assert make_service().app.secret_key != make_service().app.secret_key


@pytest.mark.parametrize("option", ["--password", "--disable"])
def test_user_set_ends_sessions(service, option):
    mira = sign_in(service, "mira")
    service.run_command("user", "set", "mira", option, stdin="another password\n")
    service.run_command("user", "set", "mira", "--enable")
    assert not is_signed_in(mira)


def test_expired_session_is_rejected(service):
    mira = sign_in(service, "mira")
    update_rows(service, sessions, expires_at=1)
    assert not is_signed_in(mira)


def test_rate_limit_is_shared_by_concurrent_processes(service):
    add_user(service, "mira")

    def submit_guess(session):
        form = {"name": "mira", "password": "guess", "csrf_token": session.get_csrf_token()}
        return session.client.post("/-/sign-in", data=form).status_code

    with open_second_service(service) as other, ThreadPoolExecutor(8) as threads:
        statuses = list(threads.map(submit_guess, [SessionClient(instance) for instance in (service, other) * 4]))
    assert sorted(statuses) == [403] * MAX_ATTEMPTS_PER_NAME_AND_IP + [429] * 3
    assert int(SessionClient(service).sign_in("mira", status=429).headers["Retry-After"]) > 800
    SessionClient(service, "192.0.2.7").sign_in("mira")
    update_rows(service, sign_in_attempts, expires_at=1)
    SessionClient(service).sign_in("mira")


def test_rate_limit_applies_per_name_and_per_ip(service):
    add_user(service, "mira")
    SessionClient(service).sign_in("mira", "guess", 403)
    update_rows(service, sign_in_attempts, attempt_count=MAX_ATTEMPTS_PER_NAME)
    SessionClient(service, "192.0.2.7").sign_in("mira", status=429)
    SessionClient(service).sign_in("tobias", status=403)
    update_rows(service, sign_in_attempts, attempt_count=MAX_ATTEMPTS_PER_IP)
    SessionClient(service).sign_in("priya", status=429)
