import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.browse.highlight import MAX_HIGHLIGHT_BYTES, detect_language, highlight_blob, highlight_code
from revtrail.git.command import Git


def strip_markup(markup):
    return html.unescape(re.sub(r'<span class="hl-\w+">|</span>', "", markup))


def highlight_file(source, name, content):
    source.create_commit(files={name: content})
    return highlight_blob(Git(source.path / ".git"), source.get_sha(f"HEAD:{name}"), name)


@pytest.mark.parametrize(
    ("path", "language"),
    [
        ("src/gemm.cl", "c"),
        ("arm_compute/Types.h", "cpp"),
        ("tests/SConscript", "python"),
        ("CMakeLists.txt", "cmake"),
        ("notes.txt", None),
        ("v1.2/LICENSE", None),
    ],
)
def test_detect_language_uses_the_file_name(path, language):
    assert detect_language(path) == language


def test_highlight_blob_returns_self_contained_escaped_lines(source):
    assert highlight_file(source, "a.c", "\r\n/* <b>\r\n   & */ int x;") == [
        "",
        '<span class="hl-comment">/* &lt;b&gt;</span>',
        '<span class="hl-comment">   &amp; */</span> <span class="hl-type">int</span> x;',
    ]


@pytest.mark.parametrize("content", [b"", b"int\0x;\n", b"int x;\n" * (MAX_HIGHLIGHT_BYTES // 6)], ids=len)
def test_highlight_blob_skips_empty_binary_and_oversized_files(source, content):
    assert highlight_file(source, "a.c", content) == []


def test_highlight_code_skips_unknown_language():
    assert highlight_code("x", "no-such-language") is None


@given(st.text("ab1 \n\r\t\"'/*#<>&\\é\u2028", min_size=1), st.sampled_from(["c++", "Python", "sh", "json"]))
def test_highlight_code_preserves_text(code, language):
    assert strip_markup(highlight_code(code, language)) == code


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("#include <a/b.h> // c", ["meta #include ", "string &lt;a/b.h&gt;", "comment // c"]),
        ('  # define A "x\\"/*" 1\'0u', ["meta   # define", 'string "x\\"/*"', "number 1'0u"]),
        ("enum class E : uint8_t", ["keyword enum", "keyword class", "name E", "type uint8_t"]),
        ("if(f(x2, 1.5e-3f, '\"'))", ["keyword if", "name f", "number 1.5e-3f", "string '\"'"]),
        ("__kernel half8 classy; float32x4_t", ["keyword __kernel", "type half8", "type float32x4_t"]),
        ('R"x(a)"\n)x" true /* b', ['string R"x(a)"', 'string )x"', "number true", "comment /* b"]),
    ],
)
def test_c_lexer_classifies_tokens(code, expected):
    tokens = re.findall(r'<span class="hl-(\w+)">(.*?)</span>', highlight_code(code, "c++"))
    assert [" ".join(token) for token in tokens] == expected
