"""What follows from a pull request's match: copies, approvals and pages."""

import csv
import re
from types import SimpleNamespace

import lxml.html
import pytest

from revtrail.git.command import GitTimeoutError
from tests.support.account_helpers import sign_in
from tests.support.evidence_factories import get_requirements
from tests.support.git_server import run_git_server
from tests.support.pull_requests import commit_with_edits, create_merge_ref, push_pull, rebase_commits
from tests.support.repositories import Repository
from tests.support.review_helpers import add_local_review, get_pull, search_changes
from tests.support.service import create_service, reserve_unreachable_url

pytestmark = pytest.mark.slow

RESERVED_NUMBER = re.compile(r"\b9000[0-9]{5}\b")


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    """A repository that was fetched over HTTP. #2 supersedes #1, #3 is open, #4 unknown, and #5 merged with edits."""
    source = Repository(tmp_path_factory.mktemp("pulls") / "source")
    root = source.create_commit(files={"a.txt": "start\n"})
    [superseded] = push_pull(source, 1, ("KERN-1 Add pooling", {"pool.txt": "a"}))
    [copy] = push_pull(source, 2, ("KERN-1 Add pooling", {"pool.txt": "a"}))
    [merged] = rebase_commits(source, [copy])
    [proposed] = push_pull(source, 3, ("Add softmax", {"softmax.txt": "a"}))
    create_merge_ref(source, 3)
    push_pull(source, 4, ("Add gather", {"gather.txt": "a"}))
    [edited] = push_pull(source, 5, ("Add padding", {"pad.txt": "a"}))
    commit_with_edits(source, edited, {"pad.txt": "b"})
    with create_service(tmp_path_factory) as service, run_git_server(source.path) as url:
        service.add_repository(url)
        shas = {"root": root, "superseded": superseded, "copy": copy, "merged": merged, "proposed": proposed}
        yield SimpleNamespace(service=service, shas=shas)


def get_page_text(service, url, xpath, **query):
    elements = lxml.html.fromstring(service.get_response(url, **query).text).xpath(xpath)
    return [" ".join(element.text_content().split()) for element in elements]


def test_first_sync_over_http_gives_each_status(mirror):
    statuses = [get_pull(mirror.service, number)["status"] for number in range(1, 6)]
    assert statuses == ["abandoned", "merged", "open", "unknown", "merged"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ticket:KERN-1", ["merged"]),
        ("pooling -branch:main", []),
        ("ticket:KERN-1 include:copies", ["merged", "copy", "superseded"]),
        ("ticket:KERN-1 is:copy", ["copy", "superseded"]),
        ("ticket:KERN-1 -is:copy", ["merged"]),
        ("pr:2", ["merged"]),
        ("pr:#2 include:copies", ["merged", "copy"]),
        ("pr:3", ["proposed"]),
        ("pr:99", []),
        ("commit:{copy}", ["copy"]),
        ("{copy}", ["copy"]),
        ("range:main..refs/pull/2/head", ["copy"]),
    ],
)
def test_commit_search_leaves_out_copies_unless_requested(mirror, query, expected):
    assert mirror.service.search_commits(query.format(**mirror.shas)) == [mirror.shas[name] for name in expected]


@pytest.mark.parametrize("query", ["pr:two", "pr:12345678901234567890", "include:everything"])
def test_commit_search_rejects_invalid_value(mirror, query):
    mirror.service.get_response("/api/v1/commits", 400, q=query)


def test_change_search_finds_pull_by_number(mirror):
    assert [change.pull_number for change in search_changes(mirror.service, "pr:2")] == [2]


def test_repository_count_leaves_out_copies(mirror):
    [repository] = mirror.service.get_response("/api/v1/repos").json["items"]
    assert repository["commits"] == len(mirror.service.search_commits("")) == 5
    assert "5 commits" in mirror.service.get_response("/").text


