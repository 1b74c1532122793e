"""Logs read directly from the index, with the threshold lowered so that short histories use it."""

import random

import pytest

from revtrail.browse.log import indexed
from tests.support.git_comparison import GitComparison, generate_history
from tests.support.gitiles_helpers import get_json

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def force_indexed_log(monkeypatch):
    monkeypatch.setattr(indexed, "MAX_WALK_COMMITS", 0)
    monkeypatch.setattr(indexed, "_INITIAL_BATCH_SIZE", 3)


def collect_log_pages(comparison, target, query):
    page_shas, start = [], ""
    while True:
        page = get_json(comparison.site, f"{comparison.url}/+log/{target}?n=7&{query}{start}")
        assert page.get("previous") == (page_shas[-1][0] if page_shas else None)
        page_shas.append([commit["commit"] for commit in page["log"]])
        if "next" not in page:
            return [sha for shas in page_shas for sha in shas]
        start = f"&s={page['next']}"


@pytest.mark.parametrize("seed", range(2))
def test_indexed_log_matches_git_in_topological_order(service, source, seed):
    generate_history(source, random.Random(seed))
    service.add_repository(source)
    comparison = GitComparison(service, "/demo", source.path)
    parents = {
        sha: rest for sha, *rest in map(str.split, comparison.run_git("rev-list", "--all", "--parents").splitlines())
    }
    for target in ("b0", "b1", "b2~9..b1", "b3...b4~5"):
        shas = collect_log_pages(comparison, target, "")
        assert sorted(shas) == sorted(comparison.get_git_log(target))
        assert not any(set(parents[sha]) & set(shas[:index]) for index, sha in enumerate(shas))
        assert collect_log_pages(comparison, target, "reverse") == shas[::-1]
        assert collect_log_pages(comparison, target, "no-merges") == [sha for sha in shas if len(parents[sha]) < 2]


def test_indexed_log_matches_walk_for_linear_history(tracked_computelibrary, computelibrary, monkeypatch):
    comparison = GitComparison(tracked_computelibrary, "/ml/ComputeLibrary", computelibrary)
    logs = [
        f"main/{path}"
        for path in (*comparison.choose_files(random.Random(1), 25, "main"), "src/graph/backends", "absent")
    ]
    from_index = [collect_log_pages(comparison, target, "") for target in logs]
    assert comparison.get_revtrail_log("main") == comparison.get_git_log("main")
    monkeypatch.setattr(indexed, "MAX_WALK_COMMITS", 10**6)
    assert from_index == [comparison.get_revtrail_log(target) for target in logs]


def test_indexed_log_follows_renames(service, source):
    text = "".join(f"line {number}\n" for number in range(30))
    source.create_commit(files={"a": text})
    for old, new in ("ab", "bc"):
        source.create_commit(files={"other": new})
        source.run_git("mv", old, new)
        source.create_commit()
        source.create_commit(files={new: text + new})
    service.add_repository(source)
    comparison = GitComparison(service, "/demo", source.path)
    expected = comparison.get_git_log("--follow", "c")
    assert len(expected) == 5
    assert comparison.get_revtrail_log("HEAD/c") == expected
    assert comparison.get_revtrail_log("HEAD/c", "reverse") == expected[::-1]
    assert "Renamed from a" in service.get_response("/demo/+log/HEAD/c").text
