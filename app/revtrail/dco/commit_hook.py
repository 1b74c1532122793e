"""Evaluates the message of a pending commit, for a commit-msg hook."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from revtrail.dco.contribution_rules import AUTOSQUASH_PREFIXES
from revtrail.dco.fixes import suggest_pending_commit_fix
from revtrail.dco.local import (
    CANNOT_REMERGE_NOTE,
    CheckReport,
    CheckRequest,
    Finding,
    find_head_and_mainline,
    read_mailmap,
    resolve_revisions,
)
from revtrail.dco.models import CommitContext, CommitInput, Policy
from revtrail.dco.rules import evaluate_commit
from revtrail.errors import InvalidInputError
from revtrail.git.command import Git
from revtrail.git.merges import MergeOutcome, classify_merges
from revtrail.git.pending_commit import read_pending_ident, read_pending_merge, read_user_settings
from revtrail.messages.identities import Identity

# Used outside a repository, to read the user's global git configuration.
NO_REPOSITORY = Git(Path(os.devnull))

_SECOND_PARENT = "HEAD^2"
_SCISSORS = re.compile(r"^(\S+) -{24} >8 -{24}\r?$", re.MULTILINE)
# The characters that git chooses from when core.commentChar is "auto".
_AUTO_COMMENT_CHARS = tuple("#;@!$%^&|:")


def check_pending_commit(git: Git, message_file: Path, request: CheckRequest) -> CheckReport:
    """Evaluate the message in `message_file`. `policy.since` is not resolved, as it never exempts a new commit."""
    report = CheckReport()
    policy = Policy(**request.policy_changes)
    settings = read_user_settings(git)
    message = _clean_message(_read_message(message_file, settings), settings)
    author = read_pending_ident(git, "AUTHOR")
    if not author:
        raise InvalidInputError("Git does not know who you are. Set user.name and user.email with git config.")
    committer = read_pending_ident(git, "COMMITTER") or author
    shas_by_revision = resolve_revisions(git, request, _SECOND_PARENT)
    head, mainline = find_head_and_mainline(git, request, shas_by_revision)
    mailmap = read_mailmap(git, mainline, policy, report)
    outcome = None
    is_merge_relevant = policy.merges != "check" or request.rules.is_enabled
    is_head_merge = shas_by_revision[_SECOND_PARENT] is not None
    merge = read_pending_merge(git, head, author, is_head_merge=is_head_merge) if head and is_merge_relevant else None
    if merge and policy.merges != "check":
        [outcome] = classify_merges(git, [merge]).values()
    if outcome is MergeOutcome.UNKNOWN:
        report.notes.append(f"This is a merge, but {CANNOT_REMERGE_NOTE}")
    commit = CommitInput("", Identity(author.name, author.email), Identity(committer.name, committer.email), message)
    context = CommitContext(clean_merge=outcome is MergeOutcome.CLEAN, uploader=request.uploader)
    result = evaluate_commit(commit, context, policy, mailmap)
    fix = suggest_pending_commit_fix(result, commit, policy, mailmap, str(message_file.resolve()))
    is_exempt_from_rules = merge or message.startswith(AUTOSQUASH_PREFIXES)
    violations = [] if is_exempt_from_rules else request.rules.find_violations([(commit.sha, message)])
    report.findings.append(Finding(commit, result, fix, violations))
    return report


def _read_message(message_file: Path, settings: Mapping[str, str]) -> str:
    encoding = settings.get("i18n.commitencoding", "utf-8")
    try:
        text = message_file.read_bytes().decode(encoding, errors="replace")
    except (OSError, LookupError) as error:
        raise InvalidInputError(f"Cannot read {message_file}: {error}.") from error
    if "\0" in text:
        raise InvalidInputError(f"{message_file} contains NUL bytes, which git rejects. Save it as UTF-8, not UTF-16.")
    return text.removeprefix("\ufeff")


def _clean_message(text: str, settings: Mapping[str, str]) -> str:
    """Remove the comments and the `--verbose` diff from `text`, as git does after the hook has run."""
    comment_prefix = settings.get("core.commentstring") or settings.get("core.commentchar") or "#"
    if comment_prefix == "auto":
        scissors = _SCISSORS.search(text)
        # Git's generated comments are at the end of the file.
        candidate_prefix = scissors[1] if scissors else text.rstrip().rpartition("\n")[2][:1]
        comment_prefix = candidate_prefix if candidate_prefix in _AUTO_COMMENT_CHARS else "#"
    scissors_index = next((line.start() for line in _SCISSORS.finditer(text) if line[1] == comment_prefix), len(text))
    lines = text[:scissors_index].split("\n")
    if _is_comment_stripping_enabled(settings):
        lines = [line for line in lines if not line.startswith(comment_prefix)]
    return "\n".join(line.rstrip() for line in lines).lstrip("\n")


def _is_comment_stripping_enabled(settings: Mapping[str, str]) -> bool:
    cleanup = settings.get("commit.cleanup", "default")
    # Git sets GIT_EDITOR=: for a hook if no editor was opened (as with -m), and then keeps comment lines.
    was_edited = os.environ.get("GIT_EDITOR") != ":"
    return cleanup == "strip" or (cleanup == "default" and was_edited)
