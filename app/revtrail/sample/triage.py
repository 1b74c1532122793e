"""The invented open pull requests for triage: a first contribution, a revert on its line, and one that conflicts."""

from revtrail.messages.identities import Identity
from revtrail.sample.fixtures import HAL, MIRA, ZOE
from revtrail.sample.history import MAIN, History

_NEWCOMER = Identity("Amara Diallo", "amara@example.net")
_POOLING, _MAT_MUL = "src/cpu/kernels/Pooling.cpp", "src/cpu/kernels/MatMul.cpp"


def write_triage_pulls(history: History) -> None:
    writer = history.writer
    tip, clock = writer.tips[MAIN], writer.clock

    def write_pull(number: int, author: Identity, message: str, base: str, path: str, edit: tuple[str, str]) -> None:
        files = {path: str(history.files[base][path]).replace(*edit)}
        message += f"\n\nSigned-off-by: {author}\n"
        head = writer.write_commit(f"refs/pull/{number}/head", message, files, author, parents=[base], hours_later=1)
        test_merge_message = f"Merge {head} into {base}\n"
        writer.write_commit(
            f"refs/pull/{number}/merge", test_merge_message, files, HAL, parents=[base, head], hours_later=0
        )

    message = "fix(pooling): Halve the step for short rows\n\nFixes: https://git.example.org/tensorkernels/issues/31"
    write_pull(8, _NEWCOMER, message, tip, _POOLING, ("step = 64", "step = 32"))
    message = 'revert: "Widen the pooling step for SVE"\n\nFixes: #32'
    write_pull(9, MIRA, message, tip, _POOLING, ("step = 64", "step = 16"))
    message = "perf(matmul)!: Prefetch two tiles\n\nBREAKING CHANGE: Inputs need 128 bytes of padding."
    base = history.shas["Widen the pooling step for SVE"]
    write_pull(10, ZOE, message, base, _MAT_MUL, ("prefetch = 64", "prefetch = 128"))
    writer.clock = clock
