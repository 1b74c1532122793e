import pytest

from tests.support.backup_factories import PopulatedService


@pytest.fixture
def make_populated_service(make_service, source):
    return lambda server=None, scheme="": PopulatedService(make_service(server), source, scheme)


@pytest.fixture
def backup_file(tmp_path):
    return tmp_path / "revtrail.backup"
