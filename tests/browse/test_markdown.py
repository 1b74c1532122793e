import re

import lxml.html
import nh3
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from revtrail.browse.html_filter import ALLOWED_ATTRIBUTES
from revtrail.browse.markdown import INVALID_LINK, parse_markdown

BASE = "/repo/+/main/"


def render_html(text, directory="docs"):
    return parse_markdown(text.encode(), directory).render_html(BASE, lambda path: f"inlined:{path}").strip()


def select_nodes(text, xpath):
    return lxml.html.fragment_fromstring(render_html(text), create_parent=True).xpath(xpath)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("~~gone~~ ~kept~", "<p><del>gone</del> ~kept~</p>"),
        (
            "see https://example.org/a.",
            '<p>see <a href="https://example.org/a">https://example.org/a</a>.</p>',
        ),
        ("--", "<hr>"),
        ("<br>\nshown", "<br>\nshown"),
        ("a <b onclick=x>bold</b> word", "<p>a <b>bold</b> word</p>"),
        ("<script>alert(1)</script>", "&lt;script&gt;alert(1)&lt;/script&gt;"),
        ("<iframe></iframe>", "&lt;iframe&gt;&lt;/iframe&gt;"),
        ("<!-- hidden -->\n\nshown", "<p>shown</p>"),
        ("one<br/>_two_<HR>", "<p>one<br><em>two</em></p><hr>"),
        ('<a name="_x_"></a><a id=y></a>', '<p><a name="_x_"></a><a name="y"></a></p>'),
        (
            '<div id="main" class="badge" style="color: red" align=center>a',
            '<div align="center"><a name="main"></a>a\n</div>',
        ),
        ('<code class="language-c badge">a</code>', "<p><code>a</code></p>"),
        ("</div></main></body>a", "a"),
        ("<form><input name=password>a</form>", "a"),
        ("<details open><summary>a</summary>b</details>", '<details open=""><summary>a</summary>b</details>'),
        ("<ul><li>a<li>b</ul>", "<ul><li>a</li><li>b</li></ul>"),
        pytest.param(f"<div>&#{'9' * 5000};</div>", "<div>\ufffd</div>", id="oversized-reference"),
        ("`<br>` and \\<br>", "<p><code>&lt;br&gt;</code> and &lt;br&gt;</p>"),
        ("\ufeff*a*\r\n", "<p><em>a</em></p>"),
    ],
)
def test_markdown_renders_expected_html(text, html):
    assert render_html(text) == html


def test_tables_align_without_inline_style():
    assert select_nodes("| a | b |\n|:-:|--:|\n| 1 | 2 |", "//td/@align") == ["center", "right"]


def test_fenced_code_is_highlighted_and_keeps_its_text():
    [code] = select_nodes("```c++\nint a = b < 1; // <br>\n```", "//pre/code")
    assert code.text_content() == "int a = b < 1; // <br>"
    assert code.xpath("span[starts-with(@class, 'hl-')]")


@pytest.mark.parametrize(
    ("target", "href"),
    [
        ("https://example.org/?a=1&b=2", "https://example.org/?a=1&b=2"),
        ("//example.org/x", "//example.org/x"),
        ("mailto:mira@example.org", "mailto:mira@example.org"),
        ("git://example.org/r", "git://example.org/r"),
        ("#Usage", "#Usage"),
        ("other.md#Part", f"{BASE}docs/other.md#Part"),
        ("./a/../b%20c.md", f"{BASE}docs/b%20c.md"),
        ("/LICENSE", f"{BASE}LICENSE"),
        ("..", BASE),
        ("../../x", INVALID_LINK),
        ("/../x", INVALID_LINK),
        ("%2E%2E/%2E%2E/x", INVALID_LINK),
        ("javascript:alert(1)", INVALID_LINK),
        ("ftp://example.org/", INVALID_LINK),
        ("data:image/png;base64,AAAA", INVALID_LINK),
    ],
)
def test_link_targets_are_resolved_or_rejected(target, href):
    assert select_nodes(f"[text]({target})", "//a/@href") == [href]


def test_image_sources_resolve_to_web_urls_or_repository_paths():
    sources = select_nodes("![](https://example.org/a.png) ![](../b.png) ![](/c.png)", "//img/@src")
    assert sources == ["https://example.org/a.png", "inlined:b.png", "inlined:c.png"]


def test_raw_html_urls_are_resolved_like_markdown_urls():
    text = (
        '<div align="center">\n<a title="t" href="a.md"><picture><source srcset="https://example.org/dark.png">'
        '<img width=80 src="../logo.png"></picture></a>\n<a href=" javascript:x"><img src=https://example.org/a.png></a>'
    )
    assert select_nodes(text, "//a/@href") == [f"{BASE}docs/a.md", INVALID_LINK]
    assert [dict(image.attrib) for image in select_nodes(text, "//a/img")] == [
        {"src": "inlined:logo.png", "alt": "", "width": "80"},
        {"src": "https://example.org/a.png", "alt": ""},
    ]


def test_raw_html_heading_has_anchor_and_is_title():
    text = '<h1 align="center">Tensor <em>Kernels</em></h1>'
    assert select_nodes(text, "//h1[@align='center']/a[@class='heading-link']/@name") == ["Tensor-Kernels"]
    assert parse_markdown(text.encode(), "").title == "Tensor Kernels"


