"""The list of releases and a release's page, and their JSON."""

import pytest
from lxml import html

from revtrail.web.gitiles import slices
from tests.support.audit_factories import REVIEWED, TESTED, build_compliant_message, get_audit, make_release
from tests.support.page_helpers import build_class_xpath, get_texts
from tests.support.repositories import TOBIAS, build_signed_message, run_git

pytestmark = pytest.mark.slow


def get_rows(service):
    rows = html.fromstring(service.get_response("/demo/+releases").text).xpath("//tbody/tr")
    return [[" ".join(cell.text_content().split()) for cell in row] for row in rows]


def test_api_lists_releases_newest_first(project):
    page = project.service.get_response("/api/v1/releases", limit=2).json
    assert [
        tuple(item[key] for key in ("tag", "base", "base_evidence", "previous", "commit_count"))
        for item in page["items"]
    ] == [
        ("v1.0.1", project.cause, "merge-base", "v1.0.0", 1),
        ("v2.0.0", project.late_revert, "ancestry", "v1.1.0", 4),
    ]
    next_page = project.service.get_response("/api/v1/releases", cursor=page["next"]).json
    assert [item["tag"] for item in next_page["items"]] == ["v1.1.0", "v1.0.0"]


def test_api_lists_backports_of_release(project):
    assert project.service.get_response("/api/v1/releases/v1.0.1").json["backports"] == [
        {"sha": project.fix, "matched_by": "cherry-pick", "copy_sha": project.backport}
    ]


@pytest.mark.parametrize("url", ["/api/v1/releases/v9", "/demo/+release/v9"])
def test_unknown_release_is_not_found(project, url):
    assert "no release named v9" in project.service.get_response(url, 404).text


def test_list_has_unreleased_commits_on_top(project):
    assert [row[:3] for row in get_rows(project.service)[:3]] == [
        ["Unreleased main", "since v2.0.0", "2 commits"],
        ["v1.0.1", "2023-11-14", "1 commit"],
        ["v2.0.0 latest", "2023-11-14", "4 commits"],
    ]


@pytest.mark.parametrize("path", ["+releases", "+release/v1.0.0", "+release/v1.0.1", "+release/v1.1.0", "+notes"])
def test_links_of_page_resolve(project, path):
    for url in set(html.fromstring(project.service.get_response(f"/demo/{path}").text).xpath("//main//a/@href")):
        assert project.service.client.get(url, follow_redirects=True).status_code == 200, url


def test_release_page_escapes_commit_text(project):
    page = project.service.get_response("/demo/+release/v2.0.0")
    assert get_texts(page, "//section[contains(h2, 'Features')]//li/a") == ["Add *top-k* <b>kernels</b> for @everyone"]
    assert get_texts(page, f"{build_class_xpath('breaking')}//li/p") == ["Use <Array> instead."]


def test_list_and_release_page_count_as_audit_does(service, source):
    make_release(service, source)
    source.run_git("tag", "v2")
    service.run_command("sync")
    tooltips = html.fromstring(service.get_response("/demo/+releases").text).xpath("//tr[th/a='v2']//td//@title")
    assert sorted(int(part.split()[0]) for tooltip in tooltips for part in tooltip.split(", ")) == sorted(
        count["commits"] for count in get_audit(service, "v1..v2")["tallies"] if count["commits"]
    )
    expected = ["1 missing", "1 self-reviewed", "1 failed"]
    assert get_rows(service)[1][3:] == get_texts(service.get_response("/demo/+release/v2"), "//dd") == expected


def test_list_distinguishes_missing_claimed_and_waived_evidence(service, source):
    source.create_commit(build_signed_message("No evidence"))
    source.run_git("tag", "v1.0")
    source.create_commit(build_compliant_message("Complete"))
    source.create_commit(build_signed_message("Untested", REVIEWED))
    source.run_git("tag", "v2.0")
    unsigned = source.create_commit(f"Unsigned\n\n{REVIEWED}\n{TESTED}\n")
    service.add_repository(source)
    service.run_command("waiver", "add", unsigned, "--reason", "Invented")
    assert [row[3:] for row in get_rows(service)] == [
        ["1 waived", "all 1", "1 claimed"],
        ["all 2", "all 2", "1 with no record"],
        ["all 1", "no record", "no record"],
    ]


