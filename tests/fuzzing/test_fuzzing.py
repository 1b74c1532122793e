from contextlib import closing

import pytest

from fuzzing.api import run_schemathesis
from fuzzing.instrumentation import PACKAGE_DIRECTORY, PATTERNS_BY_TARGET
from fuzzing.targets import TARGETS

pytestmark = pytest.mark.fuzz


def test_api_conforms_to_openapi_schema(tmp_path):
    assert run_schemathesis(tmp_path, "--seed=1", "--max-examples=5", "--phases=fuzzing") == 0


@pytest.mark.parametrize("name", TARGETS)
def test_fuzz_target_accepts_complete_and_truncated_seeds(sample, name):
    target = TARGETS[name](sample.data_directory)
    with closing(target.database):
        seeds = target.build_seeds()
        assert len(seeds) >= 5
        for seed in seeds:
            target(seed)
            target(seed[: len(seed) * 3 // 4])


@pytest.mark.parametrize("name", TARGETS)
def test_fuzz_target_instruments_existing_files(name):
    assert all(any(PACKAGE_DIRECTORY.glob(pattern)) for pattern in PATTERNS_BY_TARGET[name])
