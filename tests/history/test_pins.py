"""The lifetime of pins, and `revtrail repo unpin`."""

import pytest

from tests.support.account_helpers import sign_in
from tests.support.repositories import build_signed_message, run_git
from tests.support.result_factories import CiJob
from tests.support.review_helpers import add_local_review, get_pull

pytestmark = pytest.mark.slow

SECRET = "invented-password-1234"
both_source_kinds = pytest.mark.parametrize("scheme", ["", "file://"], ids=["local", "mirror"])


def force_push(source, sha):
    source.run_git("reset", "--hard", sha)
    source.run_git("reflog", "expire", "--expire=now", "--all")
    source.run_git("gc", "--quiet", "--prune=now")


def read_store_objects(service):
    [store] = (service.data_directory / "repositories").iterdir()
    return run_git(store, "cat-file", "--batch-all-objects", "--batch")


def list_pin_refs(service):
    [store] = (service.data_directory / "repositories").iterdir()
    return run_git(store, "for-each-ref", "--format=%(objectname)", "refs/revtrail").split()


class LeakedCommit:
    """A tested commit with a secret, which a force-push has removed from the source."""

    def __init__(self, service, source, scheme=""):
        self.base = source.create_commit(files={"a.txt": "public\n"})
        self.sha = source.create_commit(build_signed_message("Add credentials"), {"credentials.txt": SECRET})
        self.url = f"/demo/+/{self.sha}/credentials.txt"
        service.add_repository(f"{scheme}{source.path}")
        self.job = CiJob(service)
        self.run_id = self.job.upload_run(self.sha, "+Suite/Test")
        force_push(source, self.base)
        service.run_command("sync")
        self.maintainer = sign_in(service, "mira", "maintainer")


@both_source_kinds
@pytest.mark.parametrize("commands", [[], [["repo", "reindex"]], [["repo", "remove", "demo"]]], ids=str)
def test_force_pushed_commit_is_visible_only_to_maintainers(service, source, scheme, commands):
    leak = LeakedCommit(service, source, scheme)
    for command in commands:
        service.run_command(*command)
    service.add_repository(f"{scheme}{source.path}")
    service.get_response(leak.url, 404)
    sign_in(service, "tobias", "member").get(leak.url, 404)
    assert SECRET in leak.maintainer.get(leak.url).text
    assert service.get_response("/api/v1/repos").json["items"][0]["commits"] == 1


@pytest.mark.parametrize(("role", "expected_status"), [("maintainer", 200), ("member", 404), ("bot", 404)])
def test_token_role_decides_access_to_restricted_commit(service, source, role, expected_status):
    leak = LeakedCommit(service, source)
    headers = {"Authorization": f"Bearer {service.create_user_token('noor', role)}"}
    for url in (f"/api/v1/commits/{leak.sha}", f"/api/v1/runs/{leak.run_id}"):
        assert service.client.get(url, headers=headers, buffered=True).status_code == expected_status
    export = service.client.get("/api/v1/commits?format=csv", headers=headers, buffered=True)
    assert (leak.sha in export.text) == (expected_status == 200)


def test_restricted_commit_is_public_again_when_a_ref_reaches_it(service, source):
    base, tested = source.create_commit(), source.create_commit()
    service.add_repository(source)
    run_id = CiJob(service).upload_run(tested, "+Suite/Test")
    for sha, expected_status in ((base, 404), (tested, 200)):
        source.run_git("reset", "--hard", sha)
        service.run_command("sync")
        service.get_commit(tested, expected_status)
        service.get_response(f"/api/v1/runs/{run_id}", expected_status)


@both_source_kinds
def test_pin_ends_with_the_last_run(service, source, scheme):
    leak = LeakedCommit(service, source, scheme)
    second_run_id = leak.job.upload_run(leak.sha, "+Suite/Test")
    leak.job.delete_run(leak.run_id)
    service.run_command("sync")
    leak.maintainer.get(leak.url)
    leak.job.delete_run(second_run_id)
    service.run_command("sync")
    leak.maintainer.get(leak.url, 404)
    assert list_pin_refs(service) == []
    service.run_command("repo", "remove", "demo")
    service.add_repository(f"{scheme}{source.path}")
    leak.maintainer.get(leak.url, 404)


def test_waiver_keeps_pin_after_the_last_run_is_deleted(service, source):
    leak = LeakedCommit(service, source)
    service.run_command("waiver", "add", leak.sha, "--reason", "Invented")
    leak.job.delete_run(leak.run_id)
    service.run_command("sync")
    leak.maintainer.get(leak.url)


def test_run_does_not_index_a_commit_that_no_ref_reached(service, source):
    base, hidden = source.create_commit(), source.create_commit()
    source.run_git("reset", "--hard", base)
    service.add_repository(source)
    CiJob(service).upload_run(hidden, "+Suite/Test")
    service.run_command("sync")
    service.run_command("repo", "reindex")
    sign_in(service, "mira", "maintainer").get(f"/demo/+/{hidden}", 404)


