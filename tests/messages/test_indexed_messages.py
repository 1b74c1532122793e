"""Conventional Commits and issue tickets, through search, pages and the API."""

import pytest
from lxml import html

from tests.support.github_server import REPOSITORY, GitHubServer, run_with_github
from tests.support.repositories import Repository
from tests.support.service import create_service

MESSAGES = {
    "scoped": "fix(NEON,SVE): Handle NaN\n\nFixes: #1303\n",
    "marked": "feat!: Drop F16\n\nIssue: https://github.com/Example/Library/issues/1303\n",
    "footer": "Perf(neon): Tile\n\nFixes https://github.com/Other/Lib/issues/7\n\nBREAKING CHANGE: Needs padding\n",
    "plain": "GEMM: Tile\n",
    "revert": 'revert: "GEMM: Tile"\n',
}


@pytest.fixture(scope="module")
def shas():
    return {}


@pytest.fixture(scope="module")
def project(tmp_path_factory, shas):
    source = Repository(tmp_path_factory.mktemp("messages") / "source")
    shas |= {name: source.create_commit(message) for name, message in MESSAGES.items()}
    with create_service(tmp_path_factory) as service, GitHubServer() as github:
        options = ("--name", "demo", "--github", REPOSITORY, "--ticket-url", "https://jira.example.org/{key}")
        run_with_github(service, github, "add", source.path, *options)
        yield service


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("type:FIX", ["scoped"]),
        ("type:perf", ["footer"]),
        ("scope:Neon", ["footer", "scoped"]),
        ("scope:sve", ["scoped"]),
        ("is:breaking", ["footer", "marked"]),
        ("is:revert", ["revert"]),
        ("is:reverted", ["plain"]),
        ("ticket:#1303", ["marked", "scoped"]),
        ("ticket:Example/Library#1303", ["marked", "scoped"]),
        ("ticket:Other/Lib#7", ["footer"]),
    ],
)
def test_operator_finds_commits(project, shas, query, expected):
    assert project.search_commits(query) == [shas[name] for name in expected]


def test_message_links_issue_number_to_github(project, shas):
    page = html.fromstring(project.get_response(f"/demo/+/{shas['scoped']}").text)
    assert page.xpath("//pre//a[.='#1303']/@href") == ["https://github.com/example/library/issues/1303"]


@pytest.mark.parametrize(
    ("key", "expected_url"),
    [
        ("#1303", "https://github.com/example/library/issues/1303"),
        ("Other/Lib#7", "https://github.com/other/lib/issues/7"),
    ],
)
def test_ticket_page_links_to_tracker_and_json(project, key, expected_url):
    page = html.fromstring(project.get_response(project.get_response("/demo/+tickets", 302, q=key).location).text)
    assert page.xpath("//a[.='Open in the tracker']/@href") == [expected_url]
    ticket = project.get_response(page.xpath("//a[.='json']/@href")[0]).json
    assert (ticket["key"], ticket["state"]) == (key.lower(), "resolved")
