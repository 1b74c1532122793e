"""The overview's stored counts equal search totals after any change to the repository."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from revtrail.analytics import aggregation
from revtrail.analytics.aggregation import choose_periods
from revtrail.history import aggregates
from revtrail.history.tables import aggregate_blocks
from tests.support.dco_helpers import build_remediation_message
from tests.support.link_assertions import assert_counts_match_searches
from tests.support.repositories import MIRA, PRIYA, START_TIME, TOBIAS, build_signed_message

pytestmark = pytest.mark.slow

MONTH_SECONDS = 30 * 86_400


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (aggregation, aggregates):
        monkeypatch.setattr(module, "BLOCK_SIZE", 4)


def delete_blocks(connection, *conditions):
    last_commits = connection.scalars(select(aggregate_blocks.c.commit_id).where(*conditions)).all()
    assert last_commits
    aggregates.invalidate_aggregates(connection, last_commits)


def get_overview(service):
    return service.get_response("/api/v1/overview").json


def create_random_commit(source, rng):
    author, reviewers = rng.choice([MIRA, PRIYA, TOBIAS]), rng.sample([MIRA, PRIYA, TOBIAS], rng.randrange(3))
    footers = [f"Reviewed-by: {reviewer}" for reviewer in reviewers] + [f"Signed-off-by: {author}"] * (
        rng.random() < 0.7
    )
    source.create_commit(
        "Work\n\n" + "\n".join(footers), author=author, time=START_TIME + rng.randrange(2 * MONTH_SECONDS)
    )


def test_stored_counts_follow_pushes_rewrites_and_policy(service, source, small_blocks):
    rng = random.Random(1)

    def sync_and_verify():
        service.run_command("sync")
        stored = get_overview(service), service.get_response("/api/v1/people").json
        assert stored[0]["trends"]["total"]["commits"] == len(source.run_git("rev-list", "main").split())
        assert_counts_match_searches(service, [stored[0]["trends"]["total"], stored[1]])
        return stored

    for _ in range(10):
        create_random_commit(source, rng)
    source.run_git("branch", "keeps-the-old")
    service.add_repository(source)
    sync_and_verify()
    source.run_git("reset", "--quiet", "--hard", "HEAD~3")
    for _ in range(5):
        create_random_commit(source, rng)
    sync_and_verify()
    source.create_commit(build_signed_message("Join"), {".mailmap": f"{MIRA} <priya@example.org>\n"})
    assert sync_and_verify()[1]["total"] == 2
    service.add_repository(source, "--dco-since", "main~3")
    stored = sync_and_verify()
    assert stored[0]["trends"]["total"]["dco"]["exempt"]["commits"]
    assert_counts_match_searches(service, stored)

    with service.database.open_transaction() as connection:
        delete_blocks(connection, aggregate_blocks.c.block % 2 == 1)
    assert (get_overview(service), service.get_response("/api/v1/people").json) == stored


def test_remediation_invalidates_stored_block(service, source, small_blocks):
    unsigned = source.create_commit("Unsigned\n")
    for _ in range(5):
        source.create_commit()
    service.add_repository(source)
    assert get_overview(service)["trends"]["total"]["dco"]["fail"]["commits"] == 1
    source.create_commit(build_remediation_message(unsigned))
    service.run_command("sync")
    assert get_overview(service)["trends"]["total"]["dco"]["fail"]["commits"] == 0


def test_overview_does_not_count_long_history_during_request(service, source, monkeypatch):
    monkeypatch.setattr(aggregation, "_MAX_UNCOUNTED_COMMITS", 0)
    source.create_commit()
    service.add_repository(source)
    assert "Sign-off rate" in service.get_response("/demo/").text
    with service.database.open_transaction() as connection:
        delete_blocks(connection)
    assert "still being counted" in service.get_response("/demo/").text
    service.run_command("sync")
    assert get_overview(service)["trends"]["total"]["commits"] == 1


def test_trends_group_by_utc_author_date(service, source):
    source.run_git("commit", "--quiet", "--allow-empty", "--message=Old", "--date=2019-12-31T23:30:00-0100")
    service.add_repository(source)
    assert [period["period"] for period in get_overview(service)["trends"]["periods"]] == ["2020-01"]


def test_analytics_of_empty_repository_show_empty_states(service, source):
    service.add_repository(source)
    assert get_overview(service)["trends"]["periods"] == []
    assert "Nobody to list" in service.get_response("/demo/+people").text
    assert "no other branch" in service.get_response("/demo/+compare").text


@given(st.sets(st.integers(1970 * 12, 2040 * 12), max_size=30))
def test_periods_are_sorted_and_contain_each_month_once(months):
    periods = choose_periods(months)
    assert periods == sorted(set(periods))
    assert all(sum(period.first_month <= month < sum(period) for period in periods) == 1 for month in months)


def test_periods_omit_gap_after_outlier_date():
    assert [period.name for period in choose_periods([1970 * 12, 2024 * 12, 2024 * 12 + 2])] == [
        *("1970-01", "2024-01", "2024-02", "2024-03")
    ]


def test_overview_of_sample_lists_action_items(sample):
    attention = get_overview(sample)["attention"]
    assert attention["dco"]["latest"]
    assert (attention["tests"][0]["config"], attention["tests"][0]["status"]) == ("armv8a-neon", "failed")
    waiting = sample.get_response("/api/v1/changes", q=attention["waiting"]["query"]).json
    assert waiting["total"] == attention["waiting"]["changes"] > 0


def test_overview_counts_of_sample_match_searches(sample):
    assert_counts_match_searches(sample, get_overview(sample))


def test_overview_page_of_sample_has_four_charts(sample):
    assert sample.get_response("/sample/TensorKernels/").text.count('<figure class="chart">') == 4


def test_overview_matches_recorded_counts_on_computelibrary(tracked_computelibrary):
    overview_json = get_overview(tracked_computelibrary)
    total = overview_json["trends"]["total"]
    assert overview_json["attention"]["dco"]["commits"] == total["dco"]["fail"]["commits"] == 19
    assert [total["commits"], total["review"]["none"]["commits"], total["review"]["self"]["commits"]] == [4341, 105, 17]
    assert_counts_match_searches(tracked_computelibrary, overview_json["trends"]["periods"][4])


def test_period_search_accepts_year_9999(service, source):
    source.create_commit(time="@253402000000")
    service.add_repository(source)
    for period in ("9999", "9999-Q4", "9999-12"):
        assert service.get_response(f"/api/v1/commits?q=authored:{period}").json["total"] == 1
