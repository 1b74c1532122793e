import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lxml import html

from revtrail.release_notes.markdown import escape_text

FRAGMENTS = [
    *"\\`*_[]()<>&~|$#!+-=.:@ \n\t1aé",
    *("**", "``", "    ", "1. ", "2) ", "---", "[ ] ", "&amp;", "<b>", "<!--", "[a](b)", "![a](b)", "[^1]"),
    *("https://example.org/a", "www.example.org", "a@example.org", "@name", "#12", "mailto:a@example.org"),
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=8).map("".join).filter(str.strip))
@example("`a@example.org`")
def test_escaped_text_renders_as_same_text(text):
    page = cmarkgfm.github_flavored_markdown_to_html(f"- {escape_text(text)} (end)", Options.CMARK_OPT_UNSAFE)
    document = html.fromstring(page)
    assert [element.tag for element in document.iter() if element.tag != "code"] == ["ul", "li"]
    assert document.text_content().strip() == f"{' '.join(text.split())} (end)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Use std::min in batch_index (v1.2)", "Use std::min in batch_index (v1.2)"),
        ("Thank @name, and close #12.", "Thank `@name`, and close `#12`."),
        ("Add :tada: support", "Add \\:tada: support"),
        ("One\r\n# Two\x1b[31m\u202e", "One \\# Two \\[31m"),
    ],
)
def test_escape_text_changes_only_syntax(text, expected):
    assert escape_text(text) == expected
