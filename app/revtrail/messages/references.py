"""Parses the shas and Change-Ids with which a commit message names other commits, and why it names them."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

# `fix`: the message states that it fixes the commit. `implied-fix`: a bug fix describes the commit as the cause.
ReferenceKind = Literal["fix", "implied-fix", "mention"]
FIX_KINDS: tuple[ReferenceKind, ...] = ("fix", "implied-fix")
REFERENCE_KINDS: tuple[ReferenceKind, ...] = (*FIX_KINDS, "mention")

MAX_REFERENCES = 100
# The characters on each side of a name that are searched for its context.
_CONTEXT_LENGTH = 200
# A shorter string of digits is a number, unless its context identifies it as a commit.
_MIN_NUMERIC_SHA_LENGTH = 10

# Excludes a part of an identifier, a decimal fraction, a colour and a UUID.
_NAME = re.compile(
    r"(?<![\w#])(?<![0-9a-f]-)(?<!\d\.)(?:I[0-9a-f]{8,40}|[0-9a-f]{7,40}|[0-9A-F]{40})(?!\w|-[0-9a-f]{4}\b|\.\d)",
    re.ASCII,
)
# Quoted text, the message's own Change-Id, and identities.
_IGNORED_LINE = re.compile(
    r'^(?:>|revert:?[ ]"|[ \t]*+change-id[ \t]*+:|[\w-]++(?<=-by):[^\n@]*+@).*+', re.IGNORECASE | re.MULTILINE
)
_TITLE = re.compile(r'\s\("([^\n]{1,300})"\)|\s\(([^\n]{1,300}),[ ]\d{4}-\d\d-\d\d\)')
_SENTENCE_BREAK = re.compile(r"[.!?;]\s|\n[ \t\r]*+(?:\n|[*-]\s|(?=[\w-]++:\s))")

_NOUN = r"(?:(?:the\s++)?(?:upstream\s++)?(?:commits?|changes?|patch)(?:[ -]id)?:?\s++)?(?:https?://\S*/)?[`'\"(]?\Z"
_FIX_PREFIX = re.compile(
    rf"""(?:
        (?:\A\W*+|\b(?:this|it)\s++(?:(?:commit|change|patch)\s++)?)fix(?:e[sd])?\b:?
      | \b(?:broken|broke|regressed)[\s-]++(?:by|in|with|since):?
      | \b(?:introduced|caused)-(?:by|in):
      | \b(?:bug|regression)s?\s++(?:(?:that\s++)?(?:was|were)\s++)?(?:introduced|caused)\s++(?:by|in|with)
      | \bregressions?[\s-]++(?:from|in|of|since|after):?
    )\s*+{_NOUN}""",
    re.IGNORECASE | re.VERBOSE,
)
_FIX_SUFFIX = re.compile(r"[`'\")]?\s++(?:broke|regressed|(?:introduced|caused)\s++an?\s++(?:regression|bug))\b", re.I)
_NEGATION = re.compile(r"\b(?:not|never)\b|n't\b", re.IGNORECASE)
_LIST_SEPARATOR = re.compile(r"[\s,]*+(?:and\s++)?(?:commit\s++)?")
_COMMIT_PREFIX = re.compile(r"\bcommits?\W++\Z", re.IGNORECASE)

# Such as `fix(cpu): …`, `ABC-1 Fix …` and `net: fix …`.
_FIX_SUBJECT = re.compile(r"(?:\[[^\]]*+\]\W*+|[A-Z]++-\d++\W*+|\S+?:\s++){0,3}(?:bug|hot)?fix(?:e[sd])?\b", re.I)
_SENTENCE_START = re.compile(rf"\W*+{_NOUN}", re.IGNORECASE)
# "SHA fixed the same bug elsewhere" does not describe a cause.
_PREDICATE = re.compile(r"\W++(?!also\b|already\b|fix|did\s++the\s++same)\w", re.IGNORECASE)
_CAUSE_PREFIX = re.compile(rf"\b(?:since|after|(?:introduced|caused)\s++(?:by|in|with))\s++{_NOUN}", re.IGNORECASE)
_DEFECT_WORD = re.compile(r"\b(?:not\s++correct|incorrect|wrong|broke|forg[eo]t|missed|accidental|regress)", re.I)
_COMPARISON_WORD = re.compile(r"\b(?:see|cf|similar|same|like|as\s++in|related|fixed|reverted|depends)\b", re.I)


class CommitReference(NamedTuple):
    """One of `sha` and `change_id` is set, and may be abbreviated. `subject` is the title quoted after it."""

    kind: ReferenceKind
    sha: str | None
    change_id: str | None
    subject: str | None


def parse_references(text: str, excluded_names: Collection[str | None] = ()) -> list[CommitReference]:
    """Return the commits that `text` names, except `excluded_names` and their abbreviations.

    A name is only a candidate: any hexadecimal string of a sha's length is returned.
    """
    text = _IGNORED_LINE.sub("", text.removeprefix("\ufeff").lstrip())
    subject, _, body = text.partition("\n")
    # The subject is a sentence of its own, even if no blank line follows it.
    text = f"{subject}\n\n{body}"
    excluded_prefixes = {name[:7].lower() for name in excluded_names if name}
    references: dict[str, CommitReference] = {}
    matches = list(_NAME.finditer(text))
    # The addresses of a crash dump must not displace the trailers that follow it.
    del matches[MAX_REFERENCES // 2 : -MAX_REFERENCES // 2]
    kind: ReferenceKind = "mention"
    previous_end = 0
    for match in matches:
        name, title = match[0].lower(), _TITLE.match(text, match.end())
        if match.start() < previous_end:
            continue
        end = title.end() if title else match.end()
        before = _SENTENCE_BREAK.split(text[max(0, match.start() - _CONTEXT_LENGTH) : match.start()])[-1]
        if not (kind == "fix" and _LIST_SEPARATOR.fullmatch(text, previous_end, match.start())):
            after = _SENTENCE_BREAK.split(text[end : end + _CONTEXT_LENGTH])[0]
            kind = _classify_reference(subject[:_CONTEXT_LENGTH], before, after)
        previous_end = end
        is_number = name.isdigit() and len(name) < _MIN_NUMERIC_SHA_LENGTH
        if name[:7] in excluded_prefixes or (is_number and kind == "mention" and not _COMMIT_PREFIX.search(before)):
            continue
        sha, change_id = (None, match[0]) if name[0] == "i" else (name, None)
        reference = CommitReference(kind, sha, change_id, title and (title[1] or title[2]))
        # A commit that is named twice keeps its strongest kind.
        known = references.get(name[:7], reference)
        references[name[:7]] = min(known, reference, key=lambda item: REFERENCE_KINDS.index(item.kind))
    return list(references.values())


def _classify_reference(subject: str, before: str, after: str) -> ReferenceKind:
    """Classify a name by the message's `subject`, and by the text `before` and `after` it in its sentence."""
    if prefix := _FIX_PREFIX.search(before):
        return "mention" if _NEGATION.search(before[-len(prefix[0]) - 12 :]) else "fix"
    if _FIX_SUFFIX.match(after):
        return "fix"
    if not _FIX_SUBJECT.match(subject) or _COMPARISON_WORD.search(before):
        return "mention"
    is_grammatical_subject = _SENTENCE_START.match(before) and _PREDICATE.match(after)
    if is_grammatical_subject or _CAUSE_PREFIX.search(before) or _DEFECT_WORD.search(f"{before} {after}"):
        return "implied-fix"
    return "mention"
