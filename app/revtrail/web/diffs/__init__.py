"""Diff pages."""
