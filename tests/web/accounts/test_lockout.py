"""A new password ends the lockout of its user."""

from revtrail.accounts.rate_limit import MAX_ATTEMPTS_PER_NAME_AND_IP
from tests.support.account_helpers import PASSWORD, SessionClient, add_user, sign_in

NEW_PASSWORD = "another password"


def trigger_lockout(session, name):
    for _ in range(MAX_ATTEMPTS_PER_NAME_AND_IP):
        session.sign_in(name, "guess", 403)
    session.sign_in(name, status=429)


def test_password_reset_ends_lockout_of_that_user_only(service):
    add_user(service, "mira")
    session = SessionClient(service)
    trigger_lockout(session, "Mira")
    trigger_lockout(session, "tobias")
    service.run_command("user", "set", "mira", "--password", stdin=f"{NEW_PASSWORD}\n")
    session.sign_in("tobias", status=429)
    session.sign_in("mira", NEW_PASSWORD)


def test_password_change_ends_lockout_at_other_ip_address(service):
    mira, other_visitor = sign_in(service, "mira"), SessionClient(service, "192.0.2.7")
    trigger_lockout(other_visitor, "mira")
    mira.post("/-/settings/password", current=PASSWORD, new=NEW_PASSWORD, repeated=NEW_PASSWORD)
    other_visitor.sign_in("mira", NEW_PASSWORD)
