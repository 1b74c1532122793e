"""Date filters, and the dates that their lists show."""

from datetime import datetime

import pytest

from tests.support.repositories import Repository
from tests.support.search_helpers import get_search_page
from tests.support.service import create_service

# In the committer's zone, +0100, the first is already in 2024.
TIMES = ("2023-12-31T23:30:00Z", "2024-01-01T00:00:00Z", "2024-01-01T12:00:00Z", "2024-04-01T00:00:00Z")


@pytest.fixture(scope="module")
def service_and_shas(tmp_path_factory):
    source, shas = Repository(tmp_path_factory.mktemp("dates") / "source"), []
    for text in TIMES:
        options = ("--allow-empty", "--message=Work", "--date=2020-06-15T12:00:00Z")
        source.run_git("commit", *options, time=int(datetime.fromisoformat(text).timestamp()))
        shas.append(source.get_sha())
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield service, shas


@pytest.mark.parametrize(
    ("query", "indexes"),
    [
        ("committed:2024", [3, 2, 1]),
        ("committed:2024-Q1", [2, 1]),
        ("committed:2023-12-31", [0]),
        ("authored:2020-06-15", [3, 2, 1, 0]),
        ("after:2024-02", [3]),
        ("before:2024-01-01", [1, 0]),
        ("until:2024-01-01", [2, 1, 0]),
        ("until:2023", [0]),
    ],
)
def test_date_operator_matches_expected_commits(service_and_shas, query, indexes):
    service, shas = service_and_shas
    assert service.search_commits(query) == [shas[index] for index in indexes]


@pytest.mark.parametrize("url", ["/-/search", "/demo/+log/main"])
def test_list_shows_commit_date_in_utc(service_and_shas, url):
    page = get_search_page(service_and_shas[0], "work", url=url)
    assert page.xpath("//td[@class='date']/text()") == [text[:10] for text in reversed(TIMES)]


def test_search_by_author_date_shows_it(service_and_shas):
    page = get_search_page(service_and_shas[0], "authored:2020")
    assert set(page.xpath("//td[@class='subject']/span[@class='muted']/text()")) == {"authored 2020-06-15"}


def test_query_command_prints_commit_date(service_and_shas):
    assert "2023-12-31" in service_and_shas[0].run_command("query", "until:2023").stdout
