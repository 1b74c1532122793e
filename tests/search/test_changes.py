import pytest

from revtrail.errors import NotAllowedError
from revtrail.reviews.models import build_local_account
from tests.support.gerrit_mirror import (
    ALICE,
    BOB,
    OWNER,
    GerritChange,
    build_change_id,
    build_note_comment,
    format_ident,
)
from tests.support.repositories import Repository
from tests.support.review_helpers import LOCAL_USER, add_local_review, search_changes
from tests.support.service import create_service


@pytest.fixture(scope="module")
def review_service(tmp_path_factory):
    source = Repository(tmp_path_factory.mktemp("mirror") / "source")
    source.create_commit(files={"a.txt": "start\n"})
    merged = GerritChange(source, 1, "Add pooling", "Topic: kernels", files={"src/pool.cpp": "x"})
    merged.add_vote("Code-Review=+2")
    merged.add_vote("Code-Review=+1", by=BOB)
    merged.merge_change()
    discussed = GerritChange(source, 2, "Fix the build", "Hashtags: Build,ci")
    discussed.add_vote("Code-Review=+2")
    discussed.upload_patch_set()
    discussed.add_vote("Verified=-1", by=BOB)
    discussed.write_comments(build_note_comment("a", "Please add a test"))
    GerritChange(
        source, 3, "Try it", "Work-in-progress: true", f"Reviewer: {format_ident(ALICE)}", f"CC: {format_ident(BOB)}"
    )
    abandoned = GerritChange(source, 4, "Drop it", "Revert-of: 1")
    abandoned.add_update("Status: abandoned", "Branch: refs/heads/stable", "Label: Code-Review=-2")
    with create_service(tmp_path_factory) as service:
        service.add_repository(source)
        add_local_review(service, 3, "A local remark", unresolved=False)
        yield service


def search_change_numbers(service, query):
    page = service.get_response("/api/v1/changes", q=f"source:gerrit ({query})").json
    return sorted(change["number"] for change in page["items"])


MATCHES = {
    "status:open": [2, 3],
    "is:closed": [1, 4],
    "status:abandoned OR is:wip": [3, 4],
    "is:private": [],
    f"owner:{OWNER}": [1, 2, 3, 4],
    "owner:mira@example.org": [1, 2, 3, 4],
    f"uploader:{BOB}": [],
    f"reviewer:{ALICE}": [1, 2],
    f"cc:{BOB}": [3],
    "commentby:noor": [3],
    "label:Code-Review=+2": [1],
    "label:code-review+1": [1, 3],
    "label:Code-Review-2": [4],
    "label:Code-Review=0": [2],
    "label:Code-Review<=0": [2, 4],
    "label:Verified=MIN": [2],
    "label:Code-Review=ANY,owner": [4],
    "label:Code-Review=ANY,user=non_uploader": [1, 3],
    f"label:Code-Review>=1,user={BOB}": [1],
    "label:Code-Review>=1,count>=2": [1],
    "topic:kernels": [1],
    "intopic:KERN": [1],
    "hashtag:#build": [2],
    "project:demo branch:stable": [4],
    "branch:^st.*": [4],
    "file:pool.cpp": [1],
    'comment:"add a test"': [2],
    "comment:remark": [3],
    "has:unresolved": [2],
    "unresolved:0": [1, 3, 4],
    "age:1y": [1, 2, 4],
    "after:2027-01-01": [3],
    "mergedbefore:2030-01-01": [1],
    "revertof:1": [4],
    "dco:fail tests:none author:mira": [1, 2, 3, 4],
    "commit:0000": [],
    f"change:demo~main~{build_change_id(2)}": [2],
    f"change:other~main~{build_change_id(2)}": [],
    f"change: {build_change_id(3)}": [3],
    "pooling": [1],
    "4": [4],
}


@pytest.mark.parametrize(("query", "expected"), MATCHES.items())
def test_operator_and_its_negation_partition_the_changes(review_service, query, expected):
    assert search_change_numbers(review_service, query) == expected
    assert search_change_numbers(review_service, f"-({query})") == [
        number for number in (1, 2, 3, 4) if number not in expected
    ]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("owner:nobody", "No account"),
        ("label:Code-Review", "Write label:"),
        ("age:soon", "age: takes"),
        ("limit:0", "above 0"),
        ("staus:open", "status:"),
        ("status:opne", "open"),
        ("project:demi", "demo"),
    ],
)
def test_invalid_query_error_names_the_cause(review_service, query, cause):
    assert cause in review_service.get_response("/api/v1/changes", 400, q=query).json["detail"]


def test_self_requires_a_viewer(review_service):
    with pytest.raises(NotAllowedError):
        search_changes(review_service, "owner:self")


def test_self_matches_the_viewer(review_service):
    assert [change.number for change in search_changes(review_service, "label:Code-Review=1,self", LOCAL_USER)] == [3]


def test_is_owner_matches_only_trailer_changes_for_a_local_account(review_service):
    mira = build_local_account(2, "mira", "mira@example.org")
    assert [change.source for change in search_changes(review_service, "is:owner", mira)] == ["trailers"]


def test_pagination_returns_each_change_once(review_service):
    paged_numbers, cursor = [], {}
    while cursor is not None:
        page = review_service.get_response("/api/v1/changes", limit=2, **cursor).json
        assert page["total"] == 5
        paged_numbers += [change["number"] for change in page["items"]]
        cursor = page["next"] and {"cursor": page["next"]}
    assert paged_numbers == [change.number for change in search_changes(review_service)]


def test_limit_operator_caps_the_results(review_service):
    capped = review_service.get_response("/api/v1/changes", q="limit:3").json
    assert (len(capped["items"]), capped["next"]) == (3, None)


def test_invalid_cursor_is_rejected(review_service):
    review_service.get_response("/api/v1/changes", 400, cursor="x")
