from contextlib import contextmanager

import pytest
from sqlalchemy import event

from revtrail.api.gerrit import changes as change_endpoints
from revtrail.history.locks import acquire_sync_lock
from revtrail.history.repositories import load_repositories
from revtrail.reviews import diffstats
from revtrail.sync.diffstat_backfill import DiffstatBackfill
from revtrail.sync.scheduler import Syncer
from tests.support.gerrit_mirror import GerritChange
from tests.support.pull_requests import push_pull
from tests.support.repositories import Repository, build_signed_message
from tests.support.review_helpers import get_gerrit_json
from tests.support.service import create_service

OPTION_QUERIES = [
    "",
    "o=DETAILED_LABELS&o=CURRENT_REVISION&o=DETAILED_ACCOUNTS",
    "o=ALL_REVISIONS&o=ALL_COMMITS&o=ALL_FILES&o=MESSAGES&o=REVIEWER_UPDATES&o=LABELS",
    "o=CURRENT_REVISION&o=CURRENT_COMMIT&o=SKIP_DIFFSTAT",
]
FILES_URL = "/changes/?o=ALL_REVISIONS&o=ALL_FILES"
CHANGE_NUMBERS = range(1, 7)


@pytest.fixture(scope="module")
def list_service(tmp_path_factory):
    """A service in which the current patch set of change N adds N lines and deletes one."""
    source = Repository(tmp_path_factory.mktemp("lists") / "source")
    source.create_commit(build_signed_message("Start"), {"a.txt": "old\n"})
    for number in CHANGE_NUMBERS:
        change = GerritChange(source, number)
        change.upload_patch_set(files={"a.txt": "new\n" * number})
        change.add_vote("Code-Review=+1")
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield service


@pytest.fixture
def expired_deadline(monkeypatch):
    """Makes a list omit every diffstat that needs a diff."""
    monkeypatch.setattr(change_endpoints, "_DIFFSTAT_TIMEOUT_SECONDS", -1)


@contextmanager
def record_statements(database):
    statements = []
    if database.is_sqlite:
        # Prepared queries bypass SQLAlchemy. The next request reuses this connection.
        with database.open_reader() as connection:
            driver = connection.connection.dbapi_connection
        driver.set_trace_callback(statements.append)
        yield statements
        driver.set_trace_callback(None)
    else:

        def append_statement(statement, **_):
            statements.append(statement)

        event.listen(database.engine, "before_cursor_execute", append_statement, named=True)
        yield statements
        event.remove(database.engine, "before_cursor_execute", append_statement)


def count_statements(service, url):
    """Return the number of SQL statements of a request, after a first request has filled the caches."""
    service.get_response(url)
    with record_statements(service.database) as statements:
        service.get_response(url)
    return len(statements)


def list_line_counts(service, query="status:open"):
    infos = get_gerrit_json(service, "/changes/", q=query)
    return [(info.get("insertions"), info.get("deletions")) for info in infos]


def run_server_sync(service):
    [repo] = load_repositories(service.database).values()
    Syncer(service.database, None, lambda _: None).run_sync(repo.id, repo.name)


@pytest.mark.parametrize("options", OPTION_QUERIES)
def test_change_list_equals_single_changes(list_service, options):
    expected = [get_gerrit_json(list_service, f"/changes/{number}?{options}") for number in reversed(CHANGE_NUMBERS)]
    assert get_gerrit_json(list_service, f"/changes/?{options}") == expected


def test_change_list_has_line_counts_of_each_current_patch_set(list_service):
    assert list_line_counts(list_service) == [(number, 1) for number in reversed(CHANGE_NUMBERS)]


@pytest.mark.parametrize("url", [*(f"/changes/?{options}&n=" for options in OPTION_QUERIES), "/api/v1/changes?limit="])
def test_change_list_statement_count_is_independent_of_page_size(list_service, url):
    assert count_statements(list_service, f"{url}5") == count_statements(list_service, f"{url}1") > 0


def test_change_list_counts_pull_request_from_its_fork_point(service, source):
    source.create_commit(build_signed_message("Start"), {"a.txt": "old\n"})
    push_pull(source, 1, ("First", {"a.txt": "new\n"}), ("Second", {"b.txt": "1\n2\n"}))
    service.add_repository(source)
    assert list_line_counts(service, "-status:merged") == [(3, 1)]


@pytest.mark.usefixtures("expired_deadline")
def test_server_sync_stores_line_counts(service, source):
    source.create_commit(build_signed_message("Start"), {"a.txt": "old\n"})
    GerritChange(source, 1, files={"a.txt": "1\n2\n"})
    service.add_repository(source)
    assert list_line_counts(service) == [(None, None)]
    run_server_sync(service)
    assert list_line_counts(service) == [(2, 1)]


def create_change_with_outdated_diffstat(service, source):
    source.create_commit(build_signed_message("Start"), {"a.txt": "old\n"})
    change = GerritChange(source, 1, files={"a.txt": "1\n2\n"})
    service.add_repository(source)
    run_server_sync(service)
    change.upload_patch_set(files={"a.txt": "1\n2\n3\n"})
    service.run_command("sync")
    return change


