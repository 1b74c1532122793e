"""Detection of snapshot releases, commit suggestions and mappings."""

import random
from types import SimpleNamespace

import lxml.html
import pytest

from tests.support.account_helpers import sign_in
from tests.support.audit_factories import assert_audit_matches_searches, create_api_client, get_audit, get_shas
from tests.support.repositories import START_TIME, Repository, run_git
from tests.support.service import create_service

pytestmark = pytest.mark.slow


def create_snapshot(source, tag, commit, *parents, time=None):
    sha = source.run_git(
        "commit-tree", f"{commit}^{{tree}}", *(f"-p{parent_sha}" for parent_sha in parents), "-m", tag, time=time
    )
    source.run_git("tag", tag, sha)
    return sha


def add_history(service, source):
    """Six commits on main. v1 is a snapshot of the second, and v2 of the fourth; `vendor` adds one to v2.

    The tags are not releases, so nothing is inferred about them.
    """
    main = [source.create_commit(files={f"file{number}": str(number), "version": str(number)}) for number in range(6)]
    shas_by_name = SimpleNamespace(
        main=main, v1=create_snapshot(source, "v1", main[1]), v2=create_snapshot(source, "v2", main[3], "v1")
    )
    shas_by_name.vendor = source.run_git("commit-tree", "v2^{tree}", "-p", "v2", "-m", "For the board")
    source.run_git("branch", "vendor", shas_by_name.vendor)
    service.add_repository(source, "--release-tag", "release-*")
    return shas_by_name


@pytest.fixture
def history(service, source):
    return add_history(service, source)


@pytest.fixture(scope="module")
def unmapped_service(tmp_path_factory):
    """A service with the commits of `add_history`, shared by tests that store no mapping."""
    with create_service(tmp_path_factory) as service:
        add_history(service, Repository(tmp_path_factory.mktemp("snapshots") / "source"))
        yield service


def get_candidates(service, tag, status=200, **query):
    return service.get_response("/api/v1/snapshot-candidates", status, tag=tag, **query).json


def test_audit_explains_range_without_common_history(unmapped_service):
    for text in ("v2..main", "main..vendor"):
        assert "no common history" in get_audit(unmapped_service, text, 409)["detail"]
        assert "snapshot suggest v2" in unmapped_service.run_command("audit", text, exit_code=2).stderr
        assert 'href="/demo/+snapshots?tag=v2"' in unmapped_service.get_response("/demo/+audit", 409, range=text).text


def test_audit_rejects_unmapped_snapshot_as_start_point(unmapped_service):
    get_audit(unmapped_service, "main", 409, review_since="v1")


def test_audit_warns_about_range_of_unmapped_snapshots(unmapped_service):
    assert "not the commits that were reviewed" in get_audit(unmapped_service, "v1..v2")["cautions"][0]


def test_audit_applies_snapshot_mappings(service, history):
    main = history.main
    service.run_command("snapshot", "map", "v1", main[1])
    assert get_shas(get_audit(service, "v1..main")) == main[:1:-1]
    get_audit(service, "v2..main", 409)
    assert "also contains v2" in get_audit(service, "main..vendor")["cautions"][0]

    service.run_command("snapshot", "map", "v2", main[3])
    for text, expected in {
        "v1..v2": main[2:4],
        "v2..main": main[4:],
        "v2": main[:4],
        "main..vendor": [history.vendor],
        "v1..vendor": [*main[2:4], history.vendor],
    }.items():
        report = get_audit(service, text)
        assert (sorted(get_shas(report)), report["cautions"]) == (sorted(expected), [])
        assert_audit_matches_searches(service, report)
    assert f"v1 ({history.v1}) represents {main[1]}" in service.run_command("audit", "v1..v2", exit_code=1).stdout
    assert get_audit(service, "main", review_since="v2")["policy"]["starts"]["review"]["before"]["commits"] == 4

    service.run_command("snapshot", "unmap", "v2")
    get_audit(service, "v2..main", 409)
    assert "not mapped" in service.run_command("snapshot", "list").stdout.splitlines()[2]


def test_waiver_coverage_is_unchanged_by_remapping(service, history):
    service.run_command("snapshot", "map", "v2", history.main[3])
    service.run_command("waiver", "add", "v2..main", "--reason", "Imported")
    service.run_command("snapshot", "map", "v2", history.main[2])
    assert get_shas(get_audit(service, "v2..main", standing="open")) == [history.main[3]]


def test_former_mappings_include_replaced_and_removed(service, history):
    maintainer = create_api_client(service, "tobias", "maintainer")
    service.run_command("snapshot", "map", "v2", history.main[3])
    maintainer("PUT", "snapshots/v2", 200, {"commit": history.main[2]})
    maintainer("DELETE", "snapshots/v2", 204)
    former = service.get_response("/api/v1/snapshots").json["former"]
    assert [(item["mapped_to"], item["ended_by"]) for item in former] == [(sha, "tobias") for sha in history.main[2:4]]
    for text in (service.get_response("/demo/+snapshots").text, service.run_command("snapshot", "list").stdout):
        assert history.main[3][:10] in text.partition("Stood for")[2]


def test_mapping_rejects_commits_with_common_history(unmapped_service):
    for tag, commit in (("main~3", "main"), ("v2", "v1"), ("main", "v1")):
        unmapped_service.run_command("snapshot", "map", tag, commit, exit_code=2)
    assert [item["mapped_to"] for item in unmapped_service.get_response("/api/v1/snapshots").json["items"]] == [
        None,
        None,
    ]


