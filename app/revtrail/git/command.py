"""Runs git, and streams its output.

Settings that could change the output are overridden, and credentials in URLs are redacted. A streaming process is
terminated when its consumer stops reading.
"""

import os
import re
import select
import signal
import subprocess
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, BinaryIO, Self, cast
from weakref import WeakSet

from revtrail.errors import RevtrailError, UnavailableError
from revtrail.git.launchers import launch_git, read_git_version

_SCHEME = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://")
_SCP_LIKE = re.compile(r"[^/:]+:(?!:)")
# Matches up to the last "@", because an unescaped password can contain "@" or "/".
_USER_INFO = re.compile(r"(?<=://)(.*)@", re.DOTALL)

MIN_GIT_VERSION = (2, 39)

_BASE_ENV = {
    "GIT_GRAFT_FILE": "",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
_NO_USER_CONFIG_ENV = {
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": f"'core.attributesFile={os.devnull}'",
    "GIT_DIFF_OPTS": "",
}
# For a single pass over the complete history, in which git would otherwise keep every pack page that it read mapped.
SINGLE_PASS_CONFIG = {"core.packedGitLimit": "32m", "core.packedGitWindowSize": "8m", "core.deltaBaseCacheLimit": "16m"}
_MAX_STDERR_BYTES = 4096


DisconnectCheck = Callable[[], bool]

CHUNK_BYTES = 64 * 1024
_POLL_INTERVAL_MILLISECONDS = 200


def is_url(source: str) -> bool:
    return bool(_SCHEME.match(source) or _SCP_LIKE.match(source))


def strip_credentials(source: str) -> str:
    scheme = _SCHEME.match(source)
    if not scheme or scheme["scheme"] == "file":
        return source
    user_info = _USER_INFO.search(source)
    is_ssh_login = user_info and "ssh" in scheme["scheme"] and ":" not in user_info[1]
    return (source if is_ssh_login else _USER_INFO.sub("", source)).partition("?")[0]


def redact_credentials(text: str, source: str) -> str:
    """Return `text`, which git printed, with the credentials in `source` redacted."""
    if (public_source := strip_credentials(source)) == source:
        return text
    from urllib.parse import unquote  # Lazy import, for startup time.

    user_info = _USER_INFO.search(source)
    secrets = [source.partition("?")[2]]
    if user_info:
        # Git quotes parts of a password that it parsed as a host, port or path.
        secrets += [user_info[1], *re.split("[:@/]", user_info[1])]
    text = text.replace(source, public_source)
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text


class GitError(RevtrailError):
    def __init__(self, command: str, exit_code: int, stderr: str) -> None:
        super().__init__(f"git {command} failed: {stderr or f'exit code {exit_code}'}")
        self.exit_code = exit_code
        self.stderr = stderr


class GitTimeoutError(UnavailableError):
    pass


class Process:
    """A running git process. It and its children are killed on timeout and on exit from its `with` block."""

    def __init__(self, args: tuple[str, ...], env: Mapping[str, str], stdin: BinaryIO | int, timeout: float | None):
        if _shutdown_event.is_set():
            raise UnavailableError("Revtrail is shutting down. Try again in a moment.")
        self._command = args[0]
        self._timeout = timeout
        self._timed_out = False
        self.stderr_tail = b""
        self._popen, self._handle = launch_git(args, env, stdin)
        _running_processes.add(self)
        self.pid = self._popen.pid
        self.stdin = cast("IO[bytes]", self._popen.stdin)
        self.stdout = cast("IO[bytes]", self._popen.stdout)
        self._stderr_reader = threading.Thread(target=self._drain_stderr, daemon=True)
        self._stderr_reader.start()
        # GitPython's timeout does not apply to a streamed process.
        self._timer = threading.Timer(timeout, self._handle_timeout) if timeout else None
        if self._timer:
            self._timer.daemon = True
            self._timer.start()

    def _drain_stderr(self) -> None:
        """Read stderr continuously, because git blocks when the pipe is full."""
        stderr = cast("IO[bytes]", self._popen.stderr)
        while chunk := os.read(stderr.fileno(), _MAX_STDERR_BYTES):
            self.stderr_tail = (self.stderr_tail + chunk)[-_MAX_STDERR_BYTES:]

    def _handle_timeout(self) -> None:
        self._timed_out = True
        self.kill_group()

    def is_running(self, wait_seconds: float = 0) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(wait_seconds)
        return self._popen.returncode is None

    def kill_group(self) -> None:
        if self._popen.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._popen.pid, signal.SIGKILL)

    def wait_for_exit(self, success_codes: tuple[int, ...] = (0,)) -> int:
        """Wait for git and return its exit code. Raise on timeout, or if the code is not in `success_codes`."""
        exit_code = self._popen.wait()
        if self._timed_out:
            raise GitTimeoutError(f"git {self._command} was stopped after {self._timeout:g} seconds.")
        if exit_code not in success_codes:
            self._stderr_reader.join(1)
            raise GitError(self._command, exit_code, self.stderr_tail.decode(errors="replace").strip())
        return exit_code

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.kill_group()
        self._popen.wait()
        self._stderr_reader.join(1)
        for pipe in (self._popen.stdin, self._popen.stdout, self._popen.stderr):
            if pipe:
                with suppress(BrokenPipeError):
                    pipe.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_running_processes: WeakSet[Process] = WeakSet()
