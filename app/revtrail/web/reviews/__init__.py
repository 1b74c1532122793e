"""The pages of changes, at Gerrit's URLs."""

from flask import Flask

from revtrail.reviews.comment_edits import has_edit_permission
from revtrail.reviews.permissions import has_remove_permission
from revtrail.reviews.threads import get_thread_version
from revtrail.web.reviews import change_routes, components, forms, github_import, lists


def register_pages(app: Flask) -> None:
    for blueprint in (lists.blueprint, change_routes.blueprint, forms.blueprint):
        app.register_blueprint(blueprint)
    app.jinja_env.filters.update(
        render_comment_text=components.render_comment_text,
        render_vote_badge=components.render_vote_badge,
        render_account_name=components.render_account_name,
        format_location=components.format_location,
        format_change_number=components.format_change_number,
        format_elapsed_days=components.format_elapsed_days,
        split_message=components.split_message,
    )
    app.jinja_env.globals.update(
        get_thread_version=get_thread_version,
        render_github_import=github_import.render_github_import,
        has_edit_permission=has_edit_permission,
        has_remove_permission=has_remove_permission,
        render_score_badge=components.render_score_badge,
        STATUS_LABELS=components.STATUS_LABELS,
        REQUIREMENT_BADGES=components.REQUIREMENT_BADGES,
        CHECK_BADGES=components.CHECK_BADGES,
        VOTE_DESCRIPTIONS=components.VOTE_DESCRIPTIONS,
    )
