"""The difference between what a pull request showed its reviewers and what was merged."""

from flask import Blueprint, Response

from revtrail.browse.diffs.patches import build_text_diff
from revtrail.errors import NotFoundError, TooLargeError
from revtrail.history.commits import Commit, find_commit
from revtrail.history.repositories import Repository
from revtrail.history.revisions import resolve_revision
from revtrail.http.context import close_read_connection, get_read_connection, get_repository
from revtrail.reviews.evidence.merges import MergeEvidence, load_merge_evidence
from revtrail.reviews.evidence.patch_differences import PatchDifference, compare_patches
from revtrail.reviews.locations import find_diff_base, get_patch_set
from revtrail.reviews.queries import list_merged_commits, load_activity, load_pull
from revtrail.shas import abbreviate_sha
from revtrail.web.diffs.components import Comparison, render_diff
from revtrail.web.templating import render_page
from revtrail.web.urls import get_urls

blueprint = Blueprint("merged_diffs", __name__)

_MAX_PATCH_BYTES = 4 * 1024 * 1024
_MAX_PATCH_LINES = 200


@blueprint.get("/<repo:name>/+merged-diff/<rev>")
def show_merged_diff(name: str, rev: str) -> Response:
    connection, repo = get_read_connection(), get_repository(name)
    commit = resolve_revision(connection, repo, rev).commit
    if not (merge := load_merge_evidence(connection, repo, [commit.id]).get(commit.id)):
        raise NotFoundError(f"{abbreviate_sha(commit.sha)} is not known to be merged through a pull request.")
    if not (reviewed := find_commit(connection, repo, merge.reviewed_sha)):
        raise NotFoundError(f"This clone lacks the commits of #{merge.pull_number}, so there is nothing to compare.")
    old_base, new_base = (
        _find_reviewed_base(repo, merge, reviewed),
        find_commit(connection, repo, commit.first_parent or ""),
    )
    bases = (old_base, new_base) if old_base and new_base and old_base.tree != new_base.tree else None
    comparison = Comparison(repo.git, reviewed.sha, reviewed.tree, commit.sha, commit.tree, bases=bases)
    close_read_connection()
    difference = _compare_commit_patches(repo, (bases[0], reviewed), (bases[1], commit)) if bases else None
    diff = render_diff(comparison, get_urls(repo))
    return render_page(
        "commit/merged_diff.html",
        repo=repo,
        commit=commit,
        reviewed=reviewed,
        merge=merge,
        is_rebased=bool(bases),
        difference=difference,
        max_line_count=_MAX_PATCH_LINES,
        diff=diff,
    )


def _compare_commit_patches(
    repo: Repository, reviewed: tuple[Commit, Commit], merged: tuple[Commit, Commit]
) -> PatchDifference | None:
    """Each side is (base, commit). Return None if file contents are missing or too large."""
    try:
        with (
            build_text_diff(repo.git, reviewed[0].tree, reviewed[1].tree) as reviewed_patch,
            build_text_diff(repo.git, merged[0].tree, merged[1].tree) as merged_patch,
        ):
            patches = [patch.read(_MAX_PATCH_BYTES + 1) for patch in (reviewed_patch, merged_patch)]
    except NotFoundError, TooLargeError:
        return None
    return compare_patches(*patches) if all(len(patch) <= _MAX_PATCH_BYTES for patch in patches) else None


def _find_reviewed_base(repo: Repository, merge: MergeEvidence, reviewed: Commit) -> Commit | None:
    """Return the fork point if the pull request became one commit, otherwise the parent of `reviewed`."""
    connection = get_read_connection()
    change = load_pull(connection, repo, merge.pull_number)
    if reviewed.sha == change.sha and len(list_merged_commits(connection, repo, change)) == 1:
        patch_set = get_patch_set(load_activity(connection, repo, change), change.patch_set)
        return find_diff_base(connection, repo, patch_set, reviewed)
    return find_commit(connection, repo, reviewed.first_parent or "")
