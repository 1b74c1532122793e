"""A repository without an index is never reported as having no matches."""

import pytest

from revtrail.history.repositories import create_repository
from revtrail.history.settings import RepositorySettings


@pytest.fixture
def unindexed_service(service, source):
    source.create_commit()
    with service.database.open_transaction() as connection:
        create_repository(connection, "waiting", str(source.path), RepositorySettings())
    return service


@pytest.mark.parametrize("url", ["/-/search", "/waiting/+changes"])
@pytest.mark.parametrize("query", ["padding", "branch:main"])
def test_search_page_shows_progress_of_first_sync(unindexed_service, url, query):
    assert "Reading the history" in unindexed_service.get_response(url, 503, q=query).text


@pytest.mark.parametrize("url", ["/api/v1/commits", "/api/v1/changes", "/-/feed"])
def test_search_endpoint_is_unavailable_during_first_sync(unindexed_service, url):
    assert "first sync of waiting" in unindexed_service.get_response(url, 503, q="dco:fail").text


def test_query_command_fails_during_first_sync(unindexed_service):
    assert "first sync of waiting" in unindexed_service.run_command("query", "dco:fail", exit_code=1).stderr


def test_search_of_several_repositories_names_the_unindexed_one(unindexed_service, source):
    unindexed_service.add_repository(source)
    assert "has not finished: waiting" in unindexed_service.get_response("/-/search", q="dco:fail").text
    assert "waiting is not searched" in unindexed_service.run_command("query", "dco:fail").stderr
