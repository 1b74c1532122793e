import pytest

from revtrail.browse.diffs.tree_diff import FileChange, list_changed_files
from revtrail.errors import UnavailableError
from revtrail.git.command import Git
from tests.support.repositories import run_git

ZEROS = "0" * 40


def build_text(word, changed=0):
    return "".join(f"{'other text' if n < changed else word} on line {n}\n" for n in range(100))


def list_last_changes(source, store, path=""):
    changes = list_changed_files(store, source.get_sha("HEAD^^{tree}"), source.get_sha("HEAD^{tree}"), path)
    return [(change.type, change.old_path, change.new_path) for change in changes]


def test_changed_files_of_root_commit_are_additions(source, store):
    source.create_commit(files={"a/b.txt": "b\n"})
    assert list_changed_files(store, None, source.get_sha("HEAD^{tree}")) == [
        FileChange("add", ZEROS, 0, "/dev/null", source.get_sha("HEAD:a/b.txt"), 0o100644, "a/b.txt")
    ]


def test_rename_detection_requires_sixty_percent_similarity(source, store):
    source.create_commit(files={"close": build_text("apple pie"), "far": build_text("mango jam")})
    moved = {"close2": build_text("apple pie", 35), "far2": build_text("mango jam", 45).replace("other", "third")}
    source.create_commit(files={"close": None, "far": None, **moved})
    assert list_last_changes(source, store) == [
        ("rename", "close", "close2"),
        ("delete", "far", "/dev/null"),
        ("add", "/dev/null", "far2"),
    ]


def test_copy_detection_requires_a_renamed_source(source, store):
    source.create_commit(files={"gone": build_text("apple"), "stays": build_text("mango")})
    added_files = {
        "renamed": build_text("apple"),
        "renamed copy": build_text("apple", 5),
        "unrelated copy": build_text("mango"),
    }
    source.create_commit(files={"gone": None, "stays": build_text("mango", 1), **added_files})
    assert list_last_changes(source, store) == [
        ("rename", "gone", "renamed"),
        ("copy", "gone", "renamed copy"),
        ("modify", "stays", "stays"),
        ("add", "/dev/null", "unrelated copy"),
    ]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("d", [("rename", "d/a", "d/b"), ("add", "/dev/null", "d/moved in")]),
        ("d/a", [("delete", "d/a", "/dev/null")]),
        ("was file", [("delete", "was file", "/dev/null"), ("add", "/dev/null", "was file/x")]),
        ("same", []),
        ("never", []),
    ],
)
def test_path_filter_applies_before_rename_detection(source, store, path, expected):
    source.create_commit(files={"d/a": build_text("apple"), "out": build_text("mango"), "was file": "1", "same": "s"})
    deleted_files = {"d/a": None, "out": None, "was file": None}
    source.create_commit(
        files={**deleted_files, "d/b": build_text("apple"), "d/moved in": build_text("mango"), "was file/x": "2"}
    )
    assert list_last_changes(source, store, path) == expected


def test_changed_files_preserves_special_characters_in_paths(source, store):
    names = [':100644 "q"', "caf\udce9", "line\nbreak", "tab\there", "日本"]
    source.create_commit(files={name: name.encode(errors="replace") for name in names})
    changes = list_changed_files(store, None, source.get_sha("HEAD^{tree}"))
    assert [change.path for change in changes] == names
    assert changes[1].label == "caf\\xe9"


def test_changed_files_fails_for_missing_tree(source, store):
    source.create_commit(files={"a": "a"})
    with pytest.raises(UnavailableError):
        list_changed_files(store, "1" * 40, source.get_sha("HEAD^{tree}"))


def test_exact_renames_match_git_in_blobless_clone(computelibrary):
    rename_count = 0
    with_deletions = ("--no-renames", "--diff-filter=D", "--format=%H", "-60", "main")
    for sha in run_git(computelibrary, "log", *with_deletions).split():
        old, new = run_git(computelibrary, "rev-parse", f"{sha}^^{{tree}}", f"{sha}^{{tree}}").split()
        expected = run_git(computelibrary, "diff-tree", "-r", "-M100%", "--name-status", old, new).splitlines()
        changes = list_changed_files(Git(computelibrary), old, new)
        assert [change.path for change in changes] == [line.split("\t")[-1] for line in expected]
        rename_count += sum(change.type == "rename" for change in changes)
    assert rename_count
