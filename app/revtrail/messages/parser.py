"""Parses a commit message: its review metadata, and the commits that it reverts or was cherry-picked from."""

import re
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from revtrail.messages.conventional import ConventionalCommit, parse_conventional_commit
from revtrail.messages.identities import Identity, normalize_email, parse_identity, wrap_with_cache
from revtrail.messages.tickets import Ticket, parse_tickets
from revtrail.messages.trailers import Trailer, parse_trailers

_CHANGE_ID = re.compile(r"I[0-9a-fA-F]{8,64}\b")
_LINK = re.compile(r"https?://(?:[^\s/?#@]*+@)?([\w.-]++|\[[0-9a-f:]++\])(?::\d++)?([/?#]\S*+)?(?!\S)", re.I)
# After the number, only a patch set may follow. Nine digits fit a database's integer.
_NUMBER_AFTER_PROJECT = re.compile(r"/(?:\+|pull|merge_requests)/([0-9]{1,9})(?![^/?#])")
_NUMBER_AT_END = re.compile(r"/([0-9]{1,9})(?:/[0-9]+)?/?(?:[?#]|$)")
# Placeholder values that a message template contains when there is no reviewer or tester.
_PLACEHOLDER = re.compile(
    r"\W*+(?:(?:none|nobody|no[ -]?one|n/?a|tb[adr]|todo|pending|not \w++|un(?:tested|reviewed))\W*+)?", re.I
)
_APPROVER_ROLES = ("reviewers", "testers")
_ROLES = {
    "reviewed-by": "reviewers",
    "tested-by": "testers",
    "signed-off-by": "signoffs",
    "co-authored-by": "coauthors",
    "co-developed-by": "coauthors",
    "comments-addressed": "comments_addressed",
    "benchmark": "benchmarks",
}


class Revert(NamedTuple):
    """The reverted commit, as far as the message identifies it. `sha` may be abbreviated."""

    sha: str | None
    subject: str | None
    change_id: str | None


