import pytest

from revtrail.browse.grep import MAX_MATCHED_LINES, MAX_PATTERN_LENGTH
from tests.support.gitiles_helpers import get_html, get_json, get_text, get_texts


@pytest.mark.parametrize(
    ("url", "paths"),
    [
        ("main/?q=CORE", ["src/core.c"]),
        ("main/?q=docs+md", ["docs/guide.md", "docs/index.md"]),
        ("main/?q=*.c", ["hidden.c", "src/core.c"]),
        ("main/?q=srcrc", ["src/core.c"]),
        ("main/docs?q=", ["docs/guide.md", "docs/index.md"]),
        ("root/?q=*.c", ["src/old.c"]),
        ("main/?q=[^\\]", []),
    ],
)
def test_find_matches_file_names(site, url, paths):
    result = get_json(site, f"/ml/demo/+find/{url}")
    assert (sorted(result["paths"]), result["total"]) == (paths, len(paths))


@pytest.mark.parametrize(
    ("url", "locations"),
    [
        ("main?s=changed", ["src/core.c:3", "src/core.c:20"]),
        ("edit/src?s=changed", ["src/old.c:3"]),
        ("main/docs?s=changed", []),
        ("main?s=CHANGED_3", []),
        ("main?s=CHANGED_3&ignore-case", ["src/core.c:3"]),
        ("main?s=changed_\\d\\d", []),
        ("main?s=changed_\\d\\d&regex", ["src/core.c:20"]),
    ],
)
def test_grep_searches_contents_at_revision(site, url, locations):
    matches = get_json(site, f"/ml/demo/+grep/{url}")["matches"]
    assert [f"{match['path']}:{match['line_number']}" for match in matches] == locations


def test_grep_page_highlights_matches_and_links_to_lines(site, repo_url):
    page = get_html(site, f"{repo_url}/+grep/main/?s=<script>")
    assert get_texts(page, "//mark") == ["<script>"]
    assert f"{repo_url}/+show/main/page.html#1" in page.xpath("//main//@href")


@pytest.mark.parametrize("query", ["s=(&regex", "s=a%0Ab", f"s={'a' * (MAX_PATTERN_LENGTH + 1)}"], ids=len)
def test_grep_page_shows_invalid_pattern_error_with_form(site, query):
    page = get_html(site, f"/ml/demo/+grep/main/?{query}", 400)
    assert "pattern" in get_text(page)
    assert page.xpath("//input[@name='s']")


def test_grep_truncates_results_and_long_lines(service, source):
    source.create_commit(
        files={"most": "a\n" * MAX_MATCHED_LINES, "more": "b\n" * (MAX_MATCHED_LINES + 1), "long": "x" * 9000 + "c"}
    )
    service.add_repository(source)
    for text, incomplete in (("a", None), ("b", "too many")):
        result = get_json(service, f"/demo/+grep/main?s={text}")
        assert (len(result["matches"]), result.get("incomplete")) == (MAX_MATCHED_LINES, incomplete)
    [match] = get_json(service, "/demo/+grep/main?s=c")["matches"]
    assert match["line"] == "…" + "x" * 120 + "c"
