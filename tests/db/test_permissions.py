"""Stored data is accessible to its owner only, even in a world-readable data directory."""

import os
import zipfile
from contextlib import closing

import pytest

from tests.support.service import Service


@pytest.fixture
def data_directory(tmp_path):
    previous_umask = os.umask(0o022)
    (tmp_path / "data").mkdir(mode=0o755)
    yield tmp_path / "data"
    os.umask(previous_umask)


def list_exposed_names(directory):
    return [path.name for path in directory.iterdir() if path.stat().st_mode & 0o077]


def test_new_files_in_existing_directory_are_private(data_directory, source):
    source.create_commit()
    with closing(Service(data_directory)) as service:
        assert (data_directory / "revtrail.db-wal").exists()
        assert list_exposed_names(data_directory) == []
        service.add_repository(f"file://{source.path}")
        assert list_exposed_names(data_directory) == []
    assert data_directory.stat().st_mode & 0o777 == 0o755


def test_existing_files_are_restricted_on_open(data_directory, source):
    source.create_commit()
    with closing(Service(data_directory)) as service:
        service.add_repository(source)
        for path in data_directory.iterdir():
            path.chmod(0o755 if path.is_dir() else 0o644)
        service.run_command("repo", "list")
        assert list_exposed_names(data_directory) == []


def test_sqlite_file_from_database_url_is_private(data_directory, tmp_path):
    with closing(Service(tmp_path / "other", f"sqlite:///{data_directory}/custom.db")):
        assert (data_directory / "custom.db-shm").exists()
        assert list_exposed_names(data_directory) == []


def test_backup_members_and_restored_files_are_private(data_directory, tmp_path):
    backup_file = tmp_path / "backup.zip"
    with closing(Service(tmp_path / "other")) as service:
        service.create_user_token("mira", "member")
        service.run_command("backup", backup_file)
        service.run_command("restore", backup_file, "--data", data_directory)
    with zipfile.ZipFile(backup_file) as archive:
        assert [member.filename for member in archive.infolist() if member.external_attr >> 16 & 0o077] == []
    assert list_exposed_names(data_directory) == []
