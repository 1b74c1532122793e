import pytest

from revtrail.git.log import read_log
from revtrail.git.merges import MergeOutcome, classify_merges
from revtrail.git.repository import open_local_repository
from tests.support.repositories import run_git

LINES = "".join(f"{number}\n" for number in range(20))


def compute_merge_outcomes(path):
    repository = open_local_repository(path)
    merges = read_log(repository, ["HEAD"], "--merges")
    return classify_merges(repository, [(merge.sha, merge.tree, merge.parents) for merge in merges])


def create_diverging_branches(source, ours, theirs):
    source.run_git("checkout", "--quiet", "-B", "side")
    source.create_commit(files=theirs)
    source.run_git("checkout", "--quiet", "main")
    source.create_commit(files=ours)


@pytest.fixture
def seeded_source(source):
    source.create_commit(files={"a": LINES})
    return source


def test_remerge_detects_modified_merge_without_writing_files(seeded_source):
    create_diverging_branches(seeded_source, {"a": "first\n" + LINES}, {"a": LINES + "last\n"})
    modified_merge = seeded_source.merge_branch("side", files={"a": "rewritten\n"})
    create_diverging_branches(seeded_source, {"b": "b"}, {"c": "c"})
    clean = seeded_source.merge_branch("side")
    files = sorted(seeded_source.path.rglob("*"))
    assert compute_merge_outcomes(seeded_source.path) == {
        clean: MergeOutcome.CLEAN,
        modified_merge: MergeOutcome.HAS_CHANGES,
    }
    assert sorted(seeded_source.path.rglob("*")) == files


def test_remerge_ignores_attributes_and_merge_drivers(seeded_source, monkeypatch):
    seeded_source.create_commit(files={".gitattributes": "* merge=union\n"})
    create_diverging_branches(seeded_source, {"a": "ours\n"}, {"a": "theirs\n"})
    merge = seeded_source.merge_branch("side")
    seeded_source.run_git("config", "merge.union.driver", "touch ran")
    monkeypatch.chdir(seeded_source.path)
    assert compute_merge_outcomes(seeded_source.path) == {merge: MergeOutcome.HAS_CHANGES}
    assert not (seeded_source.path / "ran").exists()


def test_remerge_treats_octopus_and_unrelated_histories_as_not_clean(seeded_source):
    tree, root = seeded_source.get_sha("HEAD^{tree}"), seeded_source.get_sha()
    one, two = (seeded_source.run_git("commit-tree", tree, "-p", root, "-m", name) for name in ("One", "Two"))
    octopus = seeded_source.run_git("commit-tree", tree, "-p", root, "-p", one, "-p", two, "-m", "Octopus")
    unrelated_root = seeded_source.run_git("commit-tree", tree, "-m", "Another root")
    joined = seeded_source.run_git("commit-tree", tree, "-p", octopus, "-p", unrelated_root, "-m", "Join")
    seeded_source.run_git("reset", "--quiet", joined)
    assert compute_merge_outcomes(seeded_source.path) == dict.fromkeys((octopus, joined), MergeOutcome.HAS_CHANGES)


def test_remerge_is_unknown_only_for_merges_with_missing_blobs(seeded_source, tmp_path):
    expected = {}
    text = LINES
    for index in range(3):
        create_diverging_branches(seeded_source, {"a": f"first {index}\n{text}"}, {"a": f"{text}last {index}\n"})
        expected[seeded_source.merge_branch("side")] = MergeOutcome.UNKNOWN
        text = (seeded_source.path / "a").read_text()
        create_diverging_branches(seeded_source, {f"b{index}": "b"}, {f"c{index}": "c"})
        expected[seeded_source.merge_branch("side")] = MergeOutcome.CLEAN
    seeded_source.run_git("config", "uploadpack.allowFilter", "true")
    run_git(tmp_path, "clone", "--quiet", "--bare", "--filter=blob:none", seeded_source.path.as_uri(), "odd: name")
    assert compute_merge_outcomes(tmp_path / "odd: name") == expected


def test_remerge_works_in_linked_worktree(seeded_source, tmp_path):
    create_diverging_branches(seeded_source, {"b": "b"}, {"c": "c"})
    merge = seeded_source.merge_branch("side")
    seeded_source.run_git("worktree", "add", "--quiet", "--detach", str(tmp_path / "linked"))
    assert compute_merge_outcomes(tmp_path / "linked") == {merge: MergeOutcome.CLEAN}
