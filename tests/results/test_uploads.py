"""POST and DELETE /api/v1/runs."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from revtrail.results import models, services, shards, tables
from revtrail.results.models import Outcome
from revtrail.sample import result_generator
from revtrail.sample.result_generator import SyntheticTest
from tests.support.repositories import Repository, build_signed_message
from tests.support.result_factories import CiJob, build_acl_output, build_junit_output, count_runs, parse_test_spec

pytestmark = pytest.mark.slow


def count_stored_rows(service):
    result_tables = (tables.runs, tables.run_blocks, tables.run_overviews, tables.commit_tests, tables.test_names)
    with service.database.open_reader() as connection:
        return {table.name: connection.scalar(select(func.count()).select_from(table)) for table in result_tables}


def get_commit_status(service, sha):
    return service.get_commit(sha)["tests"]["status"]


def test_upload_attaches_run_to_header_commit(service, shas, job):
    run = job.upload_files(build_acl_output(shas[2], "+A/a -A/b !B/c"))
    assert {key: run[key] for key in ("repo", "commit", "config", "mode", "status", "warnings", "uploader")} == {
        "repo": "demo",
        "commit": shas[2],
        "config": "linux-armv8a-neon",
        "mode": "precommit",
        "status": "failed",
        "warnings": [],
        "uploader": "ci",
    }
    zero_counts = dict.fromkeys(("expected_failure", "skipped", "not_run", "unknown"), 0)
    assert run["counts"] == {"passed": 1, "failed": 1, "crashed": 1} | zero_counts
    assert service.get_response(f"/api/v1/runs/{run['id']}").json.items() >= run.items()
    [failure] = service.get_response(f"/api/v1/runs/{run['id']}/results?status=failed").json["items"]
    assert (failure["name"], failure["status"], failure["message"]) == ("A/b", "failed", "Expectation 'valid' failed.")
    assert [get_commit_status(service, sha) for sha in shas[1:4]] == ["none", "failed", "none"]


def test_commit_parameter_overrides_header_with_warning(service, shas, job):
    run = job.upload_files(build_acl_output(shas[0], "+A/a"), commit="main~1")
    assert (run["commit"], get_commit_status(service, shas[0])) == (shas[-2], "none")
    for page in (f"/demo/+run/{run['id']}", f"/demo/+/{shas[-2]}"):
        assert f"built from {shas[0][:12]}" in service.get_response(page).text
    assert job.upload_files(build_acl_output(shas[0], "+A/a"), commit=shas[0][:9])["warnings"] == []


def test_run_of_unsynced_commit_attaches_after_sync(service, source, shas, job):
    job.upload_run(shas[-1], "+A/a")
    new = source.create_commit_with_new_tree()
    run = job.upload_run(new, "-A/a")
    assert "not synced yet" in service.get_response(f"/demo/+run/{run}").text
    assert f'/demo/+run/{run}"' in service.get_response("/demo/+tests").text
    assert service.search_commits("tests:failed") == []
    service.run_command("sync")
    assert service.search_commits("tests:failed") == [new]
    assert service.get_response(f"/api/v1/runs/{run}/comparison").json["counts"]["newly_failing"] == 1


def test_runs_persist_after_force_push_and_reindex(service, source, shas, job):
    run = job.upload_run(shas[-1], "-A/a")
    source.run_git("reset", "--hard", shas[3])
    source.run_git("reflog", "expire", "--expire=now", "--all")
    source.run_git("gc", "--quiet", "--prune=now")
    service.run_command("sync")
    service.run_command("repo", "reindex", "demo")
    maintainer = CiJob(service, "priya", "maintainer")
    commit = service.client.get(f"/api/v1/commits/{shas[-1]}", headers=maintainer.headers, buffered=True).json
    assert commit["tests"]["series"][0]["run"] == run


def test_upload_combines_shards_of_mixed_formats(service, shas, job):
    header = result_generator.build_header(shas[0], "--filter-id=2,...")
    run = job.upload_files(
        build_acl_output(shas[0], "+A/a +A/b", "--filter-id=...,1"),
        gzip.compress(result_generator.format_acl_json(header, parse_test_spec("-A/c")).encode()),
    )
    assert (run["filter"], run["counts"]["passed"], run["counts"]["failed"], count_runs(service)) == ("", 2, 1, 1)


def test_runs_are_isolated_by_repository(service, source, shas, job, tmp_path):
    other = Repository(tmp_path / "other")
    other.run_git("pull", "--quiet", source.path, "main")
    service.add_repository(other, name="other")
    job.upload_files(build_acl_output(shas[0], "-A/a"), status=400)
    run = job.upload_files(build_acl_output(shas[0], "-A/a"), repo="other", key="same")
    assert [service.get_commit(shas[0], repo=repo)["tests"]["status"] for repo in ("demo", "other")] == [
        "none",
        "failed",
    ]
    assert service.search_commits("tests:failed", repo="demo") == []
    service.get_response(f"/demo/+run/{run['id']}", 404)
    job.upload_files(build_acl_output(shas[0], "-A/a"), repo="demo", key="same")


def test_upload_requires_token_and_role(service, shas, job):
    text = build_acl_output(shas[0], "+A/a")
    assert service.client.post("/api/v1/runs", data=text).status_code == 401
    assert "may not upload" in CiJob(service, "mira", "member").upload_files(text, status=403)["detail"]
    service.run_command("token", "revoke", job.token)
    job.upload_files(text, status=401)
    assert count_runs(service) == 0
    for role in ("maintainer", "admin"):
        CiJob(service, role, role).upload_files(text)


def test_upload_deduplicates_by_idempotency_key(service, shas, job):
    text = build_acl_output(shas[0], "+A/a")
    first = job.upload_files(text, key="build-1")
    assert job.upload_files(text, key="build-1", status=200) == first
    for other, query in ((build_acl_output(shas[0], "-A/a"), {}), (text, {"config": "other"})):
        assert "other files" in job.upload_files(other, key="build-1", status=409, **query)["detail"]
    assert count_runs(service) == 1
    job.upload_files(text, key="build-2")
    job.upload_files(text)
    job.upload_files(text)
    assert count_runs(service) == 4


def test_concurrent_uploads_store_one_run_per_key(service, shas, job):
    def upload_run(number):
        headers = job.headers | {"Idempotency-Key": str(number)}
        body = build_acl_output(shas[0], f"-Own/{number} +Common/a")
        return service.app.test_client().post("/api/v1/runs", data=body, headers=headers, buffered=True).json["id"]

    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(upload_run, [0, 1, 2, 3] * 2))
    assert (ids[:4], count_runs(service)) == (ids[4:], 4)
    for number, run in enumerate(ids[:4]):
        results = service.get_response(f"/api/v1/runs/{run}/results").json["items"]
        assert [result["name"] for result in results] == [f"Own/{number}", "Common/a"]


def test_concurrent_uploads_keep_every_failure_open(service, shas, job):
    def upload_run(number):
        body = build_junit_output(f"-Own/case{number} +Common/a")
        client = service.app.test_client()
        return client.post(f"/api/v1/runs?commit={shas[0]}", data=body, headers=job.headers, buffered=True).status_code

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(upload_run, range(40))) == [201] * 40
    with service.database.open_reader() as connection:
        assert connection.scalars(select(tables.runs.c.open_failure_count)).all() == [1] * 40
    job.upload_files(build_junit_output(" ".join(f"+Own/case{number}" for number in range(40))), commit=shas[0])
    assert get_commit_status(service, shas[0]) == "passed"


@pytest.mark.parametrize(("padding_line_count", "is_serialized"), [(0, False), (100_000, True)])
def test_upload_is_parsed_without_runs_lock(service, shas, job, monkeypatch, padding_line_count, is_serialized):
    def read_run(files):
        lock_states.extend(service.database.is_locked(f"{name}-1") for name in ("runs", "large-upload"))
        return shards.read_run(files)

    lock_states = []
    monkeypatch.setattr(services, "read_run", read_run)
    job.upload_files(gzip.compress(("log\n" * padding_line_count + build_acl_output(shas[0], "+A/a")).encode()))
    assert lock_states == [False, is_serialized]


def test_delete_run_restores_previous_status(service, shas, job):
    bad, good = job.upload_run(shas[0], "-A/a"), job.upload_run(shas[0], "+A/a")
    CiJob(service, "other-ci").delete_run(good, 403)
    assert service.client.delete(f"/api/v1/runs/{good}").status_code == 401
    job.delete_run(good)
    job.delete_run(good, 404)
    assert get_commit_status(service, shas[0]) == "failed"
    CiJob(service, "priya", "maintainer").delete_run(bad)
    assert get_commit_status(service, shas[0]) == "none"
    assert count_stored_rows(service) == dict.fromkeys(count_stored_rows(service), 0) | {"test_names": 1}
    assert service.get_response("/api/v1/tests").json["items"] == []
    assert job.upload_run(shas[0], "+A/a") > good


def test_rejected_upload_names_cause_and_stores_nothing(service, shas, job):
    good = build_acl_output(shas[0], "+A/a")
    for files, query, cause in [
        ([""], {}, "is empty"),
        (["Finished: SUCCESS\n"], {}, "holds no test results"),
        ([good, "[0, PRECOMMIT, ACTIVE] A/a\n"], {}, "shard1 is a --list-tests listing"),
        ([build_junit_output("+a.b")], {}, "which commit"),
        ([good, build_acl_output(shas[1], "+A/b")], {}, "different commits"),
        ([good], {"commit": "abcdef0"}, "all 40 digits"),
        ([good], {"config": "x" * 201}, "200 characters"),
        ([good], {"build_url": "javascript:void(0)"}, "build_url"),
    ]:
        assert cause in job.upload_files(*files, status=400, **query)["detail"]
    assert not any(count_stored_rows(service).values())


def test_truncated_multipart_body_stores_no_shard(service, shas, job):
    output = build_acl_output(shas[0], "+A")
    part = f'--edge\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n{output}\r\n'
    for body, status in ((part + part[:-9], 400), (part, 400), (part + "--edge--\r\n", 201)):
        headers = job.headers | {"Content-Type": "multipart/form-data; boundary=edge"}
        assert service.client.post("/api/v1/runs", data=body, headers=headers, buffered=True).status_code == status
    assert count_runs(service) == 1


def test_upload_with_insufficient_evidence_is_incomplete_with_reason(service, shas, job):
    sha, good = shas[0], build_acl_output(shas[0], "+A/a +A/b")
    low_verbosity_output = result_generator.format_acl_json(
        result_generator.build_header(sha, "--log-level=tests"), parse_test_spec("+A/a")
    )
    for text, reason in [
        (good.partition("Executed")[0], "stops before its end"),
        (gzip.compress(good.encode())[:-4], "gzip file is truncated"),
        (build_junit_output("+a.b +a.c")[:-20], "stops before its end"),
        (low_verbosity_output, "log level hides failures"),
        (build_acl_output(sha, "+A/a ?A/b"), "did not run"),
        (build_acl_output(sha, ""), "No test was selected"),
        (good.replace("2 test(s) (2 passed", "3 test(s) (3 passed"), "disagrees"),
        (result_generator.format_junit([SyntheticTest("a.b", Outcome.SKIPPED)]), "Every test was skipped"),
    ]:
        run = job.upload_files(text, commit=sha)
        assert (run["status"], get_commit_status(service, sha)) == ("incomplete", "incomplete"), reason
        assert reason in " ".join(run["reasons"])
        assert reason in service.get_response(f"/demo/+run/{run['id']}").text


def test_commit_status_is_worst_series_status(service, shas, job):
    sha = shas[0]
    job.upload_run(sha, "+A/a -A/b")
    job.upload_run(sha, "+A/a", "--filter=A/a")
    job.upload_run(sha, "+A/a +A/b", mode="NIGHTLY")
    job.upload_run(sha, "+A/a ?A/b", config="opencl")
    assert get_commit_status(service, sha) == "failed"
    job.upload_run(sha, "+A/a +A/b")
    assert get_commit_status(service, sha) == "incomplete"
    job.upload_run(sha, "+A/a +A/b", config="opencl")
    tests = service.get_commit(sha)["tests"]
    assert (tests["status"], tests["on_retry"]) == ("passed", True)
    assert [series["on_retry"] for series in tests["series"]] == [False, True, False, True]


@pytest.mark.parametrize(
    ("runs", "status"),
    [
        (["+m.a -m.b", "+m.a +m.b"], "passed"),
        (["+m.a -m.b", "+m.b"], "passed"),
        (["!m", "+m.a +m.b"], "passed"),
        (["+m.a -m.b", "+m.a"], "failed"),
        (["-m.a", "+other.a"], "failed"),
        (["-m.a", "+m.ab"], "failed"),
        (["-m.a", "-other.a", "+m.a"], "failed"),
        (["-m.a", "-other.a", "+m.a", "+other.a"], "passed"),
    ],
)
def test_junit_replaces_a_failed_run_only_by_running_its_failures(service, shas, job, runs, status):
    for tests in runs:
        job.upload_files(build_junit_output(tests), commit=shas[0])
    assert get_commit_status(service, shas[0]) == status


def test_junit_skip_does_not_close_failure(service, shas, job):
    job.upload_files(build_junit_output("-m.a +m.b"), commit=shas[0])
    job.upload_files(build_junit_output([SyntheticTest("m.a", Outcome.SKIPPED), SyntheticTest("m.b")]), commit=shas[0])
    assert get_commit_status(service, shas[0]) == "failed"
    job.upload_files(build_junit_output("+m.a +m.b"), commit=shas[0])
    assert get_commit_status(service, shas[0]) == "passed"


def test_other_junit_tests_do_not_hide_an_unfinished_run(service, shas, job):
    job.upload_files(build_junit_output("+m.a +m.b")[:-20], commit=shas[0])
    assert "is incomplete" in job.upload_files(build_junit_output("+other.a"), commit=shas[0])["config_reasons"][0]
    assert get_commit_status(service, shas[0]) == "incomplete"


def test_tested_by_trailer_gives_reported_status(service, source, job):
    sha = source.create_commit(build_signed_message("Claimed", "Tested-by: CI <ci@example.org>"))
    service.add_repository(source)
    assert (service.search_commits("tests:reported"), service.search_commits("tests:passed")) == ([sha], [])
    assert "No run was uploaded" in service.get_response(f"/demo/+/{sha}").text
    job.upload_run(sha, "-A/a")
    assert (service.search_commits("tests:reported"), service.search_commits("tests:failed dco:pass")) == ([], [sha])


@pytest.mark.parametrize(
    ("limit", "encode"), [(models.MAX_UPLOAD_BYTES, bytes), (models.MAX_UNPACKED_BYTES, gzip.compress)]
)
def test_upload_size_limit_boundary(service, shas, job, limit, encode):
    text = build_acl_output(shas[0], "+A/a").encode()
    # Gzip members can be concatenated, so one compressed megabyte is reused.
    megabyte = encode(b" " * (models.MB - 1) + b"\n")
    max_size_body = megabyte * (limit // models.MB - 1) + encode(text.ljust(models.MB))
    assert f"{limit // models.MB} MB" in job.upload_files(max_size_body + encode(b" "), status=413)["detail"]
    assert count_runs(service) == 0
    assert job.upload_files(max_size_body)["status"] == "passed"


def test_upload_test_count_limit_boundary(service, shas, job):
    def build_report(count):
        return "<testsuite>" + "".join(f'<testcase name="{number}"/>' for number in range(count)) + "</testsuite>"

    assert "500,000 tests" in job.upload_files(build_report(models.MAX_TESTS + 1), commit="main", status=413)["detail"]
    assert job.upload_files(build_report(models.MAX_TESTS), commit="main")["counts"]["passed"] == models.MAX_TESTS


def test_upload_file_count_limit_boundary(service, shas, job):
    files = [build_junit_output(f"+Class{number}.test") for number in range(models.MAX_REPORTS + 1)]
    assert "5,000 files" in job.upload_files(*files, commit="main", status=413)["detail"]
    assert job.upload_files(*files[1:], commit="main")["counts"]["passed"] == models.MAX_REPORTS


def test_upload_name_and_message_length_boundaries(service, shas, job):
    name, message = "n" * models.MAX_NAME_LENGTH, "m" * models.MAX_MESSAGE_LENGTH
    job.upload_files(build_junit_output(f"+{name}n"), commit="main", status=413)
    tests = [SyntheticTest(name, Outcome.FAILED, message), SyntheticTest("b", Outcome.FAILED, message + "m")]
    run = job.upload_files(build_junit_output(tests), commit="main")
    results = service.get_response(f"/api/v1/runs/{run['id']}/results").json["items"]
    assert [(result["name"], result["message"]) for result in results] == [(name, message), ("b", message[:-1] + "…")]
