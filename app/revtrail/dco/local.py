"""Resolves ranges and the policy's start commit in a git repository, and evaluates their commits without a database."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from revtrail.dco.contribution_rules import ContributionRules, RuleViolation
from revtrail.dco.fixes import SuggestedFix, suggest_fix
from revtrail.dco.models import CommitContext, CommitInput, DcoResult, Policy
from revtrail.dco.rules import (
    REMEDIATION_KEYWORD,
    Remediation,
    evaluate_commit,
    find_exemption,
    is_remediation_valid,
    read_remediations,
)
from revtrail.errors import InvalidInputError
from revtrail.formatting import parse_time
from revtrail.git.command import Git, GitError, format_id_lines
from revtrail.git.log import stream_signoff_fields
from revtrail.git.merges import Merge, MergeOutcome, classify_merges
from revtrail.git.repository import resolve_git_paths
from revtrail.git.revisions import find_commit, find_commits
from revtrail.messages.identities import Identity, Mailmap
from revtrail.shas import abbreviate_sha_for_text

UNSHALLOW_HINT = "Fetch the full history first: git fetch --unshallow (on GitHub Actions, fetch-depth: 0)."

# Dashes are required: 20190130 could be an abbreviated commit id.
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ].*)?")

_ORIGIN_DEFAULTS = [f"refs/remotes/origin/{name}" for name in ("HEAD", "main", "master")]
CANNOT_REMERGE_NOTE = "this clone lacks the files or history to repeat the merge, so it is evaluated like any commit."


class CommitRange:
    """A commit range: `BASE..TIP`, `TIP` with all its ancestors, or `TIP^!`. `load_commits` fills it, newest first."""

    def __init__(self, git: Git, text: str, shas_by_revision: Mapping[str, str | None]) -> None:
        self._git = git
        self._is_single = text.endswith("^!")
        base_name, tip_name = _split_range(text)
        tip, self.base = shas_by_revision[tip_name], shas_by_revision[base_name]
        if not tip:
            raise self._build_revision_error(tip_name)
        if base_name and not self.base and not self._is_single:
            raise self._build_revision_error(base_name)
        self.tip = tip
        self.commits: list[CommitInput] = []
        self.merges: list[Merge] = []
        self._parents: dict[str, list[str]] = {}

    def load_commits(self) -> Iterator[CommitInput]:
        """Yield each commit as git prints it. The other methods need this to be exhausted."""
        for commit, tree, parents in self._read_commits([self.tip], *(["--max-count=1"] if self._is_single else [])):
            self.commits.append(commit)
            self._parents[commit.sha] = parents
            if len(parents) > 1:
                self.merges.append((commit.sha, tree, parents))
            yield commit

    def __contains__(self, sha: str) -> bool:
        return sha in self._parents

    def _read_commits(self, tips: list[str], *options: str) -> Iterator[tuple[CommitInput, str, list[str]]]:
        get_identity = cache(Identity)  # Commits share few distinct identities.
        for parts in stream_signoff_fields(self._git, self._exclude_base(tips), *options):
            sha, tree, parents, author_name, author_email, committer_name, committer_email, message = parts
            author, committer = get_identity(author_name, author_email), get_identity(committer_name, committer_email)
            yield CommitInput(sha, author, committer, message), tree, parents.split()

    def _exclude_base(self, tips: Iterable[str]) -> list[str]:
        return [*tips, f"^{self.base}"] if self.base else list(tips)

    def _build_revision_error(self, revision: str) -> InvalidInputError:
        if re.search(r"(?i)@\{(u|upstream)\}", revision):
            return InvalidInputError(
                "The branch has no upstream to compare with. Give a range, such as origin/main..HEAD."
            )
        hint = f" This clone is shallow. {UNSHALLOW_HINT}" if read_shallow_commits(self._git) else ""
        return InvalidInputError(f"{revision!r} names no single commit of this repository.{hint}")

    def find_reachable_commits(self, tips: Iterable[str]) -> set[str]:
        """Return the commits of the range that are reachable from `tips`."""
        unvisited = [tip for tip in tips if tip != self.base]
        if external_tips := [tip for tip in unvisited if tip not in self._parents]:
            unvisited += self._list_commits(external_tips)
        reachable = set()
        while unvisited:
            sha = unvisited.pop()
            if sha not in reachable and sha in self._parents:
                reachable.add(sha)
                unvisited += self._parents[sha]
        return reachable

    def _list_commits(self, tips: list[str]) -> list[str]:
        revisions = format_id_lines(self._exclude_base(tips))
        return self._git.run_command("rev-list", "--stdin", stdin=revisions).decode().split()

    def search_later_commits(self, tip: str, word: str) -> list[CommitInput]:
        """Return the commits after the range, up to `tip`, whose message contains `word`."""
        options = ("--fixed-strings", "--regexp-ignore-case", f"--grep={word}")
        return [commit for commit, _, _ in self._read_commits([tip, f"^{self.tip}"], *options)]

    def require_complete_history(self, exempt: set[str]) -> None:
        """Raise if a shallow clone omits commits of the range, as unchecked commits must not pass."""
        roots = {sha for sha, parents in self._parents.items() if not parents} - exempt
        if self._is_single or not roots:
            return
        for sha in sorted(roots & read_shallow_commits(self._git)):
            header = self._git.run_command("cat-file", "commit", sha).partition(b"\n\n")[0]
            parents = [parent.decode() for parent in re.findall(rb"(?m)^parent ([0-9a-f]{40})$", header)]
            has_all_parents = all(find_commits(self._git, *parents))
            if not has_all_parents or not set(self._list_commits(parents)) <= self._parents.keys():
                raise InvalidInputError(
                    f"This clone is shallow and ends inside the range, at {abbreviate_sha_for_text(sha)}, "
                    f"so some commits cannot be checked. {UNSHALLOW_HINT}"
                )


def _split_range(text: str) -> tuple[str, str]:
    """Return the base, which may be empty, and the tip."""
    if "..." in text:
        raise InvalidInputError(f"Write the range with two dots: {text.replace('...', '..')!r}.")
    if text.endswith("^!"):
        return text.removesuffix("!"), text.removesuffix("^!")
    base, dots, tip = text.partition("..")
    return (base or "HEAD", tip or "HEAD") if dots else ("", text)


def read_shallow_commits(git: Git) -> set[str]:
    """Return the boundary commits of a shallow clone."""
    [file] = resolve_git_paths(git, "shallow")
    return set(file.read_text().split()) if file.exists() else set()


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def resolve_since(git: Git, revision_or_date: str, tracked_tip: str | None) -> str:
    """Resolve a policy start to a sha. A date gives the newest first-parent commit of `tracked_tip` before it."""
    text = revision_or_date.strip()
    if is_date(text):
        return _find_last_commit_before(git, text, tracked_tip)
    if sha := find_commit(git, text):
        return sha
    raise InvalidInputError(
        f"The DCO policy cannot start at {text!r}: it names no single commit of this repository. "
        "Give a commit id, a tag, or a date such as 2019-01-30 or 2019-01-30T12:00:00Z."
    )


def _find_last_commit_before(git: Git, date: str, tracked_tip: str | None) -> str:
    try:
        cutoff_time = parse_time(date)
    except ValueError as error:
        raise InvalidInputError(f"{date!r} is not a date. Write it as 2019-01-30 or 2019-01-30T12:00:00Z.") from error
    if tracked_tip:
        with git.stream_output("rev-list", "--first-parent", "--timestamp", "--end-of-options", tracked_tip) as lines:
            for line in lines:
                commit_time, sha = line.split()
                if int(commit_time) < cutoff_time:
                    return sha.decode()
    raise InvalidInputError(
        f"The DCO policy cannot start at {date}: the tracked branch has no commit before then. "
        "To evaluate every commit, give no start."
    )


class CheckRequest(NamedTuple):
    # The given `Policy` fields, with `since` unresolved.
    policy_changes: Mapping[str, Any]
    tracked_branch: str | None = None
    uploader: str | None = None
    rules: ContributionRules = ContributionRules()


class Finding(NamedTuple):
    commit: CommitInput
    result: DcoResult
    fix: SuggestedFix | None
    violations: Sequence[RuleViolation] = ()


class CheckReport:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        # Warnings about conditions that may make the result unexpected.
        self.notes: list[str] = []


def check_range(git: Git, range_text: str, request: CheckRequest) -> CheckReport:
    report = CheckReport()
    policy = Policy(**request.policy_changes)
    start_revisions = [start for start in policy.since if not is_date(start.strip())]
    shas_by_revision = resolve_revisions(git, request, *_split_range(range_text), *start_revisions)
    commit_range = CommitRange(git, range_text, shas_by_revision)
    head, mainline = find_head_and_mainline(git, request, shas_by_revision)
    # Without --tracked-branch, trust only the base, so that commits in the range cannot affect their own verdicts.
    tracked = mainline if request.tracked_branch else commit_range.base or mainline
    starts = (shas_by_revision.get(start) or _resolve_start(git, start, tracked, mainline) for start in policy.since)
    policy = replace(policy, since=tuple(starts))
    mailmap = read_mailmap(git, tracked, policy, report)
    early_results = _load_and_evaluate(commit_range, policy, mailmap)
    if not commit_range.commits and commit_range.base != commit_range.tip:
        report.notes.append(f"The base of {range_text} is a descendant of its tip. Are the two swapped?")
    before_policy = commit_range.find_reachable_commits(policy.since)
    commit_range.require_complete_history(exempt=before_policy)
    merged = commit_range.find_reachable_commits([tracked] if tracked else [])
    # A suggested fix never rewrites commits of the mainline, even if the mainline is not trusted.
    published = commit_range.find_reachable_commits([mainline]) if mainline and mainline != tracked else merged
    merges = [merge for merge in commit_range.merges if merge[0] not in before_policy]
    clean_merges = _find_clean_merges(git, merges, report) if policy.merges == "exempt-clean" else set()
    remediations = {}
    if policy.remediation != "off":
        later = []
        if tracked and merged and tracked not in commit_range:
            later = commit_range.search_later_commits(tracked, REMEDIATION_KEYWORD)
        remediations = _find_remediations(commit_range, later, merged, mailmap)
    violations = _find_rule_violations(commit_range, request.rules) if request.rules.is_enabled else {}
    for commit in commit_range.commits:
        sha = commit.sha
        context = CommitContext(sha in before_policy, sha in clean_merges, sha in merged, request.uploader)
        result = early_results.get(sha)
        if result is None or sha in remediations or find_exemption(commit, context, policy):
            result = evaluate_commit(commit, context, policy, mailmap, remediations.get(sha, ()))
        is_tip = sha == commit_range.tip == head
        fix = suggest_fix(result, commit, policy, merged=sha in published, is_tip=is_tip, mailmap=mailmap)
        report.findings.append(Finding(commit, result, fix, violations.get(sha, ())))
    return report


def _load_and_evaluate(commit_range: CommitRange, policy: Policy, mailmap: Mailmap) -> dict[str, DcoResult]:
    """Load `commit_range`, and evaluate its commits while git reads more, without exemptions and remediations.

    Commits after a policy start in the log are omitted from the result, as most of them are exempt.
    """
    results, context, is_past_start = {}, CommitContext(), False
    for commit in commit_range.load_commits():
        is_past_start = is_past_start or commit.sha in policy.since
        if not is_past_start:
            results[commit.sha] = evaluate_commit(commit, context, policy, mailmap)
    return results


def _find_rule_violations(commit_range: CommitRange, rules: ContributionRules) -> dict[str, list[RuleViolation]]:
    """Return the violations by sha. The range counts as one contribution."""
    merge_shas = {sha for sha, _, _ in commit_range.merges}
    commits = [(commit.sha, commit.message) for commit in commit_range.commits if commit.sha not in merge_shas]
    by_sha = defaultdict(list)
    for violation in rules.find_violations(commits):
        by_sha[violation.sha].append(violation)
    return by_sha


def _list_mainline_names(request: CheckRequest) -> list[str]:
    return [request.tracked_branch] if request.tracked_branch else _ORIGIN_DEFAULTS


def resolve_revisions(git: Git, request: CheckRequest, *revisions: str) -> dict[str, str | None]:
    """Resolve `revisions`, and those that `find_head_and_mainline` needs, with one git process."""
    names = [*revisions, "HEAD", *_list_mainline_names(request)]
    return dict(zip(names, find_commits(git, *names), strict=True))


def find_head_and_mainline(
    git: Git, request: CheckRequest, shas_by_revision: Mapping[str, str | None]
) -> tuple[str | None, str | None]:
    """Return HEAD and the mainline: the tracked branch, else origin's default branch, else a bare repository's HEAD."""
    head, candidates = shas_by_revision["HEAD"], (shas_by_revision[name] for name in _list_mainline_names(request))
    if mainline := next(filter(None, candidates), None):
        return head, mainline
    if request.tracked_branch:
        raise InvalidInputError(
            f"The tracked branch {request.tracked_branch!r} is not in this repository. Fetch it first."
        )
    is_bare = head and git.run_command("rev-parse", "--is-bare-repository") == b"true\n"
    return head, head if is_bare else None


def _resolve_start(git: Git, start: str, tracked: str | None, mainline: str | None) -> str:
    """Resolve `start` to a sha. A date is resolved on a trusted branch, as commits in the range can be backdated."""
    if is_date(start) and not tracked:
        if git.run_command("remote"):
            raise InvalidInputError(
                f"To start the policy at {start}, name the branch to look the date up on: --tracked-branch."
            )
        tracked = find_commit(git, "HEAD")  # Without remotes, HEAD is the tracked branch.
    try:
        sha = resolve_since(git, start, tracked)
    except InvalidInputError as error:
        if read_shallow_commits(git):
            raise InvalidInputError(f"{error} This clone is shallow. {UNSHALLOW_HINT}") from error
        raise
    # If the base of the range precedes the date, resolve the date on the mainline instead.
    return resolve_since(git, start, mainline) if sha == tracked and mainline else sha


def read_mailmap(git: Git, tracked: str | None, policy: Policy, report: CheckReport) -> Mailmap:
    if not (tracked and policy.mailmap):
        return Mailmap()
    entry = git.run_command("ls-tree", tracked, "--", ".mailmap").decode().split()
    if entry[1:2] != ["blob"]:
        return Mailmap()
    try:
        return Mailmap(git.run_command("cat-file", "blob", entry[2]).decode(errors="replace"))
    except GitError:
        report.notes.append("The contents of .mailmap are not in this clone, so it was not used.")
        return Mailmap()


def _find_clean_merges(git: Git, merges: list[Merge], report: CheckReport) -> set[str]:
    outcomes = classify_merges(git, merges)
    for sha, outcome in outcomes.items():
        if outcome is MergeOutcome.UNKNOWN:
            report.notes.append(f"Merge {abbreviate_sha_for_text(sha)}: {CANNOT_REMERGE_NOTE}")
    return {sha for sha, outcome in outcomes.items() if outcome is MergeOutcome.CLEAN}


def _find_remediations(
    commit_range: CommitRange, later: list[CommitInput], merged: set[str], mailmap: Mailmap
) -> dict[str, list[Remediation]]:
    """Return the valid remediations by target sha. `later` are the merged commits after the range."""
    by_target = defaultdict(list)
    for carrier in commit_range.commits + later:
        if claims := [claim for claim in read_remediations(carrier, mailmap) if claim.target in commit_range]:
            ancestors = commit_range.find_reachable_commits([carrier.sha])
            is_merged = carrier.sha in merged or carrier.sha not in commit_range
            for claim in claims:
                if is_remediation_valid(
                    is_target_ancestor=claim.target in ancestors,
                    is_target_merged=claim.target in merged,
                    is_carrier_merged=is_merged,
                ):
                    by_target[claim.target].append(claim)
    return by_target
