import pytest

from revtrail.search.commit_operators import COMMIT_OPERATOR_SET
from revtrail.search.grammar import MAX_NESTING_DEPTH, MAX_QUERY_LENGTH, MAX_TERMS
from tests.support.repositories import MIRA, PRIYA, TOBIAS, Repository, build_signed_message
from tests.support.service import create_service

CHANGE_ID = "Iabcdef12" + "0" * 32
REVIEW = "https://review.example.org/c/demo/+/41"


@pytest.fixture(scope="module")
def service_and_shas(tmp_path_factory):
    """A service, and its commits' shas by a one-letter label."""
    source, other = (Repository(tmp_path_factory.mktemp("source") / name) for name in ("demo", "other"))
    footers = (
        f"Change-Id: {CHANGE_ID}",
        f"Reviewed-on: {REVIEW}",
        f"Reviewed-by: {TOBIAS}",
        "Tested-by: CI <ci@example.org>",
    )
    shas = {
        "a": source.create_commit(
            build_signed_message("Remove padding from Pooling\n\nResolves: KERN-12", *footers),
            {"src/core/Pool.cpp": "1"},
        ),
        "b": source.create_commit(
            build_signed_message("Café: padding to remove", f"Reviewed-by: {PRIYA}", by=PRIYA),
            {"docs/src.md": "1"},
            author=PRIYA,
        ),
    }
    source.run_git("tag", "v1")
    source.run_git("checkout", "-qb", "topic")
    shas["c"] = source.create_commit(
        f"Unsigned 100% work on KERN-120\n\nCo-authored-by: {PRIYA}\n",
        {"tests/core/pool.cpp": "1"},
        committer=TOBIAS,
    )
    source.run_git("checkout", "-q", "main")
    shas["m"] = source.merge_branch("topic", time=1_800_000_000)
    shas["x"] = other.create_commit(build_signed_message("Elsewhere"), {"src/core/Pool.cpp": "1"}, author=MIRA)
    with create_service(tmp_path_factory) as service:
        service.add_repository(source, name="ml/demo")
        service.add_repository(other, name="other")
        yield service, shas


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", "abcmx"),
        ("repo:other", "x"),
        ("-repo:ml/demo", "x"),
        ("branch:topic", "abc"),
        ("-branch:topic", "mx"),
        ("branch:refs/heads/main", "abcmx"),
        ("tag:v1", "ab"),
        ("range:v1..main", "cm"),
        ("-range:v1..main", "abx"),
        ("author:PRIYA@example.org", "b"),
        ("author:riya@example.org", ""),
        ('author:"venkat pri"', "b"),
        (f'author:"{PRIYA}"', "b"),
        ("author:%", ""),
        ("committer:tobias", "c"),
        ("reviewer:tobias@example.org", "a"),
        ("tester:ci", "a"),
        ("signer:mira", "ax"),
        ("coauthor:priya", "c"),
        ("change:Iabcdef12", "a"),
        (f"-change:{CHANGE_ID}", "bcmx"),
        ("change:41", "a"),
        ("change:https://review.example.org/41", "a"),
        ("change:https://elsewhere.example.org/41", ""),
        ("ticket:kern-12", "a"),
        ("ticket:KERN", "ac"),
        ("path:src/core/Pool.cpp", "ax"),
        ("path:src", "ax"),
        ("path:core", ""),
        (r"path:^.*/pool\.cpp", "c"),
        ("file:pool.cpp", "c"),
        ("dir:CORE", "acx"),
        ("dir:src", "ax"),
        ("dir:^t.*e", "c"),
        ("padding remove", "ab"),
        ('"remove padding"', "a"),
        ("message:pad", ""),
        ("message:cafe", "b"),
        ("message:^Unsigned.*", "c"),
        ("KERN-12", "a"),
        ('"NEAR(a b) OR *"', ""),
        ("footer:resolves=kern-12", "a"),
        ('footer:"Resolves: KERN-1"', ""),
        ("footer:Co-authored-by", "c"),
        ("after:2027-01-15", "m"),
        ('before:"2023-11-14 23:14:20 +0100"', "ax"),
        ("dco:fail", "c"),
        ("dco:exempt OR dco:fail", "cm"),
        ("-dco:pass", "cm"),
        ("reason:clean-merge", "m"),
        ("tests:reported", "a"),
        ("tests:none", "bcmx"),
        ("-has:review", "cmx"),
        ("has:ticket -has:change-id", "c"),
        ("is:merge", "m"),
        ("is:self-reviewed", "b"),
    ],
)
def test_commit_operator_matches_expected_commits(service_and_shas, query, expected):
    service, shas = service_and_shas
    assert sorted(service.search_commits(query)) == sorted(shas[label] for label in expected)


