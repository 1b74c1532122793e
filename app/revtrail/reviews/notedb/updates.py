"""Parses a commit of a change's meta ref into its actor, message body and footers."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from revtrail.git.log import RawCommit
from revtrail.reviews.models import Account, NameOrigin

_ACCOUNT_EMAIL = re.compile(r"([0-9]{1,9})@(\S{1,100})")
_IDENT = re.compile(r"([^<>]*)<([^<>]*)>")
_FOOTER = re.compile(r"^([A-Za-z0-9-]+):(.*)$", re.MULTILINE)
_NUMBER = re.compile(r"[0-9]{1,9}")
_LABEL = re.compile(
    r"(?:-(?P<removed>[\w-]+)|(?P<label>[\w-]+)=(?P<value>[+-]?[0-9]{1,4}))"
    r"(?:, [0-9a-f]+\b)?"  # The vote's UUID
    r"(?: (?P<voter>[^<>]*<[^<>]*>)(?:,[^<>]*<[^<>]*>)?)?"  # The voter, then the real user
    r'(?::"(?P<tag>.*)")?'
)


class MalformedChangeError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Update:
    sha: str
    time: int
    # None when the server itself acted.
    actor: Account | None
    body: str
    # By lower-cased key.
    footers: Mapping[str, Sequence[str]]

    def get_footers(self, key: str) -> Sequence[str]:
        return self.footers.get(key, ())

    def get_last_footer(self, key: str) -> str | None:
        values = self.footers.get(key)
        return values[-1] if values else None


@dataclass(frozen=True, slots=True)
class LabelLine:
    label: str
    # 0 for a removal.
    value: int
    voter: Account | None
    tag: str | None


def parse_update(commit: RawCommit) -> Update:
    _title, _, rest = commit.message.partition("\n\n")
    # Only the last paragraph has footers: the body is user input, which may imitate them.
    body, _, last_paragraph = rest.rstrip("\n").rpartition("\n\n")
    footers = defaultdict(list)
    for key, value in _FOOTER.findall(last_paragraph):
        footers[key.lower()].append(value.strip())
    actor = _parse_account_email(commit.author_name, commit.author_email)
    return Update(commit.sha, commit.committer_time, actor, body.strip("\n"), footers)


def build_gerrit_account(number: int, server: str, name: str = "") -> Account:
    placeholder = f"Gerrit User {number}"
    origin = NameOrigin.NONE if name in ("", placeholder) else NameOrigin.RECORDED
    return Account(f"gerrit:{number}@{server}", name or placeholder, name_origin=origin)


def _parse_account_email(name: str, email: str) -> Account | None:
    match = _ACCOUNT_EMAIL.fullmatch(email)
    return build_gerrit_account(int(match[1]), match[2], name.strip()) if match else None


def find_account(ident: str) -> Account | None:
    match = _IDENT.fullmatch(ident)
    return _parse_account_email(match[1], match[2]) if match else None


def parse_account(ident: str) -> Account:
    if account := find_account(ident):
        return account
    raise MalformedChangeError("a footer names no valid account")


def parse_number(text: str, footer_name: str) -> int:
    if not _NUMBER.fullmatch(text):
        raise MalformedChangeError(f"its {footer_name} footer is missing or not a number")
    return int(text)


def parse_label(line: str) -> LabelLine:
    if not (match := _LABEL.fullmatch(line)):
        raise MalformedChangeError("a Label footer cannot be read")
    voter = parse_account(match["voter"]) if match["voter"] else None
    return LabelLine(match["removed"] or match["label"], int(match["value"] or 0), voter, match["tag"])
