"""Syncs after the source has rewritten the policy's start or deleted the tracked branch."""

import pytest

pytestmark = pytest.mark.slow

NOTICE = "start point is no longer on the branch"
both_source_kinds = pytest.mark.parametrize("scheme", ["", "file://"], ids=["local", "mirror"])


def get_repo(service):
    return service.get_response("/api/v1/repos").json["items"][0]


def rewrite_policy_start(service, source, scheme=""):
    """Return the start's parent, the start, and the commit that has replaced the start."""
    parent, start, _ = source.create_commit("Old\n"), source.create_commit("Start\n"), source.create_commit()
    service.add_repository(f"{scheme}{source.path}", "--dco-since", start)
    assert NOTICE not in service.get_response("/demo/").text
    source.run_git("reset", "--hard", parent)
    rewritten = source.create_commit("Start, rewritten\n")
    source.prune_unreachable_objects()
    assert NOTICE in service.run_command("sync").stdout
    return parent, start, rewritten


@both_source_kinds
@pytest.mark.parametrize("command", [["sync"], ["repo", "reindex"]], ids=" ".join)
def test_sync_continues_after_policy_start_is_rewritten(service, source, scheme, command):
    parent, start, rewritten = rewrite_policy_start(service, source, scheme)
    newest = source.create_commit()
    service.run_command(*command)
    verdicts = [service.get_commit(sha)["dco"]["verdict"] for sha in (parent, rewritten, newest)]
    assert verdicts == ["exempt", "fail", "pass"]
    assert NOTICE in service.get_response("/demo/").text
    assert NOTICE in service.get_response(f"/demo/+/{rewritten}").text
    assert get_repo(service)["dco"]["lost_since"] == [start]
    service.get_commit(start, 404)


@both_source_kinds
def test_restore_keeps_rewritten_policy_start(service, make_service, source, tmp_path, scheme):
    parent, _, _ = rewrite_policy_start(service, source, scheme)
    service.run_command("backup", tmp_path / "backup.zip")
    restored = make_service()
    restored.run_command("restore", tmp_path / "backup.zip")
    restored.run_command("repo", "reindex")
    assert restored.get_commit(parent)["dco"]["verdict"] == "exempt"
    assert NOTICE in restored.get_response("/demo/").text


def test_new_policy_start_clears_notice_and_releases_pin(service, source):
    _, start, rewritten = rewrite_policy_start(service, source)
    assert "DCO policy starts at" in service.run_command("repo", "unpin", start, exit_code=2).stderr
    service.run_command("repo", "set", "--dco-since", rewritten)
    assert service.get_commit(rewritten)["dco"]["verdict"] == "exempt"
    assert NOTICE not in service.get_response("/demo/").text
    assert start not in service.run_command("query", "", "--format=csv").stdout


def test_rewritten_policy_start_is_reported_although_a_tag_reaches_it(service, source):
    parent, start = source.create_commit(), source.create_commit()
    source.run_git("tag", "v1")
    service.add_repository(source, "--dco-since", start)
    source.run_git("reset", "--hard", parent)
    for _ in range(2):
        source.create_commit()
        assert NOTICE in service.run_command("sync").stdout


def test_policy_start_on_a_release_branch_is_not_reported(service, source):
    source.create_commit()
    source.run_git("checkout", "-qb", "release")
    start = source.create_commit()
    source.run_git("checkout", "-q", "main")
    service.add_repository(source, "--dco-since", start)
    source.create_commit()
    assert NOTICE not in service.run_command("sync").stdout


@both_source_kinds
@pytest.mark.parametrize("options", [[], ["--branch", "main"]], ids=["HEAD", "--branch"])
def test_deleted_tracked_branch_fails_syncs_until_it_returns(service, source, scheme, options):
    tip = source.create_commit()
    source.run_git("branch", "gh-pages")
    service.add_repository(f"{scheme}{source.path}", *options)
    source.run_git("update-ref", "-d", "refs/heads/main")
    for _ in range(2):
        assert "tracked branch main is deleted" in service.run_command("sync", exit_code=1).stderr
        assert (get_repo(service)["sync"]["state"], get_repo(service)["branch"]) == ("failed", None)
    assert "tracked branch main is deleted" in service.get_response("/demo/").text
    source.run_git("update-ref", "refs/heads/main", tip)
    service.run_command("sync")
    assert (get_repo(service)["sync"]["state"], get_repo(service)["branch"]) == ("ready", "main")
