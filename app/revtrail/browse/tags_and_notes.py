"""Reads annotated tags and notes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from revtrail.browse.trees import find_entry
from revtrail.formatting import to_datetime
from revtrail.git.command import Git
from revtrail.git.objects import MissingObjectError, ObjectTooLargeError, read_object, read_tree_id
from revtrail.history.refs import Ref

_MAX_ANNOTATION_BYTES = 1024 * 1024
_MAX_NESTED_TAGS = 20
_TAGGER = re.compile(r"(?P<identity>.*>)(?: (?P<time>\d+) (?P<sign>[+-])(?P<hours>\d\d)(?P<minutes>\d\d))?")
_SIGNATURE = re.compile(r"^-----BEGIN (?:PGP SIGNATURE|SSH SIGNATURE|SIGNED MESSAGE)-----$", re.MULTILINE)


@dataclass(frozen=True)
class Tag:
    id: str
    name: str
    object: str
    tagger: str | None
    tagged_at: datetime | None
    message: str


def read_tags(git: Git, ref: Ref | None) -> list[Tag]:
    """Return the chain of tag objects from `ref` to its commit."""
    tags: list[Tag] = []
    if ref is None:
        return tags
    oid = ref.target
    with suppress(MissingObjectError, ObjectTooLargeError):
        while oid != ref.peeled and len(tags) < _MAX_NESTED_TAGS:
            tags.append(_parse_tag(oid, read_object(git, oid, _MAX_ANNOTATION_BYTES).data))
            oid = tags[-1].object
    return tags


def _parse_tag(oid: str, data: bytes) -> Tag:
    head, _, message = data.decode(errors="replace").partition("\n\n")
    fields = {key: value for key, _, value in (line.partition(" ") for line in reversed(head.split("\n")))}
    tagger = _TAGGER.match(fields.get("tagger", ""))
    return Tag(
        id=oid,
        name=fields.get("tag", ""),
        object=fields["object"],
        tagger=tagger["identity"] if tagger else None,
        tagged_at=_parse_tag_time(tagger) if tagger and tagger["time"] else None,
        message=_SIGNATURE.split(message)[0],
    )


def _parse_tag_time(tagger: re.Match[str]) -> datetime | None:
    offset = int(tagger["hours"]) * 60 + int(tagger["minutes"])
    try:
        return to_datetime(int(tagger["time"]), -offset if tagger["sign"] == "-" else offset)
    except ValueError, OverflowError, OSError:  # Git stores any number as a date.
        return None


def read_note(git: Git, notes_commit: str | None, sha: str) -> str | None:
    """Return the note of commit `sha`. Its path is the sha, split into any number of two-digit directories."""
    if not notes_commit:
        return None
    with suppress(MissingObjectError, ObjectTooLargeError):
        tree = read_tree_id(git, notes_commit)
        while sha and (entry := find_entry(git, tree, sha) or find_entry(git, tree, sha[:2])):
            if not entry.is_directory:
                return read_object(git, entry.id, _MAX_ANNOTATION_BYTES).data.decode(errors="replace")
            tree, sha = entry.id, sha[2:]
    return None
