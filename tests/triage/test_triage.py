import time

import pytest
from lxml import html

from tests.support.account_helpers import sign_in
from tests.support.page_helpers import build_class_xpath, get_subjects, get_texts
from tests.support.pull_requests import push_pull
from tests.support.repositories import PRIYA, Repository, build_signed_message
from tests.support.service import create_service

pytestmark = pytest.mark.slow

LINES = [f"line {number}\n" for number in range(1, 61)]
HEADER = [f"header {number}\n" for number in range(20)]


def build_text(edits=None, header=()):
    return "".join([*header, *((edits or {}).get(number, line) for number, line in enumerate(LINES, 1))])


def create_source(path):
    source = Repository(path)
    source.clock = int(time.time()) - 3 * 86_400 - 7200
    source.create_commit(build_signed_message("feat: Start"), {"a.txt": build_text(), "b.txt": "b\n"})
    return source


def write_merge_refs(source, *numbers):
    """Mark the pull requests as open. Unlike `create_merge_ref`, this also works for one that conflicts."""
    for number in numbers:
        head = f"refs/pull/{number}/head"
        merge = source.run_git("commit-tree", "-m", "Merge", "-p", "main", "-p", head, f"{head}^{{tree}}")
        source.run_git("update-ref", f"refs/pull/{number}/merge", merge)


def get_items(service):
    items = service.get_response("/api/v1/triage").json["items"]
    return {item["pull_request"]: item for item in items}


def get_overlapping_pulls(item):
    return [(entry["pull_request"], entry["is_certain"]) for entry in item["overlaps"] if not entry["is_merged"]]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """After requests 1 and 3 were opened, main gained a header and then an edit of the line of request 3."""
    source = create_source(tmp_path_factory.mktemp("triage") / "source")
    push_pull(source, 1, ("fix: Edit line 30", {"a.txt": build_text({30: "first\nsecond\n"})}))
    push_pull(source, 3, ("fix: Edit line 50", {"a.txt": build_text({50: "requested\n"})}))
    source.create_commit(build_signed_message("docs: Add a header"), {"a.txt": build_text(header=HEADER)})
    merged_edits = {50: "merged\n"}
    source.create_commit(build_signed_message("fix: Merge first"), {"a.txt": build_text(merged_edits, HEADER)})
    push_pull(source, 2, ("fix: Edit line 30 too", {"a.txt": build_text(merged_edits | {30: "other\n"}, HEADER)}))
    # Below the header, this has the line number that request 1 edits.
    push_pull(source, 4, ("fix: Edit line 10", {"a.txt": build_text(merged_edits | {10: "ten\n"}, HEADER)}))
    push_pull(source, 5, ("Add c", {"c.bin": b"\0"}), ("feat: Edit b", {"b.txt": "B\n"}), author=PRIYA)
    write_merge_refs(source, 1, 2, 3, 4, 5)
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield service


def test_requests_with_different_bases_overlap_only_on_same_lines(project):
    overlaps = {number: get_overlapping_pulls(item) for number, item in get_items(project).items()}
    assert overlaps == {1: [(2, True)], 2: [(1, True)], 3: [], 4: [], 5: []}


def test_conflict_names_file_and_merged_commit(project):
    items = get_items(project)
    assert {number: item["conflicting_paths"] for number, item in items.items() if item["conflicting_paths"] != []} == {
        3: ["a.txt"]
    }
    [overlap] = items[3]["overlaps"]
    assert (overlap["is_merged"], overlap["sha"]) == (True, project.get_commit("main")["sha"])


def test_size_covers_all_commits_and_counts_no_binary_lines(project):
    item = get_items(project)[5]
    assert (item["file_count"], item["added_line_count"], item["removed_line_count"]) == (2, 1, 1)


def test_only_author_without_merged_commit_makes_first_contribution(project):
    assert [number for number, item in get_items(project).items() if item["is_first_contribution"]] == [5]


def test_changes_tab_groups_requests_by_next_step(project):
    page = project.get_response("/demo/+changes")
    assert get_subjects(page, "//section[@aria-label='Needs its author']") == ["fix: Edit line 50"]
    assert len(get_subjects(page, "//section[@aria-label='Needs a reviewer']")) == 4
    [row] = get_texts(page, "//tr[td='#1']")
    assert "Same lines as #2" in row
    assert "3 days +2 −1 1 file clean" in row
    assert "first contribution" in get_texts(page, "//tr[td='#5']")[0]


def test_change_page_lists_conflicts_and_overlaps(project):
    [card] = get_texts(project.get_response("/demo/+pull/3"), build_class_xpath("triage-card"))
    assert "Conflicts in a.txt" in card
    assert "Merged fix: Merge first same lines of a.txt" in card


