"""The ticket list and the ticket page."""

import lxml.html
import pytest

from tests.support.repositories import Repository, build_signed_message, run_git
from tests.support.service import create_service


def build_message(subject, line, change="1"):
    return build_signed_message(f"{subject}\n\n{line}", f"Change-Id: I{change * 40}")


def revert_commit(source, sha):
    return source.create_commit(build_signed_message(f"Take it back\n\nThis reverts commit {sha}."))


def get_ticket(service, key, status=200, **query):
    return service.get_response(f"/api/v1/tickets/{key}", status, **query).json


def list_tickets(service, **query):
    items = service.get_response("/api/v1/tickets", **query).json["items"]
    for item in items:
        assert len(service.search_commits(item["commits"]["query"])) == item["commits"]["commits"]
    return [(item["key"], item["state"], item["commits"]["commits"]) for item in items]


def add_ticket_commits(service, source):
    """KERN-7 is partly resolved in v1, resolved in v2, and cherry-picked to `vendor`."""
    first = source.create_commit(build_message("Begin", "Partially resolves: KERN-7", "1"))
    source.run_git("tag", "v1")
    second = source.create_commit(build_message("Finish", "Resolves: KERN-7", "2"))
    source.run_git("tag", "v2")
    source.create_commit(build_message("Another", "Partially resolves: KERN-70", "3"))
    source.run_git("checkout", "--quiet", "-b", "vendor", "v1")
    picked = source.create_commit(build_message("Finish", "Resolves: KERN-7", "2"))
    source.create_commit(build_message("For the board", "Resolves: BOARD-1", "4"))
    source.run_git("checkout", "--quiet", "main")
    service.add_repository(source, "--ticket-url", "https://tracker.example.org/{key}")
    return first, second, picked


@pytest.fixture
def commits(service, source):
    return add_ticket_commits(service, source)


@pytest.fixture(scope="module")
def service_and_commits(tmp_path_factory):
    """A service and the result of `add_ticket_commits`, shared by read-only tests."""
    with create_service(tmp_path_factory) as service:
        yield service, add_ticket_commits(service, Repository(tmp_path_factory.mktemp("tickets") / "source"))


def test_ticket_lists_commits_in_order(service_and_commits):
    service, commits = service_and_commits
    ticket_json = get_ticket(service, "kern-7")
    assert [item["sha"] for item in ticket_json["items"]] == list(commits)
    assert [item["relation"] for item in ticket_json["items"]] == ["partial", "resolves", "resolves"]


def test_ticket_reports_state_and_first_release(service_and_commits):
    service, _ = service_and_commits
    ticket_json = get_ticket(service, "KERN-7")
    assert (ticket_json["state"], ticket_json["changes"], ticket_json["first_release"]) == ("resolved", 2, "v2")


def test_ticket_groups_containing_refs(service_and_commits):
    service, _ = service_and_commits
    ticket_json = get_ticket(service, "KERN-7")
    assert [
        (group["branches"], group["tags"], group["state"], group["changes"]) for group in ticket_json["holders"]
    ] == [
        (["main"], ["v2"], "resolved", 2),
        (["vendor"], [], "resolved", 2),
        ([], ["v1"], "partial", 1),
    ]
    for group in ticket_json["holders"]:
        assert len(service.search_commits(group["commits"]["query"])) == group["commits"]["commits"]


def test_ticket_paginates_commits(service_and_commits):
    service, commits = service_and_commits
    next_cursor = get_ticket(service, "KERN-7", limit=2)["next"]
    assert [item["sha"] for item in get_ticket(service, "KERN-7", cursor=next_cursor)["items"]] == [commits[2]]


def test_unknown_ticket_returns_404(service_and_commits):
    service, _ = service_and_commits
    get_ticket(service, "KERN-8", 404)


def test_revert_reopens_ticket_only_on_containing_refs(service, source, commits):
    def sync_and_get_state():
        service.run_command("sync")
        ticket_json = get_ticket(service, "KERN-7")
        assert ("KERN-7", ticket_json["state"], 3) in list_tickets(service, state=ticket_json["state"])
        assert next(group["state"] for group in ticket_json["holders"] if "v2" in group["tags"]) == "resolved"
        return ticket_json["state"]

    revert_sha = revert_commit(source, commits[1])
    assert sync_and_get_state() == "partial"
    assert f"reverted by {revert_sha[:8]}" in service.get_response("/demo/+ticket/KERN-7").text
    revert_commit(source, commits[0])
    assert sync_and_get_state() == "reverted"
    revert_commit(source, revert_sha)
    assert sync_and_get_state() == "resolved"


