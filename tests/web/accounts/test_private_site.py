import re

import pytest
from flask import request
from werkzeug.routing import AnyConverter, IntegerConverter

from revtrail.accounts.oidc import Provider
from revtrail.web.assets import get_asset_path
from tests.support.account_helpers import SessionClient, add_user, sign_in
from tests.support.repositories import Repository
from tests.support.service import create_service

# Each of these endpoints must expose nothing private, or authenticate the request itself.
PUBLIC_ENDPOINTS = {
    "api.webhook.trigger_sync",
    "assets.serve_asset",
    "assets.serve_robots_txt",
    "health.check_health",
    "openid.finish_sign_in",
    "openid.start_sign_in",
    "sign_in.show_form",
    "sign_in.submit_form",
    "sign_in.submit_sign_out",
    "subscriptions.handle_unsubscribe",
}
# One route serves all of these.
GITILES_URLS = [
    "/",
    "/?format=JSON",
    "/secret/",
    "/secret/+refs?format=TEXT",
    "/secret/+/main",
    "/secret/+/main%5E%21/",
    "/secret/+/main/plan.txt?format=TEXT",
    "/secret/+raw/main/plan.txt",
    "/secret/+blame/main/plan.txt",
    "/secret/+log/main?format=ATOM",
    "/secret/+archive/main.tar.gz",
    "/a/plugins/gitiles/secret/+log/main?format=JSON",
]
READABLE_URLS = [
    *GITILES_URLS,
    "/-/feed",
    "/secret/+badge/dco.svg",
    "/api/v1/commits?format=csv",
    "/projects/",
    "/a/changes/",
]
BROWSER_HEADERS = {"Accept": "text/html,*/*;q=0.8", "Sec-Fetch-Mode": "navigate"}


@pytest.fixture(scope="module")
def private_service(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("source") / "secret")
    source.create_commit(files={"plan.txt": "The secret plan\n"})
    with create_service(tmp_path_factory) as service:
        service.add_repository(source, name="secret")
        service.configure_app(is_private=True, provider=Provider("http://127.0.0.1/unused", "revtrail"))
        add_user(service, "mira")
        yield service


def create_token(service, name="mira"):
    return service.run_command("token", "create", name).stdout.strip()


def build_example_path(rule):
    def build_example_value(name, converter):
        if isinstance(converter, AnyConverter):
            return min(converter.items)
        numeric = isinstance(converter, IntegerConverter) or not re.fullmatch(converter.regex, "secret")
        return 1 if numeric else "secret"

    values = {name: build_example_value(name, converter) for name, converter in rule._converters.items()}
    return rule.build(values)[1]


def test_anonymous_request_reaches_only_public_endpoints(private_service, monkeypatch):
    views, rules = private_service.app.view_functions, list(private_service.app.url_map.iter_rules())
    reached = set()
    monkeypatch.setattr(private_service.app, "dispatch_request", lambda: reached.add(request.endpoint) or "reached")
    for rule in rules:
        for method in rule.methods:
            for headers in ({}, BROWSER_HEADERS, {"Authorization": "Bearer rvt_wrong"}, {"Authorization": "Basic"}):
                response = private_service.client.open(build_example_path(rule), method=method, headers=headers)
                if rule.endpoint not in PUBLIC_ENDPOINTS:
                    assert response.status_code == 401 or response.location.startswith("/-/sign-in?"), (method, rule)
    assert reached == PUBLIC_ENDPOINTS

    # With credentials the same paths reach the views, so the rejections were not caused by wrong URLs.
    credentials = ("mira", create_token(private_service))
    for rule in rules:
        private_service.client.open(build_example_path(rule), method=min(rule.methods - {"OPTIONS"}), auth=credentials)
    assert reached == set(views)


@pytest.mark.parametrize("url", READABLE_URLS)
def test_session_or_token_gets_privately_cached_response(private_service, url):
    rejected = private_service.get_response(url, 401)
    assert "WWW-Authenticate" in rejected.headers
    assert "plan" not in rejected.text.replace("plan.txt", "")
    token = create_token(private_service)
    responses = [
        private_service.client.get(url, auth=("mira", token), buffered=True),
        private_service.client.get(url, headers={"Authorization": f"Bearer {token}"}, buffered=True),
    ]
    if url != "/a/changes/":
        responses.append(sign_in(private_service, "mira").get(url))
    for response in responses:
        assert response.status_code == 200
        assert response.cache_control.private
        assert not response.cache_control.public


def test_anonymous_response_does_not_reveal_repository_names(private_service):
    for url in ("/NAME/", "/NAME", "/NAME/+badge/dco.svg", "/api/v1/commits?repo=NAME", "/projects/NAME", "/api/NAME"):
        real, other = (private_service.get_response(url.replace("NAME", name), 401) for name in ("secret", "absent"))
        assert real.text.replace("secret", "absent") == other.text
        assert real.headers == other.headers


def test_browser_is_redirected_to_sign_in_and_back(private_service):
    session = SessionClient(private_service)
    form = session.client.get("/secret/+log/main?n=5", headers=BROWSER_HEADERS, follow_redirects=True).text
    assert "This site is private" in form
    assert 'role="search"' not in form
    next_url = re.search(r'name="next" value="([^"]+)"', form)[1]
    assert session.sign_in("mira", next=next_url).location == "/secret/+log/main?n=5"
    session.post("/-/sign-out")
    session.get("/secret/", 401)


def test_auth_challenge_is_basic_for_feed_reader_and_bearer_for_script(private_service):
    assert private_service.get_response("/-/feed", 401).www_authenticate.type == "basic"
    assert private_service.client.get("/-/feed", headers={"Sec-Fetch-Mode": "cors"}).www_authenticate.type == "bearer"


def test_access_ends_when_token_is_revoked_or_user_is_disabled(private_service):
    tobias, token = sign_in(private_service, "tobias"), create_token(private_service, "tobias")
    revoked = create_token(private_service, "tobias")
    private_service.run_command("token", "revoke", revoked)
    statuses = [
        private_service.client.get("/", auth=pair).status_code for pair in (("tobias", revoked), ("mira", token))
    ]
    assert statuses == [401, 401]
    private_service.run_command("user", "set", "tobias", "--disable")
    assert private_service.client.get("/", auth=("tobias", token)).status_code == 401
    tobias.get("/", 401)


def test_stylesheet_stays_publicly_cacheable(private_service):
    assert private_service.get_response(get_asset_path("site.css")).cache_control.public


def test_signed_in_response_is_private_on_public_site(service, source):
    source.create_commit(files={"plan.txt": "A plan\n"})
    service.add_repository(source, name="secret")
    mira = sign_in(service, "mira")
    assert [url for url in READABLE_URLS[:-1] if not mira.get(url).cache_control.private] == []
