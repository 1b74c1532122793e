import pytest

from tests.support.account_helpers import PASSWORD, add_user

PATH = "/demo/+/main/pool.c#2"


@pytest.fixture
def site(service, source):
    source.create_commit(files={"pool.c": "1\n2\n"})
    service.add_repository(source)
    add_user(service, "noor")
    return service


def submit_password(page, password):
    page.get_by_label("User name").fill("noor")
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def test_private_site_keeps_fragment_after_wrong_password(site, page):
    with site.run_server("--private", "--no-sync") as url:
        page.goto(url + PATH)
        submit_password(page, "a wrong password")
        page.get_by_role("alert").wait_for()
        submit_password(page, PASSWORD)
        page.locator(".account").wait_for()
        assert page.url == url + PATH


def test_sign_in_link_keeps_fragment(site, page):
    with site.run_server("--no-sync") as url:
        page.goto(url + PATH)
        page.get_by_role("link", name="Sign In").click()
        page.wait_for_url(lambda location: "/-/sign-in" in location)
        submit_password(page, PASSWORD)
        page.locator(".account").wait_for()
        assert page.url == url + PATH
