"""The invented changes: merged, open and abandoned ones from Gerrit, and two of the pull requests."""

from revtrail.db.database import Database
from revtrail.git.command import Git
from revtrail.history.repositories import Repository
from revtrail.messages.identities import Identity
from revtrail.reviews.importers.account_names import SuppliedName, save_supplied_names
from revtrail.reviews.models import CODE_REVIEW, VERIFIED
from revtrail.sample.fixtures import HAL, JENKINS, MIRA, PRIYA, RUOXI, TOBIAS, ZOE, render_kernel_source
from revtrail.sample.history import FIRST_CHANGE, MAIN, History, compute_change_id
from revtrail.sample.notedb import ACCOUNTS, GerritChange
from revtrail.sync.pipeline import sync_repository

_OPEN_PULL = "refs/pull/2/head"
_SECOND_PUSH = "refs/sample/second-push"
_STEP_LINE, _LOOP_LINE = 6, 20


def write_changes(history: History) -> None:
    _write_merged_change(history)
    _write_unmerged_changes(history)
    _write_pull_requests(history)


def apply_post_sync_updates(database: Database, repo: Repository, source: Git) -> None:
    """Name the Gerrit accounts, and force-push the open pull request. Call it after the first sync."""
    names = [SuppliedName(str(number), person.name, person.email) for person, number in ACCOUNTS.items()]
    with database.open_transaction() as connection:
        save_supplied_names(connection, repo, names)
    source.run_command("update-ref", _OPEN_PULL, _SECOND_PUSH)
    sync_repository(database, repo.id)


def _build_message(subject: str, author: Identity, body: str = "") -> str:
    footer = f"Change-Id: {compute_change_id(subject)}\nSigned-off-by: {author}\n"
    return "\n\n".join(filter(None, (subject, body, footer)))


def _get_kernel_path(name: str) -> str:
    return f"src/cpu/kernels/{name}.cpp"


def _write_merged_change(history: History) -> None:
    """Write the Gerrit change of the last commit on main."""
    writer, merged_at = history.writer, history.writer.clock
    *_, (_, parent), (subject, merged) = history.shas.items()
    number = FIRST_CHANGE + len(history.shas) - 1
    change = GerritChange(writer, number, RUOXI, compute_change_id(subject), "Topic: top-k")
    writer.clock -= 12 * 3600
    first_patch_set_files = {_get_kernel_path("TopK"): render_kernel_source("TopK", {"step": 4, "k": 5, "sorted": 1})}
    change.upload_patch_set(_build_message(subject, RUOXI, "Resolves: KERN-26"), first_patch_set_files, parent)
    change.add_vote(JENKINS, VERIFIED, 1, "Build successful.")
    naming = change.add_comment(PRIYA, _get_kernel_path("TopK"), 8, "The output is always sorted. Call this `stable`?")
    change.add_reply(RUOXI, naming, "Done", unresolved=False)
    writer.clock = merged_at
    change.add_patch_set(merged, history.messages[merged])
    change.add_vote(JENKINS, VERIFIED, 1, "Build successful.")
    change.add_vote(PRIYA, CODE_REVIEW, 2)
    change.close_change(PRIYA, "merged", "Change has been successfully merged")


def _write_unmerged_changes(history: History) -> None:
    tip = history.writer.tips[MAIN]
    numbers = iter(range(FIRST_CHANGE + len(history.shas), 1000))

    def create_change(
        subject: str, owner: Identity, name: str, settings: dict[str, int], *footers: str
    ) -> GerritChange:
        change = GerritChange(history.writer, next(numbers), owner, compute_change_id(subject), *footers)
        files = {_get_kernel_path(name): render_kernel_source(name, settings)}
        change.upload_patch_set(_build_message(subject, owner), files, tip)
        return change

    abandoned = create_change("Add a second pooling kernel", ZOE, "Pooling2", {"step": 4})
    abandoned.add_vote(TOBIAS, CODE_REVIEW, -2, "The existing kernel can take this as a setting.")
    abandoned.close_change(ZOE, "abandoned", "Abandoned")

    create_change("Try a fused multiply and softmax", TOBIAS, "Fused", {"step": 8}, "Work-in-progress: true")

    approved = create_change("Add a gather kernel", MIRA, "Gather", {"step": 4, "axis": 0}, "Hashtags: operators")
    approved.add_reviewers(TOBIAS)
    approved.add_vote(JENKINS, VERIFIED, 1, "Build successful.")
    approved.add_vote(TOBIAS, CODE_REVIEW, 2, "Clear and small.")
    history.proposed["Gather"] = approved.sha

    subject, path = "Add a layer normalisation kernel", _get_kernel_path("LayerNorm")
    footers = "Topic: norms", "Hashtags: operators"
    discussed = create_change(subject, PRIYA, "LayerNorm", {"step": 3, "epsilon": 1}, *footers)
    discussed.add_reviewers(MIRA, ZOE)
    discussed.add_vote(JENKINS, VERIFIED, -1, "2 tests failed.")
    step = discussed.add_comment(ZOE, path, _STEP_LINE, "A step of 3 does not fill a vector register.")
    discussed.add_vote(ZOE, CODE_REVIEW, -1)
    files = {path: render_kernel_source("LayerNorm", {"step": 16, "epsilon": 1})}
    discussed.upload_patch_set(_build_message(subject, PRIYA, "Resolves: KERN-28"), files, tip)
    discussed.add_reply(PRIYA, step, "Done", unresolved=False)
    discussed.add_vote(JENKINS, VERIFIED, 1, "Build successful.")
    tail = discussed.add_comment(ZOE, path, _LOOP_LINE, "What if the row is no multiple of the step?")
    discussed.add_reply(PRIYA, tail, "The window is padded, but I can add a test for it.", unresolved=True)
    discussed.add_vote(ZOE, CODE_REVIEW, 1)


def _write_pull_requests(history: History) -> None:
    writer, tip = history.writer, history.writer.tips[MAIN]
    writer.set_ref("refs/pull/1/head", writer.tips["refs/heads/docs"])
    kernel_files = {_get_kernel_path("Pad"): render_kernel_source("Pad", {"step": 4, "value": 0})}
    message = _build_message("Add a padding kernel", HAL)
    first = writer.write_commit(_OPEN_PULL, message, kernel_files, HAL, parents=[tip], hours_later=4)
    for ref, text in ((_OPEN_PULL, "Pads with zeros.\n"), (_SECOND_PUSH, "Pads with a constant, by default zero.\n")):
        files = {"docs/padding.md": f"# Padding\n\n{text}"}
        writer.write_commit(ref, "Document the padding kernel\n", files, HAL, parents=[first], hours_later=1)
    head = history.proposed["Pad"] = writer.tips[_SECOND_PUSH]
    # The test merge shows that the request is open.
    files |= kernel_files
    writer.write_commit(
        "refs/pull/2/merge", f"Merge {head} into {tip}\n", files, HAL, parents=[tip, head], hours_later=0
    )
