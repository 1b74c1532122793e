"""The invented releases that are not plain tags on main: a snapshot, a maintenance release and a pre-release."""

from revtrail.sample.fixtures import JENKINS, MIRA, TOBIAS
from revtrail.sample.history import History

_BRANCH = "refs/heads/releases/24.02"
_POOLING_PATH = "src/cpu/kernels/Pooling.cpp"
_SNAPSHOT_TIME = 1_708_500_000
_MAINTENANCE_TIME = 1_710_000_000


def write_releases(history: History) -> None:
    writer, shas, files, clock = history.writer, history.shas, history.files, history.writer.clock
    writer.write_tag("v24.10-rc1", shas["Add a top-k kernel"], TOBIAS)

    # It has a later commit's file, but not the commit between the two.
    writer.clock = _SNAPSHOT_TIME
    pooling = {_POOLING_PATH: files[shas["Vectorise the pooling loop"]][_POOLING_PATH]}
    snapshot_files = {**files[shas["Ask for a sign-off on every commit"]], **pooling}
    message = f"TensorKernels v24.01.1\n\nSigned-off-by: {TOBIAS}\n"
    writer.write_commit("refs/tags/v24.01.1", message, snapshot_files, TOBIAS, parents=[], hours_later=0)

    writer.clock = _MAINTENANCE_TIME
    fix, base = shas["Clamp the pooling window at the border"], shas["Prepare the 24.02 release"]
    message = f"{history.messages[fix]}(cherry picked from commit {fix})\n"
    pooling = {_POOLING_PATH: files[fix][_POOLING_PATH]}
    writer.write_commit(_BRANCH, message, pooling, MIRA, TOBIAS, parents=[base], hours_later=0)
    message = f"Bump version to 24.02.1\n\nSigned-off-by: {JENKINS}\n"
    bump = writer.write_commit(_BRANCH, message, {"VERSION": "24.02.1\n"}, JENKINS, hours_later=1)
    writer.write_tag("v24.02.1", bump, JENKINS)
    writer.clock = clock
