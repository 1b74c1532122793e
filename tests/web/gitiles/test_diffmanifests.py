"""A real Gitiles client, which lists the commits between two `repo` manifests."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repositories import run_git

MANIFEST = """<manifest>
  <remote name="origin" fetch=".."/>
  <default remote="origin" revision="{branch}"/>
  <project name="ml/ComputeLibrary" revision="{sha}"/>
</manifest>"""


@pytest.fixture(scope="module")
def url(tracked_computelibrary):
    with tracked_computelibrary.run_server() as server_url:
        yield server_url


@pytest.fixture
def compare_manifests(url, computelibrary, tmp_path):
    def run_diffmanifests(mount, *revisions):
        config = {"gerrit": {"url": url}, "gitiles": {"url": url + mount}}
        (tmp_path / "config.json").write_text(json.dumps(config))
        for name, (branch, steps) in zip(("old.xml", "new.xml"), revisions, strict=True):
            sha = run_git(computelibrary, "rev-parse", f"{branch}~{steps}")
            (tmp_path / name).write_text(MANIFEST.format(branch=branch, sha=sha))
        client = Path(sys.executable).with_name("diffmanifests")
        subprocess.run([client, "-cconfig.json", "-mold.xml", "-nnew.xml", "-oout.json"], cwd=tmp_path, check=True)
        return json.loads((tmp_path / "out.json").read_text())

    return run_diffmanifests


def test_diffmanifests_lists_added_commits_with_reviews_across_pages(compare_manifests, computelibrary, url):
    entries = compare_manifests("/plugins/gitiles", ("main", 130), ("main", 10))
    assert [entry["commit"] for entry in entries] == run_git(computelibrary, "rev-list", "main~130..main~10").split()
    for entry in entries:
        assert entry["diff"] == "ADD COMMIT"
        reviews = run_git(
            computelibrary, "log", "-1", "--format=%(trailers:key=Reviewed-on,valueonly)", entry["commit"]
        )
        if "review.mlplatform.org" in reviews:
            assert entry["change"] == f"{url}/c/ml/ComputeLibrary/+/{reviews.strip().rpartition('/')[2]}"
    assert sum(bool(entry["change"]) for entry in entries) > 100


def test_diffmanifests_lists_removed_commits(compare_manifests, computelibrary):
    entries = compare_manifests("", ("main", 0), ("main", 5))
    expected = run_git(computelibrary, "rev-list", "main~5..main").split()
    assert [(entry["commit"], entry["diff"]) for entry in entries] == [(sha, "REMOVE COMMIT") for sha in expected]
