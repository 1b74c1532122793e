"""Tickets referenced by commit messages."""
