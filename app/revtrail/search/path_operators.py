"""The operators `path:`, `file:` and `dir:`. Each matches the path rows in SQL, and the path chunks in Python."""

import re
from collections.abc import Callable

from sqlalchemy import ColumnElement, func, literal

from revtrail.history.chunk_filters import find_segment_matches
from revtrail.history.columns import PATH
from revtrail.history.path_chunks import SEPARATOR, find_chunk_matches, find_subtree_matches, load_chunked_commits
from revtrail.history.paths import build_path_filter, is_in_subtree, select_changed_paths, select_path_candidates
from revtrail.search.compiler import Condition, QueryContext, TermPattern, select_pattern_matches
from revtrail.search.grammar import Term

# `\A`, `\z` or a disabled flag, with which a pattern may match a path but not that path as a line of a longer text.
_SINGLE_LINE_SYNTAX = re.compile(r"\\[Az]|\(\?[a-zA-Z]*-")


def _list_chunked_ids(scope: QueryContext) -> list[int]:
    commit_ids = (key for repo in scope.repos for key in load_chunked_commits(scope.connection, repo))
    return [key for key in commit_ids if scope.candidate_ids is None or key in scope.candidate_ids]


def _match_segments(
    scope: QueryContext, path: str, condition: Condition, is_chunk_match: Callable[[str], object]
) -> Condition:
    chunked_ids = find_segment_matches(scope.connection, _list_chunked_ids(scope), path, is_chunk_match)
    return build_path_filter(scope.connection, condition, chunked_ids=chunked_ids)


def _match_pattern(scope: QueryContext, term: Term, *, suffix: str = "", ignore_case: bool = False) -> Condition:
    pattern = TermPattern(term, suffix=suffix, ignore_case=ignore_case)
    rows = select_path_candidates(scope.repos)
    if scope.candidate_ids is not None:
        rows = select_changed_paths(scope.connection, scope.candidate_ids)
    path_ids = select_pattern_matches(scope, pattern, rows)
    has_prefilter = not _SINGLE_LINE_SYNTAX.search(term.value)

    def is_chunk_match(text: str) -> bool:
        # One search of the whole chunk rejects most chunks, ten times as fast as a match of each path.
        if has_prefilter and not pattern.matches_lines(text.replace(SEPARATOR, "\n")):
            return False
        return any(map(pattern.matches_text, text.split(SEPARATOR)))

    chunked_ids = find_chunk_matches(scope.connection, _list_chunked_ids(scope), is_chunk_match)
    return build_path_filter(scope.connection, PATH.id.in_(path_ids), chunked_ids=chunked_ids)


def compile_path(scope: QueryContext, term: Term) -> Condition:
    if term.value.startswith("^"):
        return _match_pattern(scope, term)
    path = term.value.removeprefix("./").strip("/")
    chunked_ids = find_subtree_matches(scope.connection, _list_chunked_ids(scope), path)
    return build_path_filter(scope.connection, is_in_subtree(path), chunked_ids=chunked_ids)


def _build_slashed_path(suffix: str) -> ColumnElement[str]:
    return literal("/") + PATH.path + suffix


def _build_slashed_text(text: str, suffix: str) -> str:
    """Apply `_build_slashed_path` to each path in the `text` of a chunk."""
    return f"/{text.replace(SEPARATOR, f'{suffix}{SEPARATOR}/')}{suffix}"


def compile_file(scope: QueryContext, term: Term) -> Condition:
    if term.value.startswith("^"):
        return compile_path(scope, term)
    name = term.value.strip("/")
    part = f"/{name}/"
    # LIKE alone would ignore case on SQLite.
    has_part = func.replace(_build_slashed_path("/"), part, "") != _build_slashed_path("/")
    return _match_segments(scope, name, has_part, lambda text: name in text and part in _build_slashed_text(text, "/"))


def compile_directory(scope: QueryContext, term: Term) -> Condition:
    if term.value.startswith("^"):
        return _match_pattern(scope, term, suffix="/.+", ignore_case=True)
    segments = f"/{term.value.removeprefix('./').strip('/')}/".replace("//", "/")
    has_segments = _build_slashed_path("").icontains(segments, autoescape=True)
    lowercase_segments = segments.lower()

    def is_chunk_match(text: str) -> bool:
        text = text.lower()
        return lowercase_segments[1:] in text and lowercase_segments in _build_slashed_text(text, "")

    return _match_segments(scope, segments, has_segments, is_chunk_match)
