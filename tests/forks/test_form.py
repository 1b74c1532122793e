"""The form of the Forks tab, with the fork in a repository of its own."""

import pytest
from lxml import html

from tests.support.repositories import Repository, run_git
from tests.support.service import create_service


@pytest.fixture(scope="module")
def two_repos(tmp_path_factory):
    """A service that tracks `demo`, and its clone `vendor`, which alone has the branch `board`."""
    directory = tmp_path_factory.mktemp("forks")
    source = Repository(directory / "source")
    source.create_commit()
    run_git(directory, "clone", "--quiet", "--bare", str(source.path), "vendor.git")
    run_git(directory / "vendor.git", "branch", "board")
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        service.add_repository(directory / "vendor.git", name="vendor")
        yield service


def test_form_suggests_refs_of_selected_repository(two_repos):
    document = html.fromstring(two_repos.get_response("/demo/+compare?head_repo=vendor").text)
    assert document.xpath("//datalist[@id=//input[@name='head']/@list]/option/@value") == ["main", "board"]
    assert document.xpath("//datalist[@id=//input[@name='base']/@list]/option/@value") == ["main"]


def test_form_links_to_repository_that_has_head(two_repos):
    [alert] = html.fromstring(two_repos.get_response("/demo/+compare?head=board", 404).text).xpath("//*[@role='alert']")
    assert "board is in vendor" in alert.text_content()
    assert "board against main" in two_repos.get_response(alert.xpath(".//a/@href")[0]).text


def test_form_reports_only_unknown_base_if_fork_has_head(two_repos):
    assert " is in vendor" not in two_repos.get_response("/demo/+compare?base=nowhere&head=main", 404).text


def test_form_updates_suggestions_on_selection_in_browser(page, two_repos):
    with two_repos.run_server() as url:
        page.goto(f"{url}/demo/+compare")
        page.locator("select[name=head_repo]").select_option("vendor")
        page.locator("#fork-refs option[value=board]").wait_for(state="attached")
        assert page.locator("#fork-refs option").count() == 2
