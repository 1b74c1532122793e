"""The pages of test results."""

from flask import Flask

from revtrail.web.results import components, views


def register_pages(app: Flask) -> None:
    app.register_blueprint(views.branch_health_blueprint)
    app.register_blueprint(views.tests_blueprint)
    app.register_blueprint(views.runs_blueprint)
    app.register_blueprint(views.badges_blueprint)
    app.jinja_env.filters["format_duration"] = components.format_duration
    app.jinja_env.globals.update(
        load_series_details=components.load_series_details,
        OUTCOME_BADGES=components.OUTCOME_BADGES,
        OUTCOME_CSS_CLASSES=components.OUTCOME_CSS_CLASSES,
        RUN_BADGES=components.RUN_BADGES,
        CHANGE_TITLES=components.CHANGE_TITLES,
        get_series_badge=components.get_series_badge,
    )
