import shutil
import urllib.request
import zipfile
from contextlib import closing

import pytest
from sqlalchemy import inspect

from revtrail.db.migrate import open_database
from revtrail.db.transfer import load_all_tables
from tests.support.backup_factories import PopulatedService, dump_tables
from tests.support.repositories import run_git
from tests.support.service import Service

pytestmark = pytest.mark.slow


@pytest.fixture
def make_service_on(make_service, postgres, tmp_path_factory):
    """Return a factory that creates a service on the given database backend."""
    services = []

    def create_service(backend):
        services.append(make_service(postgres) if backend == "postgresql" else Service(tmp_path_factory.mktemp("data")))
        return services[-1]

    yield create_service
    for service in services:
        service.close()


@pytest.mark.parametrize(
    ("old", "new", "scheme"),
    [
        ("sqlite", "sqlite", "file://"),
        ("sqlite", "postgresql", ""),
        ("postgresql", "postgresql", "file://"),
        ("postgresql", "sqlite", ""),
    ],
)
def test_restore_recovers_all_data_on_either_database(make_service_on, source, backup_file, old, new, scheme):
    populated, restored = PopulatedService(make_service_on(old), source, scheme), make_service_on(new)
    deleted = populated.upload_run(populated.service)
    assert populated.service.client.delete(f"/api/v1/runs/{deleted}", headers=populated.auth_headers).status_code == 204
    assert "test runs: 1" in populated.service.run_command("backup", backup_file).stdout
    assert backup_file.stat().st_mode & 0o077 == 0
    responses, rows = populated.fetch_responses(populated.service), dump_tables(populated.service)
    assert "zebra" in responses["/changes/7/comments"]
    shutil.rmtree(populated.service.data_directory / "repositories")

    assert "up to date" in restored.run_command("restore", backup_file).stdout
    assert dump_tables(restored) == rows
    assert populated.fetch_responses(restored) == responses

    assert populated.upload_run(restored) > deleted
    populated.post_review(restored, "Still works")
    restored.run_command("user", "add", "ci", "--email=ci@example.org", "--role=bot")
    pushed = source.create_commit()
    restored.run_command("repo", "reindex")
    assert pushed in restored.search_commits("")
    assert populated.pinned in populated.fetch_text(restored, "/api/v1/commits")


def test_backup_covers_every_table(service):
    with service.database.open_reader() as connection:
        existing_tables = set(inspect(connection).get_table_names())
    copied = {table.name for table in load_all_tables()}
    fts5_shadow_tables = {
        f"{name}_{part}" for name in copied for part in ("config", "content", "data", "docsize", "idx")
    }
    assert existing_tables - fts5_shadow_tables - copied == {"alembic_version"}


def test_restore_works_without_source_repository(make_populated_service, make_service, source, backup_file):
    populated, restored = make_populated_service(), make_service()
    responses = populated.fetch_responses(populated.service)
    populated.service.run_command("backup", backup_file)
    shutil.rmtree(source.path)
    assert "repo set demo --source" in restored.run_command("restore", backup_file).stderr
    assert "Kept words" in populated.fetch_text(restored, f"/demo/+/{populated.pinned}")
    assert populated.fetch_text(restored, "/api/v1/commits") == responses["/api/v1/commits"]


def test_restore_keeps_pins_of_removed_and_shallow_repositories(
    make_populated_service, make_service, source, backup_file, tmp_path
):
    populated, restored = make_populated_service(), make_service()
    populated.service.run_command("repo", "remove", "demo")
    run_git(tmp_path, "clone", "-q", "--depth=1", f"file://{source.path}", "shallow")
    populated.service.add_repository(tmp_path / "shallow", name="shallow")
    rewritten, populated.pinned = populated.pinned, populated.unsigned
    populated.upload_run(populated.service)
    populated.service.run_command("backup", backup_file)
    shutil.rmtree(tmp_path / "shallow")

    restored.run_command("restore", backup_file)
    restored.run_command("backup", backup_file)
    restored.get_response(f"/shallow/+/{populated.unsigned}/b.txt")
    restored.add_repository(source)
    assert "Kept words" in populated.fetch_text(restored, f"/demo/+/{rewritten}")


