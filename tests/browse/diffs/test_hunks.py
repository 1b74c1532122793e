from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from revtrail.browse.diffs.hunks import Edit, match_lines, parse_patch, split_at_changes

lines = st.text("ab_ (),é", max_size=14)


def get_changed_segments(old, new):
    return [[segment for segment in segments[1::2] if segment] for segments in split_at_changes(old, new)]


def test_split_at_changes_marks_complete_words():
    assert get_changed_segments("run(input, 3);", "run(inputs, 3, true);") == [["input"], ["inputs", ", true"]]


def test_split_at_changes_merges_adjacent_words():
    assert get_changed_segments("x = red car;", "x = blue van;") == [["red car"], ["blue van"]]


def test_match_lines_finds_the_similar_added_line():
    removed = ["}", "const int width = src->dimension(0);"]
    added = ["// Why", "const size_t width = src->dimension(0);", "}"]
    assert match_lines(removed, added) == [(1, 1)]


def test_match_lines_ignores_unrelated_lines():
    assert match_lines(["            return 1;"], ["            // why"]) == []


@given(lines, lines)
def test_split_at_changes_preserves_text_and_unchanged_segments(old, new):
    old_segments, new_segments = split_at_changes(old, new)
    assert ("".join(old_segments), "".join(new_segments)) == (old, new)
    assert old_segments[::2] == new_segments[::2]


@given(st.lists(lines), st.lists(lines))
def test_match_lines_returns_increasing_pairs(removed, added):
    pairs = [(-1, -1), *match_lines(removed, added), (len(removed), len(added))]
    assert all(a < c and b < d for (a, b), (c, d) in pairwise(pairs))


def test_parse_patch_never_marks_an_empty_side_as_unterminated():
    patch = b"@@ -1 +0,0 @@\n-a\n" + b"\\ No newline at end of file\n" * 2
    assert parse_patch(patch) == [Edit(1, 1, ["a"], [], old_unterminated=True)]