_shutdown_event = threading.Event()
os.register_at_fork(after_in_child=_running_processes.clear)


def kill_all_processes() -> None:
    """Kill all git processes at shutdown. Each has a separate session, so it would outlive this process."""
    _shutdown_event.set()  # Otherwise requests that wait for a slot would start new processes.
    for process in list(_running_processes):
        process.kill_group()


@dataclass(frozen=True)
class Git:
    """Runs commands on one repository. Pass user input only as resolved ids, on standard input or after `--`."""

    git_dir: Path
    env: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    # Only for commands that need the user's configuration, such as proxies and credential helpers for a fetch.
    user_config: bool = False

    def _build_environment(self) -> dict[str, str]:
        isolation_env = {} if self.user_config else _NO_USER_CONFIG_ENV
        return {**_BASE_ENV, **isolation_env, "GIT_DIR": str(self.git_dir), **self.env}

    def copy_with_config(self, settings: Mapping[str, str]) -> Git:
        """Return a copy with `settings` in its environment, which keeps them off the disk and the process list."""
        first_index = int((os.environ | self._build_environment()).get("GIT_CONFIG_COUNT") or 0)
        env = {**self.env, "GIT_CONFIG_COUNT": str(first_index + len(settings))}
        for index, (key, value) in enumerate(settings.items(), first_index):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return Git(self.git_dir, env, self.user_config)

    def start_process(self, *args: str, timeout: float | None = None) -> Process:
        """Start a process with pipes for `stdin` and `stdout`."""
        return Process(args, self._build_environment(), subprocess.PIPE, timeout)

    @contextmanager
    def stream_output(
        self, *args: str, stdin: bytes = b"", timeout: float | None = None, success_codes: tuple[int, ...] = (0,)
    ) -> Iterator[IO[bytes]]:
        """Yield git's stdout. A failure is raised on exit, unless the caller stopped reading early."""
        with _open_input(stdin) as source, Process(args, self._build_environment(), source, timeout) as process:
            yield process.stdout
            if not process.stdout.read(1):
                process.wait_for_exit(success_codes)

    def run_command(
        self, *args: str, stdin: bytes = b"", timeout: float | None = None, success_codes: tuple[int, ...] = (0,)
    ) -> bytes:
        with self.stream_output(*args, stdin=stdin, timeout=timeout, success_codes=success_codes) as output:
            return output.read()


@contextmanager
def _open_input(data: bytes) -> Iterator[BinaryIO | int]:
    """Yield a standard input that already contains `data`: writing to one pipe while reading another can deadlock."""
    if not data:
        yield subprocess.DEVNULL
    elif len(data) <= select.PIPE_BUF:
        read_descriptor, write_descriptor = os.pipe()
        with os.fdopen(read_descriptor, "rb") as reader:
            with os.fdopen(write_descriptor, "wb") as writer:
                writer.write(data)
            yield reader
    else:
        import tempfile  # Lazy import, for startup time.

        with tempfile.TemporaryFile() as file:
            file.write(data)
            file.seek(0)
            yield file


def require_recent_git() -> None:
    version_info = read_git_version()
    if version_info[:2] < MIN_GIT_VERSION:
        required, installed = (".".join(map(str, version)) for version in (MIN_GIT_VERSION, version_info))
        raise UnavailableError(f"Revtrail needs git {required} or newer, and this is git {installed}.")


def format_id_lines(ids: Iterable[str], excluded: Iterable[str] = ()) -> bytes:
    """Format input for `--stdin`: one id per line, with `^` before each id in `excluded`."""
    return "".join([*(f"{oid}\n" for oid in ids), *(f"^{oid}\n" for oid in excluded)]).encode()


class ClientDisconnectedError(RevtrailError):
    status = 499  # nginx's status for a closed connection. No client reads the response.

    def __init__(self) -> None:
        super().__init__("The client disconnected.")


def is_never_disconnected() -> bool:
    return False


def read_chunks(
    git: Git,
    *args: str,
    timeout: float,
    is_disconnected: DisconnectCheck = is_never_disconnected,
    stdin: bytes = b"",
    success_codes: tuple[int, ...] = (0,),
) -> Generator[bytes]:
    """Yield git's output in chunks. Git is killed on timeout, on client disconnect and when the generator is closed."""
    with git.stream_output(*args, stdin=stdin, timeout=timeout, success_codes=success_codes) as output:
        poller = select.poll()
        poller.register(output, select.POLLIN)
        while not is_disconnected():
            if poller.poll(_POLL_INTERVAL_MILLISECONDS):
                if not (chunk := os.read(output.fileno(), CHUNK_BYTES)):
                    return
                yield chunk
        raise ClientDisconnectedError


def split_records(chunks: Iterable[bytes], terminator: bytes) -> Iterator[bytes]:
    remainder = b""
    for chunk in chunks:
        *records, remainder = (remainder + chunk).split(terminator)
        yield from records
