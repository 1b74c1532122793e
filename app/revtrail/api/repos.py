"""The endpoints for repositories, and the push webhook."""

from flask import Blueprint, request
from pydantic import BaseModel, Field
from spectree import Response

from revtrail.accounts.services import Role
from revtrail.api.openapi import TOKEN_SECURITY, PageSchema, PaginationParams, RepositoryParams, spec
from revtrail.errors import InvalidInputError, NotFoundError, NotSignedInError
from revtrail.history.repositories import Repository, load_sync_statuses
from revtrail.http.auth import allow_anonymous, authenticate_bearer
from revtrail.http.context import (
    close_read_connection,
    get_app_state,
    get_read_connection,
    get_repositories,
    get_repository,
)
from revtrail.summaries.schemas.repositories import RepositorySchema
from revtrail.sync.queue import request_sync
from revtrail.sync.services import find_secret, is_valid_signature

repos_blueprint = Blueprint("repos", __name__)
webhook_blueprint = Blueprint("webhook", __name__)

# GitHub's limit for webhook payloads.
_MAX_PAYLOAD_BYTES = 25 << 20
_CHUNK_BYTES = 1 << 16


class RepoList(PageSchema):
    items: list[RepositorySchema]


@repos_blueprint.get("/repos")
@spec.validate(resp=Response(HTTP_200=RepoList), tags=["Repositories"])
def list_repos(query: PaginationParams) -> RepoList:
    """List the repositories

    By name, each with its sync state and its sign-off policy.
    """
    repos = get_repositories()
    remaining = sorted(name for name in repos if name > (query.cursor or ""))
    names = remaining[: query.limit]
    statuses = load_sync_statuses(get_read_connection())
    return RepoList(
        items=[RepositorySchema.from_repository(repos[name], statuses[repos[name].id]) for name in names],
        total=len(repos),
        next=names[-1] if len(remaining) > len(names) else None,
    )


class WebhookHeaders(BaseModel):
    signature: str | None = Field(
        default=None, alias="X-Hub-Signature-256", description="GitHub's signature of the body, instead of a token."
    )


class SyncRequested(BaseModel):
    repo: str


@webhook_blueprint.post("/sync")
@allow_anonymous
@spec.validate(resp=Response(HTTP_202=SyncRequested), tags=["Repositories"], security=TOKEN_SECURITY)
def trigger_sync(query: RepositoryParams, headers: WebhookHeaders) -> tuple[SyncRequested, int]:
    """Request a sync

    For a push webhook. Send the token of a bot or a maintainer, or sign the body as GitHub does, with the secret
    that `revtrail repo webhook` prints. The response does not wait for the sync.
    """
    if headers.signature and not request.authorization:
        repo = _authenticate_webhook(query.repo, headers.signature)
    else:
        authenticate_bearer().require_role("ask for a sync", Role.BOT, Role.MAINTAINER)
        repo = get_repository(query.repo)
        close_read_connection()
    with get_app_state().database.open_transaction() as connection:
        request_sync(connection, repo.id)
    return SyncRequested(repo=repo.name), 202


def _authenticate_webhook(name: str | None, signature: str) -> Repository:
    """Return repository `name` if `signature` is valid. All failures raise one error, to hide which names exist."""
    signature_error = NotSignedInError(
        "The signature does not match. Use the URL and the secret that `revtrail repo webhook NAME` prints."
    )
    try:
        repo = get_repository(name)
    except InvalidInputError, NotFoundError:
        raise signature_error from None
    secret = find_secret(get_read_connection(), repo.id)
    close_read_connection()
    request.max_content_length = _MAX_PAYLOAD_BYTES
    if not (secret and is_valid_signature(iter(lambda: request.stream.read(_CHUNK_BYTES), b""), secret, signature)):
        raise signature_error
    return repo