def test_missing_file_contents_give_unknown(service, tmp_path):
    source = create_source(tmp_path / "source")
    push_pull(source, 1, ("fix: One", {"a.txt": build_text({1: "one\n"})}))
    source.create_commit(files={"a.txt": build_text({60: "merged\n"})})
    push_pull(source, 2, ("fix: Two", {"a.txt": build_text({30: "two\n", 60: "merged\n"})}))
    write_merge_refs(source, 1, 2)
    source.delete_object("refs/pull/1/head:a.txt")
    service.add_repository(source)
    item = get_items(service)[1]
    assert (item["conflicting_paths"], item["added_line_count"], item["file_count"]) == (None, None, 1)
    assert get_overlapping_pulls(item) == [(2, False)]
    [row] = get_texts(service.get_response("/demo/+changes"), "//tr[td='#1']")
    assert "Lines unknown; same files as #2, merged" in row
    assert "1 file unknown" in row
    [card] = get_texts(service.get_response("/demo/+pull/1"), build_class_xpath("triage-card"))
    assert "lines unknown; also edits a.txt" in card


def test_reindex_reads_contents_that_were_missing(service, tmp_path):
    source = create_source(tmp_path / "source")
    push_pull(source, 1, ("fix: One", {"b.txt": "one\n"}))
    write_merge_refs(source, 1)
    source.delete_object("refs/pull/1/head:b.txt")
    service.add_repository(source)
    assert get_items(service)[1]["added_line_count"] is None
    source.run_git("hash-object", "-w", "--stdin", stdin="one\n")
    service.run_command("repo", "reindex")
    assert get_items(service)[1]["added_line_count"] == 1


def test_sync_updates_conflicts_when_branch_moves(service, tmp_path):
    source = create_source(tmp_path / "source")
    push_pull(source, 1, ("fix: One", {"b.txt": "requested\n"}))
    write_merge_refs(source, 1)
    service.add_repository(source)
    assert get_items(service)[1]["conflicting_paths"] == []
    source.create_commit(files={"b.txt": None})
    write_merge_refs(source, 1)
    service.run_command("sync")
    assert get_items(service)[1]["conflicting_paths"] == ["b.txt"]


def test_overlap_follows_file_that_branch_renamed(service, tmp_path):
    source = create_source(tmp_path / "source")
    push_pull(source, 1, ("fix: One", {"a.txt": build_text({30: "one\n"})}))
    source.create_commit(files={"a.txt": None, "moved.txt": build_text()})
    push_pull(source, 2, ("fix: Two", {"moved.txt": build_text({30: "two\n"})}))
    write_merge_refs(source, 1, 2)
    service.add_repository(source)
    assert [(entry["pull_request"], entry["paths"]) for entry in get_items(service)[1]["overlaps"]] == [
        (2, ["moved.txt"])
    ]


def test_contribution_rules_block_request_until_turned_off(service, tmp_path):
    source = create_source(tmp_path / "source")
    push_pull(source, 1, ("Add c", {"c.txt": "c\n"}), ("feat: Edit b", {"b.txt": "B\n"}))
    write_merge_refs(source, 1)
    service.add_repository(source, "--require-conventional-subject", "--require-single-commit")
    item = get_items(service)[1]
    assert (item["next_step"], len(item["rule_violations"])) == ("author", 2)
    [requirement] = get_texts(service.get_response("/demo/+pull/1"), "//li[h3[contains(., 'Contribution rules')]]")
    assert requirement.startswith("Contribution rules blocked There are 2 commits.")
    service.run_command("repo", "set", "--no-require-conventional-subject", "--no-require-single-commit")
    assert get_items(service)[1]["next_step"] == "review"
    assert "Contribution rules" not in service.get_response("/demo/+pull/1").text


def test_approved_and_verified_change_is_ready_to_merge(service, tmp_path):
    source = create_source(tmp_path / "source")
    push_pull(source, 1, ("Rework it", {"b.txt": "B\n"}))
    write_merge_refs(source, 1)
    service.add_repository(source)
    maintainer = sign_in(service, "priya", "maintainer")
    [form] = html.fromstring(maintainer.get("/demo/+pull/1").text).xpath("//*[@id='review']/form")
    maintainer.post(form.action, **{"Code-Review": "2"})
    item = get_items(service)[1]
    assert (item["next_step"], len(item["reasons"])) == ("review", 1)
    maintainer.post(form.action, Verified="1")
    assert get_subjects(service.get_response("/demo/+changes"), "//section[@aria-label='Ready to merge']") == [
        "Rework it"
    ]


def test_request_of_unknown_status_overlaps_but_needs_nobody(service, tmp_path):
    source = create_source(tmp_path / "source")
    push_pull(source, 1, ("fix: One", {"b.txt": "one\n"}))
    push_pull(source, 2, ("fix: Two", {"b.txt": "two\n"}))
    write_merge_refs(source, 1)
    service.add_repository(source)
    page = service.get_response("/demo/+changes")
    assert (get_subjects(page), get_texts(page, build_class_xpath("triage-note"))) == (
        ["fix: One"],
        ["Same lines as #2"],
    )
    [unknown_url] = html.fromstring(page.text).xpath("//a[.='See those of unknown status']/@href")
    assert get_texts(service.get_response(unknown_url), "//section//h2") == ["Not merged; open or closed 1"]
