"""A reference pasted into either search box opens its target."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.resolver.queries import resolve_reference
from tests.support.gerrit_mirror import GerritChange
from tests.support.repositories import build_signed_message
from tests.support.review_helpers import open_repository
from tests.support.search_helpers import (
    OPEN_CHANGE_ID,
    PULL_CHANGE_ID,
    REVIEW_URL,
    get_search_page,
    list_offered_urls,
    list_result_urls,
)

GITHUB = "https://github.com/example/Kernels"
GITILES = "https://mirror.example.net/plugins/gitiles/ml/Kernels"
SEARCH_BOXES = ("/-/search", "/demo/+changes", "/q/")
INPUTS_BY_TARGET = {
    "/demo/+pull/1329": [
        *("#1329", "pr:1329", "PR #1329", "pr 1329", "(#1329)", "!1329", "pull request 1329", "refs/pull/1329/head"),
        *(
            f"{GITHUB}/pull/1329{tab}"
            for tab in ("", "/", "/files#diff-1R2", "/checks?sha=1", "/commits/{head}", ".patch")
        ),
        *("example/Kernels#1329", "github.com/example/kernels/pull/1329", f"[a title]({GITHUB}/pull/1329)"),
        "https://gitlab.example.org/group/team/Kernels/-/merge_requests/1329/diffs",
        "https://revtrail.example.org/demo/+pull/1329",
        "\u200b#1329\u00a0",
    ],
    "/demo/+pull/1330": ["1330", f"Change-Id: {OPEN_CHANGE_ID}"],
    "/c/demo/+/41": [
        *("41", "change 41", f"{REVIEW_URL}41", f"    Reviewed-on: {REVIEW_URL}41", f"<{REVIEW_URL}41/>."),
        *(f"https://review.example.org/{path}" for path in ("41", "c/41", "#/c/41/", "q/41", "c/ml/Kernels/+/41/edit")),
        *("https://other.example.net/c/ml/Kernels/+/41", "http://other.example.net:8080/r/c/demo/+/41?tab=checks"),
    ],
    "/c/demo/+/1329": [f"{REVIEW_URL}1329"],
    "/c/demo/+/41/1/src/core/Utils.cpp#1": [f"{REVIEW_URL}41/1/src/core/Utils.cpp#1"],
    "/demo/+/{merged}": [
        *(f"Change-Id: {PULL_CHANGE_ID}", f"https://review.example.org/q/{PULL_CHANGE_ID}", "HEAD~0"),
        *(
            "commit {merged:.8}",
            "commit {merged} (HEAD -> main, origin/main)",
            "`{merged:.8}`,",
            "v24.02-12-g{merged:.7}",
        ),
        *("{merged:.8} fix: Improve FP32 logarithm accuracy near one", 'Fixes: {merged:.12} ("fix: Improve")'),
        *("This reverts commit {merged}.", "(cherry picked from commit {merged})", "example/Kernels@{merged:.7}"),
        *(f"{GITHUB}/commit/{{merged}}{suffix}" for suffix in ("", "#diff-1", ".patch", "?diff=split")),
        *(f"{GITILES}/+/{{merged}}", "https://example.googlesource.com/renamed/+/{merged}"),
        "https://git.example.org/kernels.git/commit/?id={merged}",
    ],
    "/demo/+/{head}": ["commit {head}"],
    "/demo/+ticket/KERN-1329": [
        *("KERN-1329", "kern-1329", "[KERN-1329]", "Resolves: KERN-1329", "https://jira.example.org/browse/KERN-1329"),
    ],
    "/demo/+log/v24.02..main": ["v24.02..main", f"{GITHUB}/compare/v24.02...main"],
    "/demo/+log/main/src?n=2": [f"{GITILES}/+log/main/src?n=2"],
    "/demo/+/main/src/core/Utils.cpp#1": [
        f"{GITILES}/+/main/src/core/Utils.cpp#1",
        f"{GITHUB}/blob/main/src/core/Utils.cpp#L1",
    ],
    "/demo/+/refs/heads/stable": [f"{GITHUB}/tree/stable", "refs/heads/stable"],
    "/demo/": [GITHUB, GITILES],
}


@pytest.mark.parametrize(
    ("text", "target"), [(text, target) for target, texts in INPUTS_BY_TARGET.items() for text in texts]
)
def test_reference_opens_its_target_from_each_box(site, history, text, target):
    shas = {"merged": history.merged, "head": history.pull_head}
    for box in SEARCH_BOXES:
        assert site.get_response(box, 302, q=text.format(**shas)).location == target.format(**shas)
    site.get_response(target.format(**shas).partition("#")[0])


@pytest.mark.parametrize("text", ["v24.02", "24.02", f"{GITHUB}/releases/tag/v24.02", f"{GITILES}/+/refs/tags/v24.02"])
def test_release_tag_opens_its_release(site, text):
    location = site.get_response("/-/search", 302, q=text).location
    assert location == "/demo/+release/v24.02"
    site.get_response(location)


def test_other_tag_opens_its_commit(service, source):
    source.create_commit()
    source.run_git("tag", "before-refactor")
    service.add_repository(source)
    assert service.get_response("/-/search", 302, q="before-refactor").location == "/demo/+/refs/tags/before-refactor"


@pytest.mark.parametrize("text", [PULL_CHANGE_ID, PULL_CHANGE_ID[:9], PULL_CHANGE_ID.lower()])
def test_change_id_opens_merged_commit_not_pull_request_head(site, history, text):
    assert site.get_response("/-/search", 302, q=text).location == f"/demo/+/{history.merged}"


def test_change_id_in_list_of_changes_opens_its_change(site):
    assert site.get_response("/demo/+changes", 302, q=PULL_CHANGE_ID).location == "/demo/+pull/1329"


def test_six_digit_sha_opens_commit_from_each_box(site, history):
    sha = next(sha for sha in history.subjects.values() if not sha[:6].isalpha())
    assert {site.get_response(box, 302, q=sha[:6]).location for box in SEARCH_BOXES} == {f"/demo/+/{sha}"}


def test_four_digit_sha_is_offered(site, history):
    assert list_offered_urls(get_search_page(site, history.merged[:4])) == [f"/demo/+/{history.merged}"]


@pytest.mark.parametrize("box", SEARCH_BOXES)
def test_number_of_change_and_pull_request_offers_both(site, box):
    assert list_offered_urls(get_search_page(site, "1329", url=box)) == ["/c/demo/+/1329", "/demo/+pull/1329"]


def test_gerrit_query_url_with_number_opens_change(site):
    assert site.get_response("/q/1329", 302).location == "/c/demo/+/1329"


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("utils.cpp", ["utils/Utils.cpp", "src/core/Utils.cpp"]),
        ("core/Utils.cpp", ["src/core/Utils.cpp"]),
        ("b/src/core/Utils.cpp", ["src/core/Utils.cpp"]),
        (r"src\core\Utils.cpp", ["src/core/Utils.cpp"]),
        ("SConstruct", ["SConstruct"]),
        ("src/core/", ["src/core"]),
    ],
)
@pytest.mark.parametrize("box", SEARCH_BOXES[:2])
def test_file_name_offers_file_and_history(site, box, text, paths):
    expected = [f"/demo/+{command}/refs/heads/main/{path}" for path in paths for command in ("", "log")]
    assert list_offered_urls(get_search_page(site, text, url=box)) == expected


def test_common_file_name_offers_the_file_finder(service, source):
    source.create_commit(files={f"module{index}/BUILD": "" for index in range(12)})
    service.add_repository(source)
    finder_url = list_offered_urls(get_search_page(service, "BUILD"))[-1]
    assert "module9" in service.get_response(finder_url).text


def test_compiler_location_offers_its_line(site):
    page = get_search_page(site, "/home/ci/src/core/Utils.cpp:1:5:")
    assert list_offered_urls(page)[0] == "/demo/+show/refs/heads/main/src/core/Utils.cpp#1"


@pytest.mark.parametrize("text", ["Old.cpp", "src/Old.cpp"])
def test_deleted_file_offers_its_history(site, text):
    [url] = list_offered_urls(get_search_page(site, text))
    assert "Delete a file" in site.get_response(url).text


def test_branch_name_that_is_a_word_is_offered_not_opened(site):
    assert list_offered_urls(get_search_page(site, "stable"))[0] == "/demo/+/refs/heads/stable"


def test_quoted_reference_is_a_text_search(site, history):
    assert list_result_urls(get_search_page(site, '"KERN-1329"')) == [f"/demo/+/{history.reviewed}"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#77", "Pull request #77 was not found in demo."),
        ("commit 0000000", "The commit 0000000 was not found in demo."),
        ("Change-Id: I00000000", "The Change-Id I00000000 was not found in demo."),
        ("https://other.example.net/c/unrelated/+/41", "Change 41 of unrelated was not found in demo."),
        ("Resolves: KERN-5", "The ticket KERN-5 was not found in demo."),
        ("https://example.net/unrelated/+log", "The target of this URL was not found in demo."),
    ],
)
def test_reference_without_target_is_named(site, text, message):
    assert message in site.client.get("/-/search", query_string={"q": text}).text


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        ("https://github.com/example/unrelated/pull/1329", "/demo/+pull/1329"),
        ("https://example.net/41", "/c/demo/+/41"),
    ],
)
def test_url_of_unknown_project_is_offered_not_opened(site, text, offered):
    assert list_offered_urls(get_search_page(site, text)) == [offered]


def test_pull_request_of_another_fork_is_not_opened(service, history):
    service.add_repository(history.source, "--github", "example/Kernels", name="Kernels")
    service.get_response("/-/search", 302, q=f"{GITHUB}/pull/1329")
    service.get_response("/-/search", 200, q="https://github.com/vendor/Kernels/pull/1329")


def test_url_chooses_among_repositories_that_share_a_commit(service, source):
    sha = source.create_commit()
    for name in ("upstream", "vendor/fork"):
        service.add_repository(source, name=name)
    assert sorted(list_offered_urls(get_search_page(service, sha))) == [f"/upstream/+/{sha}", f"/vendor/fork/+/{sha}"]
    url = f"https://github.com/vendor/fork/commit/{sha}"
    assert service.get_response("/-/search", 302, q=url).location == f"/vendor/fork/+/{sha}"


def test_url_opens_another_repository_than_the_searched_one(service, source, history):
    source.create_commit()
    service.add_repository(source, name="other")
    service.add_repository(history.source)
    assert service.get_response("/-/search", 302, q=f"{GITHUB}/pull/1329", repo="other").location == "/demo/+pull/1329"
    assert list_offered_urls(get_search_page(service, "#1329", repo="other")) == ["/demo/+pull/1329"]


def test_imported_gerrit_change_opens_from_any_host(service, source):
    source.create_commit()
    GerritChange(source, 7, "Not merged")
    service.add_repository(source)
    for text in ("https://moved.example.net/c/demo/+/7/1", "refs/changes/07/7/1"):
        assert service.get_response("/-/search", 302, q=text).location == "/c/demo/+/7/1"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("#12", "%2312"),
        ("Fixes: #12", "%2312"),
        ("https://github.com/example/demo/issues/12#issuecomment-1", "%2312"),
        ("Other/Tool#7", "other/tool%237"),
        ("https://github.com/other/tool/issues/7", "other/tool%237"),
    ],
)
def test_issue_reference_opens_its_ticket(service, source, text, key):
    source.create_commit(build_signed_message("Work", "Fixes: #12", "Refs: other/tool#7"))
    service.add_repository(source)
    location = service.get_response("/-/search", 302, q=text).location
    assert location.replace("%2F", "/") == f"/demo/+ticket/{key}"
    service.get_response(location)


def test_subject_buried_in_results_is_offered(service, source):
    sha = source.create_commit(build_signed_message("Fix warnings"))
    for number in range(3):
        source.create_commit(build_signed_message(f"Fix {number} more warnings"))
    service.add_repository(source)
    assert list_offered_urls(get_search_page(service, "Fix warnings")) == [f"/demo/+/{sha}"]


FRAGMENTS = [
    *'#!/+:~^.@ ("%0\0',
    "https://h.io",
    "/c/",
    "/pull/",
    "%00",
    "%ff",
    "41",
    "9" * 12,
    "main",
    "..",
    "commit ",
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
def test_resolve_reference_accepts_any_text(site, text):
    with open_repository(site) as (connection, repo):
        assert len({target.is_exact for target in resolve_reference(connection, [repo], text)}) <= 1
    assert site.client.get("/-/search", query_string={"q": text}).status_code in (200, 302, 400)
