import random

import pytest

from tests.support.random_history import add_random_commits

pytestmark = pytest.mark.slow


def list_reachable_shas(source, *revisions):
    return set(source.run_git("rev-list", *revisions).split())


@pytest.mark.parametrize("seed", range(3))
def test_branch_and_range_search_match_git_after_incremental_syncs(service, source, seed):
    rng = random.Random(seed)
    service.add_repository(source)
    for _ in range(12):
        add_random_commits(source, rng, 40)
        if rng.random() < 0.3:
            source.run_git("update-ref", "-d", f"refs/heads/b{rng.randrange(6)}")
        service.run_command("sync")
        assert set(service.search_commits("")) == list_reachable_shas(source, "--all")

    branches = source.run_git("for-each-ref", "--format=%(refname:short)").split()
    for branch in branches:
        assert set(service.search_commits(f"branch:{branch}")) == list_reachable_shas(source, branch)
    all_shas = sorted(list_reachable_shas(source, "--all"))
    for _ in range(15):
        old, new = rng.sample(all_shas, 2)
        # Sets, as `git rev-list A..B` can itself be misled by skewed dates.
        from_old, from_new = list_reachable_shas(source, old), list_reachable_shas(source, new)
        assert set(service.search_commits(f"range:{old}..{new}")) == from_new - from_old
        assert set(service.search_commits(f"range:{old}...{new}")) == from_new ^ from_old
        assert set(service.get_commit(new)["branches"]) == {
            name for name in branches if new in list_reachable_shas(source, name)
        }


def test_commit_list_is_topological_despite_clock_skew(service, source):
    add_random_commits(source, random.Random(7), 200)
    service.add_repository(source)
    items = service.get_response("/api/v1/commits", limit=1000).json["items"]
    index_by_sha = {item["sha"]: index for index, item in enumerate(items)}
    assert all(index_by_sha[item["sha"]] < index_by_sha[parent] for item in items for parent in item["parents"])


def test_revisions_resolve_as_in_git(service, source):
    first = source.create_commit()
    source.run_git("checkout", "-qb", "topic/one")
    source.create_commit(files={"a": "a"})
    source.run_git("checkout", "-q", "main")
    source.create_commit()
    source.merge_branch("topic/one")
    source.run_git("tag", "-am", "inner", "inner", first)
    source.run_git("-c", "advice.nestedTag=false", "tag", "-am", "outer", "outer", "inner")
    source.run_git("tag", "a-tree", "HEAD^{tree}")
    service.add_repository(source)
    for name in (
        "HEAD",
        "main^",
        "main^2",
        "main~2",
        "main^2~",
        "topic/one",
        "refs/heads/main",
        "outer",
        first[:7],
    ):
        assert service.get_commit(name)["sha"] == source.get_sha(f"{name}^{{commit}}")
    for name in (
        "main^3",
        "main~9",
        "main~999999999",
        "a-tree",
        "nothing",
        "main:a",
        "--all",
        source.get_sha("HEAD^{tree}"),
    ):
        service.get_commit(name, status=404)
