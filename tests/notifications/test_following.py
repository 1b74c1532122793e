import pytest

from benchmarks.receivers import SECRET
from revtrail.notifications import subscriptions
from tests.support.account_helpers import add_user, sign_in, sign_in_browser
from tests.support.notification_helpers import add_subscription, list_link_paths


@pytest.fixture
def noor(site, mail_server):
    site.run_command("mail", "set", mail_server.url)
    return sign_in(site, "noor")


def push_unsigned_commit(site, source):
    source.create_commit("Unsigned\n")
    site.run_command("sync")


def test_followed_search_is_emailed_until_unsubscribed(site, source, noor, mail_server):
    noor.post("/-/subscriptions", q="dco:fail", repo="demo")
    push_unsigned_commit(site, source)
    email = mail_server.pop_messages()["noor@example.org"]
    assert email["Subject"] == "[demo] 1 new commit on main matches dco:fail"
    [path] = [path for path in list_link_paths(email.get_content()) if "unsubscribe" in path]
    assert "<code>dco:fail</code>" in site.client.post(path).text
    push_unsigned_commit(site, source)
    assert mail_server.pop_messages() == {}


def test_unsubscribe_page_describes_search_without_query(site, source, noor, mail_server):
    noor.post("/-/subscriptions", q="")
    push_unsigned_commit(site, source)
    [path] = list_link_paths(mail_server.pop_messages()["noor@example.org"]["List-Unsubscribe"].strip("<> "))
    assert "new commits.</p>" in site.get_response(path).text


def test_search_is_followed_and_unfollowed_in_browser(site, mail_server, page):
    site.run_command("mail", "set", mail_server.url)
    add_user(site, "noor")
    with site.run_server("--no-sync") as url:
        sign_in_browser(page, url, "noor")
        page.goto(f"{url}/-/search?q=dco:fail&repo=demo")
        page.get_by_role("button", name="Follow by email").click()
        page.get_by_role("button", name="Unfollow").wait_for()
        page.goto(f"{url}/-/settings")
        page.get_by_role("listitem").filter(has_text="dco:fail").get_by_role("button", name="Unfollow").click()
        page.get_by_text("dco:fail").wait_for(state="detached")


def test_follow_button_fits_narrow_viewport(site, mail_server, page):
    site.run_command("mail", "set", mail_server.url)
    page.set_viewport_size({"width": 390, "height": 800})
    with site.run_server("--no-sync") as url:
        page.goto(f"{url}/-/search?q=is:merged")
        box = page.get_by_role("link", name="Sign in to follow").bounding_box()
    assert box["x"] + box["width"] <= 390


def test_no_page_offers_email_without_mail_server(site):
    session = sign_in(site, "noor")
    for text in (session.get("/-/settings").text, session.get("/-/search", q="dco:fail").text):
        assert "/-/subscriptions" not in text
    assert "to follow" not in site.get_response("/-/search", q="dco:fail").text
    assert "has no mail server" in session.post("/-/subscriptions", 409, q="dco:fail").text


@pytest.mark.usefixtures("noor")
def test_anonymous_reader_must_sign_in_to_follow(site):
    assert "Sign in to follow" in site.get_response("/-/search", q="dco:fail").text
    assert site.client.post("/-/subscriptions", data={"q": "dco:fail"}).status_code == 401


def test_user_cannot_see_or_remove_other_subscriptions(site, noor, webhook):
    number = add_subscription(site, "commit", webhook.url)
    sign_in(site, "priya").post("/-/subscriptions", q="dco:warn")
    settings = noor.get("/-/settings").text
    assert SECRET not in settings
    assert "dco:warn" not in settings
    for subscription_id in (int(number), int(number) + 1):
        noor.post(f"/-/subscriptions/{subscription_id}/remove", 404)


def test_follow_rejects_invalid_query(noor):
    assert "Did you mean fail?" in noor.post("/-/subscriptions", 400, q="dco:fial").text


def test_follow_rejects_search_above_limit(noor, monkeypatch):
    monkeypatch.setattr(subscriptions, "MAX_FOLLOWED_SEARCHES", 1)
    noor.post("/-/subscriptions", q="dco:fail")
    assert "up to 1 searches" in noor.post("/-/subscriptions", 400, q="dco:warn").text
    assert "dco:warn" not in noor.get("/-/settings").text


def test_settings_switch_review_emails_off_and_on(noor):
    for enabled, expected in (("false", "Reviews: off"), ("true", "Reviews: on")):
        noor.post("/-/subscriptions/reviews", enabled=enabled)
        assert expected in noor.get("/-/settings").text


def test_settings_show_error_of_followed_query(site, source, noor):
    source.run_git("branch", "stable")
    site.run_command("sync")
    noor.post("/-/subscriptions", q="-branch:stable")
    source.run_git("branch", "--delete", "stable")
    push_unsigned_commit(site, source)
    assert "There is no branch named stable" in noor.get("/-/settings").text
