import gc
from itertools import product

import pytest
from sqlalchemy.sql.compiler import SQLCompiler

pytestmark = pytest.mark.slow


def count_compiled_statements(engine):
    gc.collect()
    return sum(
        issubclass(type(instance), SQLCompiler) and instance.dialect is engine.dialect for instance in gc.get_objects()
    )


@pytest.mark.parametrize("path", ["/api/v1/commits", "/api/v1/changes", "/-/feed"])
def test_statement_cache_is_bounded_for_distinct_queries(service, source, path):
    source.create_commit()
    service.add_repository(source)
    for terms in product(["message:a", "-message:a"], repeat=8):
        service.get_response(path, q=" ".join(terms))
    assert 0 < count_compiled_statements(service.database.engine) < 128
