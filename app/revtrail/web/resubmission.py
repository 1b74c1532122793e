"""The error page for a rejected form. It returns the user's text in a form that can be submitted again."""

from collections.abc import Mapping

from flask import Response, request
from markupsafe import Markup
from werkzeug.exceptions import HTTPException

from revtrail.web.templating import render_page

# Labels of the free-text fields, by name. No form with a password has one of these fields.
_TEXT_FIELDS = {"text": "Comment", "reason": "Reason"}
_SINGLE_LINE_FIELD_LABELS = {"reviewers": "Add reviewers"}


def is_same_origin() -> bool:
    """Return whether the request came from a page of this site, or from a client that is not a browser."""
    if fetch_site := request.headers.get("Sec-Fetch-Site"):
        return fetch_site == "same-origin"
    return request.origin in (None, request.host_url.rstrip("/"))


def is_resubmittable() -> bool:
    """Return whether the request is a same-origin form with free text.

    Cross-origin input is never returned, as the user could then be led to submit it with a valid CSRF token.
    """
    if request.method != "POST" or request.mimetype != "application/x-www-form-urlencoded" or not is_same_origin():
        return False
    try:
        return "csrf_token" in request.form and any(name in request.form for name in _TEXT_FIELDS)
    except HTTPException:  # The body is too large or incomplete.
        return False


def render_resubmission(
    detail: str, status: int, *, prompt: Markup | None = None, updates: Mapping[str, str | None] | None = None
) -> Response:
    """Render the submitted form. `prompt` replaces the submit button. `updates` replace fields; None removes one."""
    fields = request.form.copy()
    for name, value in (updates or {}).items():
        fields.setlist(name, [] if value is None else [value])
    response = render_page(
        "resubmit.html",
        status=status,
        detail=detail,
        prompt=prompt,
        fields=list(fields.items(multi=True)),
        text_fields=_TEXT_FIELDS,
        line_fields=_SINGLE_LINE_FIELD_LABELS,
    )
    response.headers["Cache-Control"] = "no-store"
    return response