def test_waived_range_stays_in_force_after_its_tip_is_force_pushed(service, source):
    base, unsigned, _ = source.create_commit(), source.create_commit("Unsigned\n"), source.create_commit()
    service.add_repository(source)
    service.run_command("waiver", "add", f"{base}..main", "--require", "dco", "--reason", "Invented")
    force_push(source, unsigned)
    service.run_command("sync")
    assert [waiver["reason"] for waiver in service.get_response("/api/v1/waivers").json["items"]] == ["Invented"]
    assert service.get_response("/api/v1/audit", range=f"{base}..main", require="dco").json["result"] == "waived"


@both_source_kinds
def test_unpin_deletes_objects_and_keeps_runs(service, source, scheme):
    leak = LeakedCommit(service, source, scheme)
    assert SECRET in read_store_objects(service)
    assert leak.sha in service.run_command("repo", "unpin", leak.sha[:10]).stdout
    assert SECRET not in read_store_objects(service)
    for command in (["sync"], ["repo", "reindex"]):
        leak.maintainer.get(leak.url, 404)
        leak.maintainer.get(f"/demo/+run/{leak.run_id}")
        service.get_response(f"/demo/+run/{leak.run_id}", 404)
        assert "public" in service.get_response("/demo/+/main/a.txt").text
        service.run_command(*command)


@both_source_kinds
def test_unpin_deletes_objects_after_the_pin_has_ended(service, source, scheme):
    leak = LeakedCommit(service, source, scheme)
    leak.job.delete_run(leak.run_id)
    service.run_command("sync")
    service.run_command("repo", "unpin", leak.sha)
    assert SECRET not in read_store_objects(service)


@both_source_kinds
def test_unpin_removes_old_patch_set_and_keeps_comments(service, source, scheme):
    base = source.create_commit()
    first = source.create_commit(build_signed_message("Add credentials"), {"credentials.txt": SECRET})
    source.run_git("update-ref", "refs/pull/3/head", first)
    source.run_git("reset", "--hard", base)
    service.add_repository(f"{scheme}{source.path}")
    number = get_pull(service, 3)["number"]
    add_local_review(service, number, "Please remove this")
    CiJob(service).upload_run(first, "+Suite/Test")
    source.run_git(
        "update-ref",
        "refs/pull/3/head",
        source.create_commit(build_signed_message("Add defaults"), {"defaults.txt": "none"}),
    )
    force_push(source, base)
    service.run_command("sync")
    assert SECRET in service.get_response(f"/demo/+/{first}/credentials.txt").text

    service.run_command("repo", "unpin", first)
    service.run_command("sync")
    service.get_commit(first, 404)
    assert SECRET not in read_store_objects(service)
    for url in ("/demo/+pull/3/", "/demo/+pull/3/1", "/demo/+pull/3/1..2"):
        page = service.get_response(url).text
        assert "Please remove this" in page
        assert SECRET not in page
        assert "Add credentials" not in page
        assert first[:8] not in page
    for url in ("/api/v1/pulls/3", f"/changes/{number}/detail?o=ALL_REVISIONS", "/api/v1/runs"):
        assert first not in service.get_response(url).text


@both_source_kinds
def test_unpin_rejects_commit_that_a_ref_reaches(service, source, scheme):
    sha, _ = source.create_commit(), source.create_commit()
    service.add_repository(f"{scheme}{source.path}")
    assert "refs/heads/main reaches" in service.run_command("repo", "unpin", sha, exit_code=2).stderr
    service.get_commit(sha)


def test_unpin_requires_pinned_descendants_to_be_named(service, source):
    base, parent, child = source.create_commit(), source.create_commit(), source.create_commit()
    service.add_repository(source)
    CiJob(service).upload_run(child, "+Suite/Test")
    force_push(source, base)
    service.run_command("sync")
    assert child in service.run_command("repo", "unpin", parent, exit_code=2).stderr
    service.run_command("repo", "unpin", parent, child)
    assert parent not in read_store_objects(service)


def test_unpin_keeps_other_pins_of_a_clone_without_blobs(service, source, tmp_path):
    base, removed = source.create_commit(files={"a.txt": "1"}), source.create_commit(files={"a.txt": "2"})
    source.run_git("config", "uploadpack.allowFilter", "true")
    run_git(tmp_path, "clone", "--quiet", "--bare", "--filter=blob:none", source.path.as_uri(), "partial")
    service.add_repository(tmp_path / "partial")
    job = CiJob(service)
    for sha in (base, removed):
        job.upload_run(sha, "+Suite/Test")
    run_git(tmp_path / "partial", "update-ref", "refs/heads/main", base)
    service.run_command("sync")
    service.run_command("repo", "unpin", removed)
    assert list_pin_refs(service) == [base]
    assert "a.txt" in service.get_response(f"/demo/+/{base}/").text


def test_unpin_deletes_cached_blames(service, source):
    leak = LeakedCommit(service, source)
    leak.maintainer.get(f"/demo/+blame/{leak.sha}/credentials.txt")
    assert len(list(service.data_directory.glob("repositories/*/blame*/*"))) == 2
    service.run_command("repo", "unpin", leak.sha)
    assert list(service.data_directory.glob("repositories/*/blame*/*")) == []


def test_unpin_rejects_unknown_sha(service, source):
    source.create_commit()
    service.add_repository(source)
    assert (
        "no single commit with the sha " + "ab" * 20
        in service.run_command("repo", "unpin", "ab" * 20, exit_code=2).stderr
    )
