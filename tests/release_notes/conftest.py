from types import SimpleNamespace

import pytest

from tests.support.repositories import PRIYA, TOBIAS, Repository, build_signed_message
from tests.support.service import create_service

CHANGE_ID = "I" + "5a" * 20
REVIEW_URL = "https://review.example.org/c/demo/+/4242"


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A project with release branches, shared by tests that only read. Its attributes are `service` and shas.

    v1.0.0 has `cause`. v1.1.0 lacks `fix`, and v2.0.0 has it. The last tag, v1.0.1, is on a branch with its backport.
    """
    source = Repository(tmp_path_factory.mktemp("project") / "source")
    shas = SimpleNamespace(change_id=CHANGE_ID, review_url=REVIEW_URL)

    def commit(subject, *footers, paths=(), **options):
        files = dict.fromkeys(paths or [f"misc/{source.clock}"], f"{source.clock}\n")
        return source.create_commit(build_signed_message(subject, *footers), files, **options)

    def create_revert(sha, subject):
        source.run_git("revert", "--no-commit", sha)
        return source.create_commit(f'Revert "{subject}"\n\nThis reverts commit {sha}.\n')

    shas.root = commit("Start", "Related to: KERN-100")
    shas.cause = commit("feat: Add pooling", f"Change-Id: {CHANGE_ID}", f"Reviewed-on: {REVIEW_URL}")
    source.run_git("tag", "v1.0.0")
    source.run_git("branch", "stable")

    shas.mention = commit(f"docs: Describe the kernel of {CHANGE_ID}")
    shas.cancelled = commit("feat!: Drop float16", "Resolves: KERN-101")
    shas.revert = create_revert(shas.cancelled, "feat!: Drop float16")
    shas.gpu = commit("KERN-102: Tune the GPU kernel", paths=["src/gpu/a.c", "tests/a.c", "tests/b.c"])
    shas.tests = commit("Cover more shapes", paths=["tests/unit/c.c"], author=PRIYA)
    shas.late_reverted = commit("perf: Unroll the loop")
    shas.bump = commit("Bump version to 1.1.0")
    source.run_git("tag", "v1.1.0")

    shas.fix = commit(f"fix(cpu): Handle an empty window\n\n{shas.cause[:10]} removed the check.", "Resolves: KERN-103")
    shas.breaking = commit("refactor: Rename Tensor\n\nBREAKING CHANGE: Use <Array> instead.")
    shas.feature = commit("feat: Add *top-k* <b>kernels</b> for @everyone (#77)", author=TOBIAS)
    shas.late_revert = create_revert(shas.late_reverted, "perf: Unroll the loop")
    source.run_git("tag", "v2.0.0")

    source.run_git("switch", "--quiet", "stable")
    source.clock += 60
    source.run_git("cherry-pick", "-x", shas.fix)
    shas.backport = source.get_sha()
    source.run_git("tag", "v1.0.1")

    source.run_git("switch", "--quiet", "--detach", "main")
    shas.pull_head = commit("feat: Add softmax", f"Change-Id: I{'7' * 40}", paths=["softmax.c"])
    source.run_git("update-ref", "refs/pull/5/head", shas.pull_head)
    source.run_git("switch", "--quiet", "--detach", "main")
    shas.unmerged_fix = commit("Repair the rename", f"Fixes: {shas.breaking[:12]}")
    source.run_git("update-ref", "refs/pull/6/head", shas.unmerged_fix)
    source.run_git("switch", "--quiet", "main")
    shas.unreleased_fix = commit("fix: Sort the top-k output", f"Fixes: {shas.feature[:12]}")
    source.clock += 60
    source.run_git("cherry-pick", shas.pull_head)
    shas.pull_merged = source.get_sha()

    with create_service(tmp_path_factory) as shas.service:
        shas.service.add_repository(source)
        yield shas
