"""The commits unique to each side, compared with git on random merge-heavy histories."""

import random

import pytest

from revtrail.forks import divergence
from tests.support.random_history import add_random_commits
from tests.support.repositories import Repository, run_git


@pytest.mark.parametrize("seed", range(2))
def test_divergence_matches_git_within_and_across_repositories(service, source, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(divergence, "_WALK_BATCH_SIZE", 7)
    rng, fork = random.Random(seed), Repository(tmp_path / "fork")
    add_random_commits(source, rng, 60)
    fork.run_git("fetch", "--quiet", str(source.path), "refs/heads/*:refs/heads/*")
    add_random_commits(source, rng, 30)
    add_random_commits(fork, rng, 30)
    service.add_repository(source)
    service.add_repository(fork, name="fork")
    shas_by_repo = {
        name: run_git(repo.path, "rev-list", "--all").split() for name, repo in (("demo", source), ("fork", fork))
    }
    for name, head_repo in [("demo", source), ("fork", fork)] * 6:
        base, head = rng.choice(shas_by_repo["demo"]), rng.choice(shas_by_repo[name])
        upstream, fork_shas = (
            set(source.run_git("rev-list", base).split()),
            set(head_repo.run_git("rev-list", head).split()),
        )
        query = {"repo": "demo", "head_repo": name, "base": base, "head": head, "limit": 1000}
        if not upstream & fork_shas:
            service.get_response("/api/v1/compare", 409, **query)
            continue
        comparison = service.get_response("/api/v1/compare", **query).json
        actual_shas = [item["sha"] for item in comparison["items"]]
        assert (
            set(actual_shas)
            == fork_shas - upstream
            == set(service.search_commits(comparison["counts"]["own"]["query"], repo=name))
        )
        missing = {item["sha"] for item in service.get_response("/api/v1/compare/missing", **query).json["items"]}
        assert (
            missing == upstream - fork_shas == set(service.search_commits(comparison["missing"]["query"], repo="demo"))
        )
        assert comparison["missing"]["commits"] == len(missing)

        parents = {
            sha: rest for sha, *rest in map(str.split, head_repo.run_git("rev-list", "--parents", head).splitlines())
        }
        assert not any(
            parent in actual_shas[:index] for index, sha in enumerate(actual_shas) for parent in parents[sha]
        )
        picks = service.get_response("/api/v1/compare", format="plain", **query).text.splitlines()
        picked = [line.split()[1] for line in picks if not line.startswith("#")]
        assert picked == [sha for sha in reversed(actual_shas) if len(parents[sha]) < 2]


def test_compare_rejects_fork_over_commit_limit(service, source, monkeypatch):
    monkeypatch.setattr(divergence, "MAX_FORK_COMMITS", 2)
    for _ in range(4):
        source.create_commit()
    service.add_repository(source)
    service.get_response("/api/v1/compare", base="main~2", head="main")
    assert "wrong way round" in service.get_response("/api/v1/compare", 413, base="main~3", head="main").json["detail"]
