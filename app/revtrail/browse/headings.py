"""The heading anchors and the table of contents of rendered Markdown.

A heading gets both Gitiles' anchor and GitHub's, so that links written for either site work.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_ACCENTS = re.compile("[\u0300-\u036f]")
_NON_ALPHANUMERIC = re.compile(r"[^A-Za-z0-9]+")
# These match the output of `filter_html`, in which every `<` starts a tag.
_HEADING = re.compile(r"<h([1-6])([^>]*)>(.*?)</h\1>", re.DOTALL)
_TAG = re.compile(r"<[^>]*>")
# Letters, marks, decimal and letter numbers, and connectors such as the underscore.
_GITHUB_SLUG_CATEGORIES = ("L", "M", "Nd", "Nl", "Pc")
_MAX_TOC_LEVEL = 3


class Heading(NamedTuple):
    level: int
    text: str
    anchor: str = ""


def _build_gitiles_slug(text: str) -> str:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", text.strip()))
    return _NON_ALPHANUMERIC.sub(lambda run: "-" if run[0][0].isspace() else "_", plain).rstrip("-_")


def _build_gitiles_names(headings: Sequence[Heading]) -> list[str]:
    """Return a unique anchor name for each heading. Duplicates get their parents' titles, and then a number."""
    slugs = [_build_gitiles_slug(heading.text) for heading in headings]
    name_counts = Counter(slugs)
    names = []
    parents: list[Heading] = []
    for heading, slug in zip(headings, slugs, strict=True):
        parents = [parent for parent in parents if parent.level < heading.level] + [heading]
        is_unique = name_counts[slug] == 1
        names.append(slug if is_unique else _build_gitiles_slug(" ".join(parent.text for parent in parents)))
    name_counts = Counter(names)
    suffix_numbers: Counter[str] = Counter()
    for index, name in enumerate(names):
        if name_counts[name] > 1:
            suffix_numbers[name] += 1
            while f"{name}-{suffix_numbers[name]}" in name_counts:
                suffix_numbers[name] += 1
            names[index] = f"{name}-{suffix_numbers[name]}"
    return names


def _is_github_slug_character(character: str) -> bool:
    return character in " -" or unicodedata.category(character).startswith(_GITHUB_SLUG_CATEGORIES)


def _build_github_names(headings: Sequence[Heading]) -> list[str]:
    """Return a unique anchor name for each heading. A duplicate gets a number, starting at 1."""
    names: dict[str, None] = {}
    suffix_numbers: Counter[str] = Counter()
    for heading in headings:
        name = slug = "".join(filter(_is_github_slug_character, heading.text.lower())).replace(" ", "-")
        while name in names:
            suffix_numbers[slug] += 1
            name = f"{slug}-{suffix_numbers[slug]}"
        names[name] = None
    return list(names)


def _assign_anchor_names(headings: Sequence[Heading]) -> list[list[str]]:
    """Return each heading's anchor names. A name that several schemes produce belongs to the first scheme."""
    gitiles_names = _build_gitiles_names(headings)
    names_by_heading: list[list[str]] = [[] for _ in headings]
    used_names = {""}
    for scheme in (gitiles_names, _build_github_names(headings), [name.lower() for name in gitiles_names]):
        for names, name in zip(names_by_heading, scheme, strict=True):
            if name not in used_names:
                used_names.add(name)
                names.append(name)
    return names_by_heading


def add_heading_anchors(page: str) -> tuple[str, list[Heading]]:
    """Return `page`, which is the output of `filter_html`, with anchors, and its headings."""
    headings = [
        Heading(int(level), html.unescape(_TAG.sub("", body)).strip()) for level, _, body in _HEADING.findall(page)
    ]
    names_by_heading = _assign_anchor_names(headings)
    remaining_names = iter(names_by_heading)

    def add_anchors(heading: re.Match[str]) -> str:
        if not (names := next(remaining_names)):
            return heading[0]
        # `name`, not `id`, so that a document cannot clobber the ids of the enclosing page.
        link = f'<a class="heading-link" name="{names[0]}" href="#{names[0]}" title="Link to this section"></a>'
        aliases = "".join(f'<a name="{name}"></a>' for name in names[1:])
        return f"<h{heading[1]}{heading[2]}>{link}{aliases}{heading[3]}</h{heading[1]}>"

    return _HEADING.sub(add_anchors, page), [
        heading._replace(anchor=names[0] if names else "")
        for heading, names in zip(headings, names_by_heading, strict=True)
    ]


def build_table_of_contents(headings: Sequence[Heading]) -> str:
    top_level = 2 if sum(heading.level == 1 for heading in headings) <= 1 else 1
    items = "".join(
        f'<li class="depth-{level - top_level}"><a href="#{anchor}">{html.escape(text)}</a></li>'
        for level, text, anchor in headings
        if top_level <= level <= _MAX_TOC_LEVEL
    )
    return f'<nav class="contents"><strong>Contents</strong><ul>{items}</ul></nav>' if items else ""
