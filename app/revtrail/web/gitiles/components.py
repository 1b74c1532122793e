"""Renders a commit's changed files. This avoids a template, because a log lists thousands."""

from markupsafe import Markup

from revtrail.browse.commits import ChangeListing
from revtrail.browse.diffs.tree_diff import FileChange
from revtrail.browse.trees import to_display_path
from revtrail.formatting import format_count
from revtrail.history.commits import Commit
from revtrail.web.diffs.components import FILES_PER_PAGE
from revtrail.web.formatting import escape_code
from revtrail.web.gitiles.urls import quote_path
from revtrail.web.urls import UrlBuilder

_LABEL_BY_CHANGE_TYPE = {
    "add": "Added - ",
    "copy": "Copied from {} - ",
    "delete": "Deleted - ",
    "modify": "",
    "rename": "Renamed from {} - ",
}


def render_changed_files(
    urls: UrlBuilder, commit: Commit, listing: ChangeListing, limit: int = FILES_PER_PAGE
) -> Markup:
    """Render the first `limit` files, which are on the first page of the commit's diff, and a link to the next one."""
    diff_url = urls.build_diff_url(commit.sha)
    tree_url, parent_tree_url = urls.build_path_url(commit.sha), urls.build_path_url(commit.parents)
    items = []
    for index, change in enumerate(listing.changes[:limit]):
        base_url = parent_tree_url if change.type == "delete" else tree_url
        path, label = change.path, _LABEL_BY_CHANGE_TYPE[change.type]
        if isinstance(change, FileChange) and change.score is not None:
            label = label.format(escape_code(change.old_label))
        url = urls.build_diff_url(commit.sha, path) if listing.has_undetected_renames else f"{diff_url}#F{index}"
        items.append(
            f'<li><a href="{base_url}{quote_path(path)}">{escape_code(to_display_path(path))}</a> '
            f'<a class="action" href="{url}">[{label}diff]</a></li>\n'
        )
    if (remaining_count := listing.total_count - limit) > 0:
        position = "?page=2" if limit == FILES_PER_PAGE else f"#F{limit}"
        url = diff_url if listing.has_undetected_renames else diff_url + position
        items.append(f'<li><a href="{url}">{format_count(remaining_count, "more file")}</a></li>\n')
    if listing.has_undetected_renames:
        items.append('<li class="muted">Only the diff detects renames in a commit of this size.</li>\n')
    return Markup(f'<ul class="files">\n{"".join(items)}</ul>' if items else "")