def test_repository_count_follows_merge_reindex_and_force_push(service, source):
    source.create_commit(files={"a.txt": "start\n"})
    shas = push_pull(source, 1, ("Add pooling", {"pool.txt": "a"}))
    assert "2 commits" in service.add_repository(source).output
    rebase_commits(source, shas)
    assert "2 commits" in service.run_command("sync").output
    source.create_commit()
    assert "3 commits" in service.run_command("sync").output
    assert "3 commits" in service.run_command("repo", "reindex", "demo").output
    source.run_git("reset", "--quiet", "--hard", "HEAD~2")
    assert "2 commits" in service.run_command("sync").output


def test_comments_of_request_from_refs_are_unknown(mirror):
    assert get_requirements(get_pull(mirror.service, 3))["Comments"][0] == "unknown"


def test_sync_retries_match_after_git_timeout(service, source, monkeypatch):
    def time_out(git, shas):
        raise GitTimeoutError("git diff-tree was stopped after 20 seconds.")

    source.create_commit(files={"a.txt": "start\n"})
    push_pull(source, 1, ("Add pooling", {"pool.txt": "a"}))
    merged = source.create_commit("Reworded\n", {"pool.txt": "a"})
    with monkeypatch.context() as patch:
        patch.setattr("revtrail.matching.patches.read_edits", time_out)
        service.add_repository(source)
    assert get_pull(service, 1)["status"] == "unknown"
    service.run_command("sync")
    assert get_pull(service, 1)["merged_commits"] == [merged]


def test_issue_links_to_origin_of_local_clone_without_import(service, source):
    sha = source.create_commit("Fix pooling\n\nFixes: #1303\n")
    service.add_repository(source)
    source.run_git("remote", "add", "origin", "https://mira:secret@github.com/acme/kernels.git")
    with reserve_unreachable_url() as url:
        service.run_command("sync", env={"REVTRAIL_GITHUB_API_URL": url})
    page = service.get_response("/demo/+ticket/%231303").text
    assert ("https://github.com/acme/kernels/issues/1303" in page, sha in page, "secret" in page) == (True, True, False)


def test_ticket_counts_merged_commit_once(mirror):
    [listed] = mirror.service.get_response("/api/v1/tickets").json["items"]
    assert listed["commits"]["commits"] == 1
    assert mirror.shas["copy"] not in mirror.service.get_response("/demo/+ticket/KERN-1").text


def test_commit_table_marks_only_commits_off_tracked_branch(mirror):
    subjects = get_page_text(mirror.service, "/-/search", "//td[@class='subject']", q="pr:2 OR pr:3")
    assert subjects == ["Add softmax not on main", "KERN-1 Add pooling"]


@pytest.mark.parametrize(
    ("number", "pattern"),
    [
        (1, r"Superseded by #2, which was merged as \w{8}\. Matched by patch-id\."),
        (2, r"Merged by Tobias Lindqvist as \w{8}\. Matched by patch-id\."),
        (3, r"Open, as GitHub has .*"),
        (4, r"No merged commit matches it.*"),
        (5, r"Merged .* Matched by author, author date and subject\. The merged patch differs .* Compare them"),
    ],
)
def test_pull_page_gives_evidence_of_status(mirror, number, pattern):
    [text] = get_page_text(mirror.service, f"/demo/+pull/{number}", "//*[@id='match']")
    assert re.fullmatch(pattern, text)


def test_pages_contain_no_reserved_number(mirror):
    client, root = sign_in(mirror.service, "priya"), mirror.shas["root"]
    urls = ["/demo/", "/demo/+changes", "/q/status:merged", "/dashboard/self", "/demo/+pull/2", "/demo/+pull/3"]
    for url in (*urls, f"/demo/+/{root}", f"/demo/+change/{root}", f"/demo/+change/{root}/1"):
        assert RESERVED_NUMBER.findall(client.get(url).text) == [], url


