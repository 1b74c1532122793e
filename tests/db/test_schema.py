import pkgutil
from importlib import import_module

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import revtrail
from revtrail.db.schema import metadata


def test_migrations_match_table_metadata(service):
    for module in pkgutil.walk_packages(revtrail.__path__, "revtrail."):
        if module.name.endswith(".tables"):
            import_module(module.name)

    def is_described(name, kind, _):
        return kind != "table" or "_words" not in name  # Full-text tables are outside the metadata.

    with service.database.open_reader() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": is_described})
        assert compare_metadata(context, metadata) == []


def test_database_from_newer_release_is_rejected(service):
    with service.database.open_transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert "newer Revtrail" in service.run_command("repo", "list", exit_code=1).stderr


def test_database_url_error_omits_password(service, tmp_path):
    for url, exit_code in (
        ("mysql://me:s3cret@localhost/x", 2),
        (f"postgresql://me:s3cret@/x?host={tmp_path}", 1),
    ):
        message = service.run_command("repo", "list", "--database-url", url, exit_code=exit_code).stderr
        assert "database" in message
        assert "s3cret" not in message
