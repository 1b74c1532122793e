"""Every statement builder applies the visibility filter, and the columns are unusable without one."""

from dataclasses import replace

import pytest
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from revtrail.history.columns import COMMIT
from revtrail.history.commits import load_commits
from revtrail.history.intervals import IntervalSet
from revtrail.history.paths import prepare_file_change_select
from revtrail.history.queries import prepare_commit_select, select_commits, select_commits_by_number
from revtrail.history.repositories import resolve_repository
from revtrail.history.visibility import build_visibility_params
from tests.support.result_factories import CiJob

BUILDERS = {
    "scan": lambda repo: select_commits([repo], COMMIT.sha),
    "by key": lambda repo: select_commits([repo], COMMIT.sha, by_key=True),
    "by number": lambda repo: select_commits_by_number(repo, IntervalSet.from_range(0, 100), COMMIT.sha),
    "prepared": lambda _: prepare_commit_select(COMMIT.sha),
    "file changes": lambda _: prepare_file_change_select(COMMIT.sha),
    "subquery": lambda repo: select_commits([repo.maintainer_view], COMMIT.sha).where(
        COMMIT.id.in_(select_commits([repo], COMMIT.id))
    ),
}


@pytest.fixture
def shas(service, source):
    """A public commit, and its child, which only a test run pins after a force-push."""
    public, restricted = (source.create_commit(files={"a.txt": content}) for content in ("1\n", "2\n"))
    service.add_repository(source)
    CiJob(service).upload_run(restricted, "+Suite/Test")
    source.run_git("reset", "--hard", public)
    service.run_command("sync")
    return public, restricted


def fetch_shas(service, builder, repo):
    with service.database.open_reader() as connection:
        return set(connection.scalars(BUILDERS[builder](repo), build_visibility_params(repo, path="a.txt")))


@pytest.mark.parametrize("builder", BUILDERS)
def test_builder_selects_restricted_commit_only_for_maintainers(service, shas, builder):
    repo = resolve_repository(service.database, "demo")
    assert fetch_shas(service, builder, repo) == set(shas)
    assert fetch_shas(service, builder, replace(repo, is_maintainer_view=False)) == {shas[0]}


@pytest.mark.parametrize("builder", BUILDERS)
@pytest.mark.slow
def test_builder_omits_commit_outside_published_range(service, shas, builder):
    repo = resolve_repository(service.database, "demo")
    assert fetch_shas(service, builder, replace(repo, last_number=repo.last_number - 1)) == {shas[0]}


def test_load_commits_omits_restricted_id(service, shas):
    repo = resolve_repository(service.database, "demo")
    with service.database.open_reader() as connection:
        ids = connection.scalars(select_commits([repo], COMMIT.id)).all()
        [commit] = load_commits(connection, [replace(repo, is_maintainer_view=False)], ids)
    assert commit.sha == shas[0]


def test_select_without_builder_fails(service):
    with service.database.open_reader() as connection, pytest.raises(DBAPIError, match="commits"):
        connection.execute(select(COMMIT.sha))
