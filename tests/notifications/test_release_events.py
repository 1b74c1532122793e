from tests.support.notification_helpers import add_subscription, assert_links_resolve
from tests.support.repositories import build_signed_message


def create_release(source, tag, subject="fix: Something"):
    source.create_commit(build_signed_message(subject), {"version": tag})
    source.run_git("tag", tag)


def test_new_release_is_announced_once_with_notes_and_audit(site, source, webhook):
    create_release(source, "v1.0", "feat: Old feature")
    site.run_command("sync")
    add_subscription(site, "release", webhook.url)
    create_release(source, "v1.1", "feat(cpu): Add pooling")
    source.run_git("tag", "nightly")
    site.run_command("sync")
    site.run_command("repo", "reindex", "demo")
    site.run_command("sync")
    [payload] = webhook.payloads
    assert payload["title"] == "[demo] New release v1.1"
    for expected in ("1 commit since v1.0", "Audit: Failed: open findings on 1 of 1 commit", "- cpu: Add pooling"):
        assert expected in payload["message"]
    assert "Old feature" not in payload["message"]
    assert_links_resolve(site, payload["message"])


def test_releases_of_first_index_are_not_announced(service, source, webhook):
    add_subscription(service, "release", webhook.url)
    create_release(source, "v1.0")
    service.add_repository(source)
    service.run_command("sync")
    assert webhook.titles == []


def test_many_new_releases_are_one_message(site, source, webhook):
    add_subscription(site, "release", webhook.url)
    for minor in range(6):
        create_release(source, f"v1.{minor}")
    site.run_command("sync")
    assert webhook.titles == ["[demo] 6 new releases"]
    assert_links_resolve(site, webhook.payloads[0]["message"])


def test_release_with_unknown_contents_is_announced_without_notes(site, source, webhook):
    add_subscription(site, "release", webhook.url)
    source.run_git("switch", "--orphan", "snapshot")
    create_release(source, "v2.0")
    source.run_git("switch", "main")
    site.run_command("sync")
    [payload] = webhook.payloads
    assert "It has no notes. The commits of v2.0 are unknown." in payload["message"]
