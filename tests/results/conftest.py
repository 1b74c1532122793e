import pytest

from tests.support.result_factories import CiJob


@pytest.fixture
def shas(service, source):
    """Eight commits in a linear history, oldest first, tracked as `demo`. Each has another tree."""
    commit_shas = [source.create_commit_with_new_tree() for _ in range(8)]
    service.add_repository(source)
    return commit_shas


@pytest.fixture
def job(service):
    return CiJob(service)
