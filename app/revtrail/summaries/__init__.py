"""Commits and changes combined with their DCO, review and test status."""