def test_suggestions_reject_commit_with_common_history(unmapped_service):
    get_candidates(unmapped_service, "main~1", 400)


def test_mapping_requires_maintainer(service, history):
    member, maintainer = (
        create_api_client(service, "priya", "member"),
        create_api_client(service, "tobias", "maintainer"),
    )
    body = {"commit": history.main[1][:8]}
    assert service.client.put("/api/v1/snapshots/v1", json=body).status_code == 401
    member("PUT", "snapshots/v1", 403, body)
    service.run_command("snapshot", "map", "v1", "main", "--as", "priya", exit_code=1)
    mapped = maintainer("PUT", "snapshots/v1", 200, body)
    assert (mapped["sha"], mapped["mapped_to"], mapped["mapped_by"]) == (history.v1, history.main[1], "tobias")
    member("DELETE", "snapshots/v1", 403)
    session = sign_in(service, "hal")
    session.post("/demo/+snapshots?tag=v1", 403, commit="main")
    session.post("/demo/+snapshots/unmap?tag=v1", 403)
    assert service.get_response("/api/v1/snapshots").json["items"][0] == mapped
    maintainer("DELETE", "snapshots/v1", 204)
    maintainer("DELETE", "snapshots/v1", 404)


def test_snapshot_page_maps_first_suggestion(service, history):
    session = sign_in(service, "zoe", "maintainer")
    button = lxml.html.fromstring(session.get("/demo/+snapshots?tag=v2").text).xpath("//button[@name='commit']")[0]
    action = button.getparent().get("action")
    assert "named nonsense" in session.post(action, 404, commit="nonsense").text
    session.post(action, commit=button.get("value"))
    assert get_shas(get_audit(service, "v2..main")) == history.main[:3:-1]
    [unmap] = lxml.html.fromstring(session.get("/demo/+snapshots").text).xpath("//td/form/@action")
    session.post(unmap)
    get_audit(service, "v2..main", 409)


def test_mapping_accepts_snapshot_in_fork_repository(service, source, history, tmp_path):
    fork = Repository(tmp_path / "fork")
    fork.run_git("tag", "v0", fork.create_commit(files={"file0": "0", "version": "0"}, message="Release\n"))
    service.add_repository(fork, name="fork")
    options = ("--repo", "demo", "--fork", "fork")
    assert (
        service.run_command("snapshot", "suggest", "v0", *options)
        .stdout.splitlines()[1]
        .startswith(history.main[0][:10])
    )
    service.run_command("snapshot", "map", "v0", history.main[0], *options)
    assert "It represents" in service.get_response("/demo/+snapshots", tag="v0", fork="fork").text


@pytest.mark.parametrize("seed", range(3))
def test_suggestions_match_git_diff_tree_distances(service, source, seed):
    rng, names = random.Random(seed), ["a", "d/b", "d/:c", "e f", "\n:g", "ü", "h", "i"]
    present = set()
    for step in range(25):
        files = {name: None if name in present and rng.random() < 0.2 else str(step) for name in rng.sample(names, 2)}
        present = {name for name in present | set(files) if files.get(name, "kept")}
        if step % 7 == 6:
            source.run_git("checkout", "--quiet", "-b", f"side{step}")
            source.create_commit(files=files)
            source.run_git("checkout", "--quiet", "main")
            source.merge_branch(f"side{step}")
        else:
            source.create_commit(files=files)
    first_parents = source.run_git("rev-list", "--first-parent", "--reverse", "main").split()
    source.run_git("checkout", "--quiet", rng.choice(first_parents[5:]))
    create_snapshot(source, "v1", source.create_commit(files={"generated.html": "", "a": "patched"}))
    source.run_git("checkout", "--quiet", "main")
    service.add_repository(source)
    distances = {
        sha: source.run_git("diff-tree", "-r", "-z", "--name-only", sha, "v1").count("\0") for sha in first_parents
    }
    actual = [
        (item["sha"], item["changed"] + item["missing"] + item["extra"])
        for item in get_candidates(service, "v1")["items"]
    ]
    assert actual == sorted(distances.items(), key=lambda item: item[1])[:5]


@pytest.mark.parametrize("day", [-100, 1, 40, 9000])
def test_suggestions_tolerate_wrong_snapshot_date(service, source, day):
    main = [
        source.create_commit(files={"same": "", f"f{index}": ""}, time=START_TIME + index * 10 * 86_400)
        for index in range(8)
    ]
    create_snapshot(source, "v1", main[4], time=START_TIME + day * 86_400)
    service.add_repository(source)
    best = get_candidates(service, "v1")["items"][0]
    assert (best["sha"], best["likeness"]) == (main[4], 1)


def test_snapshot_mapping_on_computelibrary_without_blobs(service, computelibrary):
    service.add_repository(computelibrary, "--release-tag", "v2*")
    get_audit(service, "v19.08..main", 409)
    best = get_candidates(service, "v19.08")["items"][0]["sha"]
    assert run_git(computelibrary, "log", "-1", "--format=%cs", best).startswith("2019-08")
    service.run_command("snapshot", "map", "v19.08", best)
    assert get_audit(service, "main..imx_19.08")["total"] == 45
    assert get_audit(service, "v19.08..main")["total"] == int(
        run_git(computelibrary, "rev-list", "--count", f"{best}..main")
    )
