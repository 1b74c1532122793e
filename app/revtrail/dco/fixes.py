"""Suggests how to fix a sign-off. Every value from a commit is quoted in the suggested shell commands."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from revtrail.dco.models import CommitInput, DcoResult, Policy
from revtrail.dco.rules import (
    find_unsigned_coauthors,
    format_remediation_line,
    get_name_warning,
    is_unreachable,
    match_author,
    read_person_lines,
)
from revtrail.messages.identities import Identity, Mailmap, is_same_email, wrap_with_cache

# Placeholder for the git identity of whoever runs the command. A commit cannot contain NUL, so it cannot forge it.
CONFIGURED_IDENTITY = Identity("\0user.name\0", "\0user.email\0")
_SHORT_SHA_LENGTH = 12

_NAME_WARNINGS = frozenset({"name-placeholder", "name-is-address", "name-is-login"})
# A .mailmap entry also fixes these reasons, but only if the signer and the author are the same person.
_POSSIBLE_ALIAS_REASONS = frozenset({"name-differs", "signed-by-committer", "signed-by-other"})
_SET_IDENTITY_HINT = "Set your real name and email with git config user.name and user.email."
_COAUTHOR_CONSENT_HINT = "Add a co-author's sign-off only once they have agreed to it."
_SUBJECT = re.compile(r"^(?!Signed-off-by: )[ \t]*+\S", re.MULTILINE)
_NO_MAILMAP = Mailmap()


@wrap_with_cache
def _quote_argument(word: str) -> str:
    if "\0" not in word:
        return shlex.quote(word)
    parts = word.split("\0")
    texts = [shlex.quote(text) if text else "" for text in parts[::2]]
    settings = [
        '"$(git config user.email)"' if part == "user.email" else '"$(git config user.name)"' for part in parts[1::2]
    ]
    return "".join(text + setting for text, setting in zip(texts, [*settings, ""], strict=True))


def _join_arguments(*words: str) -> str:
    return " ".join(map(_quote_argument, words))


def _build_commit_command(
    options: Sequence[str], signer: Identity | None, committer: Identity, cosigners: Sequence[Identity]
) -> str:
    """Return a `git commit` command. `--signoff` uses the committer, so another `signer` is set with `-c`."""
    settings = []
    options = list(options)
    if signer == CONFIGURED_IDENTITY:
        options.append("--reset-author")
    elif signer and signer != committer:
        settings = ["-c", f"user.name={signer.name}", "-c", f"user.email={signer.email}"]
    if signer:
        options.append("--signoff")
    for cosigner in cosigners:
        options += ["--trailer", f"Signed-off-by: {cosigner}"]
    return _join_arguments("git", *settings, "commit", *options)


def build_amend_command(
    signer: Identity | None, committer: Identity, cosigners: Sequence[Identity], *, edit: bool
) -> str:
    """Return a command that amends HEAD. `--only` keeps staged changes out of the commit."""
    options = ("--amend", "--only", "--allow-empty", "--edit" if edit else "--no-edit")
    return _build_commit_command(options, signer, committer, cosigners)


def build_retry_command(
    message_file: str, signer: Identity | None, committer: Identity, cosigners: Sequence[Identity]
) -> str:
    """Return a command that retries a commit rejected by a hook. Git rejects `--reset-author` without `--amend`."""
    signer = committer if signer == CONFIGURED_IDENTITY else signer
    return _build_commit_command(("--edit", f"--file={message_file}"), signer, committer, cosigners)


def build_rebase_command(sha: str, amendment: str) -> str:
    """Return a command that runs `amendment` on `sha` only. `git rebase --signoff` would sign all later commits too.

    The first step aborts if the current branch lacks the commit, as the rebase would corrupt that branch.
    """
    commit = _quote_argument(sha[:_SHORT_SHA_LENGTH])
    steps = (
        f"git merge-base --is-ancestor {commit} HEAD",
        f"git checkout --detach {commit}",
        amendment,
        "git checkout -",
        f"git rebase --rebase-merges --onto '@{{-1}}' {commit}",
    )
    return " && ".join(steps)


def build_remediation_command(sha: str, signer: Identity) -> str:
    subject = f"Sign off commit {sha[:_SHORT_SHA_LENGTH]}"
    paragraphs = (subject, format_remediation_line(sha, signer), f"Signed-off-by: {signer}")
    messages = " -m ".join(map(_quote_argument, paragraphs))
    return f"git commit --only --allow-empty --author {_quote_argument(str(signer))} -m {messages}"


def build_mailmap_command(canonical: Identity, alias: Identity) -> str:
    """Return a command that adds a .mailmap entry. The leading newline is for a file that does not end in one."""
    entry = f"{canonical} {alias.name} <{alias.email}>"
    return (
        f"printf '\\n%s\\n' {_quote_argument(entry)} >> .mailmap && git add .mailmap "
        "&& git commit --signoff -m 'Add an identity to .mailmap' .mailmap"
    )


class SuggestedFix(NamedTuple):
    text: str
    # None if the policy allows no fix for a merged commit.
    command: str | None


def suggest_fix(
    result: DcoResult,
    commit: CommitInput,
    policy: Policy,
    *,
    merged: bool,
    is_tip: bool,
    mailmap: Mailmap = _NO_MAILMAP,
) -> SuggestedFix | None:
    """Return the fix for a `warn` or `fail` verdict, else None. `is_tip`: the commit is the last of its branch."""
    if result.verdict not in ("warn", "fail"):
        return None
    if merged:
        return _suggest_merged_commit_fix(result, commit, policy, mailmap)
    signer, cosigners = _find_missing_signers(result, commit, policy, mailmap)
    # Git rejects a message that has only sign-offs.
    lacks_subject = not _SUBJECT.search(commit.message)
    command = build_amend_command(signer, commit.committer, cosigners, edit=lacks_subject)
    action = "As the author, amend the commit and push it again."
    if not is_tip:
        command = build_rebase_command(commit.sha, command)
        action = (
            "As the author, on the commit's branch, amend it, rebase the later commits and push again. "
            "The later ones get new ids, so check again before you fix another."
        )
    if lacks_subject:
        action += " Write a subject when the editor opens."
    return SuggestedFix(_format_instructions(signer, cosigners, action), command)


def suggest_pending_commit_fix(
    result: DcoResult, commit: CommitInput, policy: Policy, mailmap: Mailmap, message_file: str
) -> SuggestedFix | None:
    """Return the fix for a message that is not committed yet, or None if it needs none."""
    if result.verdict not in ("warn", "fail"):
        return None
    if result.verdict == "warn":  # A warning does not abort the commit.
        return suggest_fix(result, commit, policy, merged=False, is_tip=True, mailmap=mailmap)
    signer, cosigners = _find_missing_signers(result, commit, policy, mailmap)
    action = "Your message is kept. Commit again with a sign-off, adding any other options that you used."
    command = build_retry_command(message_file, signer, commit.committer, cosigners)
    return SuggestedFix(_format_instructions(signer, cosigners, action), command)


def _format_instructions(signer: Identity | None, cosigners: list[Identity], action: str) -> str:
    steps = [_SET_IDENTITY_HINT] if signer == CONFIGURED_IDENTITY else []
    return " ".join([*steps, *([_COAUTHOR_CONSENT_HINT] if cosigners else []), action])


def _find_missing_signers(
    result: DcoResult, commit: CommitInput, policy: Policy, mailmap: Mailmap
) -> tuple[Identity | None, list[Identity]]:
    """Return the identity that the author should sign with (None if not needed), and the unsigned co-authors."""
    mailmap = mailmap if policy.mailmap else _NO_MAILMAP
    lines = read_person_lines(commit)
    cosigners = [line.person for line in find_unsigned_coauthors(lines, commit.author, policy, mailmap)]
    needs_author = result.reasons != ("coauthor-unsigned",)
    return _find_passing_identity(commit, mailmap) if needs_author else None, list(dict.fromkeys(cosigners))


def _find_passing_identity(commit: CommitInput, mailmap: Mailmap) -> Identity:
    """Return a variant of the author's identity that causes no warning, or else the placeholder for git's config."""
    author = commit.author
    for person in _iter_identities(commit, mailmap):
        is_author = match_author(person, author, mailmap) in ("signed-by-author", "author-alias", "mailmap")
        if is_author and _is_real_name(person.name) and not is_unreachable(person.email):
            return person
    return CONFIGURED_IDENTITY


def _iter_identities(commit: CommitInput, mailmap: Mailmap) -> Iterator[Identity]:
    yield commit.author
    yield mailmap.map_identity(commit.author)
    yield commit.committer
    yield from (line.person for line in read_person_lines(commit).signoffs if line.is_valid)


def _is_real_name(name: str) -> bool:
    return name.isprintable() and ">" not in name and not get_name_warning(name)


def _suggest_merged_commit_fix(
    result: DcoResult, commit: CommitInput, policy: Policy, mailmap: Mailmap
) -> SuggestedFix:
    reasons = set(result.reasons) - {"coauthor-unsigned"}
    coauthor_note = "A co-author's sign-off cannot be added to a merged commit."
    if not reasons:
        return SuggestedFix(f"{coauthor_note} Ask for it before their next change is merged.", None)
    mailmap = mailmap if policy.mailmap else _NO_MAILMAP
    fix = None
    if policy.mailmap and reasons <= _NAME_WARNINGS | {"address-differs"}:
        fix = _suggest_mailmap_fix(result, commit, mailmap)
    if not fix and policy.remediation != "off":
        fix = _suggest_remediation_fix(commit, policy, mailmap)
    if not fix and policy.mailmap and reasons <= _NAME_WARNINGS | _POSSIBLE_ALIAS_REASONS:
        fix = _suggest_mailmap_fix(result, commit, mailmap)
    fix = fix or SuggestedFix("The commit is published, and this repository's policy offers no way to fix it.", None)
    if "coauthor-unsigned" in result.reasons:
        return SuggestedFix(f"{fix.text} {coauthor_note}", fix.command)
    return fix


def _suggest_mailmap_fix(result: DcoResult, commit: CommitInput, mailmap: Mailmap) -> SuggestedFix | None:
    signoffs = read_person_lines(commit).signoffs
    signer = next((line.person for line in signoffs if line.line == result.line), None)
    if not signer:
        return None
    author = mailmap.map_identity(commit.author)
    name = author.name if _is_real_name(author.name) else _find_passing_identity(commit, mailmap).name
    text = "If the signer and the author are one person, record that in .mailmap and get the change merged."
    if name == CONFIGURED_IDENTITY.name:
        text = "As the author, set your real name in git config, add it to .mailmap and get that merged."
    return SuggestedFix(text, build_mailmap_command(Identity(name, author.email), signer))


def _suggest_remediation_fix(commit: CommitInput, policy: Policy, mailmap: Mailmap) -> SuggestedFix | None:
    author, signer = commit.author, _find_passing_identity(commit, mailmap)
    text = "As the author, add the sign-off in a new commit and get that merged."
    if signer == CONFIGURED_IDENTITY:
        text = f"{_SET_IDENTITY_HINT} {text}"
    if not is_unreachable(author.email):
        return SuggestedFix(text, build_remediation_command(commit.sha, Identity(signer.name, author.email)))
    remediation = build_remediation_command(commit.sha, signer)
    if is_same_email(mailmap.map_identity(author).email, mailmap.map_identity(signer).email):
        return SuggestedFix(text, remediation)
    # A remediation applies to an email, so .mailmap must first map the unreachable email to a real one.
    if policy.mailmap:
        return SuggestedFix(text, f"{build_mailmap_command(signer, author)} && {remediation}")
    return None
