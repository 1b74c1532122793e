"""The contributor list, profiles and the suggested .mailmap."""

from collections import Counter, defaultdict

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from revtrail.analytics.aliases import build_suggestions, format_mailmap
from revtrail.history.identities import IdentityVariant
from revtrail.history.people import resolve_person
from revtrail.messages.identities import Identity, Mailmap
from tests.support.link_assertions import assert_counts_match_searches
from tests.support.repositories import MIRA, PRIYA, TOBIAS, Repository, build_signed_message
from tests.support.service import create_service


def get_person(service, name, status=200):
    return service.get_response(f"/api/v1/people/{name}", status).json


def get_commit_counts(entries, key="name"):
    return {entry[key]: entry["commits"] for entry in entries}


@pytest.fixture(scope="module")
def people_service(tmp_path_factory):
    """A service with commits and reviews by three people, shared by read-only tests."""
    source = Repository(tmp_path_factory.mktemp("people") / "source")
    source.create_commit(
        build_signed_message("One", f"Reviewed-by: {PRIYA}"), {"src/core/a": "1", "src/core/b": "1", "^odd name": "1"}
    )
    source.create_commit(f"Two\n\nReviewed-by: {MIRA}\n", {"src/core/a": "2"}, author="mokonk01 <Mira@Example.org>")
    source.create_commit(
        build_signed_message("Three", f"Reviewed-by: {MIRA}", "Reviewed-by: M <mira@example.org>", by=TOBIAS),
        author=TOBIAS,
    )
    source.run_git("switch", "--quiet", "--create", "side")
    source.create_commit(build_signed_message("Elsewhere"))
    source.run_git("switch", "--quiet", "main")
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        yield service


def test_profile_merges_identity_variants(people_service):
    mira = get_person(people_service, "MIRA@example.org")
    assert mira["name"] == "Mira Okonkwo"
    assert {item["name"] for item in mira["spellings"]} == {"Mira Okonkwo", "mokonk01"}


def test_profile_counts_authored_and_reviewed_commits(people_service):
    mira = get_person(people_service, "mira@example.org")
    assert [mira[key]["commits"] for key in ("authored", "reviewed", "authored_elsewhere")] == [2, 1, 1]
    assert mira["authored"]["dco"]["fail"]["commits"] == mira["authored"]["review"]["self"]["commits"] == 1


def test_profile_lists_review_partners(people_service):
    mira = get_person(people_service, "mira@example.org")
    assert get_commit_counts(mira["reviews_for"]) == {"Tobias Lindqvist": 1}
    assert get_commit_counts(mira["reviewed_by"]) == {"Priya Venkat": 1}


def test_profile_lists_changed_directories(people_service):
    mira = get_person(people_service, "mira@example.org")
    assert get_commit_counts(mira["areas"], "path") == {"src/core": 2, "^odd name": 1}


def test_people_counts_match_searches(people_service):
    mira = get_person(people_service, "mira@example.org")
    assert_counts_match_searches(people_service, [mira, people_service.get_response("/api/v1/people").json])


def test_people_list_paginates(people_service):
    first_page = people_service.get_response("/api/v1/people", sort="id", limit=2).json
    second_page = people_service.get_response("/api/v1/people", sort="id", cursor=first_page["next"]).json
    assert [item["name"].split()[0] for item in first_page["items"] + second_page["items"]] == [
        "Mira",
        "Priya",
        "Tobias",
    ]


def test_people_list_filters_by_identity_variant(people_service):
    assert [item["id"] for item in people_service.get_response("/api/v1/people", q="mokonk").json["items"]] == [
        "mira@example.org"
    ]


def test_commit_page_links_each_name_to_its_profile(service, source):
    footers = ['Reviewed-by: A "b" & ../c?', "Tested-by: <ci@example.org>", "Co-authored-by: Zoë <ZOË+x@example.org>"]
    sha = source.create_commit(
        build_signed_message("Work", *footers),
        {".mailmap": f"{TOBIAS} <old@example.org>\n"},
        author="T <old@example.org>",
    )
    service.add_repository(source)
    links = lxml.html.fromstring(service.get_response(f"/demo/+/{sha}").text).xpath(
        "//a[contains(@href, '+person')]/@href"
    )
    headings = {lxml.html.fromstring(service.get_response(link).text).findtext(".//h1") for link in links}
    assert headings == {"Tobias Lindqvist", "Mira Okonkwo", 'A "b" & ../c?', "ci@example.org", "Zoë"}
    assert get_person(service, "old@example.org")["id"] == "tobias@example.org"


