"""The project (repository) and server configuration endpoints."""

from flask import request

from revtrail.api.gerrit.lookup import get_project_id
from revtrail.api.gerrit.protocol import Json, get_parameter, omit_unset_fields, parse_page_slice
from revtrail.api.gerrit.serializers import (
    serialize_files,
    serialize_included_in,
    serialize_single_commit,
)
from revtrail.errors import InvalidInputError, NotFoundError
from revtrail.history.commits import Commit, find_commit
from revtrail.history.refs import HEADS, TAGS, Ref, load_ref_set
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection, get_repositories
from revtrail.reviews.diffstats import compute_file_stats

# Clients check the version to decide which endpoints to use.
GERRIT_VERSION = "3.9.0"


def get_version() -> str:
    return GERRIT_VERSION


def get_server_info() -> Json:
    return {
        "auth": {"auth_type": "HTTP", "git_basic_auth_policy": "HTTP"},
        "change": {},
        "download": {"schemes": {}, "archives": []},
        "gerrit": {"all_projects": "All-Projects", "all_users": "All-Users"},
    }


def get_project(project: Repository) -> Json:
    description = project.settings.description or None
    return omit_unset_fields(id=get_project_id(project), name=project.name, state="ACTIVE", description=description)


def _match_name_filters(name: str) -> bool:
    if "r" in request.args:
        raise InvalidInputError("The regular expression filter r= is not supported. Use p= or m=.")
    prefix, substring = get_parameter("p", "prefix") or "", get_parameter("m", "match") or ""
    return name.startswith(prefix) and substring.lower() in name.lower()


def list_projects() -> Json | list[Json]:
    repos = get_repositories().values()
    if (query := get_parameter("query")) is not None:
        matches = [repo for repo in repos if all(_match_query_term(repo, term) for term in query.split())]
        return [get_project(repo) for repo in matches[parse_page_slice()]]
    infos = [get_project(repo) for repo in repos if _match_name_filters(repo.name)][parse_page_slice()]
    return {info.pop("name"): info for info in infos}


def _match_query_term(repo: Repository, term: str) -> bool:
    operator, _, value = term.rpartition(":")
    results = {
        "name": repo.name == value,
        "inname": value.lower() in repo.name.lower(),
        "description": value.lower() in repo.settings.description.lower(),
        "state": value.lower() == "active",
    }
    if operator and operator not in results:
        raise InvalidInputError(f"Unsupported operator {term}. Use one of: {', '.join(results)}.")
    return results[operator] if operator else results["inname"] or results["description"]


def _serialize_ref(ref: Ref) -> Json:
    return omit_unset_fields(ref=ref.name, revision=ref.target, object=ref.peeled if ref.is_annotated else None)


def _serialize_refs(refs: list[Ref]) -> list[Json]:
    return [_serialize_ref(ref) for ref in sorted(refs) if _match_name_filters(ref.short_name)][parse_page_slice()]


def list_branches(project: Repository) -> list[Json]:
    return _serialize_refs(load_ref_set(get_read_connection(), project).branches)


def list_tags(project: Repository) -> list[Json]:
    return _serialize_refs(load_ref_set(get_read_connection(), project).tags)


def _get_ref(project: Repository, prefix: str, name: str) -> Json:
    if ref := load_ref_set(get_read_connection(), project).by_name.get(prefix + name.removeprefix(prefix)):
        return _serialize_ref(ref)
    raise NotFoundError(f"Not found: {name}")


def get_branch(project: Repository, name: str) -> Json:
    return _get_ref(project, HEADS, name)


def get_tag(project: Repository, name: str) -> Json:
    return _get_ref(project, TAGS, name)


def _load_commit(project: Repository, sha: str) -> Commit:
    if commit := find_commit(get_read_connection(), project, sha):
        return commit
    raise NotFoundError(f"Not found: {sha}")


def get_commit(project: Repository, sha: str) -> Json:
    return serialize_single_commit(project, _load_commit(project, sha))


def get_included_in(project: Repository, sha: str) -> Json:
    return serialize_included_in(project, [_load_commit(project, sha)])


def list_files(project: Repository, sha: str) -> Json:
    commit = _load_commit(project, sha)
    parent = find_commit(get_read_connection(), project, commit.first_parent or "")
    return serialize_files(compute_file_stats(project.git, parent.tree if parent else None, commit.tree))