def test_unclosed_link_is_not_repeated_in_later_paragraphs():
    assert len(select_nodes('<div><a href="a.md"></div>\n\n' + "text\n\n" * 50, "//a")) == 1


def test_image_outside_table_cell_keeps_its_source():
    text = "<table><tr><td><img src=a.png alt=a></td></tr><img src=b.png alt=b></table>"
    sources = {image.get("alt"): image.get("src") for image in select_nodes(text, "//img")}
    assert sources == {"a": "inlined:docs/a.png", "b": "inlined:docs/b.png"}


def test_deep_nesting_is_flattened_and_keeps_text():
    text = "<div>" * 5000 + "text"
    assert len(select_nodes(text, "//div/div")) == 100
    assert "text" in render_html(text)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# Café *au* lait!", ["Cafe-au-lait"]),
        ("# a, b & c", ["a_b-c"]),
        ("# a\n## x\n# b\n## x", ["a", "a-x", "b", "b-x"]),
        ("# a\n## x\n## x\n# a x 1", ["a", "a-x-2", "a-x-3", "a-x-1"]),
    ],
)
def test_heading_anchors_follow_gitiles_rules(text, names):
    assert select_nodes(text, "//a[@class='heading-link']/@name") == names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("# Café *au* lait!", ["café-au-lait"]),
        ("# A, b & `c_d` (v1.2)", ["a-b--c_d-v12"]),
        ("# 使用 方法", ["使用-方法"]),
        ("# Usage\n# Usage\n# Usage 1", ["usage", "usage-1", "usage-1-1"]),
        ("# 🚀 Start", ["-start"]),
    ],
)
def test_headings_have_github_anchors(text, names):
    for heading, name in zip(select_nodes(text, "//h1"), names, strict=True):
        assert name in heading.xpath("a/@name")


def test_heading_has_lowercase_gitiles_anchor():
    assert "a_b" in select_nodes("# A, b", "//a/@name")


@pytest.mark.parametrize(
    ("text", "css_class", "paragraphs"),
    [
        ("> [!IMPORTANT]\n> **Name** change", "alert alert-important", ["Important", "Name change"]),
        ("> [!note]  \n> One\n>\n> Two", "alert alert-note", ["Note", "One", "Two"]),
        ("> [!TIP]\r\n>\r\n> One", "alert alert-tip", ["Tip", "One"]),
        ("- a\n\n> [!WARNING]\n> One", "alert alert-warning", ["Warning", "One"]),
        ("> [!NOTE] on one line", None, ["[!NOTE] on one line"]),
        ("> [!OTHER]\n> One", None, ["[!OTHER]\nOne"]),
        ("- > [!NOTE]\n  > Nested", None, ["[!NOTE]\nNested"]),
    ],
)
def test_top_level_block_quote_with_marker_is_alert(text, css_class, paragraphs):
    [quote] = select_nodes(text, "//blockquote")
    assert (quote.get("class"), [paragraph.text_content() for paragraph in quote]) == (css_class, paragraphs)


def test_table_of_contents_omits_single_title_and_deep_headings():
    text = "# Title\n\n[TOC]\n\n## One\n### Two\n#### Three"
    assert select_nodes(text, "//nav//a/@href") == ["#One", "#Two"]
    assert parse_markdown(text.encode(), "").title == "Title"


FRAGMENTS = [
    *[
        "<",
        ">",
        '"',
        "'",
        "\n",
        "\n\n",
        " ",
        "[",
        "](",
        ")",
        "![",
        "`",
        "```c\n",
        "# ",
        "|",
        "\\",
        "&#x2e1b;",
    ],
    *["<br>", '<a name="x"></a>', "<script>", "<img src=x onerror=y>", "javascript:x", "\ufdd1", "\u2e1bbr"],
    *['<img src="', "a.png", "http://example.org/", "[TOC]", "\0", "> [!NOTE]\n"],
    *["<a href=", "<div ", "</div>", "<table>", "<td>", "<svg>", "<h1>", " style=", " id=", "<!--", "-->", "\ufdd0"],
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join))
def test_markdown_never_renders_active_content(text):
    for element in select_nodes(text, "//*"):
        assert element.tag not in ("script", "style", "iframe", "form")
        assert set(element.attrib) <= {"align", "alt", "class", "href", "name", "src", "start", "title"}
        assert element.get("href", BASE).startswith((BASE, "http://", "#", "about:invalid", "mailto:"))


TAGS = [f"<{slash}{tag}>" for tag in ALLOWED_ATTRIBUTES for slash in ("", "/")]


@example("<li><div><table><li>x</li></table></div></li>")
@example("<dd><div><table><dd>x</dd></table></div></dd>")
@given(st.lists(st.sampled_from([*TAGS, "x", " ", "\n\n"]), max_size=30).map("".join))
def test_rendered_tags_are_unchanged_by_second_parse(text):
    page = render_html(text)
    reparsed = nh3.clean(page, tags=set(ALLOWED_ATTRIBUTES))
    assert re.findall(r"</?\w+", reparsed) == re.findall(r"</?\w+", page)
