"""Chunked commits, with the threshold lowered, compared with git and with an index that has no chunks."""

import random
import re
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

from revtrail.browse import commits as commit_listing
from revtrail.browse.log import indexed
from revtrail.history import path_chunks, tables
from revtrail.history.commits import find_commits
from revtrail.history.paths import load_commit_ids_by_path, load_shared_paths
from revtrail.history.repositories import load_repositories
from revtrail.web.diffs.components import FILES_PER_PAGE
from tests.support.git_comparison import GitComparison, generate_history, mutate_files
from tests.support.gitiles_helpers import get_html, get_texts
from tests.support.pull_requests import push_pull, squash_commits
from tests.support.repositories import Repository
from tests.support.review_helpers import get_pull
from tests.support.search_helpers import get_search_page, list_offered_urls
from tests.support.service import create_service

pytestmark = pytest.mark.slow

ODD_PATHS = ("src.txt", "src-old/file1", "src0", "Docs/Core/a b", "ünï/file1", "line\nbreak", "100%_/x")


@pytest.fixture(scope="module", autouse=True)
def lower_threshold():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(path_chunks, "MAX_PATH_ROWS", 1)
        patch.setattr(path_chunks, "CHUNK_PATH_COUNT", 2)
        yield


def count_chunked_commits(service):
    with service.database.open_reader() as connection:
        return connection.scalar(select(func.count(tables.path_chunks.c.commit_id.distinct())))


