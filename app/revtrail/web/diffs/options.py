"""Display options of a diff: parsed from the request, and serialized into links."""

from dataclasses import dataclass
from typing import Self

from flask import request

from revtrail.errors import InvalidInputError
from revtrail.web.diffs.rows import DiffRowRenderer, SplitRows, UnifiedRows
from revtrail.web.urls import encode_query

_LAYOUTS: dict[str, type[DiffRowRenderer]] = {"unified": UnifiedRows, "split": SplitRows}
_VIEW_COOKIE = "diff_view"


def parse_int_parameter(name: str, minimum: int) -> int | None:
    if not (text := request.args.get(name)):
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= minimum):
        raise InvalidInputError(f"“{name}” must be an integer from {minimum} to 999,999,999; got {text!r}.")
    return int(text)


@dataclass(frozen=True)
class DiffOptions:
    view: str
    # The view that applies if the URL has no `view` parameter.
    default_view: str
    ignore_whitespace: bool
    # The index of the only file to show.
    file: int | None
    full_file: bool
    page: int

    @classmethod
    def from_request(cls) -> Self:
        default_view = "split" if request.cookies.get(_VIEW_COOKIE) == "split" else "unified"
        if (view := request.args.get("view") or default_view) not in _LAYOUTS:
            raise InvalidInputError(f"“view” must be “unified” or “split”; got {view!r}.")
        file = parse_int_parameter("file", 0)
        return cls(
            view=view,
            default_view=default_view,
            ignore_whitespace=request.args.get("w") in ("", "1", "true", "yes", "on"),
            file=file,
            full_file=file is not None and request.args.get("context") == "all",
            page=parse_int_parameter("page", 1) or 1,
        )

    @property
    def layout(self) -> type[DiffRowRenderer]:
        return _LAYOUTS[self.view]

    def build_query(self, **overrides: str | int | None) -> str:
        """Return the query string for these options with `overrides` applied. A value of None removes a parameter."""
        parameters = {
            "view": self.view if self.view != self.default_view else None,
            "w": 1 if self.ignore_whitespace else None,
            "page": self.page if self.page > 1 else None,
            "file": self.file,
            "context": "all" if self.full_file else None,
            **overrides,
        }
        return encode_query(parameters) or "?"
