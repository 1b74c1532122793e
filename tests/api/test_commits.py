import csv
import io

import pytest

from tests.support.repositories import MIRA, TOBIAS, Repository, build_signed_message
from tests.support.service import create_service


def test_commit_json_has_all_documented_fields(service, source):
    parent = source.create_commit()
    footers = [
        "Change-Id: I" + "a" * 40,
        "Reviewed-on: https://review.example.org/7",
        f"Reviewed-by: {TOBIAS}",
    ]
    footers += [f"{key}: CI <ci@example.org>" for key in ("Tested-by", "Comments-Addressed", "Benchmark")]
    message = build_signed_message("Use UTF-8\n\nPartially resolves KERN-3", *footers)
    sha = source.create_commit(message, {"a.txt": "a"}, committer=TOBIAS)
    service.add_repository(source)
    mira, tobias = (
        {"name": "Mira Okonkwo", "email": "mira@example.org"},
        {"name": "Tobias Lindqvist", "email": "tobias@example.org"},
    )
    bots = [{"name": "CI", "email": "ci@example.org"}]
    expected = {
        "repo": "demo",
        "sha": sha,
        "tree": source.get_sha("HEAD^{tree}"),
        "parents": [parent],
        "subject": "Use UTF-8",
        "message": message,
        "author": mira | {"time": "2023-11-14T23:15:20+01:00"},
        "committer": tobias | {"time": "2023-11-14T23:15:20+01:00"},
        "change_id": "I" + "a" * 40,
        "review_url": "https://review.example.org/7",
        "reviewers": [tobias],
        "testers": bots,
        "comments_addressed": bots,
        "benchmarks": bots,
        "signoffs": [mira],
        "trailers": [
            dict(zip(("key", "value"), line.split(": "), strict=True)) for line in (f"Signed-off-by: {MIRA}", *footers)
        ],
        "tickets": [{"key": "KERN-3", "relation": "partial"}],
        "dco": {"verdict": "pass", "reasons": ["signed-by-author"]},
        "tests": {"status": "reported", "on_retry": False, "series": [], "checks": []},
    }
    for actual in (service.get_commit(sha), service.get_response("/api/v1/commits").json["items"][0]):
        assert {key: actual[key] for key in expected} == expected


@pytest.mark.parametrize("count", [2, 3, 4, 6], ids=["under a page", "one page", "just over", "two pages"])
def test_commit_search_paginates(service, source, count):
    shas = [source.create_commit() for _ in range(count)]
    service.add_repository(source)
    first = service.get_response("/api/v1/commits", limit=3).json
    assert (first["total"], first["next"] is None) == (count, count <= 3)
    assert service.search_commits("", limit=3) == shas[::-1]


def test_cursor_is_stable_after_new_commits(service, source):
    shas = [source.create_commit() for _ in range(4)]
    service.add_repository(source)
    cursor = service.get_response("/api/v1/commits", limit=2).json["next"]
    source.create_commit()
    service.run_command("sync")
    assert service.search_commits("", cursor=cursor) == shas[1::-1]


@pytest.fixture(scope="module")
def service_and_sha(tmp_path_factory):
    """A service with the repositories ml/one and two, and the only commit, which is in ml/one."""
    source, empty = (Repository(tmp_path_factory.mktemp("source") / name) for name in ("one", "two"))
    sha = source.create_commit()
    with create_service(tmp_path_factory) as service:
        service.add_repository(source, name="ml/one")
        service.add_repository(empty, name="two")
        yield service, sha


def test_repo_parameter_is_required_with_multiple_repositories(service_and_sha):
    service, sha = service_and_sha
    assert "ml/one, two" in service.get_commit(sha, 400)["detail"]


def test_repo_parameter_selects_repository(service_and_sha):
    service, sha = service_and_sha
    assert service.get_commit(sha, repo="ml/one")["sha"] == sha
    service.get_commit(sha, 404, repo="two")


def test_repository_list_paginates(service_and_sha):
    service, _ = service_and_sha
    cursor = service.get_response("/api/v1/repos", limit=1).json["next"]
    assert [repo["name"] for repo in service.get_response("/api/v1/repos", cursor=cursor).json["items"]] == ["two"]


@pytest.mark.parametrize(
    ("method", "url", "status"),
    [
        ("GET", "/api/v1/nothing", 404),
        ("GET", "/api/v1/commits/ffffffff", 404),
        ("GET", "/api/v1/commits?repo=nothing", 404),
        ("GET", "/api/v1/commits?limit=0", 400),
        ("GET", "/api/v1/commits?limit=1001", 400),
        ("GET", "/api/v1/commits?cursor=x", 400),
        ("GET", "/api/v1/commits?q=(&format=csv", 400),
        ("GET", "/api/v1/commits?q=a%00", 400),
        ("DELETE", "/api/v1/commits", 405),
    ],
)
@pytest.mark.slow
def test_api_errors_are_problem_json(sample, method, url, status):
    response = sample.client.open(url, method=method)
    assert (response.status_code, response.mimetype) == (status, "application/problem+json")
    assert response.json["status"] == status
    assert response.json["detail"]


def test_csv_export_escapes_formulas_and_matches_cli(service, source):
    source.create_commit('=SUM(A1), "quoted"\n', author="@cmd <-x@example.org>")
    service.add_repository(source)
    exported = service.get_response("/api/v1/commits", format="csv")
    (row,) = csv.DictReader(io.StringIO(exported.text))
    assert (row["subject"], row["author_name"], row["author_email"]) == (
        '\'=SUM(A1), "quoted"',
        "'@cmd",
        "'-x@example.org",
    )
    assert exported.data == service.run_command("query", "", "--format=csv").stdout_bytes


def test_openapi_and_docs_page_list_all_endpoints(sample):
    description = sample.get_response("/api/v1/openapi.json").json
    docs = sample.get_response("/api/v1/docs").text
    endpoints = [
        rule
        for rule in sample.app.url_map.iter_rules()
        if rule.endpoint.count(".") >= 2 and rule.endpoint.startswith("api.")
    ]
    assert sum(map(len, description["paths"].values())) == len(endpoints) > 0
    assert all(path in docs for path in description["paths"])
