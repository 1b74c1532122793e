"""Inference of the contents of squashed snapshots."""

import csv
import random
from types import SimpleNamespace

import pytest

from revtrail.releases import inference
from tests.support.audit_factories import assert_audit_matches_searches, get_audit, get_shas
from tests.support.release_factories import (
    append_line,
    build_lines,
    commit_files,
    get_first_release,
    get_page_text,
    get_releases,
    revert_commit,
    write_snapshot,
)
from tests.support.repositories import Repository
from tests.support.service import create_service

pytestmark = pytest.mark.slow

DAY_SECONDS = 86_400


def write_history(source):
    """v0.1 matches nothing. v1.0 has later fixes, and v2.0 lacks an earlier commit. No snapshot has `.ci.yml`."""
    shas = SimpleNamespace()
    source.run_git("tag", "v0.1", source.run_git("commit-tree", source.run_git("mktree", stdin=""), "-m", "v0.1"))
    files = {f"src/{index}": build_lines(index) for index in range(30)}
    shas.root = commit_files(source, "Start", {**files, ".ci.yml": "jobs:\n"})
    shas.ci = append_line(source, "Configure CI", ".ci.yml")
    shas.first_base = append_line(source, "Add a feature", "src/0")
    shas.skipped = commit_files(
        source, "Rewrite", {f"src/{index}": build_lines(f"new {index}") for index in range(1, 6)}
    )
    shas.overwritten_fix = append_line(source, "Fix wrongly", "src/6", "Resolves: KERN-1")
    shas.fix = commit_files(source, "Fix again", {"src/6": build_lines(6) + "Fix again\n"})
    stripped = {".ci.yml": None}
    write_snapshot(source, "v1.0", shas.first_base, picks=[shas.overwritten_fix, shas.fix], files=stripped)
    shas.omitted = append_line(source, "Add a risky feature", "src/7")
    shas.second_base = commit_files(source, "Tidy", {f"src/{index}": build_lines(f"tidy {index}") for index in (8, 9)})
    write_snapshot(source, "v2.0", shas.second_base, reverts=[shas.omitted], files=stripped, parent="v1.0")
    source.run_git(
        "branch", "vendor", source.run_git("commit-tree", "v2.0^{tree}", "-p", "v2.0", "-m", "For the board")
    )
    source.clock += 30 * DAY_SECONDS
    shas.tip = append_line(source, "Add a new feature", "src/10")
    return shas


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("snapshots") / "source")
    shas = write_history(source)
    with create_service(tmp_path_factory) as shas.service:
        shas.service.add_repository(source)
        yield shas


def test_snapshot_base_is_closest_tree_or_unknown(project):
    bases = {tag: (item["base"], item["base_evidence"]) for tag, item in get_releases(project.service).items()}
    assert bases == {
        "v2.0": (project.second_base, "contents"),
        "v1.0": (project.first_base, "contents"),
        "v0.1": (None, "unknown"),
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ci", "v1.0"),
        ("skipped", "v2.0"),
        ("overwritten_fix", "v1.0"),
        ("fix", "v1.0"),
        ("omitted", None),
        ("tip", None),
    ],
)
def test_first_release_follows_snapshot_files(project, name, expected):
    assert get_first_release(project.service, getattr(project, name)) == expected


def test_ticket_is_released_in_snapshot_with_backport(project):
    text = get_page_text(project.service, "/demo/+ticket/KERN-1")
    assert "Released in v1.0 · It is newer than the base of v1.0" in text


@pytest.mark.parametrize(
    ("text", "names"),
    [("v1.0..v2.0", "second_base skipped"), ("v2.0..main", "tip omitted"), ("main~5..v1.0", "fix overwritten_fix")],
)
def test_range_is_same_in_audit_search_and_log(project, text, names):
    service, expected = project.service, [getattr(project, name) for name in names.split()]
    report = get_audit(service, text)
    assert get_shas(report) == service.search_commits(f"range:{text}") == expected
    assert_audit_matches_searches(service, report)
    log = service.get_response(f"/demo/+log/{text}").text
    assert {sha for sha in service.search_commits("branch:main") if f"/+/{sha}" in log} == set(expected)


