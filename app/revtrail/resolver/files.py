"""Resolves a file name or path, as it appears in a diff, a compiler's message or a stack trace."""

import re
from urllib.parse import urlencode

from sqlalchemy import Connection, false, or_

from revtrail.history.columns import COMMIT, PATH
from revtrail.history.path_chunks import iter_chunked_paths, list_chunked_ids
from revtrail.history.paths import build_path_filter, is_in_subtree, select_path_candidates
from revtrail.history.queries import select_commits_by_number
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository
from revtrail.resolver.models import FileTarget, PageReference, PageTarget, Target
from revtrail.search.file_names import FileNameIndex, load_file_name_index

_MAX_TARGET_COUNT = 10
_MAX_SCANNED_DIRECTORIES = 100
_LOCATION = re.compile(r"(?P<path>[^:]+?)/?(?:(?::|#L?)(?P<line>[0-9]{1,9})(?::[0-9]+)?)?")
_FILE_SYNTAX = re.compile(r"/|\.[A-Za-z]\w*$")


def find_file_targets(connection: Connection, repo: Repository, text: str) -> list[Target]:
    """Return the paths that end with `text`, or that `text` ends with. A deleted file is the last resort."""
    if not (location := _LOCATION.fullmatch(text.replace("\\", "/"))):
        return []
    path, line = location["path"], int(location["line"]) if location["line"] else None
    index = load_file_name_index(connection, repo)
    paths = _select_best_paths(index.find_paths(path.rpartition("/")[2]), path)
    if is_deleted := not paths and " " not in path and bool(_FILE_SYNTAX.search(path)):
        paths = _find_deleted_paths(connection, repo, path, index)
    targets: list[Target] = [
        FileTarget(repo=repo, path=candidate, line=line, is_deleted=is_deleted, is_exact=False)
        for candidate in paths[:_MAX_TARGET_COUNT]
    ]
    if len(paths) > _MAX_TARGET_COUNT and not is_deleted:
        finder = PageReference(repo.name, "find", "HEAD/", urlencode({"q": path}))
        targets.append(PageTarget(repo=repo, page=finder, is_exact=False))
    return targets


def _select_best_paths(candidates: list[str], path: str) -> list[str]:
    written = f"/{path.lower()}"
    if longer := [candidate for candidate in candidates if f"/{candidate.lower()}".endswith(written)]:
        return sorted(longer, key=lambda candidate: (len(candidate), candidate))
    # `path` has a prefix from outside the repository, such as a/ or /home/build/.
    return sorted((candidate for candidate in candidates if written.endswith(f"/{candidate.lower()}")), key=len)[-1:]


def _find_deleted_paths(connection: Connection, repo: Repository, path: str, index: FileNameIndex) -> list[str]:
    merged_numbers = load_ref_set(connection, repo).merged_numbers
    name_suffix = f"/{path.rpartition('/')[2]}"
    chunks = iter_chunked_paths(connection, list_chunked_ids(connection, repo, merged_numbers))
    chunked_paths = {candidate for _, paths in chunks for candidate in paths if f"/{candidate}".endswith(name_suffix)}
    if path in chunked_paths:
        return [path]
    candidates = select_path_candidates([repo])
    ids_by_path = {candidate: key for key, candidate in connection.execute(candidates.where(PATH.path == path))}
    if not ids_by_path:
        # Only today's top-level directories are scanned: other branches can have many paths of their own.
        directories = [child.rstrip("/") for child in index.list_children("") if child.endswith("/")]
        in_directories = or_(false(), *map(is_in_subtree, directories[:_MAX_SCANNED_DIRECTORIES]))
        has_name = PATH.path.endswith(name_suffix, autoescape=True)
        ids_by_path = {
            candidate: key for key, candidate in connection.execute(candidates.where(in_directories, has_name))
        }
    merged = select_commits_by_number(repo, merged_numbers, COMMIT.id).limit(1)
    return [
        candidate
        for candidate in _select_best_paths(sorted({*ids_by_path, *chunked_paths}), path)[:_MAX_TARGET_COUNT]
        if candidate in chunked_paths
        or connection.scalar(
            merged.where(build_path_filter(connection, PATH.id == ids_by_path[candidate], chunked_ids=()))
        )
    ]
