"""Resolution of a run's failures by later runs on the same commit."""

import pytest

from revtrail.results.models import Outcome
from revtrail.sample import result_generator
from revtrail.sample.result_generator import SyntheticTest
from tests.support.result_factories import build_acl_output, build_junit_output, parse_test_spec

pytestmark = pytest.mark.slow


def assert_status(service, sha, expected):
    """Assert the commit's status in every view."""
    tests = service.get_commit(sha)["tests"]
    assert tests["status"] == expected
    assert expected in {series["status"] for series in tests["series"]}
    assert sha in service.search_commits(f"tests:{expected}")
    assert f"tests: {expected}" in service.get_response("/demo/+badge/tests.svg", rev=sha).text
    assert service.get_response("/api/v1/branch-health", rev=sha).json["items"][0]["series"] == tests["series"]
    assert service.get_response(f"/api/v1/runs/{tests['series'][0]['run']}").json["commit_status"] == expected
    audit = service.get_response("/api/v1/audit", range=f"{sha}~1..{sha}", require="tests").json
    assert (audit["result"] == "passed") == (expected == "passed")


def write_acl_json(sha, tests):
    return result_generator.format_acl_json(result_generator.build_header(sha), parse_test_spec(tests))


def write_junit(_sha, tests):
    return build_junit_output(tests)


def remove_summary(text):
    return text.partition("Executed")[0]


@pytest.fixture
def sha(shas):
    return shas[-1]


@pytest.fixture
def read_corpus(shared, sha):
    def read_file(name, commit=sha):
        text = (shared / "corpus/test-results" / name).read_bytes()
        return text.replace(b"69766d60896e429f27ac094010ae1f30ebbdc630", commit.encode())

    return read_file


@pytest.mark.parametrize("write", [build_acl_output, write_acl_json, write_junit])
@pytest.mark.parametrize(
    ("uploads", "expected"),
    [
        (["+m.a -m.b", "+m.a"], "failed"),
        (["-m.a +m.b", "+m.c +m.d"], "failed"),
        (["-m.a !m.b", "+m.a"], "failed"),
        (["-m.a !m.b", "+m.a", "+m.b"], "passed"),
        (["-m.a", "+m.a", "-m.a", "+m.b"], "failed"),
        (["-m.a", "-m.a", "+m.a"], "passed"),
        (["-m.a +m.b", [SyntheticTest("m.a", Outcome.SKIPPED), SyntheticTest("m.b")]], "failed"),
    ],
)
def test_failure_is_open_until_its_test_passes(service, sha, job, write, uploads, expected):
    responses = [job.upload_files(write(sha, tests), commit=sha) for tests in uploads]
    assert responses[-1]["config_status"] == expected
    assert_status(service, sha, expected)


def test_single_test_rerun_leaves_80_failures_open_with_reason(service, sha, job, read_corpus):
    broken = read_corpus("precommit-broken.txt")
    first = job.upload_files(broken)
    one_test = broken.partition(b"Running [1]")[0] + result_generator.format_summary([SyntheticTest("a")]).encode()
    second = job.upload_files(one_test)
    assert (second["status"], second["config_status"]) == ("passed", "failed")
    assert_status(service, sha, "failed")
    reason = f"80 tests failed in run {first['id']}"
    assert reason in second["config_reasons"][0]
    for url in (f"/demo/+/{sha}", "/demo/+tests", f"/demo/+run/{first['id']}", f"/demo/+run/{second['id']}"):
        assert reason in service.get_response(url).text
    assert "80 tests" in service.get_response("/demo/").text
    assert service.get_response("/api/v1/branch-health").json["items"][0]["pass_rates"] == {first["config"]: 1 / 81}