def test_restore_replace_works_with_running_server(make_populated_service, source, backup_file):
    populated = make_populated_service()
    service, responses = populated.service, populated.fetch_responses(populated.service)
    with service.run_server("--poll=0.1") as url:
        service.run_command("backup", backup_file)
        discarded_run_id = populated.upload_run(service, "After the backup")
        populated.post_review(service, "After the backup")
        service.add_repository(source, name="later")
        urllib.request.urlopen(f"{url}/later/").close()

        assert "--replace" in service.run_command("restore", backup_file, exit_code=1).stderr
        populated.fetch_text(service, f"/api/v1/runs/{discarded_run_id}")
        service.run_command("restore", backup_file, "--replace")
        for path, text in responses.items():
            with urllib.request.urlopen(urllib.request.Request(url + path, headers=populated.auth_headers)) as response:
                assert response.read().decode() == text
    populated.fetch_text(service, f"/api/v1/runs/{discarded_run_id}", 404)
    assert populated.upload_run(service) > discarded_run_id
    assert len(list((service.data_directory / "repositories").iterdir())) == 1


def test_restore_of_corrupt_backup_changes_nothing(make_populated_service, backup_file, tmp_path):
    service = make_populated_service().service
    service.run_command("backup", backup_file)
    original_bytes, rows = backup_file.read_bytes(), dump_tables(service)
    with zipfile.ZipFile(backup_file) as archive:
        member_midpoints = [member.header_offset + 80 + member.compress_size // 2 for member in archive.infolist()]
    flipped = [
        original_bytes[:offset] + bytes([original_bytes[offset] ^ 0xFF]) + original_bytes[offset + 1 :]
        for offset in member_midpoints
    ]
    for corrupt_bytes in (b"", b"Notes\n", original_bytes[: len(original_bytes) // 2], *flipped):
        backup_file.write_bytes(corrupt_bytes)
        assert "corrupt" in service.run_command("restore", backup_file, "--replace", exit_code=2).stderr
    assert dump_tables(service) == rows


def test_backup_does_not_overwrite_other_file(service, backup_file):
    service.create_user_token("mira", "member")
    backup_file.write_text("Notes")
    assert "is not a backup" in service.run_command("backup", backup_file, exit_code=1).stderr
    assert backup_file.read_text() == "Notes"
    assert not list(backup_file.parent.glob(".revtrail-backup-*"))


def test_backup_reports_missing_output_directory(service, tmp_path):
    service.create_user_token("mira", "member")
    assert "Cannot write" in service.run_command("backup", tmp_path / "absent" / "file", exit_code=2).stderr


def test_backup_of_empty_site_keeps_existing_backup(service, make_service, backup_file):
    service.create_user_token("mira", "member")
    service.run_command("backup", backup_file)
    original_bytes = backup_file.read_bytes()
    assert "the right --data" in make_service().run_command("backup", backup_file, exit_code=2).stderr
    assert backup_file.read_bytes() == original_bytes
    assert not list(backup_file.parent.glob(".revtrail-backup-*"))


def test_backup_without_pinned_commits_keeps_existing_backup(make_populated_service, backup_file):
    service = make_populated_service().service
    service.run_command("backup", backup_file)
    original_bytes = backup_file.read_bytes()
    shutil.rmtree(service.data_directory / "repositories")
    assert "pinned commits of demo" in service.run_command("backup", backup_file, exit_code=2).stderr
    assert backup_file.read_bytes() == original_bytes
    assert not list(backup_file.parent.glob(".revtrail-backup-*"))


def test_restore_rejects_backup_of_newer_release(make_populated_service, make_service, backup_file, tmp_path):
    make_populated_service().service.run_command("backup", backup_file)
    with zipfile.ZipFile(backup_file) as archive:
        archive.extractall(tmp_path / "newer")
    with closing(open_database(tmp_path / "newer")) as database, database.open_transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    newer = shutil.make_archive(tmp_path / "newer", "zip", tmp_path / "newer")
    assert "newer Revtrail" in make_service().run_command("restore", newer, exit_code=1).stderr
