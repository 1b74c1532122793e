"""Parses and handles the forms of the change page, which work both as plain forms and when its script submits them."""

import re
from dataclasses import replace
from urllib.parse import parse_qsl

from flask import Blueprint, Response, g, jsonify, redirect, request
from flask_wtf.csrf import generate_csrf
from werkzeug import Response as AnyResponse

from revtrail.accounts.services import User
from revtrail.errors import InvalidInputError, RevtrailError
from revtrail.history.repositories import Repository
from revtrail.http.context import close_read_connection, get_app_state, get_read_connection, get_repository
from revtrail.http.problems import get_public_message
from revtrail.reviews.comment_edits import EditConflictError, delete_comment, edit_comment
from revtrail.reviews.models import (
    LABEL_RANGES,
    MAX_TEXT_LENGTH,
    PATCH_SET_LEVEL_PATH,
    Change,
    CommentInput,
    PageState,
    ReviewInput,
    normalize_text,
)
from revtrail.reviews.queries import load_change_by_url_name
from revtrail.reviews.services import (
    Draft,
    build_draft,
    discard_draft,
    find_draft,
    list_drafts,
    publish_review,
    remove_reviewer,
    save_draft,
)
from revtrail.sync.review_updates import apply_review_updates
from revtrail.web.accounts.session import InvalidCsrfTokenError, get_current_user, require_user
from revtrail.web.errors import build_error_response
from revtrail.web.resubmission import is_resubmittable, is_same_origin, render_resubmission
from revtrail.web.reviews.components import render_conflict_prompt
from revtrail.web.urls import get_urls

# The value of the vote that existed when the form was rendered. Another tab may have changed it since.
_UNCHANGED = "same"
_INTEGER = re.compile(r"[+-]?[0-9]{1,9}")

blueprint = Blueprint("change_forms", __name__, url_prefix="/<repo:name>/+change/<key>")


class FormFields:
    """The submitted fields, overridden by those in `decision`, which a button of a conflict prompt sends."""

    def __init__(self) -> None:
        self.decisions = dict(parse_qsl(request.form.get("decision", ""), keep_blank_values=True))
        self._values = request.form.to_dict() | self.decisions
        self.text = self._values.get("text", "")

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get_string(self, name: str) -> str:
        if "\0" in (value := self._values.get(name, "")):
            raise InvalidInputError(f"“{name}” cannot contain a NUL character.")
        return value

    def get_integer(self, name: str, default: int) -> int:
        if not _INTEGER.fullmatch(value := self._values.get(name) or str(default)):
            raise InvalidInputError(f"“{name}” must be an integer; got {value[:50]!r}.")
        return int(value)

    def parse_summary(self) -> CommentInput:
        return CommentInput(self.text, unresolved="unresolved" in self)

    def parse_comment(self, change: Change) -> CommentInput:
        """Parse a comment form. The "Done" button resolves the thread and prepends "Done" to the text."""
        is_done = "done" in self
        return CommentInput(
            text=f"Done\n\n{self.text}" if is_done else self.text,
            path=self.get_string("path") or PATCH_SET_LEVEL_PATH,
            line=self.get_integer("line", 0),
            side=self.get_integer("side", 1),
            parent_id=self.get_string("parent") or None,
            unresolved="unresolved" in self and not is_done,
            patch_set=self.get_integer("patch_set", change.patch_set),
            thread_version=self.get_string("thread_version") or None,
        )

    def parse_review(self, change: Change) -> ReviewInput:
        changed_labels = [label for label in LABEL_RANGES if self.get_string(label) not in ("", _UNCHANGED)]
        return ReviewInput(
            patch_set=self.get_integer("patch_set", change.patch_set),
            votes={label: self.get_integer(label, 0) for label in changed_labels},
            reviewers=self.get_string("reviewers").replace(",", " ").split(),
        )

    def parse_page_state(self) -> PageState:
        return PageState(
            vote_sha=self.get_string("vote_sha") or None,
            unchanged_labels=[label for label in LABEL_RANGES if self.get_string(label) == _UNCHANGED],
            kept_threads=set(self.get_string("kept_threads").split()),
            overridden_threads=set(self.get_string("overridden_threads").split()),
        )


@blueprint.post("/draft")
def submit_draft(name: str, key: str) -> AnyResponse:
    user, fields = require_user(), FormFields()
    repo, change = _load_change(name, key)
    comment = fields.parse_comment(change)
    saved = _apply_edit(repo, change, user, fields, comment)
    if _is_json_request():
        versions = [stored.version for stored in list_drafts(get_read_connection(), change, user)]
        return jsonify(updates=g.form_updates, versions=versions)
    anchor = f"d-{saved.id}" if saved else "review"
    urls = get_urls(repo)
    url = urls.build_patch_set_url(change, comment.patch_set) if comment.patch_set else urls.build_change_url(change)
    return redirect(f"{url}#{anchor}", 303)