def test_reserved_number_redirects_to_key(mirror):
    [change] = search_changes(mirror.service, mirror.shas["root"])
    assert mirror.service.get_response(f"/{change.number}", 302).location == f"/demo/+change/{mirror.shas['root']}"


def test_change_endpoint_accepts_key(mirror):
    assert mirror.service.get_response("/api/v1/changes/pull:2").json["pull_request"] == 2


def test_approval_counts_only_for_merged_request(service, source):
    source.create_commit(files={"a.txt": "start\n"})
    [same_head] = push_pull(source, 1, ("Add pooling", {"pool.txt": "a"}))
    source.run_git("update-ref", "refs/pull/2/head", same_head)
    push_pull(source, 3, ("Add gather", {"gather.txt": "a"}))
    same_patch = push_pull(source, 4, ("Add gather", {"gather.txt": "a"}))
    approved = push_pull(source, 5, ("Add softmax", {"softmax.txt": "a"}))
    service.add_repository(source)
    for number in (1, 3, 5):
        add_local_review(service, get_pull(service, number)["number"])
    source.merge_branch(same_head, "Merge pull request #2 from mira/pooling\n")
    rebase_commits(source, same_patch)
    rebased = rebase_commits(source, approved)
    service.run_command("sync")
    assert service.search_commits("is:merged reviewer:noor") == rebased


def test_copies_stay_hidden_after_force_push_and_reindex(service, source):
    source.create_commit(files={"a.txt": "start\n"})
    push_pull(source, 1, ("Add pooling", {"pool.txt": "draft"}))
    service.add_repository(source)
    rebased = rebase_commits(source, push_pull(source, 1, ("Add pooling", {"pool.txt": "final"})))
    for command in (["sync"], ["repo", "reindex", "demo"]):
        service.run_command(*command)
        assert (service.search_commits("pooling"), len(service.search_commits("is:copy"))) == (rebased, 2)


def test_open_pull_becomes_unknown_when_merge_ref_gets_old(service, source):
    source.create_commit(files={"a.txt": "start\n"})
    push_pull(source, 1, ("Add pooling", {"pool.txt": "a"}))
    create_merge_ref(source, 1)
    service.add_repository(source)
    assert get_pull(service, 1)["status"] == "open"
    source.clock += 31 * 86_400
    source.create_commit()
    service.run_command("sync")
    assert get_pull(service, 1)["status"] == "unknown"


def test_corpus_pulls_match_recorded_states(tracked_computelibrary_2026, shared):
    statuses = {"merged": "merged", "superseded": "abandoned", "open": "open", "not-merged": "unknown"}
    with (shared / "corpus/computelibrary-2026/pull-requests.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    winners = {row["merged_commit"]: int(row["pull_request"]) for row in rows if row["state"] == "merged"}
    assert len(winners) == 109
    for row in rows:
        pull = get_pull(tracked_computelibrary_2026, row["pull_request"])
        assert (pull["status"], pull["merged_commits"], pull["superseded_by"]) == (
            statuses[row["state"]],
            [row["merged_commit"]] if row["state"] == "merged" else [],
            winners[row["merged_commit"]] if row["state"] == "superseded" else None,
        ), row


def test_corpus_overview_counts_only_open_pulls_as_waiting(tracked_computelibrary_2026):
    assert "8 waiting" in tracked_computelibrary_2026.get_response("/ComputeLibrary/").text


def test_corpus_pull_against_snapshot_has_one_commit(tracked_computelibrary_2026):
    assert len(get_pull(tracked_computelibrary_2026, 1148)["commits"]) == 1


def test_corpus_ticket_has_one_commit(tracked_computelibrary_2026):
    assert len(tracked_computelibrary_2026.search_commits("ticket:COMPMID-9323")) == 1


def test_corpus_pull_page_reports_uncompared_patches(tracked_computelibrary_2026):
    [text] = get_page_text(tracked_computelibrary_2026, "/ComputeLibrary/+pull/1320", "//*[@id='match']")
    assert "could not be checked" in text
