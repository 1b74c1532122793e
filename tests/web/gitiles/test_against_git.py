"""Compares responses with git's output, on random merge-heavy histories and on ComputeLibrary's."""

import io
import random
import re
import subprocess
import tarfile

import pytest

from tests.support.git_comparison import GitComparison, generate_history
from tests.support.gitiles_helpers import get_bytes, get_json, get_log_shas
from tests.support.repositories import Repository
from tests.support.service import create_service

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=range(3))
def comparison(request, tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("random") / "source")
    generate_history(source, random.Random(request.param))
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield GitComparison(service, "/demo", source.path)


@pytest.fixture
def computelibrary_comparison(tracked_computelibrary, computelibrary):
    return GitComparison(tracked_computelibrary, "/ml/ComputeLibrary", computelibrary)


@pytest.fixture
def rng():
    return random.Random(7)


@pytest.mark.parametrize(
    "options", ["", "first-parent", "topo-order", "no-merges", "reverse", "topo-order&reverse", "author=Tobias"]
)
@pytest.mark.parametrize("range_template", ["{1}", "{0}..{1}", "{0}...{1}"])
def test_log_order_and_ranges_match_git(comparison, rng, range_template, options):
    arguments = [f"--{option}" for option in options.split("&") if option]
    for _ in range(8):
        revisions = range_template.format(*comparison.choose_commits(rng, 2))
        assert comparison.get_revtrail_log(revisions, options) == comparison.get_git_log(*arguments, revisions), (
            revisions
        )


@pytest.mark.parametrize("target", ["b1?", "b2?reverse&", "b3?topo-order&no-merges&", "b4/src?"])
def test_log_pages_are_contiguous_in_both_directions(comparison, target):
    url = f"/demo/+log/{target}n=7"
    pages = [get_json(comparison.site, url)]
    while "next" in pages[-1]:
        pages.append(get_json(comparison.site, f"{url}&s={pages[-1]['next']}"))
    assert len(pages) > 2
    assert [entry["commit"] for page in pages for entry in page["log"]] == get_log_shas(comparison.site, f"{url}000")
    assert [page.get("previous") for page in pages] == [None, *(page["log"][0]["commit"] for page in pages[:-1])]


@pytest.mark.parametrize("options", ["", "first-parent", "topo-order"])
def test_path_log_matches_git(comparison, rng, options):
    for old, tip in zip(comparison.choose_commits(rng, 6), comparison.choose_commits(rng, 6), strict=True):
        for path in ["src", "src/core", *comparison.choose_files(rng, 2, tip)]:
            for revisions in (tip, f"{old}..{tip}"):
                expected = comparison.get_git_log(*filter(None, [options and f"--{options}"]), revisions, "--", path)
                assert comparison.get_revtrail_log(f"{revisions}/{path}", f"follow=0&{options}") == expected, (
                    revisions,
                    path,
                )


@pytest.mark.parametrize("options", ["", "first-parent"])
def test_file_log_follows_renames_like_git(comparison, rng, options):
    for tip in comparison.choose_commits(rng, 8):
        for path in comparison.choose_files(rng, 5, tip):
            arguments = ["--follow", "-M60%", *filter(None, [options and f"--{options}"]), tip, "--", path]
            steps = re.findall(
                r"(\w{40})\n\n(\w)", comparison.run_git("log", "--format=%H", "--name-status", *arguments)
            )
            # Git finds nothing for a file that only merges touched, and we list those merges.
            expected = [sha for sha, _ in steps] or comparison.get_git_log(tip, "--", path)
            # Git also follows a copy of a file that still exists, and Gitiles does not.
            comparable_count = next((count for count, (_, status) in enumerate(steps, 1) if status == "C"), None)
            assert (
                comparison.get_revtrail_log(f"{tip}/{path}", options)[:comparable_count] == expected[:comparable_count]
            ), (tip, path)


def assert_trees_match(comparison, rng):
    for sha in comparison.choose_commits(rng, 10):
        assert (
            get_bytes(comparison.site, f"{comparison.url}/+/{sha}/").decode().splitlines()
            == comparison.run_git("ls-tree", sha).splitlines()
        )
        entries = get_json(comparison.site, f"{comparison.url}/+/{sha}/?recursive")["entries"]
        actual = ["{mode:06o} {type} {id}\t{name}".format(**entry) for entry in entries]
        assert actual == comparison.run_git("ls-tree", "-r", sha).splitlines()


def test_trees_match_git(comparison, rng):
    assert_trees_match(comparison, rng)


def test_changed_files_match_git(comparison):
    for commit in get_json(comparison.site, "/demo/+log/b0?name-status&no-merges&n=1000")["log"]:
        actual = [
            ":{old_mode:06o} {new_mode:06o} {old_id} {new_id} ".format(**change)
            + change["type"][0].upper()
            + (f"{change['score']:03}" if "score" in change else "")
            + "".join(f"\t{path}" for path in dict.fromkeys([change["old_path"], change["new_path"]]))
            for change in commit["tree_diff"]
        ]
        expected = comparison.run_git("diff-tree", "-r", "--root", "--no-commit-id", "-M60%", commit["commit"])
        assert "\n".join(actual).replace("\t/dev/null", "") == expected


def test_diffs_match_git(comparison, rng):
    for _ in range(12):
        old, new = comparison.choose_commits(rng, 2)
        path = rng.choice(["", "src", *comparison.choose_files(rng, 1, new)])
        actual = get_bytes(comparison.site, f"/demo/+/{old}..{new}/{path}").decode()
        assert actual.removesuffix("\n") == comparison.run_git("diff", "-M60%", old, new, "--", path or ".")


def test_blame_matches_git(comparison, rng):
    for tip in comparison.choose_commits(rng, 6):
        for path in comparison.choose_files(rng, 3, tip):
            assert comparison.get_revtrail_blame(tip, path) == comparison.get_git_blame(tip, path)


def read_archive_members(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return [
            (member.name, member.type, member.mode, member.isfile() and archive.extractfile(member).read())
            for member in archive
        ]


def test_archives_match_git(comparison, rng):
    for sha in [*comparison.choose_commits(rng, 5), "b0"]:
        for directory in ["", *comparison.run_git("ls-tree", "-d", "--name-only", sha).split()]:
            actual = comparison.site.get_response(f"/demo/+archive/{sha}/{directory}".rstrip("/") + ".tgz").data
            command = ["git", "-C", comparison.path, "-c", "tar.umask=022", "archive", f"{sha}:{directory}"]
            assert read_archive_members(actual) == read_archive_members(subprocess.check_output(command))


def test_computelibrary_logs_match_git(computelibrary_comparison, rng):
    branches = computelibrary_comparison.run_git("for-each-ref", "--format=%(refname)", "refs/heads").split()
    for revisions in ["main", *(f"main...{branch}" for branch in branches)]:
        assert computelibrary_comparison.get_revtrail_log(revisions) == computelibrary_comparison.get_git_log(
            revisions
        ), revisions
    for path in ["src/core/NEON", "tests", *computelibrary_comparison.choose_files(rng, 10, "main")]:
        assert computelibrary_comparison.get_revtrail_log(
            f"main/{path}", "follow=0"
        ) == computelibrary_comparison.get_git_log("main", "--", path), path


def test_computelibrary_trees_match_git(computelibrary_comparison, rng):
    assert_trees_match(computelibrary_comparison, rng)
