"""A backup replaces only a backup of the same site."""

import json
import zipfile

import pytest

from revtrail.backup.archive import MANIFEST_FILE


def remove_site_id(backup_file):
    with zipfile.ZipFile(backup_file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members[MANIFEST_FILE])
    manifest.pop("site_id", None)
    with zipfile.ZipFile(backup_file, "w") as archive:
        for name, content in (members | {MANIFEST_FILE: json.dumps(manifest)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("has_site_id", [True, False])
@pytest.mark.parametrize("content", ["repository", "user"])
def test_backup_replaces_only_file_of_same_site(make_service, source, backup_file, content, has_site_id):
    source.create_commit()
    site, other_site = make_service(), make_service()
    for index, service in enumerate((site, other_site)):
        if content == "repository":
            service.add_repository(source)
        else:
            service.create_user_token(f"user{index}", "member")
    site.run_command("backup", backup_file)
    if not has_site_id:
        remove_site_id(backup_file)
    original = backup_file.read_bytes()

    assert "backup of another site" in other_site.run_command("backup", backup_file, exit_code=1).stderr
    assert backup_file.read_bytes() == original
    site.create_user_token("priya", "member")
    site.run_command("backup", backup_file)
    assert backup_file.read_bytes() != original


def test_restored_site_inherits_site_id_of_backup(make_service, backup_file, tmp_path):
    site, restored = make_service(), make_service()
    site.create_user_token("mira", "member")
    site.run_command("backup", backup_file)
    restored.create_user_token("tobias", "member")
    restored.run_command("backup", tmp_path / "discarded.zip")
    restored.run_command("restore", backup_file, "--replace")
    restored.run_command("backup", backup_file)
    assert "another site" in restored.run_command("backup", tmp_path / "discarded.zip", exit_code=1).stderr
