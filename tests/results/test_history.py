"""Run comparisons and test history, in the API and on the pages."""

from urllib.parse import urlencode

from revtrail.sample.result_generator import SyntheticTest
from tests.support.repositories import PRIYA, TOBIAS, build_signed_message
from tests.support.result_factories import build_acl_output, get_test_number


def get_comparison(service, run, **query):
    payload = service.get_response(f"/api/v1/runs/{run}/comparison", **query).json
    return payload["base"] and payload["base"]["id"], [(item["change"], item["name"]) for item in payload["items"]]


def get_history(service, name, **query):
    return service.get_response(f"/api/v1/tests/{get_test_number(service, name)}", **query).json["series"]


def get_history_page(service, name):
    return service.get_response(f"/demo/+test/{get_test_number(service, name)}").text


def test_comparison_lists_every_change_kind(service, shas, job):
    base = job.upload_run(shas[0], "+Same +Breaks -Fixed -StillFails +Removed")
    head = job.upload_run(shas[3], "+Added !StillFails +Fixed -Breaks +Same")
    kinds = ["newly_failing", "fixed", "still_failing", "added", "removed"]
    names = ["Breaks", "Fixed", "StillFails", "Added", "Removed"]
    assert get_comparison(service, head) == (base, list(zip(kinds, names, strict=True)))
    assert get_comparison(service, head, change="fixed") == (base, [("fixed", "Fixed")])
    page = service.get_response(f"/demo/+run/{head}/comparison").text
    assert [name for name in [*names, "Same"] if f">{name}</a>" in page] == names
    assert get_comparison(service, base) == (None, [])
    assert get_comparison(service, base, base=head, change="fixed") == (head, [("fixed", "Breaks")])


def test_baseline_is_nearest_ancestor_run_of_same_series(service, source, shas, job):
    source.run_git("switch", "--quiet", "--create", "side", shas[4])
    side = source.create_commit_with_new_tree()
    service.run_command("sync")
    job.upload_run(shas[1], "-A")
    nearest = job.upload_run(shas[1], "+A")
    job.upload_run(shas[0], "-A")
    job.upload_run(shas[2], "-A", config="opencl")
    job.upload_run(shas[3], "-A", mode="NIGHTLY")
    job.upload_run(shas[4], "-A", "--filter=A")
    job.upload_files(build_acl_output(shas[5], "+A", "--log-level=tests").partition("Executed")[0], config="neon")
    for non_ancestor in (side, shas[6], shas[7]):
        job.upload_run(non_ancestor, "-A")
    assert get_comparison(service, job.upload_run(shas[6], "-A")) == (nearest, [("newly_failing", "A")])


def test_comparison_of_killed_run_has_no_fixed_or_removed_tests(service, shas, job):
    base = job.upload_run(shas[0], "+A -B -C +D")
    killed = job.upload_files(build_acl_output(shas[1], "+A +B +C +D").partition("'B'")[0] + "'B'\n", config="neon")
    assert get_comparison(service, killed["id"]) == (base, [])


def test_suspects_are_between_last_good_and_first_bad(service, source, job):
    old, good = source.create_commit_with_new_tree(), source.create_commit_with_new_tree()
    untested = source.create_commit_with_new_tree(
        build_signed_message("Round twice", f"Reviewed-by: {PRIYA}", by=TOBIAS), author=TOBIAS
    )
    bad, later = source.create_commit_with_new_tree(), source.create_commit_with_new_tree()
    service.add_repository(source)
    for sha, tests in ((later, "-A"), (good, "+A"), (old, "-A"), (bad, "!A")):
        job.upload_run(sha, tests)
    [series] = get_history(service, "A")
    assert [point["status"] for point in series["history"]] == ["failed", "crashed", "passed", "failed"]
    breakage = series["breakage"]
    assert (breakage["last_good"], breakage["first_bad"]) == (good, bad)
    assert [commit["sha"] for commit in breakage["suspects"]] == [bad, untested]
    page = get_history_page(service, "A")
    assert all(text in page for text in ("Round twice", "Tobias Lindqvist", "Priya Venkat"))
    assert get_history(service, "A", rev=good)[0]["breakage"] is None
    assert get_history(service, "A", rev=old)[0]["breakage"]["last_good"] is None


