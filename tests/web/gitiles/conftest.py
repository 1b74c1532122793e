import pytest

from tests.support.gitiles_helpers import MOUNTS
from tests.support.gitiles_history import build_history
from tests.support.repositories import Repository
from tests.support.service import create_service


@pytest.fixture(scope="package")
def history(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("gitiles") / "source")
    build_history(source)
    return source


@pytest.fixture(scope="package")
def site(history, tmp_path_factory):
    """A service that tracks `history` as `ml/demo`, and an empty repository."""
    with create_service(tmp_path_factory) as service:
        service.add_repository(history, "--description", "An invented library", name="ml/demo")
        service.add_repository(Repository(history.path.with_name("empty")), name="c++/empty")
        yield service


@pytest.fixture(scope="package")
def site_url(site):
    with site.run_server() as url:
        yield url


@pytest.fixture(params=MOUNTS)
def mount(request):
    return request.param


@pytest.fixture
def repo_url(mount):
    """The URL path of `ml/demo`, under each mount."""
    return f"{mount}/ml/demo"
