import re

import pytest

from revtrail.accounts.services import authenticate_token
from revtrail.errors import NotSignedInError
from tests.support.account_helpers import PASSWORD, SessionClient, sign_in


def test_settings_page_requires_sign_in(service):
    assert service.get_response("/-/settings", 302).location == "/-/sign-in?next=/-/settings"


def test_token_is_displayed_once_and_revocable_only_by_owner(service):
    mira, tobias = sign_in(service, "mira"), sign_in(service, "tobias")
    response = mira.post("/-/settings/tokens", 200, label="<b>laptop</b>")
    secret = re.search(r"rvt_\w+", response.text)[0]
    assert response.headers["Cache-Control"] == "private, no-store"
    page = mira.get("/-/settings").text
    assert "&lt;b&gt;laptop" in page
    assert secret not in page

    revoke_url = re.search(r'action="([^"]+/revoke)"', page)[1]
    tobias.post(revoke_url, 404)
    with service.database.open_reader() as connection:
        assert authenticate_token(connection, secret).name == "mira"
    mira.post(revoke_url)
    with service.database.open_reader() as connection, pytest.raises(NotSignedInError):
        authenticate_token(connection, secret)


def test_password_change_ends_other_sessions(service):
    current_browser, other_browser = sign_in(service, "mira"), sign_in(service, "mira")
    for current, new, repeated, expected_error in (
        ("wrong", "long enough", "long enough", "current password is wrong"),
        (PASSWORD, "long enough", "another one", "differ"),
        (PASSWORD, "short", "short", "needs 8"),
    ):
        assert (
            expected_error
            in current_browser.post("/-/settings/password", 400, current=current, new=new, repeated=repeated).text
        )
    current_browser.post("/-/settings/password", current=PASSWORD, new="long enough", repeated="long enough")
    assert "password is changed" in current_browser.get("/-/settings").text
    other_browser.get("/-/settings", 302)
    SessionClient(service).sign_in("mira", status=403)
    SessionClient(service).sign_in("mira", "long enough")


def get_token_form(session):
    last_token_id = re.search(r'name="last_token_id" value="(\d+)"', session.get("/-/settings").text)[1]
    return {"label": "laptop", "last_token_id": last_token_id}


def test_resubmitted_token_form_creates_no_second_token(service):
    mira = sign_in(service, "mira")
    form = get_token_form(mira)
    mira.post("/-/settings/tokens", 200, **form)
    mira.post("/-/settings/tokens", 303, **form)
    page = mira.get("/-/settings").text
    assert "already created" in page
    assert page.count("/revoke") == 1


def test_fresh_token_form_accepts_existing_label(service):
    mira = sign_in(service, "mira")
    for _ in range(2):
        mira.post("/-/settings/tokens", 200, **get_token_form(mira))
    assert mira.get("/-/settings").text.count("/revoke") == 2
