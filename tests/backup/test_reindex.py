import json

from tests.support.backup_factories import dump_tables

# Each statement corrupts a derived table in a way that an incremental sync does not detect.
CORRUPTING_STATEMENTS = (
    "UPDATE commits SET subject = 'Wrong'",
    "DELETE FROM commit_words",
    "DELETE FROM commit_people",
    "UPDATE verdicts SET verdict = 'pass'",
    "UPDATE identities SET person_name = 'Wrong', search_text = 'wrong'",
    "UPDATE paths SET path = path || '.wrong'",
    "UPDATE refs SET time = 0",
    "DELETE FROM commit_tests",
    "UPDATE changes SET subject = 'Wrong', comment_count = 99 WHERE visible",
    "DELETE FROM change_comments WHERE source <> 'local'",
    "DELETE FROM change_words",
    "DELETE FROM change_commits",
)
PRIMARY_DATA_TABLES = ("users", "tokens", "pins", "runs", "run_blocks", "test_names", "waivers", "webhook_secrets")


def test_reindex_rebuilds_derived_tables_and_keeps_primary_data(make_populated_service):
    populated = make_populated_service()
    service = populated.service

    def search_commits(query):
        page = json.loads(populated.fetch_text(service, f"/api/v1/commits?q={query}"))
        return [commit["sha"] for commit in page["items"]]

    searches = ("author:mira", "path:b.txt", "tests:failed", "dco:fail", "reviewer:noor")
    search_results, responses, rows = (
        list(map(search_commits, searches)),
        populated.fetch_responses(service),
        dump_tables(service),
    )
    assert all(search_results)
    with service.database.open_transaction() as connection:
        for statement in CORRUPTING_STATEMENTS:
            assert connection.exec_driver_sql(statement).rowcount, statement

    service.run_command("repo", "reindex")
    assert populated.fetch_responses(service) == responses
    assert list(map(search_commits, searches)) == search_results
    rows_after = dump_tables(service)
    for table in PRIMARY_DATA_TABLES:
        assert rows_after[table] == rows[table] != []
    assert rows_after["changes"] == rows["changes"]
