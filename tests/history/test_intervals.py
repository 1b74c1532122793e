from hypothesis import given
from hypothesis import strategies as st

from revtrail.history.intervals import IntervalSet
from revtrail.history.reachability import compute_reachability

small_sets = st.sets(st.integers(1, 60))


def build_interval_set(numbers):
    return IntervalSet.from_union(IntervalSet.from_range(number, number) for number in numbers)


@given(small_sets, small_sets)
def test_interval_set_operations_match_builtin_set(left, right):
    a, b = build_interval_set(left), build_interval_set(right)
    assert (a | b, a & b, a - b) == tuple(map(build_interval_set, (left | right, left & right, left - right)))
    assert list(a) == sorted(left)
    assert len(a) == len(left)
    assert {number for number in range(63) if number in a} == left
    assert IntervalSet.from_bytes(a.to_bytes()) == a


@given(st.randoms(use_true_random=True))
def test_reachability_equals_ancestors_in_fragmented_history(rng):
    """Three interleaved branches fragment every history into single-number intervals."""
    ancestors, stored = {}, {}
    for number in range(1, 400):
        parents = [number - 3] if number > 3 else []
        if parents and rng.random() < 0.01:
            parents.append(rng.randrange(1, number))
        ancestors[number] = {number}.union(*(ancestors[parent] for parent in parents))
        reachability = stored[number] = compute_reachability(number, [(parent, stored[parent]) for parent in parents])
        assert set(reachability.to_interval_set()) == ancestors[number]
        if reachability.base_id:
            assert reachability.base_id in ancestors[number]
            assert stored[reachability.base_id].delta == reachability.base