def test_change_list_ignores_stored_line_counts_of_earlier_patch_set(service, source):
    create_change_with_outdated_diffstat(service, source)
    assert list_line_counts(service) == [(3, 1)]


def test_change_list_has_line_counts_once_missing_blob_arrives(service, source):
    source.create_commit(build_signed_message("Start"), {"a.txt": "old\n"})
    change = GerritChange(source, 1, files={"a.txt": "1\n2\n"})
    source.delete_object(f"{change.shas[0]}:a.txt")
    service.add_repository(source)
    run_server_sync(service)
    assert list_line_counts(service) == [(None, None)]
    source.run_git("hash-object", "-w", "--stdin", stdin="1\n2\n")
    assert list_line_counts(service) == [(2, 1)]


@pytest.mark.usefixtures("expired_deadline")
def test_backfill_stores_line_counts_of_older_changes(service, source, monkeypatch):
    monkeypatch.setattr(diffstats, "_RECENT_CHANGE_COUNT", 1)
    for line_count in (1, 2, 3):
        source.create_commit(build_signed_message("Add a file"), {f"{line_count}.txt": "line\n" * line_count})
    service.add_repository(source)
    run_server_sync(service)
    assert list_line_counts(service, "status:merged") == [(3, 0), (None, None), (None, None)]
    DiffstatBackfill(service.database).run_once()
    assert list_line_counts(service, "status:merged") == [(3, 0), (2, 0), (1, 0)]


@pytest.mark.usefixtures("expired_deadline")
def test_backfill_waits_for_a_running_sync(service, source):
    source.create_commit(build_signed_message("Start"), {"a.txt": "old\n"})
    service.add_repository(source)
    [repo], backfill = load_repositories(service.database).values(), DiffstatBackfill(service.database)
    with acquire_sync_lock(service.database, repo.id):
        backfill.run_once()
    assert list_line_counts(service, "status:merged") == [(None, None)]
    backfill.run_once()
    assert list_line_counts(service, "status:merged") == [(1, 0)]


def test_change_list_reads_stored_files_without_a_diff(service, source, monkeypatch):
    source.create_commit(build_signed_message("Start"), {"a.txt": "old\n", "from.txt": "same\n"})
    GerritChange(source, 1, files={"a.txt": "1\n2\n", "from.txt": None, "tö.txt": "same\n", "data.bin": "\0"})
    service.add_repository(source)
    [expected] = get_gerrit_json(service, FILES_URL)
    run_server_sync(service)
    monkeypatch.delattr(diffstats, "list_changed_files")
    assert get_gerrit_json(service, FILES_URL) == [expected]
    assert expected["revisions"][expected["current_revision"]]["files"] == {
        "a.txt": {"lines_inserted": 2, "lines_deleted": 1, "size": 4, "size_delta": 0},
        "data.bin": {"status": "A", "binary": True, "size": 1, "size_delta": 1},
        "tö.txt": {"status": "R", "old_path": "from.txt", "size": 5, "size_delta": 0},
    }


def test_change_list_uses_stored_files_only_for_their_patch_set(service, source):
    change = create_change_with_outdated_diffstat(service, source)
    [info] = get_gerrit_json(service, FILES_URL)
    assert [info["revisions"][sha]["files"]["a.txt"]["lines_inserted"] for sha in change.shas] == [2, 3]


def test_change_list_has_file_counts_once_any_missing_blob_arrives(service, source):
    source.create_commit(build_signed_message("Start"), {"a.txt": "old\n"})
    change = GerritChange(source, 1, files={"a.txt": "1\n", "b.txt": "1\n2\n"})
    for path in ("a.txt", "b.txt"):
        source.delete_object(f"{change.shas[0]}:{path}")
    service.add_repository(source)
    run_server_sync(service)
    source.run_git("hash-object", "-w", "--stdin", stdin="1\n2\n")
    [info] = get_gerrit_json(service, FILES_URL)
    assert info["revisions"][change.shas[0]]["files"]["b.txt"]["lines_inserted"] == 2


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.txt": None, "moved.txt": "large\n" * 10, "b.txt": "1\n"}, (1, 0)),
        ({"b.txt": "1\n", "c.txt": "other\n" * 10}, (None, None)),
    ],
    ids=["renamed", "added"],
)
def test_size_limit_of_line_counts_excludes_pure_renames(service, source, monkeypatch, files, expected):
    monkeypatch.setattr(diffstats, "_MAX_STORED_FILES", 1)
    monkeypatch.setattr(diffstats, "_MAX_COUNTED_BYTES", 10)
    source.create_commit(build_signed_message("Start"), {"a.txt": "large\n" * 10})
    GerritChange(source, 1, files=files)
    service.add_repository(source)
    assert list_line_counts(service) == [expected]


@pytest.mark.parametrize("option", ["DETAILED_LABELS", "REVIEWER_UPDATES"])
def test_change_list_has_reviewers_from_trailers(service, source, option):
    source.create_commit("Start\n\nReviewed-by: Invented Reviewer <reviewer@example.org>\n", {"a.txt": "old\n"})
    service.add_repository(source)
    response = service.get_response(f"/changes/?q=status:merged&o=DETAILED_ACCOUNTS&o={option}")
    assert "reviewer@example.org" in response.text
