"""Release notes, through the API, the command and the page."""

import json
from dataclasses import replace

import pytest
from lxml import html

from revtrail.history.repositories import resolve_repository, update_repository
from revtrail.release_notes import services
from tests.support.page_helpers import get_texts
from tests.support.repositories import PRIYA, build_signed_message, run_git

pytestmark = pytest.mark.slow


def get_notes(service, text, status=200):
    return service.get_response("/api/v1/notes", status, range=text).json


def get_sections(notes):
    return [(section["title"], [entry["sha"] for entry in section["entries"]]) for section in notes["sections"]]


def get_omissions(notes):
    return {commit["sha"]: commit["reason"] for commit in notes["omitted"]}


def build_revert_message(*shas):
    return f"Undo\n\nThis reverts commits {' and '.join(shas)}.\n"


def test_notes_list_breaking_changes_first_then_types(project):
    notes = get_notes(project.service, "v2.0.0")
    assert (notes["release"], notes["range"]) == ("v2.0.0", "v1.1.0..v2.0.0")
    assert get_sections(notes) == [
        ("Breaking changes", [project.breaking]),
        ("Features", [project.feature]),
        ("Bug fixes", [project.fix]),
        ("Reverts", [project.late_revert]),
    ]
    assert notes["sections"][0]["entries"][0]["breaking_description"] == "Use <Array> instead."


def test_notes_group_untyped_commits_by_area(project):
    assert get_sections(get_notes(project.service, "v1.1.0"))[2:] == [
        ("src/gpu", [project.gpu]),
        ("tests", [project.tests]),
    ]


def test_notes_omit_reverted_pair_and_version_bump(project):
    notes = get_notes(project.service, "v1.1.0")
    assert get_omissions(notes) == {
        project.cancelled: "reverted",
        project.revert: "revert",
        project.bump: "version-bump",
    }
    assert len(project.service.search_commits(notes["query"])) == notes["commit_count"] == 7


def test_notes_of_two_shas_cancel_revert_across_releases(project):
    notes = get_notes(project.service, f"{project.tests}..{project.late_revert[:8]}")
    assert notes["release"] is None
    assert get_omissions(notes)[project.late_reverted] == "reverted"
    assert "Reverts" not in dict(get_sections(notes))


def test_notes_of_maintenance_release_list_backport_once(project):
    assert get_sections(get_notes(project.service, "v1.0.1")) == [("Bug fixes", [project.backport])]


def test_notes_name_first_time_contributors(project):
    contributors = get_notes(project.service, "v2.0.0")["contributors"]
    assert [(person["name"], person["commits"], person["first_time"]) for person in contributors] == [
        ("Mira Okonkwo", 3, False),
        ("Tobias Lindqvist", 1, True),
    ]


def test_notes_default_to_unreleased_commits_and_suggest_version(project):
    notes = project.service.get_response("/api/v1/notes").json
    assert (notes["range"], notes["next_version"]["version"]) == ("v2.0.0..main", "v2.1.0")
    assert notes["sections"][0]["entries"][0]["pull_request"] == 5


@pytest.mark.parametrize("text", ["v2.0.0", "v1.0.0..main"])
def test_notes_suggest_no_version_unless_range_follows_latest_release(project, text):
    assert get_notes(project.service, text)["next_version"] is None


def test_markdown_links_commit_review_and_ticket(project):
    response = project.service.get_response("/api/v1/notes", range="v1.0.0", format="markdown")
    assert response.mimetype == "text/markdown"
    commit_link = f"[{project.cause[:8]}](http://localhost/demo/+/{project.cause})"
    assert f"- Add pooling ({commit_link}, [review 4242]({project.review_url}))\n" in response.text
    assert "[KERN-100](http://localhost/demo/+ticket/KERN-100)" in response.text


def test_command_prints_markdown(project):
    assert project.service.run_command("notes", "v2.0.0").stdout.split("\n\n")[:5] == [
        "# v2.0.0 (2023-11-14)",
        "## Breaking changes",
        f"- Rename Tensor ({project.breaking[:8]})\n  - Use \\<Array\\> instead.",
        "## Features",
        f"- Add \\*top-k\\* \\<b\\>kernels\\</b\\> for `@everyone` ({project.feature[:8]}, #77)",
    ]


def test_command_json_matches_api(project):
    printed = json.loads(project.service.run_command("notes", "v1.1.0", "--format", "json").stdout)
    assert printed == get_notes(project.service, "v1.1.0")


def test_command_reports_unknown_revision(project):
    assert "named v9" in project.service.run_command("notes", "v9", exit_code=1).stderr


def test_notes_reject_empty_range(project):
    assert "range is empty" in get_notes(project.service, " ", 400)["detail"]


