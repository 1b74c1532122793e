"""The sync steps that keep test runs, checks and merge evidence attached to the right commits."""

from revtrail.db.database import Database
from revtrail.history.repositories import Repository
from revtrail.results.checks import load_check_results
from revtrail.results.tree_check import has_pending_tree_checks
from revtrail.results.tree_keys import find_outdated_run_shas
from revtrail.reviews.evidence.checks import collect_check_results
from revtrail.reviews.evidence.merges import refresh_merge_evidence


def update_test_evidence(database: Database, repo: Repository) -> None:
    """Apply the published index to runs and checks. Call it right after each publication, which can hide commits."""
    with database.open_reader() as connection:
        outdated_shas = find_outdated_run_shas(connection, repo)
        has_pending_trees = has_pending_tree_checks(connection, repo.id)
        stored, expected = load_check_results(connection, repo.id), collect_check_results(connection, repo)
    keys = stored.keys() | expected.keys()
    changed_checks = {key: expected.get(key, []) for key in keys if stored.get(key) != expected.get(key)}
    if not (outdated_shas or has_pending_trees or changed_checks):
        return
    # Imported here because it loads the test result parsers, which most syncs do not need.
    from revtrail.results import revalidation

    revalidation.update_tree_keys(database, repo, outdated_shas)
    revalidation.update_pending_tree_checks(database, repo.id)
    revalidation.update_check_results(database, repo.id, changed_checks)


def update_pull_evidence(database: Database, repo: Repository) -> None:
    """Apply the imported pull requests to their commits. Call it after the import."""
    refresh_merge_evidence(database, repo)
    if repo.settings.test_checks:
        update_test_evidence(database, repo)
