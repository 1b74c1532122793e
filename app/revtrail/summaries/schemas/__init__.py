"""The JSON schemas of commits, changes and repositories, for the API and the command line."""
