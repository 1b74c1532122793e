"""Stores notifications in the transaction of their event. The package `notifications` sends them."""
