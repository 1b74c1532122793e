import pytest

from revtrail.reviews.tables import changes
from tests.support.notification_helpers import assert_links_resolve, deliver_pending, list_link_paths
from tests.support.repositories import MIRA, TOBIAS, build_signed_message
from tests.support.review_helpers import get_gerrit_json

CHANGE_ID = "I" + "a" * 40


class ReviewSite:
    """A site with the users mira, noor and priya, and a change by `author`."""

    def __init__(self, site, source, mail_server, author=MIRA, subject="Add pooling"):
        self.site, self.mail_server = site, mail_server
        source.create_commit(build_signed_message(subject, f"Change-Id: {CHANGE_ID}"), {"pool.c": "1\n"}, author=author)
        site.run_command("sync")
        site.run_command("mail", "set", f"{mail_server.url}&bcc=operator@example.org")
        self._tokens = {name: site.create_user_token(name, "maintainer") for name in ("mira", "noor", "priya")}

    def publish_review(self, name, **review):
        url = f"/a/changes/{CHANGE_ID}/revisions/current/review"
        response = self.site.client.post(url, json=review, auth=(name, self._tokens[name]), buffered=True)
        assert response.status_code == 200, response.text

    def receive_emails(self):
        deliver_pending(self.site)
        return {address.partition("@")[0]: message for address, message in self.mail_server.pop_messages().items()}


@pytest.fixture
def reviews(site, source, mail_server):
    return ReviewSite(site, source, mail_server)


def test_owner_gets_one_email_for_whole_review(reviews, site):
    comments = {"pool.c": [{"line": 1, "message": "Why 1?\nAsk @mira."}, {"message": "Needs a test."}]}
    reviews.publish_review("noor", message="Nearly.", labels={"Code-Review": 1}, comments=comments)
    [(name, email)] = reviews.receive_emails().items()
    assert (name, email["Subject"], email.get_content_type()) == ("mira", "[demo] Add pooling", "text/plain")
    text = email.get_content().replace("\r\n", "\n")
    for expected in ("noor reviewed your change", "Code-Review+1", "Nearly.", "line 1:\nWhy 1?\nAsk @mira.", "a test."):
        assert expected in text
    assert_links_resolve(site, text)


def test_email_links_change_without_assigned_number(reviews):
    reviews.publish_review("noor", message="Nearly.")
    [path] = [path for path in list_link_paths(reviews.receive_emails()["mira"].get_content()) if "demo" in path]
    assert path.startswith("/demo/+change/")


def test_added_reviewer_gets_email_and_owner_does_not(reviews):
    reviews.publish_review("noor", reviewers=[{"reviewer": "priya"}])
    [(name, email)] = reviews.receive_emails().items()
    assert name == "priya"
    assert "noor added you as a reviewer" in email.get_content()


def test_own_action_sends_no_email(reviews):
    reviews.publish_review("mira", message="Note to self.", reviewers=[{"reviewer": "mira"}])
    assert reviews.receive_emails() == {}


def test_reply_is_emailed_to_thread_participants_in_one_mail_thread(reviews, site):
    reviews.publish_review("noor", comments={"pool.c": [{"line": 1, "message": "Why?"}]})
    first = reviews.receive_emails()["mira"]
    [comment] = get_gerrit_json(site, f"/changes/{CHANGE_ID}/comments")["pool.c"]
    reviews.publish_review("priya", comments={"pool.c": [{"in_reply_to": comment["id"], "message": "For speed."}]})
    emails = reviews.receive_emails()
    assert emails.keys() == {"mira", "noor"}
    assert "priya replied in your thread" in emails["noor"].get_content()
    assert first["References"]
    assert emails["mira"]["References"] == emails["mira"]["In-Reply-To"] == first["References"]


def test_commit_author_without_account_gets_no_email(site, source, mail_server):
    reviews = ReviewSite(site, source, mail_server, author=TOBIAS)
    reviews.publish_review("noor", message="Fine.")
    assert reviews.receive_emails() == {}


def test_subject_stays_text_in_header(site, source, mail_server):
    reviews = ReviewSite(site, source, mail_server, subject="Fix =?utf-8?q?x?= café\rBcc: x@example.org")
    reviews.publish_review("noor", message="Fine.")
    email = reviews.receive_emails()["mira"]
    assert email["Subject"].replace("\u200b", "") == "[demo] Fix =?utf-8?q?x?= café Bcc: x@example.org"
    assert "Bcc" not in email


def test_address_with_comma_is_not_split(reviews, site):
    site.run_command("user", "set", "priya", "--email", "a,b@example.org")
    reviews.publish_review("noor", reviewers=[{"reviewer": "priya"}])
    assert reviews.receive_emails() == {}
    assert "not a valid email address" in site.run_command("subscription", "list").stdout


def test_change_that_became_private_is_not_emailed(reviews, site):
    reviews.publish_review("noor", message="Fine.")
    with site.database.open_transaction() as connection:
        connection.execute(changes.update().values(visible=False))
    assert reviews.receive_emails() == {}


def test_disabled_user_gets_no_queued_email(reviews, site):
    reviews.publish_review("noor", message="Fine.")
    site.run_command("user", "set", "mira", "--disable")
    assert reviews.receive_emails() == {}


def test_review_without_mail_server_is_not_emailed_later(reviews, site, mail_server):
    site.run_command("mail", "unset")
    reviews.publish_review("noor", message="Fine.")
    site.run_command("mail", "set", mail_server.url)
    assert reviews.receive_emails() == {}


def test_unsubscribe_link_works_without_session_on_private_site(reviews, site):
    site.configure_app(is_private=True)
    reviews.publish_review("noor", message="First.")
    path = list_link_paths(reviews.receive_emails()["mira"]["List-Unsubscribe"].strip("<> "))[0]
    assert "Unsubscribe?" in site.get_response(path).text
    reviews.publish_review("noor", message="Second.")
    assert path in reviews.receive_emails()["mira"].get_content()
    assert "no longer get" in site.client.post(path, data={"List-Unsubscribe": "One-Click"}).text
    reviews.publish_review("noor", message="Third.")
    assert reviews.receive_emails() == {}
    assert "Not subscribed" in site.get_response(path).text


def test_mail_test_sends_to_address(site, mail_server):
    assert "No mail server is set" in site.run_command("mail", "test", "mira@example.org", exit_code=1).output
    site.run_command("mail", "set", mail_server.url)
    site.run_command("mail", "test", "mira@example.org")
    assert mail_server.pop_messages()["mira@example.org"]["Subject"] == "Test email from Revtrail"


def test_mail_set_rejects_webhook_url(site, webhook):
    assert "not the Apprise URL of a mail server" in site.run_command("mail", "set", webhook.url, exit_code=2).output