@pytest.mark.parametrize(
    "name",
    [
        "killed.txt",
        "killed.json",
        "segfault.txt",
        "stop-on-error.txt",
        "precommit-broken.json",
        "level-tests.txt",
        "level-config.txt",
        "level-errors.json",
    ],
)
def test_real_output_is_closed_by_a_full_pass_and_not_by_one_test(service, sha, job, read_corpus, name):
    first, good = job.upload_files(read_corpus(name)), read_corpus("precommit-good.txt")
    assert first["status"] != "passed"
    job.upload_files(good.partition(b"Running [1]")[0] + result_generator.format_summary([SyntheticTest("a")]).encode())
    assert_status(service, sha, first["status"])
    job.upload_files(good)
    assert_status(service, sha, "passed")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (b"'asserts': '1'", b"'asserts': '0'", "failed"),
        (b"cpu_has_sve = false", b"cpu_has_sve = true", "failed"),
        (b"CPU0 = GENERIC", b"CPU0 = A53", "failed"),
        (b"'neon': '0', 'opencl': '0'", b"'opencl': '0', 'build_dir': 'job-7', 'neon': '0'", "passed"),
        (b"Seed = 1", b"Seed = 2", "passed"),
    ],
)
def test_header_defines_the_configuration_under_one_label(service, sha, job, read_corpus, old, new, expected):
    job.upload_files(read_corpus("precommit-broken.txt"), config="ci")
    run = job.upload_files(read_corpus("precommit-good.txt").replace(old, new), config="ci")
    assert run["config_status"] == expected
    assert_status(service, sha, expected)


def test_other_build_options_are_named_on_the_commit_page(service, sha, job):
    job.upload_run(sha, "-A")
    run = job.upload_files(build_acl_output(sha, "+A").replace("'opencl': '0'", "'opencl': '1'"), config="neon")
    assert "opencl=0" in run["config_reasons"][0]
    assert all(variant in service.get_response(f"/demo/+/{sha}").text for variant in ("opencl=0", "opencl=1"))


@pytest.mark.parametrize(("first", "second"), [((), ("--filter=A",)), (("--filter=A",), ())])
def test_rerun_with_another_filter_closes_a_failure(service, sha, job, first, second):
    job.upload_run(sha, "-A", *first)
    job.upload_run(sha, "+A", *second)
    assert_status(service, sha, "passed")
    assert service.get_commit(sha)["tests"]["on_retry"]


def test_repeated_failure_is_counted_once(service, sha, job):
    job.upload_run(sha, "-A -B")
    job.upload_run(sha, "-A")
    assert service.get_commit(sha)["tests"]["series"][0]["counts"]["failed"] == 2


@pytest.mark.parametrize(
    ("tests", "options"),
    [("?A +B", ()), ("+A +B", ("--configure-only",)), ("+A@x=1.5", ())],
)
def test_rerun_without_a_result_keeps_the_failure(service, sha, job, tests, options):
    job.upload_run(sha, "-A !A@x=1" if "@" in tests else "-A +B")
    job.upload_run(sha, tests, *options)
    assert_status(service, sha, "failed")


def test_one_of_two_same_named_tests_does_not_close_the_other(service, sha, job):
    job.upload_run(sha, "-A +A")
    job.upload_run(sha, "+A", "--filter-id=1")
    assert_status(service, sha, "failed")
    job.upload_run(sha, "+A +A")
    assert_status(service, sha, "passed")


def test_partial_junit_run_with_a_same_named_case_keeps_the_failure(service, sha, job, shared):
    for name in ("same-name-full.xml", "same-name-part.xml"):
        job.upload_files((shared / "corpus/junit-cases" / name).read_bytes(), commit=sha)
    assert_status(service, sha, "failed")


def test_deleting_the_rerun_reopens_the_failure(service, sha, job):
    job.upload_run(sha, "-A")
    rerun = job.upload_run(sha, "+A")
    job.upload_run(sha, "+B")
    job.delete_run(rerun)
    assert_status(service, sha, "failed")


@pytest.mark.parametrize(
    ("reruns", "expected"),
    [
        ([("+A",)], "incomplete"),
        ([("+A +B +C", "--filter=A|B|C")], "incomplete"),
        ([("+A +B +C", "--filter-id=...,2")], "incomplete"),
        ([([SyntheticTest("A", Outcome.SKIPPED), *parse_test_spec("+B +C +D")],)], "incomplete"),
        ([("+A +B", "--filter-id=...,1"), ("+C +D", "--filter-id=2,...")], "passed"),
        ([("+A +B +C +D",)], "passed"),
    ],
)
def test_truncated_run_is_closed_only_by_its_full_selection(service, sha, job, reruns, expected):
    job.upload_files(remove_summary(build_acl_output(sha, "+A +B +C")), config="neon")
    for rerun in reruns:
        job.upload_run(sha, *rerun)
    assert_status(service, sha, expected)


