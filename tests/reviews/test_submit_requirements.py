"""The readiness of pull requests, and the GitHub checks that count as tests."""

import pytest

from tests.support.evidence_factories import get_card_text, get_requirements, merge_pull, open_pull
from tests.support.page_helpers import get_texts
from tests.support.review_helpers import get_pull

pytestmark = pytest.mark.slow


@pytest.fixture
def pull(source, github):
    """Pull request 1, with its mock on `github` as `mock`."""
    source.create_commit_with_new_tree()
    pull = open_pull(source, 1)
    pull.mock = github.open_pull(1)
    pull.mock.push_commits(source, [pull.head])
    return pull


@pytest.fixture
def post_vote(service):
    tokens = {name: service.create_user_token(name, "maintainer") for name in ("noor", "omar")}

    def post_vote(name, value):
        url = f"/a/changes/{get_pull(service, 1)['number']}/revisions/current/review"
        body = {"labels": {"Code-Review": value}}
        response = service.client.post(url, auth=(name, tokens[name]), json=body, buffered=True)
        assert response.status_code == 200, response.text

    return post_vote


def get_approval(service):
    return get_requirements(get_pull(service, 1))["Approval"]


def set_checks(github, sha, **conclusions):
    github.check_runs[sha] = [
        {"name": name, "status": "completed", "conclusion": conclusion} for name, conclusion in conclusions.items()
    ]


def test_pull_request_needs_approval_of_maintainer(service, pull, sync):
    pull.mock.add_review("stranger", "APPROVED", association="NONE")
    sync()
    assert get_approval(service) == ("missing", "Needs a maintainer’s approval.")
    pull.mock.add_review("tobias", "APPROVED")
    sync()
    assert get_approval(service) == ("met", "Approved by tobias.")


def test_request_for_changes_on_github_survives_push(service, source, pull, sync):
    pull.mock.add_review("tobias", "CHANGES_REQUESTED")
    sync()
    pull.mock.push_commits(source, [open_pull(source, 1).head])
    sync()
    assert get_approval(service) == ("blocked", "Changes requested by tobias.")


def test_approval_of_request_from_refs_is_unknown(service, source, pull, post_vote):
    service.add_repository(source)
    assert get_approval(service) == ("unknown", "Needs a maintainer’s approval. Its upstream reviews are not imported.")
    assert "Approval unknown" in get_texts(
        service.get_response("/demo/+pull/1"), "//section[@aria-label='Readiness']//h3"
    )
    post_vote("noor", 2)
    assert get_approval(service) == ("met", "Approved by noor.")


def test_cleared_veto_is_mentioned_until_its_voter_votes_again(service, source, pull, post_vote):
    service.add_repository(source)
    post_vote("noor", -2)
    open_pull(source, 1)
    service.run_command("sync")
    post_vote("omar", 2)
    state, reason = get_approval(service)
    assert (state, reason.partition(" no longer")[0]) == (
        "doubtful",
        "Approved by omar. The −2 from noor on patch set 1",
    )
    post_vote("noor", 1)
    assert get_approval(service) == ("met", "Approved by omar.")


def test_only_named_checks_count_as_tests_of_merged_commit(service, source, github, sync, pull):
    set_checks(github, pull.head, unit_arm="success", unit_x86="success", lint="failure")
    merged = merge_pull(source, pull)
    pull.mock.mark_merged(merged)
    sync()
    assert service.get_commit(merged)["tests"]["status"] == "none"
    sync("repo", "set", "demo", "--test-check", "unit_*")
    sync()
    assert service.search_commits("branch:main tests:passed") == [merged]
    card = get_card_text(service.get_response(f"/demo/+/{merged}"), "Tests")
    assert card.startswith("Tests passed unit_arm (GitHub) passed unit_x86 (GitHub) passed Reported on")
    assert "tests: passed" in service.get_response("/demo/+badge/tests.svg").text
    sync("repo", "set", "demo", "--test-check", "")
    sync()
    assert service.get_commit(merged)["tests"] == {"status": "none", "on_retry": False, "series": [], "checks": []}


@pytest.mark.parametrize(
    ("conclusions", "expected"),
    [
        ({"unit": "success", "system": "success"}, ("passed", "met")),
        ({"unit": "success", "system": "failure"}, ("failed", "blocked")),
        ({"unit": "success", "system": "skipped"}, ("incomplete", "blocked")),
        ({"unit": "success"}, ("incomplete", "blocked")),
    ],
)
def test_every_named_check_must_pass(service, github, pull, sync, conclusions, expected):
    set_checks(github, pull.head, **conclusions)
    sync("repo", "set", "demo", "--test-check", "unit", "--test-check", "system")
    sync()
    status = service.get_commit(pull.head)["tests"]["status"]
    assert (status, get_requirements(get_pull(service, 1))["Tests"][0]) == expected


def test_merge_on_github_without_approval_is_covered_by_review_source(service, source, pull, sync):
    merged = merge_pull(source, pull)
    pull.mock.mark_merged(merged)
    sync()
    assert service.search_commits("branch:main is:merged-by-other has:review-source -has:review") == [merged]
    assert "No approval is on record." in get_card_text(service.get_response(f"/demo/+/{merged}"), "Review")
