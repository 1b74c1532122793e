import pytest

from revtrail.git.command import Git


@pytest.fixture
def store(source):
    """A `Git` for the `source` repository."""
    return Git(source.path / ".git")
