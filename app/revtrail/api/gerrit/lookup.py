"""Resolves the project, change and revision ids in a request path."""

from dataclasses import dataclass
from urllib.parse import quote

from revtrail.errors import NotFoundError
from revtrail.history.commits import Commit, find_commit
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection, get_repositories, get_repository_by_id
from revtrail.reviews.locations import find_diff_base
from revtrail.reviews.models import Activity, Change, PatchSet
from revtrail.reviews.queries import find_changes_by_name, load_activity
from revtrail.shas import SHA_PREFIX

_MAX_PATCH_SET_DIGITS = 5


@dataclass(frozen=True, slots=True)
class LoadedChange:
    repo: Repository
    change: Change
    activity: Activity

    @property
    def current_patch_set(self) -> PatchSet:
        return next(patch_set for patch_set in self.activity.patch_sets if patch_set.number == self.change.patch_set)

    def resolve_revision(self, name: str) -> PatchSet:
        if name == "current":
            return self.current_patch_set
        patch_sets = self.activity.patch_sets
        may_be_number = len(name) <= _MAX_PATCH_SET_DIGITS
        matches = [patch_set for patch_set in patch_sets if may_be_number and str(patch_set.number) == name]
        if not matches and SHA_PREFIX.fullmatch(name):
            matches = [patch_set for patch_set in patch_sets if patch_set.sha.startswith(name.lower())]
        if len(matches) != 1:
            raise NotFoundError(f"Not found: {name}")
        return matches[0]

    def load_commit(self, patch_set: PatchSet) -> Commit:
        if commit := find_commit(get_read_connection(), self.repo, patch_set.sha):
            return commit
        raise NotFoundError(f"The commit of patch set {patch_set.number} is not in this clone.")

    def find_base(self, patch_set: PatchSet, commit: Commit) -> Commit | None:
        return find_diff_base(get_read_connection(), self.repo, patch_set, commit)


def get_project_id(repo: Repository) -> str:
    return quote(repo.name, safe="")


def get_repository_by_project_name(name: str) -> Repository:
    if repo := get_repositories().get(name):
        return repo
    raise NotFoundError(f"Not found: {name}")


def load_change(name: str) -> LoadedChange:
    """Load the change `name`: a number or a Change-Id, optionally prefixed with `project~` or `project~branch~`."""
    repos_by_name = get_repositories()
    scope, _, identifier = name.rpartition("~")
    # A project name may contain a tilde; a branch name cannot.
    project, branch = (scope, "") if scope in repos_by_name or not scope else scope.rpartition("~")[::2]
    repos = [repo for repo in repos_by_name.values() if not scope or repo.name == project]
    matches = find_changes_by_name(get_read_connection(), repos, identifier)
    matches = [change for change in matches if not branch or branch in (change.branch, change.short_branch)]
    if len(matches) != 1:
        raise NotFoundError(f"Multiple changes found for {name}" if matches else f"Not found: {name}")
    repo = get_repository_by_id(matches[0].repo_id)
    return LoadedChange(repo, matches[0], load_activity(get_read_connection(), repo, matches[0]))
