"""What pages, the API and audits say about commits that were merged through pull requests."""

import csv
from types import SimpleNamespace

import pytest
from lxml import html

from tests.support.audit_factories import REVIEWED, assert_audit_matches_searches, get_audit, get_open_findings
from tests.support.evidence_factories import get_card_text, get_requirements, merge_pull, open_pull
from tests.support.page_helpers import get_texts
from tests.support.repositories import MIRA, Repository, build_signed_message
from tests.support.review_helpers import add_local_review, get_pull
from tests.support.service import create_service

pytestmark = pytest.mark.slow
MONTH_SECONDS = 31 * 86_400


def write_history(source):
    """Reviews in trailers in 2023-11 and 2024-01, and from 2024-06 pull requests and a direct push."""
    commits = SimpleNamespace()
    for name, footers in (("old", [REVIEWED]), ("unreviewed", []), ("reviewed", [REVIEWED])):
        setattr(commits, name, source.create_commit_with_new_tree(build_signed_message(name, *footers)))
        source.clock += MONTH_SECONDS
    source.clock += 4 * MONTH_SECONDS
    first, second, third = (open_pull(source, number) for number in (1, 2, 3))
    commits.by_other = merge_pull(source, first)
    commits.by_author = merge_pull(source, second, committer="Okonkwo, Mira <mira@corp.example.org>")
    commits.edited = merge_pull(source, third, files={"feature-3.txt": "edited at the merge\n"})
    commits.direct = source.create_commit_with_new_tree()
    return commits


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("merges") / "source")
    commits = write_history(source)
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        commits.service = service
        yield commits


def test_api_gives_pull_request_in_lists_and_detail(history):
    items = history.service.get_response("/api/v1/commits", q="branch:main", limit=4).json["items"]
    assert [(item["pull_request"], item["merged_by_other"]) for item in items] == [
        (None, False),
        (3, True),
        (2, False),
        (1, True),
    ]
    commit = history.service.get_commit(history.by_other)
    assert (commit["pull_request"], commit["reviewers"]) == (1, [])
    assert commit["merge"]["summary"] == "merged through #1 by Tobias Lindqvist"


def test_commit_page_names_pull_request_and_merger_without_calling_it_approved(history):
    card = get_card_text(history.service.get_response(f"/demo/+/{history.by_other}"), "Review")
    assert card.startswith("Review merged by someone else Merged through #1 by Tobias Lindqvist Matched by")
    assert card.endswith("Its upstream reviews are not imported.")
    assert get_card_text(history.service.get_response(f"/demo/+/{history.by_author}"), "Review").startswith(
        "Review unknown"
    )


def test_log_names_pull_request_and_merger(history):
    cells = get_texts(history.service.get_response("/demo/+log/main"), "//td[@class='reviewers']")
    assert (cells[0], cells[3]) == ("none on record", "merged through #1 by Tobias Lindqvist")


def test_fuller_log_names_pull_request_and_merger(history):
    response = history.service.get_response("/demo/+log/main", pretty="fuller")
    assert "merged through #1 by Tobias Lindqvist" in get_texts(response, "//span[@class='merged-through']")


def test_difference_of_unchanged_rebase_has_no_lines(history):
    text = history.service.get_response(f"/demo/+merged-diff/{history.by_author}").text
    assert "Both patches add and remove the same lines of text." in text


def test_commit_page_links_to_difference_from_reviewed_commit(history):
    page = html.fromstring(history.service.get_response(f"/demo/+/{history.edited}").text)
    [url] = page.xpath("//a[.='differs from what was reviewed']/@href")
    assert history.service.get_commit(history.edited)["merge"]["diff_path"] == url
    assert f'<a href="{url}">with changes</a>' in history.service.get_response("/demo/+log/main").text
    response = history.service.get_response(url)
    assert get_texts(response, "//section[h2[starts-with(., 'Only in')]]") == [
        "Only in the reviewed patch 1 line feature-3.txt +reviewed",
        "Only in the merged patch 1 line feature-3.txt +edited at the merge",
    ]
    assert "feature-1.txt" not in response.text
    history.service.get_response(f"/demo/+merged-diff/{history.direct}", 404)


