"""Checks that no route exposes the private changes of the corpus."""

import re

import pytest

from tests.support.gerrit_mirror import GerritChange
from tests.support.repositories import run_git
from tests.support.result_factories import CiJob
from tests.support.review_helpers import get_gerrit_json

# A public change is based on this commit of a private change.
PUBLIC_ANCESTOR_SHA = "b912d0b5"


@pytest.fixture(scope="module")
def private_changes(expected_changes, gerrit_notedb):
    """The private changes, each with the shas that are reachable only from it."""
    changes = [change for change in expected_changes if change["private"]]
    assert len(changes) == 4
    for change in changes:
        refs = f"refs/changes/{change['number'] % 100:02}/{change['number']}"
        shas = run_git(gerrit_notedb, "for-each-ref", "--format=%(objectname)", refs).split()
        change |= {"refs": refs, "shas": [sha for sha in shas if not sha.startswith(PUBLIC_ANCESTOR_SHA)]}
    return changes


def test_private_change_response_matches_unknown_change(tracked_gerrit, private_changes):
    for change in private_changes:
        for url in (
            "/changes/{}",
            "/changes/gitiles~{}/detail",
            "/api/v1/changes/{}",
            "/{}",
            "/c/gitiles/+/{}",
            "/c/gitiles/+/{}/1",
            "/c/{}/1..2",
            "/c/{}/comment/any",
        ):
            response_text = tracked_gerrit.get_response(url.format(change["number"]), 404).text
            assert (
                response_text.replace(str(change["number"]), "999999")
                == tracked_gerrit.get_response(url.format(999999), 404).text
            )


def test_private_commits_and_refs_are_not_served(tracked_gerrit, private_changes):
    pages = ("+/{}", "+/{}/", "+/{}^!/", "+log/{}", "+archive/{}.tar.gz", "+patch/{}", "+/master..{}", "+review/{}")
    urls = ["/api/v1/commits/{}", *(f"/gitiles/{page}" for page in pages)]
    for change in private_changes:
        for name in (*change["shas"], f"{change['refs']}/1", f"{change['refs']}/meta"):
            for url in urls:
                tracked_gerrit.get_response(url.format(name), 404)
        for sha in change["shas"]:
            tracked_gerrit.get_response(f"/projects/gitiles/commits/{sha}", 404)
            assert (
                tracked_gerrit.search_commits(f"commit:{sha}")
                == get_gerrit_json(tracked_gerrit, "/changes/", q=sha)
                == []
            )
    tracked_gerrit.get_commit(PUBLIC_ANCESTOR_SHA)


def test_private_change_is_excluded_from_counts_and_queries(tracked_gerrit, private_changes):
    assert tracked_gerrit.get_response("/api/v1/changes", q="source:gerrit").json["total"] == 699
    for change in private_changes:
        for query in (change["number"], f"change:{change['change_id']}", "is:private"):
            assert get_gerrit_json(tracked_gerrit, "/changes/", q=query) == []


def test_private_change_is_excluded_from_listings(tracked_gerrit, private_changes):
    plain_routes = [
        rule.rule.replace("<repo:repo>", "gitiles")
        for rule in tracked_gerrit.app.url_map.iter_rules()
        if "GET" in rule.methods and rule.arguments <= {"repo"}
    ]
    listings = [
        *("/gitiles", "/gitiles/+refs", "/gitiles/+refs?format=TEXT", "/gitiles/+refs/changes?format=JSON"),
        *(
            "/gitiles/+log/master?format=ATOM",
            "/q/status:open",
            "/q/status:abandoned",
            "/-/search?q=-is:merged",
        ),
        "/api/v1/commits?format=csv",
        "/api/v1/changes?limit=1000&q=-status:merged",
        "/changes/?q=-status:merged&o=ALL_REVISIONS&o=ALL_COMMITS&o=MESSAGES&o=SKIP_DIFFSTAT",
    ]
    secrets = [text for change in private_changes for text in (rf"\b{change['number']}\b", *change["shas"])]
    texts = [
        tracked_gerrit.client.get(url, buffered=True).data.decode(errors="replace")
        for url in (*plain_routes, *listings)
    ]
    assert re.findall("|".join(secrets), "\n".join(texts)) == []
    assert PUBLIC_ANCESTOR_SHA in texts[listings.index("/api/v1/commits?format=csv") + len(plain_routes)]


def test_public_change_pages_have_all_comments_and_no_private_data(tracked_gerrit, expected_changes, private_changes):
    secrets = re.compile(
        "|".join(
            text
            for private_change in private_changes
            for text in (rf"\b{private_change['number']}\b", *private_change["shas"])
        )
    )
    for change in expected_changes:
        if not change["private"]:
            page = tracked_gerrit.get_response(f"/c/gitiles/+/{change['number']}").text
            assert page.count('<div class="comment"') == change["inline_comment_count"]
            assert not secrets.search(page)


def test_search_does_not_redirect_to_private_change(tracked_gerrit, private_changes):
    for change in private_changes:
        assert "No change matches" in tracked_gerrit.get_response(f"/q/{change['change_id']}").text
        # In a search box, a Change-Id may open a public commit that has it, and nothing else.
        location = tracked_gerrit.client.get("/q/", query_string={"q": change["change_id"]}).location
        assert location is None or location.startswith(f"/gitiles/+/{PUBLIC_ANCESTOR_SHA}")
        for query in (change["number"], *change["shas"]):
            assert "No change matches" in tracked_gerrit.get_response("/q/", q=query).text
            assert "No commit matches" in tracked_gerrit.get_response("/-/search", q=query).text


def test_account_names_from_private_changes_are_not_found(tracked_gerrit):
    tracked_gerrit.get_response("/accounts/Michael+Ochmann", 404)
    assert get_gerrit_json(tracked_gerrit, "/accounts/", q="Ochmann") == []
    assert get_gerrit_json(tracked_gerrit, "/accounts/Jb+Gladue")["_account_id"] == 1039809


@pytest.mark.parametrize("was_public", [True, False])
def test_runs_are_hidden_while_change_is_private(service, source, was_public):
    source.create_commit()
    change = GerritChange(source, 7)
    [sha] = change.shas
    if not was_public:
        change.add_update("Private: true")
    service.add_repository(source)
    job = CiJob(service)
    run, unindexed_run = job.upload_run(sha, "-Secret/Test"), job.upload_run("ab" * 20, "+Suite/Test")
    change.add_update("Private: true")
    service.run_command("sync")

    def assert_responses(status, expected_runs):
        for url in (f"/demo/+run/{run}", f"/api/v1/runs/{run}", f"/api/v1/runs/{run}/results"):
            service.get_response(url, status)
        assert [item["id"] for item in service.get_response("/api/v1/runs").json["items"]] == expected_runs
        assert (sha[:8] in service.get_response("/demo/+tests").text) == (run in expected_runs)
        names = [item["name"] for item in service.get_response("/api/v1/tests").json["items"]]
        assert names == ["Secret/Test", "Suite/Test"][run not in expected_runs :]
        assert (
            "Secret/Test" in service.get_response("/demo/+test?q=Test", 200 if run in expected_runs else 302).text
        ) == (run in expected_runs)
        for url in ("/demo/+test/0", "/api/v1/tests/0"):
            service.get_response(url, status)

    assert_responses(404, [unindexed_run])
    change.add_update("Private: false")
    service.run_command("sync")
    assert_responses(200, [unindexed_run, run])
