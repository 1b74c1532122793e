"""Syntax highlighting, as one HTML fragment per line that uses only the `hl-*` classes."""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache, lru_cache
from typing import IO, cast

from pygments.lexers import find_lexer_class_for_filename, get_all_lexers

from revtrail.cache import cache_in_memory
from revtrail.concurrency import acquire_slow_request_slot
from revtrail.errors import UnavailableError
from revtrail.git.command import Git
from revtrail.git.objects import ObjectTooLargeError, read_object

MAX_HIGHLIGHT_BYTES = 1024 * 1024
_LOCK_TIMEOUT_SECONDS = 5.0

# Pygments detects OpenCL as Lisp and every header as C, and has no lexer for the other suffixes.
_LANGUAGE_BY_SUFFIX = {".bp": "javascript", ".cl": "c", ".h": "cpp", ".inl": "cpp", ".ipp": "cpp"}
_LANGUAGE_BY_ALIAS = {alias: aliases[0] for _, aliases, _, _ in get_all_lexers(False) for alias in aliases}
_EXACT_FILE_NAMES = {name for _, _, names, _ in get_all_lexers(False) for name in names if "*" not in name}


def split_source_lines(data: bytes) -> list[str]:
    """Split `data` into lines for display. As in git, only a line feed ends a line."""
    text = data.decode(errors="replace").replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def detect_language(path: str) -> str | None:
    name = path.rpartition("/")[2]
    if name in _EXACT_FILE_NAMES:
        return _find_language_by_name(name)
    suffix = name[name.rfind(".") :] if "." in name else ""
    return _LANGUAGE_BY_SUFFIX.get(suffix) or _find_language_by_name(f"file{suffix}")


@lru_cache(maxsize=1024)
def _find_language_by_name(name: str) -> str | None:
    lexer = find_lexer_class_for_filename(name)
    language = _LANGUAGE_BY_ALIAS.get(lexer.aliases[0]) if lexer and lexer.aliases else None
    return None if language == "text" else language


def highlight_blob(git: Git, blob_id: str, path: str) -> list[str]:
    """Return HTML for each line of the blob, or [] if it is binary, too large or in an unknown language.

    Slow when not cached (0.1 s per 1,000 lines), so call it after the page is sent.
    """
    if not (language := detect_language(path)):
        return []
    try:
        return _highlight_lines(git, blob_id, language)
    except ObjectTooLargeError:
        return []


@cache_in_memory(lambda lines: sum(map(len, lines)) + 60 * len(lines))
def _highlight_lines(git: Git, blob_id: str, language: str) -> list[str]:
    data = read_object(git, blob_id, MAX_HIGHLIGHT_BYTES).data
    with acquire_slow_request_slot():
        if b"\0" in data:
            return []
        return _get_worker("files", os.getpid()).highlight_lines(split_source_lines(data), language)


def highlight_code(code: str, language: str) -> str | None:
    """Return HTML for `code` in `language`, a Markdown info string, or None if it cannot be highlighted."""
    lexer_name = _LANGUAGE_BY_ALIAS.get(language.lower())
    if not lexer_name or lexer_name == "text" or len(code) > MAX_HIGHLIGHT_BYTES:
        return None
    # A separate worker, because a page blocks on this call and must not queue behind complete files.
    return "\n".join(_get_worker("blocks", os.getpid()).highlight_lines(code.split("\n"), lexer_name)) or None


class _Worker:
    """Client of a `highlight_worker` process, which starts on first use and is stopped at exit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        atexit.register(self._stop_process)

    def highlight_lines(self, lines: list[str], language: str) -> list[str]:
        if not lines:
            return []
        if not self._lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS):
            raise UnavailableError("Other files are being highlighted. Try again in a moment.")
        try:
            return json.loads(self._send_request(json.dumps(["\n".join(lines) + "\n", language]))) or []
        except BrokenPipeError, json.JSONDecodeError:  # A lexer crashed the worker.
            self._stop_process()
            return []
        finally:
            self._lock.release()

    def _send_request(self, request: str) -> str:
        if not self._process or self._process.poll() is not None:
            self._stop_process()
            command = [sys.executable, "-P", "-m", "revtrail.browse.highlight_worker"]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
            )
        print(request, file=self._process.stdin, flush=True)
        return cast("IO[str]", self._process.stdout).readline()

    def _stop_process(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()


@cache
def _get_worker(purpose: str, owner_pid: int) -> _Worker:
    """Return the worker for `purpose`. `owner_pid` keeps a forked server process from sharing its parent's pipes."""
    return _Worker()
