"""The pages of audits, waivers and snapshots."""

from flask import Flask

from revtrail.audit.formatting import FINDING_STATUS_TITLES
from revtrail.audit.models import REQUIREMENT_TITLES
from revtrail.releases.ranges import NoCommonHistoryError
from revtrail.web.audit import views


def register_audit_pages(app: Flask) -> None:
    app.register_blueprint(views.blueprint)
    app.register_error_handler(NoCommonHistoryError, views.show_no_common_history)
    app.jinja_env.globals.update(
        is_current_user_maintainer=views.is_current_user_maintainer,
        REQUIREMENT_TITLES=REQUIREMENT_TITLES,
        FINDING_STATUS_TITLES=FINDING_STATUS_TITLES,
    )
