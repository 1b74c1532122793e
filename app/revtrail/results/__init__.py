"""Test results: parsing test runner output, and storing and comparing runs."""