_SHA = r"[0-9a-f]{7,40}\b"
_FULL_CHANGE_ID = r"I[0-9a-f]{40}\b"
# The statement must start a line or a sentence: "we may have to revert commit X" and quoted text are not reverts.
_REVERT = re.compile(
    rf"""
    ^[ \t*-]*+Revert[ ]"(?P<heading>.+)"(?:[ ]\(\#\d+\))?[ \t\r]*+$
    | (?:^[ \t*-]*+|\.[ ])
        (?:This\s(?:(?:commit|change|patch)\s)?reverts|(?-i:R)evert(?:s|ing)?)
        \s++(?:(?:commit|change)s?:?\s++)?
        (?P<ids>(?:{_SHA}|{_FULL_CHANGE_ID})(?:(?:,\s*+(?:and\s++)?|\s++and\s++)(?:{_SHA}|{_FULL_CHANGE_ID}))*+)
        (?:\s\(?"(?P<title>[^\n]{{1,300}})"|\s\((?P<reference>[^\n]{{1,300}}),[ ]\d{{4}}-\d\d-\d\d\))?
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE | re.ASCII,
)
_ID = re.compile(rf"{_FULL_CHANGE_ID}|{_SHA}", re.IGNORECASE)
_QUOTED_SUBJECTS = re.compile(r'(?:Revert )?"(.+)"(?: \(#\d+\))?')
_SUBJECT_SEPARATOR = re.compile(r'"(?:,? and|,) "')
# The footer that the Conventional Commits FAQ recommends for a revert.
_REFS_FOOTER = re.compile(rf"^Refs: ((?:{_SHA}[, ]*+)++)\r?$", re.IGNORECASE | re.MULTILINE)
_QUOTED_CHANGE_ID = re.compile(rf"^> ?Change-Id: ({_FULL_CHANGE_ID})", re.MULTILINE)
_CHERRY_PICK = re.compile(rf"^[ \t]*+[(\[]?cherry[ -]picked from (?:commit )?({_SHA})", re.IGNORECASE | re.MULTILINE)
_QUOTED_LINE = re.compile(r"^>.*", re.MULTILINE)


def parse_reverts(text: str, conventional: ConventionalCommit | None) -> list[Revert]:
    """Return the commits that `text` reverts. `conventional` is the result of `parse_conventional_commit(text)`."""
    # The reverted subjects that no id has followed yet.
    subjects = deque(_parse_reverted_subjects(conventional))
    if not subjects and "evert" not in text:
        return []
    reverts = []
    statements = list(_REVERT.finditer(_QUOTED_LINE.sub("", text)))
    if subjects and not statements and (footer := _REFS_FOOTER.search(text)):
        return [Revert(sha.lower(), None, None) for sha in dict.fromkeys(_ID.findall(footer[1]))]
    for match in statements:
        if match["heading"]:
            reverts += [Revert(None, subject, None) for subject in subjects if subject != match["heading"]]
            subjects = deque([match["heading"]])
            continue
        title = match["title"] or match["reference"]
        for name in _ID.findall(match["ids"]):
            subject, title = subjects.popleft() if subjects else title, None
            is_change_id = name[0] in "Ii"
            reverts.append(Revert(None, subject, name) if is_change_id else Revert(name.lower(), subject, None))
    reverts += [Revert(None, subject, None) for subject in subjects]
    # Gerrit can quote the complete message of the reverted commit.
    if len(reverts) == 1 and (quoted := _QUOTED_CHANGE_ID.findall(text)):
        return [reverts[0]._replace(change_id=reverts[0].change_id or quoted[-1])]
    return list(dict.fromkeys(reverts))


def _parse_reverted_subjects(conventional: ConventionalCommit | None) -> list[str]:
    """Return the subjects in `revert: "A" and "B"`, or the description of `revert: A`."""
    if not conventional or conventional.type != "revert":
        return []
    quoted = _QUOTED_SUBJECTS.fullmatch(conventional.description)
    return _SUBJECT_SEPARATOR.split(quoted[1]) if quoted else [conventional.description]


def parse_cherry_picks(text: str) -> list[str]:
    if "icked from" not in text:
        return []
    return list(dict.fromkeys(sha.lower() for sha in _CHERRY_PICK.findall(text)))


class ReviewLink(NamedTuple):
    url: str
    host: str
    number: int | None


@dataclass(slots=True)
class Message:
    subject: str
    trailers: list[Trailer]
    change_id: str | None
    # The last is the primary one.
    reviews: list[ReviewLink]
    reviewers: list[Identity]
    testers: list[Identity]
    signoffs: list[Identity]
    coauthors: list[Identity]
    comments_addressed: list[Identity]
    benchmarks: list[Identity]
    tickets: list[Ticket]
    reverts: list[Revert]
    cherry_picks: list[str]
    conventional: ConventionalCommit | None


def parse_message(
    text: str, ticket_projects: frozenset[str] = frozenset(), issue_project: str | None = None
) -> Message:
    """Parse the commit message `text`. `ticket_projects` and `issue_project` are passed to `parse_tickets`."""
    text = text.removeprefix("\ufeff").lstrip()
    trailers = parse_trailers(text)
    conventional = parse_conventional_commit(text)
    change_id = None
    reviews: dict[str, ReviewLink] = {}
    people: dict[str, dict[str, Identity]] = {role: {} for role in _ROLES.values()}
    for key, value in trailers:
        key = key.lower()
        if role := _ROLES.get(key):
            person_key, person = _parse_person(value)
            if role in _APPROVER_ROLES and not person.email and _PLACEHOLDER.fullmatch(person.name.partition("(")[0]):
                continue
            # "Benchmark: 12% faster" is not an identity.
            if person.email or (person.name and key.endswith("-by")):
                people[role].setdefault(person_key, person)
        elif key == "change-id" and (match := _CHANGE_ID.match(value)):
            change_id = match[0]
        elif key == "reviewed-on" and (link := parse_review_link(value)):
            reviews.pop(link.url, None)
            reviews[link.url] = link
    return Message(
        subject=text.partition("\n")[0].rstrip(),
        trailers=trailers,
        change_id=change_id,
        reviews=list(reviews.values()),
        reviewers=list(people["reviewers"].values()),
        testers=list(people["testers"].values()),
        signoffs=list(people["signoffs"].values()),
        coauthors=list(people["coauthors"].values()),
        comments_addressed=list(people["comments_addressed"].values()),
        benchmarks=list(people["benchmarks"].values()),
        tickets=parse_tickets(text, ticket_projects, issue_project),
        reverts=parse_reverts(text, conventional),
        cherry_picks=parse_cherry_picks(text),
        conventional=conventional,
    )


def parse_review_link(text: str) -> ReviewLink | None:
    """Parse the HTTP(S) URL at the start of `text`. The returned host is in lower case and has no port."""
    link = _LINK.match(text)
    if not link:
        return None
    path = link[2] or ""
    number = _NUMBER_AFTER_PROJECT.search(path) or _NUMBER_AT_END.search(path)
    return ReviewLink(link[0], link[1].lower(), int(number[1]) if number else None)


@wrap_with_cache
def _parse_person(value: str) -> tuple[str, Identity]:
    """Return a deduplication key and the identity in `value`."""
    person = parse_identity(value).identity
    return normalize_email(person.email or person.name), person
