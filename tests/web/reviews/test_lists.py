import pytest
from lxml import html

from revtrail.web.reviews.lists import PAGE_SIZE
from tests.support.account_helpers import sign_in
from tests.support.page_helpers import build_class_xpath, get_subjects, get_texts
from tests.support.repositories import PRIYA, build_signed_message


def test_change_list_falls_back_to_paginated_merged_changes(service, source):
    for number in range(PAGE_SIZE + 1):
        source.create_commit(build_signed_message(f"Step {number}"))
    service.add_repository(source)
    first = service.get_response("/demo/+changes")
    assert "No change is open" in first.text
    assert len(get_subjects(first)) == PAGE_SIZE
    assert f'rel="next" href="/demo/+changes?q=status:merged&amp;S={PAGE_SIZE}"' in first.text
    last = service.get_response("/demo/+changes", q="status:merged", S=PAGE_SIZE)
    assert (get_subjects(last), get_texts(last, "//h1")) == (["Step 0"], [f"{PAGE_SIZE + 1} changes"])
    assert "ends before this page" in service.get_response("/q/status:merged,999").text


def test_change_row_shows_deciding_vote_and_worst_verdict(sample):
    page = sample.get_response("/q/", q="status:closed OR -status:closed")

    def get_cells(subject):
        return get_texts(page, f"//tr[td/a='{subject}']/td[position() > 5]")

    assert get_cells("Add a gather kernel") == ["+2", "+1", "pass", "passed"]
    assert get_cells("Add a second pooling kernel") == ["−2", "", "pass", "none"]
    assert get_cells("Document the padding kernel") == ["", "", "fail", "failed"]


def test_change_list_explains_invalid_query(sample):
    assert "status:open" in get_texts(sample.get_response("/q/staus:open", 400), build_class_xpath("notice"))[0]


@pytest.mark.parametrize("url", ["/q/owner:self", "/q/has:draft", "/dashboard/self"])
def test_user_specific_list_redirects_to_sign_in(sample, url):
    assert sample.get_response(url, 302).location.startswith("/-/sign-in")


def test_dashboard_sections_track_review_from_request_to_merge(service, change):
    noor, mira = sign_in(service, "noor"), sign_in(service, "mira")

    def get_sections(session):
        page = session.get("/dashboard/self")
        titles = get_texts(page, "//main/section//h2")
        return {
            title: section_subjects
            for title in titles
            if (section_subjects := get_subjects(page, f"//section[@aria-label='{title}']"))
        }

    assert get_sections(noor) == {}
    mira.post("/demo/+change/7/publish", reviewers="noor")
    noor.post("/demo/+change/7/draft", text="Hmm")
    assert get_sections(noor) == {"Waiting for me": ["Rework it"], "Unpublished drafts": ["Rework it"]}
    assert get_sections(mira) == {"Recently merged": ["Start"]}
    noor.post("/demo/+change/7/publish", **{"Code-Review": "1"})
    assert get_sections(noor) == {"Following": ["Rework it"]}
    change.upload_patch_set()
    service.run_command("sync")
    assert get_sections(noor) == {"Waiting for me": ["Rework it"]}
    change.merge_change()
    service.run_command("sync")
    assert get_sections(noor) == {"Recently merged": ["Rework it"]}


def test_participant_links_list_the_change(service, source):
    source.create_commit(
        build_signed_message("Linked", f"Reviewed-by: {PRIYA}", "Reviewed-on: https://review.example.org/12")
    )
    service.add_repository(source)
    links = html.fromstring(service.get_response("/c/demo/+/12").text).xpath("//aside//a[@title]/@href")
    assert [get_subjects(service.get_response(link)) for link in links] == [["Linked"], ["Linked"]]
    assert get_texts(service.get_response(links[0]), "//td[@class='reviewers']") == ["Priya Venkat"]
