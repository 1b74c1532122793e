"""GitHub votes stored in format 1 follow the current rules after a sync, without a request to GitHub."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.format_1 import EXPECTED, FIXTURE_DIRECTORY, attach_source, import_history
from tests.support.github_helpers import get_reviewers, get_votes
from tests.support.service import Service

pytestmark = pytest.mark.slow

MERGED_SHA = "ca857467cdc408c8ecdddb9cdce5de7906d0439c"
PULL_ROWS = f"""
INSERT INTO review_accounts VALUES
  (1, 'github:1@example.org', 'member', NULL, 'member', 'none', 1000000001, 'member', NULL),
  (1, 'github:2@example.org', 'merger', NULL, 'merger', 'none', 1000000002, 'merger', NULL),
  (1, 'github:3@example.org', 'stranger', NULL, 'stranger', 'none', 1000000003, 'stranger', NULL);
INSERT INTO changes (id, repo_id, key, number, visible, source, status, subject, branch, owner, created, updated, sha,
  submitted, submitter) VALUES (99, 1, 'pull:5', 900000099, 1, 'github', 'merged', 'Add it', 'refs/heads/main',
  'email:mira@example.org', 1, 9, '{MERGED_SHA}', 9, 'github:2@example.org');
INSERT INTO patch_sets VALUES (99, 1, '{MERGED_SHA}', 1, NULL, '', NULL);
INSERT INTO github_pulls VALUES (99, 9, NULL, '{MERGED_SHA}', '[]');
INSERT INTO change_votes
  SELECT 99, '{MERGED_SHA}', key, 'Code-Review', 1 + (name = 'member'), 2, 'github', 'direct', NULL, 0
  FROM review_accounts WHERE key LIKE 'github:%';
"""


def test_stored_votes_gain_and_keep_standing(tmp_path):
    import_history(tmp_path / "data/repositories" / EXPECTED["store"])
    with closing(sqlite3.connect(tmp_path / "data/revtrail.db")) as connection:
        dump = (FIXTURE_DIRECTORY / "sqlite.sql").read_text()
        connection.executescript(f"PRAGMA journal_mode=WAL;{dump}{PULL_ROWS}")
    with closing(Service(tmp_path / "data")) as service:
        attach_source(service, tmp_path / "source.git")
        assert get_votes(service, 5) == {"member": 2, "merger": 2, "stranger": 1}
        assert get_reviewers(service, MERGED_SHA) == [("member", "github"), ("merger", "github")]