def test_merged_request_is_never_not_ready(history):
    change = get_pull(history.service, 1)
    assert (change["readiness"]["ready"], get_requirements(change)["Approval"][0]) == (True, "unknown")
    [title] = get_texts(history.service.get_response("/demo/+pull/1"), "//section[@aria-label='Readiness']/h2")
    assert title == "Merged not confirmed by the record: Approval, Tests, Comments"


def test_audit_explains_each_missing_review(history):
    report = get_audit(history.service, "main", require="review")
    reasons = {item["sha"]: item["findings"][0]["reason"] for item in report["items"] if item["findings"]}
    assert reasons[history.unreviewed] == "No review is on record."
    assert reasons[history.direct] == "No review is on record: no source of reviews covers 2024-06."
    assert reasons[history.by_author] == "No review is on record: the reviews of #2 are not imported."
    assert reasons[history.by_other].endswith("Someone else merged it, which is no approval.")
    assert "`revtrail repo set demo --github OWNER/NAME`" in report["advice"][0]
    for name, count in (("merged_by_other", 2), ("without_review_source", 4)):
        assert report[name]["commits"] == len(history.service.search_commits(report[name]["query"])) == count


def test_audit_gives_pull_request_in_every_format(history):
    service, caption = history.service, "merged through #1 by Tobias Lindqvist"

    def export_audit(output_format):
        return service.run_command("audit", "main", "--format", output_format, exit_code=1).stdout

    assert caption in get_texts(service.get_response("/demo/+audit", range="main"), "//td[@class='reviewers']")
    for text in (export_audit("text"), export_audit("html")):
        assert all(part in text for part in (caption, "including 4 that no source of reviews covers", "--github"))
    [row] = [row for row in csv.DictReader(export_audit("csv").splitlines()) if row["sha"] == history.by_other]
    assert (row["pull_request"], row["merged_by"]) == ("1", "Tobias Lindqvist")
    [item] = [item for item in get_audit(service, "main")["items"] if item["sha"] == history.by_other]
    assert (item["pull_request"], item["merged_by"]) == (1, "Tobias Lindqvist")


def test_overview_draws_gap_where_no_source_covers_period(history):
    response = history.service.get_response("/demo/")
    titles = get_texts(response, "//figure[figcaption='Review coverage']//title")
    assert [title.partition(" (")[0] for title in titles] == [
        "2024-06: unknown",
        "2023-11, reviewed by someone else: 100%",
        "2023-12, reviewed by someone else: 0%",
        "2024-01, reviewed by someone else: 100%",
    ]
    assert not [
        title
        for title in get_texts(response, "//figure[starts-with(figcaption, 'Review load')]//title")
        if "2024-06," in title
    ]
    count = history.service.get_response("/api/v1/overview").json["trends"]["total"]["without_review_source"]
    assert count["commits"] == len(history.service.search_commits(count["query"])) == 4


def test_overview_counts_other_branches_apart_and_omits_copies(service, source):
    write_history(source)
    source.run_git("switch", "--quiet", "--create", "topic")
    source.create_commit()
    service.add_repository(source, "--branch", "main")
    [text] = get_texts(service.get_response("/demo/"), "//p[@id='sync']")
    assert text.startswith("7 commits on main, and 1 more on other branches, tags and changes")


def test_person_rate_omits_commits_without_review_source(history):
    card = get_card_text(history.service.get_response("/demo/+person", id="mira@example.org"), "Review ")
    assert card.startswith("Review 66.66% 2 reviewed by someone else 1 with no review on record 4 with no source")


def test_policy_accepts_merge_by_other_without_calling_it_a_review(service, source):
    commits = write_history(source)
    service.add_repository(source, "--review-evidence", "merge")
    report = get_audit(service, "main", require="review")
    assert {sha for sha, _ in get_open_findings(report)} == {commits.unreviewed, commits.by_author, commits.direct}
    assert_audit_matches_searches(service, report)
    output = service.run_command("audit", f"{commits.reviewed}..{commits.by_other}", "--require", "review").stdout
    assert output.endswith("For 1, the only review evidence is a merge by someone other than the author.\n")
    assert "met by merges" in service.get_response("/demo/+audit", range=f"{commits.reviewed}..{commits.by_other}").text