def test_suspects_include_untested_merge_parent(service, source, job):
    source.create_commit_with_new_tree()
    source.run_git("switch", "--quiet", "--create", "side")
    side = source.create_commit_with_new_tree()
    source.run_git("switch", "--quiet", "main")
    good = source.create_commit_with_new_tree()
    merge = source.merge_branch("side")
    service.add_repository(source)
    job.upload_run(good, "+A")
    job.upload_run(merge, "-A")
    assert {commit["sha"] for commit in get_history(service, "A")[0]["breakage"]["suspects"]} == {merge, side}


def test_flaky_requires_pass_and_failure_on_same_commit_and_config(service, shas, job):
    job.upload_run(shas[0], "-Flaky +Broken +PerConfig")
    job.upload_run(shas[0], "+Flaky +Broken +PerConfig")
    job.upload_run(shas[0], "+Flaky +Broken -PerConfig", config="opencl")
    job.upload_run(shas[1], "+Flaky -Broken +PerConfig")
    for name in ("Flaky", "Broken", "PerConfig"):
        flaky = [series["config"] for series in get_history(service, name) if series["flaky"]]
        assert flaky == ["neon"] * (name == "Flaky")
        assert ("Flaky on neon" in get_history_page(service, name)) == (name == "Flaky")


def test_history_flags_only_slowdown_above_noise(service, shas, job):
    for index, sha in enumerate(shas):
        level = 150 if index >= 5 else 100
        steady = SyntheticTest("Steady", microseconds=[level - 1, level, level + 1])
        noisy = SyntheticTest("Noisy", microseconds=[level - 60, level, level + 60])
        job.upload_run(sha, [steady, noisy], iterations=4)

    def get_slowdowns(name):
        timings = [(point["commit"], point["timings"][0]) for point in get_history(service, name)[0]["history"]]
        return {sha: timing["slowdown"] for sha, timing in timings if timing["slowdown"]}

    assert (get_slowdowns("Steady"), get_slowdowns("Noisy")) == ({shas[5]: 1.5}, {})
    assert "1.50 times as long" in get_history_page(service, "Steady")
    assert "Wall clock time" in get_history_page(service, "Noisy")
    assert "times as long" not in get_history_page(service, "Noisy")


def test_branch_health_paginates_tested_commits(service, shas, job):
    job.upload_run(shas[0], "+A +B")
    job.upload_run(shas[4], "+A -B")
    job.upload_run(shas[4], "+A +B", config="opencl")
    first = service.get_response("/api/v1/branch-health", limit=2).json
    second = service.get_response("/api/v1/branch-health", limit=2, cursor=first["next"]).json
    assert [(item["commit"], item["pass_rates"]) for item in first["items"] + second["items"]] == [
        (shas[7], {}),
        (shas[4], {"neon": 0.5, "opencl": 1}),
        (shas[0], {"neon": 1}),
    ]
    assert second["next"] is None
    page = service.get_response("/demo/+tests").text
    assert f"{shas[4][:8]}, neon: 50%" in page
    assert page.index("2 commits without a run") < page.index("3 commits without a run")


def test_results_are_sorted_paginated_and_filtered(service, shas, job):
    names = [f"Suite{number % 2}/Case{number}" for number in range(2500)]
    run = job.upload_run(shas[0], " ".join(("-" if name.endswith("499") else "+") + name for name in names))
    actual_names, cursor = [], "0"
    while cursor:
        page = service.get_response(f"/api/v1/runs/{run}/results", limit=1000, cursor=cursor).json
        actual_names, cursor = actual_names + [item["name"] for item in page["items"]], page["next"]
    assert actual_names == sorted(names, key=lambda name: not name.endswith("499"))
    for query, total in [
        ({"q": "suite1 CASE249"}, 6),
        ({"suite": "Suite0"}, 1250),
        ({"status": "failed,crashed", "q": "Case1"}, 1),
        ({"q": "nothing"}, 0),
    ]:
        assert service.get_response(f"/api/v1/runs/{run}/results?{urlencode(query)}").json["total"] == total