def test_audit_start_point_follows_snapshot_contents(project):
    report = get_audit(project.service, "main", review_since="v2.0")
    assert {item["sha"] for item in report["items"] if "review" in item["requirements"]} == {
        project.tip,
        project.omitted,
    }
    assert_audit_matches_searches(project.service, report)


def test_audit_names_inferred_snapshots(project):
    first, second = get_audit(project.service, "v1.0..v2.0")["inferred_snapshots"]
    assert (first["backports"], second["omissions"]) == ([project.overwritten_fix, project.fix], [project.omitted])
    assert "with 2 backports and 0 omissions" in get_page_text(project.service, "/demo/+audit?range=v1.0..v2.0")


def test_json_log_keeps_git_ancestry(project):
    assert project.service.get_response("/demo/+log/v2.0..main?format=JSON").text.count('"commit":') == 9


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (
            "v2.0..main",
            "by which the range has 2 commits. By git’s ancestry, which the JSON and the feed follow, it has 9",
        ),
        ("v2.0..main?ancestry=1", "v2.0..main has 9 commits. By the releases’ contents it has 2 commits."),
        ("v2.0", "v2.0 has 2 commits. By the releases’ contents it has 7 commits."),
    ],
)
def test_html_log_explains_difference_from_git(project, url, expected):
    assert expected in get_page_text(project.service, f"/demo/+log/{url}", "//*[@id='release-range']")
    assert 'href="/demo/+release/v2.0"' in project.service.get_response(f"/demo/+log/{url}").text


def test_html_log_explains_branch_that_starts_at_snapshot(project):
    text = get_page_text(project.service, "/demo/+log/main..vendor", "//*[@id='release-range']")
    assert "the range has 1 commit." in text
    assert "It starts at a snapshot" in text


def test_snapshot_commit_is_published(project):
    assert "amend" not in str(project.service.get_commit("v2.0")["dco_remedy"])
    assert get_page_text(project.service, "/demo/+/v2.0", "//tr[th='Release']/td").startswith(
        "v2.0 The tag is a snapshot"
    )


def test_snapshot_lists_show_inferred_base(project):
    assert f"{project.second_base[:8]} Inferred" in get_page_text(project.service, "/demo/+snapshots")
    assert f"{project.second_base[:12]}  (inferred)" in project.service.run_command("snapshot", "list").stdout


def test_waiver_covers_backports_and_not_omissions(service, source):
    shas = write_history(source)
    service.add_repository(source)
    service.run_command("waiver", "add", "v1.0..v2.0", "--reason", "Imported")
    assert get_shas(get_audit(service, "main", standing="waived")) == [shas.second_base, shas.skipped]
    service.run_command("waiver", "add", f"{shas.first_base}..v1.0", "--reason", "Imported")
    waived = [shas.second_base, shas.fix, shas.overwritten_fix, shas.skipped]
    assert get_shas(get_audit(service, "main", standing="waived")) == waived


def test_mapping_overrides_inference_until_unmapped(service, source):
    shas = write_history(source)
    service.add_repository(source)
    service.run_command("snapshot", "map", "v2.0", shas.tip)
    assert (get_first_release(service, shas.tip), get_releases(service)["v2.0"]["base_evidence"]) == ("v2.0", "manual")
    service.run_command("snapshot", "unmap", "v2.0")
    assert get_first_release(service, shas.tip) is None