@pytest.mark.parametrize(
    ("query", "invalid_text", "suggestion"),
    [
        ("is:merge reviwer:mira", "reviwer:", "reviewer:"),
        ("Reviewed-by:mira", "Reviewed-by:", "reviewer:"),
        ("arm_gemm: fix", "arm_gemm: fix", '"arm_gemm: fix"'),
        ("dco:failed", "failed", "fail"),
        ("is:reverts", "reverts", "revert"),
        ("branch:mian", "mian", "main"),
        ("repo:demo", "demo", "ml/demo"),
        ("range:v1..nope", "v1..nope", None),
        ("after:01/02/2024", "01/02/2024", None),
        ("commit:xyz", "xyz", None),
        ('path:"^(a"', '"^(a"', None),
        ('a "b c', '"b c', None),
        ("a) b", ")", None),
        ("(a b", "", None),
        ("a OR", "", None),
        ('author:""', '""', None),
    ],
)
def test_invalid_query_reports_position_and_suggestion(service_and_shas, query, invalid_text, suggestion):
    service, _ = service_and_shas
    problem = service.get_response("/api/v1/commits", 400, q=query).json
    assert query[problem["position"] :][: problem["length"]] == invalid_text
    assert problem.get("suggestion") == suggestion
    if query != "arm_gemm: fix":  # The search box reads it as text.
        assert "<mark>" in service.get_response("/-/search", 400, q=query).text
    assert "^" in service.run_command("query", query, exit_code=2).stderr


@pytest.mark.parametrize(
    ("build_query", "limit"),
    [
        (lambda size: "a" * size, MAX_QUERY_LENGTH),
        (
            lambda size: " OR ".join(["author:a", "dir:a", "dco:pass", "word"][index % 4] for index in range(size)),
            MAX_TERMS,
        ),
        (lambda size: "-(a OR " * size + "author:a@b.c" + ")" * size, MAX_NESTING_DEPTH),
        (lambda size: "-(a (b OR " * (size // 2) + "(" * (size % 2) + "author:a@b.c" + ")" * size, MAX_NESTING_DEPTH),
    ],
    ids=["length", "terms", "nested negations", "mixed nesting"],
)
def test_query_limit_is_enforced_at_the_boundary(service_and_shas, build_query, limit):
    service, _ = service_and_shas
    service.get_response("/api/v1/commits", q=build_query(limit), limit=1)
    assert "at most" in service.get_response("/api/v1/commits", 400, q=build_query(limit + 1)).json["detail"]


def test_search_for_an_identifier_redirects_to_its_page(service_and_shas):
    service, shas = service_and_shas
    for query in (
        shas["a"],
        shas["a"][:8].upper(),
        f" {CHANGE_ID} ",
        REVIEW,
        "https://review.example.org/#/c/41/",
    ):
        page = "/c/ml/demo/+/41" if query.startswith("http") else f"/ml/demo/+/{shas['a']}"
        assert service.get_response("/-/search", 302, q=query).location == page
        assert service.search_commits(query) == [shas["a"]]


def test_help_example_starts_with_its_operator():
    for name, operator in COMMIT_OPERATOR_SET.operators.items():
        assert operator.example.lstrip("-").startswith(f"{name}:")


def test_mailmap_applies_only_to_its_repository(service, tmp_path):
    mapped, other = Repository(tmp_path / "mapped"), Repository(tmp_path / "other")
    mapped_shas = [
        mapped.create_commit(files={".mailmap": f"{MIRA} <tobias@example.org>\n"}),
        mapped.create_commit(author=TOBIAS),
    ]
    _, unmapped_sha = other.create_commit("Hers\n"), other.create_commit("His\n", author=TOBIAS)
    service.add_repository(mapped, name="mapped")
    service.add_repository(other, name="other")
    assert set(service.search_commits("author:tobias@example.org")) == {*mapped_shas, unmapped_sha}
