"""The invented history: every verdict, a revert, a merge, a vendor branch and some releases."""

import hashlib
from dataclasses import dataclass, field

from revtrail.dco.rules import format_remediation_line
from revtrail.messages.identities import Identity
from revtrail.sample.fixtures import (
    CONTRIBUTING,
    HAL,
    JENKINS,
    MIRA,
    PRIYA,
    README,
    REPO_NAME,
    REVIEW_HOST,
    RUOXI,
    TOBIAS,
    ZOE,
    render_kernel_source,
)
from revtrail.sample.merged_pulls import write_merged_pulls
from revtrail.sample.writer import FastImportWriter, Files

MAIN = "refs/heads/main"
VENDOR = "refs/heads/vendor-24.02"
FIRST_CHANGE = 101


def compute_change_id(subject: str) -> str:
    return "I" + hashlib.sha1(subject.encode(), usedforsecurity=False).hexdigest()


@dataclass
class History:
    writer: FastImportWriter
    # The sha of each commit on main by its subject, oldest first.
    shas: dict[str, str] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    # The sha of each change that is under review and tested, by the kernel that it adds.
    proposed: dict[str, str] = field(default_factory=dict)
    policy_start: str = ""
    # The files of each commit in `shas`, except those added by a merge.
    files: dict[str, Files] = field(default_factory=dict)
    _kernels: dict[str, dict[str, int]] = field(default_factory=dict)

    def edit_kernel(self, name: str, **settings: int) -> Files:
        """Return the files for a change to the settings of the kernel `name`, which is created on first use."""
        current = self._kernels.setdefault(name, {"step": 4})
        current.update(settings)
        return {f"src/cpu/kernels/{name}.cpp": render_kernel_source(name, current)}

    def submit_commit(
        self,
        subject: str,
        files: Files,
        author: Identity,
        *reviewers: Identity,
        body: str = "",
        signers: tuple[Identity, ...] | None = None,
    ) -> str:
        """Write a commit on main with the footer that Gerrit would add, and return its sha."""
        footer = [f"Change-Id: {compute_change_id(subject)}"]
        footer += [f"Signed-off-by: {signer}" for signer in ((author,) if signers is None else signers)]
        if reviewers:
            footer.append(f"Reviewed-on: https://{REVIEW_HOST}/c/{REPO_NAME}/+/{FIRST_CHANGE + len(self.shas)}")
            footer += [f"Reviewed-by: {reviewer}" for reviewer in reviewers]
            footer += [f"Comments-Addressed: {JENKINS}", f"Tested-by: {JENKINS}"]
        message = "\n\n".join(part for part in (subject, body, "\n".join(footer)) if part) + "\n"
        sha = self.writer.write_commit(MAIN, message, files, author, reviewers[0] if reviewers else None)
        self.files[sha] = {**next(reversed(self.files.values()), {}), **files}
        self.shas[subject], self.messages[sha] = sha, message
        return sha


def write_history(writer: FastImportWriter) -> History:
    history = History(writer)
    _write_first_release(history)
    _write_second_release(history)
    write_merged_pulls(writer, MAIN)
    _write_unreleased_commits(history)
    return history


def _write_first_release(history: History) -> None:
    submit_commit, edit_kernel, writer = history.submit_commit, history.edit_kernel, history.writer
    files: Files = {
        "README.md": README,
        "SConstruct": "SConscript('src/SConscript')\n",
        "include/Tensor.h": "#pragma once\n",
    }
    submit_commit("Start the library", files, TOBIAS, signers=())
    submit_commit("KERN-1: Add a pooling kernel", edit_kernel("Pooling", pool_size=2), MIRA, TOBIAS, signers=())
    submit_commit("KERN-2: Add a softmax kernel", edit_kernel("Softmax", beta=1), PRIYA, MIRA, signers=())
    files = {"CONTRIBUTING.md": CONTRIBUTING}
    history.policy_start = submit_commit("Ask for a sign-off on every commit", files, TOBIAS, PRIYA)
    files = edit_kernel("MatMul", tile=4)
    submit_commit("Add a matrix multiplication kernel", files, ZOE, PRIYA, body="Partially resolves KERN-7")
    files = edit_kernel("Pooling", step=16)
    submit_commit("Vectorise the pooling loop", files, MIRA, TOBIAS, ZOE, body="Resolves: KERN-5")
    files = {"docs/changes.md": "# Changes\n\n- 24.02: three kernels\n"}
    release = submit_commit("Prepare the 24.02 release", files, TOBIAS, TOBIAS)
    writer.write_tag("v24.02", release, TOBIAS)
    vendor_fix = f"Build with the board's toolchain\n\nSigned-off-by: {HAL}\n"
    writer.write_commit(VENDOR, vendor_fix, {"board.py": "TOOLCHAIN = 'aarch64-board'\n"}, HAL, parents=[release])