@blueprint.post("/publish", endpoint="publish")
def submit_review(name: str, key: str) -> AnyResponse:
    user, database, fields = require_user(), get_app_state().database, FormFields()
    repo, change = _load_change(name, key)
    # Saved first, so that the text survives a rejected vote or reviewer.
    _apply_edit(repo, change, user, fields, fields.parse_summary())
    review = fields.parse_review(change)
    publish_review(database, repo, change, user, review, page=fields.parse_page_state())
    page = get_urls(repo).build_change_url(change)
    response = jsonify(page=page) if _is_json_request() else redirect(page, 303)
    response.call_on_close(lambda: apply_review_updates(database, repo, has_votes=bool(review.votes)))
    return response


@blueprint.post("/remove-reviewer")
def handle_reviewer_removal(name: str, key: str) -> AnyResponse:
    user = require_user()
    repo, change = _load_change(name, key)
    remove_reviewer(get_app_state().database, repo, change, user, FormFields().get_string("reviewer"))
    return redirect(get_urls(repo).build_change_url(change), 303)


@blueprint.post("/edit-comment")
def handle_comment_edit(name: str, key: str) -> AnyResponse:
    user, database, fields = require_user(), get_app_state().database, FormFields()
    repo, change = _load_change(name, key)
    comment_id, edit_count = fields.get_string("comment"), fields.get_integer("edit_count", 0)
    try:
        edit_comment(database, repo, change, user, comment_id, text=fields.text, edit_count=edit_count)
    except EditConflictError as error:
        g.form_updates = {"edit_count": str(error.edit_count)}
        raise
    return redirect(get_urls(repo).build_comment_url(change, comment_id), 303)


@blueprint.post("/delete-comment")
def handle_comment_deletion(name: str, key: str) -> AnyResponse:
    user, comment_id = require_user(), FormFields().get_string("comment")
    repo, change = _load_change(name, key)
    delete_comment(get_app_state().database, repo, change, user, comment_id)
    return redirect(get_urls(repo).build_comment_url(change, comment_id), 303)


@blueprint.errorhandler(RevtrailError)
def _handle_error(error: RevtrailError) -> Response:
    prompt, updates = None, g.get("form_updates", {})
    if change := g.get("change"):
        is_publishing = request.endpoint == "change_forms.publish"
        prompt = render_conflict_prompt(error, g.urls, change, FormFields().decisions, is_publishing=is_publishing)
    if not _is_json_request():
        if not is_resubmittable():
            return build_error_response(error)
        updates = {**updates, "decision": None}
        return render_resubmission(get_public_message(error), error.status, prompt=prompt, updates=updates)
    payload = {"problem": get_public_message(error), "prompt": prompt, "updates": updates}
    if isinstance(error, InvalidCsrfTokenError) and is_same_origin() and (user := get_current_user()):
        # The user signed in again in another tab. The script retries with this token if it is the same user.
        payload["session"] = {"user": user.name, "csrf_token": generate_csrf()}
    response = jsonify(payload)
    response.status_code = error.status
    return response


def _is_json_request() -> bool:
    return request.accept_mimetypes.best == "application/json"


def _load_change(name: str, key: str) -> tuple[Repository, Change]:
    repo = get_repository(name)
    change = load_change_by_url_name(get_read_connection(), repo, key)
    close_read_connection()
    g.urls, g.change = get_urls(repo), change
    return repo, change


def _apply_edit(
    repo: Repository, change: Change, user: User, fields: FormFields, comment: CommentInput
) -> Draft | None:
    """Save, discard or revert the form's draft, and return the draft that the form then represents.

    `g.form_updates` receives the fields to update in the form, even if the rest of the request is rejected.
    """
    database, base_version = get_app_state().database, fields.get_string("version")

    def get_draft_id() -> str:
        # The id that "Discard" submits is valid even if the draft's patch set or thread no longer exists.
        return fields.get_string("discard") or build_draft(database, repo, change, replace(comment, text="")).id

    updates: dict[str, str | None] = {}
    if "revert" in fields:
        stored = find_draft(get_read_connection(), change, user, get_draft_id())
        close_read_connection()
        updates = {"text": stored.text if stored else "", "unresolved": "on" if stored and stored.unresolved else None}
    elif "discard" in fields:
        text = normalize_text(fields.text[:MAX_TEXT_LENGTH])
        discard_draft(database, change, user, get_draft_id(), base_version=base_version, displayed_text=text)
        stored = None
    else:
        edited = build_draft(database, repo, change, comment)
        count = fields.get_integer("summary_count", 0) if "summary_count" in fields else None
        stored = save_draft(database, repo, change, user, edited, base_version=base_version, summary_count=count)
    g.form_updates = updates | {"version": stored.version if stored else ""}
    return stored
