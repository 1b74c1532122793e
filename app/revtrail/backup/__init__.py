"""Backups: a consistent snapshot of the database and its pinned commits, in one file."""
