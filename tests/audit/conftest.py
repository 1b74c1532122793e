import pytest

from tests.support.audit_factories import make_release


@pytest.fixture
def release(service, source):
    return make_release(service, source)
