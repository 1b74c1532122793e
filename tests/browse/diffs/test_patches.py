import pytest

from revtrail.browse.diffs.patches import build_commit_patch, build_text_diff
from revtrail.errors import NotFoundError
from tests.support.repositories import Repository, build_signed_message

LONG_TEXT = "".join(f"line {n}\n" for n in range(50))
AUTHOR = "Zoë Ångström <zoe@example.org>"


def build_head_patch(source, store):
    with build_commit_patch(
        store, source.get_sha(), source.get_sha("HEAD^^{tree}"), source.get_sha("HEAD^{tree}")
    ) as mail:
        return mail.read()


def apply_patch(source, mail, tmp_path):
    """Return a clone of the first parent, with `mail` applied by `git am`."""
    clone = Repository(tmp_path / "clone")
    clone.run_git("fetch", "--quiet", str(source.path), "main")
    clone.run_git("reset", "--quiet", "--hard", "FETCH_HEAD^")
    clone.run_git("am", "--quiet", stdin=mail)
    return clone


@pytest.mark.parametrize(
    ("before", "after", "body"),
    [
        pytest.param({"a": LONG_TEXT}, {"a": LONG_TEXT + "more"}, "Plain.", id="no final newline"),
        pytest.param({"a": LONG_TEXT}, {"a": None, "b/c d": LONG_TEXT + "x\n"}, "Moved.", id="rename"),
        pytest.param({"a": b"\0\1"}, {"a": b"\0\2", "new": b""}, "Bytes.", id="binary and empty"),
        pytest.param({"a": "x\r\ny \r\n"}, {"a": f"x\r\n{'=z' * 90}\t\r\n"}, "Ünï.", id="CRLF"),
        pytest.param({"a": "x\n"}, {"a": "x\r\n", "b": b"\0"}, "Both.", id="LF to CRLF"),
        pytest.param({"caf\udce9": b"\xe9\n"}, {"caf\udce9": b"\xe8\n"}, "Ünï.", id="Latin-1"),
        pytest.param({"a": "1\n"}, {"a": "2\n"}, "See:\nFrom 1a2b Mon Sep 17 00:00:00 2001", id="From line"),
    ],
)
def test_commit_patch_round_trips_through_git_am(source, store, tmp_path, before, after, body):
    source.create_commit(files=before)
    source.create_commit(build_signed_message(f"Añadir {'words ' * 20}end\n\n{body}"), after, author=AUTHOR)
    clone = apply_patch(source, build_head_patch(source, store), tmp_path)
    log_command = ("log", "-1", "--format=%T %an %ae %ad %B")
    assert clone.run_git(*log_command) == source.run_git(*log_command)


def test_commit_patch_of_merge_is_against_first_parent(source, store, tmp_path):
    source.create_commit(files={"a": "1\n"})
    source.run_git("checkout", "--quiet", "-b", "side")
    source.create_commit(files={"b": "2\n"})
    source.run_git("checkout", "--quiet", "main")
    source.create_commit(files={"a": "3\n"})
    source.merge_branch("side")
    assert apply_patch(source, build_head_patch(source, store), tmp_path).get_sha("HEAD^{tree}") == source.get_sha(
        "HEAD^{tree}"
    )


@pytest.mark.parametrize("path", ["", "d", "d/*", "--stat"])
def test_text_diff_matches_git(source, store, path):
    source.create_commit(files={"d/a": LONG_TEXT, "d/*": "1\n", "--stat": "1\n"})
    source.create_commit(files={"d/a": None, "d/b": LONG_TEXT + "x\n", "d/*": "2\n", "--stat": "2\n"})
    expected = source.run_git("--literal-pathspecs", "diff", "-M60%", "HEAD^", "HEAD", "--", path or ".")
    with build_text_diff(store, source.get_sha("HEAD^^{tree}"), source.get_sha("HEAD^{tree}"), path) as diff:
        assert diff.read().decode() == expected + "\n"


def test_commit_patch_fails_for_missing_blob(source, store):
    source.create_commit(files={"a": "1\n"})
    source.create_commit(files={"a": "2\n", "lost.txt": "3\n"})
    source.delete_object("HEAD:lost.txt")
    with pytest.raises(NotFoundError, match=r"lost\.txt"):
        build_head_patch(source, store)
