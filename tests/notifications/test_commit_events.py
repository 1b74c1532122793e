from types import SimpleNamespace

import pytest
import re2

from tests.support.notification_helpers import add_subscription, assert_links_resolve
from tests.support.repositories import TOBIAS, Repository, build_signed_message


def test_commit_event_lists_only_new_matching_commits(site, source, webhook):
    source.create_commit("Unsigned before the subscription\n")
    site.run_command("sync")
    add_subscription(site, "commit", webhook.url, "--query", "dco:fail")
    sha = source.create_commit("Unsigned change\n", author=TOBIAS)
    source.create_commit(build_signed_message("Signed change"))
    site.run_command("sync")
    site.run_command("sync")
    [payload] = webhook.payloads
    assert payload["title"] == "[demo] 1 new commit on main matches dco:fail"
    assert payload["message"] == f"{sha[:12]} Unsigned change (Tobias Lindqvist)\n  http://localhost/demo/+/{sha}"
    assert_links_resolve(site, payload["message"])


def test_commit_event_agrees_with_search(site, source, webhook):
    queries = [
        "dir:src/cpu",
        "dir:./SRC/cpu/ -path:docs",
        "dir:cpu -author:tobias",
        "path:src/gpu OR is:breaking",
        "-(file:a.c dco:pass)",
        "path:^src/.*[.]c",
        "message:^feat.* dir:^src/.pu",
        "kernel repo:demo branch:main",
        "signer:mira type:feat",
        "is:reverted",
        "is:revert",
    ]
    source.create_commit(build_signed_message("Old kernel"), {"src/cpu/a.c": "0"})
    site.run_command("sync")
    old_shas = set(site.search_commits("is:merged"))
    for query in queries:
        add_subscription(site, "commit", webhook.url, "--query", query)
    sha = source.create_commit(build_signed_message("feat!: New kernel"), {"src/cpu/a.c": "1"})
    source.create_commit("Unsigned\n", {"src/cpu/b.c": "2"}, author=TOBIAS)
    source.create_commit(build_signed_message(f"Revert it\n\nThis reverts commit {sha}."), {"src/gpu/c.h": "3"})
    site.run_command("sync")
    for query, payload in zip(queries, webhook.payloads, strict=True):
        assert payload["title"].endswith(query)
        linked_shas = [line.rpartition("/")[2] for line in payload["message"].splitlines()[1::2]]
        assert linked_shas == [sha for sha in site.search_commits(query) if sha not in old_shas]


@pytest.mark.parametrize("query", ["message:^.*New.*", "path:^.*New.*", "dir:^.*New.*"])
def test_regular_expression_reads_only_new_commits(site, source, webhook, monkeypatch, query):
    source.create_commit("Old\n", {"Old/a.c": "1"})
    site.run_command("sync")
    add_subscription(site, "commit", webhook.url, "--query", query)
    texts = []
    monkeypatch.setattr(re2, "compile", lambda *_: SimpleNamespace(fullmatch=texts.append))
    source.create_commit("New\n", {"New/a.c": "1"})
    site.run_command("sync")
    assert [text[:3] for text in texts] == [b"New"]


def test_commit_on_other_branch_is_announced_when_merged(site, source, webhook):
    add_subscription(site, "commit", webhook.url, "--query", "-is:merge")
    source.run_git("switch", "--create", "topic")
    sha = source.create_commit()
    source.run_git("switch", "main")
    site.run_command("sync")
    assert webhook.payloads == []
    source.merge_branch("topic")
    site.run_command("sync")
    assert [sha in payload["message"] for payload in webhook.payloads] == [True]


def test_push_of_500_commits_is_one_message(site, source, webhook):
    add_subscription(site, "commit", webhook.url, "--query", "dco:fail")
    commit = f"commit refs/heads/main\ncommitter {TOBIAS} {source.clock} +0000\ndata 9\nUnsigned\n"
    source.run_git("fast-import", "--quiet", stdin=f"{commit}from {source.get_sha()}\n" + commit * 499)
    site.run_command("sync")
    [payload] = webhook.payloads
    assert payload["title"] == "[demo] 500 new commits on main match dco:fail"
    assert "and 480 more" in payload["message"]
    assert_links_resolve(site, payload["message"])


