"""Patches that git can apply.

Each is written completely to a temporary file, which the caller closes. A failure therefore raises an error instead of
truncating the patch, and a slow client occupies no process.
"""

import binascii
import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from typing import IO

from revtrail.browse.diffs.tree_diff import RENAME_LIMIT, SIMILARITY, list_changed_files
from revtrail.browse.trees import is_normalized_path
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.errors import NotFoundError, TooLargeError
from revtrail.git.command import Git
from revtrail.git.diff import EMPTY_TREE
from revtrail.git.objects import read_object_infos

MAX_COMPARED_BYTES = 1024 * 1024 * 1024
_TIMEOUT_SECONDS = 60.0
_MAX_IN_MEMORY_BYTES = 1024 * 1024
# A third of git's default. With less, a patch of thousands of generated files takes several times as long.
_CACHE_CONFIG = {"core.deltaBaseCacheLimit": "32m"}
_DIFF_OPTIONS = (f"-M{SIMILARITY}", f"-l{RENAME_LIMIT}", "--ignore-submodules=none", "--patch")
_MAIL_OPTIONS = ("--format=email", "--encoding=UTF-8", "--no-notes", "--no-mailmap", "--stat=72", "--summary")
_MIME_HEADERS = (
    b"MIME-Version: 1.0\n",
    b"Content-Type: text/plain; charset=UTF-8\n",
    b"Content-Transfer-Encoding: quoted-printable\n",
)


def build_text_diff(git: Git, old_tree: str | None, new_tree: str, path: str = "") -> IO[bytes]:
    """Return the output of `git diff`, with Gitiles' rename threshold."""
    if path and not is_normalized_path(path):
        return io.BytesIO()
    with acquire_slow_request_slot():
        _require_contents(git, old_tree, new_tree, path)
        trees = ("--end-of-options", old_tree or EMPTY_TREE, new_tree)
        return _capture_output(git, "diff-tree", "-r", *_DIFF_OPTIONS, *trees, "--", *([path] if path else []))


def build_commit_patch(git: Git, sha: str, parent_tree: str | None, tree: str) -> IO[bytes]:
    """Return commit `sha` as an email for `git am`. A merge is compared with its first parent."""
    with acquire_slow_request_slot():
        _require_contents(git, parent_tree, tree, "")
        # `format-patch` would skip a merge and output the commit before it.
        options = (*_MAIL_OPTIONS, *_DIFF_OPTIONS, "--binary", "--root", "--diff-merges=first-parent")
        mail = _capture_output(git, "log", "-1", *options, "--end-of-options", sha)
        if _is_safe_for_git_am(mail):
            return mail
        with mail:
            return _encode_quoted_printable(mail)


def _require_contents(git: Git, old_tree: str | None, new_tree: str, path: str) -> None:
    changes = list_changed_files(git, old_tree, new_tree, path)
    names = {blob: change.label for change in changes for blob in change.blobs}
    total_bytes = 0
    for blob, info in read_object_infos(git, names):
        if info is None:
            raise NotFoundError(
                f"The patch would be incomplete: the content of “{names[blob]}” is not available in this clone."
            )
        total_bytes += info.size
    if total_bytes > MAX_COMPARED_BYTES:
        raise TooLargeError(
            f"The changed files total {total_bytes:,} bytes, and the limit for a patch is {MAX_COMPARED_BYTES:,}. "
            "Clone the repository to get it."
        )


@contextmanager
def _create_temp_file() -> Iterator[IO[bytes]]:
    """Yield a temporary file. It is closed if the block raises, and otherwise rewound and left open."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES))
        yield file
        file.seek(0)
        on_failure.pop_all()


def _capture_output(git: Git, *args: str) -> IO[bytes]:
    limited = git.copy_with_config(_CACHE_CONFIG)
    with _create_temp_file() as file, limited.stream_output(*args, timeout=_TIMEOUT_SECONDS) as output:
        shutil.copyfileobj(output, file)
    return file


def _is_safe_for_git_am(mail: IO[bytes]) -> bool:
    """Return False for a CRLF, whose CR `git am` drops, or a "From " line, which it may parse as the next email."""
    mail.readline()
    is_safe = not any(line.endswith(b"\r\n") or line.startswith(b"From ") for line in mail)
    mail.seek(0)
    return is_safe


def _encode_quoted_printable(mail: IO[bytes]) -> IO[bytes]:
    replaced = tuple(header.partition(b" ")[0] for header in _MIME_HEADERS)
    with _create_temp_file() as quoted:
        headers = takewhile(lambda line: line != b"\n", mail)
        quoted.writelines(header for header in headers if not header.startswith(replaced))
        quoted.writelines([*_MIME_HEADERS, b"\n"])
        for line in mail:
            encoded = b"\n" + binascii.b2a_qp(line.removesuffix(b"\n"), istext=False) + b"\n"
            quoted.write(encoded.replace(b"\nFrom ", b"\n=46rom ")[1:])
    return quoted
