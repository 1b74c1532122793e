"""The invented pull requests that are not open: rebased, merged with a different patch, superseded and unknown."""

from revtrail.messages.identities import Identity
from revtrail.sample.fixtures import HAL, MIRA, RUOXI, TOBIAS, ZOE
from revtrail.sample.writer import FastImportWriter

# `FastImportWriter` dates the author this long before the committer, so a rebased commit keeps its author date.
_REBASE_DELAY_HOURS = 5


def write_merged_pulls(writer: FastImportWriter, branch: str) -> None:
    """Write the requests against the tip of `branch`, and commit the merged ones to it."""
    base, clock = writer.tips[branch], writer.clock

    def write_pull(number: int, subject: str, path: str, text: str, author: Identity, hours_later: int = 20) -> str:
        message = f"{subject}\n\nSigned-off-by: {author}\n"
        ref = f"refs/pull/{number}/head"
        writer.write_commit(ref, message, {path: text}, author, parents=[base], hours_later=hours_later)
        return message

    def write_rebased_commit(message: str, path: str, text: str, author: Identity, committer: Identity) -> None:
        writer.write_commit(branch, message, {path: text}, author, committer, hours_later=_REBASE_DELAY_HOURS)

    path, text = "docs/building.md", "# Building\n\nRun `scons`.\n"
    message = write_pull(3, "docs: Explain how to build", path, text, ZOE)
    write_rebased_commit(message, path, text, ZOE, TOBIAS)

    subject, path, text = "build: Ignore object files", ".gitignore", "*.o\n*.os\n"
    write_pull(4, subject, path, "*.o\n", RUOXI)
    message = write_pull(5, subject, path, text, RUOXI, hours_later=0)
    write_rebased_commit(message, path, text, RUOXI, MIRA)

    path, text = "docs/platforms.md", "# Platforms\n\n- Linux on AArch64\n"
    message = write_pull(6, "docs: List the supported platforms", path, text, ZOE)
    write_rebased_commit(message, path, f"{text}- Android on AArch64\n", ZOE, MIRA)

    write_pull(7, "build: Add a Makefile", "Makefile", "all:\n\tscons\n", HAL)
    writer.clock = clock
