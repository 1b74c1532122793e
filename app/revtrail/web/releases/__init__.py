"""The Releases tab: the list, a release's page, and the notes of a range."""

from flask import Flask

from revtrail.formatting import format_iso_date
from revtrail.search.grammar import quote_value
from revtrail.web.gitiles.slices import select_slice
from revtrail.web.releases import components, views


def register_pages(app: Flask) -> None:
    app.register_blueprint(views.blueprint)
    app.jinja_env.filters.update(format_iso_date=format_iso_date, quote_query_value=quote_value)
    app.jinja_env.globals.update(
        load_commit_regressions=components.load_commit_regressions,
        render_note_entries=components.render_entries,
        render_requirement_badge=components.render_requirement_badge,
        select_slice=select_slice,
        slice_note_sections=components.slice_sections,
    )
