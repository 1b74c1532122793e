"""Reduces the HTML of a Markdown file to balanced elements with allowed attributes, in linear time.

nh3 remains the security boundary. It cannot be the first step, because an HTML5 parser takes quadratic time or memory
on deep nesting, on unclosed formatting elements and on a tag with many attributes.
"""

import html
import re
from html.parser import HTMLParser

_MAX_DEPTH = 100
_INLINE_TAGS = frozenset(
    {"a", "abbr", "b", "br", "code", "del", "em", "i", "img", "ins", "kbd", "s", "samp", "strong", "sub", "sup", "tt"}
)
_TEXT_BLOCK_TAGS = ("div", "h1", "h2", "h3", "h4", "h5", "h6", "p")
_VOID_TAGS = frozenset({"br", "hr", "img"})
# The attributes of each allowed tag, in the order in which they are written.
ALLOWED_ATTRIBUTES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_INLINE_TAGS, ()),
    **dict.fromkeys(("blockquote", "center", "dd", "dl", "dt", "hr", "li", "pre", "summary", "ul"), ()),
    **dict.fromkeys(("caption", "figcaption", "figure", "table", "tbody", "tfoot", "thead", "tr"), ()),
    **dict.fromkeys(_TEXT_BLOCK_TAGS, ("align",)),
    **dict.fromkeys(("td", "th"), ("align", "colspan", "rowspan")),
    "a": ("href", "name", "title"),
    "abbr": ("title",),
    "code": ("class",),
    "details": ("open",),
    "img": ("src", "alt", "title", "width", "height", "align"),
    "ol": ("start",),
}
# The block elements, other than `p`, whose end tag is implied by each start tag.
_IMPLIED_ENDS = {"li": {"li"}, "dd": {"dd", "dt"}, "dt": {"dd", "dt"}}
# An HTML5 parser moves any other content of these before the table. That reorders images, and can produce a tree that
# a browser parses differently, with an end tag that closes an element of the enclosing page.
_TABLE_CONTAINERS = frozenset({"table", "tbody", "tfoot", "thead", "tr"})
_PARENTS_BY_TABLE_PART = {
    **dict.fromkeys(("caption", "tbody", "tfoot", "thead"), frozenset({"table"})),
    "tr": _TABLE_CONTAINERS - {"tr"},
    **dict.fromkeys(("td", "th"), _TABLE_CONTAINERS),
}
_WHITESPACE = " \t\n\f\r"
_LANGUAGE_CLASS = re.compile(r"language-\S+")
# `html.unescape` raises ValueError for a number with thousands of digits.
_OVERSIZED_REFERENCE = re.compile(r"&#[0-9]{100,};?")


class _HtmlFilter(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.open_tags: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if parents := _PARENTS_BY_TABLE_PART.get(tag):
            if "table" in self.open_tags:
                while self.open_tags[-1] not in parents:
                    self.close_element()
                self._open_element(tag, attrs)
        elif tag in ALLOWED_ATTRIBUTES:
            while tag not in _INLINE_TAGS and self.open_tags and _is_ended_by_block(self.open_tags[-1], tag):
                self.close_element()
            if len(self.open_tags) < _MAX_DEPTH:
                self._open_implied_cell()
                self._open_element(tag, attrs)
                if tag in _TEXT_BLOCK_TAGS and (element_id := dict(attrs).get("id")):
                    self._open_element("a", [("name", element_id)])
                    self.close_element()

    def handle_endtag(self, tag: str) -> None:
        if tag in self.open_tags:
            while self.close_element() != tag:
                pass

    def handle_data(self, data: str) -> None:
        if data.strip(_WHITESPACE):
            self._open_implied_cell()
        self.parts.append(html.escape(data, quote=False))

    def _open_implied_cell(self) -> None:
        if self.open_tags and self.open_tags[-1] in _TABLE_CONTAINERS:
            self._open_element("td", [])

    def _open_element(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        self.parts.append(f"<{tag}{_format_attributes(tag, attributes)}>")
        if tag not in _VOID_TAGS:
            self.open_tags.append(tag)

    def close_element(self) -> str:
        """Close the innermost open element, and return its tag."""
        tag = self.open_tags.pop()
        self.parts.append(f"</{tag}>")
        return tag


def _is_ended_by_block(open_tag: str, block_tag: str) -> bool:
    return open_tag == "p" or open_tag in _INLINE_TAGS or open_tag in _IMPLIED_ENDS.get(block_tag, ())


def _format_attributes(tag: str, attributes: list[tuple[str, str | None]]) -> str:
    values = {name: (value or "").strip() for name, value in reversed(attributes)}
    values.setdefault("alt", "")
    # An `id` could clobber one of the enclosing page, and a class could imitate its components.
    if "id" in values:
        values.setdefault("name", values["id"])
    if not _LANGUAGE_CLASS.fullmatch(values.get("class", "")):
        values.pop("class", None)
    return "".join(f' {name}="{html.escape(values[name])}"' for name in ALLOWED_ATTRIBUTES[tag] if name in values)


def filter_html(page: str) -> str:
    """Return `page` without comments, or other tags and attributes than `ALLOWED_ATTRIBUTES`. URLs are not checked."""
    parser = _HtmlFilter()
    parser.feed(_OVERSIZED_REFERENCE.sub("\ufffd", page))
    parser.close()
    while parser.open_tags:
        parser.close_element()
    return "".join(parser.parts)
