"""Alembic migrations, which are the only code that creates the schema."""
