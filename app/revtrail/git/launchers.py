"""Starts git through GitPython, or directly for a command that takes less time than importing GitPython."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import BinaryIO, NamedTuple, cast

from revtrail.errors import UnavailableError

# GitPython sets these too. Git's messages are parsed, so they must not be translated.
_LOCALE_ENV = {"LANGUAGE": "C", "LC_ALL": "C"}
_is_gitpython_bypassed = ContextVar("is_gitpython_bypassed", default=False)


class LaunchedProcess(NamedTuple):
    popen: subprocess.Popen[bytes]
    # GitPython terminates the process when this handle is garbage-collected.
    handle: object = None


@contextmanager
def bypass_gitpython() -> Iterator[None]:
    """Start git through `subprocess` in this block and thread."""
    with _is_gitpython_bypassed.set(True):
        yield


def launch_git(args: Sequence[str], env: Mapping[str, str], stdin: BinaryIO | int) -> LaunchedProcess:
    """Start `git *args` in a new session, with `env` added to the environment and pipes for stdout and stderr."""
    launch = _launch_with_subprocess if _is_gitpython_bypassed.get() else _launch_with_gitpython
    return launch(["git", *args], env, stdin)


def _launch_with_gitpython(command: list[str], env: Mapping[str, str], stdin: BinaryIO | int) -> LaunchedProcess:
    # From the package, not `git.cmd`: only that makes a second thread wait until GitPython has located git.
    from git import Git

    # It rejects `--template` and `--ignore-revs-file` without `allow_unsafe_options`; no option here comes from a user.
    handle = Git().execute(
        command, as_process=True, istream=stdin, env=env, start_new_session=True, allow_unsafe_options=True
    )
    return LaunchedProcess(cast("subprocess.Popen[bytes]", handle.proc), handle)


def _launch_with_subprocess(command: list[str], env: Mapping[str, str], stdin: BinaryIO | int) -> LaunchedProcess:
    try:
        popen = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **_LOCALE_ENV, **env},
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise UnavailableError("Revtrail needs git, which is not on PATH.") from error
    return LaunchedProcess(popen)


def preload_gitpython() -> None:
    """Import GitPython before a fork, so that the workers share it and no request waits for it."""
    import_module("git")


def read_git_version() -> tuple[int, ...]:
    from git import Git

    return Git().version_info