def test_force_push_announces_only_rewritten_commits(site, source, webhook):
    source.create_commit(build_signed_message("Draft"))
    site.run_command("sync")
    add_subscription(site, "commit", webhook.url)
    source.run_git("reset", "--hard", "HEAD~")
    source.create_commit(build_signed_message("Rewritten"))
    site.run_command("sync")
    assert webhook.titles == ["[demo] 1 new commit on main"]


def test_first_index_sends_nothing(service, source, webhook):
    add_subscription(service, "commit", webhook.url)
    source.create_commit()
    service.add_repository(source)
    service.run_command("sync")
    assert webhook.payloads == []
    source.create_commit()
    service.run_command("sync")
    assert webhook.titles == ["[demo] 1 new commit on main"]


def test_reindex_announces_only_commits_that_it_fetches(site, source, webhook):
    add_subscription(site, "commit", webhook.url)
    site.run_command("repo", "reindex", "demo")
    source.create_commit()
    site.run_command("repo", "reindex", "demo")
    site.run_command("sync")
    assert webhook.titles == ["[demo] 1 new commit on main"]


def test_repository_added_again_sends_nothing(site, source, webhook):
    add_subscription(site, "commit", webhook.url, "--repo", "demo")
    site.run_command("repo", "remove", "demo")
    source.create_commit()
    site.add_repository(source)
    site.run_command("sync")
    assert webhook.payloads == []


def test_change_of_tracked_branch_sends_nothing(site, source, webhook):
    source.run_git("switch", "--create", "next")
    source.create_commit()
    source.run_git("switch", "main")
    site.run_command("sync")
    add_subscription(site, "commit", webhook.url)
    site.run_command("repo", "set", "demo", "--branch", "next")
    site.run_command("sync")
    assert webhook.payloads == []


def test_commits_while_unsubscribed_are_not_sent_later(site, source, webhook):
    site.run_command("subscription", "remove", add_subscription(site, "commit", webhook.url))
    source.create_commit()
    site.run_command("sync")
    add_subscription(site, "commit", webhook.url)
    site.run_command("sync")
    assert webhook.payloads == []


@pytest.mark.parametrize("options", [("--repo", "other"), ("--query", "repo:other")])
def test_subscription_to_one_repository_ignores_others(site, source, webhook, tmp_path, options):
    other = Repository(tmp_path / "other")
    other.create_commit()
    site.add_repository(other, name="other")
    add_subscription(site, "commit", webhook.url, *options)
    source.create_commit()
    other.create_commit()
    site.run_command("sync")
    assert [title.split()[0] for title in webhook.titles] == ["[other]"]


def test_query_that_became_invalid_is_listed_and_blocks_no_other(site, source, webhook):
    source.run_git("branch", "stable")
    site.run_command("sync")
    add_subscription(site, "commit", webhook.url, "--query", "-branch:stable")
    add_subscription(site, "commit", webhook.url)
    source.run_git("branch", "--delete", "stable")
    source.create_commit()
    site.run_command("sync")
    assert webhook.titles == ["[demo] 1 new commit on main"]
    assert "There is no branch named stable" in site.run_command("subscription", "list").stdout


def test_restore_keeps_subscriptions_and_sends_nothing(site, make_service, source, webhook, tmp_path):
    add_subscription(site, "commit", webhook.url)
    source.create_commit()
    site.run_command("repo", "reindex", "demo")  # Stores a notification without sending it.
    site.run_command("backup", tmp_path / "backup")
    source.create_commit()
    restored = make_service()
    restored.run_command("restore", tmp_path / "backup")
    restored.run_command("sync")
    assert webhook.payloads == []
    source.create_commit()
    restored.run_command("sync")
    assert webhook.titles == ["[demo] 1 new commit on main"]