def create_linear_branch(source, rng):
    """Create the unrelated branch `linear`, whose directory logs come from the index because it has no merges."""
    source.run_git("switch", "--quiet", "--orphan", "linear")
    source.create_commit(files=dict.fromkeys(ODD_PATHS, ""))
    files = {}
    for _ in range(40):
        deletions = dict.fromkeys(files)
        mutate_files(files, rng)
        source.create_commit(files=deletions | {path: "".join(lines) for path, (_, lines) in files.items()})


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A random history, with the paths of each commit according to git, and an index of it without chunks."""
    source = Repository(tmp_path_factory.mktemp("history") / "source")
    create_linear_branch(source, random.Random(1))
    source.run_git("switch", "--quiet", "--orphan", "empty")
    source.create_commit()
    generate_history(source, random.Random(1))
    records = source.run_git("log", "--all", "-z", "--format=%x01%H", "--name-only", "--no-renames").split("\1")[1:]
    paths_by_sha = {record[:40]: list(filter(None, record[42:].split("\0"))) for record in records}
    with create_service(tmp_path_factory) as reference:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(path_chunks, "MAX_PATH_ROWS", 1000)
            reference.add_repository(source, "--branch=empty")
        assert count_chunked_commits(reference) == 0
        yield SimpleNamespace(source=source, paths_by_sha=paths_by_sha, reference=reference)


@pytest.fixture(scope="module", params=["empty", "b0"], ids=["off-tracked-branch", "tracked-branch-changed"])
def chunked(request, history, tmp_path_factory):
    with create_service(tmp_path_factory) as service:
        service.add_repository(history.source, "--branch=empty")
        service.run_command("repo", "set", "demo", "--branch", request.param)
        service.run_command("sync")
        assert count_chunked_commits(service) == sum(len(paths) > 1 for paths in history.paths_by_sha.values()) > 30
        yield service


def test_commit_paths_match_git(history, chunked):
    assert {sha: chunked.get_commit(sha)["paths"] for sha in history.paths_by_sha} == history.paths_by_sha


@pytest.mark.parametrize(
    ("query", "pattern"),
    [
        ("path:src", "src/.*"),
        ("path:src/core/", "src/core/.*"),
        ("path:src0", "src0"),
        ("path:ünï", "ünï/.*"),
        ("file:file1", "(.*/)?file1"),
        ("file:core", ".*/core/.*"),
        ("dir:CORE", "(?i).*/core/.*"),
        ("dir:100%_", "100%_/x"),
        ("path:^src/[^/]*", "src/[^/]*"),
        ("path:^docs/.*1$", "docs/.*1"),
        ("path:^line.break", "line\nbreak"),
        (r"path:^.*/file1\z", ".*/file1"),
        ('path:"^(?-m)src0$"', "src0"),
        ("dir:^docs", "(?i)docs/.*"),
    ],
)
def test_path_search_matches_git(history, chunked, query, pattern):
    paths_by_sha = history.paths_by_sha
    expected = {sha for sha, paths in paths_by_sha.items() if any(re.fullmatch(pattern, path) for path in paths)}
    assert expected
    assert set(chunked.search_commits(query)) == expected
    assert set(chunked.search_commits(f"-{query}")) == paths_by_sha.keys() - expected


def test_name_search_reads_all_chunks_until_sync_builds_filters(service, source, monkeypatch):
    source.create_commit()
    source.run_git("switch", "--quiet", "--orphan", "pages")
    sha = source.create_commit(files={f"docs/{name}": "" for name in "abcdef"})
    service.add_repository(source, "--branch=main")
    with service.database.open_transaction() as connection:
        connection.execute(tables.path_chunk_filters.delete())
    decompress, texts = path_chunks._decompress_text, []
    monkeypatch.setattr(path_chunks, "_decompress_text", lambda data: texts.append(decompress(data)) or texts[-1])

    def count_read_chunks():
        texts.clear()
        assert get_texts(get_search_page(service, "file:f"), "//h1") == ["1 commit"]
        return len(texts)

    assert count_read_chunks() == 3
    service.run_command("sync")
    assert count_read_chunks() == 1
    assert service.search_commits("file:f") == [sha]


def test_directory_log_matches_git(history, chunked):
    comparison = GitComparison(chunked, "/demo", history.source.path)
    for revisions in ("linear", "linear~20..linear~3"):
        for path in ("src", "src/core", "docs", "src0", "file3"):
            expected = comparison.get_git_log(revisions, "--", path)
            assert comparison.get_revtrail_log(f"{revisions}/{path}", "follow=0") == expected


@pytest.mark.parametrize("max_walk_commits", [0, indexed.MAX_WALK_COMMITS], ids=["indexed", "walk"])
def test_file_log_matches_unchunked_index(history, chunked, max_walk_commits, monkeypatch):
    monkeypatch.setattr(indexed, "MAX_WALK_COMMITS", max_walk_commits)
    actual, expected = (GitComparison(site, "/demo", history.source.path) for site in (chunked, history.reference))
    for tip in ("linear", "b0"):
        for path in expected.choose_files(random.Random(1), 12, tip):
            for query in ("", "reverse"):
                target = f"{tip}/{path}"
                assert actual.get_revtrail_log(target, query) == expected.get_revtrail_log(target, query), target


def test_bulk_path_queries_match_git(history, chunked):
    rng = random.Random(1)
    with chunked.database.open_reader() as connection:
        commits = find_commits(connection, load_repositories(chunked.database)["demo"], history.paths_by_sha)
        paths_by_id = {commit.id: set(history.paths_by_sha[sha]) for sha, commit in sorted(commits.items())}
        for _ in range(30):
            base_ids, other_ids = rng.sample(list(paths_by_id), 2), rng.sample(list(paths_by_id), 30)
            base_paths = set().union(*map(paths_by_id.get, base_ids))
            expected = {key: paths for key in base_ids + other_ids if (paths := paths_by_id[key] & base_paths)}
            assert load_shared_paths(connection, base_ids, other_ids) == expected
        ids_by_path = load_commit_ids_by_path(connection, list(paths_by_id))
    actual_pairs = sorted((int(key), path) for path, ids in ids_by_path.items() for key in ids.split())
    assert actual_pairs == sorted((key, path) for key, paths in paths_by_id.items() for path in paths)


def test_commits_on_tracked_branch_are_not_chunked(service, source):
    source.create_commit(files={"a": "", "b": ""})
    service.add_repository(source)
    assert count_chunked_commits(service) == 0


def test_chunks_are_deleted_with_their_commit(service, source):
    source.create_commit()
    push_pull(source, 1, ("Add two files", {"a": "", "b": ""}), ref="refs/heads/side")
    service.add_repository(source)
    assert count_chunked_commits(service) == 1
    source.run_git("branch", "--delete", "--force", "side")
    service.run_command("sync")
    assert count_chunked_commits(service) == 0


def test_chunked_commit_lists_path_that_is_not_utf_8(service, source):
    source.create_commit()
    [sha] = push_pull(source, 1, ("Add files", {"a": "", "\udcff": "", "b": ""}), ref="refs/heads/side")
    service.add_repository(source)
    assert service.search_commits("path:a path:b path:^.xff") == [sha]
    assert len(get_texts(get_html(service, "/demo/+/side"), "//ul[@class='files']/li")) == 3


@pytest.mark.parametrize("is_target_chunked", [False, True])
def test_chunked_pull_request_is_matched_by_patch_after_later_merge(service, source, is_target_chunked):
    source.create_commit()
    [head] = push_pull(source, 1, ("Original subject", {"a": "1", "b": "2", "c": "3"}))
    service.add_repository(source)
    source.run_git("switch", "--quiet", "--create", "staging")
    copy = squash_commits(source, head, "Reworded\n")
    source.run_git("switch", "--quiet", "main")
    if is_target_chunked:
        service.run_command("sync")
    source.run_git("merge", "--quiet", "--ff-only", "staging")
    service.run_command("sync")
    assert count_chunked_commits(service) == 1 + is_target_chunked
    assert get_pull(service, 1)["merged_commits"] == [copy]


@pytest.mark.parametrize("text", ["old/Removed.cpp", "Removed.cpp"])
def test_file_deleted_by_merged_chunked_commits_is_resolved(service, source, text):
    source.create_commit()
    files = {"old/Removed.cpp": "", "old/Other.cpp": ""}
    push_pull(source, 1, ("Add", files), ("Delete", dict.fromkeys(files)), ref="refs/heads/side")
    service.add_repository(source)
    source.merge_branch("side")
    service.run_command("sync")
    assert [url for url in list_offered_urls(get_search_page(service, text)) if url.endswith("/old/Removed.cpp")]


def test_large_commit_page_links_to_file_diffs_without_detecting_renames(service, source, monkeypatch):
    monkeypatch.setattr(commit_listing, "MAX_RENAME_DETECTION_PATHS", FILES_PER_PAGE)
    source.create_commit(files={"a": "text"})
    files = {"a": None, "b": "text"} | {f"c/{number:03}": "" for number in range(FILES_PER_PAGE)}
    push_pull(source, 1, ("Rename and add", files), ref="refs/heads/side")
    service.add_repository(source)
    page = get_html(service, "/demo/+/side")
    items = get_texts(page, "//ul[@class='files']/li")
    assert items[:2] == ["a [Deleted - diff]", "b [Added - diff]"]
    assert items[FILES_PER_PAGE:] == ["2 more files", "Only the diff detects renames in a commit of this size."]
    assert get_html(service, page.xpath("//ul/li/a[2]/@href")[2]).xpath("//section/@data-path") == ["c/000"]