def test_person_without_visible_commits_is_hidden(service, source):
    source.create_commit()
    source.create_commit(author="Mira Okonkwo <private@example.org>")
    service.add_repository(source)
    assert "private@" in service.get_response("/demo/+mailmap").text
    source.run_git("reset", "--quiet", "--hard", "HEAD~")
    service.run_command("sync")
    assert "No commit" in get_person(service, "private@example.org", 404)["detail"]
    assert "private@" not in service.get_response("/demo/+mailmap").text + service.get_response("/demo/+people").text


def test_suggested_mailmap_matches_git_check_mailmap(service, source):
    aliases = ["mokonk01 <mira@example.org>", "Okonkwo, Mira <mira@laptop.example.org>"]
    unrelated_authors = ["Jenkins <a@example.org>", "Jenkins <b@example.org>"]
    for author in (MIRA, MIRA, *aliases, *unrelated_authors):
        source.create_commit(author=author)
    service.add_repository(source)
    suggested = service.get_response("/api/v1/mailmap", format="plain").text
    source.create_commit(files={".mailmap": suggested})
    assert source.run_git("check-mailmap", *aliases, *unrelated_authors).splitlines() == [
        MIRA,
        MIRA,
        *unrelated_authors,
    ]
    service.run_command("sync")
    assert service.get_response("/api/v1/mailmap").json["items"] == []
    assert get_person(service, "mira@example.org")["authored"]["commits"] == 5


NAMES = st.sampled_from(["Ann Lee", "ann lee", "Lee, Ann", "alee", "Bo Ek", "bek", ""])
EMAILS = st.sampled_from(["a@x.org", "A@x.org", "a@y.org", "b@x.org", "É@x.org", "é@x.org", ""])
EXISTING_MAILMAPS = st.sampled_from(
    ["", "Bo Ek <b@x.org> bek <a@x.org>\n", "Ann Lee <a@x.org> <a@y.org>\n", "Bo Ek <a@y.org>\n"]
)


@given(st.lists(st.builds(Identity, NAMES, EMAILS).filter(any), unique=True), EXISTING_MAILMAPS)
def test_suggested_mailmap_remaps_only_listed_aliases(identities, existing):
    before, people = Mailmap(existing), defaultdict(list)
    for index, identity in enumerate(identities):
        people[resolve_person(identity, before).key].append(
            IdentityVariant(index, *identity, *resolve_person(identity, before))
        )
    suggestions = build_suggestions(people.values(), Counter(range(len(identities))), before)
    after = Mailmap(existing + format_mailmap(suggestions))
    expected = {
        (alias.name, alias.email): (suggestion.email, suggestion.name)
        for suggestion in suggestions
        for alias in suggestion.aliases
    }
    for identity in identities:
        assert resolve_person(identity, after) == expected.get(identity, resolve_person(identity, before))


def test_profile_counts_reviews_on_computelibrary(tracked_computelibrary):
    service = tracked_computelibrary
    manuel = get_person(service, "manuel.bottini@arm.com")
    assert manuel["reviewed"]["commits"] == 98
    assert_counts_match_searches(service, manuel | {"periods": manuel["periods"][:3]})


def test_people_page_lists_reviewer_on_computelibrary(tracked_computelibrary):
    service = tracked_computelibrary
    assert "Manuel Bottini" in service.get_response("/ml/ComputeLibrary/+people?sort=reviewed").text


def test_profile_merges_identity_variants_on_computelibrary(tracked_computelibrary):
    service = tracked_computelibrary
    names = {variant["name"] for variant in get_person(service, "pablo.tello@arm.com")["spellings"]}
    assert names >= {"Pablo Tello", "Pablo Marquez Tello", "morgolock"}


def test_suggested_mailmap_maps_local_email_on_computelibrary(tracked_computelibrary):
    service = tracked_computelibrary
    lines = service.get_response("/api/v1/mailmap", format="plain").text.splitlines()
    assert "Giorgio Arena <giorgio.arena@arm.com> <gioare01@e108627-lin.cambridge.arm.com>" in lines
