"""The vendor's later commits: each kind of upstream match, and some aliases. `history.py` creates the branch."""

from revtrail.messages.identities import Identity
from revtrail.sample.fixtures import HAL, PRIYA, render_kernel_source
from revtrail.sample.history import VENDOR, History

_LOGIN = Identity("hbrandt", HAL.email)
_BUILD_HOST = Identity(HAL.name, "hal@build7.vendor.example.com")


def write_vendor_commits(history: History) -> None:
    def write_commit(message: str, name: str, settings: dict[str, int], author: Identity) -> None:
        files = {f"src/cpu/kernels/{name}.cpp": render_kernel_source(name, {"step": 4, **settings})}
        history.writer.write_commit(VENDOR, message, files, author, HAL, hours_later=1)

    write_commit(f"BOARD-12: Use larger tiles\n\nSigned-off-by: {HAL}\n", "MatMul", {"tile": 8}, _LOGIN)
    write_commit(history.messages[history.shas["Add a top-k kernel"]], "TopK", {"k": 3}, PRIYA)
    accumulate = f"BOARD-15: Accumulate in 32 bits\n\nSigned-off-by: {_BUILD_HOST}\n"
    write_commit(accumulate, "MatMul", {"tile": 8, "accumulator_bits": 32}, _BUILD_HOST)
