from revtrail.cache import MAX_MEMORY_CACHE_BYTES, cache_in_memory


def create_cached_function(result_bytes):
    """Return a function that returns a new object unless its result is cached."""
    return cache_in_memory(lambda _: result_bytes)(lambda _key: object())


def test_memory_cache_is_keyed_by_function_and_arguments():
    first, second = create_cached_function(1), create_cached_function(1)
    assert first("a") is first("a")
    assert len({first("a"), first("b"), second("a")}) == 3


def test_memory_cache_limit_applies_to_all_functions_together():
    first, second = (create_cached_function(MAX_MEMORY_CACHE_BYTES * 0.6) for _ in range(2))
    evicted, retained = first("a"), second("a")
    assert second("a") is retained
    assert first("a") is not evicted


def test_memory_cache_skips_an_oversized_result():
    small, oversized = create_cached_function(1), create_cached_function(MAX_MEMORY_CACHE_BYTES + 1)
    retained = small("a")
    assert oversized("a") is not oversized("a")
    assert small("a") is retained
