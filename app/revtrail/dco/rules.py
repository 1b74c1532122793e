"""Computes a commit's DCO verdict. No I/O: the caller supplies the commit's context.

Sign-off and co-author lines count anywhere in a message. A later commit can add a sign-off to an earlier one, in the
remediation syntax of GitHub's DCO app.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from revtrail.dco.models import REASONS, CommitContext, CommitInput, DcoResult, Policy
from revtrail.messages.identities import (
    WRAPPED_EMAIL_PATTERN,
    Identity,
    Mailmap,
    is_email,
    is_same_email,
    is_same_name,
    is_wrapped_email,
    normalize_email,
    parse_identity,
    split_name_words,
    wrap_with_cache,
)
from revtrail.shas import SHA_PATTERN

_PERSON_LINE = re.compile(
    r"\n(([ \t]*+)(?:(signed-off-by)|co-authored-by|co-developed-by)[ \t]*+:(.*))"
    rf"(?=\n({WRAPPED_EMAIL_PATTERN})$|)",
    re.IGNORECASE | re.ASCII | re.MULTILINE,
)
_KEY_LINE = re.compile(r"[A-Za-z0-9-]++[ \t]*+:")
_OTHER_FOOTER_LINE = re.compile(r"[ \t(\[#]|-*+$")
_EXAMPLE_EMAILS = frozenset({"john.doe@example.org", "you@example.com"})

_PLACEHOLDERS = frozenset({"yourname", "johndoe", "janedoe", "anonymous", "unknown", "root", "admin", "user"})
_LOCAL_LABELS = frozenset({"local", "localdomain", "localhost", "(none)"})
_LOGIN_PATTERN = re.compile(r"^[a-z]|[0-9_.\[]")

# Prefilter: a message without this word (case-insensitive) contains no remediation.
REMEDIATION_KEYWORD = "hereby"
_REMEDIATION_PHRASE = f"{REMEDIATION_KEYWORD} add my Signed-off-by to this commit"
# Compiled on first use, for startup time.
_REMEDIATION_PATTERN = (
    rf"(?ai)(?:On behalf of ([^<>]++)<([^<>]++)>, )?I, ([^<>]++)<([^<>]++)>, {_REMEDIATION_PHRASE}: ({SHA_PATTERN})"
)

_PASSING_REASONS = frozenset({"signed-by-author", "author-alias", "mailmap", "remediated"})
# All other reasons are sign-offs by the author, and have rank 0.
_RANKS = {"remediated-by-other": 1, "signed-by-committer": 2, "signed-by-other": 3}
_REASON_INDEXES = {reason: index for index, reason in enumerate(REASONS)}
_NO_MAILMAP = Mailmap()


class PersonLine(NamedTuple):
    line: str
    person: Identity
    is_valid: bool
    is_nonstandard: bool
    is_in_footer: bool


class PersonLines(NamedTuple):
    signoffs: list[PersonLine]
    coauthors: list[PersonLine]


def split_message_lines(message: str) -> Iterator[str]:
    return map(str.rstrip, message.rstrip().split("\n"))


def read_person_lines(commit: CommitInput) -> PersonLines:
    # Prefix a newline, so that the pattern can start with a literal, which is fast to search for.
    text = "\n" + "\n".join(split_message_lines(commit.message))
    last_paragraph = text.rfind("\n\n") + 1
    opens_with_key = _KEY_LINE.match(text, last_paragraph + 1)
    footer_start = None
    person_lines = PersonLines([], [])
    for match in _PERSON_LINE.finditer(text):
        line, indentation, is_signoff, value, next_line = match.groups()
        if next_line and "<" not in value:
            value += " " + next_line
            line += "\n" + next_line
        start = match.start()
        if indentation or start == 0:
            is_in_footer = False
        elif opens_with_key and start >= last_paragraph:
            is_in_footer = True
        else:
            footer_start = _find_footer_start(text) if footer_start is None else footer_start
            is_in_footer = start >= footer_start
        person, is_nonstandard = parse_identity(value)
        entry = PersonLine(line, person, _is_valid_identity(person, commit), is_nonstandard, is_in_footer)
        (person_lines.signoffs if is_signoff else person_lines.coauthors).append(entry)
    return person_lines


def _find_footer_start(text: str) -> int:
    """Return the index from which `text` has only footer lines."""
    start = len(text)
    for line in reversed(text.split("\n")):
        if not _is_footer_line(line):
            break
        start -= len(line) + 1
    return start


def _is_footer_line(line: str) -> bool:
    return bool(_KEY_LINE.match(line) or _OTHER_FOOTER_LINE.match(line)) or is_wrapped_email(line)


def _is_valid_identity(person: Identity, commit: CommitInput) -> bool:
    if not person.name or not is_email(person.email):
        return False
    if person == commit.author or normalize_email(person.email) not in _EXAMPLE_EMAILS:
        return True
    return any(
        is_same_email(person.email, other.email) or is_same_name(person.name, other.name)
        for other in (commit.author, commit.committer)
    )


def has_same_mapped_email(first: Identity, other: Identity, mailmap: Mailmap) -> bool:
    """Return whether the identities have the same email, before or after applying `mailmap`."""
    return is_same_email(first.email, other.email) or is_same_email(
        mailmap.map_identity(first).email, mailmap.map_identity(other).email
    )


class IdentitySet:
    """A set of identities with constant-time membership by email or name."""

    def __init__(self, people: Iterable[Identity], mailmap: Mailmap) -> None:
        self._mailmap = mailmap
        self._keys = {key for person in people for key in self._build_match_keys(person)}

    def _build_match_keys(self, person: Identity) -> list[tuple[str, str]]:
        words = split_name_words(person.name)
        keys = [
            ("email", normalize_email(person.email)),
            ("mapped email", normalize_email(self._mailmap.map_identity(person).email)),
            ("words", " ".join(sorted(words))),
            ("text", "".join(words)),
        ]
        return [(kind, text) for kind, text in keys if text]

    def __contains__(self, person: Identity) -> bool:
        return not self._keys.isdisjoint(self._build_match_keys(person))


def match_author(signer: Identity, author: Identity, mailmap: Mailmap) -> str | None:
    """Return the reason code if `signer` is or may be `author`, else None."""
    if signer == author and split_name_words(signer.name):  # Fast path for nearly every commit.
        return "signed-by-author"
    has_same_email = is_same_email(signer.email, author.email)
    has_same_name = is_same_name(signer.name, author.name)
    if has_same_email and has_same_name:
        return "signed-by-author"
    if has_same_email and _is_related_name(signer.name, author.name):
        return "author-alias"
    if has_same_name and _is_email_alias(author.email, signer.email):
        return "author-alias"
    mapped_signer, mapped_author = mailmap.map_identity(signer), mailmap.map_identity(author)
    if is_same_email(mapped_signer.email, mapped_author.email) and (
        not has_same_email or is_same_name(mapped_signer.name, mapped_author.name)
    ):
        return "mailmap"
    if has_same_email:
        return "name-differs"
    return "address-differs" if has_same_name else None


def _is_related_name(first: str, other: str) -> bool:
    words, other_words = split_name_words(first), split_name_words(other)
    return len(words) < 2 or len(other_words) < 2 or not set(words).isdisjoint(other_words)


def _is_email_alias(author_email: str, signer_email: str) -> bool:
    """Return whether `author_email` differs only by a +tag, or was generated by a code host or a workstation."""
    if is_unreachable(author_email):
        return True
    author_user, _, author_domain = normalize_email(author_email).partition("@")
    signer_user, _, signer_domain = normalize_email(signer_email).partition("@")
    if "noreply" in author_domain.split(".") or author_domain.endswith(f".{signer_domain}"):
        return True
    return author_domain == signer_domain and author_user.partition("+")[0] == signer_user.partition("+")[0]


@wrap_with_cache
def is_unreachable(email: str) -> bool:
    labels = normalize_email(email).partition("@")[2].split(".")
    return not is_email(email) or len(labels) < 2 or labels[-1] in _LOCAL_LABELS


@wrap_with_cache
def get_name_warning(name: str) -> str | None:
    """Return the reason code if `name` does not look like a real name, else None."""
    if not any(map(str.isalpha, name)) or "".join(split_name_words(name)) in _PLACEHOLDERS:
        return "name-placeholder"
    if "@" in name:
        return "name-is-address"
    if name.isascii() and len(name.split()) == 1 and _LOGIN_PATTERN.search(name):
        return "name-is-login"
    return None


class Remediation(NamedTuple):
    target: str
    signer: Identity
    # Set for a third-party remediation.
    on_behalf_of: Identity | None
    line: str


def format_remediation_line(target: str, signer: Identity) -> str:
    return f"I, {signer}, {_REMEDIATION_PHRASE}: {target}"


def is_remediation_valid(*, is_target_ancestor: bool, is_target_merged: bool, is_carrier_merged: bool) -> bool:
    """Return whether a remediation counts. The carrier is the commit whose message contains it.

    The carrier must descend from the target, and must be merged if the target is.
    """
    return is_target_ancestor and (is_carrier_merged or not is_target_merged)


def read_remediations(commit: CommitInput, mailmap: Mailmap) -> list[Remediation]:
    """Return the remediations that the commit's author wrote and signed off in the footer.

    The caller must still check each with `is_remediation_valid`.
    """
    if REMEDIATION_KEYWORD not in commit.message.lower():
        return []
    author = commit.author
    signoffs = read_person_lines(commit).signoffs
    if not any(
        signoff.is_valid and signoff.is_in_footer and has_same_mapped_email(signoff.person, author, mailmap)
        for signoff in signoffs
    ):
        return []
    remediations = []
    for line in split_message_lines(commit.message):
        if not (match := re.fullmatch(_REMEDIATION_PATTERN, line)):
            continue
        other_name, other_email, name, email, target = match.groups()
        signer = Identity(name.strip(), email.strip())
        other = Identity(other_name.strip(), other_email.strip()) if other_email else None
        if signer.name and is_email(signer.email) and has_same_mapped_email(signer, author, mailmap):
            remediations.append(Remediation(target.lower(), signer, other, line))
    return remediations


class _Candidate(NamedTuple):
    reason: str
    # Includes `reason`, unless it is a passing reason.
    warnings: list[str]
    line: str

    def get_sort_key(self) -> tuple[int, int, list[int]]:
        indexes = [_REASON_INDEXES[reason] for reason in self.warnings or [self.reason]]
        return _RANKS.get(self.reason, 0), len(self.warnings), indexes


def evaluate_commit(
    commit: CommitInput,
    context: CommitContext,
    policy: Policy,
    mailmap: Mailmap,
    remediations: Iterable[Remediation] = (),
) -> DcoResult:
    """Return the verdict of a commit. `remediations` must have passed `is_remediation_valid`."""
    if exemption := find_exemption(commit, context, policy):
        return DcoResult("exempt", (exemption,), None)
    if not policy.mailmap:
        mailmap = _NO_MAILMAP
    lines = read_person_lines(commit)
    candidates = _list_signoff_candidates(lines.signoffs, commit, mailmap)
    candidates += _list_remediation_candidates(remediations, commit, policy, mailmap)
    if not candidates:
        for signoff in lines.signoffs:
            if not signoff.is_valid:
                return DcoResult("fail", ("malformed-signoff",), signoff.line)
        return DcoResult("fail", ("no-signoff",), None)
    best = min(candidates, key=_Candidate.get_sort_key) if len(candidates) > 1 else candidates[0]
    if unsigned := find_unsigned_coauthors(lines, commit.author, policy, mailmap):
        line = best.line if best.warnings else unsigned[0].line
        return DcoResult("warn", (*best.warnings, "coauthor-unsigned"), line)
    if best.warnings:
        return DcoResult("warn", tuple(best.warnings), best.line)
    return DcoResult("pass", (best.reason,), best.line)


def find_exemption(commit: CommitInput, context: CommitContext, policy: Policy) -> str | None:
    if context.before_policy:
        return "before-policy"
    if context.clean_merge and policy.merges == "exempt-clean":
        return "clean-merge"
    email = commit.author.email
    if policy.bots and policy.is_bot(email) and (context.merged or is_same_email(email, context.uploader or "")):
        return "bot"
    return None


def _list_signoff_candidates(signoffs: list[PersonLine], commit: CommitInput, mailmap: Mailmap) -> list[_Candidate]:
    candidates = []
    for signoff in signoffs:
        if not signoff.is_valid:
            continue
        reason = match_author(signoff.person, commit.author, mailmap)
        if not reason:
            by_committer = signoff.person in IdentitySet([commit.committer], mailmap)
            if not (by_committer or signoff.is_in_footer):
                continue  # A third party's sign-off outside the footer is treated as a quotation.
            reason = "signed-by-committer" if by_committer else "signed-by-other"
        warnings = _list_warnings(reason, signoff.person, mailmap)
        if signoff.is_nonstandard:
            warnings.append("signoff-format")
        if not signoff.is_in_footer:
            warnings.append("signoff-misplaced")
        candidates.append(_Candidate(reason, warnings, signoff.line))
    return candidates


def _list_remediation_candidates(
    remediations: Iterable[Remediation], commit: CommitInput, policy: Policy, mailmap: Mailmap
) -> list[_Candidate]:
    candidates = []
    for target, signer, on_behalf_of, line in remediations:
        allowed = policy.remediation == "third-party" if on_behalf_of else policy.remediation != "off"
        is_for_author = has_same_mapped_email(on_behalf_of or signer, commit.author, mailmap)
        if allowed and is_for_author and target == commit.sha:
            reason = "remediated-by-other" if on_behalf_of else "remediated"
            candidates.append(_Candidate(reason, _list_warnings(reason, signer, mailmap), line))
    return candidates


def _list_warnings(reason: str, signer: Identity, mailmap: Mailmap) -> list[str]:
    warnings = [] if reason in _PASSING_REASONS else [reason]
    if (name_reason := get_name_warning(signer.name)) and not mailmap.has_mapped_name(signer):
        warnings.append(name_reason)
    if is_unreachable(signer.email):
        warnings.append("address-unreachable")
    return warnings


def find_unsigned_coauthors(lines: PersonLines, author: Identity, policy: Policy, mailmap: Mailmap) -> list[PersonLine]:
    if not lines.coauthors or policy.coauthors == "ignore":
        return []
    signers = IdentitySet([author, *(signoff.person for signoff in lines.signoffs if signoff.is_valid)], mailmap)
    return [
        coauthor
        for coauthor in lines.coauthors
        if coauthor.is_valid and coauthor.person not in signers and not policy.is_bot(coauthor.person.email)
    ]
