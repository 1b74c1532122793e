"""File name search (`+find`) and content search (`+grep`)."""

from flask import Response, request

from revtrail.browse.grep import GrepResult, Pattern, search_contents
from revtrail.browse.trees import find_entry, find_files, to_display_path
from revtrail.errors import InvalidInputError
from revtrail.http.context import close_read_connection
from revtrail.web.gitiles.errors import GitilesError
from revtrail.web.gitiles.request import ResolvedRequest
from revtrail.web.gitiles.responses import (
    JsonObject,
    build_json_response,
    drop_none_values,
    parse_flag,
    select_format,
    watch_client,
)


def show_file_search(view: ResolvedRequest) -> Response:
    response_format, tree, query = select_format("HTML", "JSON"), view.get_entry(), request.args.get("q", "")
    if not tree.is_directory:
        raise GitilesError("INCORRECT_OBJECT_TYPE", f"{tree.label} is not a directory.")
    close_read_connection()
    result = find_files(view.repo.git, tree.id, query)
    prefix = f"{view.path}/" if view.path else ""
    if response_format == "JSON":
        paths = [to_display_path(prefix + path) for path in result.paths]
        return build_json_response({"paths": paths, "total": result.total})
    return view.render_page("gitiles/find.html", name=query, result=result, prefix=prefix)


def show_content_search(view: ResolvedRequest) -> Response:
    response_format = select_format("HTML", "JSON")
    pattern = Pattern(request.args.get("s", ""), is_regex=parse_flag("regex"), match_case=not parse_flag("ignore-case"))
    entry = view.get_entry()
    # A single file is searched through its directory.
    directory = (view.path or "") if entry.is_directory else (view.path or "").rpartition("/")[0]
    prefix = f"{directory}/" if directory else ""

    def run_search() -> GrepResult:
        close_read_connection()
        tree = find_entry(view.repo.git, view.commit.tree, directory) or entry
        file_name = "" if entry.is_directory else entry.name
        return search_contents(view.repo.git, tree.id, pattern, file_path=file_name, is_disconnected=watch_client())

    if response_format == "JSON":
        if not pattern.text:
            raise InvalidInputError("Give the text to search for as s=TEXT.")
        return build_json_response(_serialize_matches(run_search(), prefix))
    values = {"pattern": pattern, "prefix": prefix}
    try:
        result = run_search() if pattern.text else None
        return view.render_page("gitiles/grep.html", result=result, error=None, **values)
    except InvalidInputError as error:  # Shown below the form, where the user can fix the pattern.
        return view.render_page("gitiles/grep.html", status=error.status, result=None, error=error, **values)


def _serialize_matches(result: GrepResult, prefix: str) -> JsonObject:
    matches = [
        {"path": to_display_path(prefix + file.path), "line_number": line.number, "line": line.text}
        for file in result.files
        for line in file.lines
    ]
    reason = result.truncation_reason
    return drop_none_values(matches=matches, incomplete=reason.value if reason else None)
