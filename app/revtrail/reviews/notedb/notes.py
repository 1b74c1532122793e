"""Parses the inline comments in a note of a change's meta ref."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

from revtrail.reviews.models import Comment, CommentRange, Source
from revtrail.reviews.notedb.updates import build_gerrit_account

_Number = Annotated[int, Field(ge=0, lt=2**31)]


class _CamelCaseSchema(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _KeySchema(_CamelCaseSchema):
    uuid: str = Field(max_length=200)
    filename: str
    patch_set_id: _Number


class _AuthorSchema(_CamelCaseSchema):
    id: _Number


class _RangeSchema(_CamelCaseSchema):
    start_line: _Number
    start_char: _Number
    end_line: _Number
    end_char: _Number


class _CommentSchema(_CamelCaseSchema):
    key: _KeySchema
    author: _AuthorSchema
    written_on: datetime
    line_nbr: _Number = 0
    range: _RangeSchema | None = None
    side: int = Field(default=1, ge=-1000, le=1)
    message: str = ""
    parent_uuid: str | None = None
    unresolved: bool = False
    tag: str | None = None
    server_id: str | None = Field(default=None, max_length=100)

    @field_validator("written_on", mode="before")
    @classmethod
    def _read_older_format(cls, value: object) -> object:
        """Parse Gson's format. Java 9 added a comma after the year, and Java 20 a narrow space before AM or PM."""
        if isinstance(value, str) and value.endswith(("AM", "PM")):
            return datetime.strptime(value.replace(",", ""), "%b %d %Y %I:%M:%S %p").replace(tzinfo=UTC)
        return value


class _NoteSchema(_CamelCaseSchema):
    comments: list[_CommentSchema] = []


def parse_note(note: bytes, server: str) -> list[Comment]:
    """Return the comments in `note`. `server` is the default server id. Raises `ValueError` for another format."""
    return [_convert_comment(comment, server) for comment in _NoteSchema.model_validate_json(note).comments]


def _convert_comment(comment: _CommentSchema, server: str) -> Comment:
    written, span = comment.written_on, comment.range
    return Comment(
        id=comment.key.uuid,
        patch_set=comment.key.patch_set_id,
        author=build_gerrit_account(comment.author.id, comment.server_id or server),
        time=int(written.replace(tzinfo=written.tzinfo or UTC).timestamp()),
        text=comment.message,
        source=Source.GERRIT,
        path=comment.key.filename,
        line=comment.line_nbr,
        span=CommentRange(span.start_line, span.start_char, span.end_line, span.end_char) if span else None,
        side=comment.side,
        parent_id=comment.parent_uuid,
        unresolved=comment.unresolved,
        tag=comment.tag,
    )
