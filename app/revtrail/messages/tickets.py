"""Finds ticket keys such as COMPMID-4004 and #1303, and the commit's relation to them.

`UTF-8` matches the key pattern too, so the pattern alone is not sufficient: see `_is_ticket`.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Literal, NamedTuple

from revtrail.messages.identities import wrap_with_cache
from revtrail.messages.issues import find_issue_references

Relation = Literal["resolves", "partial", "mentions"]


class Ticket(NamedTuple):
    key: str
    relation: Relation


# Standards, algorithms, licences, tools and models that are written with a number.
_EXCLUDED_PROJECT_KEYS = frozenset(
    """
    AES AGPL ALEXNET AMD ANDROID ANSI APACHE API ARM ARMV ASCII AVX BASE BLAKE BSD BUILD CC CENTOS CHACHA
    CIFAR CLANG CORTEX COVID CP CRC CUDA CVE CWE DDR DEBIAN DENSENET DES DIN ECMA EN EUC FEDORA FIPS FLOAT FP
    GB GCC GHSA GPL GPT GTX HMAC HTTP IEC IEEE ILSVRC IMAGENET INT IPV ISO ITU JAVA JDK JEP JIS JSR KOI LATIN
    LGPL LINUX LLVM MALI MD MIL MISRA MOBILENET MPEG MPL MSVC NDK NIST OPENCL OPENJDK PATCH PEP PKCS POSIX
    PYTHON RAID RELEASE RESNET RFC RHEL RIPEMD RS RSA RTX SHA SHAKE SSD SSE STD TLS UBUNTU UCS UINT UNICODE
    USB UTC UTF GMT VERSION VGG WIN WINDOWS X YOLO YOLOV
    """.split()  # noqa: SIM905
)
_RESOLVING_VERBS = ("resolves", "resolve", "resolved", "solves", "implements", "implement", "implemented")
_SHORT_RESOLVING_VERBS = frozenset({"fix", "fixes", "fixed", "close", "closes", "closed", "solve", "solved"})
_PARTIAL_WORDS = ("partially", "partial", "partly")
_NEGATIONS = frozenset({"not", "t", "never", "cannot"})
_TICKET_NOUNS = frozenset({"ticket", "tickets", "issue", "issues", "bug", "bugs", "jira", "task"})
_REFERENCE_WORDS = frozenset({"see", "ref", "refs", "references", "related", "relates", "browse", "feature"})
_RELATION_PRIORITY = {"mentions": 0, "resolves": 1, "partial": 2}
_MIN_SIMILARITY = 0.85
_MAX_PROJECT_LENGTH = 20
_CONTEXT_LENGTH = 120

# The number is matched first, because searching for "-" is much faster than searching for a word.
_NUMBER = re.compile(r"-([1-9][0-9]{0,8}+)(?![^\W_]|[-.][0-9])")
_REVERSED_PROJECT_KEY = re.compile(rf"[A-Za-z0-9_]{{2,{_MAX_PROJECT_LENGTH}}}+(?<=[A-Za-z])(?![\w-])")
_SPACED_PREFIX = re.compile(r"([A-Z]{5,20}) ([1-9][0-9]{2,8}):")
_LIST_SEPARATOR = re.compile(r"(?:[\s,;&/+\[\]<>*-]|and\b|https?://\S*/)*+")
_SUBJECT_PREFIX = re.compile(r'(?:Revert |Reapply |[\s"\[(])*+')
_PROSE_FOLLOWS = re.compile(r" (?!and )[a-z]")
_URL_BEFORE = re.compile(r"https?://\S*\Z")
_REVERT_SUBJECT = re.compile(r'Revert "|(?i:revert(?:\([^()\n]*+\))?!?: )')
_WORD = re.compile(r"[a-z]+")


class _Context(NamedTuple):
    """The relation that the words before a list of keys imply, and whether they introduce a ticket."""

    relation: Relation
    expects_ticket: bool


_PROSE = _Context("mentions", expects_ticket=False)
_TICKET_EXPECTED = _Context("mentions", expects_ticket=True)


def parse_tickets(text: str, projects: frozenset[str] = frozenset(), issue_project: str | None = None) -> list[Ticket]:
    """Return the unique tickets in `text`, in order.

    If `projects` is not empty, only those prefixes are project keys. `issue_project` is the project that `#12` is in.
    """
    # The subject that a revert quotes describes the reverted commit.
    quotation_end = len(text.partition("\n")[0]) if _REVERT_SUBJECT.match(text) else 0
    relations: dict[str, Relation] = {}
    references = [*_iter_project_tickets(text, projects), *_iter_issue_tickets(text, issue_project)]
    for start, key, stated_relation in sorted(references):
        relation = "mentions" if start < quotation_end else stated_relation
        if key not in relations or _RELATION_PRIORITY[relation] > _RELATION_PRIORITY[relations[key]]:
            relations[key] = relation
    return [Ticket(key, relation) for key, relation in relations.items()]


def _iter_issue_tickets(text: str, issue_project: str | None) -> Iterator[tuple[int, str, Relation]]:
    """Yield the offset, key and relation of each issue. An unqualified `#12` needs words that introduce a ticket."""
    context, list_end = _PROSE, 0
    for key, start, end, is_qualified in find_issue_references(text, issue_project):
        if not (list_end and _is_list_continuation(text, list_end, start)):
            context = _parse_context(text, start)
        # A squash merge appends its pull request to the subject, as in "Update the fix (#12)".
        if is_qualified or (context.expects_ticket and text[start - 1 : start] != "("):
            yield start, key, context.relation
            list_end = end


def _iter_project_tickets(text: str, projects: frozenset[str]) -> Iterator[tuple[int, str, Relation]]:
    """Yield the offset, key and relation of each key such as COMPMID-4004."""
    allowlist = {project.upper() for project in projects}
    if (prefix_match := _SPACED_PREFIX.match(text)) and _is_ticket(prefix_match[1], prefix_match[2], True, allowlist):
        yield 0, f"{prefix_match[1]}-{prefix_match[2]}", "mentions"
    seen_projects = set()
    context, list_end = _PROSE, 0
    for number in _NUMBER.finditer(text):
        dash, end = number.span()
        reversed_match = _REVERSED_PROJECT_KEY.match(text[max(0, dash - _MAX_PROJECT_LENGTH - 1) : dash][::-1])
        if not reversed_match:
            continue
        project = reversed_match[0][::-1]
        start = dash - len(project)
        if not (list_end and _is_list_continuation(text, list_end, start)):
            context = _parse_context(text, start)
        # In "Fix SVE-256 kernels", prose follows the key. It can follow a subject prefix too, whose number is longer.
        is_adjective = _PROSE_FOLLOWS.match(text, end) and (start > 0 or len(number[1]) < 4)
        expects_ticket = context.expects_ticket and not is_adjective
        if project.upper() not in seen_projects and not _is_ticket(project, number[1], expects_ticket, allowlist):
            continue
        seen_projects.add(project.upper())
        yield start, f"{project.upper()}-{number[1]}", context.relation
        list_end = end


def _is_ticket(project: str, number: str, expects_ticket: bool, allowed_projects: set[str]) -> bool:
    """Require two of three: upper case, a context that expects a ticket, and a long project and number."""
    if allowed_projects:
        return project.upper() in allowed_projects
    if project.upper().rstrip("0123456789_") in _EXCLUDED_PROJECT_KEYS:
        return False
    is_long = len(project) >= 4 and len(number) >= 3 and project.isalpha()
    return project.isupper() + expects_ticket + is_long >= 2


def _is_list_continuation(text: str, list_end: int, start: int) -> bool:
    """A list may wrap after a comma or into bullets; a key that only starts the next line is not part of it."""
    if start - list_end > _CONTEXT_LENGTH or not _LIST_SEPARATOR.fullmatch(text, list_end, start):
        return False
    first_line, *wrapped = text[list_end:start].split("\n")
    if not wrapped:
        return True
    return len(wrapped) == 1 and bool(first_line.strip(" \r]>") or wrapped[0].strip("[<"))


def _parse_context(text: str, start: int) -> _Context:
    if start <= _CONTEXT_LENGTH and _SUBJECT_PREFIX.fullmatch(text, 0, start):
        return _TICKET_EXPECTED
    *earlier, line = text[max(0, start - _CONTEXT_LENGTH) : start].split("\n")
    if earlier and not line.strip(" \t*-[<"):
        line = earlier[-1] + " " + line
    if "://" in line and (url := _URL_BEFORE.search(line)):
        context = _parse_preceding_text(line[: url.start()])
        return _Context(context.relation, expects_ticket=url[0].endswith(("/browse/", "/issue/", "/issues/")))
    return _parse_preceding_text(line)


@wrap_with_cache
def _parse_preceding_text(line: str) -> _Context:
    clause = line.lower().rpartition(". ")[2].rpartition(", ")[2]
    words = _WORD.findall(clause)[-5:]
    expects_ticket = clause == "[" or clause.endswith(" [")  # But not table[SIZE-1].
    while words and (words[-1] in _TICKET_NOUNS or words[-1] == "the"):
        expects_ticket |= words.pop() != "the"
    if words[-2:] == ["part", "of"] or words[-1:] == ["towards"]:
        return _Context("partial", expects_ticket=True)
    is_partial = bool(words) and _is_partial_word(words[-1])
    if is_partial:
        words.pop()
    if words and _is_resolving_verb(words[-1]):
        if _NEGATIONS.intersection(words[-3:]):
            return _TICKET_EXPECTED
        is_partial = is_partial or any(map(_is_partial_word, words[-2:-1]))
        return _Context("partial" if is_partial else "resolves", expects_ticket=True)
    return _TICKET_EXPECTED if expects_ticket or _REFERENCE_WORDS.intersection(words[-2:]) else _PROSE


@wrap_with_cache
def _is_resolving_verb(word: str) -> bool:
    return word in _SHORT_RESOLVING_VERBS or bool(get_close_matches(word, _RESOLVING_VERBS, 1, _MIN_SIMILARITY))


@wrap_with_cache
def _is_partial_word(word: str) -> bool:
    return bool(get_close_matches(word, _PARTIAL_WORDS, 1, _MIN_SIMILARITY))
