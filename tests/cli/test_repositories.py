import json
import subprocess
import sys

import pytest

from tests.support.repositories import Repository, build_signed_message
from tests.support.service import create_service


def list_repositories(service):
    return json.loads(service.run_command("repo", "list", "--format=json").stdout)


def test_add_is_idempotent_and_keeps_settings(service, source):
    source.create_commit()
    service.add_repository(source, "--description", "Kernels", name="ml/demo")
    assert "up to date" in service.run_command("add", source.path).stdout
    assert [(repo["name"], repo["description"], repo["commits"]) for repo in list_repositories(service)] == [
        ("ml/demo", "Kernels", 1)
    ]


def test_add_defaults_name_to_last_path_segment(service, source):
    service.run_command("add", f"file://{source.path}/.git/")
    assert "source" in service.run_command("repo", "list").stdout.splitlines()[1].split()[0]


@pytest.mark.parametrize("name", ["api/x", "c", "123/x", "a//b", "x/+log", "../x", "-", "tab\tname", "x" * 201])
def test_add_rejects_name_that_is_ambiguous_in_urls(service, source, name):
    assert "cannot name a repository" in service.run_command("add", source.path, f"--name={name}", exit_code=2).stderr


def test_add_rejects_existing_name_for_another_source(service, source, tmp_path):
    service.add_repository(source)
    other = Repository(tmp_path / "other")
    assert "already tracks" in service.run_command("add", other.path, "--name=demo", exit_code=1).stderr


def test_repo_set_changes_source_and_name(service, source, tmp_path):
    service.add_repository(source)
    other = Repository(tmp_path / "other")
    sha = other.create_commit()
    service.run_command("repo", "set", "demo", "--source", other.path, "--rename", "ml/moved")
    assert service.get_commit(sha)["repo"] == "ml/moved"


def test_repo_remove_keeps_settings_unless_purged(service, source):
    sha = source.create_commit()
    service.add_repository(source, "--description", "Kept")
    service.run_command("repo", "remove", "demo")
    service.get_response("/demo/", 404)
    assert service.search_commits("") == []
    service.add_repository(source)
    assert (list_repositories(service)[0]["description"], service.search_commits("")) == ("Kept", [sha])

    service.run_command("repo", "remove", "demo", "--purge")
    assert list((service.data_directory / "repositories").iterdir()) == []
    service.add_repository(source)
    assert list_repositories(service)[0]["description"] == ""


def test_repo_reindex_preserves_responses(service, source):
    target = source.create_commit(build_signed_message("Work", "Reviewed-by: A B <a@example.org>"), {"a": "1"})
    source.create_commit(f'Revert "Work"\n\nThis reverts commit {target}.\n', {"a": None})
    service.add_repository(source)
    before = service.get_commit(target), service.search_commits("work path:a")
    service.run_command("repo", "reindex")
    assert (service.get_commit(target), service.search_commits("work path:a")) == before


def test_sync_continues_after_failing_repository(service, source, tmp_path):
    broken = Repository(tmp_path / "broken")
    service.add_repository(broken, name="broken")
    service.add_repository(source)
    broken.path.rename(tmp_path / "away")
    sha = source.create_commit()
    assert "broken" in service.run_command("sync", exit_code=1).stderr
    assert service.search_commits("") == [sha]


def test_ticket_url_setting_links_tickets(service, source):
    sha = source.create_commit(build_signed_message("Fix\n\nResolves: KERN-7"))
    service.add_repository(source, "--ticket-url", "https://tracker.example.org/{key}?n={number}")
    assert 'href="https://tracker.example.org/KERN-7?n=7"' in service.get_response(f"/demo/+/{sha}").text


def test_ticket_url_setting_rejects_javascript_scheme(service, source):
    service.add_repository(source)
    service.run_command("repo", "set", "--ticket-url", "javascript:{key}", exit_code=2)


def test_ticket_project_setting_restricts_tickets(service, source):
    sha = source.create_commit(build_signed_message("Fix\n\nResolves: KERN-7, OTHER-1234"))
    service.add_repository(source)
    assert service.search_commits("ticket:OTHER-1234") == [sha]
    service.run_command("repo", "set", "--ticket-project", "KERN")
    assert service.search_commits("ticket:OTHER-1234") == []


@pytest.fixture(scope="module")
def query_service(tmp_path_factory):
    """A service with an unsigned and a signed commit, shared by read-only tests."""
    source = Repository(tmp_path_factory.mktemp("query") / "source")
    source.create_commit("[red]Escape \x1b[31m codes\n")
    source.create_commit()
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield service


def test_query_json_matches_api(query_service):
    assert (
        json.loads(query_service.run_command("query", "-has:review", "--format=json").stdout)
        == query_service.get_response("/api/v1/commits").json["items"]
    )


def test_query_applies_limit(query_service):
    assert len(json.loads(query_service.run_command("query", "", "--format=json", "--limit=1").stdout)) == 1


def test_query_table_prints_markup_as_text(query_service):
    table = query_service.run_command("query", "-has:review", "dco:fail", env={"FORCE_COLOR": ""})
    assert "[red]Escape  [31m codes" in table.stdout
    assert table.stderr == "1 commit\n"


@pytest.mark.parametrize("args", [["--help"], ["check", "--help"]])
def test_help_and_check_import_neither_flask_nor_sqlalchemy(args):
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "revtrail", *args],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert " click\n" in imports
    assert "flask" not in imports
    assert "sqlalchemy" not in imports
