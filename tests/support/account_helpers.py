"""Users who sign in through the real form."""

import re

from revtrail.accounts.services import find_user

PASSWORD = "an invented password"


def add_user(service, name, role="member"):
    with service.database.open_reader() as connection:
        if find_user(connection, name):
            return
    service.run_command("user", "add", name, "--email", f"{name}@example.org", "--role", role, stdin=f"{PASSWORD}\n")


class SessionClient:
    """A test client with a separate cookie jar and no JavaScript."""

    def __init__(self, service, ip_address="127.0.0.1"):
        self.client = service.app.test_client()
        self.client.environ_base["REMOTE_ADDR"] = ip_address

    def get(self, url, status=200, **query):
        response = self.client.get(url, query_string=query or None, buffered=True)
        assert response.status_code == status, response.text[-3000:]
        return response

    def get_csrf_token(self):
        page = self.client.get("/-/sign-in?next=/-/settings", follow_redirects=True)
        return re.search(r'name="csrf_token" value="([^"]+)"', page.text)[1]

    def post(self, url, status=303, **fields):
        response = self.client.post(url, data={"csrf_token": self.get_csrf_token(), **fields}, buffered=True)
        assert response.status_code == status, response.text[-3000:]
        return response

    def sign_in(self, name, password=PASSWORD, status=303, **fields):
        return self.post("/-/sign-in", status, name=name, password=password, **fields)


def sign_in(service, name, role="member"):
    add_user(service, name, role)
    session = SessionClient(service)
    session.sign_in(name)
    return session


def sign_in_browser(page, url, name, password=PASSWORD):
    page.goto(f"{url}/-/sign-in")
    page.get_by_label("User name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.locator(".account").wait_for()