def test_mailmap_that_joins_merger_and_author_removes_evidence(service, source):
    source.create_commit_with_new_tree()
    merged = merge_pull(source, open_pull(source, 1), committer="mokonk01 <mokonk01@corp.example.org>")
    service.add_repository(source)
    assert service.search_commits("is:merged-by-other") == [merged]
    source.create_commit(files={".mailmap": f"{MIRA} <mokonk01@corp.example.org>\n"})
    service.run_command("sync")
    assert service.search_commits("is:merged-by-other") == []


def test_merge_by_service_or_alias_of_author_is_no_evidence(service, source):
    expected = {
        "merge-queue[bot] <queue@example.org>": False,
        "GitHub <noreply@github.com>": False,
        "github-actions <41898282+github-actions[bot]@users.noreply.github.com>": False,
        "GitHub Action <action@github.com>": False,
        "Kernels MergeBot <merges@example.org>": False,
        "bors <bors@example.org>": False,
        "Jenkins <builds@example.org>": False,
        "mira <12345+mira@users.noreply.github.com>": False,
        "M. O. <mira.okonkwo@corp.example.org>": False,
        "developer-kernels <developer-kernels@example.org>": False,
        "svc_kernels <svc@example.org>": False,
        "kernels-ci <kernels@example.org>": False,
        "Release Team <kernels-list@example.org>": False,
        "Ci Wang <ci.wang@example.org>": True,
        "tberg <tberg@example.org>": True,
        "Noor Jenkins <noor@example.org>": True,
        "Sam Talbot <talbot@example.org>": True,
    }
    source.create_commit_with_new_tree()
    shas = {
        merger: merge_pull(source, open_pull(source, number), committer=merger)
        for number, merger in enumerate(expected, 1)
    }
    service.add_repository(source)
    commits = {merger: service.get_commit(sha) for merger, sha in shas.items()}
    assert all(commit["pull_request"] for commit in commits.values())
    assert {merger: commit["merged_by_other"] for merger, commit in commits.items()} == expected


def test_merge_by_release_bot_is_no_evidence(service, source):
    source.create_commit_with_new_tree()
    merged = merge_pull(source, open_pull(source, 1), committer="Kaizen <kaizen@example.org>")
    service.add_repository(source)
    assert service.get_commit(merged)["merged_by_other"]
    service.run_command("repo", "set", "--release-bot", "kaizen@*")
    assert not service.get_commit(merged)["merged_by_other"]


def test_merge_by_committer_of_original_commit_is_no_evidence(service, source):
    alias = "mokonk01 <mokonk01@corp.example.org>"
    source.create_commit_with_new_tree()
    pull = open_pull(source, 1, committer=alias)
    merged = merge_pull(source, pull, committer=alias)
    service.add_repository(source)
    commit = service.get_commit(merged)
    assert (commit["pull_request"], commit["merged_by_other"]) == (1, False)


def test_merged_commit_shows_local_votes_and_threads(service, source):
    source.create_commit_with_new_tree()
    pull = open_pull(source, 1)
    service.add_repository(source)
    add_local_review(service, pull.head, "Why <b>this</b> step?")
    merged = merge_pull(source, pull)
    service.run_command("sync")
    card = get_card_text(service.get_response(f"/demo/+/{merged}"), "Review")
    assert "Code-Review +1 from noor noor: Why <b>this</b> step? 1 comment, 1 unresolved thread" in card
    merge = service.get_commit(merged)["merge"]
    assert ([vote["value"] for vote in merge["local_votes"]], len(merge["local_threads"])) == ([1], 1)


def test_notes_page_shows_accepted_merge_as_only_merged(service, source):
    commits = write_history(source)
    service.add_repository(source, "--review-evidence", "merge")
    page = service.get_response("/demo/+notes", range=f"{commits.reviewed}..{commits.by_other}")
    assert get_texts(page, "//div[dt='Reviewed']/dd/span[contains(@class, 'unverified')]") == ["1 only merged"]
