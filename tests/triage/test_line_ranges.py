from hypothesis import given
from hypothesis import strategies as st

from revtrail.triage.line_ranges import LineEdit, find_overlap, map_ranges

# For each edit: the unchanged lines before it, and its removed and added line counts.
EDIT_SHAPES = st.lists(st.tuples(st.integers(1, 4), st.integers(0, 3), st.integers(0, 3)), max_size=6)


def build_edits(shapes):
    """Return the edits, and the new number of each unchanged line by its old number."""
    edits, new_by_old, old, new = [], {}, 1, 1
    for unchanged_count, removed_count, added_count in shapes:
        new_by_old |= {old + offset: new + offset for offset in range(unchanged_count)}
        old, new = old + unchanged_count, new + unchanged_count
        edits.append(LineEdit(old, old + removed_count, new, new + added_count))
        old, new = old + removed_count, new + added_count
    return edits, new_by_old | {old: new}


@given(EDIT_SHAPES)
def test_map_ranges_follows_each_unchanged_line(shapes):
    edits, new_by_old = build_edits(shapes)
    assert map_ranges([(old, old + 1) for old in new_by_old], edits) == [(new, new + 1) for new in new_by_old.values()]


def test_map_ranges_extends_replaced_line_to_its_replacement():
    assert map_ranges([(6, 7)], [LineEdit(5, 9, 5, 20)]) == [(5, 20)]


@given(EDIT_SHAPES, EDIT_SHAPES)
def test_find_overlap_agrees_with_comparison_of_all_pairs(first_shapes, second_shapes):
    first, second = ([edit[:2] for edit in build_edits(shapes)[0]] for shapes in (first_shapes, second_shapes))
    expected = any(a[0] <= b[1] and b[0] <= a[1] for a in first for b in second)
    assert bool(find_overlap({"file": first}, {"file": second})) == expected