def test_notes_above_commit_limit_are_refused(project, monkeypatch):
    monkeypatch.setattr(services, "MAX_NOTE_COMMITS", 3)
    assert "limited to 3" in get_notes(project.service, "v2.0.0", 413)["detail"]
    assert "limited to 3" in project.service.get_response("/demo/+release/v2.0.0").text


def test_notes_page_shows_unreleased_commits(project):
    page = project.service.get_response("/demo/+notes")
    assert get_texts(page, "//h1") == ["Unreleased"]
    assert "Suggested version: v2.1.0" in get_texts(page, "//main")[0]
    assert 'href="/demo/+pull/5"' in page.text


def test_notes_page_warns_of_swapped_range(project):
    page = project.service.get_response("/demo/+notes", range="v2.0.0..v1.1.0")
    assert "write v1.1.0..v2.0.0" in page.text


def test_notes_page_reports_unknown_revision(project):
    assert "named v9" in get_texts(project.service.get_response("/demo/+notes?range=v9", 404), "//*[@role='alert']")[0]


def test_notes_keep_commit_whose_revert_is_reverted(service, source):
    feature = source.create_commit("feat: Add a kernel\n")
    revert = source.create_commit(build_revert_message(feature))
    source.create_commit(build_revert_message(revert))
    service.add_repository(source)
    assert get_sections(get_notes(service, "main")) == [("Features", [feature])]


def test_notes_keep_partially_reverted_commit(service, source):
    feature = source.create_commit("feat: Add kernels\n", dict.fromkeys("abcde", "1"))
    revert = source.create_commit(build_revert_message(feature), {"a": None})
    service.add_repository(source)
    assert get_sections(get_notes(service, "main")) == [("Features", [feature]), ("Reverts", [revert])]


def test_notes_keep_revert_that_also_reverts_earlier_release(service, source):
    released = source.create_commit("feat: Add a kernel\n")
    source.run_git("tag", "v1.0.0")
    revert = source.create_commit(build_revert_message(released, source.create_commit("fix: Repair the kernel\n")))
    service.add_repository(source)
    assert get_sections(get_notes(service, "main")) == [("Reverts", [revert])]


def test_notes_omit_merge_and_list_its_commits(service, source):
    source.create_commit()
    source.run_git("tag", "v1.0.0")
    source.run_git("switch", "--quiet", "-c", "topic")
    feature = source.create_commit("feat: Add a kernel\n", {"a": "1"})
    source.run_git("switch", "--quiet", "main")
    merge = source.merge_branch("topic")
    service.add_repository(source)
    notes = get_notes(service, "main")
    assert (get_sections(notes), get_omissions(notes)) == ([("Features", [feature])], {merge: "merge"})


def test_contributor_with_new_email_is_not_first_time(service, source):
    source.create_commit(author=PRIYA)
    source.run_git("tag", "v1.0.0")
    source.create_commit(author="Priya Venkat <priya@new.example.org>")
    service.add_repository(source)
    assert [person["first_time"] for person in get_notes(service, "main")["contributors"]] == [False]


def test_shallow_clone_names_no_first_time_contributor(service, source, tmp_path):
    source.create_commit(author=PRIYA)
    source.create_commit()
    source.create_commit(author=PRIYA)
    run_git(tmp_path, "clone", "--quiet", "--bare", "--depth=2", source.path.as_uri(), "shallow.git")
    service.add_repository(tmp_path / "shallow.git")
    assert [person["first_time"] for person in get_notes(service, "main~1..main")["contributors"]] == [False]


def test_notes_link_to_page_of_issue_ticket(service, source):
    source.create_commit(build_signed_message("fix: Handle zero", "Fixes: #1303"))
    service.add_repository(source)
    assert "(http://localhost/demo/+ticket/%231303)" in service.get_response("/api/v1/notes?format=markdown").text
    [url] = html.fromstring(service.get_response("/demo/+notes").text).xpath("//li/span/a[.='#1303']/@href")
    assert "Handle zero" in service.get_response(url).text


def test_notes_link_to_github_and_tracker_if_configured(service, source, monkeypatch):
    sha = source.create_commit(build_signed_message("fix: Handle zero (#12)", "Resolves: KERN-100"))
    service.add_repository(source)
    # Set after the only sync, so that nothing requests GitHub.
    with service.database.open_transaction() as connection:
        repo = resolve_repository(service.database, None)
        settings = replace(repo.settings, github="example/demo", ticket_url="https://tracker.example.org/{key}")
        update_repository(connection, repo.id, settings=settings)
    monkeypatch.delenv("REVTRAIL_GITHUB_API_URL", raising=False)
    assert (
        f"- Handle zero ([{sha[:8]}](https://github.com/example/demo/commit/{sha}), "
        "[#12](https://github.com/example/demo/pull/12), [KERN-100](https://tracker.example.org/KERN-100))"
    ) in service.run_command("notes").stdout
    assert 'href="https://github.com/example/demo/pull/12"' in service.get_response("/demo/+notes").text
