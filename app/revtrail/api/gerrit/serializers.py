"""Gerrit's JSON entities: ChangeInfo with the fields of the `o=` options, commits, files, labels and reviewers."""

import math
import shlex
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from flask import request

from revtrail.api.gerrit.accounts import find_viewer_account, require_caller, serialize_account
from revtrail.api.gerrit.lookup import LoadedChange, get_project_id
from revtrail.api.gerrit.protocol import Json, format_timestamp, omit_unset_fields
from revtrail.errors import InvalidInputError
from revtrail.history.commits import Commit, find_commits
from revtrail.history.refs import load_ref_set
from revtrail.history.repositories import Repository
from revtrail.http.context import get_read_connection
from revtrail.messages.identities import Identity
from revtrail.reviews.diffstats import Diffstat, FileStat, compute_file_stats, load_diffstats, load_stored_file_stats
from revtrail.reviews.models import (
    CODE_REVIEW,
    LABEL_RANGES,
    VERIFIED,
    Account,
    Activity,
    Change,
    Message,
    PatchSet,
    ReviewerState,
    Source,
    Status,
    Vote,
    build_patch_set_ref,
)
from revtrail.reviews.patch_set_commits import PatchSetCommits, TreePair
from revtrail.reviews.permissions import get_vote_options

_FILE_STATUSES = {"add": "A", "delete": "D", "rename": "R", "copy": "C"}

_VOTE_DESCRIPTIONS = {
    CODE_REVIEW: ("Must not be merged", "Needs more work", "No score", "Looks good, but needs an approver", "Approved"),
    VERIFIED: ("Fails", "No score", "Verified"),
}

Options = frozenset[str]
_FilesByTrees = Mapping[TreePair, list[FileStat]]

# Gerrit's `o=` options. The ignored ones are accepted but add no fields.
_SUPPORTED_OPTIONS = {
    *("LABELS", "DETAILED_LABELS", "DETAILED_ACCOUNTS", "MESSAGES", "REVIEWER_UPDATES", "SKIP_DIFFSTAT"),
    *("CURRENT_REVISION", "ALL_REVISIONS", "CURRENT_COMMIT", "ALL_COMMITS", "CURRENT_FILES", "ALL_FILES"),
    "DOWNLOAD_COMMANDS",
}
_IGNORED_OPTIONS = {
    *("CURRENT_ACTIONS", "CHANGE_ACTIONS", "REVIEWED", "WEB_LINKS", "CHECK", "COMMIT_FOOTERS", "SKIP_MERGEABLE"),
    *("PUSH_CERTIFICATES", "SUBMITTABLE", "TRACKING_IDS", "SUBMIT_REQUIREMENTS", "CUSTOM_KEYED_VALUES"),
    *("STAR", "PARENTS"),
}
_CHANGE_STATUSES = {Status.OPEN: "NEW", Status.UNKNOWN: "NEW", Status.MERGED: "MERGED", Status.ABANDONED: "ABANDONED"}


def serialize_single_commit(repo: Repository, commit: Commit) -> Json:
    return _serialize_commit(commit, find_commits(get_read_connection(), repo, commit.parent_shas))


def _serialize_commit(commit: Commit, parents: Mapping[str, Commit]) -> Json:
    return {
        "commit": commit.sha,
        "parents": [{"commit": sha, "subject": parents[sha].subject} for sha in commit.parent_shas],
        "author": _serialize_git_person(commit.author, commit.author_time, commit.author_offset),
        "committer": _serialize_git_person(commit.committer, commit.committer_time, commit.committer_offset),
        "subject": commit.subject,
        "message": commit.message,
    }


def _serialize_git_person(identity: Identity, time: int, offset: int) -> Json:
    return {"name": identity.name, "email": identity.email, "date": format_timestamp(time), "tz": offset}


def serialize_included_in(repo: Repository, commits: Sequence[Commit]) -> Json:
    """Return the branches and tags that contain any of `commits`."""
    refs = load_ref_set(get_read_connection(), repo)
    return {
        kind: sorted(
            {ref.short_name for commit in commits for ref in refs.filter_containing_refs(commit.number, candidates)}
        )
        for kind, candidates in (("branches", refs.branches), ("tags", refs.tags))
    }


def serialize_files(files: Sequence[FileStat]) -> Json:
    return {file.label: _serialize_file(file) for file in files}


