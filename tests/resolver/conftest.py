import pytest

from tests.support.search_helpers import create_reference_history
from tests.support.service import create_service


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    return create_reference_history(tmp_path_factory.mktemp("references") / "source")


@pytest.fixture(scope="session")
def site(history, tmp_path_factory):
    """A service that tracks `history` as demo, a name that no URL of the project contains."""
    with create_service(tmp_path_factory) as service:
        service.add_repository(history.source)
        yield service
