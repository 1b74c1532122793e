"""Reads pull requests from GitHub's REST and GraphQL APIs."""