def test_ticket_page_names_effective_revert_not_newer_reverted_one(service, source, commits):
    effective_revert = revert_commit(source, commits[1])
    source.create_commit(build_signed_message("Add a file"), {"other.txt": "other\n"})
    repeated_revert = source.create_commit(build_signed_message(f"Revert again\n\nThis reverts commit {commits[1]}."))
    source.create_commit(build_signed_message(f"Reapply\n\nThis reverts commit {repeated_revert}."))
    service.run_command("sync")
    page = service.get_response("/demo/+ticket/KERN-7").text
    assert f"reverted by {effective_revert[:8]}" in page
    assert f"reverted by {repeated_revert[:8]}" not in page


def test_search_is_reverted_keeps_target_of_reverted_revert(service, source, commits):
    first_revert = revert_commit(source, commits[1])
    revert_commit(source, first_revert)
    service.run_command("sync")
    assert service.search_commits("is:reverted") == [first_revert, commits[1]]


def test_ticket_refs_include_mapped_snapshot(service, source, commits):
    source.run_git("tag", "public-1", source.run_git("commit-tree", "main^{tree}", "-m", "Release", time=1_600_000_000))
    service.run_command("sync")
    assert get_ticket(service, "KERN-70")["holders"][0]["tags"] == []
    service.run_command("snapshot", "map", "public-1", commits[1])
    assert get_ticket(service, "KERN-70")["holders"][0]["tags"] == []
    assert get_ticket(service, "KERN-7")["first_release"] == "public-1"


def test_mention_does_not_resolve_ticket(service, source):
    source.create_commit(build_signed_message("KERN-9: Add a kernel"))
    service.add_repository(source)
    assert list_tickets(service, state="mentioned") == [("KERN-9", "mentioned", 1)]
    assert list_tickets(service, state="resolved") == []


def test_ticket_list_has_state_and_commit_count(service_and_commits):
    service, _ = service_and_commits
    assert list_tickets(service) == [("BOARD-1", "unmerged", 1), ("KERN-7", "resolved", 3), ("KERN-70", "partial", 1)]


def test_ticket_list_filters_by_query(service_and_commits):
    service, _ = service_and_commits
    assert list_tickets(service, q="range:v1..main") == [("KERN-70", "partial", 1), ("KERN-7", "resolved", 1)]
    assert list_tickets(service, q="Begin OR board") == [("BOARD-1", "unmerged", 1), ("KERN-7", "resolved", 1)]


def test_ticket_list_filters_by_state(service_and_commits):
    service, _ = service_and_commits
    assert list_tickets(service, state="partial") == [("KERN-70", "partial", 1)]


def test_ticket_list_paginates(service_and_commits):
    service, _ = service_and_commits
    assert list_tickets(service, limit=1, cursor="1") == [("KERN-7", "resolved", 3)]


def test_ticket_list_rejects_invalid_query(service_and_commits):
    service, _ = service_and_commits
    assert "There is no operator" in service.get_response("/demo/+tickets", 400, q="rnage:v1").text


def test_ticket_list_rejects_unknown_state(service_and_commits):
    service, _ = service_and_commits
    service.get_response("/demo/+tickets", 400, state="done")


def test_commit_page_and_ticket_list_link_to_ticket_page(service_and_commits):
    service, commits = service_and_commits
    for origin in (f"/demo/+/{commits[0]}", "/demo/+tickets"):
        assert 'href="/demo/+ticket/KERN-7"' in service.get_response(origin).text


def test_search_for_key_redirects_to_ticket_page(service_and_commits):
    service, _ = service_and_commits
    assert service.get_response("/demo/+tickets", 302, q="kern-7").location == "/demo/+ticket/KERN-7"


def test_ticket_page_shows_relation_of_each_commit(service_and_commits):
    service, _ = service_and_commits
    page = lxml.html.fromstring(service.get_response("/demo/+ticket/KERN-7").text)
    assert page.xpath("//td[@class='subject']/span[@class='muted']/text()") == [
        "resolves a part",
        "resolves it",
        "resolves it · not on main",
    ]


def test_ticket_page_links_to_tracker(service_and_commits):
    service, _ = service_and_commits
    page = lxml.html.fromstring(service.get_response("/demo/+ticket/KERN-7").text)
    assert page.xpath("//a[@href='https://tracker.example.org/KERN-7']")


def test_ticket_list_of_empty_repository_shows_empty_state(service, source):
    service.add_repository(source)
    assert "No ticket" in service.get_response("/demo/+tickets").text


def test_ticket_matches_git_on_computelibrary(tracked_computelibrary, computelibrary):
    ticket_json = get_ticket(tracked_computelibrary, "COMPMID-4003")
    logged = run_git(computelibrary, "rev-list", "--all", "--reverse", "-E", "--grep=COMPMID-4003([^0-9]|$)").split()
    assert [item["sha"] for item in ticket_json["items"]] == logged
    containing_branches = run_git(
        computelibrary, "branch", "--format=%(refname:short)", *(f"--contains={sha}" for sha in logged)
    )
    assert sorted(name for group in ticket_json["holders"] for name in group["branches"]) == sorted(
        containing_branches.split()
    )
