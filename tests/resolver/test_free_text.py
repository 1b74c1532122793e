"""Pasted text is searched for, a faulty query gets a hint, and an empty result is explained."""

import pytest

from revtrail.search.commit_operators import COMMIT_OPERATOR_SET
from tests.support.search_helpers import ODD_SUBJECTS, PULL_SUBJECT, get_search_page, list_result_urls


def list_corrections(page):
    return page.xpath("//main//p[contains(., 'Did you mean')]/a/text()")


@pytest.mark.parametrize("subject", ODD_SUBJECTS)
def test_pasted_subject_finds_its_commit(site, history, subject):
    assert list_result_urls(get_search_page(site, subject)) == [f"/demo/+/{history.subjects[subject]}"]


@pytest.mark.parametrize("subject", ODD_SUBJECTS)
def test_pasted_subject_finds_its_change(site, subject):
    assert get_search_page(site, subject, url="/demo/+changes").xpath("//td[@class='subject']/a/text()") == [subject]


@pytest.mark.parametrize(
    "text", [PULL_SUBJECT, "fix: logarithm FP32", "fix: Improve author:tobias -is:merge", "is:merged fix: Improve"]
)
def test_conventional_subject_is_a_text_search(site, history, text):
    assert f"/demo/+/{history.merged}" in list_result_urls(get_search_page(site, text))


def test_start_of_scoped_subject_is_a_text_search(site, history):
    page = get_search_page(site, "fix(NEON,SVE): Handle")
    assert list_result_urls(page) == [f"/demo/+/{history.subjects[ODD_SUBJECTS[0]]}"]


def test_operator_after_pasted_text_still_filters(site):
    assert list_result_urls(get_search_page(site, "fix: Improve author:priya")) == []


@pytest.mark.parametrize("text", ["test: Not in this history", "docs(x): Unheard of", "GEMM: Unheard of"])
def test_unknown_subject_is_an_empty_search_not_an_error(site, text):
    assert get_search_page(site, text).xpath("//h2[.='No commit matches']")


def test_export_link_of_pasted_subject_is_a_valid_query(site, history):
    [url] = get_search_page(site, ODD_SUBJECTS[0]).xpath("//a[.='JSON']/@href")
    assert [item["sha"] for item in site.get_response(url).json["items"]] == [history.subjects[ODD_SUBJECTS[0]]]


@pytest.mark.parametrize(
    ("text", "correction"),
    [
        ("autor:mira", "author:mira"),
        ("autor: mira", "author: mira"),
        ("test:failed", "tests:failed"),
        ("date:2026", "committed:2026"),
        ("verdict:failed", "dco:fail"),
        ("stauts:open", "status:open"),
        ("status:open reviwer:priya", "status:open reviewer:priya"),
        ("dco:fail || dco:warn", "dco:fail OR dco:warn"),
        ("!dco:pass", "-dco:pass"),
    ],
)
def test_typo_gets_a_hint_that_is_valid(site, text, correction):
    assert list_corrections(get_search_page(site, text, 400)) == [correction]
    assert site.client.get("/-/search", query_string={"q": correction}).status_code in (200, 302)


@pytest.mark.parametrize("name", COMMIT_OPERATOR_SET.hints)
def test_hint_is_never_itself_an_error(site, name):
    problem = site.get_response("/api/v1/commits", 400, q=f"{name}:yesterday").json
    if suggestion := problem.get("suggestion"):
        site.get_response("/api/v1/commits", q=suggestion + f"{name}:yesterday"[problem["length"] :])
    else:
        assert f"The closest is {COMMIT_OPERATOR_SET.hints[name]}:" in problem["detail"]


@pytest.mark.parametrize(
    "query",
    [
        "(dco:fail or dco:warn)",
        "dco:warn Or (dco:fail)",
        "is:merged and not dco:pass",
        "not (dco:pass or dco:warn)",
        "unheard or dco:fail",
    ],
)
def test_lower_case_keyword_next_to_operator_is_a_keyword(site, history, query):
    assert site.search_commits(query) == [history.unsigned]


def test_lower_case_not_before_word_is_a_word(site, history):
    assert site.search_commits("is:merged not operator") == [history.subjects["Implement NOT operator"]]


@pytest.mark.parametrize(
    ("text", "correction"),
    [
        ("pooling or softmax", "pooling OR softmax"),
        ("dco=fail", "dco:fail"),
        ("author:tobais is:merged", "author:tobias is:merged"),
        ("author:priya", "reviewer:priya"),
        ("author:mira,tobias", "(author:mira OR author:tobias)"),
        ("path:Utils.cpp", "file:Utils.cpp"),
        ("file:*.cpp", r"path:^.*\.cpp"),
    ],
)
def test_empty_result_offers_a_query_with_matches(site, text, correction):
    assert list_corrections(get_search_page(site, text)) == [correction]
    assert site.search_commits(correction)


def test_empty_result_names_the_term_without_matches(site):
    page = get_search_page(site, "dco:fail author:nobody")
    assert page.xpath("//p[@class='empty-term']/code/text()") == ["author:nobody"]


def test_empty_list_of_changes_names_the_term_without_matches(site):
    page = get_search_page(site, "status:merged topic:unheard", url="/demo/+changes")
    assert page.xpath("//p[@class='empty-term']/code/text()") == ["topic:unheard"]
