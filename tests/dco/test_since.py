import pytest

from revtrail.dco.local import resolve_since
from revtrail.errors import InvalidInputError
from revtrail.git.repository import open_local_repository

MIDNIGHT = 1_700_006_400  # 2023-11-15 in UTC


def test_resolve_since_maps_date_to_last_first_parent_commit(source):
    before = source.create_commit(time=MIDNIGHT - 10)
    source.run_git("checkout", "--quiet", "-b", "side")
    source.create_commit(time=MIDNIGHT - 5)
    source.run_git("checkout", "--quiet", "main")
    at_midnight = source.create_commit(time=MIDNIGHT)
    tip = source.merge_branch("side", time=MIDNIGHT + 7200)
    git = open_local_repository(source.path)
    assert resolve_since(git, "2023-11-15", tip) == before
    assert resolve_since(git, "2023-11-15T01:00:00+01:00", tip) == before
    assert resolve_since(git, "2023-11-15 01:00", tip) == at_midnight


def test_resolve_since_maps_tag_or_abbreviation_to_full_sha(source):
    sha = source.create_commit()
    source.run_git("tag", "--annotate", "--message=Release", "v1")
    git = open_local_repository(source.path)
    assert resolve_since(git, "v1", None) == resolve_since(git, sha[:8], None) == sha


@pytest.mark.parametrize("text", ["", "f" * 40, "--all", "yesterday", "@{upstream}", "2023-13-01", "2023-11-15"])
def test_resolve_since_rejects_invalid_start(source, text):
    source.create_commit()
    with pytest.raises(InvalidInputError):
        resolve_since(open_local_repository(source.path), text, None)