def test_sync_repeats_inference_only_for_changed_inputs(service, source, monkeypatch):
    shas, inferred_tags, infer_snapshot = write_history(source), [], inference.infer_snapshot
    service.add_repository(source)

    def record_inference(*args):
        inferred_tags.append(args[-1].subject)
        return infer_snapshot(*args)

    monkeypatch.setattr(inference, "infer_snapshot", record_inference)
    write_snapshot(source, "v3.0", append_line(source, "Add another feature", "src/11"))
    service.run_command("sync")
    service.run_command("sync")
    service.run_command("repo", "reindex", "demo")
    assert inferred_tags == ["v3.0"]
    assert (get_first_release(service, shas.fix), get_first_release(service, shas.tip)) == ("v1.0", "v3.0")


def test_sync_infers_again_after_force_push(service, source):
    shas = write_history(source)
    service.add_repository(source)
    source.run_git("reset", "--quiet", "--hard", shas.second_base)
    source.run_git("commit", "--quiet", "--amend", "--message=Tidy up")
    service.run_command("sync")
    assert get_releases(service)["v2.0"]["base"] == source.get_sha()


def test_backported_revert_is_not_an_omission(service, source):
    commit_files(source, "Start", {str(index): build_lines(index) for index in range(9)})
    broken = append_line(source, "Break it", "0")
    base = commit_files(source, "Add a feature", {"4": "feature\n", "5": "feature\n"})
    commit_files(source, "Rewrite", {"2": "new\n", "3": "new\n"})
    revert = revert_commit(source, broken)
    write_snapshot(source, "v1.0", base, picks=[revert])
    service.add_repository(source)
    assert get_first_release(service, revert) == "v1.0"
    assert service.get_commit(broken)["release_status"]["state"] == "reverted"


def test_commit_before_unknown_snapshot_has_unknown_release(service, source):
    sha = source.create_commit(files={"a": "a"})
    source.run_git("tag", "v1.0", source.run_git("commit-tree", source.run_git("mktree", stdin=""), "-m", "v1.0"))
    service.add_repository(source)
    assert "Release unknown · Whether v1.0 has it is unknown." in get_page_text(service, f"/demo/+/{sha}")


@pytest.mark.parametrize("seed", range(3))
def test_inference_recovers_random_subset_of_commits(service, source, seed):
    rng = random.Random(seed)
    root = commit_files(source, "Start", {str(index): build_lines(index) for index in range(40)})
    shas = [append_line(source, f"Change {index}", str(index)) for index in range(12)]
    picks = [sha for index, sha in enumerate(shas) if rng.random() < (0.8 if index < 6 else 0.3)]
    write_snapshot(source, "v1.0", root, picks=picks)
    service.add_repository(source)
    assert service.search_commits("release:v1.0") == [*reversed(picks), root]


def test_first_releases_on_computelibrary_without_blobs(tracked_computelibrary_2026, shared):
    service = tracked_computelibrary_2026
    with (shared / "corpus/computelibrary-2026/first-release.tsv").open() as file:
        expected = {row["sha"]: row["first_release"] for row in csv.DictReader(file, delimiter="\t")}
    actual = {sha: tag for tag in set(expected.values()) for sha in service.search_commits(f"release:{tag}")}
    assert sum(actual.get(sha) == tag for sha, tag in expected.items()) >= 0.97 * len(expected)
    assert service.get_commit("0094c023")["release_status"]["headline"] == "Probably released in v21.02"
    assert len(service.search_commits("range:v52.4.0..v52.5.0")) == 24
    unknown_tags = [tag for tag, item in get_releases(service).items() if item["base_evidence"] == "unknown"]
    assert unknown_tags == ["v17.05", "v17.04", "v17.03.1"]


@pytest.mark.parametrize(("key", "expected"), [("COMPMID-7191", "v24.07"), ("COMPMID-5055", "v22.08")])
def test_ticket_release_on_computelibrary(tracked_computelibrary_2026, key, expected):
    assert tracked_computelibrary_2026.get_response(f"/api/v1/tickets/{key}").json["first_release"] == expected