def _serialize_file(file: FileStat) -> Json:
    return omit_unset_fields(
        status=_FILE_STATUSES.get(file.type),
        old_path=file.old_label,
        binary=file.is_binary,
        lines_inserted=file.added or None,
        lines_deleted=file.removed or None,
        size=file.size,
        size_delta=file.size_delta,
    )


def format_vote_value(value: int) -> str:
    return f"{value:+}" if value else " 0"


def list_accounts_in_state(activity: Activity, state: ReviewerState) -> list[Account]:
    return [reviewer.account for reviewer in activity.reviewers if reviewer.state is state]


def serialize_labels(activity: Activity, patch_set: int, *, all_votes: bool, detailed_accounts: bool) -> Json:
    votes = activity.get_votes(patch_set)
    infos = {}
    for label in dict.fromkeys([*LABEL_RANGES, *(vote.label for vote in votes)]):
        label_votes = [vote for vote in votes if vote.label == label]
        infos[label] = {**_serialize_label_status(label, label_votes, detailed_accounts), "default_value": 0}
        if all_votes:
            reviewers = list_accounts_in_state(activity, ReviewerState.REVIEWER)
            infos[label]["all"] = _serialize_approvals(label_votes, reviewers, detailed_accounts)
        if all_votes and label in LABEL_RANGES:
            values = map(format_vote_value, LABEL_RANGES[label])
            infos[label]["values"] = dict(zip(values, _VOTE_DESCRIPTIONS[label], strict=True))
    return infos


def _serialize_label_status(label: str, votes: Sequence[Vote], detailed: bool) -> Json:
    """Return the most significant of `votes`. An unknown `label` has no range, so is never approved or rejected."""
    value_range = LABEL_RANGES.get(label)
    lowest, highest = (value_range[0], value_range[-1]) if value_range else (None, None)
    votes_by_status = {
        "rejected": [vote for vote in votes if vote.value == lowest],
        "approved": [vote for vote in votes if vote.value == highest],
        "disliked": [vote for vote in votes if vote.value < 0],
        "recommended": votes,
    }
    for status, status_votes in votes_by_status.items():
        if status_votes:
            value = status_votes[0].value if status in ("disliked", "recommended") else None
            voter = {status: serialize_account(status_votes[0].account, detailed=detailed)}
            return omit_unset_fields(**voter, value=value, blocking=status == "rejected")
    return {}


def _serialize_approvals(votes: Sequence[Vote], reviewers: Sequence[Account], detailed: bool) -> list[Json]:
    voters = {vote.account for vote in votes}
    approvals = [
        serialize_account(vote.account, detailed=detailed)
        | omit_unset_fields(
            value=vote.value, date=format_timestamp(vote.time), tag=vote.tag, post_submit=vote.post_submit
        )
        | {"source": vote.source}
        for vote in votes
    ]
    non_voters = (reviewer for reviewer in reviewers if reviewer not in voters)
    return approvals + [{**serialize_account(reviewer, detailed=detailed), "value": 0} for reviewer in non_voters]


def serialize_permitted_labels(change: Change, activity: Activity) -> dict[str, list[str]]:
    if not find_viewer_account():
        return {}
    vote_options = get_vote_options(require_caller(), change, activity)
    return {label: list(map(format_vote_value, values)) for label, (_, values) in vote_options.items()}


def serialize_reviewers(activity: Activity, patch_set: int) -> dict[Account, Json]:
    no_votes = dict.fromkeys(LABEL_RANGES, format_vote_value(0))
    accounts = (reviewer.account for reviewer in activity.reviewers if reviewer.state is not ReviewerState.REMOVED)
    infos = {account: serialize_account(account) | {"approvals": no_votes.copy()} for account in accounts}
    for vote in activity.get_votes(patch_set):
        if vote.account in infos:
            infos[vote.account]["approvals"][vote.label] = format_vote_value(vote.value)
    return infos


def parse_options(*implied: str) -> Options:
    options = {option.upper() for option in request.args.getlist("o")}
    if unknown := options - _SUPPORTED_OPTIONS - _IGNORED_OPTIONS:
        raise InvalidInputError(f'"{min(unknown)}" is not a valid value for "-o"')
    return frozenset({*options, *implied})


def serialize_change(loaded: LoadedChange, options: Options, patch_set: PatchSet | None = None) -> Json:
    """Return a ChangeInfo. If `patch_set` is given, the labels and the revision are those of that patch set."""
    builder = _ChangeInfoBuilder(loaded, options, patch_set)
    return _build_change_infos(loaded.repo, [builder], options, math.inf)[loaded.change.id]


