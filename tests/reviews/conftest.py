import json
from functools import partial

import pytest

from tests.support.github_helpers import add_github_repository
from tests.support.github_server import GitHubServer, run_with_github
from tests.support.service import create_service


@pytest.fixture(scope="session")
def expected_changes(shared):
    return json.loads((shared / "corpus/gerrit-notedb/expected.json").read_text())["changes"]


@pytest.fixture(scope="session")
def tracked_gerrit(gerrit_notedb, tmp_path_factory):
    """A service that tracks the Gerrit mirror under the name "gitiles", shared by read-only tests."""
    with create_service(tmp_path_factory) as service:
        service.add_repository(gerrit_notedb, name="gitiles")
        yield service


@pytest.fixture
def github():
    with GitHubServer() as server:
        yield server


@pytest.fixture
def sync(service, source, github):
    """A function that runs `sync`, or another command, for a repository that is on `github`."""
    add_github_repository(service, source)
    return partial(run_with_github, service, github)
