"""Authentication and the account endpoints."""

from flask import g

from revtrail.accounts.services import User
from revtrail.api.gerrit.protocol import Json, get_parameter, omit_unset_fields, parse_page_slice
from revtrail.errors import InvalidInputError, NotAllowedError, NotFoundError
from revtrail.http.auth import authenticate_bearer_or_basic
from revtrail.http.context import get_read_connection, get_repositories
from revtrail.reviews.accounts import search_accounts
from revtrail.reviews.models import Account, NameOrigin, build_user_account


def authenticate_caller() -> None:
    """Authenticate a request under /a/. The session cookie is never used, which prevents CSRF."""
    g.gerrit_caller = authenticate_bearer_or_basic()


def require_caller() -> User:
    user: User | None = g.get("gerrit_caller")
    if user is None:
        raise NotAllowedError("Authentication required: use the same path under /a/.")
    return user


def find_viewer_account() -> Account | None:
    return build_user_account(require_caller()) if "gerrit_caller" in g else None


def serialize_account(account: Account, *, detailed: bool = True) -> Json:
    if not detailed:
        return {"_account_id": account.number}
    return omit_unset_fields(
        _account_id=account.number,
        name=account.name,
        email=account.email,
        username=account.username,
        name_inferred=account.name_origin is NameOrigin.INFERRED,
    )


def select_account(name: str, candidates: list[Account]) -> Account:
    """Return the one account in `candidates` whose id, username, email or full name is `name`."""
    query = str(build_user_account(require_caller()).number) if name == "self" else name.lower()
    by_id = {account for account in candidates if query in (str(account.number), (account.username or "").lower())}
    by_name = {account for account in candidates if query in (account.email, account.name.lower())}
    # Most people also have an email-only account from their commits, which has the lowest precedence.
    with_login = {account for account in by_name if not account.key.startswith("email:")}
    if len(matches := by_id or with_login or by_name) == 1:
        return matches.pop()
    raise NotFoundError(f"Account '{name}' not found, or it is ambiguous.")


def _search_accounts(text: str) -> list[Account]:
    return search_accounts(get_read_connection(), get_repositories().values(), text)


def get_account(account: str) -> Json:
    candidates = filter(None, [find_viewer_account(), *_search_accounts(account)])
    return serialize_account(select_account(account, list(candidates)))


def query_accounts() -> list[Json]:
    text = (get_parameter("q", "query") or "").strip()
    for operator in ("name:", "email:", "username:"):
        text = text.removeprefix(operator)
    if not text:
        raise InvalidInputError("missing query field")
    matches, page_slice = _search_accounts(text.strip('"')), parse_page_slice()
    infos = [serialize_account(account) for account in matches[page_slice]]
    if infos and page_slice.start + len(infos) < len(matches):
        infos[-1]["_more_accounts"] = True
    return infos