def serialize_changes(changes: Sequence[LoadedChange], options: Options, diffstat_deadline: float) -> list[Json]:
    """Return a ChangeInfo for each of `changes`, with a constant number of statements per repository."""
    infos: dict[int, Json] = {}
    for repo in {loaded.repo.id: loaded.repo for loaded in changes}.values():
        builders = [_ChangeInfoBuilder(loaded, options) for loaded in changes if loaded.repo.id == repo.id]
        infos |= _build_change_infos(repo, builders, options, diffstat_deadline)
    return [infos[loaded.change.id] for loaded in changes]


def _build_change_infos(
    repo: Repository, builders: Sequence[_ChangeInfoBuilder], options: Options, diffstat_deadline: float
) -> dict[int, Json]:
    """Return the ChangeInfos by change id."""
    counted = {builder.loaded.change.id: builder.loaded.current_patch_set for builder in builders}
    if "SKIP_DIFFSTAT" in options:
        counted = {}
    described = [patch_set for builder in builders for patch_set in builder.list_patch_sets_with_details()]
    commits = PatchSetCommits(get_read_connection(), repo, [*counted.values(), *described])
    diffstats = load_diffstats(get_read_connection(), repo.git, commits.map_diff_trees(counted), diffstat_deadline)
    has_files = not options.isdisjoint(("CURRENT_FILES", "ALL_FILES"))
    ids_with_files = [builder.loaded.change.id for builder in builders if has_files]
    stored_files = load_stored_file_stats(get_read_connection(), ids_with_files)
    return {
        builder.loaded.change.id: builder.build_base_fields(diffstats.get(builder.loaded.change.id))
        | builder.build_label_fields()
        | builder.build_history_fields()
        | builder.build_revision_fields(commits, stored_files)
        for builder in builders
    }


def serialize_message(message: Message, *, detailed: bool = True) -> Json:
    return omit_unset_fields(
        id=message.id,
        author=message.author and serialize_account(message.author, detailed=detailed),
        real_author=message.real_author and serialize_account(message.real_author, detailed=detailed),
        date=format_timestamp(message.time),
        message=message.text,
        tag=message.tag,
        _revision_number=message.patch_set or None,
        source=message.source,
    )


