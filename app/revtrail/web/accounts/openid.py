"""Signing in through an OpenID Connect provider: the code flow, with PKCE, a state and a nonce."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.flask_client import FlaskOAuth2App, OAuth
from flask import Blueprint, Flask, redirect, request, session, url_for
from joserfc.errors import JoseError
from requests import RequestException
from werkzeug import Response

from revtrail.accounts.oidc import Identity, Provider, resolve_oidc_user
from revtrail.errors import InvalidInputError, NotAllowedError, RevtrailError, UnavailableError
from revtrail.http.auth import allow_anonymous
from revtrail.http.context import get_app_state
from revtrail.http.problems import get_public_message
from revtrail.web.accounts.session import sanitize_next_url, sign_in
from revtrail.web.accounts.views import render_sign_in_page

_PROVIDER_TIMEOUT_SECONDS = 10
# The return URL is stored in the cookie, which browsers drop above 4 kB.
_MAX_NEXT_URL_LENGTH = 1500
_log = logging.getLogger(__name__)


def install_openid(app: Flask, provider: Provider) -> None:
    """Register the OpenID routes. Discovery is lazy, so the site starts while the provider is down."""
    client = OAuth(app).register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid email profile",
            "code_challenge_method": "S256",
            "default_timeout": _PROVIDER_TIMEOUT_SECONDS,
        },
    )
    blueprint = Blueprint("openid", __name__, url_prefix="/-/sign-in/oidc")

    @blueprint.get("")
    @allow_anonymous
    def start_sign_in() -> Response:
        """Redirect to the provider. It is a GET, as the content security policy forbids forms to another site."""
        next_url = sanitize_next_url(request.args.get("next"))
        session["next"] = next_url if len(next_url) <= _MAX_NEXT_URL_LENGTH else None
        with _translate_provider_errors():
            return _disable_caching(client.authorize_redirect(url_for(".finish_sign_in", _external=True)))

    @blueprint.get("/callback")
    @allow_anonymous
    def finish_sign_in() -> Response:
        with _translate_provider_errors():
            identity = _fetch_identity(client)
        with get_app_state().database.open_transaction() as connection:
            user = resolve_oidc_user(connection, provider, identity)
        next_url = sanitize_next_url(session.get("next"))
        sign_in(user)
        return _disable_caching(redirect(next_url, 303))

    @blueprint.errorhandler(RevtrailError)
    def handle_error(error: RevtrailError) -> Response:
        return render_sign_in_page(error=get_public_message(error), status=error.status, next_url=session.get("next"))

    app.register_blueprint(blueprint)


def _fetch_identity(client: FlaskOAuth2App) -> Identity:
    if "error" in request.args:
        # Anyone can craft a link with this parameter, so its value is only logged.
        _log.warning("The sign-in provider returned the error %.100r.", request.args["error"])
        raise NotAllowedError("The provider did not sign you in.")
    token = client.authorize_access_token()
    if not (claims := token.get("userinfo")):
        raise UnavailableError("The provider sent no ID token. Its client for this site needs the scope openid.")
    if not {"email", "email_verified"} <= claims.keys() and client.server_metadata.get("userinfo_endpoint"):
        userinfo = client.userinfo(token=token)
        claims = userinfo if "email" in userinfo else claims
    verified = claims.get("email_verified")
    return Identity(
        subject=str(claims["sub"]),
        email=str(claims.get("email") or ""),
        is_email_verified=None if verified is None else verified in (True, "true"),  # Some providers send a string.
        preferred_name=str(claims.get("preferred_username") or ""),
    )


@contextmanager
def _translate_provider_errors() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        raise InvalidInputError("This sign-in began in another browser, or too long ago. Try again.") from None
    except (AuthlibBaseError, JoseError) as error:
        _log.warning("A sign-in through the provider failed: %.300r", str(error))
        raise NotAllowedError("The provider’s response was not accepted. The server’s log says why.") from None
    except RequestException as error:
        _log.error("The sign-in provider failed: %s", error)
        raise UnavailableError("The provider is unavailable. The server’s log has more.") from None


def _disable_caching(response: Response) -> Response:
    response.headers["Cache-Control"] = "no-store"
    return response
