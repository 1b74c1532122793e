"""Blame in a history without merges, where git is told to skip the commits that do not change the file."""

import random

import pytest

from tests.support.git_comparison import GitComparison, generate_history
from tests.support.gitiles_helpers import get_href, get_html


def format_lines(prefix, count):
    return "".join(f"{prefix} line {number:02}\n" for number in range(count))


@pytest.fixture
def comparison(service, source):
    return GitComparison(service, "/demo", source.path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_blame_of_random_linear_history_matches_git(service, source, comparison, seed):
    rng = random.Random(seed)
    generate_history(source, rng, merge_probability=0)
    service.add_repository(source)
    for tip in comparison.choose_commits(rng, 10):
        for path in comparison.choose_files(rng, 4, tip):
            assert comparison.get_revtrail_blame(tip, path) == comparison.get_git_blame(tip, path), (tip, path)


def test_blame_does_not_read_commits_between_changes(service, source, comparison):
    first = source.create_commit(files={"code.c": "one\n"})
    unrelated, parent = source.create_commit_with_new_tree(), source.create_commit_with_new_tree()
    second = source.create_commit(files={"code.c": "one\ntwo\n"})
    service.add_repository(source)
    source.delete_object(f"{unrelated}^{{tree}}")
    assert comparison.get_revtrail_blame("main", "code.c") == [(first, "1", "code.c"), (second, "2", "code.c")]
    second_run = get_html(service, "/demo/+blame/main/code.c").find_class("run")[1]
    assert get_href(second_run, "[blame]") == f"/demo/+blame/{parent}/code.c#2"


def test_blame_follows_rename_that_history_does_not(service, source, comparison):
    """The rename is 55% similar: above git's threshold, and below that of the history, which has an older new.c."""
    shared_lines = format_lines("shared", 10)
    source.create_commit(files={"old.c": shared_lines + format_lines("before", 9), "new.c": "deleted later\n"})
    source.create_commit(files={"new.c": None})
    edit = source.create_commit(files={"old.c": shared_lines + "edited line 00\n" + format_lines("before", 9)})
    source.create_commit_with_new_tree()
    source.create_commit(files={"old.c": None, "new.c": shared_lines + "edited line 00\n" + "x\n" * 65})
    service.add_repository(source)
    actual = comparison.get_revtrail_blame("main", "new.c")
    assert actual[10] == (edit, "11", "old.c")
    assert actual == comparison.get_git_blame("main", "new.c")


def test_blame_ignores_commit_of_annotated_tag(service, source, comparison):
    original = source.create_commit(files={"code.c": "int  a;\n"})
    source.create_commit(files={"code.c": "int a;\n"})
    source.run_git("tag", "--message=Reformat", "reformat")
    source.create_commit(files={".git-blame-ignore-revs": source.get_sha("reformat")})
    service.add_repository(source)
    assert comparison.get_revtrail_blame("main", "code.c") == [(original, "1", "code.c")]


def test_blame_includes_edit_between_renames_that_history_does_not_follow(service, source, comparison):
    """The file is renamed back with 55% similarity, so the history continues with the older commits of new.c."""
    original = format_lines("shared", 10) + format_lines("before", 9)
    source.create_commit(files={"new.c": original})
    source.create_commit(files={"new.c": None, "old.c": original})
    source.create_commit(files={"old.c": original.replace("shared line 03", "edited")})
    revert = source.create_commit(files={"old.c": original})
    source.create_commit_with_new_tree()
    source.create_commit(files={"old.c": None, "new.c": format_lines("shared", 10) + "x\n" * 65})
    service.add_repository(source)
    actual = comparison.get_revtrail_blame("main", "new.c")
    assert actual[3] == (revert, "4", "old.c")
    assert actual == comparison.get_git_blame("main", "new.c")
