import re

import pytest

from tests.support.page_helpers import build_class_xpath, get_subjects, get_texts
from tests.support.repositories import build_signed_message, run_git


def get_page(service, url):
    response = service.client.get(url, follow_redirects=True)
    assert response.status_code == 200, response.text[-1000:]
    return response


@pytest.mark.parametrize("path", ["/c/ml/ComputeLibrary/+/4892", "/c/2201", "/4918"])
def test_reviewed_on_url_path_opens_change(tracked_computelibrary, computelibrary, path):
    link = f"https://review.mlplatform.org/.*/?{path.rpartition('/')[2]}"
    log_output = run_git(
        computelibrary, "log", "main", "-E", f"--grep=^Reviewed-on: {link[:-4]}\\b{link[-4:]}$", "--format=%H %s"
    )
    sha, _, subject = log_output.partition(" ")
    page = get_page(tracked_computelibrary, path)
    assert page.request.path == f"/c/ml/ComputeLibrary/+/{link[-4:]}"
    assert get_texts(page, "//h1") == [f"{subject} {link[-4:]}"]
    assert sha in page.text
    assert not get_texts(page, build_class_xpath("readiness") + "|" + build_class_xpath("vote"))


def test_every_reviewed_on_url_pattern_in_corpus_opens_change(tracked_computelibrary, computelibrary):
    by_url_pattern = {}
    for entry in run_git(computelibrary, "log", "main", "-z", "--format=%s%n%b").split("\0"):
        for url, host, path in re.findall(r"^Reviewed-on: (https?://([^/]+)(/\S+))$", entry, re.MULTILINE):
            by_url_pattern.setdefault((host, path.rstrip("0123456789")), (url, path, entry.partition("\n")[0]))
    assert len(by_url_pattern) == 6
    for url, path, subject in by_url_pattern.values():
        for request_path in (path, f"/-/search?q={url.replace('+', '%2B')}"):
            page = get_page(tracked_computelibrary, request_path)
            assert get_texts(page, "//h1")[0].startswith(" ".join(subject.split()))
            assert page.request.path.startswith("/c/ml/ComputeLibrary/+/")


def test_gerrit_url_variants_redirect_to_canonical_pages(service, change):
    for url in ("/7", "/7/", "/c/7", "/c/7/", "/c/elsewhere/+/7", "/q/7", "/-/search?q=7", f"/r/{change.shas[0]}"):
        assert get_page(service, url).request.path == "/c/demo/+/7"
    for url in ("/7/1", "/c/7/1/", f"/demo/+review/{change.shas[0]}"):
        assert get_page(service, url).request.path.rstrip("/") == "/c/demo/+/7/1"
    assert service.get_response("/c/demo/+/7/comment/first/", 302).location == "/c/demo/+/7/1/a.txt#c-first"
    assert get_page(service, "/c/7/comment/first").request.path == "/c/demo/+/7/1/a.txt"
    assert service.get_response("/c/demo/+/7", 302, base=1, patch_set=2).location == "/c/demo/+/7/1..2#files"
    assert get_page(service, "/admin/repos/demo,general").request.path == "/demo/"
    get_page(service, "/c/demo/+/7/2//COMMIT_MSG")
    for url in ("/open", "/p/demo", "/q/", "/demo/+changes", "/-/search?q=status:open", "/q/label:Code-Review%252B1"):
        assert get_subjects(get_page(service, url)) == ["Rework it"]
    assert (
        get_subjects(get_page(service, "/all"))
        == get_subjects(get_page(service, "/q/is:open+OR+is:merged,1"))
        == ["Start"]
    )


@pytest.mark.parametrize("rest", ["8", "7/3", "7/0", "7/9..1", "7/x", "7/comment/none", "99999999999", "x"])
@pytest.mark.slow
def test_unknown_change_patch_set_or_comment_returns_404(service, change, rest):
    service.get_response(f"/c/demo/+/{rest}", 404)


def test_commit_page_shows_change_link_and_approval_source(service, change):
    page = service.get_response(f"/demo/+/{change.shas[1]}")
    assert "Gerrit User 1002 (approved in Gerrit)" in get_texts(page, build_class_xpath("card"))[0]
    link = re.search(r'href="([^"]+)">Open the change', page.text)[1]
    assert get_page(service, link).request.path == "/c/demo/+/7"


def test_ambiguous_change_number_lists_both_changes(service, source):
    source.create_commit(build_signed_message("Linked", "Reviewed-on: https://review.example.org/12"))
    service.add_repository(source, name="one")
    service.add_repository(source, name="two")
    assert get_subjects(get_page(service, "/12")) == ["Linked", "Linked"]
    assert get_page(service, "/c/two/+/12").request.path == "/c/two/+/12"
