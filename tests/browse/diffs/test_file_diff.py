import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from revtrail.browse.diffs.file_diff import (
    DiffState,
    compute_diff_stats,
    compute_file_diffs,
    expand_all_lines,
    expand_lines,
)
from revtrail.browse.diffs.hunks import ContextLines, Edit, Gap
from revtrail.browse.diffs.tree_diff import list_changed_files

# Lines that resemble patch syntax.
PATCH_LIKE_LINES = ["", "}", "  x", "x  ", "-- a", "++ b", "@@ -1 +1 @@", "diff --git a/0 b/0", "\\ y", "é\f"]


def compute_head_diffs(source, store, **options):
    changes = list_changed_files(store, source.get_sha("HEAD^^{tree}"), source.get_sha("HEAD^{tree}"))
    return compute_file_diffs(store, dict(enumerate(changes)), **options)


def get_visible_lines(file, side):
    """Return the visible lines of `side`, by line number."""
    visible_lines = {}
    for section in file.sections:
        if not isinstance(section, Gap):
            attribute = "removed" if side == "old" else "added"
            lines = section.lines if isinstance(section, ContextLines) else getattr(section, attribute)
            visible_lines |= dict(enumerate(lines, getattr(section, f"{side}_start")))
    return visible_lines


def build_random_history(source, seed, count):
    rng = random.Random(seed)

    def generate_line():
        return rng.choice(PATCH_LIKE_LINES) if rng.random() < 0.5 else f"line {rng.randrange(999)}"

    def edit_lines(lines):
        lines = list(lines)
        for _ in range(rng.randint(1, 4)):
            position = rng.randint(0, len(lines))
            lines[position : position + rng.randrange(4)] = [generate_line() for _ in range(rng.randrange(4))]
        return lines

    before = {f"f{n:03}": [generate_line() for _ in range(rng.choice([0, 1, 4, 40]))] for n in range(count)}
    for version in (before, {name: edit_lines(lines) for name, lines in before.items()}):
        source.create_commit(files={name: "\n".join(text) + rng.choice(["", "\n"]) for name, text in version.items()})


def read_git_lines(source, revision, path):
    text = source.run_git("cat-file", "blob", f"{revision}:{path}")
    is_empty = source.run_git("cat-file", "-s", f"{revision}:{path}") == "0"
    return {} if is_empty else dict(enumerate(text.split("\n"), 1))


@pytest.mark.parametrize("whitespace", [(), ("-w",)])
def test_line_counts_match_git_for_visible_and_deferred_files(source, store, whitespace):
    build_random_history(source, seed=1, count=120)
    files = compute_head_diffs(source, store, ignore_whitespace=bool(whitespace))
    assert {file.state for file in files} == {DiffState.LOADED, DiffState.DEFERRED}
    expected = source.run_git("diff", "--numstat", *whitespace, "HEAD^", "HEAD").splitlines()
    assert [f"{file.added}\t{file.removed}\t{file.change.path}" for file in files if file.added or file.removed] == [
        line for line in expected if not line.startswith("0\t0")
    ]


def test_changed_and_expanded_lines_match_git(source, store):
    build_random_history(source, seed=2, count=40)
    for file in compute_head_diffs(source, store):
        path = file.change.path
        patch = source.run_git("diff", "HEAD^", "HEAD", "--", path).partition("\n@@")[2].split("\n")[1:]
        changed_lines = []
        for edit in (section for section in file.sections if isinstance(section, Edit)):
            changed_lines += [f"-{line}" for line in edit.removed] + [f"+{line}" for line in edit.added]
        assert changed_lines == [line for line in patch if line.startswith(("+", "-"))]
        expand_all_lines(store, file)
        assert not any(isinstance(section, Gap) for section in file.sections)
        assert get_visible_lines(file, "old") == read_git_lines(source, "HEAD^", path)
        assert get_visible_lines(file, "new") == read_git_lines(source, "HEAD", path)


def test_expand_lines_adds_context_on_both_sides(source, store):
    text = "".join(f"line {n}\n" for n in range(1, 101))
    source.create_commit(files={"a": text})
    source.create_commit(files={"a": "new\n" * 10 + text})
    [file] = compute_head_diffs(source, store)
    expand_lines(store, file, old_lines=[50], new_lines=[110, 999])
    assert list(get_visible_lines(file, "old")) == [1, 2, 3, *range(47, 54), *range(97, 101)]
    assert get_visible_lines(file, "new")[60] == "line 50"


def test_diff_keeps_carriage_returns_only_if_line_endings_differ(source, store):
    source.create_commit(files={"converted": "a\n", "dos": "a\r\nb\r\n"})
    source.create_commit(files={"converted": "a\r\n", "dos": "a\r\nc\r\n"})
    converted, dos = compute_head_diffs(source, store)
    assert converted.sections == [Edit(1, 1, ["a"], ["a\r"])]
    assert dos.sections == [ContextLines(1, 1, ["a"]), Edit(2, 2, ["b"], ["c"])]


def test_diff_state_is_independent_for_each_file(source, store):
    source.create_commit()
    large_files = {"large": "x\n" * 2_000, "too large": "y\n" * 60_000}
    source.create_commit(files={"binary": b"\0", **large_files, "lost": "lost\n", "valid": "fine\n"})
    source.delete_object("HEAD:lost")
    assert [(file.state, file.added) for file in compute_head_diffs(source, store)] == [
        (DiffState.BINARY, None),
        (DiffState.LARGE, 2_000),
        (DiffState.MISSING, None),
        (DiffState.TOO_LARGE, 60_000),
        (DiffState.LOADED, 1),
    ]
    assert compute_head_diffs(source, store, requested=[1])[1].state == DiffState.LOADED


def test_diff_stats_include_line_counts_and_sizes(source, store):
    source.create_commit(files={"binary": b"\0", "text": "a\nb\n"})
    files = compute_diff_stats(store, list_changed_files(store, None, source.get_sha("HEAD^{tree}")))
    assert [(file.added, file.removed, file.new_size) for file in files] == [(None, None, 1), (2, 0, 4)]


def test_concurrent_diffs_return_equal_results(source, store):
    build_random_history(source, seed=3, count=5)
    changes = dict(enumerate(list_changed_files(store, source.get_sha("HEAD^^{tree}"), source.get_sha("HEAD^{tree}"))))
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(lambda _: compute_file_diffs(store, changes), range(200)))
    assert results == [compute_head_diffs(source, store)] * 200


def test_long_lines_count_against_page_limit_by_size(source, store):
    source.create_commit()
    source.create_commit(files={name: f"{name * 1000}\n" * 150 for name in "ab"})
    assert [file.state for file in compute_head_diffs(source, store)] == [DiffState.LOADED, DiffState.DEFERRED]


@pytest.mark.parametrize(("line_count", "state"), [(3_000, DiffState.LOADED), (4_000, DiffState.LARGE)])
def test_only_file_of_diff_has_higher_line_limit(source, store, line_count, state):
    source.create_commit()
    source.create_commit(files={"a": "x\n" * line_count})
    assert [file.state for file in compute_head_diffs(source, store, is_only_file=True)] == [state]
