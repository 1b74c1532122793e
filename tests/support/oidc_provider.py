"""A real OpenID Connect provider on loopback: Debian's Glewlwyd, with a temporary database and key."""

import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
import pytest
from joserfc.jwk import RSAKey

from tests.support.account_helpers import PASSWORD
from tests.support.service import find_free_port, is_listening, wait_until

CLIENT_ID, CLIENT_SECRET = "revtrail", "an-invented-secret"
_SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
_SCOPES = ["openid", "email", "profile"]
_CONFIGURATION = """
port={port}
bind_address="127.0.0.1"
external_url="http://127.0.0.1:{port}"
login_url="login.html"
api_prefix="api"
log_mode="console"
log_level="WARNING"
cookie_secure=0
admin_scope="g_admin"
profile_scope="g_profile"
user_module_path="/usr/lib/glewlwyd/user"
client_module_path="/usr/lib/glewlwyd/client"
user_auth_scheme_module_path="/usr/lib/glewlwyd/scheme"
plugin_module_path="/usr/lib/glewlwyd/plugin"
hash_algorithm="SHA512"
database={{ type="sqlite3"; path="{database}"; }};
"""


class Glewlwyd:
    def __init__(self, api, admin):
        self._api, self._admin = api, admin
        self.issuer = f"{api}/oidc"
        self._redirect_uris = []
        # Glewlwyd's default admin account.
        self._send_request("POST", "auth/", username="admin", password="password")
        for scope in _SCOPES[1:]:
            self._send_request("POST", "scope/", name=scope, password_required=False)
        self._send_request("POST", "client/", **self._build_client_config())
        self._send_request("POST", "mod/plugin/", module="oidc", name="oidc", parameters=self._build_oidc_config())

    def _send_request(self, method, path, **body):
        response = self._admin.request(method, f"{self._api}/{path}", json=body)
        assert response.is_success, response.text

    def _build_client_config(self):
        return {
            "client_id": CLIENT_ID,
            "confidential": True,
            "password": CLIENT_SECRET,
            "redirect_uri": self._redirect_uris,
            "authorization_type": ["code"],
            "token_endpoint_auth_method": ["client_secret_basic"],
            "scope": [],
        }

    def _build_oidc_config(self):
        key = RSAKey.generate_key(2048)
        verified = {"type": "boolean", "boolean-value-true": "yes", "boolean-value-false": "no"}
        return {
            "iss": self.issuer,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": key.as_pem(private=True).decode(),
            "cert": key.as_pem(private=False).decode(),
            "jwks-show": True,
            "access-token-duration": 600,
            "refresh-token-duration": 600,
            "code-duration": 600,
            "auth-type-code-enabled": True,
            "pkce-allowed": True,
            "pkce-mandatory": True,
            "subject-type": "public",
            "allowed-scope": _SCOPES,
            "email-claim": "mandatory",
            "claims": [
                # The default schema has no column for this claim, and "user-code" is unused.
                {"name": "email_verified", "user-property": "user-code", "mandatory": True, **verified},
                {"name": "preferred_username", "user-property": "username", "mandatory": True},
            ],
        }

    def allow_site(self, url):
        self._redirect_uris.append(f"{url}/-/sign-in/oidc/callback")
        self._send_request("PUT", f"client/{CLIENT_ID}", **self._build_client_config())

    def add_person(self, name, email, verified="yes", method="POST"):
        person = {"username": name, "email": email, "password": PASSWORD, "scope": _SCOPES}
        path = "user/" if method == "POST" else f"user/{name}"
        self._send_request(method, path, **person, **({"user-code": verified} if verified else {}))

    def approve_authorization(self, authorization_url, name):
        """Sign in as `name` and grant the scopes, as the provider's page does. Return the redirect URL."""
        with httpx2.Client() as browser:
            browser.post(f"{self._api}/auth/", json={"username": name, "password": PASSWORD}).raise_for_status()
            browser.put(f"{self._api}/auth/grant/{CLIENT_ID}", json={"scope": " ".join(_SCOPES)}).raise_for_status()
            return browser.get(f"{authorization_url}&g_continue").headers["Location"]


@contextmanager
def run_glewlwyd(directory):
    if not shutil.which("glewlwyd"):
        pytest.skip("No glewlwyd on PATH")
    port, database = find_free_port(), directory / "glewlwyd.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(f"PRAGMA synchronous=OFF; {_SCHEMA.read_text()}")
    (directory / "glewlwyd.conf").write_text(_CONFIGURATION.format(port=port, database=database))
    with (
        subprocess.Popen(["glewlwyd", f"--config-file={directory}/glewlwyd.conf"]) as process,
        httpx2.Client() as admin,
    ):
        try:
            wait_until(lambda: is_listening(port), 20)
            yield Glewlwyd(f"http://127.0.0.1:{port}/api", admin)
        finally:
            process.kill()
