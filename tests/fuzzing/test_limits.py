import pytest

from fuzzing.limits import LIMITS, check_limit, run_limited_instance

pytestmark = pytest.mark.fuzz


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with run_limited_instance(tmp_path_factory.mktemp("limits")) as instance:
        yield instance


@pytest.mark.parametrize("limit", [limit for limit in LIMITS if not limit.is_slow], ids=lambda limit: limit.name)
def test_limit_accepts_its_value_and_rejects_one_more(instance, limit):
    check_limit(instance, limit)
