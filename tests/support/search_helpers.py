"""Test helpers for the search boxes, and an invented history with one of each kind of reference."""

from types import SimpleNamespace

import lxml.html

from tests.support.repositories import PRIYA, TOBIAS, Repository, build_signed_message

REVIEW_URL = "https://review.example.org/c/ml/Kernels/+/"
PULL_CHANGE_ID = "I" + "1a" * 20
OPEN_CHANGE_ID = "I" + "2b" * 20
PULL_SUBJECT = "fix: Improve FP32 logarithm accuracy near one"
ODD_SUBJECTS = (
    "fix(NEON,SVE): Handle padded rows",
    "feat(api)!: Drop the legacy scheduler",
    "test: Cover empty tensors",
    "tests: add pooling cases",
    "Remove -Werror from release builds",
    'Revert "Inline reduce() in the header"',
    "Implement NOT operator",
    "[KERN-77] GEMM: Tile by {4, 8} & unroll",
    "Smile :) at last",
)


def create_reference_history(path):
    """Return a repository with Gerrit changes 41 and 1329, pull request 1329 (rebased) and 1330 (not merged)."""
    source = Repository(path)
    files = {"src/core/Utils.cpp": "1\n", "utils/Utils.cpp": "1\n", "src/Old.cpp": "1\n", "SConstruct": "1\n"}
    reviewed = source.create_commit(
        build_signed_message(
            "Add pooling", "Resolves: KERN-1329", f"Reviewed-on: {REVIEW_URL}41", f"Reviewed-by: {PRIYA}"
        ),
        files,
    )
    source.run_git("tag", "v24.02")
    source.run_git("branch", "stable")
    source.create_commit(build_signed_message("Delete a file", f"Reviewed-on: {REVIEW_URL}1329"), {"src/Old.cpp": None})
    subjects = {subject: source.create_commit(build_signed_message(subject)) for subject in ODD_SUBJECTS}

    def create_pull(number, subject, change_id):
        message = build_signed_message(subject, f"Change-Id: {change_id}", by=TOBIAS)
        head = source.create_commit(message, {f"src/Pull{number}.cpp": "1\n"}, author=TOBIAS)
        source.run_git("update-ref", f"refs/pull/{number}/head", head)
        source.run_git("reset", "--hard", "HEAD^")
        return head

    pull_head = create_pull(1329, PULL_SUBJECT, PULL_CHANGE_ID)
    create_pull(1330, "feat: Add softmax", OPEN_CHANGE_ID)
    unsigned = source.create_commit("Forget the sign-off\n")
    source.run_git("cherry-pick", pull_head)
    return SimpleNamespace(
        source=source,
        reviewed=reviewed,
        pull_head=pull_head,
        unsigned=unsigned,
        merged=source.get_sha(),
        subjects=subjects,
    )


def get_search_page(service, text, status=200, url="/-/search", **query):
    return lxml.html.fromstring(service.get_response(url, status, q=text, **query).text)


def list_result_urls(page):
    return page.xpath("//table[contains(@class, 'commits')]//td[@class='subject']/a[1]/@href")


def list_offered_urls(page):
    return page.xpath("//ul[contains(@class, 'targets')]//a/@href")


def list_suggestions(service, text, **query):
    return [item["completion"] for item in service.get_response("/-/suggest", q=text, **query).json]
