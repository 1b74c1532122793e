"""Runs that were stored under schema 0008, where the newest run of a series always counted."""

import shutil
from contextlib import closing
from importlib.resources import files

from alembic.command import upgrade
from alembic.config import Config
from sqlalchemy import MetaData, select

from revtrail.db.database import SQLITE_FILE, Database
from revtrail.db.schema import metadata
from tests.support.result_factories import build_acl_output, build_junit_output
from tests.support.service import Service

NAMES_IN_0008 = {
    "email_key": "address",
    "index_digest": "indexed_with",
    "is_complete": "whole",
    "is_merged": "landed",
    "is_stored": "secured",
    "policy_digest": "judged_with",
}


def copy_to_schema_0008(service, directory):
    """Every commit is stored as passed."""
    shutil.copytree(service.database.data_directory, directory, ignore=shutil.ignore_patterns(f"{SQLITE_FILE}*"))
    with (
        closing(Database(directory)) as database,
        database.open_transaction() as target,
        service.database.open_reader() as source,
    ):
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(files("revtrail.migrations")))
        upgrade(config, "0008")
        old = MetaData()
        old.reflect(target)
        for table in metadata.sorted_tables:
            if table.name in old.tables and table.name != "commit_tests":
                columns = [column.label(NAMES_IN_0008.get(column.name, column.name)) for column in table.c]
                old_columns = [column for column in columns if column.name in old.tables[table.name].c]
                if rows := source.execute(select(*old_columns)).mappings().all():
                    target.execute(old.tables[table.name].insert(), [dict(row) for row in rows])
        target.exec_driver_sql("INSERT INTO commit_tests SELECT DISTINCT sha, repo_id, 'passed', '{}' FROM runs")
        target.exec_driver_sql("UPDATE runs SET series = config || filter")
        target.exec_driver_sql("UPDATE runs SET status = 'passed', problems = '[]' WHERE failed = 0")
        target.exec_driver_sql(
            "UPDATE runs SET filter = 'subset 0123abcd', warnings = "
            "'[\"This run lacks tests that went wrong in an earlier run of this commit.\"]' "
            "WHERE config = 'python' AND failed = 0"
        )


def test_upgrade_recomputes_stored_passes(service, shas, job, tmp_path):
    job.upload_run(shas[0], "-A +B")
    job.upload_run(shas[0], "+B")
    job.upload_run(shas[1], "-A")
    job.upload_files(build_acl_output(shas[1], "+A").replace("'opencl': '0'", "'opencl': '1'"), config="neon")
    job.upload_files(
        build_acl_output(shas[2], "+A", "--filter-id=0,...,9"), build_acl_output(shas[2], "+B", "--filter-id=20,...")
    )
    job.upload_files(build_acl_output(shas[0], "+A"), commit=shas[3])
    job.upload_run(shas[4], "-A")
    job.upload_run(shas[4], "+A")
    for tests in ("-m.a", "+m.b"):
        job.upload_files(build_junit_output(tests), commit=shas[5], config="python")
    copy_to_schema_0008(service, tmp_path / "old")
    with closing(Service(tmp_path / "old")) as upgraded:
        results = [upgraded.get_commit(sha)["tests"] for sha in shas[:6]]
    expected = ["failed", "failed", "incomplete", "incomplete", "passed", "failed"]
    assert [tests["status"] for tests in results] == expected
    assert results == [service.get_commit(sha)["tests"] for sha in shas[:6]]
