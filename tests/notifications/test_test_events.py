import pytest

from revtrail.notifications import events
from tests.support.notification_helpers import add_subscription, assert_links_resolve, deliver_pending
from tests.support.repositories import PRIYA, TOBIAS, build_signed_message
from tests.support.result_factories import CiJob

FAILED, FIXED = "[demo] Tests are failing on main", "[demo] Tests pass again on main"
MORE_FAILED = "[demo] More tests are failing on main"


@pytest.fixture
def ci(site, webhook):
    for event in ("tests-failed", "tests-fixed"):
        add_subscription(site, event, webhook.url)
    return CiJob(site)


@pytest.fixture
def push_commit(site, source):
    def push_commit(subject="Change", **options):
        sha = source.create_commit(build_signed_message(subject), {"clock": str(source.clock)}, **options)
        site.run_command("sync")
        return sha

    return push_commit


def test_failure_lists_new_failures_and_suspects_with_authors(site, ci, push_commit, webhook):
    good_sha = push_commit("Good")
    ci.upload_run(good_sha, "+Pool/Max +Pool/Average")
    push_commit("Untested", author=TOBIAS)
    ci.upload_run(push_commit("Tested", author=PRIYA), "-Pool/Max +Pool/Average")
    deliver_pending(site)
    [payload] = webhook.payloads
    assert (payload["title"], payload["type"]) == (FAILED, "failure")
    for expected in ("1 newly failing test:\n  Pool/Max", "2 suspect commits", "Untested (Tobias", "Tested (Priya"):
        assert expected in payload["message"]
    assert "Pool/Average" not in payload["message"]
    assert good_sha not in payload["message"]
    assert_links_resolve(site, payload["message"])


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (["+A", "+A"], []),
        (["+A", "-A", "-A", "-A"], [FAILED]),
        (["+A", "-A", "+A", "+A", "-A"], [FAILED, FIXED, FAILED]),
        (["+A", "+A ?B", "+A"], []),
        (["-A", "+A ?B", "-A"], [FAILED]),
        (["-A +B", "?A +B", "-A +B"], [FAILED]),
        (["-A +B", "-A -B", "-A -B", "-A +B"], [FAILED, MORE_FAILED]),
        (["-A -B", "-A +B", "-A -B"], [FAILED, MORE_FAILED]),
    ],
)
def test_only_transitions_are_announced(site, ci, push_commit, webhook, runs, expected):
    for tests in runs:
        ci.upload_run(push_commit(), tests)
    deliver_pending(site)
    assert webhook.titles == expected


def test_regression_on_failing_branch_lists_only_its_tests_and_suspects(site, ci, push_commit, webhook):
    ci.upload_run(push_commit("First"), "-Pool/Max +Pool/Average")
    ci.upload_run(push_commit("Second"), "-Pool/Max -Pool/Average")
    deliver_pending(site)
    message = webhook.payloads[1]["message"]
    assert [text in message for text in ("Pool/Average", "Second", "Pool/Max", "First")] == [True, True, False, False]


def test_branch_is_fixed_when_every_configuration_passes(site, ci, push_commit, webhook):
    broken_sha, fixed_sha = push_commit(), push_commit()
    for config in ("neon", "sve"):
        ci.upload_run(broken_sha, "-A", config=config)
    ci.upload_run(fixed_sha, "+A", config="neon")
    deliver_pending(site)
    assert webhook.titles == [FAILED]
    ci.upload_run(fixed_sha, "+A", config="sve")
    deliver_pending(site)
    assert webhook.titles == [FAILED, FIXED]
    assert_links_resolve(site, webhook.payloads[1]["message"])


def test_failure_off_branch_is_announced_when_merged(site, source, ci, webhook):
    source.run_git("switch", "--create", "topic")
    sha = source.create_commit(files={"new": "1"})
    source.run_git("switch", "main")
    site.run_command("sync")
    ci.upload_run(sha, " ".join(f"-Suite/Case{number}" for number in range(12)))
    site.run_command("sync")
    assert webhook.titles == []
    source.run_git("merge", "--ff-only", "topic")
    site.run_command("sync")
    assert webhook.titles == [FAILED]
    for expected in ("12 failing tests", "and 2 more", "no suspects"):
        assert expected in webhook.payloads[0]["message"]


def test_failure_before_subscription_is_not_announced(site, push_commit, webhook):
    ci = CiJob(site)
    ci.upload_run(push_commit(), "-A")
    add_subscription(site, "tests-failed", webhook.url)
    ci.upload_run(push_commit(), "-A")
    site.run_command("repo", "reindex", "demo")
    deliver_pending(site)
    assert webhook.titles == []


def test_deleting_failed_run_announces_fix(site, ci, push_commit, webhook):
    ci.upload_run(push_commit(), "+A")
    ci.delete_run(ci.upload_run(push_commit(), "-A"))
    deliver_pending(site)
    assert webhook.titles == [FAILED, FIXED]


def test_transition_missed_by_crashed_upload_is_recorded_by_next(site, ci, push_commit, webhook, monkeypatch):
    broken_sha, fixed_sha = push_commit(), push_commit()
    with monkeypatch.context() as patch:
        patch.setattr(events, "record_events", lambda *_: None)
        ci.upload_run(broken_sha, "-A")
    ci.upload_run(fixed_sha, "+A")
    deliver_pending(site)
    assert webhook.titles == [FAILED, FIXED]