class _ChangeInfoBuilder:
    def __init__(self, loaded: LoadedChange, options: Options, selected_patch_set: PatchSet | None = None) -> None:
        self.loaded = loaded
        self._selected_patch_set = selected_patch_set
        self._options = options
        self._detailed = "DETAILED_ACCOUNTS" in options

    def _serialize_account(self, account: Account | None) -> Json | None:
        return serialize_account(account, detailed=self._detailed) if account else None

    def build_base_fields(self, diffstat: Diffstat | None) -> Json:
        repo, change = self.loaded.repo, self.loaded.change
        triplet = f"{get_project_id(repo)}~{quote(change.short_branch, safe='')}~{change.change_id}"
        return omit_unset_fields(
            # A triplet can match several changes, and clients use this id to request the change again.
            id=f"{get_project_id(repo)}~{change.number}",
            triplet_id=triplet if change.change_id else None,
            project=repo.name,
            branch=change.short_branch,
            topic=change.topic,
            hashtags=change.hashtags,
            change_id=change.change_id,
            subject=change.subject,
            status=_CHANGE_STATUSES[change.status],
            created=format_timestamp(change.created),
            updated=format_timestamp(change.updated),
            submitted=None if change.submitted is None else format_timestamp(change.submitted),
            submitter=self._serialize_account(change.submitter),
            insertions=diffstat and diffstat.insertions,
            deletions=diffstat and diffstat.deletions,
            total_comment_count=change.comment_count,
            unresolved_comment_count=change.unresolved_count,
            work_in_progress=change.wip,
            revert_of=change.revert_of,
            submission_id=change.submission_id,
            _number=change.number,
            current_revision_number=change.patch_set,
            owner=self._serialize_account(change.owner),
            source=change.source,
            status_unknown=change.status is Status.UNKNOWN,
            pull_request=change.pull_number,
        )

    def build_label_fields(self) -> Json:
        activity, all_votes = self.loaded.activity, "DETAILED_LABELS" in self._options
        if not all_votes and "LABELS" not in self._options:
            return {}
        patch_set = self._selected_patch_set or self.loaded.current_patch_set
        labels = serialize_labels(activity, patch_set.number, all_votes=all_votes, detailed_accounts=self._detailed)
        if not all_votes:
            return {"labels": labels}
        reviewers = {
            state: [self._serialize_account(account) for account in accounts]
            for state in (ReviewerState.REVIEWER, ReviewerState.CC)
            if (accounts := list_accounts_in_state(activity, state))
        }
        return {
            "labels": labels,
            "reviewers": reviewers,
            "permitted_labels": serialize_permitted_labels(self.loaded.change, activity),
            "removable_reviewers": [],
        }

    def build_history_fields(self) -> Json:
        activity, info = self.loaded.activity, {}
        if "MESSAGES" in self._options:
            info["messages"] = [serialize_message(message, detailed=self._detailed) for message in activity.messages]
        if "REVIEWER_UPDATES" in self._options:
            info["reviewer_updates"] = [
                omit_unset_fields(
                    updated=format_timestamp(reviewer.time),
                    updated_by=self._serialize_account(reviewer.set_by),
                    reviewer=self._serialize_account(reviewer.account),
                    state=reviewer.state,
                )
                for reviewer in activity.reviewers
            ]
        return info

    def _list_patch_sets(self) -> Sequence[PatchSet]:
        if self._selected_patch_set:
            return [self._selected_patch_set]
        if "ALL_REVISIONS" in self._options:
            return self.loaded.activity.patch_sets
        return [self.loaded.current_patch_set] if "CURRENT_REVISION" in self._options else []

    def list_patch_sets_with_details(self) -> list[PatchSet]:
        """Return the patch sets whose commit or files are requested."""
        return [
            patch_set
            for patch_set in self._list_patch_sets()
            if self._is_commit_requested(patch_set) or self._are_files_requested(patch_set)
        ]

    def build_revision_fields(self, commits: PatchSetCommits, stored_files: _FilesByTrees) -> Json:
        loaded, patch_sets = self.loaded, self._list_patch_sets()
        revisions = {
            patch_set.sha: self._serialize_revision(patch_set, commits, stored_files) for patch_set in patch_sets
        }
        current = loaded.change.sha if loaded.change.sha in revisions else None
        return omit_unset_fields(current_revision=current, revisions=revisions or None)

    def _is_requested(self, patch_set: PatchSet, all_option: str, current_option: str) -> bool:
        is_current = patch_set.number == self.loaded.change.patch_set
        return all_option in self._options or (is_current and current_option in self._options)

    def _is_commit_requested(self, patch_set: PatchSet) -> bool:
        return self._is_requested(patch_set, "ALL_COMMITS", "CURRENT_COMMIT")

    def _are_files_requested(self, patch_set: PatchSet) -> bool:
        return self._is_requested(patch_set, "ALL_FILES", "CURRENT_FILES")

    def _serialize_revision(self, patch_set: PatchSet, commits: PatchSetCommits, stored_files: _FilesByTrees) -> Json:
        loaded = self.loaded
        # Only Gerrit has a ref per patch set. Git can fetch the others by sha.
        is_gerrit = loaded.change.source is Source.GERRIT
        ref = build_patch_set_ref(loaded.change.number, patch_set.number) if is_gerrit else patch_set.sha
        info = omit_unset_fields(
            _number=patch_set.number,
            ref=ref,
            created=format_timestamp(patch_set.time),
            uploader=self._serialize_account(patch_set.uploader or loaded.change.owner),
            description=patch_set.description or None,
            fetch=self._build_fetch_info(ref),
        )
        if self._is_commit_requested(patch_set) and (commit := commits.by_sha.get(patch_set.sha)):
            info["commit"] = _serialize_commit(commit, commits.by_sha)
        if self._are_files_requested(patch_set) and (trees := commits.find_diff_trees(patch_set)):
            info["files"] = serialize_files(stored_files.get(trees) or compute_file_stats(loaded.repo.git, *trees))
        return info

    def _build_fetch_info(self, ref: str) -> Json:
        """Return FetchInfo for the upstream URL, as Revtrail does not serve git. A local path is omitted."""
        repo = self.loaded.repo
        if not repo.public_source.startswith(("https://", "http://")):
            return {}
        fetch = f"git fetch {shlex.quote(repo.public_source)} {ref}"
        commands = {
            "Checkout": f"{fetch} && git checkout FETCH_HEAD",
            "Cherry Pick": f"{fetch} && git cherry-pick FETCH_HEAD",
        }
        requested_commands = commands if "DOWNLOAD_COMMANDS" in self._options else None
        return {"http": omit_unset_fields(url=repo.public_source, ref=ref, commands=requested_commands)}