def test_passing_the_failures_of_a_truncated_run_leaves_it_incomplete(service, sha, job):
    job.upload_files(remove_summary(build_acl_output(sha, "+A -B +C")), config="neon")
    job.upload_run(sha, "+B")
    assert_status(service, sha, "incomplete")


@pytest.mark.parametrize(("first", "missing"), [("0,...,9", "10,...,19"), ("10,...,19", "...,9")])
def test_shards_with_an_id_gap_are_incomplete_until_it_is_filled(service, sha, job, first, missing):
    shards = build_acl_output(sha, "+A", f"--filter-id={first}"), build_acl_output(sha, "+C", "--filter-id=20,...")
    run = job.upload_files(*shards, config="neon")
    assert run["status"] == "incomplete"
    assert f"ids {'10-19' if first == '0,...,9' else '0-9'}." in run["reasons"][0]
    assert_status(service, sha, "incomplete")
    job.upload_run(sha, "+B", f"--filter-id={missing}")
    assert_status(service, sha, "passed")


def test_separately_uploaded_shards_with_an_id_gap_are_incomplete(service, sha, job):
    job.upload_run(sha, "+A", "--filter-id=0,...,9")
    run = job.upload_files(build_acl_output(sha, "+C", "--filter-id=20,..."), config="neon")
    assert "ids 10-19" in run["config_reasons"][0]
    assert_status(service, sha, "incomplete")
    job.upload_run(sha, "+B", "--filter-id=10,...,19")
    assert_status(service, sha, "passed")


def test_reruns_of_single_ids_are_not_shards(service, sha, job):
    job.upload_run(sha, "+A", "--filter-id=3")
    job.upload_run(sha, "+B", "--filter-id=7")
    assert_status(service, sha, "passed")


def test_binary_from_another_tree_is_incomplete(service, shas, sha, job):
    run = job.upload_files(build_acl_output(shas[0], "+A"), commit=sha, config="neon")
    assert run["status"] == "incomplete"
    assert "another tree" in run["reasons"][0]
    assert_status(service, sha, "incomplete")
    job.upload_run(sha, "+A")
    assert_status(service, sha, "passed")


def test_binary_from_another_tree_closes_no_failure(service, shas, sha, job):
    job.upload_run(sha, "-A")
    job.upload_files(build_acl_output(shas[0], "+A"), commit=sha, config="neon")
    assert_status(service, sha, "failed")


@pytest.mark.parametrize("unknown", ["header", "target"])
@pytest.mark.parametrize(("is_same_tree", "expected"), [(True, "passed"), (False, "incomplete")])
def test_tree_check_waits_for_the_sync(service, source, sha, job, unknown, is_same_tree, expected):
    new = source.create_commit(files=None if is_same_tree else {"main.cpp": "changed"})
    header, target = (new, sha) if unknown == "header" else (sha, new)
    run = job.upload_files(build_acl_output(header, "+A"), commit=target)
    assert (run["status"], run["commit_status"]) == ("incomplete", "incomplete")
    assert "until both commits are synced" in run["reasons"][0]
    service.run_command("sync")
    assert_status(service, target, expected)
    assert job.upload_files(build_acl_output(header, "+A"), commit=target)["status"] == expected


def test_upload_for_unknown_commit_warns_until_sync(service, source, sha, job):
    new = source.create_commit()
    run = job.upload_files(build_acl_output(new, "+A"))
    assert not run["commit_known"]
    assert f"has no commit {new}" in run["warnings"][0]
    service.run_command("sync")
    synced = service.get_response(f"/api/v1/runs/{run['id']}").json
    assert (synced["commit_known"], synced["warnings"]) == (True, [])