@pytest.mark.parametrize("footers", [(), (REVIEWED, TESTED)])
def test_release_page_shows_result_of_audit(service, source, footers):
    source.create_commit(build_signed_message("Start", *footers))
    source.run_git("tag", "v1.0")
    service.add_repository(source)
    [text] = get_texts(service.get_response("/demo/+release/v1.0"), f"{build_class_xpath('release-audit')}/p/span")
    assert (text, get_audit(service, "v1.0")["result"]) == (
        ("passed", "passed") if footers else ("open findings", "failed")
    )


def test_release_page_of_shallow_clone_shows_no_pass(service, source, tmp_path):
    source.create_commit()
    source.create_commit(build_compliant_message("Complete"))
    source.run_git("tag", "v1.0")
    run_git(tmp_path, "clone", "--quiet", "--bare", "--depth=1", source.path.as_uri(), "shallow.git")
    service.add_repository(tmp_path / "shallow.git")
    page = service.get_response("/demo/+release/v1.0")
    assert get_texts(page, f"{build_class_xpath('release-audit')}/p/span") == ["incomplete"]
    assert get_texts(page, f"//main{build_class_xpath('success')}") == []


def test_list_exempts_version_bump_of_release_bot(service, source):
    source.create_commit(build_compliant_message("Complete"))
    source.create_commit(build_signed_message("Bump version to 1.0", by=TOBIAS), {"VERSION": "1.0"}, author=TOBIAS)
    source.run_git("tag", "v1.0")
    service.add_repository(source, "--release-bot", "tobias@example.org")
    assert get_rows(service)[1][3:] == ["all 2", "all 1", "1 claimed"]


def test_list_without_releases_explains_tags(service, source):
    source.create_commit()
    service.add_repository(source)
    assert "There is no release yet" in service.get_response("/demo/+releases").text
    assert "has no release" in service.get_response("/api/v1/release-lookup", 404, q="main").json["detail"]


def test_list_pages_through_prereleases_with_slashes(service, source):
    source.create_commit()
    source.run_git("tag", "release/1.0")
    sha = source.create_commit()
    source.run_git(
        "update-ref", "--stdin", stdin="".join(f"create refs/tags/release/2.0-rc{n} {sha}\n" for n in range(25))
    )
    service.add_repository(source)
    assert get_rows(service)[1][0] == "release/2.0-rc24 pre-release"
    [older_url] = html.fromstring(service.get_response("/demo/+releases").text).xpath("//a[@rel='next']/@href")
    [release_url] = html.fromstring(service.get_response(older_url).text).xpath("//tbody//th/a/@href")
    assert get_texts(service.get_response(release_url), "//h1") == ["release/1.0"]
    assert service.get_response("/api/v1/releases/release/1.0").json["commit_count"] == 1


def test_release_with_unknown_contents_has_no_notes_and_no_answer(service, source):
    source.run_git("switch", "--quiet", "--orphan", "snapshots")
    source.create_commit("Squashed\n", {"other.txt": "unrelated\n"})
    source.run_git("tag", "v1.0")
    source.run_git("switch", "--quiet", "--orphan", "main")
    sha = source.create_commit(build_signed_message("Start", "Resolves: KERN-100"), {"a.txt": "1\n"})
    service.add_repository(source)
    assert get_rows(service)[1][2] == "contents unknown"
    for text in (sha, "KERN-100"):
        assert "Unknown whether" in service.get_response("/demo/+release/v1.0", q=text).text
    assert "commits of v1.0 are unknown" in service.get_response("/api/v1/notes", 409, range="v1.0").json["detail"]


@pytest.mark.parametrize(
    ("parameter", "list_class"), [("entry", "note-section"), ("omitted", "omitted-commits")], ids=["entries", "omitted"]
)
def test_long_notes_are_listed_completely_in_slices(project, monkeypatch, parameter, list_class):
    def get_items(**query):
        page = project.service.get_response("/demo/+notes", range="v1.0.0..v2.0.0", **query)
        return get_texts(page, f"{build_class_xpath(list_class)}//li")

    expected = get_items()
    monkeypatch.setattr(slices, "MAX_LIST_ITEMS", 2)
    pages = [get_items(**{parameter: start}) for start in range(0, len(expected), 2)]
    assert len(pages) > 1
    assert [item for page in pages for item in page] == expected