def _write_second_release(history: History) -> None:
    submit_commit, edit_kernel, writer = history.submit_commit, history.edit_kernel, history.writer
    body = "The last row was read twice when the height was odd.\n\nResolves: KERN-11"
    files = edit_kernel("Pooling", border=1)
    fix = submit_commit("Clamp the pooling window at the border", files, MIRA, PRIYA, body=body)
    message = f"{history.messages[fix]}(cherry picked from commit {fix})\n"
    writer.write_commit(VENDOR, message, files, MIRA, HAL, hours_later=9)
    files = edit_kernel("MatMul", tile=8)
    submit_commit("Tile the matrix multiplication", files, ZOE, PRIYA, TOBIAS, body="Resolves KERN-7")
    files = edit_kernel("Softmax", tolerance=3)
    submit_commit("Raise the softmax tolerance for F16", files, MIRA, ZOE, signers=(Identity("mokonk01", MIRA.email),))
    unsigned = submit_commit("Add a transpose kernel", edit_kernel("Transpose", block=4), RUOXI, MIRA, signers=())
    files = edit_kernel("Softmax", step=32)
    unrolled = submit_commit("Unroll the softmax loop", files, PRIYA, ZOE, body="Partial Implements: KERN-14")
    writer.write_commit(VENDOR, history.messages[unrolled], files, PRIYA, HAL, hours_later=9)
    body = f"This reverts commit {unrolled}.\n\nIt reads past the end of short rows."
    submit_commit('Revert "Unroll the softmax loop"', edit_kernel("Softmax", step=4), TOBIAS, body=body, signers=())
    submit_commit("Certify the transpose kernel", {}, RUOXI, TOBIAS, body=format_remediation_line(unsigned, RUOXI))
    files = {"docs/changes.md": "# Changes\n\n- 24.06: a transpose kernel\n- 24.02: three kernels\n"}
    writer.write_tag("v24.06", submit_commit("Prepare the 24.06 release", files, TOBIAS, MIRA), TOBIAS)
    files = {"threads.py": "THREADS = 2\n"}
    writer.write_commit(VENDOR, "Lower the thread count on the board\n", files, HAL, hours_later=9)


def _write_unreleased_commits(history: History) -> None:
    submit_commit, edit_kernel, writer = history.submit_commit, history.edit_kernel, history.writer
    guide = {"docs/tuning.md": "# Tuning\n\nA kernel's `step` should fill one vector register.\n"}
    message = f"Explain tuning\n\nSigned-off-by: {ZOE}\n"
    side = writer.write_commit("refs/heads/docs", message, guide, ZOE, parents=[writer.tips[MAIN]])
    files = edit_kernel("Pooling", border=2)
    submit_commit("Pad the pooling border with zeros", files, MIRA, PRIYA, body="See KERN-11.")
    writer.write_commit(MAIN, "Merge branch 'docs'\n", guide, TOBIAS, parents=[writer.tips[MAIN], side], hours_later=20)
    body = f"Resolves: KERN-14\n\nCo-authored-by: {ZOE}"
    files = edit_kernel("Softmax", step=32, tail=1)
    submit_commit("Unroll the softmax loop, keeping a tail", files, PRIYA, MIRA, body=body)
    moved = {
        "src/cpu/kernels/Transpose.cpp": None,
        "src/cpu/Transpose.cpp": render_kernel_source("Transpose", {"step": 4, "block": 8}),
    }
    submit_commit("Move transpose beside the other layout code", moved, RUOXI, TOBIAS)
    files = {"include/Tensor.h": "#pragma once\n\nclass Tensor;\n"}
    submit_commit("Fix a warning in the tensor header", files, ZOE, TOBIAS, signers=(TOBIAS,))
    files = edit_kernel("MatMul", prefetch=64)
    submit_commit("Prefetch the next tile", files, ZOE, PRIYA, body="Partially resolves: KERN-21")
    submit_commit("Add a top-k kernel", edit_kernel("TopK", k=5), PRIYA, MIRA, RUOXI, body="Resolves: KERN-23")
    files = edit_kernel("Pooling", step=64)
    submit_commit("Widen the pooling step for SVE", files, MIRA, TOBIAS, body="Resolves: KERN-24")
    files = edit_kernel("MatMul", accumulator_bits=32)
    submit_commit("Accumulate in 32 bits", files, TOBIAS, ZOE, body="Resolves: KERN-21")
    submit_commit("Sort ties by index in top-k", edit_kernel("TopK", stable=1), RUOXI, PRIYA, body="Resolves: KERN-26")
