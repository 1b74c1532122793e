"""The answer to "is it in this release?"."""

import pytest

from tests.support.page_helpers import build_class_xpath, get_texts

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("template", "tag", "answer", "first_release", "evidence"),
    [
        ("{cause}", "v1.1.0", "yes", "v1.0.0", "reaches it"),
        ("{change_id}", "v1.0.0", "yes", "v1.0.0", "reaches it"),
        ("{review_url}", "v2.0.0", "yes", "v1.0.0", "reaches it"),
        ("{breaking}", "v1.1.0", "no", "v2.0.0", "nor backported"),
        ("{fix}", "v1.0.1", "yes", "v2.0.0", "backported"),
        ("{fix}", "v1.1.0", "no", "v2.0.0", "nor backported"),
        ("{backport}", "v2.0.0", "yes", "v2.0.0", "by cherry-pick line"),
        ("{cancelled}", "v2.0.0", "no", None, "also its revert"),
        ("{late_reverted}", "v2.0.0", "no", "v1.1.0", "also its revert"),
        ("{pull_head}", "v2.0.0", "no", None, "Not released yet"),
        ("{unmerged_fix}", "v2.0.0", "no", None, "No copy of it was found"),
        ("#5", "v2.0.0", "no", None, "Not released yet"),
        ("#6", "v2.0.0", "unknown", None, "No merged commit"),
        ("KERN-103", "v1.0.1", "yes", "v2.0.0", "resolves the ticket"),
        ("kern-103", "v1.1.0", "no", "v2.0.0", "none of the ticket's commits"),
        ("KERN-101", "v2.0.0", "no", None, "is reverted"),
        ("KERN-100", "v2.0.0", "unknown", None, "none says that it resolves it"),
    ],
)
def test_lookup_answers_with_first_release_and_evidence(project, template, tag, answer, first_release, evidence):
    text = template.format_map(vars(project))
    [item] = project.service.get_response("/api/v1/release-lookup", q=text, release=tag).json["items"]
    assert (item["answer"], item["first_release"]) == (answer, first_release)
    assert evidence in item["evidence"]


def test_lookup_defaults_to_latest_release(project):
    [item] = project.service.get_response("/api/v1/release-lookup", q=project.breaking).json["items"]
    assert (item["release"], item["answer"]) == ("v2.0.0", "yes")


@pytest.mark.parametrize(("query", "expected"), [({"q": "v1.0.0"}, "names no commit"), ({"release": "v9"}, "named v9")])
def test_lookup_reports_unknown_name(project, query, expected):
    assert (
        expected in project.service.get_response("/api/v1/release-lookup", 404, **{"q": "#5", **query}).json["detail"]
    )


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("/demo/+releases?q=KERN-103", "Yes: KERN-103 is in v2.0.0"),
        ("/demo/+releases?q=KERN-103&release=v1.1.0", "No: KERN-103 is not in v1.1.0"),
        ("/demo/+release/v2.0.0?q=%236", "Unknown whether pull request #6 is in v2.0.0"),
    ],
)
def test_page_shows_answer(project, url, expected):
    assert get_texts(project.service.get_response(url), f"{build_class_xpath('membership')}/h2") == [expected]


def test_page_escapes_unresolved_text(project):
    page = project.service.get_response("/demo/+releases", q="<b>x</b>")
    assert get_texts(page, "//*[@role='alert']")[0].startswith("<b>x</b> names no commit")
