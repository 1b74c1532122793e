"""Runs the migrations inside the transaction that `revtrail.db.migrate` began."""

from alembic import context

from revtrail.results.revalidation import backfill_runs

connection = context.config.attributes["connection"]
context.configure(connection=connection, transactional_ddl=True)
context.run_migrations()
# The backfill uses the current table definitions, so it runs after the last migration, in the same transaction.
if context.get_context().get_current_revision() == context.get_head_revision():
    backfill_runs(connection)
