"""Parses README.md, CONTRIBUTING.md and the pages under docs/."""

import re
from functools import cache
from pathlib import Path

import cmarkgfm
import lxml.html

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "CONTRIBUTING.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]


@cache
def render_doc(page):
    return lxml.html.fromstring(cmarkgfm.github_flavored_markdown_to_html((ROOT / page).read_text()))


def get_examples(page, language):
    return [block.text_content() for block in render_doc(page).xpath("//pre[@lang=$lang]", lang=language)]


def get_code_lines(page):
    """Return the lines of all code blocks and inline code in `page`."""
    texts = (code.text_content().replace("\\\n", " ") for code in render_doc(page).xpath("//code"))
    return [line for text in texts for line in text.splitlines()]


def get_anchors(page):
    """Return the heading anchors of `page`, as GitHub generates them."""
    headings = (heading.text_content().lower() for heading in render_doc(page).xpath("//h1 | //h2 | //h3 | //h4"))
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}
